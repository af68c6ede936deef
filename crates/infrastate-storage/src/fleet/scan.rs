//! Reading every listed document, a few at a time.

use std::future::ready;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::{StreamExt, stream};
use infrastate_model::{Found, Search};
use tokio::sync::Semaphore;
use tracing::Instrument;

use super::Results;
use crate::task::{blocking, joined};
use crate::{Document, Error, ErrorKind, Key, ListOptions, Listed, ReadOptions, StateStorage};

const DOCUMENTS_AT_ONCE: usize = 16;
const BYTES_AT_ONCE: u32 = 64 << 20;

/// Up to this size, what a listing has loaded is not read again.
const LARGEST_HANDED_ON: u64 = 1 << 20;

/// Searches every state that `options` list, and yields each with the places that hold the value,
/// which for most is none.
///
/// It is a [`scan`]. A state that cannot be searched, such as an encrypted one, is an
/// [`InvalidState`](ErrorKind::InvalidState) error and never reads as "not found".
pub fn find<S: StateStorage + Clone + 'static>(
    storage: &S,
    options: ListOptions,
    search: Search,
) -> Results<'_, (Key, Vec<Found>)> {
    scan(storage, options, move |_, document| {
        search.find_in(document.into_bytes()).map_err(|cause| {
            Error::new(ErrorKind::InvalidState, "cannot be searched").with_source(cause)
        })
    })
}

/// Calls `examine` on every document that `options` list, and yields the results in no particular
/// order.
///
/// It takes no lock. It works on 16 documents and 64 MiB at a time, or on one document that is
/// larger, and `examine` runs on the blocking pool. An error, from the storage or from `examine`,
/// names its key where that is known and does not end the stream. A document that is removed
/// meanwhile is passed over.
pub fn scan<S, T, F>(storage: &S, mut options: ListOptions, examine: F) -> Results<'_, (Key, T)>
where
    S: StateStorage + Clone + 'static,
    T: Send + 'static,
    F: Fn(&Key, Document) -> crate::Result<T> + Send + Sync + 'static,
{
    options.keeps_up_to = LARGEST_HANDED_ON;
    // Reads wait for the listing's end: it may hold the only connection while it is not polled.
    let unread = Arc::new(Mutex::new(Vec::new()));
    let later = unread.clone();
    let loaded = storage.list(options.with_removed(false)).filter_map(move |entry| {
        ready(match entry.map(Job::new) {
            Ok(job) if job.document.is_none() => {
                later.lock().unwrap_or_else(PoisonError::into_inner).push(Ok(job));
                None
            }
            job => Some(job),
        })
    });
    let unread = stream::once(async move {
        stream::iter(std::mem::take(&mut *unread.lock().unwrap_or_else(PoisonError::into_inner)))
    });

    let (budget, examine) = (Arc::new(Semaphore::new(BYTES_AT_ONCE as usize)), Arc::new(examine));
    let start = move |job: crate::Result<Job>| {
        let (storage, budget, examine) = (storage.clone(), budget.clone(), examine.clone());
        let work = async move {
            let Job { key, size, document } = job?;
            let _permit = budget.acquire_many(size).await;
            let document = match document {
                Some(document) => Some(*document),
                None => (storage.read(&key, ReadOptions::new()).await)
                    .map_err(|error| error.with_key(&key))?,
            };
            let Some(document) = document else { return Ok(None) };
            blocking(move || match examine(&key, document) {
                Ok(result) => Ok(Some((key, result))),
                Err(error) => Err(error.with_key(&key)),
            })
            .await
        };
        // A task of its own gives its connection back even while the caller is busy.
        joined(tokio::spawn(work.in_current_span()))
    };
    let results = loaded.chain(unread.flatten()).map(start).buffer_unordered(DOCUMENTS_AT_ONCE);
    Box::pin(results.filter_map(|result| ready(result.transpose())))
}

struct Job {
    key: Key,
    /// Its share of [`BYTES_AT_ONCE`].
    size: u32,
    document: Option<Box<Document>>,
}

impl Job {
    fn new(listed: Listed) -> Self {
        let size = u32::try_from(listed.revision().size()).unwrap_or(u32::MAX).min(BYTES_AT_ONCE);
        Self { key: listed.key().clone(), size, document: listed.document.map(Box::new) }
    }
}
