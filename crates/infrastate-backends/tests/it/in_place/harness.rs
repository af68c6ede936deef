//! Proves that a backend block means the same to us as to a real client.

use std::sync::Arc;

use infrastate_backends::directory::{self, DirectoryOptions};
use infrastate_model::tofu::TofuState;
use infrastate_storage::{Capability, ErrorKind, Key, ListOptions, StateStorage, WriteOptions};
use infrastate_test_support::tofu::{Client, Module, Outcome};

use super::{listing, lock, read, refused, state, unlock};

const MAIN: &str = r#"output "answer" { value = "theirs" }"#;

/// An initialised module. We reach its state as a user would: by opening its directory.
pub(crate) struct Harness {
    pub(crate) module: Module,
    options: DirectoryOptions,
    shows_locks: bool,
}

impl Harness {
    /// Runs `init` on `block`, whose place must be new. Both sides get `environment`.
    pub(crate) fn new(client: Client, block: &str, environment: &[(&str, String)]) -> Self {
        Self::with_module(Module::new(client).with_backend(block), environment)
    }

    /// The same, for a module that has its backend block and whatever other files it needs.
    pub(crate) fn with_module(mut module: Module, environment: &[(&str, String)]) -> Self {
        let home = module.home().display().to_string();
        let mut options = DirectoryOptions::new().with_env("HOME", home);
        for (name, value) in environment {
            module = module.with_env(name, value);
            options = options.with_env(*name, value);
        }
        module.write("main.tf", MAIN);
        module.init();
        Self { module, options, shows_locks: true }
    }

    /// For a backend whose clients neither store nor show who holds a lock and why.
    pub(crate) fn without_lock_documents(self) -> Self {
        Self { shows_locks: false, ..self }
    }

    /// The storage, and the key of the selected workspace.
    pub(crate) async fn open(&self) -> (Arc<dyn StateStorage>, Key) {
        self.open_with(self.options.clone()).await
    }

    pub(crate) async fn open_workspace(&self, workspace: &str) -> (Arc<dyn StateStorage>, Key) {
        self.open_with(self.options.clone().with_workspace(workspace)).await
    }

    async fn open_with(&self, options: DirectoryOptions) -> (Arc<dyn StateStorage>, Key) {
        let registry = infrastate_backends::registry();
        directory::open(&registry, self.module.path(), options).await.unwrap()
    }

    /// Everything below, in the selected workspace and in a named one. It leaves that first
    /// workspace and `green`.
    pub(crate) async fn check(&self) {
        let (storage, first) = self.open().await;
        self.they_take_up_a_state_of_ours().await;
        self.each_reads_and_stops_the_other().await;
        let has = |capability| storage.capabilities().has(capability);
        if has(Capability::DurableLocks) && has(Capability::LockHolder) {
            self.each_forces_the_lock_of_the_other().await;
        }
        self.module.ok(&["workspace", "new", "blue"]);
        self.each_reads_and_stops_the_other().await;
        self.each_lists_the_workspaces_of_the_other(&first).await;
    }

    /// Our lock stops them before they have applied anything.
    pub(crate) async fn they_take_up_a_state_of_ours(&self) {
        let (storage, key) = self.open().await;
        // On some backends `init` writes an empty state, with a lineage of its own.
        let is_replacing = read(&storage, &key).await.unwrap().is_some();
        let held = lock(&storage, &key).await.unwrap();
        self.blocked(&["apply", "-auto-approve"]);
        storage.write(&key, state(1), held.clone().with_force(is_replacing)).await.unwrap();
        self.blocked(&["apply", "-auto-approve"]);
        unlock(&storage, &key, &held).await;
        assert_eq!(self.module.ok(&["output", "-raw", "answer"]), "ours");
    }

    pub(crate) async fn each_reads_and_stops_the_other(&self) {
        let (storage, key) = self.open().await;
        let shows_locks = self.shows_locks && storage.capabilities().has(Capability::LockHolder);

        let apply = self.module.hold_lock();
        let error = refused(lock(&storage, &key).await, ErrorKind::Locked, "locked by");
        if shows_locks {
            assert_eq!(error.holder().unwrap().lock().unwrap().operation(), "OperationTypeApply");
        }
        let forced = WriteOptions::new().with_force(true);
        refused(storage.write(&key, state(9), forced).await, ErrorKind::Locked, "locked by");
        assert!(storage.holder(&key).await.unwrap().is_some());
        apply.finish().assert_success();

        let theirs = read(&storage, &key).await.unwrap().unwrap();
        assert!(String::from_utf8_lossy(&theirs).contains("theirs"));
        let held = lock(&storage, &key).await.unwrap();
        let mut ours = TofuState::from_bytes(theirs).unwrap();
        let answer = key.query().stack();
        ours.set_output("answer", answer).unwrap();
        ours.bump_serial().unwrap();
        storage.write(&key, ours.to_json().unwrap().into(), held.clone()).await.unwrap();
        let blocked = self.blocked(&["plan"]);
        if shows_locks {
            blocked.assert_failure("us@here");
        }
        unlock(&storage, &key, &held).await;
        assert_eq!(self.module.ok(&["output", "-raw", "answer"]), answer);
    }

    pub(crate) async fn each_forces_the_lock_of_the_other(&self) {
        let (storage, key) = self.open().await;
        drop(self.module.hold_lock());
        let shown = shown_lock_id(&self.blocked(&["plan"]));
        let holder = storage.holder(&key).await.unwrap().unwrap();
        assert!(holder.has_id(&shown), "{holder}");
        refused(storage.unlock(&key, "1234").await, ErrorKind::Locked, &shown);
        assert!(storage.unlock(&key, &shown).await.unwrap());

        let held = lock(&storage, &key).await.unwrap();
        let shown = shown_lock_id(&self.blocked(&["plan"]));
        self.module.ok(&["force-unlock", "-force", &shown]);
        assert!(storage.holder(&key).await.unwrap().is_none());
        let late = storage.write(&key, state(99), held.with_force(true)).await;
        refused(late, ErrorKind::LockNotHeld, "not held");
    }

    async fn each_lists_the_workspaces_of_the_other(&self, first: &Key) {
        let (storage, blue) = self.open().await;
        let (project, first) = (first.query().project(), first.query().stack());
        let mut expected = [format!("{project} blue"), format!("{project} {first}")];
        expected.sort();
        assert_eq!(listing(&storage, ListOptions::new().with_project(project)).await, expected);

        let (other, green) = self.open_workspace("green").await;
        super::write(&other, &green, 1).await;
        assert!(storage.remove(&blue, WriteOptions::new()).await.unwrap());
        self.module.ok(&["workspace", "select", "green"]);
        let listed = self.module.ok(&["workspace", "list"]);
        // Terraform prints here that `dynamodb_table` is deprecated.
        let listed = listed.lines().filter(|line| line.starts_with("  ") || line.starts_with("* "));
        let listed = listed.flat_map(str::split_whitespace);
        let mut listed: Vec<&str> = listed.filter(|it| *it != "*").collect();
        let mut expected = [first, "green"];
        listed.sort_unstable();
        expected.sort_unstable();
        assert_eq!(listed, expected);
    }

    /// The attributes that the client's block can have, and our backend `scheme` has not.
    pub(crate) fn attributes_unknown_to(&self, scheme: &str) -> Vec<String> {
        let record = std::fs::read(self.module.path().join(".terraform/terraform.tfstate"));
        let record: serde_json::Value = serde_json::from_slice(&record.unwrap()).unwrap();
        let schema = infrastate_backends::registry().backend(scheme).unwrap().config_schema();
        let names = record["backend"]["config"].as_object().unwrap().keys();
        names.filter(|name| schema.attribute(name).is_none()).cloned().collect()
    }

    /// Runs a command that a lock must stop.
    #[track_caller]
    pub(crate) fn blocked(&self, arguments: &[&str]) -> Outcome {
        let outcome = self.module.run(arguments);
        // In a named workspace on Consul, the clients meet the lock as they load the state.
        let while_loading = "failed to lock state";
        let is_early = outcome.stderr.contains(while_loading);
        outcome.assert_failure(if is_early { while_loading } else { "acquiring the state lock" })
    }
}

/// The ID that a refused client tells its user to force.
fn shown_lock_id(refusal: &Outcome) -> String {
    let words: Vec<&str> = refusal.stderr.split_whitespace().collect();
    // The Enterprise API's is the first; the one under "Lock Info" is then the refused run's own.
    let at = words.iter().position(|word| *word == "ID:").expect(&refusal.stderr);
    words[at + 1].trim_matches(['"', ')']).to_owned()
}
