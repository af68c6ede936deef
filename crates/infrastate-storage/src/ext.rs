//! Conveniences that every storage gets.

use std::sync::Arc;

use infrastate_model::{CheckedState, Lock, State, StateQuery};

use crate::{
    Capability, Document, Error, ErrorKind, GuardOptions, HistoryOptions, Holder, Key, ListOptions,
    Listed, LockGuard, LockSet, ReadOptions, ReadableHistory, RestoreOptions, Result, Revision,
    StateStorage, WithLock, WriteOptions, history, restore, states,
};

/// Conveniences for every [`StateStorage`]. It is implemented for all of them and cannot be
/// overridden.
pub trait StateStorageExt: StateStorage {
    /// The latest document at `key`: [`read`](StateStorage::read) with no options.
    fn get(&self, key: &Key) -> impl Future<Output = Result<Option<Document>>> + Send {
        async move { self.read(key, ReadOptions::new()).await }
    }

    /// `key`, with the [sole tenant](StateStorage::sole_tenant) and the sole cluster where it has none.
    ///
    /// Fails with [`ErrorKind::InvalidInput`] if the storage gives a name that no key can have.
    fn complete_key(&self, key: &Key) -> Result<Key> {
        let query = key.query();
        let tenant = self.sole_tenant().filter(|_| query.tenant().is_none());
        let cluster = self.sole_cluster().filter(|_| query.cluster().is_none());
        let query = tenant.into_iter().try_fold(query.clone(), StateQuery::with_tenant)?;
        let query = cluster.into_iter().try_fold(query, StateQuery::with_cluster)?;
        Ok(Key::new(query, key.kind().clone()))
    }

    /// A whole [listing](StateStorage::list), sorted by key. Fails at the first entry that does.
    fn list_all(&self, options: ListOptions) -> impl Future<Output = Result<Vec<Listed>>> + Send {
        async move {
            let mut entries: Vec<Listed> =
                futures_util::TryStreamExt::try_collect(self.list(options)).await?;
            entries.sort_by(|a, b| a.key().cmp(b.key()));
            Ok(entries)
        }
    }

    /// [`apply`](StateStorage::apply) with `options`, such as the ID of a held lock.
    fn apply_with(
        &self,
        state: &State,
        options: WriteOptions,
    ) -> impl Future<Output = Result<State>> + Send {
        states::apply(self, state, options)
    }

    /// Reads the state at `query`, or starts a new one, lets `change` edit it, and applies it.
    ///
    /// If another writer gets there first, `change` runs again on what that one stored. An error from
    /// `change` is returned, and nothing is stored.
    fn update(
        &self,
        query: &StateQuery,
        change: impl FnMut(&mut State) -> Result<()> + Send,
    ) -> impl Future<Output = Result<State>> + Send {
        self.update_with(query, WriteOptions::new(), change)
    }

    /// [`update`](Self::update) with `options`, such as the ID of a held lock.
    fn update_with(
        &self,
        query: &StateQuery,
        options: WriteOptions,
        change: impl FnMut(&mut State) -> Result<()> + Send,
    ) -> impl Future<Output = Result<State>> + Send {
        states::update(self, query, options, change)
    }

    /// Stores a state file that a person or a program supplied, as `tofu state push` does.
    ///
    /// Fails as [`check_current`](StateStorage::check_current) and [`write`](StateStorage::write) do.
    /// Even if it is forced, it fails with [`ErrorKind::Conflict`] if the stored state is encrypted
    /// and this one is not, unless the options [allow that](WriteOptions::with_replace_encrypted).
    fn push(
        &self,
        key: &Key,
        state: CheckedState,
        mut options: WriteOptions,
    ) -> impl Future<Output = Result<Revision>> + Send {
        options.keeps_encryption = true;
        async move {
            self.check_current(key).await?;
            self.write(key, state.into_bytes(), options).await
        }
    }

    /// The [history](StateStorage::history) without the revisions that damage hides.
    ///
    /// It fails with [`ErrorKind::Damaged`] only if not even the newest revision can be listed.
    fn readable_history(
        &self,
        key: &Key,
        options: HistoryOptions,
    ) -> impl Future<Output = Result<ReadableHistory>> + Send {
        history::readable(self, key, options)
    }

    /// Writes revision `number` again as the newest revision.
    ///
    /// A state gets a serial above every one that it has had, so that tofu refuses the plans that were
    /// saved before. Nothing else in it changes.
    ///
    /// Fails as [`read`](StateStorage::read) and a forced [`write`](StateStorage::write) do, and with
    /// [`ErrorKind::NotFound`] if that revision is a removal. If OpenTofu encrypted it and a later
    /// state has been stored, it fails with [`ErrorKind::Encrypted`]: use
    /// [`restore_with`](Self::restore_with) and give the passphrase.
    fn restore(
        &self,
        key: &Key,
        number: u64,
        options: WriteOptions,
    ) -> impl Future<Output = Result<Revision>> + Send {
        self.restore_with(key, number, RestoreOptions::new().with_write_options(options))
    }

    /// [`restore`](Self::restore) with `options`, such as the passphrase of an encrypted state.
    ///
    /// Fails with [`ErrorKind::InvalidState`] if the keys do not open the revision. A clear revision
    /// replaces an encrypted state only encrypted: without keys that is an [`ErrorKind::Conflict`].
    fn restore_with(
        &self,
        key: &Key,
        number: u64,
        options: RestoreOptions,
    ) -> impl Future<Output = Result<Revision>> + Send {
        restore::restore(self, key, number, options)
    }

    /// Runs `work` under the lock on `key`, and releases the lock however `work` returns.
    ///
    /// `work` is given the [options for its writes](LockGuard::write_options). Fails as
    /// [`acquire`](Self::acquire) does, with the error of `work`, or else as
    /// [`release`](LockGuard::release) does. Dropping the future is like dropping a guard. The
    /// future is `Send` if `work`, its future and its result are.
    ///
    /// ```
    /// use infrastate_model::{Lock, State, StateQuery};
    /// use infrastate_storage::{Engine, GuardOptions, Key, MemoryStore, StateStorageExt};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> infrastate_storage::Result<()> {
    /// let storage = Engine::new(MemoryStore::new());
    /// let key = Key::state(StateQuery::new("shop", "prod")?);
    /// let work = async |options| storage.apply_with(&State::new(key.query()), options).await;
    /// let stored = storage.with_lock(&key, Lock::new("deploy"), GuardOptions::new(), work).await?;
    /// # Ok(()) }
    /// ```
    fn with_lock<T, E, F, W>(
        &self,
        key: &Key,
        lock: Lock,
        options: GuardOptions,
        work: W,
    ) -> WithLock<W, F, Result<T, E>>
    where
        Self: Clone + 'static,
        E: From<Error>,
        F: Future<Output = Result<T, E>>,
        W: FnOnce(WriteOptions) -> F,
    {
        self.with_locks(std::slice::from_ref(key), lock, options, work)
    }

    /// [`with_lock`](Self::with_lock) for several keys, which are locked as
    /// [`acquire_all`](Self::acquire_all) locks them.
    ///
    /// The options that `work` is given serve for each of the keys. The writes are still separate
    /// commits: if the second fails, the first stays.
    fn with_locks<T, E, F, W>(
        &self,
        keys: &[Key],
        lock: Lock,
        options: GuardOptions,
        work: W,
    ) -> WithLock<W, F, Result<T, E>>
    where
        Self: Clone + 'static,
        E: From<Error>,
        F: Future<Output = Result<T, E>>,
        W: FnOnce(WriteOptions) -> F,
    {
        WithLock::new(Arc::new(self.clone()), keys.to_vec(), lock, options, work)
    }

    /// Takes the lock on `key` and returns a guard that keeps it. [`with_lock`](Self::with_lock) is
    /// simpler, unless you need to watch a lease.
    ///
    /// Fails as [`lock`](StateStorage::lock) does, once the wait that `options` allow is over.
    fn acquire(
        &self,
        key: &Key,
        lock: Lock,
        options: GuardOptions,
    ) -> impl Future<Output = Result<LockGuard>> + Send
    where
        Self: Clone + 'static,
    {
        LockGuard::acquire(Arc::new(self.clone()), key.clone(), lock, options)
    }

    /// Takes `lock` on every one of `keys`, or on none.
    ///
    /// The keys are locked in sorted order, so two callers never each wait for a key that the other
    /// has. A key that is named twice is locked once. The wait in `options` is for all keys together.
    /// Fails as [`acquire`](Self::acquire) does, after releasing the locks that it had taken.
    fn acquire_all(
        &self,
        keys: &[Key],
        lock: Lock,
        options: GuardOptions,
    ) -> impl Future<Output = Result<LockSet>> + Send
    where
        Self: Clone + 'static,
    {
        LockSet::acquire(Arc::new(self.clone()), keys.to_vec(), lock, options)
    }

    /// Breaks the lock on `key`, whoever holds it, and returns that holder.
    ///
    /// It looks once, so it never frees someone who locked meanwhile. Fails with
    /// [`ErrorKind::Unsupported`] if the backend has no locks, or does not know the holder's ID.
    fn force_unlock(&self, key: &Key) -> impl Future<Output = Result<Option<Holder>>> + Send {
        async move {
            if !self.capabilities().has(Capability::Locks) {
                // It may see no lock where there is one. Its own refusal to unlock says why.
                self.unlock(key, "any").await?;
                return Err(Error::unsupported(Capability::Locks).with_key(key));
            }
            let Some(holder) = self.holder(key).await? else { return Ok(None) };
            let Some(lock_id) = holder.id().filter(|id| !id.is_empty()).or(holder.store_id())
            else {
                let message = "the lock cannot be broken from here; it ends with its holder";
                return Err(Error::new(ErrorKind::Unsupported, message).with_key(key));
            };
            Ok(self.unlock(key, lock_id).await?.then_some(holder))
        }
    }
}

impl<S: StateStorage + ?Sized> StateStorageExt for S {}
