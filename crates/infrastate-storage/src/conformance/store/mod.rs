//! The kit for record stores.

mod listing;
mod records;

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::Report;
use super::case::{Opener, Runner, Sandbox};
use super::expect::{Check, ensure, present, same_bytes};
use crate::record::{PARALLEL_REQUESTS, PageRequest, RecordStore};
use crate::{Capabilities, Result, Version};

/// The conformance cases for a [`RecordStore`].
///
/// Its keys are under a prefix that no [`Engine`](crate::Engine) reads.
///
/// ```
/// use infrastate_storage::MemoryStore;
/// use infrastate_storage::conformance::StoreKit;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// StoreKit::new(MemoryStore::new()).run().await.assert_passed();
/// # }
/// ```
#[derive(Clone)]
pub struct StoreKit {
    store: Arc<dyn RecordStore>,
    opener: Option<Opener<dyn RecordStore>>,
    runner: Runner,
}

impl StoreKit {
    /// Every case, on `store`.
    pub fn new(store: impl RecordStore + 'static) -> Self {
        Self { store: Arc::new(store), opener: None, runner: Runner::new() }
    }

    /// Lets cases `open` more handles on the same records, as other processes would. Without it,
    /// rivals share one handle, and a mutex inside that could hide a race.
    #[must_use]
    pub fn with_opener<S, F>(mut self, open: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        S: RecordStore + 'static,
        F: Future<Output = Result<S>> + Send + 'static,
    {
        self.opener = Some(Arc::new(move || {
            let opening = open();
            Box::pin(async move { Ok(Arc::new(opening.await?) as _) })
        }));
        self
    }

    /// Runs only the cases whose name contains `text`, or the text of another filter.
    #[must_use]
    pub fn with_filter(mut self, text: impl Into<String>) -> Self {
        self.runner.filters.push(text.into());
        self
    }

    /// Leaves out the case called `name`, and reports it as skipped for `reason`.
    #[must_use]
    pub fn with_skip(mut self, name: impl Into<String>, reason: impl Into<String>) -> Self {
        self.runner.excuses.push((name.into(), reason.into()));
        self
    }

    /// Fails a case that takes longer than `timeout`. Two minutes by default.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.runner.timeout = timeout;
        self
    }

    /// Runs the cases.
    pub async fn run(&self) -> Report {
        let groups = [records::CASES, listing::CASES];
        let sandbox = |_: &str, name, _: &_| {
            Ok(Scratch { kit: self.clone(), prefix: format!("{name}/"), keys: Arc::default() })
        };
        self.runner.run(&groups, Capabilities::new(), sandbox).await
    }
}

impl fmt::Debug for StoreKit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("StoreKit").field("store", &self.store).finish_non_exhaustive()
    }
}

/// A handle on the store, and the keys that one case has named.
#[derive(Clone)]
struct Scratch {
    kit: StoreKit,
    prefix: String,
    keys: Arc<Mutex<BTreeSet<String>>>,
}

impl Deref for Scratch {
    type Target = dyn RecordStore;

    fn deref(&self) -> &Self::Target {
        &*self.kit.store
    }
}

impl Scratch {
    fn key(&self, name: &str) -> String {
        let key = format!("{}{name}", self.prefix);
        self.keys.lock().unwrap_or_else(PoisonError::into_inner).insert(key.clone());
        key
    }

    async fn other_handle(&self) -> Result<Self> {
        let mut other = self.clone();
        if let Some(open) = &self.kit.opener {
            other.kit.store = open().await?;
        }
        Ok(other)
    }

    /// Makes a put that must be stored, and returns the new version.
    async fn store(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Check<Version> {
        let stored = self.put(key, value.clone(), expected).await?;
        ensure(stored, "a put whose condition held returned false")?;
        self.version_of(key, &value, "the value after a put that returned true").await
    }

    /// The version of the record at `key`, which must hold `value`.
    async fn version_of(&self, key: &str, value: &[u8], what: &str) -> Check<Version> {
        let record = self.get(key).await?;
        same_bytes(record.as_ref().map(|record| &record.value()[..]), Some(value), what)?;
        Ok(present(record, what)?.version().clone())
    }

    /// Every page of a listing, sorted by key.
    async fn entries(&self, mut request: PageRequest) -> Check<Vec<(String, Option<Bytes>)>> {
        let (mut entries, mut cursors) = (Vec::new(), HashSet::new());
        loop {
            let page = self.list(&request).await?;
            entries.extend_from_slice(page.entries());
            let Some(cursor) = page.cursor() else { break };
            ensure(cursors.insert(cursor.to_owned()), "a listing gave the same cursor twice")?;
            request = request.with_cursor(cursor);
        }
        entries.sort();
        Ok(entries)
    }
}

impl Sandbox for Scratch {
    /// Deletes by name, since a faulty listing could name others' records.
    async fn clean_up(self) {
        let keys = std::mem::take(&mut *self.keys.lock().unwrap_or_else(PoisonError::into_inner));
        let store = &self;
        let delete = |key: String| async move { drop(store.delete(&key).await) };
        stream::iter(keys).for_each_concurrent(PARALLEL_REQUESTS, delete).await;
    }
}
