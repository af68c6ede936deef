//! What history costs.

use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::{Engine, Key, Kind, MemoryStore, ReadOptions, StateStorage, WriteOptions};

use crate::query;

const SIZE: usize = 3 << 20;

/// Incompressible, and too large for zstd's usual window. Each revision changes 100 more bytes.
fn document(revision: u64) -> Vec<u8> {
    let mut bytes = vec![0; SIZE];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    for edit in 0..revision as usize {
        bytes[edit * 100_003..][..100].fill(0);
    }
    bytes
}

#[tokio::test]
async fn small_edits_of_a_large_document_take_little_room() {
    let store = MemoryStore::new();
    let (storage, key) =
        (Engine::new(store.clone()), Key::new(query(), Kind::new("blob").unwrap()));
    for revision in 1..=22 {
        storage.write(&key, document(revision).into(), WriteOptions::new()).await.unwrap();
    }
    for revision in [1, 9, 10, 11, 20, 22] {
        let read = storage.read(&key, ReadOptions::new().with_revision(revision)).await.unwrap();
        assert!(*read.unwrap().bytes() == document(revision), "revision {revision}");
    }
    let bodies = store.list(&PageRequest::new("b/")).await.unwrap();
    let stored: usize = bodies.entries().iter().map(|(_, v)| v.as_ref().unwrap().len()).sum();
    assert!(stored < SIZE + SIZE / 20, "{stored} bytes");
}
