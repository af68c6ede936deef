//! Mistyped names, and migrations that are run again.

use std::fs;

use super::{STATE, files, with_file, words};

const STEPS: &str = "steps:\n  - {rm: 'vm.web[0]'}\n  - {mv: db.main, to: db.old}\n";

#[test]
fn a_mistake_is_refused_and_named() {
    let sandbox = with_file();
    sandbox.write("b.tfstate", STATE.replace("-1", "-2").replace("\"a\"", "\"b\""));
    sandbox.write("typo.yaml", "states: {a: {file: a.tfstate}}\nsteps: [{rm: db.mian}]");
    for directory in ["bare", "app"] {
        fs::create_dir(sandbox.path().join(directory)).unwrap();
    }
    sandbox.write("app/main.tf", "locals {}\n");
    let before = files(sandbox.path());
    for (line, expected) in [
        ("migrate typo.yaml", "the nearest address is db.main"),
        ("mv --file a.tfstate --to-file b.tfstate db.x db.main", "has the destination db.main"),
        ("mv --file a.tfstate --to-file b.tfstate vm.web vm.new", "is here already, as vm.web[0]"),
        ("mv --file a.tfstate --to-dir bare db.main db.main", "no .tf file"),
        ("mv --file a.tfstate --to-dir app --to-workspace prdo db.main db.main", "no workspace"),
        ("mv --file a.tfstate --to-file app/main.tf db.main db.main", "check that this is"),
        ("rm --file a.tfstate -lock=false db.main", "always takes the state's lock"),
        ("taint --file a.tfstate vm.web", "the nearest address is vm.web[0]"),
    ] {
        let ran = sandbox.run(&words(&format!("state {line}")));
        assert!(ran.code != Some(0) && ran.stderr.contains(expected), "{line}: {ran:?}");
        assert!(!ran.stderr.contains("./default"), "{ran:?}");
        assert_eq!(files(sandbox.path()), before, "{line}");
    }
    for (line, expected) in [
        ("mv --file a.tfstate --to-dir app --dry-run db.main db.main", "Would create app"),
        ("replace-provider --file a.tfstate a/bb c/d", "nearest provider is example.com/a/b"),
        ("rm --file a.tfstate -lock=true -ignore-remote-version -backup=old db.main", "is in old."),
    ] {
        let ran = sandbox.run(&words(&format!("state {line}")));
        assert!(ran.code == Some(0) && ran.stderr.contains(expected), "{line}: {ran:?}");
    }
    assert_eq!(fs::read_to_string(sandbox.path().join("old")).unwrap(), STATE);
}

#[test]
fn a_migration_runs_again_after_a_restore_but_not_after_an_apply() {
    for place in ["file: a.tfstate", "project: shop, stack: prod"] {
        let sandbox = with_file();
        sandbox.write("m.yaml", format!("states: {{a: {{{place}}}}}\n{STEPS}"));
        let run_on = |state: &str, serial: u64| {
            sandbox.write("a.tfstate", state.replace(":1,", &format!(":{serial},")));
            sandbox.ok(&words("push shop prod a.tfstate"));
            sandbox.json(&words("state migrate m.yaml --json"))["progress"].clone()
        };
        assert_eq!(run_on(STATE, 1), "not_started");
        assert_eq!(run_on(STATE, 3), "not_started", "{place}");
        assert_eq!(run_on(&STATE.replace("d-1", "d-2"), 5), "already_applied", "{place}");
    }
}

#[test]
fn an_earlier_revision_shows_that_a_missing_source_is_no_typo() {
    let sandbox = with_file();
    sandbox.write("m.yaml", format!("states: {{a: {{project: shop, stack: prod}}}}\n{STEPS}"));
    sandbox.ok(&words("push shop prod a.tfstate"));
    sandbox.ok(&words("state rm shop prod vm.web"));
    sandbox.ok(&words("state mv shop prod db.main db.old"));
    assert_eq!(sandbox.json(&words("state migrate m.yaml --json"))["progress"], "already_applied");
}

#[test]
fn a_printed_migration_names_its_workspace_and_fits_its_folder() {
    let sandbox = with_file();
    for directory in ["app/.terraform", "migrations"] {
        fs::create_dir_all(sandbox.path().join(directory)).unwrap();
    }
    sandbox.write("app/.terraform/environment", "prod");
    sandbox.write("app/plan.json", r#"{"format_version": "1.2", "resource_changes": []}"#);
    let printed = sandbox.ok(&words("state moves app/plan.json --relative-to migrations"));
    assert!(printed.contains("dir: ../app\n    workspace: prod\n"), "{printed}");
}
