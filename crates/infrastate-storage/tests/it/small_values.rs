//! A record store that takes only small values.

use infrastate_model::Lock;
use infrastate_storage::conformance::StoreKit;
use infrastate_storage::record::{LEAST_MAX_VALUE_SIZE, Page, PageRequest, Record, RecordStore};
use infrastate_storage::{
    Bytes, Engine, Error, ErrorKind, LockOptions, MemoryStore, Result, StateStorage,
    StateStorageExt, Version, WriteOptions, async_trait,
};

use crate::key;

#[derive(Debug)]
struct Small(MemoryStore, usize);

#[async_trait]
impl RecordStore for Small {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        self.0.get(key).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        if value.len() > self.1 {
            return Err(Error::new(
                ErrorKind::TooLarge,
                format!("{key} has {} bytes", value.len()),
            ));
        }
        self.0.put(key, value, expected).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.0.delete(key).await
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        self.0.list(request).await
    }

    fn max_value_size(&self) -> usize {
        self.1
    }
}

fn smallest() -> Small {
    Small(MemoryStore::new(), LEAST_MAX_VALUE_SIZE)
}

#[tokio::test]
async fn a_large_state_with_large_outputs_is_split_to_fit() {
    let (storage, mut noise) = (Engine::new(smallest()), vec![0; 3 * LEAST_MAX_VALUE_SIZE]);
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    let output = format!(r#"{{"value": "{}", "type": "string"}}"#, hex::encode(noise));
    let state =
        Bytes::from(format!(r#"{{"version": 4, "serial": 1, "outputs": {{"a": {output}}}}}"#));
    storage.write(&key(), state.clone(), WriteOptions::new()).await.unwrap();
    assert!(storage.get(&key()).await.unwrap().unwrap().bytes() == &state);
    assert!(storage.read_outputs(&key()).await.unwrap().unwrap().outputs().get("a").is_some());
    StoreKit::new(smallest()).with_filter("largest_value").run().await.assert_passed();
}

#[tokio::test]
async fn the_least_size_fits_a_full_head_with_the_largest_lock() {
    let (storage, escaped) = (Engine::new(smallest()), "\u{1}".repeat(255));
    let lock = Lock::new("test").with_id(&escaped).with_info("\"".repeat(31_000));
    storage.lock(&key(), &lock, LockOptions::new()).await.unwrap();
    let lineage = serde_json::to_string(&escaped).unwrap();
    for serial in 1..=17 {
        let state = format!(r#"{{"version": 4, "serial": {serial}, "lineage": {lineage}}}"#);
        let options = WriteOptions::new().with_lock_id(lock.id()).with_operator(&escaped);
        storage.write(&key(), state.into(), options).await.unwrap();
    }
}

#[tokio::test]
async fn a_store_below_the_least_size_is_refused_before_anything_is_stored() {
    let storage = Engine::new(Small(MemoryStore::new(), 100_000));
    let state = r#"{"version": 4, "serial": 1}"#.into();
    let error = storage.write(&key(), state, WriteOptions::new()).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "the store's max_value_size is 100000 bytes, and must be at least 262144"
    );
}
