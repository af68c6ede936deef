//! The layouts of Pulumi's backend, on copies of its files.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::{THING, backend, ok, put, refuses, run, sample};
use crate::sandbox::{Sandbox, state};

fn listed(sandbox: &Sandbox) -> Vec<String> {
    let states: Vec<Value> = serde_json::from_str(&ok(sandbox, &[], "list --json")).unwrap();
    let name = |it: &Value| {
        format!("{} {}", it["project"].as_str().unwrap(), it["stack"].as_str().unwrap())
    };
    states.iter().map(name).collect()
}

#[test]
fn the_newest_file_of_a_stack_wins() {
    let sandbox = backend(&[
        ("stacks/app/dev.json", "secrets.json"),
        ("stacks/app/dev.json.gz", "gzip.json.gz"),
        ("stacks/app/gone.json.bak", "plain.json"),
        ("stacks/app/dev.json.attrs", "plain.outputs.json"),
        ("stacks/network/dev.json", "plain.json"),
    ]);
    assert_eq!(listed(&sandbox), ["app dev", "network dev"]);
    for (name, age, size) in [("dev.json", 100, "large\n"), ("dev.json.gz", 200, "small\n")] {
        let file = File::open(sandbox.path().join("backend/.pulumi/stacks/app").join(name));
        file.unwrap().set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        assert_eq!(ok(&sandbox, &[], "get app dev size"), size);
    }
    put(&sandbox, "meta.yaml", "version: 2\n");
    refuses(&sandbox, &[], "outputs app dev", "meta.yaml has version 2");
}

#[test]
fn a_legacy_stack_has_the_project_of_its_urns() {
    let sandbox = backend(&[("stacks/dev.json", "plain.json")]);
    put(&sandbox, "stacks/new.json", r#"{"version": 3, "checkpoint": {"stack": "new"}}"#);
    assert_eq!(listed(&sandbox), [". new", "network dev"]);
    assert_eq!(ok(&sandbox, &[], "get network dev mtu"), "1500\n");
    assert_eq!(run(&sandbox, &[], "outputs app dev").code, Some(1));
    assert!(
        ok(&sandbox, &[], "lock network dev -- ls backend/.pulumi/locks/dev").ends_with(".json\n")
    );
}

#[test]
fn the_history_ends_in_the_current_checkpoint() {
    let sandbox = backend(&[
        ("stacks/app/dev.json", "secrets.json"),
        ("history/app/dev/dev-1700000000000000000.checkpoint.json.gz", "gzip.json.gz"),
        ("history/app/dev/dev-1700000000000000000.history.json.gz", "gzip.json.gz"),
        ("history/app/dev/dev-1700000100000000000.checkpoint.json", "secrets.json"),
    ]);
    let pulled = || {
        let history: Vec<Value> =
            serde_json::from_str(&ok(&sandbox, &[], "history app dev --json")).unwrap();
        assert!(history.iter().all(|it| it["serial"].is_null()));
        let pull =
            |it: &Value| ok(&sandbox, &[], &format!("pull app dev --revision {}", it["revision"]));
        history.iter().map(|it| pull(it).into_bytes()).collect::<Vec<_>>()
    };
    let watch =
        || ok(&sandbox, &[], "watch app dev --once --from-start --resume seen").lines().count();
    let before = pulled();
    assert!(
        String::from_utf8_lossy(&before[0]).contains("large")
            && before[1..] == [sample("secrets.json")]
    );
    assert_eq!([watch(), watch()], [2, 0]);

    // An interrupted update leaves no copy.
    put(&sandbox, "stacks/app/dev.json", sample("pending.json"));
    assert!(pulled() == [before, vec![sample("pending.json")]].concat());
    assert_eq!([watch(), watch()], [1, 0]);
    let resources = run(&sandbox, &[], "resources app dev --glob *::thing");
    assert_eq!(resources.stdout, format!("{THING}\n"));
    assert!(resources.stderr.contains(&format!("not finished creating {THING}")));
}

#[test]
fn nothing_changes_or_stores_a_checkpoint() {
    let sandbox = backend(&[("stacks/network/dev.json", "plain.json")]);
    sandbox.write("tofu.json", state(1));
    let file = sandbox.write("dev.json", sample("plain.json"));
    for line in
        ["push network dev tofu.json --force", "remove network dev", "state rm network dev a.b"]
    {
        refuses(&sandbox, &[], line, "does not support writing");
    }
    for flag in ["--dry-run", "--force"] {
        let ran = run(&sandbox, &[], &format!("copy network dev --to tofu+local://. {flag}"));
        assert!(ran.code == Some(1) && ran.stderr.contains("Pulumi checkpoint"), "{ran:?}");
    }
    assert!(
        sandbox.refused(&["push", "a", "b", "dev.json", "--force"]).contains("Pulumi checkpoint")
    );
    assert!(
        sandbox.refused(&["state", "mv", "--file", "dev.json", "a.b", "a.c"]).contains("Pulumi")
    );
    refuses(&sandbox, &[], "lock network prod -- true", "no such stack");
    refuses(&sandbox, &[], "outputs .. dev", "one name");
    assert!(ok(&sandbox, &[], "pull network dev").into_bytes() == sample("plain.json"));
    assert!(fs::read(file).unwrap() == sample("plain.json"));
}

#[test]
fn any_file_among_the_locks_is_one_and_can_be_broken() {
    let sandbox = backend(&[("stacks/network/dev.json", "plain.json")]);
    put(&sandbox, "locks/organization/network/dev/empty.json", "");
    put(&sandbox, "locks/organization/network/dev/empty.json.attrs", "{}");
    refuses(&sandbox, &[], "lock network dev -- true", "empty");
    refuses(&sandbox, &[], "unlock network dev other", "empty");
    ok(&sandbox, &[], "unlock network dev empty");
    ok(&sandbox, &[], "lock network dev -- true");
    // The checkpoint and this lock are all that there is.
    assert_eq!(ok(&sandbox, &[], "lock network dev -- find backend -type f").lines().count(), 2);
}
