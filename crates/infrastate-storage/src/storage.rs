//! The trait that programs use.

use std::fmt::Debug;
use std::pin::Pin;

use async_trait::async_trait;
use bytes::Bytes;
use futures_core::Stream;
use infrastate_model::{Lock, State, StateId, StateQuery};

use crate::fleet::Results;
use crate::layer::Layer;
use crate::upkeep::{self, CheckOptions, Health, Repair, RepairOptions};
use crate::watch::Notifications;
use crate::{
    Capabilities, Document, Error, ErrorKind, HistoryOptions, Holder, Key, Limits, ListOptions,
    Listed, LockOptions, PruneOptions, ReadOptions, RenewOptions, ResealOptions, Result, Revision,
    StateOutputs, WriteOptions, states,
};

/// The entries of a listing. An error stands for one entry, and more may follow it.
pub type ListStream<'a> = Pin<Box<dyn Stream<Item = Result<Listed>> + Send + 'a>>;

/// A place that keeps documents and their locks.
///
/// [`StateStorageExt`](crate::StateStorageExt) adds conveniences to every storage. A call that
/// needs a [`Capability`](crate::Capability) which the backend lacks fails with
/// [`ErrorKind::Unsupported`]. A change that fails has stored nothing, unless its error is
/// [`ErrorKind::OutcomeUnknown`]. A change whose future is dropped is stored whole or not at all.
///
/// To wrap a storage, implement [`Layer`] instead of this trait.
///
/// # What every storage promises
///
/// The conformance kit checks these points, what each method says, and the [`rules`](crate::rules).
///
/// - A change that has returned is seen by every later call, through any handle on the same store.
/// - Two keys never share a document or a lock. Without
///   [`AnyName`](crate::Capability::AnyName), a backend may refuse a name with
///   [`ErrorKind::InvalidInput`] or [`ErrorKind::Unsupported`].
/// - Different bytes at one key have different [versions](crate::Version). A write and a later read
///   of it give the same version.
/// - A [`Revision`] may leave out its checksum, serial and lineage, but never has wrong ones. It has a
///   number exactly if the backend has [`History`](crate::Capability::History). Numbers start at 1 and
///   are never used again, and the history keeps each write's operator, time and lock ID.
/// - A change that a backend cannot make may fail with [`ErrorKind::ReadOnly`] in place of
///   [`ErrorKind::Unsupported`].
#[async_trait]
pub trait StateStorage: Debug + Send + Sync {
    /// What this backend can do.
    fn capabilities(&self) -> Capabilities;

    /// The layer that this storage was made of, if it is a [`Layered`](crate::layer::Layered).
    ///
    /// A copy asks the layer about a history before it writes any. A backend keeps the default.
    fn outer_layer(&self) -> Option<&dyn Layer> {
        None
    }

    /// The only tenant that this handle can use, as when its token is for one tenant. Give it to a
    /// key for which the user has named none. By default there is none.
    fn sole_tenant(&self) -> Option<&str> {
        None
    }

    /// The only cluster that this handle can use. See [`sole_tenant`](Self::sole_tenant).
    fn sole_cluster(&self) -> Option<&str> {
        None
    }

    /// Whether a [`Keyring`](crate::Keyring) seals what it stores, here or on a server. By default
    /// none does.
    fn is_sealed(&self) -> bool {
        false
    }

    /// The document at `key`, or `None` if there is none or the revision is a removal.
    ///
    /// Damage is an error, never `None`. A revision that was never written fails with
    /// [`ErrorKind::NotFound`], and one that is gone with [`ErrorKind::Pruned`].
    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>>;

    /// Stores `bytes` at `key` and returns their revision. Fails when the [`rules`](crate::rules)
    /// refuse.
    ///
    /// Reads return the same bytes, except that a state with a byte order mark or in UTF-16 is
    /// stored as plain UTF-8, which is all that tofu reads.
    async fn write(&self, key: &Key, bytes: Bytes, options: WriteOptions) -> Result<Revision>;

    /// Removes the document at `key`, and returns whether there was one. Its history and its lock
    /// stay. Fails when the [`rules`](crate::rules) refuse.
    async fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool>;

    /// The documents that match `options`, each once and in no particular order.
    ///
    /// An entry may leave out its holder, but never names a wrong one. A filter for a kind, a tenant
    /// or a cluster that the backend cannot have gives an empty listing. A backend that cannot list
    /// yields one error.
    fn list(&self, options: ListOptions) -> ListStream<'_>;

    /// The kept revisions of `key`, oldest first. Empty if it was never written.
    async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>>;

    /// Deletes old revisions of `key` for good, and returns how many. It needs no lock.
    ///
    /// Nothing of them can be read from the store afterwards. [`upkeep::prune`] also erases the old
    /// records of units and instances, which repeat some of a state's values.
    async fn prune(&self, key: &Key, options: PruneOptions) -> Result<u64>;

    /// Takes the lock on `key`, whether or not a document is there. It does not wait.
    ///
    /// Locking again with the holder's ID succeeds. Fails with [`ErrorKind::Locked`] if someone else
    /// holds it, and may fail with [`ErrorKind::LockNotHeld`] if this very lock was already released:
    /// make a new [`Lock`] each time.
    ///
    /// A lock's ID is any text but the empty one. Locks are not counted, so one unlock is enough. A
    /// lock neither creates a document nor keeps anyone from reading it.
    async fn lock(&self, key: &Key, lock: &Lock, options: LockOptions) -> Result<()>;

    /// Makes the lock `lock_id` a lease of the length that `options` give, counted from now.
    ///
    /// It never takes a lock: it fails with [`ErrorKind::LockNotHeld`] unless that one is held.
    async fn renew(&self, key: &Key, lock_id: &str, options: RenewOptions) -> Result<()>;

    /// Releases the lock `lock_id`, and returns whether it was still held.
    ///
    /// Repeating it is harmless. Fails with [`ErrorKind::Locked`] if someone else holds the lock,
    /// unless the backend remembers that `lock_id` was released or cannot tell who holds a lock.
    async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool>;

    /// Who holds the lock on `key`. The holder's [`Lock`] is as it was given, except that the backend
    /// may fill in its path.
    ///
    /// A backend without [`LockHolder`](crate::Capability::LockHolder) may give [`Holder::unknown`] or
    /// fail with [`ErrorKind::Unsupported`]. It never reports a held lock as free.
    async fn holder(&self, key: &Key) -> Result<Option<Holder>>;

    /// The sizes past which it refuses, so that a caller need not read more than that.
    fn limits(&self) -> Limits;

    /// Seals every record with the newest key of the [`Keyring`](crate::Keyring), so that older keys
    /// can be dropped, and returns how many records it rewrote. It can be interrupted and run again.
    ///
    /// Records that were not sealed are sealed too. Fails on a storage that has no keyring, and
    /// with [`ErrorKind::Unsupported`] on one that cannot seal.
    async fn reseal(&self, options: ResealOptions) -> Result<u64>;

    /// [Writes](Self::write) the first of `writes`, and in the same commit as many of those that
    /// follow as the backend can. Returns their revisions. Call it again with the rest.
    ///
    /// By default, and through a [`Layer`](crate::layer::Layer), it writes only the first. Fails as
    /// that write does.
    async fn write_series(
        &self,
        key: &Key,
        writes: &[(Bytes, WriteOptions)],
    ) -> Result<Vec<Revision>> {
        write_first(self, key, writes).await
    }

    /// A stream that yields soon after a change by any process, or `None` if the backend cannot tell.
    ///
    /// It only wakes a [`Watch`](crate::watch::Watch) early. It may yield once for many changes, for
    /// none, or not at all while a connection is down.
    fn notifications(&self) -> Option<Notifications> {
        None
    }

    /// The outputs of the latest state at `key`, or `None` if there is no state.
    ///
    /// An [`Engine`](crate::Engine) answers without reading the rest of the state. Fails as
    /// [`read`](Self::read) does, and with [`ErrorKind::InvalidState`] if the state is encrypted.
    async fn read_outputs(&self, key: &Key) -> Result<Option<StateOutputs>> {
        StateOutputs::of_document(key, self.read(key, ReadOptions::new()).await?).await
    }

    /// Reads and verifies all that `options` cover, and yields what it finds in each document, in no
    /// particular order. It changes nothing and takes no lock.
    ///
    /// Damage is reported in a [`Health`]. An error stands for a document that could not be checked,
    /// such as one that needs another key, and more may follow it. By default this lists the states
    /// and reads each revision. An [`Engine`](crate::Engine) reads every record of every kind.
    fn check(&self, options: CheckOptions) -> Results<'_, Health> {
        upkeep::reading::check(self, options)
    }

    /// Fails with [`ErrorKind::Damaged`] if `key` reads as an old revision although later ones are
    /// stored, as when its head was put back from a backup. A write would abandon those.
    ///
    /// On an [`Engine`](crate::Engine) it costs one listing of the document's bodies and one read of
    /// its head. By default it succeeds.
    async fn check_current(&self, key: &Key) -> Result<()> {
        let _ = key;
        Ok(())
    }

    /// Mends the document at `key`, so that it passes a [check](Self::check) and takes writes, and says
    /// what is lost. The damaged records are kept aside until the next [prune](Self::prune).
    ///
    /// It can be interrupted and run again. Fails with [`ErrorKind::Locked`] if it would make another
    /// revision the newest under someone else's lock, and by default with [`ErrorKind::Unsupported`].
    async fn repair(&self, key: &Key, options: RepairOptions) -> Result<Repair> {
        let _ = options;
        let message = "this backend has nothing to repair a state from; push a good copy of it";
        Err(Error::new(ErrorKind::Unsupported, message).with_key(key))
    }

    /// The latest state at `query`, or `None` if there is none.
    ///
    /// A tofu state is shown with one `Terraform` resource for each address. An encrypted one fails
    /// with [`ErrorKind::InvalidState`].
    async fn get_latest_state(&self, query: &StateQuery) -> Result<Option<State>> {
        states::get_latest(self, query).await
    }

    /// Stores `state` with the next serial, and returns it as stored.
    ///
    /// `state.serial` must be the serial that the caller read, or 0 for a new state. Any other fails
    /// with [`ErrorKind::Conflict`]. A tofu state is never overwritten: that fails with
    /// [`ErrorKind::InvalidState`].
    async fn apply(&self, state: &State) -> Result<State> {
        states::apply(self, state, WriteOptions::new()).await
    }

    /// [Removes](Self::remove) the state whose id is `id`. Fails with [`ErrorKind::NotFound`] if
    /// there is none.
    async fn delete(&self, id: StateId) -> Result<()> {
        states::delete(self, id, self.list(ListOptions::new())).await
    }
}

pub(crate) async fn write_first<S: StateStorage + ?Sized>(
    storage: &S,
    key: &Key,
    writes: &[(Bytes, WriteOptions)],
) -> Result<Vec<Revision>> {
    let Some((bytes, options)) = writes.first().cloned() else { return Ok(Vec::new()) };
    Ok(vec![storage.write(key, bytes, options).await?])
}
