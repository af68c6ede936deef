//! A synchronous storage, for programs that have no async runtime.
//!
//! ```
//! use std::time::Duration;
//!
//! use infrastate::{GuardOptions, Key, Lock, StateQuery};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let storage = infrastate::blocking::open("memory:")?;
//! let key = Key::state(StateQuery::new("shop", "prod")?);
//! let state = r#"{"version": 4, "serial": 1, "lineage": "a"}"#;
//!
//! let options = GuardOptions::new().with_lease(Duration::from_secs(60));
//! storage.with_lock(&key, Lock::new("import"), options, |as_holder| {
//!     storage.write(&key, state, as_holder)
//! })?;
//! assert!(storage.get(&key)?.is_some());
//! # Ok(()) }
//! ```
//!
//! Each [`Storage`] has a tokio runtime with one background thread, which renews leases while your
//! code works. On a thread of another tokio runtime, its blocking pool included, each call fails with
//! [`ErrorKind::Unsupported`]. Use the async API there.

use std::sync::{Arc, mpsc};

use infrastate_storage::{
    Bytes, Capabilities, Document, HistoryOptions, Holder, ListOptions, Listed, LockSet,
    PruneOptions, ReadOptions, Result, Revision, StateOutputs, StateStorageExt,
};
use tokio::runtime::{Builder, Handle};

use crate::{
    Error, ErrorKind, GuardOptions, Key, Lock, State, StateQuery, StateStorage, WriteOptions,
};

/// Opens the storage at `url`. See [`crate::open`].
pub fn open(url: &str) -> Result<Storage> {
    Storage::open_with(crate::open(url))
}

/// Opens the state of a working directory, and gives its key. See [`crate::open_directory`].
#[cfg(feature = "tofu-local")]
pub fn open_directory(directory: impl AsRef<std::path::Path>) -> Result<(Storage, Key)> {
    let runtime = Runtime::new()?;
    let (storage, key) = runtime.block_on(crate::open_directory(directory))??;
    Ok((Storage::new(storage, runtime), key))
}

/// A storage whose methods block until they are done. Clones are cheap, and threads can share one.
///
/// Each method works and fails as the async method of the same name does, in [`StateStorage`] or
/// [`StateStorageExt`].
#[derive(Clone, Debug)]
pub struct Storage(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    // It is dropped before the runtime that its connections belong to.
    storage: Arc<dyn StateStorage>,
    runtime: Runtime,
}

impl Storage {
    /// The storage that the future `opening` gives: one from your own registry, or one with a layer.
    pub fn open_with<S: StateStorage + 'static>(
        opening: impl Future<Output = Result<S>>,
    ) -> Result<Self> {
        let runtime = Runtime::new()?;
        let storage = runtime.block_on(opening)??;
        Ok(Self::new(Arc::new(storage), runtime))
    }

    fn new(storage: Arc<dyn StateStorage>, runtime: Runtime) -> Self {
        Self(Arc::new(Shared { storage, runtime }))
    }

    /// Runs async `work` on the storage, for a call that has no method here, such as `repair`.
    pub fn run<T, E: From<Error>>(
        &self,
        work: impl AsyncFnOnce(&Arc<dyn StateStorage>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.0.runtime.block_on(work(&self.0.storage))?
    }

    /// What the backend can do.
    pub fn capabilities(&self) -> Capabilities {
        self.0.storage.capabilities()
    }

    /// The latest document at `key`, or `None` if there is none.
    pub fn get(&self, key: &Key) -> Result<Option<Document>> {
        self.read(key, ReadOptions::new())
    }

    /// The document at `key` in the revision that `options` name.
    pub fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        self.run(async |storage| storage.read(key, options).await)
    }

    /// The outputs of the latest state at `key`, or `None` if there is no state.
    pub fn read_outputs(&self, key: &Key) -> Result<Option<StateOutputs>> {
        self.run(async |storage| storage.read_outputs(key).await)
    }

    /// Stores `bytes` at `key`, and returns their revision.
    pub fn write(
        &self,
        key: &Key,
        bytes: impl Into<Bytes>,
        options: WriteOptions,
    ) -> Result<Revision> {
        self.run(async |storage| storage.write(key, bytes.into(), options).await)
    }

    /// Removes the document at `key`, and returns whether there was one.
    pub fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool> {
        self.run(async |storage| storage.remove(key, options).await)
    }

    /// The documents that match `options`, sorted by key. Fails at the first entry that does.
    pub fn list(&self, options: ListOptions) -> Result<Vec<Listed>> {
        self.run(async |storage| storage.list_all(options).await)
    }

    /// The kept revisions of `key`, oldest first.
    pub fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
        self.run(async |storage| storage.history(key, options).await)
    }

    /// Writes revision `number` again as the newest revision.
    pub fn restore(&self, key: &Key, number: u64, options: WriteOptions) -> Result<Revision> {
        self.run(async |storage| storage.restore(key, number, options).await)
    }

    /// Deletes old revisions of `key` for good, and returns how many.
    pub fn prune(&self, key: &Key, options: PruneOptions) -> Result<u64> {
        self.run(async |storage| storage.prune(key, options).await)
    }

    /// The latest state at `query`, or `None` if there is none.
    pub fn get_latest_state(&self, query: &StateQuery) -> Result<Option<State>> {
        self.run(async |storage| storage.get_latest_state(query).await)
    }

    /// Stores `state` with the next serial, and returns it as stored.
    pub fn apply(&self, state: &State) -> Result<State> {
        self.run(async |storage| storage.apply(state).await)
    }

    /// [`apply`](Self::apply) with `options`, such as the ID of a held lock.
    pub fn apply_with(&self, state: &State, options: WriteOptions) -> Result<State> {
        self.run(async |storage| storage.apply_with(state, options).await)
    }

    /// Who holds the lock on `key`.
    pub fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        self.run(async |storage| storage.holder(key).await)
    }

    /// Breaks the lock on `key`, whoever holds it, and returns that holder.
    pub fn force_unlock(&self, key: &Key) -> Result<Option<Holder>> {
        self.run(async |storage| storage.force_unlock(key).await)
    }

    /// Runs `work` under the lock on `key`, and releases the lock even if `work` fails or panics.
    ///
    /// `work` is given the options for its writes.
    pub fn with_lock<T, E: From<Error>>(
        &self,
        key: &Key,
        lock: Lock,
        options: GuardOptions,
        work: impl FnOnce(WriteOptions) -> Result<T, E>,
    ) -> Result<T, E> {
        let guard = self.acquire(key, lock, options)?;
        let value = work(guard.write_options())?;
        guard.release()?;
        Ok(value)
    }

    /// Takes the lock on `key`, and returns a guard that keeps it.
    pub fn acquire(&self, key: &Key, lock: Lock, options: GuardOptions) -> Result<LockGuard> {
        self.acquire_all(std::slice::from_ref(key), lock, options)
    }

    /// Takes `lock` on every one of `keys`, in sorted order, or on none.
    pub fn acquire_all(
        &self,
        keys: &[Key],
        lock: Lock,
        options: GuardOptions,
    ) -> Result<LockGuard> {
        let locks = self.run(async |storage| storage.acquire_all(keys, lock, options).await)?;
        Ok(LockGuard { options: locks.write_options(), locks: Some(locks), owner: self.clone() })
    }
}

/// A held lock on one key or several. Its lease, if it has one, is renewed in the background.
///
/// Dropping the guard releases the lock and waits for that. [`release`](Self::release) also tells
/// you whether it worked.
#[derive(Debug)]
#[must_use = "dropping the guard releases the lock"]
pub struct LockGuard {
    locks: Option<LockSet>,
    options: WriteOptions,
    owner: Storage,
}

impl LockGuard {
    /// Options for a write or removal under this lock.
    pub fn write_options(&self) -> WriteOptions {
        self.options.clone()
    }

    /// Whether the lease was broken or taken over, or has run out. False for a lock with no lease.
    pub fn is_lost(&self) -> bool {
        self.locks.as_ref().is_some_and(LockSet::is_lost)
    }

    /// Releases the lock. Fails with [`ErrorKind::LockNotHeld`] if it had been broken or taken over.
    pub fn release(mut self) -> Result<()> {
        self.release_once()
    }

    /// It waits on a channel, which unlike `block_on` works on whatever thread drops the guard.
    fn release_once(&mut self) -> Result<()> {
        let Some(locks) = self.locks.take() else { return Ok(()) };
        let (sender, receiver) = mpsc::channel();
        self.owner.0.runtime.handle.spawn(async move { sender.send(locks.release().await).ok() });
        receiver.recv().map_err(|_| Error::new(ErrorKind::Other, "the backend panicked"))?
    }
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        if let Err(error) = self.release_once() {
            tracing::warn!(%error, "could not release the lock of a dropped guard");
        }
    }
}

/// A tokio runtime that neither blocks nor is dropped where tokio would panic.
#[derive(Debug)]
struct Runtime {
    handle: Handle,
    owned: Option<tokio::runtime::Runtime>,
}

impl Runtime {
    fn new() -> Result<Self> {
        let mut builder = Builder::new_multi_thread();
        let built = builder.worker_threads(1).thread_name("infrastate").enable_all().build();
        let owned = built.map_err(|cause| Error::io("cannot start a runtime", cause))?;
        Ok(Self { handle: owned.handle().clone(), owned: Some(owned) })
    }

    fn block_on<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        if Handle::try_current().is_ok() {
            let message = "infrastate::blocking cannot be used inside a tokio runtime; call \
                           infrastate::open there, and await its methods";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(self.handle.block_on(future))
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // An ordinary drop waits for blocking work, such as closing a database.
        if let Some(owned) = self.owned.take().filter(|_| Handle::try_current().is_ok()) {
            owned.shutdown_background();
        }
    }
}
