//! The small trait that most backends implement.

use std::collections::HashMap;
use std::fmt::{self, Debug};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::watch::Notifications;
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
        create_all(self, creates).await?;
        self.put(key, value, expected).await
    }

    /// Does what [`create_then_put`](Self::create_then_put) does, and tells more of the outcome.
    ///
    /// Override it if a put learns the record's new version. The engine then need not get that record
    /// again before each change that a lock's holder makes.
    async fn commit(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<Committed> {
        let is_stored = match creates {
            [] => self.put(key, value, expected).await?,
            _ => self.create_then_put(creates, key, value, expected).await?,
        };
        Ok(if is_stored { Committed::Stored(None) } else { Committed::Conflict })
    }

    /// The most bytes of new records that [`commit`](Self::commit) creates in one transaction with its
    /// put, so that nobody sees them unless it stores. By default 0, for a store that cannot.
    ///
    /// A copy commits as many revisions at once as fit.
    fn max_transaction_size(&self) -> usize {
        0
    }

    /// A stream that yields soon after anyone has put a record whose key starts with `h/`, if the
    /// store can tell. See [`StateStorage::notifications`](crate::StateStorage::notifications).
    fn notifications(&self) -> Option<Notifications> {
        None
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

/// What became of a [`RecordStore::commit`].
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Committed {
    /// The value was stored. This is the version that a get now gives, if the store knows it.
    Stored(Option<Version>),
    /// The condition did not hold, and the value was certainly not stored.
    Refused,
    /// The condition did not hold. The request may have been sent twice, and stored the first time.
    Conflict,
}

impl Committed {
    /// What [`RecordStore::put`] returns for this outcome.
    pub fn is_stored(&self) -> bool {
        matches!(self, Self::Stored(_))
    }
}

/// Creates each of `records` that does not exist, several at a time.
///
/// A store without transactions does this in [`RecordStore::commit`], before its put. Fails if a put
/// does.
pub async fn create_all<S: RecordStore + ?Sized>(
    store: &S,
    records: &[(String, Bytes)],
) -> Result<()> {
    let puts: Vec<_> =
        records.iter().map(|(key, value)| create(store, key, value.clone())).collect();
    stream::iter(puts).buffer_unordered(PARALLEL_REQUESTS).try_collect().await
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

    async fn commit(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<Committed> {
        (**self).commit(creates, key, value, expected).await
    }

    fn max_transaction_size(&self) -> usize {
        (**self).max_transaction_size()
    }

    fn notifications(&self) -> Option<Notifications> {
        (**self).notifications()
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
    records_up_to: Option<usize>,
}

impl PageRequest {
    /// The first page of the keys under `prefix`, which ends in `/`.
    pub fn new(prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), cursor: None, wants_values: false, records_up_to: None }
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

    /// Says that the records are about to be replaced, so that those of up to `size` bytes are worth
    /// returning [whole](Page::with_records).
    #[must_use]
    pub fn with_records_up_to(mut self, size: usize) -> Self {
        self.records_up_to = Some(size);
        self
    }

    /// The size up to which a store that can return [whole records](Page::with_records) should. It
    /// never has to.
    pub fn records_up_to(&self) -> Option<usize> {
        self.records_up_to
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
    records: HashMap<String, Record>,
    cursor: Option<String>,
}

impl Page {
    /// The last page, with these whole keys.
    pub fn from_keys(keys: impl IntoIterator<Item = String>) -> Self {
        Self::from_entries(keys.into_iter().map(|key| (key, None)))
    }

    /// The last page, with these whole keys and any of their values.
    pub fn from_entries(entries: impl IntoIterator<Item = (String, Option<Bytes>)>) -> Self {
        Self { entries: entries.into_iter().collect(), ..Self::default() }
    }

    /// A page of a store that lists in key order, up to `limit` at a time. If it is full, its last key
    /// is the cursor.
    pub fn from_sorted(entries: Vec<(String, Option<Bytes>)>, limit: usize) -> Self {
        let last = entries.last().filter(|_| entries.len() >= limit);
        Self { cursor: last.map(|(key, _)| key.clone()), entries, ..Self::default() }
    }

    /// Says that more may follow. `cursor` is any text that tells the store where to go on, such as
    /// the last key.
    #[must_use]
    pub fn with_cursor(mut self, cursor: impl Into<String>) -> Self {
        self.cursor = Some(cursor.into());
        self
    }

    /// Adds the records of some of its keys, each as a get would give it.
    #[must_use]
    pub fn with_records(mut self, records: impl IntoIterator<Item = (String, Record)>) -> Self {
        self.records.extend(records);
        self
    }

    /// The record at `key`, if the store gave it whole.
    pub fn record(&self, key: &str) -> Option<&Record> {
        self.records.get(key)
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
