//! The store as the engine sees it: retried, unpaged, and with envelopes taken off and put on.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{envelope, layout};
use crate::record::{self, PARALLEL_REQUESTS, Page, PageRequest, Record, RecordStore};
use crate::task::Backoff;
use crate::task::compute;
use crate::{Error, ErrorKind, Key, Keyring, Result};

#[derive(Clone, Debug)]
pub(super) struct Records {
    pub(super) store: Arc<dyn RecordStore>,
    pub(super) keyring: Option<Arc<Keyring>>,
}

impl Records {
    pub(super) async fn get(&self, record_key: &str) -> Result<Option<Record>> {
        retry(|| self.store.get(record_key)).await
    }

    /// What the record at `record_key` holds, if there is one.
    pub(super) async fn payload(&self, record_key: &str) -> Result<Option<Bytes>> {
        let Some(record) = self.get(record_key).await? else { return Ok(None) };
        let (records, record_key) = (self.clone(), record_key.to_owned());
        compute(record.value().len() as u64, move || {
            records.open(&record_key, record.value()).map(Some)
        })
        .await
    }

    pub(super) async fn create_all(&self, records: Vec<(String, Bytes)>) -> Result<()> {
        let create = |(record_key, value): (String, Bytes)| async move {
            retry(|| record::create(&*self.store, &record_key, value.clone())).await
        };
        stream::iter(records).map(Ok).try_for_each_concurrent(PARALLEL_REQUESTS, create).await
    }

    pub(super) async fn delete_all(&self, record_keys: BTreeSet<String>) -> Result<()> {
        let delete =
            |record_key: String| async move { retry(|| self.store.delete(&record_key)).await };
        stream::iter(record_keys).map(Ok).try_for_each_concurrent(PARALLEL_REQUESTS, delete).await
    }

    /// Deletes records that nothing needs. Any that stay are left to the next prune.
    pub(super) fn discard(
        &self,
        record_keys: impl IntoIterator<Item = String>,
    ) -> BoxFuture<'_, ()> {
        let delete = move |record_key: String| async move {
            if let Err(error) = self.store.delete(&record_key).await {
                tracing::debug!(%error, "leaving a record to the next prune");
            }
        };
        let record_keys = Vec::from_iter(record_keys);
        Box::pin(stream::iter(record_keys).for_each_concurrent(PARALLEL_REQUESTS, delete))
    }

    pub(super) async fn erase_old_values(&self) -> Result<()> {
        retry(|| self.store.erase_old_values()).await
    }

    /// The keys of all records of `key` but its head and its name.
    pub(super) async fn keys_of(&self, key: &Key) -> Result<BTreeSet<String>> {
        let folders = layout::FOLDERS.map(|folder| self.keys(layout::folder(folder, key)));
        stream::select_all(folders).try_collect().await
    }

    /// Every key that `request` covers. It ends after an error.
    pub(super) fn list(
        &self,
        request: PageRequest,
    ) -> BoxStream<'_, Result<(String, Option<Bytes>)>> {
        let entries = |page: Page| stream::iter(page.entries().to_vec()).map(Ok);
        self.pages(request).map_ok(entries).try_flatten().boxed()
    }

    /// Every key under `prefix`, with its record if the store lists those of up to `size` bytes.
    pub(super) fn list_records(
        &self,
        prefix: &str,
        size: usize,
    ) -> BoxStream<'_, Result<(String, Option<Record>)>> {
        let entries = |page: Page| {
            let entries =
                page.entries().iter().map(|(key, _)| (key.clone(), page.record(key).cloned()));
            stream::iter(Vec::from_iter(entries)).map(Ok)
        };
        let pages = self.pages(PageRequest::new(prefix).with_records_up_to(size));
        pages.map_ok(entries).try_flatten().boxed()
    }

    fn pages(&self, request: PageRequest) -> BoxStream<'_, Result<Page>> {
        let pages = stream::try_unfold(Some(request), move |request| async move {
            let Some(request) = request else { return Ok(None) };
            let page = retry(|| self.store.list(&request)).await?;
            if page.cursor().is_some() && page.cursor() == request.cursor() {
                let message = "the store gives the same page of a listing again and again";
                return Err(Error::new(ErrorKind::Other, message));
            }
            let next = page.cursor().map(|cursor| request.with_cursor(cursor));
            Ok(Some((page, next)))
        });
        pages.boxed()
    }

    pub(super) fn keys(&self, prefix: impl Into<String>) -> BoxStream<'_, Result<String>> {
        self.list(PageRequest::new(prefix)).map_ok(|(record_key, _)| record_key).boxed()
    }

    pub(super) fn wrap(&self, record_key: &str, payload: &[u8]) -> Result<Bytes> {
        envelope::wrap(record_key, payload, self.keyring.as_deref())
    }

    pub(super) fn open(&self, record_key: &str, record: &Bytes) -> Result<Bytes> {
        envelope::open(record_key, record, self.keyring.as_deref())
    }

    pub(super) fn wrap_json(&self, record_key: &str, value: &impl Serialize) -> Result<Bytes> {
        self.wrap(record_key, &to_json(value)?)
    }

    pub(super) fn open_json<T: DeserializeOwned>(
        &self,
        record_key: &str,
        record: &Bytes,
    ) -> Result<T> {
        from_json(record_key, &self.open(record_key, record)?)
    }
}

pub(super) fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value)
        .map_err(|cause| Error::new(ErrorKind::Other, "cannot encode a record").with_source(cause))
}

/// The envelope has vouched for `json`, so what this release does not know in it is a later one's.
pub(super) fn from_json<T: DeserializeOwned>(record_key: &str, json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|cause| {
        let (reason, place) = (cause.to_string(), cause.column());
        if reason.starts_with("unknown field") || reason.starts_with("unknown variant") {
            let novelty = format!("a field or a value of a later release at byte {place}");
            return envelope::newer(record_key, &novelty);
        }
        envelope::damaged(record_key, &format!("is malformed at byte {place}"))
    })
}

pub(super) fn contended() -> Error {
    Error::new(ErrorKind::Unavailable, "gave up after losing many races with other writers")
}

pub(super) fn is_about_one_record(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::MissingKey | ErrorKind::NewerFormat)
}

pub(super) async fn retry<T, F: Future<Output = Result<T>>>(
    mut request: impl FnMut() -> F,
) -> Result<T> {
    let mut outage = Backoff::outage();
    loop {
        match request().await {
            Err(error) if error.kind() == ErrorKind::Unavailable && outage.pause().await => {
                tracing::debug!(%error, "trying again");
            }
            result => return result,
        }
    }
}
