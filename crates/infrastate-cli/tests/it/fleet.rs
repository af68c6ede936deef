use insta::assert_snapshot;

use crate::sandbox::{Ran, Sandbox, sample, state, with_revisions};

const NEW: &str = "sqlite://new.db";

fn push_resource(sandbox: &Sandbox, project: &str, mode: &str, kind: &str, attributes: &str) {
    let state = format!(
        r#"{{"version": 4, "serial": 1, "resources": [{{"mode": "{mode}", "type": "{kind}",
            "name": "main", "provider": "provider.aws", "instances": [{{"attributes": {attributes}}}]}}]}}"#
    );
    sandbox.write("state.json", state);
    sandbox.ok(&["push", project, "prod", "state.json"]);
}

#[test]
fn find_tells_owners_from_readers() {
    let sandbox = Sandbox::new();
    push_resource(&sandbox, "app", "data", "aws_vpc", r#"{"id": "vpc-1"}"#);
    push_resource(&sandbox, "db", "managed", "aws_subnet", r#"{"id": "s", "in": ["vpc-1"]}"#);
    push_resource(&sandbox, "network", "managed", "aws_vpc", r#"{"id": "vpc-1"}"#);
    push_resource(&sandbox, "other", "managed", "aws_vpc", r#"{"id": "vpc-10"}"#);
    assert_snapshot!(sandbox.ok(&["find", "vpc-1"]), @r"
    PROJECT  STACK  ADDRESS            ATTRIBUTE  ROLE
    network  prod   aws_vpc.main       id         owner
    db       prod   aws_subnet.main    in[0]      reference
    app      prod   data.aws_vpc.main  id         data source
    ");
    assert_eq!(
        sandbox.json(&["find", "vpc-1", "--project", "app", "--json"]),
        serde_json::json!([{"tenant": null, "project": "app", "stack": "prod", "cluster": null,
            "address": "data.aws_vpc.main", "attribute": "id", "role": "data_source"}])
    );
    assert_eq!(sandbox.ok(&["find", "vpc-1", "--substring"]).lines().count(), 5);
    assert_eq!(sandbox.ok(&["find", "vpc-2", "--json"]), "[]\n");

    sandbox.ok(&["push", "sealed", "prod", &sample("tofu-encrypted")]);
    let ran = sandbox.run(&["find", "vpc-1"]);
    assert_eq!((ran.code, ran.stdout.lines().count()), (Some(1), 4));
    assert!(ran.stderr.contains("sealed/prod: cannot be searched"), "{ran:?}");
}

#[test]
fn list_find_and_copy_name_a_state_whose_head_is_lost() {
    let sandbox = Sandbox::new();
    sandbox.write("1.json", state(1));
    let on_files = |args: &[&str]| sandbox.run(&[&["--backend", "file://states"], args].concat());
    on_files(&["push", "shop", "lost", "1.json"]);
    std::fs::remove_dir_all(sandbox.path().join("states/h")).unwrap();
    on_files(&["push", "shop", "whole", "1.json"]);
    for args in [&["list"][..], &["find", "1"], &["copy", "--to", NEW]] {
        let ran = on_files(args);
        assert!(ran.code == Some(1) && ran.stdout.contains("whole"), "{ran:?}");
        assert!(ran.stderr.contains("state shop/lost: the storage is damaged"), "{ran:?}");
    }
}

#[test]
fn find_reads_a_tree_of_checkouts_past_a_cut_off_state() {
    let sandbox = Sandbox::new();
    for (folder, state) in [("a", state(7)), ("b", state(7)[..60].to_owned()), ("c", state(8))] {
        std::fs::create_dir(sandbox.path().join(folder)).unwrap();
        sandbox.write(&format!("{folder}/terraform.tfstate"), state);
    }
    let ran = sandbox.run(&["--backend", "tofu+local://.", "find", "7"]);
    assert_eq!(ran.stdout, "PROJECT  STACK    ADDRESS  ROLE\na        default  size     output\n");
    assert!(ran.code == Some(1) && ran.stderr.contains("state b/default: "), "{ran:?}");
}

#[test]
fn copy_of_a_mistyped_project_is_no_success() {
    let refusal = with_revisions(1).refused(&["copy", "shpo", "--to", NEW]);
    assert!(refusal.contains(r#"no state in the project "shpo""#), "{refusal}");
}

#[test]
fn copy_takes_everything_with_its_history() {
    let sandbox = with_revisions(3);
    sandbox.ok(&["push", "old", "prod", "1.json"]);
    sandbox.ok(&["remove", "old", "prod"]);
    let planned = sandbox.ok(&["copy", "--to", NEW, "--dry-run"]);
    assert!(!sandbox.path().join("new.db").exists());
    let done = sandbox.ok(&["copy", "--to", NEW]);
    assert_eq!(planned.replace("would copy", "copied"), done);
    assert!(done.contains("copied state shop/prod: 3 revisions, "), "{done}");
    for project in ["shop", "old"] {
        let history = |backend: &str| {
            let rows = sandbox.json(&["--backend", backend, "history", project, "prod", "--json"]);
            let fields = |row: &serde_json::Value| {
                ["time", "operator", "checksum"].map(|it| row[it].clone())
            };
            rows.as_array().unwrap().iter().map(fields).collect::<Vec<_>>()
        };
        assert_eq!(history(NEW), history("sqlite://infrastate.db"));
    }
    for to in [NEW, "sqlite://./infrastate.db"] {
        let again = sandbox.ok(&["copy", "--to", to]);
        assert_eq!(again, "unchanged state old/prod\nunchanged state shop/prod\n");
    }
}

#[test]
fn copy_renames_and_replaces_only_when_told() {
    let sandbox = with_revisions(2);
    let local = "tofu+local://.";
    let file = sandbox.write("terraform.tfstate", state(9));
    let args =
        ["copy", "shop", "prod", "--to", local, "--to-project", ".", "--to-stack", "default"];
    assert!(sandbox.refused(&args).contains("force the copy to replace it"));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), state(9));
    assert!(
        sandbox.ok(&[&args[..], &["--force"]].concat()).starts_with("replaced state shop/prod as ")
    );
    assert_eq!(std::fs::read_to_string(&file).unwrap(), state(2));
    assert!(sandbox.ok(&["--backend", local, "copy", "--to", local]).starts_with("unchanged"));

    assert!(sandbox.refused(&["copy", "shop", "prdo", "--to", local]).contains("no such document"));
    assert!(
        sandbox
            .refused(&["--backend", "sqlite://typo.db", "copy", "--to", NEW])
            .contains("the source")
    );
    assert!(!sandbox.path().join("typo.db").exists() && !sandbox.path().join("new.db").exists());
}

#[test]
fn copy_neither_lends_the_keyring_nor_drops_it_unasked() {
    let sandbox = Sandbox::new();
    sandbox.write("state.json", state(1));
    sandbox.write("keys", "22".repeat(32));
    let sealed =
        |args: &[&str]| Ran::of(sandbox.command(args).env("INFRASTATE_KEYRING", "11".repeat(32)));
    assert_eq!(sealed(&["push", "shop", "prod", "state.json"]).code, Some(0));
    assert!(sealed(&["copy", "--to", NEW]).stderr.contains("the destination would not be"));
    assert!(!sandbox.path().join("new.db").exists());

    assert_eq!(sealed(&["copy", "--to", NEW, "--to-keyring-file", "keys"]).code, Some(0));
    let pull = ["--backend", NEW, "pull", "shop", "prod"];
    assert_eq!(sandbox.ok(&[&pull[..], &["--keyring-file", "keys"]].concat()), state(1));
    assert_eq!(sealed(&pull).code, Some(1));
    assert_eq!(sealed(&["copy", "--to", "file://plain", "--unsealed"]).code, Some(0));
    assert_eq!(sandbox.ok(&["--backend", "file://plain", "pull", "shop", "prod"]), state(1));
}
