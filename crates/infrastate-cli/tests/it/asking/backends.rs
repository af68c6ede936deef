//! The same questions on each kind of backend.

use infrastate_test_support::{clouds, services};
use serde_json::{Value, json};

use super::{blamed, state};
use crate::sandbox::{Ran, Sandbox};

fn ask(url: &str, has_history: bool) {
    let sandbox = Sandbox::new();
    let run = |args: &[&str]| Ran::of(sandbox.command(args).env("INFRASTATE_BACKEND", url));
    let ok = |args: &[&str]| {
        let ran = run(args);
        assert_eq!(ran.code, Some(0), "{args:?}: {ran:#?}");
        ran.stdout
    };
    let json = |args: &[&str]| serde_json::from_str::<Value>(&ok(args)).unwrap();
    let query = ["query", "SELECT address FROM resources", "--index", "index", "--json"];
    for (serial, name, team, password) in
        [(1, "old", "web", "leaked"), (2, "old", "core", "leaked"), (3, "main", "core", "rotated")]
    {
        let attributes =
            format!(r#"{{"id": "vpc-1", "password": "{password}", "tags": {{"Team": "{team}"}}}}"#);
        sandbox.write("state.json", state(serial, &[("aws_vpc", name, &attributes)]));
        ok(&["push", "shop", "default", "state.json"]);
        assert_eq!(json(&query), json!([{"address": format!("aws_vpc.{name}")}]));
    }
    assert_eq!(ok(&["get", "shop", "default", "aws_vpc.main.tags.Team"]), "core\n");
    assert_eq!(ok(&["find", "leaked", "--json"]), "[]\n");

    let blame = ["blame", "shop", "default", "aws_vpc.main", "--json"];
    if !has_history {
        assert!(run(&blame).stderr.contains("does not support history"));
        let ran = run(&["find", "rotated", "--history"]);
        assert!(ran.stdout.contains("(latest)") && ran.stderr.contains("no history"), "{ran:?}");
        return;
    }
    let history = json(&["history", "shop", "default", "--json"]);
    let [first, second, third] = [0, 1, 2].map(|nth| history[nth]["revision"].clone());
    assert_eq!(blamed(&ok(&blame)), format!("id={first} password={third} tags.Team={second}"));
    assert_eq!(
        json(&blame)[0],
        json!({"attribute": "id", "revision": first, "time": history[0]["time"],
            "operator": history[0]["operator"]})
    );
    let found = |revision: &Value| {
        json!({"tenant": null, "project": "shop", "stack": "default", "cluster": null,
            "address": "aws_vpc.old", "attribute": "password", "role": "reference",
            "revision": revision, "latest": false})
    };
    assert_eq!(
        json(&["find", "leaked", "--history", "--json"]),
        json!([found(&first), found(&second)])
    );
    let old = ["get", "shop", "default", "aws_vpc.old.tags.Team", "--revision", &first.to_string()];
    assert_eq!(ok(&old), "web\n");
}

#[test]
fn on_sqlite() {
    ask("sqlite://states.db", true);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgres() {
    ask(&format!("{}/postgres?schema={}", services::postgres(), services::unique("asking_")), true);
}

#[test]
fn on_files_of_tofu() {
    ask("tofu+local://.", false);
}

#[test]
#[ignore = "needs the stand-in for Cloud Storage"]
fn on_a_versioned_bucket_of_tofu() {
    let (bucket, server) = (services::unique("versioned-"), clouds::gcs());
    let login = format!("storage_custom_endpoint={server}&access_token={}", clouds::TOKEN);
    ask(&format!("tofu+gcs://{bucket}?{login}"), true);
}
