//! Records in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;

use crate::record::{Committed, Page, PageRequest, Record, RecordStore};
use crate::{Result, Version};

const PAGE_LENGTH: usize = 256;

/// A [`RecordStore`] in memory, for tests and short-lived tools. Clones share their records.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    records: BTreeMap<String, Record>,
    puts: u64,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

#[async_trait]
impl RecordStore for MemoryStore {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        Ok(self.contents().records.get(key).cloned())
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        Ok(self.commit(&[], key, value, expected).await?.is_stored())
    }

    async fn commit(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<Committed> {
        let mut contents = self.contents();
        if contents.records.get(key).map(Record::version) != expected {
            return Ok(Committed::Refused);
        }
        contents.puts += 1;
        let version = Version::new(contents.puts.to_string());
        for (key, value) in creates {
            let record = Record::new(value.clone(), version.clone());
            contents.records.entry(key.clone()).or_insert(record);
        }
        contents.records.insert(key.to_owned(), Record::new(value, version.clone()));
        Ok(Committed::Stored(Some(version)))
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.contents().records.remove(key);
        Ok(())
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        let after = request.cursor().unwrap_or(request.prefix());
        let entries: Vec<(String, Option<Bytes>)> = (self.contents().records)
            .range::<str, _>((Bound::Excluded(after), Bound::Unbounded))
            .take_while(|(key, _)| key.starts_with(request.prefix()))
            .take(PAGE_LENGTH)
            .map(|(key, record)| (key.clone(), Some(record.value().clone())))
            .collect();
        Ok(Page::from_sorted(entries, PAGE_LENGTH))
    }
}
