//! The storage for programs with no runtime.
#![cfg(all(feature = "blocking", feature = "sqlite"))]
#![allow(clippy::unwrap_used)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use infrastate::storage::{HistoryOptions, ListOptions};
use infrastate::{Error, ErrorKind, GuardOptions, Key, Lock, StateQuery, WriteOptions, blocking};

fn key() -> Key {
    Key::state(StateQuery::new("shop", "prod").unwrap())
}

fn state(serial: u64) -> String {
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "a"}}"#)
}

#[test]
fn a_state_is_stored_under_a_lock_and_found_again() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}", folder.path().join("state.db").display());
    let storage = blocking::open(&url).unwrap();
    let work = |as_holder: WriteOptions| {
        storage.write(&key(), state(1), as_holder.clone())?;
        storage.write(&key(), state(2), as_holder)
    };
    storage.with_lock(&key(), Lock::new("test"), GuardOptions::new(), work).unwrap();
    drop(storage);

    let storage = blocking::open(&url).unwrap();
    assert_eq!(storage.get(&key()).unwrap().unwrap().bytes(), &state(2));
    assert_eq!(storage.restore(&key(), 1, WriteOptions::new()).unwrap().serial(), Some(3));
    assert_eq!(storage.history(&key(), HistoryOptions::new()).unwrap().len(), 3);
    assert_eq!(storage.list(ListOptions::new()).unwrap()[0].key(), &key());
}

#[test]
fn a_lock_is_released_when_the_work_fails_or_panics() {
    let storage = blocking::open("memory:").unwrap();
    for panics in [false, true] {
        let work = |_| {
            assert!(!panics, "on purpose");
            Err::<(), _>(Error::new(ErrorKind::Other, "mine"))
        };
        let call = || storage.with_lock(&key(), Lock::new("test"), GuardOptions::new(), work);
        assert_eq!(catch_unwind(AssertUnwindSafe(call)).is_err(), panics);
        assert_eq!(storage.holder(&key()).unwrap(), None);
    }
}

#[test]
fn a_lease_is_renewed_while_the_program_sleeps() {
    let (storage, lease) = (blocking::open("memory:").unwrap(), Duration::from_secs(9));
    let options = GuardOptions::new().with_lease(lease);
    let guard = storage.acquire(&key(), Lock::new("test"), options).unwrap();
    let end = || storage.holder(&key()).unwrap().unwrap().lease_end();
    let first = end();
    while end() == first {
        assert!(!guard.is_lost());
        std::thread::sleep(lease / 20);
    }
    guard.release().unwrap();
}

#[test]
fn inside_a_runtime_calls_fail_and_nothing_panics() {
    let storage = blocking::open("memory:").unwrap();
    let guard = storage.acquire(&key(), Lock::new("test"), GuardOptions::new()).unwrap();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async move {
        assert_eq!(storage.get(&key()).unwrap_err().kind(), ErrorKind::Unsupported);
        let error = blocking::open("memory:").unwrap_err();
        assert!(error.to_string().contains("inside a tokio runtime"), "{error}");
        drop((storage, guard));
    });
}

#[cfg(feature = "tofu-local")]
#[test]
fn a_working_directory_is_opened() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("main.tf"), "").unwrap();
    std::fs::write(folder.path().join("terraform.tfstate"), state(5)).unwrap();
    let (storage, key) = blocking::open_directory(folder.path()).unwrap();
    assert_eq!(storage.get(&key).unwrap().unwrap().revision().serial(), Some(5));
}
