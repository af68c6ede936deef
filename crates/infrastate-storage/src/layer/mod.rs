//! Wrapping a storage, to refuse some writes, to hear of commits, or to change any call.
//!
//! Implement [`Layer`] and override only what you change. [`Layered`] makes a storage of it.
//!
//! ```
//! use infrastate_model::StateQuery;
//! use infrastate_storage::layer::{Layer, Layered, Proposal};
//! use infrastate_storage::{
//!     Engine, Error, ErrorKind, Key, MemoryStore, Result, StateStorage, WriteOptions, async_trait,
//! };
//!
//! /// Refuses a write that halves a state's size, and a removal.
//! #[derive(Debug)]
//! struct NoShrinking(Engine);
//!
//! #[async_trait]
//! impl Layer for NoShrinking {
//!     fn inner(&self) -> &dyn StateStorage {
//!         &self.0
//!     }
//!
//!     async fn check_write(&self, proposal: &Proposal<'_>) -> Result<()> {
//!         let old = proposal.old_document().await?.map_or(0, |old| old.bytes().len());
//!         if proposal.new_bytes().map_or(0, |new| new.len()) < old / 2 {
//!             return Err(Error::new(ErrorKind::PermissionDenied, "the state would shrink by half"));
//!         }
//!         Ok(())
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<()> {
//! let storage = Layered::new(NoShrinking(Engine::new(MemoryStore::new())));
//! let key = Key::state(StateQuery::new("shop", "prod")?);
//! storage.write(&key, r#"{"version": 4, "serial": 1}"#.into(), WriteOptions::new()).await?;
//! assert!(storage.remove(&key, WriteOptions::new()).await.is_err());
//! # Ok(()) }
//! ```

mod layered;
mod proposal;

use std::fmt::Debug;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::Lock;

pub use self::layered::Layered;
pub use self::proposal::{Action, Proposal};
use crate::fleet::Results;
use crate::upkeep::{CheckOptions, Health, Repair, RepairOptions};
use crate::watch::Notifications;
use crate::{
    Capabilities, Document, HistoryOptions, Holder, Key, Limits, ListOptions, ListStream,
    LockOptions, PruneOptions, ReadOptions, RenewOptions, ResealOptions, Result, Revision,
    StateStorage, WriteOptions,
};

/// What a wrapper changes about a storage.
///
/// Each method that is named after one of [`StateStorage`] calls the [inner](Self::inner) storage
/// by default. Every way to get a document's content, such as `read_outputs`, a scan or a copy, goes
/// through [`read`](Self::read). Every way to change it, such as `apply`, `delete`, `restore`, a copy
/// or a repair, goes through [`check_write`](Self::check_write) and [`committed`](Self::committed).
#[async_trait]
pub trait Layer: Debug + Send + Sync {
    /// The storage that is wrapped.
    fn inner(&self) -> &dyn StateStorage;

    /// Is asked before each write, removal and repair. An error refuses it and goes to the caller.
    ///
    /// If the hook has looked at the [old document](Proposal::old_document), the change is stored only
    /// over that document. When another writer comes between, the hook is asked again. A change that
    /// the hook allows can still be refused by the [`rules`](crate::rules).
    ///
    /// A copy of a history asks about each revision twice, the first time before it writes any.
    async fn check_write(&self, proposal: &Proposal<'_>) -> Result<()> {
        let _ = proposal;
        Ok(())
    }

    /// Is told after each successful write, removal and repair that `revision` is now the newest at
    /// `key`. `None` means that the document was removed.
    ///
    /// A write of the bytes that were already stored is reported with the revision that holds them.
    /// The hook is not called if the caller drops the future, or if the write fails with
    /// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown).
    async fn committed(&self, key: &Key, revision: Option<&Revision>) {
        let _ = (key, revision);
    }

    /// Whether the layer promises that [`read`](Self::read) need not be called. False by default.
    ///
    /// Return true if you do not override `read`. The inner storage can then use its shortcuts, such
    /// as reading a state's outputs without the rest.
    fn leaves_reads_alone(&self) -> bool {
        false
    }

    /// See [`StateStorage::capabilities`].
    fn capabilities(&self) -> Capabilities {
        self.inner().capabilities()
    }

    /// See [`StateStorage::limits`].
    fn limits(&self) -> Limits {
        self.inner().limits()
    }

    /// See [`StateStorage::read`].
    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        self.inner().read(key, options).await
    }

    /// See [`StateStorage::write`]. It runs between the two hooks.
    async fn write(&self, key: &Key, bytes: Bytes, options: WriteOptions) -> Result<Revision> {
        self.inner().write(key, bytes, options).await
    }

    /// See [`StateStorage::remove`]. It runs between the two hooks.
    async fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool> {
        self.inner().remove(key, options).await
    }

    /// See [`StateStorage::list`].
    fn list(&self, options: ListOptions) -> ListStream<'_> {
        self.inner().list(options)
    }

    /// See [`StateStorage::history`].
    async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
        self.inner().history(key, options).await
    }

    /// See [`StateStorage::prune`]. It never changes the newest revision, so no hook runs for it.
    async fn prune(&self, key: &Key, options: PruneOptions) -> Result<u64> {
        self.inner().prune(key, options).await
    }

    /// See [`StateStorage::lock`].
    async fn lock(&self, key: &Key, lock: &Lock, options: LockOptions) -> Result<()> {
        self.inner().lock(key, lock, options).await
    }

    /// See [`StateStorage::renew`].
    async fn renew(&self, key: &Key, lock_id: &str, options: RenewOptions) -> Result<()> {
        self.inner().renew(key, lock_id, options).await
    }

    /// See [`StateStorage::unlock`].
    async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        self.inner().unlock(key, lock_id).await
    }

    /// See [`StateStorage::holder`].
    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        self.inner().holder(key).await
    }

    /// See [`StateStorage::notifications`]. A watch learns what has changed through `list`, `history`,
    /// `read` and `holder`.
    fn notifications(&self) -> Option<Notifications> {
        self.inner().notifications()
    }

    /// See [`StateStorage::reseal`].
    async fn reseal(&self, options: ResealOptions) -> Result<u64> {
        self.inner().reseal(options).await
    }

    /// See [`StateStorage::check`]. Where [`read`](Self::read) refuses a document, the caller gets
    /// that refusal in place of the document's health.
    fn check(&self, options: CheckOptions) -> Results<'_, Health> {
        self.inner().check(options)
    }

    /// See [`StateStorage::check_current`].
    async fn check_current(&self, key: &Key) -> Result<()> {
        self.inner().check_current(key).await
    }

    /// See [`StateStorage::repair`]. It runs between the two hooks, unless it is a dry run. It does
    /// not run for a document that [`read`](Self::read) refuses.
    async fn repair(&self, key: &Key, options: RepairOptions) -> Result<Repair> {
        self.inner().repair(key, options).await
    }
}
