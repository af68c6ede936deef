//! A store whose requests take time on a paused clock, and are counted.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use infrastate_storage::record::{self, Committed, Page, PageRequest, Record, RecordStore};
use infrastate_storage::{Bytes, Error, ErrorKind, MemoryStore, Result, Version, async_trait};
use tokio::time::{Instant, sleep};

const LATENCY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Like {
    /// It has transactions, and knows when it has stored nothing.
    Database,
    /// Each record takes a request, and a listing has no values.
    Bucket,
}

#[derive(Clone, Debug)]
pub(crate) struct Distant {
    pub(crate) inner: MemoryStore,
    like: Like,
    requests: Arc<AtomicUsize>,
    /// How many commits pass before one that stores and loses its reply.
    pub(crate) loses_reply_after: Arc<Mutex<Option<usize>>>,
}

impl Distant {
    pub(crate) fn new(like: Like) -> Self {
        let (inner, requests, loses_reply_after) = Default::default();
        Self { inner, like, requests, loses_reply_after }
    }

    /// The requests that `work` makes, and how many of them it waits for one after another.
    pub(crate) async fn cost(&self, work: impl Future<Output = ()>) -> (usize, u128) {
        let (before, start) = (self.requests.load(Ordering::SeqCst), Instant::now());
        work.await;
        let round_trips = start.elapsed().as_millis() / LATENCY.as_millis();
        (self.requests.load(Ordering::SeqCst) - before, round_trips)
    }

    async fn travel(&self) {
        self.requests.fetch_add(1, Ordering::SeqCst);
        sleep(LATENCY).await;
    }
}

#[async_trait]
impl RecordStore for Distant {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        self.travel().await;
        self.inner.get(key).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        self.travel().await;
        self.inner.put(key, value, expected).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.travel().await;
        self.inner.delete(key).await
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        self.travel().await;
        let page = self.inner.list(request).await?;
        let keys = Page::from_keys(page.entries().iter().map(|(key, _)| key.clone()));
        Ok(page.cursor().into_iter().fold(keys, Page::with_cursor))
    }

    async fn commit(
        &self,
        mut creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<Committed> {
        if self.like == Like::Bucket {
            record::create_all(self, std::mem::take(&mut creates)).await?;
        }
        self.travel().await;
        let committed = self.inner.commit(creates, key, value, expected).await?;
        let mut countdown = self.loses_reply_after.lock().unwrap();
        let is_lost = *countdown == Some(0);
        *countdown = countdown.and_then(|left| left.checked_sub(1));
        match committed {
            _ if is_lost => Err(Error::new(ErrorKind::Unavailable, "timed out")),
            Committed::Refused if self.like == Like::Bucket => Ok(Committed::Conflict),
            committed => Ok(committed),
        }
    }

    fn max_transaction_size(&self) -> usize {
        if self.like == Like::Database { 64 << 10 } else { 0 }
    }
}
