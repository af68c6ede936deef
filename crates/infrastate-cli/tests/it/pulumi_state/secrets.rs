//! What the verbs do with a checkpoint's secrets, with the key and without.

use infrastate_test_support::pulumi::PASSPHRASE;
use serde_json::json;

use super::{BACKEND, Env, THING, backend, ok, put, refuses, run, run_args, sample};
use crate::sandbox::Sandbox;

const KEY: Env<'_> = &[("PULUMI_CONFIG_PASSPHRASE", PASSPHRASE)];
const WRONG: Env<'_> = &[("PULUMI_CONFIG_PASSPHRASE", "")];
const PASSWORD: &str = "hunter2-field";
const QUERY: &str = "query SELECT\tvalue\tFROM\toutputs";

fn stack() -> Sandbox {
    backend(&[
        ("stacks/app/dev.json", "secrets.json"),
        ("history/app/dev/dev-1700000000000000000.checkpoint.json.gz", "gzip.json.gz"),
    ])
}

#[test]
fn what_is_not_secret_needs_no_key() {
    let sandbox = stack();
    // A wrong passphrase goes unnoticed, so no key was derived.
    for env in [&[], WRONG] {
        let outputs = ok(&sandbox, env, "outputs app dev");
        assert!(
            outputs.starts_with("db = {\"host\": \"db.example\", \"password\": (sensitive)}\n")
        );
        assert_eq!(ok(&sandbox, env, "get app dev db.host --show-sensitive"), "db.example\n");
        assert_eq!(ok(&sandbox, env, &format!("get app dev {THING}.size")), "small\n");
        assert!(ok(&sandbox, env, "blame app dev output.size").contains("\"small\""));
        assert!(ok(&sandbox, env, QUERY).contains("(sensitive)"));
        refuses(&sandbox, env, "get app dev db.password", "--show-sensitive prints it");
    }
    let found = run(&sandbox, &[], "find 8610d1932e8e4c7a");
    assert!(
        found.stdout.contains(THING) && found.stderr.contains("were not searched"),
        "{found:?}"
    );
    let diff = run(&sandbox, &[], "diff app dev");
    assert!(
        diff.stdout.contains("? password") && diff.stderr.contains("may or may not"),
        "{diff:?}"
    );
    assert!(run(&sandbox, &[], "blame app dev output.db").stderr.contains("sealed it: password"));
}

#[test]
fn asking_for_a_sealed_secret_says_why_it_cannot_be_had() {
    let sandbox = stack();
    let asking = [
        "outputs app dev --json",
        "outputs app dev --show-sensitive",
        "get app dev db --show-sensitive",
        "diff app dev --show-sensitive",
        "blame app dev db.password",
    ];
    for line in asking {
        refuses(&sandbox, &[], line, "with a passphrase, and none was given");
    }
    refuses(&sandbox, WRONG, asking[0], "the passphrase is wrong");
    let cloud = String::from_utf8(sample("secrets.json")).unwrap().replace("passphrase", "cloud");
    put(&sandbox, "stacks/app/dev.json", cloud);
    refuses(&sandbox, KEY, asking[0], "`cloud` secrets provider");
    assert!(ok(&sandbox, KEY, "outputs app dev").contains("db.example"));
}

#[test]
fn each_passphrase_setting_opens_the_secrets() {
    let sandbox = stack();
    sandbox.write("key", format!("{PASSPHRASE}\r\n"));
    sandbox.write("dev.json.gz", sample("gzip.json.gz"));
    for env in [("PULUMI_CONFIG_PASSPHRASE_FILE", "key"), ("INFRASTATE_PASSPHRASE_FILE", "key")] {
        let line = "get --file dev.json.gz db.password --show-sensitive";
        assert_eq!(ok(&sandbox, &[env], line), "zipped-secret\n");
    }
    let outputs: serde_json::Value =
        serde_json::from_str(&ok(&sandbox, KEY, "outputs app dev --json")).unwrap();
    assert_eq!(outputs["size"], json!({"sensitive": false, "type": "string", "value": "small"}));
    let ty = json!(["object", {"host": "string", "password": "string"}]);
    let value = json!({"host": "db.example", "password": PASSWORD});
    assert_eq!(outputs["db"], json!({"sensitive": true, "type": ty, "value": value}));
}

#[test]
fn an_opened_secret_shows_only_when_asked_for() {
    let sandbox = stack();
    let diff = ok(&sandbox, KEY, "diff app dev");
    assert!(
        diff.contains("~ password: (sensitive) -> (sensitive)") && !diff.contains('?'),
        "{diff}"
    );
    assert!(ok(&sandbox, KEY, &format!("find {PASSWORD} --history")).contains("password"));
    assert!(!ok(&sandbox, KEY, "blame app dev output.db").contains(PASSWORD));
    assert!(ok(&sandbox, KEY, &format!("{QUERY} --show-sensitive")).contains(PASSWORD));
}

#[test]
fn a_state_unit_opens_only_the_outputs_that_it_declares() {
    let sandbox = stack();
    let up = |env: Env<'_>, outputs: &str| {
        let state = format!("{{backend: '{BACKEND}', project: app, stack: dev}}");
        let unit = format!("{{state: {state}, outputs: {{{outputs}}}}}");
        sandbox.write("p.yaml", format!("project: shop\nunits: {{app: {unit}}}\n"));
        let ran = run_args(&sandbox, env, &["up", "p.yaml"]);
        (ran.code, ran.stdout + &ran.stderr)
    };
    assert_eq!(up(WRONG, "size: string").0, Some(0));
    let (code, said) = up(&[], "db: any");
    assert!(code == Some(1) && said.contains("none was given"), "{said}");
    let (code, said) = up(KEY, "db: any");
    assert!(code == Some(0) && !said.contains(PASSWORD), "{said}");
}
