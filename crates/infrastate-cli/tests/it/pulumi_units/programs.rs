//! What programs get, and what they do with it.

use infrastate_test_support::clouds;
use serde_json::{Value, json};

use super::{PASSWORD, files, plain, site, verbs};

const TALKATIVE: &str = r#"
import base64, json, os, pulumi
config = pulumi.Config()
made = os.urandom(8).hex()
open("@SITE/made", "a").write(made + "\n")
print("made", made, "and got", base64.b64encode(config.require("pin").encode()).decode())
pulumi.log.debug("never shown")
got = json.loads(os.environ["PULUMI_CONFIG"])
json.dump({"got": got, "secret": sorted(json.loads(os.environ["PULUMI_CONFIG_SECRET_KEYS"]))}, open("@SITE/got", "w"))
pulumi.export("made", pulumi.Output.secret(made))
"#;

#[test]
#[ignore = "needs pulumi"]
fn values_arrive_as_written_and_printed_secrets_are_hidden() {
    let site = site();
    site.write("app/__main__.py", TALKATIVE);
    site.write("app/Pulumi.app.yaml", "config: {kept: own, app:version: old, app:gone: old}");
    site.project(
        r#"app:
  pulumi: ./app
  args:
    version: 2.10
    gone: null
    cloud:region: "a: \"b\"\n\u0085é"
    pin: {secret: {env: GIVEN}}
    deep: {list: [10000000000000000000, 0.1, {pin: {secret: {env: GIVEN}}}], text: "12"}"#,
    );
    let ran = site.run("up");
    let said = format!("{ran:#?}");
    assert!(ran.stderr.contains("made (sensitive) and got (sensitive)"), "{said}");
    assert!(site.read("made").lines().all(|made| !said.contains(made)), "{said}");
    assert!(ran.code == Some(0) && !said.contains("never shown"), "{said}");
    assert!(files(&site.path("state")).values().all(|text| !text.contains(PASSWORD)));

    let deep =
        format!(r#"{{"list":[10000000000000000000,0.1,{{"pin":"{PASSWORD}"}}],"text":"12"}}"#);
    let got = json!({
        "app:kept": "own",
        "app:version": "2.10",
        "cloud:region": "a: \"b\"\n\u{85}é",
        "app:pin": PASSWORD,
        "app:deep": deep,
    });
    let expected = json!({"got": got, "secret": ["app:deep", "app:pin"]});
    assert_eq!(serde_json::from_str::<Value>(&site.read("got")).unwrap(), expected);
}

/// It reads its secrets as plain text, so they are in clear in its state and its plans.
const CARELESS: &str = r#"
import pulumi
config = pulumi.Config()
pulumi.export("urls", {"all": ["pg://" + config.require(name) + "@db" for name in config.require_object("names")]})
"#;

#[test]
#[ignore = "needs pulumi"]
fn a_preview_shows_neither_an_old_secret_nor_the_stacks_own() {
    let site = site();
    site.write("app/__main__.py", CARELESS);
    let unit = |names: &str| {
        let args = format!("{{names: [{names}], pin: {{secret: {{env: GIVEN}}}}}}");
        format!("app: {{pulumi: ./app, args: {args}}}")
    };
    site.project(&unit("pin"));
    site.ok("up");
    site.ok("exec app -- config set --secret own quince-ladder-17");
    site.project(&unit("pin, own"));
    let shown = site.with_env("GIVEN", "fig-harbour-52").ok("preview");
    assert!(shown.contains("all: (sensitive) -> [(sensitive), (sensitive)]"), "{shown}");
}

/// What it declares depends on whether it is only previewed.
const FICKLE: &str = r#"
import time, pulumi
config = pulumi.Config()
for name in config.require_object("previewed" if pulumi.runtime.is_dry_run() else "applied"):
    options = pulumi.ResourceOptions(protect=name == "precious")
    pulumi.ComponentResource("test:index:Part", name, opts=options)
pulumi.export("time", time.time())
"#;

#[test]
#[ignore = "needs pulumi"]
fn nothing_is_deleted_that_the_preview_did_not_list() {
    let site = site();
    site.write("app/__main__.py", FICKLE);
    let parts = |name: &str, more: &str, previewed: &str, applied: &str| {
        let args = format!("args: {{previewed: [{previewed}], applied: [{applied}]}}");
        site.project(&format!("{name}: {{pulumi: ./app, {args}, {more}}}"));
    };
    parts("app", "", "a, precious", "a, precious");
    site.ok("up");

    // A unit that is renamed keeps its stack.
    parts("web", "", "a, precious", "a, precious");
    site.fails("up --yes", "previously");
    parts("web", "previously: app", "a, precious", "precious");
    site.fails("up --yes", "delete is not allowed by the plan");
    assert!(plain(&site, "stack export -s app").contains("Part::a"));

    site.fails("destroy", "these are protected: test:index:Part::precious");
    assert_eq!(verbs(&site), "stack export");
}

#[test]
#[ignore = "needs pulumi"]
fn a_resource_that_no_preview_can_show_is_made_in_the_same_run() {
    let site = site();
    let sample = site.read("app/__main__.py");
    site.write(
        "app/__main__.py",
        "import pulumi; pulumi.ComponentResource('test:index:Part', 'a')",
    );
    site.project("app: {pulumi: ./app}");
    site.ok("up");

    site.write("app/__main__.py", &sample);
    site.ok("preview --out plan");
    let late = "thing.id.apply(lambda _: pulumi.ComponentResource('test:index:Part', 'late').urn)";
    let kept = "pulumi.ComponentResource('test:index:Part', 'a')";
    site.write("app/__main__.py", &format!("{sample}\n{kept}\npulumi.export('late', {late})"));
    site.fails("up --plan plan --yes", "the plan is stale: its changes are no longer the same");
    assert_eq!(verbs(&site), "stack export, preview");
    assert!(site.ok("up").contains("create 2"));
}

#[test]
#[ignore = "needs pulumi and vault"]
fn another_secrets_provider_gets_each_secret_whole_through_a_pipe() {
    let site = site()
        .with_env("VAULT_SERVER_URL", &clouds::vault())
        .with_env("VAULT_SERVER_TOKEN", clouds::TOKEN)
        .with_env("GIVEN", &format!("{PASSWORD}\r\n"));
    site.write("app/__main__.py", TALKATIVE);
    site.write("app/Pulumi.app.yaml", "secretsprovider: hashivault://state");
    site.project("app: {pulumi: ./app, args: {pin: {secret: {env: GIVEN}}}}");
    let program = files(&site.path("app"));
    site.ok("up");

    let expected = json!({"got": {"app:pin": format!("{PASSWORD}\r\n")}, "secret": ["app:pin"]});
    assert_eq!(serde_json::from_str::<Value>(&site.read("got")).unwrap(), expected);
    let state = site.read("state/.pulumi/stacks/app/app.json");
    assert!(state.contains("hashivault://state") && !state.contains(PASSWORD));
    assert!(!site.read("commands").contains(PASSWORD));
    assert_eq!(files(&site.path("app")), program);
}
