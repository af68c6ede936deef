//! Reading every listed document, a few at a time.

use std::future::ready;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;
use tracing::Instrument;

use super::Results;
use crate::revisions::{BYTES_AT_ONCE, share_of};
use crate::task::{blocking, joined};
use crate::{Document, Key, ListOptions, Listed, ReadOptions, StateStorage};

const DOCUMENTS_AT_ONCE: usize = 16;

/// Up to this size, what a listing has loaded is not read again.
const LARGEST_HANDED_ON: u64 = 1 << 20;

/// Calls `examine` on every document that `options` list, and yields the results in no particular
/// order.
///
/// It takes no lock. It works on 16 documents and 64 MiB at a time, or on one document that is
/// larger, and `examine` runs on the blocking pool. An error, from the storage or from `examine`,
/// names its key where that is known and does not end the stream. A document that is removed
/// meanwhile is passed over.
pub fn scan<S, T, F>(storage: &S, options: ListOptions, examine: F) -> Results<'_, (Key, T)>
where
    S: StateStorage + Clone + 'static,
    T: Send + 'static,
    F: Fn(&Key, Document) -> crate::Result<T> + Send + Sync + 'static,
{
    let examine = Arc::new(examine);
    let examine = move |key: Key, document, ()| {
        let examine = examine.clone();
        blocking(move || examine(&key, document).map(|result| (key, result)))
    };
    visit(storage, options, |_| Some(()), examine)
}

/// A [`scan`] of the entries for which `select` gives a note. `examine` gets that note too.
pub(super) fn visit<S, N, T, F>(
    storage: &S,
    mut options: ListOptions,
    select: impl Fn(&Listed) -> Option<N> + Send + 'static,
    examine: impl Fn(Key, Document, N) -> F + Send + Sync + 'static,
) -> Results<'_, T>
where
    S: StateStorage + Clone + 'static,
    N: Send + 'static,
    T: Send + 'static,
    F: Future<Output = crate::Result<T>> + Send + 'static,
{
    options.keeps_up_to = LARGEST_HANDED_ON;
    // Reads wait for the listing's end: it may hold the only connection while it is not polled.
    let unread = Arc::new(Mutex::new(Vec::new()));
    let later = unread.clone();
    let loaded = storage.list(options.with_removed(false)).filter_map(move |entry| {
        let job = entry.map(|listed| select(&listed).map(|note| Job::new(listed, note)));
        ready(match job.transpose() {
            Some(Ok(job)) if job.document.is_none() => {
                later.lock().unwrap_or_else(PoisonError::into_inner).push(Ok(job));
                None
            }
            job => job,
        })
    });
    let unread = stream::once(async move {
        stream::iter(std::mem::take(&mut *unread.lock().unwrap_or_else(PoisonError::into_inner)))
    });

    let (budget, examine) = (Arc::new(Semaphore::new(BYTES_AT_ONCE as usize)), Arc::new(examine));
    let start = move |job: crate::Result<Job<N>>| {
        let (storage, budget, examine) = (storage.clone(), budget.clone(), examine.clone());
        let work = async move {
            let Job { key, size, document, note } = job?;
            let _permit = budget.acquire_many(size).await;
            let document = match document {
                Some(document) => Some(*document),
                None => (storage.read(&key, ReadOptions::new()).await)
                    .map_err(|error| error.with_key(&key))?,
            };
            let Some(document) = document else { return Ok(None) };
            let examined = examine(key.clone(), document, note).await;
            examined.map(Some).map_err(|error| error.with_key(&key))
        };
        // A task of its own gives its connection back even while the caller is busy.
        joined(tokio::spawn(work.in_current_span()))
    };
    let results = loaded.chain(unread.flatten()).map(start).buffer_unordered(DOCUMENTS_AT_ONCE);
    Box::pin(results.filter_map(|result| ready(result.transpose())))
}

struct Job<N> {
    key: Key,
    /// Its share of [`BYTES_AT_ONCE`].
    size: u32,
    document: Option<Box<Document>>,
    note: N,
}

impl<N> Job<N> {
    fn new(listed: Listed, note: N) -> Self {
        let (key, size) = (listed.key().clone(), share_of(listed.revision()));
        Self { key, size, document: listed.document.map(Box::new), note }
    }
}
