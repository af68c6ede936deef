//! A store in memory with a history in it, for the targets that go through the engine.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use infrastate_model::{Lock, StateQuery};
use infrastate_storage::record::{Page, PageRequest, Record, RecordStore};
use infrastate_storage::{
    Bytes, Engine, Key, Limits, LockOptions, MemoryStore, Result, StateStorage, Version,
    WriteOptions, async_trait,
};
use tokio::runtime::{Builder, Runtime};

pub type Records = BTreeMap<String, Vec<u8>>;

pub fn run<F: Future>(future: F) -> F::Output {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
    RUNTIME.block_on(future)
}

pub fn key() -> Key {
    Key::state(StateQuery::new("shop", "prod").unwrap())
}

/// Large enough to be stored as a delta, and varied enough for that to pay.
pub fn state(serial: u64) -> Bytes {
    let filler = (0..4_u8).map(|nth| blake3::hash(&[nth]).to_string()).collect::<String>();
    format!(r#"{{"version":4,"serial":{serial},"lineage":"a","more":"{}"}}"#, filler.repeat(17))
        .into()
}

/// Writes the states with serials 1 to `count`, and leaves the lock `held` taken.
pub async fn fill(engine: &Engine, count: u64) {
    for serial in 1..=count {
        engine.write(&key(), state(serial), WriteOptions::new()).await.unwrap();
    }
    engine.lock(&key(), &Lock::new("apply").with_id("held"), LockOptions::new()).await.unwrap();
}

pub async fn records_of(store: &MemoryStore) -> Records {
    let mut records = Records::new();
    for folder in 'a'..='z' {
        let page = store.list(&PageRequest::new(format!("{folder}/"))).await.unwrap();
        for (key, _) in page.entries() {
            records.insert(key.clone(), store.get(key).await.unwrap().unwrap().value().to_vec());
        }
    }
    records
}

pub async fn engine_over(records: Records) -> Engine {
    let store = MemoryStore::new();
    for (key, value) in records {
        store.put(&key, value.into(), None).await.unwrap();
    }
    Engine::new(KeyChecked(store)).with_limits(Limits::new().with_document_size(1 << 20))
}

/// What [`RecordStore`] promises of keys, which lets a store use them as paths.
pub fn is_record_key(key: &str) -> bool {
    key.len() <= 128
        && key.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'z' | b'-' | b'/'))
        && !key.split('/').any(str::is_empty)
}

#[derive(Debug)]
struct KeyChecked(MemoryStore);

#[async_trait]
impl RecordStore for KeyChecked {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        assert!(is_record_key(key), "{key:?}");
        self.0.get(key).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        assert!(is_record_key(key), "{key:?}");
        self.0.put(key, value, expected).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        assert!(is_record_key(key), "{key:?}");
        self.0.delete(key).await
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        self.0.list(request).await
    }
}
