//! `CheckedState` refuses the files that `tofu state push` refuses, and no others.

use infrastate_model::{CheckedState, StateDocument};
use infrastate_test_support::data;
use infrastate_test_support::tofu::{Client, Module};

use crate::samples;

fn with_resource(members: &str) -> String {
    format!(r#"{{"version":4,"resources":[{{"mode":"managed","type":"t","name":"n",{members}}}]}}"#)
}

fn with_provider(address: &str) -> String {
    with_resource(&format!(r#""provider":{address:?},"instances":[{{}}]"#))
}

fn with_instance(members: &str) -> String {
    with_resource(&format!(r#""provider":"provider[\"a/b\"]","instances":[{{{members}}}]"#))
}

fn with_own_providers([first, second]: [&str; 2]) -> String {
    with_resource(&format!(
        r#""instances":[{{"index_key":0,"provider":{first:?}}},{{"index_key":1,"provider":{second:?}}}]"#
    ))
}

fn with_top(members: &str) -> String {
    format!(r#"{{"version":4,"serial":1,{members}}}"#)
}

fn with_check(members: &str) -> String {
    with_top(&format!(r#""check_results":[{{{members}}}]"#))
}

fn with_old_module(members: &str) -> String {
    format!(r#"{{"version":3,"modules":[{{{members}}}]}}"#)
}

fn with_old_provider(address: &str) -> String {
    with_old_module(&format!(
        r#""path":["root"],"resources":{{"t.n":{{"provider":{address:?},"primary":{{"id":"1"}}}}}}"#
    ))
}

fn loadable() -> Vec<String> {
    let providers = [
        r#"provider["aws"]"#,
        r#"provider["-/aws"]"#,
        r#"module.a.module.b.provider["Example.com:8443/my-org/AWS"].west"#,
        "module.a.provider.aws.west",
        r#" provider [ "a/b" ]. west"#,
    ];
    let instances = [
        r#""status":"","deposed":"","private":"","dependencies":null,"sensitive_attributes":null"#,
        r#""status":"tainted","deposed":"00000001","private":"bnVsbA==","attributes":7"#,
        r#""dependencies":["module.a[\"k\"].data.t.n"],"attributes_flat":{"a":null}"#,
        r#""sensitive_attributes":[[{"type":"index","value":{"value":1,"type":"number"}}],[]]"#,
    ];
    let others = [
        with_resource(r#""provider":"provider.aws","instances":[]"#),
        with_own_providers([r#"provider["a/b"].x["k"]"#, r#"provider["a/b"].x[1]"#]),
        with_top(r#""terraform_version":"v1.12.0-beta1+x.y","later":1"#),
        with_top(r#""outputs":{"a":{"value":null,"type":"string"}}"#),
        with_check(r#""object_kind":"later","config_addr":"?""#),
        with_check(r#""object_kind":"output","config_addr":"module.a.output.b","objects":null"#),
        with_old_provider("aws.west"),
    ];
    [&providers.map(with_provider)[..], &instances.map(with_instance), &others].concat()
}

/// Each with the field that its refusal names.
fn unloadable() -> Vec<(String, &'static str)> {
    let providers = [
        "terraform.io/builtin/terraform",
        "provider",
        "provider[a]",
        "provider.a b",
        r#"provider["a/b/c/d"]"#,
        r#"provider["a//c"]"#,
        r#"provider["a/b_c"]"#,
        r#"provider["a/b--c"]"#,
        r#"provider["a b/c/d"]"#,
        r#"provider["example.com/-/aws"]"#,
        r#"provider["a/terraform-provider-aws"]"#,
        r#"provider["a/opentofu-aws"]"#,
        r#"provider["a/b"].x["k"]"#,
        r#"module.a[0].provider["a/b"]"#,
    ];
    let instances = [
        (r#""status":"ready""#, "status"),
        (r#""deposed":"1""#, "deposed"),
        (r#""private":"bnVsbA""#, "private"),
        (r#""schema_version":"1""#, "schema_version"),
        (r#""create_before_destroy":1"#, "create_before_destroy"),
        (r#""attributes_flat":{"a":1}"#, "attributes_flat"),
        (r#""dependencies":"t.n""#, "dependencies"),
        (r#""dependencies":["t.n[0]"]"#, "dependencies[0]"),
        (r#""dependencies":["module.a"]"#, "dependencies[0]"),
        (r#""sensitive_attributes":["password"]"#, "sensitive_attributes"),
        (r#""sensitive_attributes":[[{"type":"key","value":"a"}]]"#, "sensitive_attributes"),
        (r#""sensitive_attributes":[[{"type":"index","value":1}]]"#, "sensitive_attributes"),
    ];
    let others = [
        (with_resource(r#""instances":[{}]"#), "resources[0]"),
        (with_resource(r#""instances":[]"#), "resources[0]"),
        (with_resource(r#""each":1"#), "each"),
        (with_instance("").replace("managed", "ephemeral"), "mode"),
        (with_own_providers([r#"provider["a/b"].x[0]"#, r#"provider["a/b"].y[0]"#]), "provider"),
        (with_own_providers(["provider.aws"; 2]), "provider"),
        (with_top(r#""terraform_version":"latest""#), "terraform_version"),
        (with_top(r#""terraform_version":"1.x""#), "terraform_version"),
        (with_top(r#""outputs":{"a":{"type":"string"}}"#), "outputs"),
        (with_top(r#""outputs":{"a":{"value":1,"type":"number","deprecated":1}}"#), "deprecated"),
        (with_top(r#""check_results":{}"#), "check_results"),
        (with_check(r#""object_kind":"resource""#), "check_results[0]"),
        (with_check(r#""object_kind":"resource","config_addr":"t.n[0]""#), "config_addr"),
        (with_check(r#""object_kind":"var","config_addr":"output.a""#), "config_addr"),
        (with_old_module(r#""path":["main"]"#), "modules"),
        (with_old_module(r#""path":["root","1st"]"#), "modules"),
        (with_old_provider("aws.${var.region}"), "provider"),
    ];
    let providers = providers.map(|address| (with_provider(address), "resources[0].provider"));
    let instances = instances.map(|(members, field)| (with_instance(members), field));
    [&providers[..], &instances, &others].concat()
}

#[test]
fn what_the_clients_wrote_passes_unchanged() {
    let written = samples("states").into_iter().map(|(_, bytes)| bytes);
    let written = written.chain([data::read("version3/legacy.tfstate")]);
    for state in written.chain(loadable().into_iter().map(String::into_bytes)) {
        let checked = CheckedState::from_bytes(state.clone());
        let checked =
            checked.unwrap_or_else(|error| panic!("{error}: {}", crate::text(state.clone())));
        assert_eq!(checked.into_bytes(), state);
    }
}

#[test]
fn a_fault_is_placed_and_the_state_can_still_be_read() {
    for (state, field) in unloadable() {
        let error = CheckedState::from_bytes(state.clone()).expect_err(&state);
        assert!(error.field().is_some_and(|it| it.contains(field)), "{state}: {error}");
        StateDocument::from_bytes(state).unwrap();
    }
}

#[test]
#[ignore = "needs tofu"]
fn tofu_judges_each_file_alike() {
    let judged = loadable().into_iter().map(|state| (state, true));
    let judged = judged.chain(unloadable().into_iter().map(|(state, _)| (state, false)));
    let project = Module::new(Client::Tofu);
    let disputed = judged.filter(|(state, is_loadable)| {
        project.write("file", state);
        let pushed = project.command(&["state", "push", "-force", "file"]).output().unwrap();
        let _ = std::fs::remove_file(project.path().join("terraform.tfstate"));
        pushed.status.success() != *is_loadable
    });
    assert_eq!(disputed.collect::<Vec<_>>(), []);
}
