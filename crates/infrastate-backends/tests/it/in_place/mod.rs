//! The backends `tofu-local`, `tofu-s3` and `tofu-pg`, and opening a working directory.

mod azurerm;
mod clients;
mod consul;
mod directory;
pub(crate) mod gcs;
mod harness;
#[cfg(target_os = "linux")]
mod local;
mod pg;
mod s3;
mod s3_credentials;
mod s3_policies;
mod s3_table;
mod scripted;
mod sites;
mod tfe;

use std::sync::Arc;

use futures_util::StreamExt;
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::conformance::StorageKit;
use infrastate_storage::{
    Bytes, Error, ErrorKind, Key, ListOptions, LockOptions, ReadOptions, Result, StateStorage,
    WriteOptions, strategies,
};
use infrastate_test_support::seeded;
use proptest::test_runner::TestRunner;

async fn open(url: &str) -> Arc<dyn StateStorage> {
    infrastate_backends::registry().open(url).await.unwrap()
}

/// Runs the conformance kit, and holds random operations against its model.
async fn check_conformance(url: String) {
    let kit = StorageKit::new(open(&url).await).with_opener(move || {
        let url = url.clone();
        async move { infrastate_backends::registry().open(&url).await }
    });
    kit.run().await.assert_passed();
    let runtime = tokio::runtime::Handle::current();
    let search = || {
        let check = |all: Vec<_>| Ok(runtime.block_on(kit.check(&all))?);
        TestRunner::new(seeded(8)).run(&strategies::operations(), check)
    };
    tokio::task::block_in_place(search).unwrap();
}

fn key(project: &str, stack: &str) -> Key {
    Key::state(StateQuery::new(project, stack).unwrap())
}

fn state(serial: u64) -> Bytes {
    let outputs = r#"{"answer": {"value": "ours", "type": "string"}}"#;
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "one", "outputs": {outputs}}}"#)
        .into()
}

async fn write(storage: &dyn StateStorage, key: &Key, serial: u64) {
    storage.write(key, state(serial), WriteOptions::new()).await.unwrap();
}

async fn read(storage: &dyn StateStorage, key: &Key) -> Result<Option<Bytes>> {
    Ok(storage.read(key, ReadOptions::new()).await?.map(|document| document.into_bytes()))
}

/// Takes a new lock, and returns how to write under it.
async fn lock(storage: &dyn StateStorage, key: &Key) -> Result<WriteOptions> {
    let lock = Lock::new("testing").with_who("us@here");
    storage.lock(key, &lock, LockOptions::new()).await?;
    Ok(WriteOptions::new().with_lock_id(lock.id()))
}

async fn unlock(storage: &dyn StateStorage, key: &Key, held: &WriteOptions) {
    assert!(storage.unlock(key, held.lock_id().unwrap()).await.unwrap());
}

/// `PROJECT STACK` for each entry, and the kind and key of each error, in order.
async fn listing(storage: &dyn StateStorage, options: ListOptions) -> Vec<String> {
    let name = |key: &Key| format!("{} {}", key.query().project(), key.query().stack());
    let lines = storage.list(options).map(|entry| match entry {
        Ok(entry) if entry.holder().is_some() => format!("{} (locked)", name(entry.key())),
        Ok(entry) => name(entry.key()),
        Err(error) => {
            format!("{} ({:?})", error.key().map_or(error.to_string(), name), error.kind())
        }
    });
    let mut lines: Vec<String> = lines.collect().await;
    lines.sort();
    lines
}

#[track_caller]
fn refused<T>(result: Result<T>, kind: ErrorKind, text: &str) -> Error {
    let error = result.err().unwrap_or_else(|| panic!("expected {kind:?} with {text:?}"));
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
    error
}
