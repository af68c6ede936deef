//! `check` and `repair`, on a store of files that the tests spoil.

use std::fs;
use std::path::PathBuf;

use insta::assert_snapshot;
use serde_json::json;

use crate::sandbox::{Ran, Sandbox, state};

struct Store(Sandbox);

impl Store {
    fn with_revisions(count: u64) -> Self {
        let store = Self(Sandbox::new());
        for serial in 1..=count {
            store.0.write("state.json", state(serial));
            assert_eq!(store.run("push shop prod state.json").code, Some(0));
        }
        store
    }

    fn run(&self, line: &str) -> Ran {
        self.0
            .run(&Vec::from_iter(["--backend", "file://store"].into_iter().chain(line.split(' '))))
    }

    /// The exit code and all that was printed, with no random part of a record's key.
    fn show(&self, line: &str) -> String {
        let Ran { code, stdout, stderr } = self.run(line);
        let shorten = |word: &str| {
            if word.len() > 40 { format!("{}…", &word[..2]) } else { word.to_owned() }
        };
        let text = format!("exit {}\n{stdout}{stderr}", code.unwrap());
        text.split(' ').map(shorten).collect::<Vec<_>>().join(" ")
    }

    /// Spoils the record in `folder` whose name starts with `start`.
    fn spoil(&self, folder: &str, start: &str) {
        let list = |path: PathBuf| fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        let mut records = list(self.0.path().join("store").join(folder)).flat_map(list);
        let path = records.find(|it| it.file_name().unwrap().to_str().unwrap().starts_with(start));
        fs::write(path.unwrap(), "rot").unwrap();
    }
}

#[test]
fn a_damaged_head_is_named_and_rebuilt_only_with_yes() {
    let store = Store::with_revisions(3);
    assert_snapshot!(store.show("check"), @r"
    exit 0
    checked 1 document with 3 revisions, and found no damage
    ");
    store.spoil("h", "");
    assert_snapshot!(store.show("list"), @r"
    exit 1
    error: state shop/prod: the storage is damaged: the record h/… has no valid header; `infrastate check` shows what is whole, and `infrastate repair shop prod` mends it
    ");
    assert_snapshot!(store.show("repair shop prod"), @r"
    exit 0
    state shop/prod is damaged
      the record h/… has no valid header
      whole revisions: 1-3
      lost revisions: none
      the repair rebuilds the head from the records that are whole
      the repair cannot bring back a lock, so the document is unlocked
      the repair keeps revision 3 (serial 3) current
    nothing was changed; pass --yes to make this repair
    ");
    assert_snapshot!(store.show("check shop prod"), @r"
    exit 1
    state shop/prod is damaged
      the record h/… has no valid header
      whole revisions: 1-3
      lost revisions: none
    checked 1 document with 3 revisions: 1 damaged; `infrastate repair shop prod` shows what can be done
    ");
    assert_eq!(store.run("repair shop prod --yes").code, Some(0));
    assert_eq!(store.run("check").code, Some(0));
    assert_eq!(store.run("pull shop prod").stdout, state(3));
    assert_snapshot!(store.show("repair shop prod --yes"), @r"
    exit 0
    state shop/prod is not damaged
    ");
}

#[test]
fn what_is_lost_is_said_exactly_and_its_serial_is_not_used_by_a_restore() {
    let store = Store::with_revisions(4);
    for (folder, revision) in [("b", "2-"), ("c", "2-"), ("b", "4-"), ("c", "4-")] {
        store.spoil(folder, revision);
    }
    let checked = store.run("check --json");
    let found = &serde_json::from_str::<serde_json::Value>(&checked.stdout).unwrap()[0];
    assert_eq!(checked.code, Some(1));
    assert_eq!(
        json!([found["stack"], found["damaged"], found["whole"], found["lost"]]),
        json!(["prod", true, [1, 3], [2, 4]])
    );
    assert_snapshot!(store.show("repair shop prod --yes"), @r"
    exit 0
    state shop/prod is damaged
      the record b/… has no valid header
      the record b/… has no valid header
      the record c/… has no valid header
      the record c/… has no valid header
      whole revisions: 1, 3
      lost revisions: 2, 4
      the repair rebuilds the head from the records that are whole
      the repair makes revision 3 (serial 3) current, as revision 5
    repaired state shop/prod; the damaged records are kept aside until a prune
    ");
    assert_eq!(store.run("pull shop prod").stdout, state(3));
    assert_eq!(store.run("restore shop prod 1").code, Some(0));
    assert!(store.run("pull shop prod").stdout.contains(r#""serial": 5"#));
}

#[test]
fn a_wrong_name_is_refused() {
    let store = Store::with_revisions(1);
    for line in ["check shap", "check shop prad", "repair shop prad", "repair shop prad --yes"] {
        let ran = store.run(line);
        assert!(ran.code == Some(1) && ran.stderr.contains("infrastate list"), "{ran:?}");
    }
}

#[test]
fn a_backend_without_records_is_checked_by_reading_its_states() {
    let sandbox = Sandbox::new();
    for (project, bytes) in [("whole", &state(1)[..]), ("cut", &state(1)[..60])] {
        fs::create_dir(sandbox.path().join(project)).unwrap();
        sandbox.write(&format!("{project}/terraform.tfstate"), bytes);
    }
    let ran = sandbox.run(&["--backend", "tofu+local://.", "check"]);
    assert_eq!(
        (ran.code, ran.stdout.lines().next()),
        (Some(1), Some("state cut/default is damaged"))
    );
    sandbox.ok(&["--backend", "tofu+local://.", "check", "whole"]);
    let refusal = sandbox.refused(&["--backend", "tofu+local://.", "repair", "cut", "default"]);
    assert!(refusal.contains("push a good copy"), "{refusal}");
}

#[test]
fn the_advice_names_the_tenant_and_the_cluster() {
    let store = Store::with_revisions(0);
    store.0.write("state.json", state(1));
    store.run("--tenant a&b --cluster eu push shop prod state.json");
    store.spoil("h", "");
    for verb in ["check", "list"] {
        let (shown, advice) = (store.show(verb), "repair --tenant 'a&b' --cluster eu shop prod`");
        assert!(shown.contains(advice), "{shown}");
    }
}

#[test]
fn a_store_whose_names_are_lost_does_not_list_as_empty() {
    let store = Store::with_revisions(1);
    for folder in ["store/h", "store/n"] {
        fs::remove_dir_all(store.0.path().join(folder)).unwrap();
    }
    let ran = store.run("list");
    assert!(ran.code == Some(1) && ran.stderr.contains("head and name are lost"), "{ran:?}");
}

#[test]
fn a_storage_that_cannot_unlock_refuses_a_forced_unlock() {
    let store = Store::with_revisions(1);
    let line = ["--backend", "file://store?read_only=true", "unlock", "shop", "prod", "--force"];
    assert!(store.0.refused(&line).contains("read-only"));
}
