//! Restoring and pushing.

use infrastate_model::CheckedState;
use infrastate_storage::{
    Bytes, Engine, ErrorKind, Precondition, PruneOptions, RestoreOptions, StateStorage,
    StateStorageExt, WriteOptions,
};

use crate::{key, memory};

fn clear(serial: u64, note: &str) -> Bytes {
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "a", "note": "{note}"}}"#).into()
}

fn encrypted(serial: u64) -> Bytes {
    let envelope = r#""meta": {}, "encrypted_data": "AAAA", "encryption_version": "v0""#;
    format!(r#"{{"serial": {serial}, "lineage": "a", {envelope}}}"#).into()
}

async fn holding(states: &[Bytes]) -> Engine {
    let storage = memory();
    for state in states {
        storage.write(&key(), state.clone(), WriteOptions::new().with_force(true)).await.unwrap();
    }
    storage
}

async fn latest(storage: &Engine) -> Bytes {
    storage.get(&key()).await.unwrap().unwrap().into_bytes()
}

#[tokio::test]
async fn a_restored_serial_is_above_every_earlier_one() {
    let storage = holding(&[clear(1, "good"), clear(9, "bad"), clear(3, "forced")]).await;
    storage.restore(&key(), 1, WriteOptions::new()).await.unwrap();
    assert_eq!(latest(&storage).await, clear(10, "good"));

    let stale = WriteOptions::new().with_precondition(Precondition::Absent);
    assert_eq!(storage.restore(&key(), 2, stale).await.unwrap_err().kind(), ErrorKind::Conflict);
    storage.restore_with(&key(), 2, RestoreOptions::new().with_keep_serial(true)).await.unwrap();
    assert_eq!(latest(&storage).await, clear(9, "bad"));
}

#[tokio::test]
async fn a_serial_counts_even_after_its_revision_is_pruned() {
    for (kept, expected) in
        [(clear(3, ""), Ok(Some(10))), (encrypted(3), Err(ErrorKind::Encrypted))]
    {
        let storage = holding(&[clear(9, "pruned"), kept]).await;
        storage.prune(&key(), PruneOptions::new(1)).await.unwrap();
        let restored = storage.restore(&key(), 2, WriteOptions::new()).await;
        assert_eq!(restored.map(|it| it.serial()).map_err(|it| it.kind()), expected);
    }
}

#[tokio::test]
async fn an_encrypted_revision_comes_back_without_its_key_only_if_no_serial_is_used_twice() {
    let storage = holding(&[encrypted(1), encrypted(2)]).await;
    storage.remove(&key(), WriteOptions::new()).await.unwrap();
    let refusal = storage.restore(&key(), 1, WriteOptions::new()).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Encrypted);
    storage.restore(&key(), 2, WriteOptions::new()).await.unwrap();
    assert_eq!(latest(&storage).await, encrypted(2));
}

#[tokio::test]
async fn only_a_push_needs_leave_to_put_a_clear_state_over_an_encrypted_one() {
    let (storage, key) = (holding(&[clear(1, "")]).await, key());
    let push = async |bytes, replace| {
        let state = CheckedState::from_bytes(bytes).unwrap();
        let options = WriteOptions::new().with_force(true).with_replace_encrypted(replace);
        let pushed = storage.push(&key, state, options).await;
        pushed.map(drop).map_err(|error| error.kind())
    };
    assert_eq!(push(encrypted(2), false).await, Ok(()));
    assert_eq!(push(clear(3, ""), false).await, Err(ErrorKind::Conflict));
    assert_eq!(push(clear(3, ""), true).await, Ok(()));

    assert_eq!(push(encrypted(4), false).await, Ok(()));
    storage.write(&key, clear(5, "a client's migration"), WriteOptions::new()).await.unwrap();
}
