//! The weakest store that keeps the contract.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;

use crate::record::{Page, PageRequest, Record, RecordStore};
use crate::{Result, Version};

/// As on MinIO, versions are content, and a conditional put on a missing key passes.
#[derive(Clone, Debug, Default)]
pub(super) struct Disk(Arc<Mutex<BTreeMap<String, Bytes>>>);

/// A put that can land at any time, and more than once.
#[derive(Clone)]
pub(super) struct Put {
    pub(super) disk: Disk,
    pub(super) key: String,
    value: Bytes,
    expected: Option<Version>,
}

impl Disk {
    pub(super) fn value(&self, key: &str) -> Option<Bytes> {
        self.0.lock().unwrap().get(key).cloned()
    }

    pub(super) fn keys(&self, prefix: &str) -> Vec<String> {
        self.0.lock().unwrap().keys().filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    /// The revision of each body, in order.
    pub(super) fn bodies(&self) -> Vec<u64> {
        let keys = [self.keys("b/"), self.keys("c/")].concat();
        let bodies = keys.iter().filter_map(|part| crate::engine::layout::body_of_part(part));
        let bodies: BTreeSet<_> = bodies.map(|(revision, nonce, _)| (revision, nonce)).collect();
        bodies.into_iter().map(|(revision, _)| revision).collect()
    }

    /// Another disk with the records that this one has now.
    pub(super) fn snapshot(&self) -> Self {
        Self(Arc::new(Mutex::new(self.records())))
    }

    pub(super) fn records(&self) -> BTreeMap<String, Bytes> {
        self.0.lock().unwrap().clone()
    }

    pub(super) fn set(&self, key: &str, value: impl Into<Bytes>) {
        self.0.lock().unwrap().insert(key.to_owned(), value.into());
    }

    pub(super) fn unset(&self, key: &str) -> bool {
        self.0.lock().unwrap().remove(key).is_some()
    }

    pub(super) fn prepare(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Put {
        Put { disk: self.clone(), key: key.to_owned(), value, expected: expected.cloned() }
    }
}

impl Put {
    pub(super) fn land(&self) -> bool {
        let stored = self.disk.value(&self.key).map(|value| Version::of_content(&value));
        let passes = stored.is_none() || stored == self.expected;
        if passes {
            self.disk.set(&self.key, self.value.clone());
        }
        passes
    }
}

#[async_trait]
impl RecordStore for Disk {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        Ok(self.value(key).map(|value| Record::new(value.clone(), Version::of_content(&value))))
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        Ok(self.prepare(key, value, expected).land())
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.unset(key);
        Ok(())
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        Ok(Page::from_keys(self.keys(request.prefix())))
    }
}
