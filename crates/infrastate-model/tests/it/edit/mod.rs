//! Edits of one state. The recorded cases of tofu's are in the vectors test.

mod migration;
mod pairing;
mod properties;

use bytes::Bytes;
use infrastate_model::tofu::TofuState;
use infrastate_model::tofu::edit::{Editor, Step};
use infrastate_model::{CheckedState, ErrorKind, Result};
use infrastate_test_support::data;
use serde_json::{Value, json};

use crate::BUILT_IN;

/// A state of `objects`, each written as `ADDRESS DEPENDENCY...`. An object's id is its first address.
fn state(lineage: &str, objects: &[&str]) -> Bytes {
    let mut entries = std::collections::BTreeMap::new();
    for line in objects {
        let mut words = line.split(' ');
        let address: infrastate_model::tofu::Address = words.next().unwrap().parse().unwrap();
        let module: Vec<_> = address.module().iter().map(ToString::to_string).collect();
        let name =
            (module.join("."), address.resource_type().to_owned(), address.name().to_owned());
        let mut object = json!({"attributes": {"id": format!("{lineage}:{address}")}});
        if let Some(key) = address.key() {
            let key = key.to_string();
            object["index_key"] = serde_json::from_str(&key[1..key.len() - 1]).unwrap();
        }
        object["dependencies"] = words.collect();
        entries.entry(name).or_insert_with(Vec::new).push(object);
    }
    let resources = entries.into_iter().map(|((module, kind, name), instances)| {
        let mut entry = json!({
            "mode": "managed", "type": kind, "name": name, "provider": BUILT_IN, "instances": instances,
        });
        if !module.is_empty() {
            entry["module"] = module.into();
        }
        entry
    });
    let resources: Vec<Value> = resources.collect();
    json!({"version": 4, "serial": 1, "lineage": lineage, "resources": resources})
        .to_string()
        .into()
}

/// Each object as `ADDRESS DEPENDENCY...`.
fn lines(state: &Bytes) -> Vec<String> {
    let state = TofuState::from_bytes(state.clone()).unwrap();
    let line = |it: &infrastate_model::tofu::Instance| {
        [vec![it.address().to_string()], it.dependencies()].concat().join(" ")
    };
    state.instances().iter().map(line).collect()
}

fn mv(from: &str, to: &str) -> Step {
    match from.contains('*') {
        true => Step::mv_matching(from.parse().unwrap(), to).unwrap(),
        false => Step::mv(from.parse().unwrap(), to.parse().unwrap()),
    }
}

fn edited(state: impl Into<Bytes>, steps: &[Step]) -> Result<Bytes> {
    let mut editor = Editor::from_bytes(state)?;
    steps.iter().try_for_each(|step| editor.apply(step))?;
    editor.to_bytes()
}

#[test]
fn every_resource_of_a_real_state_moves_away_and_back_to_the_byte() {
    let samples = crate::samples("states").into_iter();
    for (name, bytes) in samples.filter(|(name, _)| !name.contains("encrypted")) {
        let original = TofuState::from_bytes(bytes.clone()).unwrap();
        if original.instances().is_empty() {
            continue;
        }
        let away = edited(bytes.clone(), &[mv("*", "module.away[0].$1")]).unwrap();
        CheckedState::from_bytes(away.clone()).unwrap();
        assert!(lines(&away).iter().flat_map(|it| it.split(' ')).next().unwrap().contains("away"));
        let back = edited(away, &[mv("module.away[0].*", "$1")]).unwrap();
        let back = infrastate_model::with_serial(back, original.serial()).unwrap();
        let [back, bytes] = [&back[..], &bytes].map(String::from_utf8_lossy);
        // The clients have no fixed order for the objects of a check.
        let resources = |text: &str| text.split("\"check_results\"").next().unwrap().to_owned();
        assert_eq!(resources(&back), resources(&bytes), "{name}");
        assert_eq!(back.len(), bytes.len(), "{name}");
    }
}

#[test]
fn patterns_match_modules_then_resources_then_instances() {
    let before = ["a.web[0]", "a.web[1]", "a.x_eu", "a.x_us b.y", "b.y a.web", "module.m_old.a.z"];
    let after =
        |from, to| edited(state("s", &before), &[mv(from, to)]).map(|it| lines(&it).join(", "));
    let refusal = |from, to| after(from, to).unwrap_err().to_string();
    insta::assert_snapshot!([
        after("a.w*", "module.n.a.w${1}2").unwrap(),
        after("a.web[*]", r#"a.web["k$1"]"#).unwrap(),
        after("a.x_*", r#"a.x["$1"]"#).unwrap(),
        after("module.*_old", "module.$1").unwrap(),
        refusal("a.x_*", "a.x"),
        refusal("a.wbe*", "a.$1"),
        refusal("a.*", "a.$1"),
        refusal("*.y", "c.y"),
        refusal("a.x_*", "a.x[$1]"),
        Step::mv_matching("a.*".parse().unwrap(), "a.$2").unwrap_err().to_string(),
    ].join("\n"), @r#"
    a.x_eu, a.x_us b.y, b.y module.n.a.web2, module.m_old.a.z, module.n.a.web2[0], module.n.a.web2[1]
    a.web["k0"], a.web["k1"], a.x_eu, a.x_us b.y, b.y a.web, module.m_old.a.z
    a.web[0], a.web[1], a.x["eu"], a.x["us"] b.y, b.y a.web, module.m_old.a.z
    a.web[0], a.web[1], a.x_eu, a.x_us b.y, b.y a.web, module.m.a.z
    both a.x_eu and a.x_us would move to a.x
    the pattern a.wbe* matches nothing; the nearest address is a.web
    a.* would move each match onto itself
    cannot move b.y to c.y: the mode and the type must stay the same
    moving a.x_eu: `a.x[eu]` is not an address: expected a whole number or a key in double quotes at character 5
    the destination `a.$2` refers to $2, but the pattern has 1 `*`
    "#);
}

#[test]
fn a_refusal_names_the_place_and_the_nearest_address_and_changes_nothing() {
    let before = state("s", &["aws_vpc.main", "aws_vm.web[0]", "module.shop[0].aws_vm.db"]);
    let mut editor = Editor::from_bytes(before.clone()).unwrap();
    let steps = [
        mv("aws_vpc.mian", "aws_vpc.b"),
        mv("aws_vm.web[1]", "aws_vm.b"),
        mv("module.shop", "module.b"),
        mv("*aws_vm.*", "aws_vm.one[0]"),
        Step::taint("aws_vm.web".parse().unwrap()),
        mv("aws_vpc.main", "aws_vpc.b").with_id("other"),
    ];
    let mut refusals = steps.map(|step| editor.apply(&step).unwrap_err().to_string()).to_vec();
    refusals
        .push("aws_vm.web[-1]".parse::<infrastate_model::tofu::Target>().unwrap_err().to_string());
    insta::assert_snapshot!(refusals.join("\n"), @r"
    there is no aws_vpc.mian; the nearest address is aws_vpc.main
    there is no aws_vm.web[1]; the nearest address is aws_vm.web[0]
    there is no module module.shop; the nearest address is module.shop[0]
    cannot move aws_vm.web to aws_vm.one[0]: a whole resource cannot become one instance
    there is no aws_vm.web; the nearest address is aws_vm.web[0]
    no object that the step selects has the id that it gives
    `aws_vm.web[-1]` is not an address: expected a whole number or a key in double quotes at character 12
    ");
    assert_eq!(editor.to_bytes().unwrap(), before);
}

#[test]
fn a_typed_key_is_composed_as_hcl_composes_it() {
    let after = edited(state("s", &["a.b[\"\u{e9}\"]"]), &[mv("a.b[\"e\u{301}\"]", "a.c")]);
    assert_eq!(lines(&after.unwrap()), ["a.c"]);
}

#[test]
fn dependencies_follow_swaps_splits_and_modules() {
    let before =
        ["a.p", "a.q a.p", "a.r[0]", "a.r[1]", "module.m.a.s module.m.a.none", "b.u a.q a.r"];
    let swap = [mv("a.p", "a.t"), mv("a.q", "a.p"), mv("a.t", "a.q")];
    let steps = [&swap[..], &[mv("a.r[1]", "a.one"), mv("module.m", "module.n[2]")]].concat();
    assert_eq!(
        lines(&edited(state("s", &before), &steps).unwrap()),
        [
            "a.one",
            "a.p a.q",
            "a.q",
            "a.r[0]",
            "b.u a.one a.p a.r",
            "module.n[2].a.s module.n.a.none"
        ]
    );
}

#[test]
fn the_checks_of_a_module_follow_it() {
    let check = |kind, block, object| {
        let objects =
            [json!({"object_addr": object, "status": "fail", "failure_messages": ["no"]})];
        json!({"object_kind": kind, "config_addr": block, "status": "fail", "objects": objects})
    };
    let mut before: Value = serde_json::from_slice(&state("s", &["module.m[0].a.b"])).unwrap();
    before["check_results"] = json!([check("check", "module.m.check.up", "module.m[0].check.up")]);
    let after = edited(before.to_string(), &[mv("module.m[0]", r#"module.n["]"]"#)]).unwrap();
    let expected = json!([check("check", "module.n.check.up", r#"module.n["]"].check.up"#)]);
    assert_eq!(serde_json::from_slice::<Value>(&after).unwrap()["check_results"], expected);
}

#[test]
fn a_provider_with_no_host_gets_the_registry_that_the_state_uses() {
    let replaced = |stored: &str, from: &str, to: &str| {
        let before = String::from_utf8(state("s", &["a.b"]).into()).unwrap();
        let step = Step::replace_provider(from.parse().unwrap(), to.parse().unwrap());
        let after = edited(before.replace("terraform.io/builtin/terraform", stored), &[step]);
        let provider = TofuState::from_bytes(after.unwrap()).unwrap().instances()[0].provider();
        provider.unwrap().split('"').nth(1).unwrap().to_owned()
    };
    let (aws, legacy) = ("registry.terraform.io/hashicorp/aws", "registry.terraform.io/-/aws");
    assert_eq!(replaced(aws, "hashicorp/aws", "acme/aws"), "registry.terraform.io/acme/aws");
    assert_eq!(replaced(legacy, legacy, "hashicorp/aws"), aws);
    assert_eq!(replaced(aws, aws, "hashicorp/aws"), "registry.opentofu.org/hashicorp/aws");
}

#[test]
fn only_a_clear_state_of_version_4_is_edited() {
    let kind = |file| Editor::from_bytes(data::read(file)).unwrap_err().kind();
    assert_eq!(kind("version3/legacy.tfstate"), ErrorKind::Unsupported);
    assert_eq!(kind("states/tofu-encrypted.tfstate"), ErrorKind::Encrypted);
    assert_eq!(kind("plans/create.json"), ErrorKind::Foreign);
}
