//! Storing, reading and going back.

use infrastate_test_support::data;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, sample, state, with_revisions};

#[test]
fn every_sample_comes_back_and_reads_as_tofu_reads_it() {
    let sandbox = Sandbox::new();
    // Some numbers are too long for `serde_json::Value`.
    let exact = |json: &[u8]| infrastate::cty::Value::from_json(json).unwrap();
    let samples = exact(&data::read("states/expected.json"));
    for (file, expected) in samples.entries() {
        let name = file.trim_end_matches(".tfstate");
        sandbox.ok(&["push", "samples", name, &sample(name)]);
        let stored = sandbox.ok(&["pull", "samples", name]);
        assert_eq!(stored.as_bytes(), data::read(&format!("states/{file}")));
        if expected.get("encrypted").is_some() {
            assert!(sandbox.refused(&["outputs", "samples", name]).contains("encrypted"));
            assert!(sandbox.refused(&["resources", "samples", name]).contains("encrypted"));
            continue;
        }
        let outputs = sandbox.ok(&["outputs", "samples", name, "--json"]);
        assert_eq!(Some(&exact(outputs.as_bytes())), expected.get("outputs"), "{file}");
        let addresses = sandbox.ok(&["resources", "samples", name]);
        let lines = infrastate::cty::Value::tuple(addresses.lines());
        assert_eq!(Some(&lines), expected.get("addresses"), "{file}");
        assert_eq!(sandbox.ok(&["resources", "--file", &sample(name)]), addresses);
    }
    let listed = sandbox.json(&["list", "--json"]);
    assert_eq!(listed.as_array().unwrap().len(), samples.entries().len());
}

#[test]
fn sensitive_values_are_hidden_unless_asked_for() {
    let sandbox = with_revisions(2);
    assert_snapshot!(sandbox.ok(&["outputs", "shop", "prod"]), @"
    size = 2
    token = <sensitive>
    ");
    assert_snapshot!(sandbox.ok(&["outputs", "shop", "prod", "--show-sensitive"]), @r#"
    size = 2
    token = "secret-2"
    "#);
    assert_snapshot!(sandbox.ok(&["diff", "shop", "prod"]), @"
    ~ output.size: 1 -> 2
    ~ output.token: (sensitive) -> (sensitive)
    ");
    assert_snapshot!(sandbox.ok(&["diff", "shop", "prod", "2", "1", "--show-sensitive"]), @r#"
    ~ output.size: 2 -> 1
    ~ output.token: "secret-2" -> "secret-1"
    "#);
    assert!(!sandbox.ok(&["diff", "shop", "prod", "--json"]).contains("secret-"));
    assert_eq!(
        sandbox.json(&["outputs", "shop", "prod", "--json", "--revision", "1"])["token"],
        json!({"sensitive": true, "type": "string", "value": "secret-1"})
    );
}

#[test]
fn a_removed_state_is_restored_and_old_revisions_are_pruned() {
    let sandbox = with_revisions(3);
    sandbox.ok(&["remove", "shop", "prod"]);
    assert_snapshot!(sandbox.refused(&["pull", "shop", "prod"]), @"error: there is no state shop/prod; `infrastate list` shows what is stored");
    assert_eq!(sandbox.json(&["list", "--json"]), json!([]));
    assert_eq!(sandbox.json(&["list", "--json", "--removed"])[0]["removed"], true);
    assert_snapshot!(sandbox.refused(&["restore", "shop", "prod", "4"]), @"error: state shop/prod: revision 4 is a removal; restore an earlier one");

    sandbox.ok(&["restore", "shop", "prod", "2"]);
    assert_eq!(
        sandbox.ok(&["pull", "shop", "prod"]),
        state(2).replace(r#""serial": 2"#, r#""serial": 4"#)
    );
    sandbox.ok(&["prune", "shop", "prod", "--keep", "3"]);
    let history = sandbox.json(&["history", "shop", "prod", "--json"]);
    let summary: Vec<Value> = (history.as_array().unwrap().iter())
        .map(|each| json!([each["revision"], each["serial"], each["operator"]]))
        .collect();
    assert_eq!(json!(summary), json!([[3, 3, "alice"], [4, null, "alice"], [5, 4, "alice"]]));
    assert_eq!(sandbox.ok(&["pull", "shop", "prod", "--revision", "3"]), state(3));
    assert_snapshot!(sandbox.refused(&["pull", "shop", "prod", "--revision", "2"]), @"error: state shop/prod: revision 2 has been pruned; 3 to 5 are kept");
}

#[test]
fn an_older_or_unrelated_state_needs_force() {
    let sandbox = with_revisions(2);
    assert_snapshot!(sandbox.refused(&["push", "shop", "prod", "1.json"]), @"error: state shop/prod: serial 1 does not follow the stored serial 2; build on the stored state, or force the write");
    assert_snapshot!(sandbox.refused(&["push", "shop", "prod", &sample("tofu-modules")]), @r#"error: state shop/prod: a state of lineage "d3ed9178-d311-8985-b7b7-14d9269f7528" is unrelated to the stored state, a state of lineage "one"; force the write to replace it"#);
    assert_eq!(sandbox.ok(&["pull", "shop", "prod"]), state(2));
    sandbox.ok(&["push", "shop", "prod", "1.json", "--force"]);
    assert_eq!(sandbox.ok(&["pull", "shop", "prod"]), state(1));
}

#[test]
fn tenants_and_clusters_are_kept_apart_and_names_stay_text() {
    let sandbox = with_revisions(1);
    sandbox.write("2.json", state(2));
    sandbox.ok(&["--tenant", "acme", "push", "shop", "prod", "2.json"]);
    sandbox.ok(&["push", "../\u{1b}[2J", "a\nb", "2.json", "--cluster", "eu"]);
    assert_eq!(sandbox.ok(&["pull", "shop", "prod"]), state(1));
    assert_eq!(sandbox.ok(&["pull", "shop", "prod", "--tenant", "acme"]), state(2));
    sandbox.refused(&["pull", "shop", "prod", "--cluster", "eu"]);
    assert_eq!(sandbox.json(&["list", "--json", "--tenant", "acme"]).as_array().unwrap().len(), 1);
    let table = sandbox.ok(&["list"]);
    assert_eq!(table.lines().count(), 4);
    assert!(table.contains(r"../\u{1b}[2J  a\nb"), "{table}");
}

#[test]
fn reading_creates_no_database() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.json(&["list", "--json"]), json!([]));
    assert_snapshot!(sandbox.refused(&["pull", "shop", "prod"]), @"error: there is no infrastate database at DIR/infrastate.db; name a store with --backend, or a project with --project-file");
    assert_eq!(sandbox.path().read_dir().unwrap().count(), 0);
}

#[test]
fn keys_rotate() {
    let sandbox = with_revisions(1);
    let (old, new) = ("11".repeat(32), "22".repeat(32));
    sandbox.write("old", &old);
    sandbox.write("both", format!("\u{feff}{new} # newest\r\n{old}\r\n"));
    assert!(sandbox.refused(&["--keyring-file", "old", "pull", "shop", "prod"]).contains("reseal"));
    sandbox.ok(&["--keyring-file", "old", "reseal"]);
    assert!(sandbox.refused(&["pull", "shop", "prod"]).contains("no keyring was given"));
    sandbox.ok(&["--keyring-file", "both", "reseal"]);
    assert!(sandbox.refused(&["--keyring-file", "old", "pull", "shop", "prod"]).contains("sealed"));
    let pulled = Ran::of(sandbox.command(&["pull", "shop", "prod"]).env("INFRASTATE_KEYRING", new));
    assert_eq!(pulled.stdout, state(1));
}
