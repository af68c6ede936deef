//! Locks, fencing, history, compression and sealing over a record store.
//!
//! A document is one *head*, which only a conditional put changes, and immutable *bodies* and
//! *pages*. Putting the head is the only commit. Each body is stored twice and carries its entry, so that
//! any one record can be made again from the others. `docs/reference/storage-format.md` has the layout.

mod body;
mod check;
mod commit;
mod delta;
mod entry;
mod envelope;
mod frame;
mod head;
mod label;
mod layout;
mod list;
mod locks;
mod marker;
mod names;
mod outputs;
mod pages;
mod prune;
mod read;
mod recent;
mod records;
mod repair;
mod reseal;
mod series;
mod survey;
#[cfg(test)]
mod tests;
mod tuning;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::StreamExt;
use infrastate_model::{Lock, StateId};

use self::recent::RecentHeads;
use self::records::Records;
use self::tuning::Tuning;
use crate::fleet::Results;
use crate::record::{LEAST_MAX_VALUE_SIZE, RecordStore};
use crate::rules::{self, Change, Draft};
use crate::upkeep::{CheckOptions, Health, Repair, RepairOptions};
use crate::watch::Notifications;
use crate::{
    Capabilities, Document, Error, ErrorKind, HistoryOptions, Holder, Key, Keyring, Limits,
    ListOptions, ListStream, LockOptions, PruneOptions, ReadOptions, RenewOptions, ResealOptions,
    Result, Revision, StateOutputs, StateStorage, WriteOptions, states,
};

/// The [`StateStorage`] that a [`RecordStore`] becomes, with every [capability](crate::Capability).
///
/// Any number of engines, in any number of processes, can share one store, because each answer comes
/// from the store and each change is a conditional put. Clones are cheap.
///
/// ```
/// use infrastate_storage::{Engine, Limits, MemoryStore};
///
/// let limits = Limits::new().with_document_size(16 << 20);
/// let storage = Engine::new(MemoryStore::new()).with_limits(limits);
/// ```
#[derive(Clone, Debug)]
pub struct Engine {
    records: Records,
    limits: Limits,
    tuning: Tuning,
    recent: RecentHeads,
}

impl Engine {
    /// The storage that keeps its records in `store`.
    pub fn new(store: impl RecordStore + 'static) -> Self {
        Self {
            tuning: Tuning::new(store.max_value_size()),
            records: Records { store: Arc::new(store), keyring: None },
            limits: Limits::new(),
            recent: RecentHeads::default(),
        }
    }

    /// Seals every record that it writes, names and locks included.
    #[must_use]
    pub fn with_keyring(mut self, keyring: Keyring) -> Self {
        self.records.keyring = Some(Arc::new(keyring));
        // These keys may not open what a clone has put.
        self.recent = RecentHeads::default();
        self
    }

    /// Sets the size limits.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// A store with less room would take the first few writes, and then refuse the head.
    fn check_room(&self) -> Result<()> {
        let size = self.records.store.max_value_size();
        if size >= LEAST_MAX_VALUE_SIZE {
            return Ok(());
        }
        let message = format!(
            "the store's max_value_size is {size} bytes, and must be at least {LEAST_MAX_VALUE_SIZE}"
        );
        Err(Error::new(ErrorKind::Config, message))
    }
}

fn at(key: &Key) -> impl FnOnce(Error) -> Error {
    move |error| {
        // An error that has its key has its own advice too.
        if error.kind() != ErrorKind::Damaged || error.key().is_some() {
            return error.with_key(key);
        }
        let names = key.to_arguments();
        let advice = format!(
            "`infrastate check` shows what is whole, and `infrastate repair {names}` mends it"
        );
        error.with_advice(&advice).with_key(key)
    }
}

fn advised(error: Error) -> Error {
    if error.kind() != ErrorKind::Damaged {
        return error;
    }
    error.with_advice("`infrastate check` shows what is whole, and `infrastate repair` mends it")
}

#[async_trait]
impl StateStorage for Engine {
    fn capabilities(&self) -> Capabilities {
        Capabilities::all()
    }

    fn is_sealed(&self) -> bool {
        self.records.keyring.is_some()
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key, revision = options.revision()))]
    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        self.read_document(key, options.revision()).await.map_err(at(key))
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key, size = bytes.len()))]
    async fn write(&self, key: &Key, bytes: Bytes, options: WriteOptions) -> Result<Revision> {
        self.check_room()?;
        let draft = Draft::new(key, bytes, self.limits).await?;
        let revision = self.change(key, Change::Write(&draft), &options).await.map_err(at(key))?;
        revision.ok_or_else(|| at(key)(head::damaged(key, "has lost its newest revision")))
    }

    async fn write_series(
        &self,
        key: &Key,
        writes: &[(Bytes, WriteOptions)],
    ) -> Result<Vec<Revision>> {
        match self.write_together(key, writes).await? {
            none if none.is_empty() => crate::storage::write_first(self, key, writes).await,
            revisions => Ok(revisions),
        }
    }

    fn notifications(&self) -> Option<Notifications> {
        self.records.store.notifications()
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool> {
        Ok(self.change(key, Change::Remove, &options).await.map_err(at(key))?.is_some())
    }

    fn list(&self, options: ListOptions) -> ListStream<'_> {
        if !options.includes_nameless() {
            return self.list_heads(options, |_| true);
        }
        Box::pin(self.list_heads(options, |_| true).chain(self.list_nameless()))
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
        self.read_history(key, &options).await.map_err(at(key))
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key, keep = options.keep()))]
    async fn prune(&self, key: &Key, options: PruneOptions) -> Result<u64> {
        self.prune_history(key, &options).await.map_err(at(key))
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn lock(&self, key: &Key, lock: &Lock, options: LockOptions) -> Result<()> {
        self.check_room()?;
        rules::check_lock(key, lock, self.limits)?;
        self.take_lock(key, lock, options.lease()).await.map_err(at(key))
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn renew(&self, key: &Key, lock_id: &str, options: RenewOptions) -> Result<()> {
        self.renew_lock(key, lock_id, options.lease()).await.map_err(at(key))
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        self.release_lock(key, lock_id).await.map_err(at(key))
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        Ok(self.load_head(key).await.map_err(at(key))?.head.holder())
    }

    #[tracing::instrument(level = "debug", skip_all)]
    async fn reseal(&self, _: ResealOptions) -> Result<u64> {
        self.reseal_all().await
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn read_outputs(&self, key: &Key) -> Result<Option<StateOutputs>> {
        self.read_newest_outputs(key).await.map_err(at(key))
    }

    fn check(&self, options: CheckOptions) -> Results<'_, Health> {
        self.check_all(options)
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn check_current(&self, key: &Key) -> Result<()> {
        self.look_for_later_bodies(key).await.map_err(at(key))
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn repair(&self, key: &Key, options: RepairOptions) -> Result<Repair> {
        self.repair_document(key, &options).await.map_err(|error| error.with_key(key))
    }

    async fn delete(&self, id: StateId) -> Result<()> {
        let has_id = move |head_key: &str| layout::id_of_head(head_key) == Some(id);
        states::delete(self, id, self.list_heads(ListOptions::new(), has_id)).await
    }
}
