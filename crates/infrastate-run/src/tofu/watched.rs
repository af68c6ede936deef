//! What a client did to its state, seen from the storage's side.
//!
//! The client reports a refusal as a bare status code, and gives a wrong password the title of a held
//! lock. It may also end without unlocking.

use std::sync::Arc;

use infrastate_model::Lock;
use infrastate_storage::fleet::Results;
use infrastate_storage::upkeep::{CheckOptions, Health, Repair, RepairOptions};
use infrastate_storage::{
    Bytes, Capabilities, Document, Error, HistoryOptions, Holder, Key, Limits, ListOptions,
    ListStream, LockOptions, PruneOptions, ReadOptions, RenewOptions, ResealOptions, Result,
    Revision, StateOutputs, StateStorage, Version, WriteOptions, async_trait,
};
use tokio::sync::Mutex;

#[derive(Debug)]
pub(super) struct Watched {
    storage: Arc<dyn StateStorage>,
    /// Held for the length of each call, so that whoever takes it has seen the last call end.
    seen: Mutex<Seen>,
}

#[derive(Debug, Default)]
pub(super) struct Seen {
    /// The version that the client last read, if there was a state.
    pub(super) version: Option<Version>,
    /// Why the storage last refused, unless the same call succeeded later.
    pub(super) refusal: Option<Refusal>,
    /// The ID of a lock that the client may still hold.
    lock_id: Option<String>,
}

#[derive(Debug)]
pub(super) struct Refusal {
    call: &'static str,
    pub(super) message: String,
    pub(super) holder: Option<Holder>,
}

impl Seen {
    fn note<T>(&mut self, call: &'static str, result: Result<T>) -> Result<T> {
        let is_same_call = self.refusal.as_ref().map(|refusal| refusal.call == call);
        match &result {
            Ok(_) if is_same_call == Some(true) => self.refusal = None,
            Err(error) if is_same_call != Some(false) => {
                let holder = Error::holder(error).cloned();
                self.refusal = Some(Refusal { call, message: error.to_string(), holder });
            }
            _ => {}
        }
        result
    }
}

impl Watched {
    pub(super) fn new(storage: Arc<dyn StateStorage>) -> Self {
        Self { storage, seen: Mutex::default() }
    }

    /// Releases a lock that the client left. Call it once the client can no longer reach the storage.
    pub(super) async fn finish(&self, key: &Key) -> Seen {
        let mut seen = std::mem::take(&mut *self.seen.lock().await);
        if let Some(lock_id) = seen.lock_id.take()
            && let Err(error) = self.storage.unlock(key, &lock_id).await
            && error.holder().is_none()
        {
            tracing::warn!("cannot release the lock {lock_id:?}: {error}");
        }
        seen
    }
}

#[async_trait]
impl StateStorage for Watched {
    fn capabilities(&self) -> Capabilities {
        self.storage.capabilities()
    }

    fn limits(&self) -> Limits {
        self.storage.limits()
    }

    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        let mut seen = self.seen.lock().await;
        let document = seen.note("read", self.storage.read(key, options).await)?;
        seen.version = document.as_ref().map(|document| document.version().clone());
        Ok(document)
    }

    async fn write(&self, key: &Key, bytes: Bytes, options: WriteOptions) -> Result<Revision> {
        let mut seen = self.seen.lock().await;
        seen.note("write", self.storage.write(key, bytes, options).await)
    }

    async fn lock(&self, key: &Key, lock: &Lock, options: LockOptions) -> Result<()> {
        let mut seen = self.seen.lock().await;
        let locked = self.storage.lock(key, lock, options).await;
        // After any other failure the lock may have been taken all the same.
        if locked.as_ref().err().and_then(Error::holder).is_none() {
            seen.lock_id = Some(lock.id().to_owned());
        }
        seen.note("lock", locked)
    }

    async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        let mut seen = self.seen.lock().await;
        let was_held = seen.note("unlock", self.storage.unlock(key, lock_id).await)?;
        seen.lock_id.take_if(|held| held == lock_id);
        Ok(was_held)
    }

    async fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool> {
        self.storage.remove(key, options).await
    }

    fn list(&self, options: ListOptions) -> ListStream<'_> {
        self.storage.list(options)
    }

    async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
        self.storage.history(key, options).await
    }

    async fn prune(&self, key: &Key, options: PruneOptions) -> Result<u64> {
        self.storage.prune(key, options).await
    }

    async fn reseal(&self, options: ResealOptions) -> Result<u64> {
        self.storage.reseal(options).await
    }

    async fn read_outputs(&self, key: &Key) -> Result<Option<StateOutputs>> {
        self.storage.read_outputs(key).await
    }

    fn check(&self, options: CheckOptions) -> Results<'_, Health> {
        self.storage.check(options)
    }

    async fn repair(&self, key: &Key, options: RepairOptions) -> Result<Repair> {
        self.storage.repair(key, options).await
    }

    async fn renew(&self, key: &Key, lock_id: &str, options: RenewOptions) -> Result<()> {
        self.storage.renew(key, lock_id, options).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        self.storage.holder(key).await
    }
}
