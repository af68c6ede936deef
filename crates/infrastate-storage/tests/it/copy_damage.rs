//! Copying, listing and restoring past damage in old history.

use std::sync::Arc;

use infrastate_storage::fleet::Copier;
use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::{
    Bytes, Engine, HistoryOptions, MemoryStore, ReadOptions, Revision, StateStorage,
    StateStorageExt, WriteOptions,
};

use crate::{key, memory};

const NEWEST: u64 = 50;

fn state(serial: u64) -> Bytes {
    let filler: String = (0..2000_u32).map(|n| n.wrapping_mul(2_654_435_761).to_string()).collect();
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "a", "filler": "{filler}"}}"#).into()
}

/// A storage that has lost the first record whose key `is_lost`, and its copy.
async fn with_loss(is_lost: impl Fn(&str) -> bool) -> Engine {
    let store = Arc::new(MemoryStore::new());
    let storage = Engine::new(store.clone());
    for serial in 1..=NEWEST {
        storage.write(&key(), state(serial), WriteOptions::new()).await.unwrap();
    }
    let records = store.list(&PageRequest::new("")).await.unwrap();
    let (lost, _) = records.entries().iter().find(|(key, _)| is_lost(key)).unwrap();
    store.delete(lost).await.unwrap();
    store
        .delete(&lost.strip_prefix("b/").map_or(lost.clone(), |it| format!("c/{it}")))
        .await
        .unwrap();
    storage
}

fn is_a_page(record: &str) -> bool {
    record.starts_with("p/")
}

fn is_an_old_body(record: &str) -> bool {
    record.starts_with("b/") && record.contains("/15-")
}

#[tokio::test]
async fn a_copy_has_every_revision_that_can_be_read_and_names_the_rest() {
    for is_lost in [is_a_page, is_an_old_body] {
        let (source, destination) = (with_loss(is_lost).await, memory());
        let (mut whole, mut lost) = (Vec::new(), Vec::new());
        for number in 1..=NEWEST {
            match source.read(&key(), ReadOptions::new().with_revision(number)).await {
                Ok(_) => whole.push(number),
                Err(_) => lost.push(number),
            }
        }
        let copier = Copier::new(source.clone(), destination.clone());
        let copied = copier.copy(&key(), &key()).await.unwrap();
        assert_eq!((copied.revisions(), copied.lost_revisions()), (whole.len() as u64, &lost[..]));
        let history = destination.history(&key(), HistoryOptions::new()).await.unwrap();
        assert_eq!(history.iter().filter_map(Revision::serial).collect::<Vec<_>>(), whole);
        assert_eq!(copier.copy(&key(), &key()).await.unwrap().revisions(), 0);

        let latest_only = memory();
        let copier = Copier::new(source, latest_only.clone()).with_history(false);
        assert_eq!(copier.copy(&key(), &key()).await.unwrap().lost_revisions(), [0; 0]);
        assert_eq!(latest_only.get(&key()).await.unwrap().unwrap().bytes(), &state(NEWEST));
    }
}

#[tokio::test]
async fn a_history_is_listed_and_restored_past_a_lost_page() {
    let storage = with_loss(is_a_page).await;
    let all = HistoryOptions::new;
    for (options, numbers) in [(all(), 1..=NEWEST), (all().with_before(40).with_limit(36), 4..=39)]
    {
        let history = storage.readable_history(&key(), options).await.unwrap();
        let listed = history.revisions().iter().filter_map(Revision::number);
        let mut told: Vec<u64> = listed.chain(history.lost().iter().copied()).collect();
        told.sort_unstable();
        assert_eq!(told, numbers.collect::<Vec<_>>());
        assert!(history.revisions().is_sorted_by_key(Revision::number));
    }
    let restored = storage.restore(&key(), NEWEST - 1, WriteOptions::new()).await.unwrap();
    assert_eq!(restored.serial(), Some(NEWEST + 1));
}
