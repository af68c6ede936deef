use insta::assert_snapshot;
use serde_json::json;

use super::{VERSION_3, fixture, push};
use crate::sandbox::{Ran, Sandbox, sample};

const STATE: &str = r#"{"version": 4, "outputs": {
    "subnets": {"value": ["a", "b"], "type": ["list", "string"]},
    "login": {"value": {"ann": "k"}, "type": ["map", "string"], "sensitive": true},
    "leak": {"value": "db://hunter22@host", "type": "string"}},
  "resources": [
    {"mode": "managed", "type": "aws_vpc", "name": "main", "provider": "provider.aws",
      "instances": [{"attributes": {
        "big": 123456789012345678901234567890, "master": "hunter22", "rules": [{"port": 80}],
        "tags": {"Team": "core", "a.b": "two\nlines"}, "timeouts": null},
      "sensitive_attributes": [[{"type": "get_attr", "value": "master"}]]}]},
    {"module": "module.db[\"e.u\"]", "mode": "data", "type": "ami", "name": "base",
      "provider": "provider.aws", "instances": [
      {"index_key": 0, "attributes": {"id": "x"}}, {"index_key": 1, "attributes": {"id": "y"}}]}]}"#;

fn transcript(state: &str, addresses: &[&str]) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("state", state);
    let lines = addresses.iter().map(|address| {
        let ran = sandbox.run(&["get", "--file", "state", address]);
        assert_eq!(ran.code, Some(i32::from(ran.stdout.is_empty())), "{ran:?}");
        let said = format!("{}{}", ran.stdout, ran.stderr);
        format!("{address} => {}\n", said.split_whitespace().collect::<Vec<_>>().join(" "))
    });
    lines.collect()
}

#[test]
fn each_form_of_address() {
    assert_snapshot!(transcript(
        STATE,
        &[
            "aws_vpc.main",
            " aws_vpc.main.tags.Team ",
            r#"aws_vpc.main.tags["a.b"]"#,
            "aws_vpc.main.big",
            "aws_vpc.main.timeouts",
            "aws_vpc.main.rules[0].port",
            "aws_vpc.main.rules.0.port",
            r#"module.db["e.u"].data.ami.base[1].id"#,
            r#"module.db["e.u"].data.ami.base"#,
            "output.subnets[1]",
            "subnets",
            "subnets.0",
            "aws_vpc.main.master",
            "output.leak",
            "output.login.ann",
            "output.login.anne",
            "aws_vpc.mian.id",
            "aws_vpc.main.tags.team",
            "aws_vpc.main.rules[1]",
            "aws_vpc.main.timeouts.create",
            r#"module.db["e.u"].data.ami.base.id"#,
            "output.subnet",
            "aws_vpc.main.tags[Team]",
            "aws_vpc.main.",
            "",
        ]
    ));
}

#[test]
fn old_states_and_those_of_kusion() {
    let old = ["aws_vpc.main", "aws_vpc.main.tags.Team", "aws_vpc.main.rules[1].to"];
    let kusion = [
        "apps/v1:Deployment:shop:shop-dev-web.spec.replicas",
        r#"apps/v1:Deployment:shop:shop-dev-web.metadata.labels["app.kubernetes.io/name"]"#,
        "apps/v1:Deployment:shop:shop-dev-wbe",
    ];
    let kusion = transcript(&fixture("kusion/local-kubernetes.yaml"), &kusion);
    assert_snapshot!(transcript(VERSION_3, &old) + &kusion);
}

#[test]
fn a_string_is_bare_and_a_secret_is_shown_on_request() {
    let sandbox = Sandbox::new();
    push(&sandbox, "shop", STATE);
    let get = |rest: &[&str]| sandbox.ok(&[&["get", "shop", "prod"], rest].concat());
    assert_eq!(get(&[r#"aws_vpc.main.tags["a.b"]"#]), "two\nlines\n");
    assert_eq!(get(&["aws_vpc.main.tags.Team", "--json"]), "\"core\"\n");
    assert_eq!(get(&["aws_vpc.main.master", "--show-sensitive"]), "hunter22\n");
    assert!(sandbox.refused(&["get", "shop", "prod", "leak", "--json"]).contains("is sensitive"));

    let path = |rest: &[&str]| sandbox.json(&[&["find", "k", "--json"], rest].concat())[0].clone();
    assert_eq!(path(&[])["attribute"], json!(""));
    assert_eq!(path(&["--show-sensitive"])["attribute"], json!("ann"));
}

#[test]
fn a_directory_names_the_state() {
    let sandbox = Sandbox::new();
    sandbox.write("main.tf", "");
    sandbox.write("terraform.tfstate", STATE);
    assert_eq!(sandbox.ok(&["get", "--dir", ".", "aws_vpc.main.tags.Team"]), "core\n");
    assert!(sandbox.refused(&["blame", "--dir", ".", "aws_vpc.main"]).contains("history"));
}

#[test]
fn every_question_opens_an_encrypted_state_only_with_its_key() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["push", "shop", "prod", &sample("tofu-encrypted")]);
    let with_key = |args: &[&str]| {
        let mut command = sandbox.command(args);
        let ran = Ran::of(command.env("INFRASTATE_PASSPHRASE", "example-passphrase-for-tests"));
        assert_eq!(ran.code, Some(0), "{ran:?}");
        let without = sandbox.run(args);
        assert_eq!((without.code, without.stdout.as_str()), (Some(1), ""), "{args:?}");
        assert!(without.stderr.contains("$INFRASTATE_PASSPHRASE"), "{without:?}");
        ran.stdout
    };
    let sql = "SELECT address FROM resources JOIN states USING (state_id) WHERE encrypted";
    let rows = with_key(&["query", sql, "--index", "index"]);
    let address = rows.lines().nth(1).unwrap();
    let id = with_key(&["get", "shop", "prod", &format!("{address}.id")]);
    assert!(with_key(&["blame", "shop", "prod", address]).contains(id.trim()));
    assert!(with_key(&["find", id.trim(), "--history"]).contains("1 (latest)"));
    let index = std::fs::read(sandbox.path().join("index")).unwrap();
    assert!(!String::from_utf8_lossy(&index).contains(id.trim()));
}
