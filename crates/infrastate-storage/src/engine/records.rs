//! The store as the engine sees it: retried, unpaged, and with envelopes taken off and put on.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{envelope, layout};
use crate::backoff::Backoff;
use crate::blocking::compute;
use crate::record::{PageRequest, Record, RecordStore};
use crate::{Error, ErrorKind, Keyring, Result};

#[derive(Clone, Debug)]
pub(super) struct Records {
    pub(super) store: Arc<dyn RecordStore>,
    pub(super) keyring: Option<Arc<Keyring>>,
}

impl Records {
    pub(super) async fn get(&self, record_key: &str) -> Result<Option<Record>> {
        retry(|| self.store.get(record_key)).await
    }

    pub(super) async fn delete(&self, record_key: String) -> Result<()> {
        retry(|| self.store.delete(&record_key)).await
    }

    /// Every key that `request` covers. It ends after an error.
    pub(super) fn list(
        &self,
        request: PageRequest,
    ) -> BoxStream<'_, Result<(String, Option<Bytes>)>> {
        let pages = stream::try_unfold(Some(request), move |request| async move {
            let Some(request) = request else { return Ok(None) };
            let page = retry(|| self.store.list(&request)).await?;
            if page.cursor().is_some() && page.cursor() == request.cursor() {
                let message = "the store gives the same page of a listing again and again";
                return Err(Error::new(ErrorKind::Other, message));
            }
            let next = page.cursor().map(|cursor| request.with_cursor(cursor));
            Ok(Some((stream::iter(page.entries().to_vec()).map(Ok), next)))
        });
        pages.try_flatten().boxed()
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
        let json = serde_json::to_vec(value).map_err(|cause| {
            Error::new(ErrorKind::Other, format!("cannot encode {record_key}")).with_source(cause)
        })?;
        self.wrap(record_key, &json)
    }

    pub(super) fn open_json<T: DeserializeOwned>(
        &self,
        record_key: &str,
        record: &Bytes,
    ) -> Result<T> {
        serde_json::from_slice(&self.open(record_key, record)?).map_err(|cause| {
            envelope::damaged(record_key, &format!("is malformed at byte {}", cause.column()))
        })
    }

    /// Goes on past a record that does not open, and reports the first such at the end.
    pub(super) async fn reseal(&self) -> Result<u64> {
        let Some(keyring) = &self.keyring else {
            return Err(Error::new(ErrorKind::MissingKey, "resealing needs a keyring"));
        };
        self.check_layout().await?;
        let keyring = Arc::new(Keyring::clone(keyring).with_accept_unsealed(true));
        let (mut rewritten, mut first_fault) = (0, None);
        for prefix in [layout::MARKERS, layout::BODIES, layout::PAGES, layout::NAMES, layout::HEADS]
        {
            let mut keys = self.keys(prefix);
            while let Some(record_key) = keys.try_next().await? {
                match self.reseal_record(&record_key, &keyring).await {
                    Ok(changed) => rewritten += u64::from(changed),
                    Err(error) if is_about_one_record(&error) => {
                        first_fault = first_fault.or(Some(error));
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        retry(|| self.store.erase_old_values()).await?;
        first_fault.map_or(Ok(rewritten), Err)
    }

    /// The payload stays the same, so this is safe beside every other operation.
    async fn reseal_record(&self, record_key: &str, keyring: &Arc<Keyring>) -> Result<bool> {
        let mut contention = Backoff::contention();
        while let Some(record) = self.get(record_key).await? {
            if envelope::sealed_with(record_key, record.value())? == Some(keyring.newest().id) {
                break;
            }
            let (key, old, keyring) =
                (record_key.to_owned(), record.value().clone(), keyring.clone());
            let new = compute(old.len() as u64, move || {
                envelope::wrap(&key, &envelope::open(&key, &old, Some(&keyring))?, Some(&keyring))
            })
            .await?;
            if retry(|| self.store.put(record_key, new.clone(), Some(record.version()))).await? {
                return Ok(true);
            }
            if !contention.pause().await {
                return Err(contended());
            }
        }
        Ok(false)
    }
}

pub(super) fn contended() -> Error {
    Error::new(ErrorKind::Unavailable, "gave up after losing many races with other writers")
}

fn is_about_one_record(error: &Error) -> bool {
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
