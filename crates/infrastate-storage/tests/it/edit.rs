//! Edits of stored states, on backends that fail or lack something.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use infrastate_model::tofu::edit::{Progress, Step};
use infrastate_model::{Lock, StateQuery, resource_names};
use infrastate_storage::edit::{self, EditOptions, Site};
use infrastate_storage::layer::{Layer, Layered, Proposal};
use infrastate_storage::{
    Capabilities, Capability, Engine, Error, ErrorKind, HistoryOptions, Key, LockOptions, Result,
    StateStorage, StateStorageExt, WriteOptions, async_trait,
};

use crate::{key, memory};

const STATE: &str = r#"{"version":4,"serial":1,"lineage":"a","resources":[
    {"mode":"managed","type":"x","name":"a","instances":[{"attributes":{"id":"1"}}]},
    {"mode":"managed","type":"x","name":"b","instances":[{"attributes":{"id":"2"}}]}]}"#;

/// A storage that lacks some capabilities, and refuses the write that has a given number.
#[derive(Debug)]
struct Poor {
    engine: Engine,
    lacks: &'static [Capability],
    writes_until_failure: AtomicUsize,
}

#[async_trait]
impl Layer for Poor {
    fn inner(&self) -> &dyn StateStorage {
        &self.engine
    }

    fn capabilities(&self) -> Capabilities {
        self.lacks.iter().fold(self.engine.capabilities(), |all, it| all.without(*it))
    }

    async fn check_write(&self, _: &Proposal<'_>) -> Result<()> {
        match self.writes_until_failure.fetch_sub(1, Ordering::SeqCst) {
            1 => Err(Error::new(ErrorKind::Unavailable, "the network is gone")),
            _ => Ok(()),
        }
    }
}

async fn poor(lacks: &'static [Capability], failing_write: usize) -> Arc<dyn StateStorage> {
    let engine = memory();
    engine.write(&key(), STATE.into(), WriteOptions::new()).await.unwrap();
    Arc::new(Layered::new(Poor { engine, lacks, writes_until_failure: failing_write.into() }))
}

fn other() -> Key {
    Key::state(StateQuery::new("shop", "other").unwrap())
}

fn mv(from: &str, to: &str) -> Step {
    Step::mv(from.parse().unwrap(), to.parse().unwrap())
}

async fn names(storage: &Arc<dyn StateStorage>, key: &Key) -> Vec<String> {
    let found = storage.get(key).await.unwrap();
    found.map(|it| resource_names(it.bytes()).unwrap()).unwrap_or_default()
}

#[tokio::test]
async fn all_steps_make_one_revision_or_none() {
    let storage = poor(&[], 0).await;
    let site = Site::new(storage.clone(), key());
    let options = EditOptions::new().with_operator("alice");
    let refused = edit::apply(&site, [mv("x.a", "x.c"), mv("x.a", "x.d")], options.clone()).await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::NotFound);
    let steps = [mv("x.a", "x.c"), mv("x.b", "x.d")];
    let dry = edit::apply(&site, steps.clone(), options.clone().with_dry_run(true)).await.unwrap();
    let real = edit::apply(&site, steps, options).await.unwrap();
    assert_eq!((dry.report(), dry.written().len()), (real.report(), 0));

    let history = storage.history(&key(), HistoryOptions::new()).await.unwrap();
    assert_eq!(
        (history.len(), history[1].serial(), history[1].operator()),
        (2, Some(2), Some("alice"))
    );
    assert_eq!(real.written()[0].backup(), None);
    assert!(storage.holder(&key()).await.unwrap().is_none());
}

#[tokio::test]
async fn a_busy_destination_leaves_the_source_unchanged_and_unlocked() {
    let storage = poor(&[], 0).await;
    for (busy, free) in [(other(), key()), (key(), other())] {
        storage.lock(&busy, &Lock::new("apply"), LockOptions::new()).await.unwrap();
        let [from, to] = [key(), other()].map(|key| Site::new(storage.clone(), key));
        let refused = edit::move_between(&from, &to, [mv("x.a", "x.a")], EditOptions::new()).await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Locked);
        assert!(storage.holder(&free).await.unwrap().is_none());
        storage.force_unlock(&busy).await.unwrap();
    }
    assert_eq!(
        (names(&storage, &key()).await.len(), names(&storage, &other()).await.len()),
        (2, 0)
    );
}

#[tokio::test]
async fn a_move_whose_write_fails_is_finished_by_the_same_call() {
    for (failing_write, progress) in [(1, Progress::NotStarted), (2, Progress::Interrupted)] {
        let storage = poor(&[], failing_write).await;
        let [from, to] = [key(), other()].map(|key| Site::new(storage.clone(), key));
        let split = || edit::move_between(&from, &to, [mv("x.a", "x.new")], EditOptions::new());
        let error = split().await.unwrap_err().to_string();
        assert_eq!(error.contains("running it again finishes it"), failing_write == 2, "{error}");
        assert_eq!(names(&storage, &key()).await, ["x.a", "x.b"]);
        assert_eq!(split().await.unwrap().report().progress(), progress);
        assert_eq!(split().await.unwrap().report().progress(), Progress::AlreadyApplied);
        assert_eq!(
            [names(&storage, &key()).await, names(&storage, &other()).await],
            [["x.b"], ["x.new"]]
        );
    }
}

#[tokio::test]
async fn one_state_under_two_names_is_refused_with_or_without_locks() {
    for lacks in [&[][..], &[Capability::Locks]] {
        let storage = poor(lacks, 0).await;
        let site = Site::new(storage.clone(), key());
        let refused =
            edit::move_between(&site, &site, [mv("x.a", "x.a")], EditOptions::new()).await;
        assert!(refused.unwrap_err().to_string().contains("are the same state"));
        assert_eq!(names(&storage, &key()).await, ["x.a", "x.b"]);
    }
}

#[tokio::test]
async fn without_history_an_edit_that_cannot_be_backed_up_is_refused() {
    let storage = poor(&[Capability::History], 0).await;
    let stem = format!("{}/Cargo.toml/backup", env!("CARGO_MANIFEST_DIR"));
    let site = Site::new(storage.clone(), key()).with_backup_stem(stem);
    let refused = edit::apply(&site, [mv("x.a", "x.c")], EditOptions::new()).await;
    assert!(refused.unwrap_err().to_string().contains("the backend has no history"));
    assert_eq!(names(&storage, &key()).await, ["x.a", "x.b"]);
}

#[tokio::test]
async fn an_edit_can_run_in_a_task() {
    let site = Site::new(poor(&[], 0).await, key());
    let task = async move { edit::apply(&site, [mv("x.a", "x.c")], EditOptions::new()).await };
    assert_eq!(tokio::spawn(task).await.unwrap().unwrap().written().len(), 1);
}
