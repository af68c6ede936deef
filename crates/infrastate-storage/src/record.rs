//! The small trait that most backends implement.

use std::fmt::{self, Debug};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::{Result, Version};

/// How many requests one operation keeps in flight.
pub(crate) const PARALLEL_REQUESTS: usize = 16;

/// The largest value that an engine ever stores: 8 MiB and 1 KiB.
pub const DEFAULT_MAX_VALUE_SIZE: usize = (8 << 20) + (1 << 10);

/// The least that [`RecordStore::max_value_size`] may be: 256 KiB. The record that holds a document's
/// lock and its newest revisions cannot be split.
pub const LEAST_MAX_VALUE_SIZE: usize = 256 << 10;

/// A map from keys to bytes with a conditional put. An [`Engine`](crate::Engine) makes a full
/// [`StateStorage`](crate::StateStorage) of it.
///
/// Keys are at most 128 bytes of `0-9`, `a-z`, `-` and `/`. No segment is empty, and no key is
/// another's folder, so they can be used as paths. A value has at most
/// [`max_value_size`](Self::max_value_size) bytes.
///
/// A store promises that a put is durable before anyone can read it, and that reads and listings see
/// every put that has returned. It needs no atomicity across keys and no retries: the engine repeats
/// what fails with [`Unavailable`](crate::ErrorKind::Unavailable).
///
/// A store that wraps another forwards the provided methods too, or it loses what the inner store
/// does in them.
#[async_trait]
pub trait RecordStore: Debug + Send + Sync {
    /// The record at `key`, or `None` if there is none. A failure to look is never `None`.
    async fn get(&self, key: &str) -> Result<Option<Record>>;

    /// Stores `value` at `key` if its version is `expected` or, for `None`, if it has no record.
    /// Comparing and storing are one atomic step. Returns whether it stored.
    ///
    /// The engine copes with a put that is sent twice, or that stores and then returns false or an
    /// error. One that may *still* be stored after it returns, as after a timeout, must fail with
    /// [`Unavailable`](crate::ErrorKind::Unavailable). If a version is expected and the record is
    /// gone, either answer is fine.
    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool>;

    /// Deletes the record at `key`. Succeeds if there is none.
    async fn delete(&self, key: &str) -> Result<()>;

    /// One page of the keys that start with the request's prefix, at any depth and in any order.
    ///
    /// The pages together have each key once. A value that comes with a key is the record's own.
    async fn list(&self, request: &PageRequest) -> Result<Page>;

    /// Creates each record of `creates` that does not exist, and then [puts](Self::put) `value`.
    ///
    /// Override it to do that in one transaction. If the put does not store, the records may be
    /// created or not.
    async fn create_then_put(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<bool> {
        let puts: Vec<_> =
            creates.iter().map(|(key, value)| create(self, key, value.clone())).collect();
        stream::iter(puts).buffer_unordered(PARALLEL_REQUESTS).try_collect::<()>().await?;
        self.put(key, value, expected).await
    }

    /// Erases what the store keeps of replaced, deleted and half-written values, as in a journal or
    /// a temporary file. It changes no record, and by default does nothing.
    ///
    /// The engine calls it when old values must not be found again, after a prune and after
    /// resealing.
    async fn erase_old_values(&self) -> Result<()> {
        Ok(())
    }

    /// The most bytes that the store takes in one value. By default [`DEFAULT_MAX_VALUE_SIZE`].
    ///
    /// The engine splits documents into parts that fit, so this does not limit a document's size.
    /// Below [`LEAST_MAX_VALUE_SIZE`], writing and locking fail with
    /// [`Config`](crate::ErrorKind::Config).
    fn max_value_size(&self) -> usize {
        DEFAULT_MAX_VALUE_SIZE
    }
}

/// S3 also reports a conflict with a rival put that then fails, so a refusal proves no record.
pub(crate) async fn create<S: RecordStore + ?Sized>(
    store: &S,
    key: &str,
    value: Bytes,
) -> Result<()> {
    if store.put(key, value, None).await? || store.get(key).await?.is_some() {
        return Ok(());
    }
    let message = format!("the store neither created the record {key} nor has it");
    Err(crate::Error::new(crate::ErrorKind::Unavailable, message))
}

#[async_trait]
impl<S: RecordStore + ?Sized> RecordStore for Arc<S> {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        (**self).get(key).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        (**self).put(key, value, expected).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        (**self).delete(key).await
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        (**self).list(request).await
    }

    async fn create_then_put(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<bool> {
        (**self).create_then_put(creates, key, value, expected).await
    }

    async fn erase_old_values(&self) -> Result<()> {
        (**self).erase_old_values().await
    }

    fn max_value_size(&self) -> usize {
        (**self).max_value_size()
    }
}

/// A stored value and its version.
#[derive(Clone, Eq, PartialEq)]
pub struct Record {
    value: Bytes,
    version: Version,
}

impl Record {
    /// A record whose `version` changes whenever its `value` does. A hash of the value will do.
    pub fn new(value: impl Into<Bytes>, version: Version) -> Self {
        Self { value: value.into(), version }
    }

    /// The value.
    pub fn value(&self) -> &Bytes {
        &self.value
    }

    /// The version.
    pub fn version(&self) -> &Version {
        &self.version
    }
}

impl Debug for Record {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Record").field("version", &self.version).finish_non_exhaustive()
    }
}

/// Which page of a listing is wanted.
#[derive(Clone, Debug)]
pub struct PageRequest {
    prefix: String,
    cursor: Option<String>,
    wants_values: bool,
}

impl PageRequest {
    /// The first page of the keys under `prefix`, which ends in `/`.
    pub fn new(prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), cursor: None, wants_values: false }
    }

    /// Continues where the page that gave `cursor` ended.
    #[must_use]
    pub fn with_cursor(mut self, cursor: impl Into<String>) -> Self {
        self.cursor = Some(cursor.into());
        self
    }

    /// Says that the values are small and about to be read.
    #[must_use]
    pub fn with_values(mut self, wants_values: bool) -> Self {
        self.wants_values = wants_values;
        self
    }

    /// The start of every key. It ends in `/`.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The [cursor](Page::with_cursor) of the page before this one.
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref()
    }

    /// Whether a store that can return values with the keys should. It never has to.
    pub fn wants_values(&self) -> bool {
        self.wants_values
    }
}

/// One page of a listing, of any length.
#[derive(Clone, Default)]
pub struct Page {
    entries: Vec<(String, Option<Bytes>)>,
    cursor: Option<String>,
}

impl Page {
    /// The last page, with these whole keys.
    pub fn from_keys(keys: impl IntoIterator<Item = String>) -> Self {
        Self::from_entries(keys.into_iter().map(|key| (key, None)))
    }

    /// The last page, with these whole keys and any of their values.
    pub fn from_entries(entries: impl IntoIterator<Item = (String, Option<Bytes>)>) -> Self {
        Self { entries: entries.into_iter().collect(), cursor: None }
    }

    /// A page of a store that lists in key order, up to `limit` at a time. If it is full, its last key
    /// is the cursor.
    pub fn from_sorted(entries: Vec<(String, Option<Bytes>)>, limit: usize) -> Self {
        let last = entries.last().filter(|_| entries.len() >= limit);
        Self { cursor: last.map(|(key, _)| key.clone()), entries }
    }

    /// Says that more may follow. `cursor` is any text that tells the store where to go on, such as
    /// the last key.
    #[must_use]
    pub fn with_cursor(mut self, cursor: impl Into<String>) -> Self {
        self.cursor = Some(cursor.into());
        self
    }

    /// The keys, each with its value if the store gave it.
    pub fn entries(&self) -> &[(String, Option<Bytes>)] {
        &self.entries
    }

    /// Where the next page starts, or `None` on the last.
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref()
    }
}

impl Debug for Page {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Page"))
            .field("entries", &self.entries.len())
            .field("cursor", &self.cursor)
            .finish()
    }
}
