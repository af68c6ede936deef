//! Managers on one storage, with a stand-in for tofu or the real one.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use infrastate_cty::Value;
use infrastate_instances::*;
use infrastate_model::StateQuery;
use infrastate_model::instance::*;
use infrastate_run::tofu::Client;
use infrastate_storage::{Engine, Key, Kind, MemoryStore, StateStorage, WriteOptions};
use infrastate_test_support::services::unique;
use infrastate_test_support::signals::let_scripts_trap_interrupts;
use tempfile::TempDir;

pub(crate) struct Site {
    directory: TempDir,
    pub(crate) store: Arc<MemoryStore>,
    pub(crate) storage: Arc<dyn StateStorage>,
}

pub(crate) fn options() -> ManagerOptions {
    ManagerOptions::new().with_poll_interval(Duration::from_millis(20))
}

pub(crate) fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

pub(crate) fn key(id: Uuid, kind: &str) -> Key {
    let query = StateQuery::new("infrastate-instances", id.to_string()).unwrap();
    Key::new(query, Kind::new(kind).unwrap())
}

/// A state with one resource, a plain output and a sensitive one.
pub(crate) fn state(serial: u64) -> String {
    format!(
        r#"{{"version": 4, "serial": {serial}, "lineage": "one",
        "outputs": {{"size": {{"value": {serial}, "type": "number"}},
            "key": {{"value": "hunter2", "type": "string", "sensitive": true}}}},
        "resources": [{{"mode": "managed", "type": "a", "name": "b", "instances": [{{"attributes": {{}}}}]}}]}}"#
    )
}

impl Site {
    pub(crate) fn new() -> Self {
        let store = Arc::new(MemoryStore::new());
        let storage = Arc::new(Engine::new(store.clone()));
        Self { directory: TempDir::new().unwrap(), store, storage }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// A client with a directory of its own, as on another host.
    pub(crate) fn client(&self) -> Client {
        Client::from_env().with_directory(self.path(&unique("home")))
    }

    pub(crate) fn fake(&self) -> Client {
        let_scripts_trap_interrupts();
        let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/fake-tofu.sh");
        self.client().with_program(program).with_env("SITE", self.directory.path())
    }

    pub(crate) fn manager(&self) -> Manager {
        self.manager_with(options())
    }

    pub(crate) fn manager_with(&self, options: ManagerOptions) -> Manager {
        Manager::new(self.storage.clone(), self.fake(), options).unwrap()
    }

    pub(crate) fn set(&self, name: &str) {
        fs::write(self.path(name), "").unwrap();
    }

    pub(crate) fn unset(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// The stand-in's commands so far.
    pub(crate) fn commands(&self) -> String {
        fs::read_to_string(self.path("commands")).unwrap_or_default().replace('\n', " ")
    }

    pub(crate) async fn write_state(&self, id: Uuid, serial: u64) {
        let (key, state) = (key(id, "state"), state(serial));
        self.storage.write(&key, state.into(), WriteOptions::new()).await.unwrap();
    }

    /// Starts an apply, and returns once `manager` can see that tofu waits in it.
    pub(crate) async fn hold_apply(&self, manager: &Manager, id: Uuid) -> u64 {
        self.set("hold-apply");
        let task = manager.start(id, TaskKind::Apply).await.unwrap().id;
        until(async || manager.log(id, task, 0).await.unwrap().text.contains("apply has begun"))
            .await;
        task
    }
}

pub(crate) async fn create(manager: &Manager) -> Uuid {
    manager.create(InstanceCreate::new(Value::empty_object())).await.unwrap().id
}

pub(crate) async fn run(manager: &Manager, id: Uuid, request: impl Into<TaskCreate>) -> Task {
    let task = manager.start(id, request).await.unwrap();
    manager.wait(id, task.id).await.unwrap()
}

pub(crate) async fn succeed(manager: &Manager, id: Uuid, request: impl Into<TaskCreate>) -> Task {
    let task = run(manager, id, request).await;
    assert_eq!(task.status, TaskStatus::Succeeded, "{task:#?}");
    task
}

pub(crate) async fn status(manager: &Manager, id: Uuid) -> InstanceStatus {
    manager.get(id).await.unwrap().status
}

pub(crate) async fn until(condition: impl AsyncFn() -> bool) {
    let start = Instant::now();
    while !condition().await {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[track_caller]
pub(crate) fn refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
}
