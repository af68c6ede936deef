//! A store that fails or stalls on demand.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use bytes::Bytes;
use infrastate_storage::record::{Page, PageRequest, Record, RecordStore};
use infrastate_storage::{Engine, Error, ErrorKind, MemoryStore, Result, Version, async_trait};
use tokio::sync::{Notify, RwLock};

#[derive(Debug, Default)]
pub(crate) struct Troubled {
    pub(crate) records: MemoryStore,
    pub(crate) is_down: AtomicBool,
    /// As if its table had been dropped.
    pub(crate) is_gone: AtomicBool,
    /// The next commit is stored, and the store is down before it can say so.
    pub(crate) dies_in_commit: AtomicBool,
    pub(crate) gets: AtomicUsize,
    /// Puts wait while this is locked for writing.
    pub(crate) gate: RwLock<()>,
    pub(crate) at_gate: Notify,
}

impl Troubled {
    pub(crate) fn new() -> (Arc<Self>, Engine) {
        let store = Arc::new(Self::default());
        (store.clone(), Engine::new(store))
    }

    fn check(&self) -> Result<()> {
        if self.is_down.load(SeqCst) {
            return Err(Error::new(ErrorKind::Unavailable, "db.internal does not answer"));
        }
        if self.is_gone.load(SeqCst) {
            return Err(Error::new(ErrorKind::Damaged, "the table is gone"));
        }
        Ok(())
    }
}

#[async_trait]
impl RecordStore for Troubled {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        self.gets.fetch_add(1, SeqCst);
        self.check()?;
        self.records.get(key).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        self.check()?;
        if self.gate.try_read().is_err() {
            self.at_gate.notify_one();
            drop(self.gate.read().await);
        }
        let stored = self.records.put(key, value, expected).await?;
        if expected.is_some() && self.dies_in_commit.swap(false, SeqCst) {
            self.is_down.store(true, SeqCst);
        }
        self.check().map(|()| stored)
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.check()?;
        self.records.delete(key).await
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        self.check()?;
        self.records.list(request).await
    }
}
