//! The verbs that edit a state.
#![cfg(target_os = "linux")]

mod deployed;
mod killing;
mod mistakes;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::sandbox::{Ran, Sandbox, sample};

const STATE: &str = r#"{"version":4,"serial":1,"lineage":"a","outputs":{},"resources":[
{"mode":"managed","type":"db","name":"main","provider":"provider[\"example.com/a/b\"]","instances":[
{"attributes":{"id":"d-1","password":"s3cret"},"dependencies":["net.main"]}]},
{"mode":"managed","type":"net","name":"main","provider":"provider[\"example.com/a/b\"]","instances":[
{"attributes":{"id":"n-1"}}]},
{"mode":"managed","type":"vm","name":"web","provider":"provider[\"example.com/a/b\"]","instances":[
{"index_key":0,"attributes":{"id":"v-0"},"dependencies":["db.main"]}]}]}"#;

fn with_file() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.tfstate", STATE);
    sandbox
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// The name and the content of each file in `directory`.
fn files(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    let files = entries.filter(|entry| entry.path().is_file());
    files.map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap())).collect()
}

#[test]
fn each_verb_edits_a_stored_state_a_file_and_a_directory() {
    let sandbox = with_file();
    sandbox.ok(&words("push shop prod a.tfstate"));
    fs::create_dir(sandbox.path().join("app")).unwrap();
    sandbox.write("app/terraform.tfstate", STATE);
    for state in ["shop prod", "--file a.tfstate", "--dir app"] {
        let run = |verb: &str, rest: &str| sandbox.ok(&words(&format!("{verb} {state} {rest}")));
        let printed = [
            run("state mv", "-dry-run db.main db.old"),
            run("state mv", "--glob *.main module.m.$1.main"),
            run("state taint", "vm.web[0]"),
            run("state untaint", "-lock-timeout=5s vm.web[0]"),
            run("state untaint", "-allow-missing vm.none"),
            run("state replace-provider", "-auto-approve example.com/a/b example.com/c/d"),
            run("resources", "module.m vm.web -id=n-1"),
            run("state rm", "module.m vm.none"),
            run("resources", "--glob *"),
        ];
        insta::allow_duplicates! {
            insta::assert_snapshot!(printed.concat(), @r"
            Would move db.main to db.old
            Moved db.main to module.m.db.main
            Moved net.main to module.m.net.main
            Tainted vm.web[0]
            Untainted vm.web[0]
            Replaced the provider of vm.web[0]
            Replaced the provider of module.m.db.main
            Replaced the provider of module.m.net.main
            module.m.net.main
            Removed module.m.db.main
            Removed module.m.net.main
            vm.web[0]
            ");
        }
    }
    assert_eq!(sandbox.json(&words("history shop prod --json")).as_array().unwrap().len(), 6);
}

#[test]
fn a_file_gets_a_private_backup_and_a_refused_edit_leaves_no_trace() {
    let sandbox = with_file();
    let before = files(sandbox.path());
    for refused in [
        "state mv --file a.tfstate db.mian db.x",
        "state mv --file a.tfstate db.main db.x[",
        "state mv --file a.tfstate --to-file new.tfstate db.none db.x",
        "state mv --file a.tfstate --to-file ./a.tfstate db.main db.main",
        "state rm --file missing.tfstate db.main",
        "state rm --file a.tfstate --glob db.main no.*",
        "state rm --file a.tfstate --backup-dir none db.main",
        "state rm shop prod db.main",
    ] {
        sandbox.refused(&words(refused));
        assert_eq!(files(sandbox.path()), before, "{refused}");
    }
    let dry =
        sandbox.ok(&words("state mv --file a.tfstate --to-file b --json --dry-run db.main db.x"));
    assert!(!dry.contains("s3cret") && files(sandbox.path()) == before);

    let result = sandbox.json(&words("state rm --file a.tfstate --json db.main"));
    let backup = result["written"][0]["backup"].as_str().unwrap();
    assert_eq!(fs::read_to_string(backup).unwrap(), STATE);
    assert_eq!(fs::metadata(backup).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_move_to_another_backend_names_what_now_crosses() {
    let sandbox = with_file();
    let to = "--to sqlite://b.db --to-project shop --to-stack data";
    let line = format!("state mv --file a.tfstate {to} db.main db.main");
    let dry = sandbox.ok(&words(&format!("{line} --dry-run")));
    assert!(!sandbox.path().join("b.db").exists());
    let printed = sandbox.ok(&words(&line));
    assert_eq!(printed, dry.replace("Would move", "Moved"));
    insta::assert_snapshot!(printed, @r"
    Moved db.main in a.tfstate to db.main in state shop/data
    Crosses states: vm.web in a.tfstate depends on db.main in state shop/data
    Crosses states: db.main in state shop/data depends on net.main in a.tfstate
    ");
    assert_eq!(sandbox.ok(&words("--backend sqlite://b.db resources shop data")), "db.main\n");
    assert!(sandbox.run(&words(&line)).stderr.starts_with("Nothing to do"));
}

#[test]
fn secrets_leave_an_encrypted_or_sealed_state_only_when_that_is_allowed() {
    let sandbox = with_file();
    sandbox.write("passphrase", "example-passphrase-for-tests");
    sandbox.write("secret.tfstate", fs::read(sample("tofu-encrypted")).unwrap());
    let source = "--file secret.tfstate --passphrase-file passphrase";
    let listed = sandbox.ok(&words(&format!("resources {source}")));
    let moving = |rest: &str| format!("state mv {source} --glob * module.m.$1 {rest}");
    assert!(sandbox.refused(&words("state rm --file secret.tfstate a.b")).contains("passphrase"));
    assert!(sandbox.refused(&words(&moving("--to-file a.tfstate"))).contains("--allow-clear"));

    // A new state takes the key of the old one, and the backups are what was stored.
    sandbox.ok(&words(&moving("--to-file secret2.tfstate")));
    let secret = files(sandbox.path())
        .into_iter()
        .filter(|(name, _)| name.starts_with("secret") && !name.ends_with(".receipt"));
    let is_encrypted =
        |bytes: Vec<u8>| String::from_utf8(bytes).unwrap().contains("encrypted_data");
    assert_eq!(secret.map(|(_, bytes)| is_encrypted(bytes)).collect::<Vec<_>>(), [true; 4]);
    let back = "state mv --file secret2.tfstate --passphrase-file passphrase --to-file a.tfstate";
    sandbox.ok(&words(&format!("{back} --allow-clear --glob module.m.* $1")));
    assert!(
        sandbox.ok(&words("resources --file a.tfstate")).contains(listed.lines().next().unwrap())
    );

    let sealed =
        |line| Ran::of(sandbox.command(&words(line)).env("INFRASTATE_KEYRING", "ab".repeat(32)));
    assert_eq!(sealed("push shop prod a.tfstate").code, Some(0));
    let refusal = sealed("state mv shop prod --to-file c.tfstate db.main db.main").stderr;
    assert!(refusal.contains("is sealed and c.tfstate is not"), "{refusal}");
}

#[test]
fn a_migration_file_is_applied_once_with_paths_from_its_directory() {
    let sandbox = with_file();
    fs::create_dir(sandbox.path().join("migrations")).unwrap();
    sandbox.write(
        "migrations/1.yaml",
        "states:\n  app: {file: ../a.tfstate}\n  data: {project: shop, stack: data, backend: 'sqlite://b.db'}\n\
         steps:\n  - {state: app, mv: db.main, to_state: data}\n  - {state: app, rm: net.main}\n",
    );
    let migrate = words("state migrate migrations/1.yaml --json");
    assert!(sandbox.refused(&[&migrate[..], &["--verify"]].concat()).contains("add `config: DIR`"));
    assert_eq!(sandbox.json(&migrate)["written"].as_array().unwrap().len(), 2);
    let after = files(sandbox.path());
    assert_eq!(sandbox.json(&migrate)["progress"], "already_applied");
    assert_eq!(files(sandbox.path()), after);
    assert_eq!(
        sandbox.ok(&words("--backend sqlite://migrations/b.db resources shop data")),
        "db.main\n"
    );
}
