//! A storage that refuses every change.

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::{Lock, State, StateQuery};

use crate::fleet::Results;
use crate::upkeep::{CheckOptions, Health, Repair, RepairOptions};
use crate::{
    Capabilities, Capability, Document, Error, ErrorKind, HistoryOptions, Holder, Key, Limits,
    ListOptions, ListStream, LockOptions, PruneOptions, ReadOptions, RenewOptions, ResealOptions,
    Result, Revision, StateOutputs, StateStorage, WriteOptions,
};

/// Wraps a storage so that writing, removing, pruning and locking fail with
/// [`ErrorKind::ReadOnly`].
#[derive(Clone, Debug)]
pub struct ReadOnly<S>(S);

impl<S: StateStorage> ReadOnly<S> {
    /// The read-only view of `storage`.
    pub fn new(storage: S) -> Self {
        Self(storage)
    }
}

fn refusal() -> Error {
    Error::new(ErrorKind::ReadOnly, "the storage was opened read-only")
}

#[async_trait]
impl<S: StateStorage> StateStorage for ReadOnly<S> {
    fn capabilities(&self) -> Capabilities {
        [Capability::Write, Capability::Locks, Capability::DurableLocks, Capability::Leases]
            .into_iter()
            .fold(self.0.capabilities(), Capabilities::without)
    }

    fn limits(&self) -> Limits {
        self.0.limits()
    }

    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        self.0.read(key, options).await
    }

    async fn write(&self, key: &Key, _: Bytes, _: WriteOptions) -> Result<Revision> {
        Err(refusal().with_key(key))
    }

    async fn remove(&self, key: &Key, _: WriteOptions) -> Result<bool> {
        Err(refusal().with_key(key))
    }

    fn list(&self, options: ListOptions) -> ListStream<'_> {
        self.0.list(options)
    }

    async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
        self.0.history(key, options).await
    }

    async fn prune(&self, key: &Key, _: PruneOptions) -> Result<u64> {
        Err(refusal().with_key(key))
    }

    async fn lock(&self, key: &Key, _: &Lock, _: LockOptions) -> Result<()> {
        Err(refusal().with_key(key))
    }

    async fn renew(&self, key: &Key, _: &str, _: RenewOptions) -> Result<()> {
        Err(refusal().with_key(key))
    }

    async fn unlock(&self, key: &Key, _: &str) -> Result<bool> {
        Err(refusal().with_key(key))
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        self.0.holder(key).await
    }

    async fn reseal(&self, _: ResealOptions) -> Result<u64> {
        Err(refusal())
    }

    async fn read_outputs(&self, key: &Key) -> Result<Option<StateOutputs>> {
        self.0.read_outputs(key).await
    }

    fn check(&self, options: CheckOptions) -> Results<'_, Health> {
        self.0.check(options)
    }

    async fn check_current(&self, key: &Key) -> Result<()> {
        self.0.check_current(key).await
    }

    async fn repair(&self, key: &Key, options: RepairOptions) -> Result<Repair> {
        if !options.is_dry_run() {
            return Err(refusal().with_key(key));
        }
        self.0.repair(key, options).await
    }

    async fn get_latest_state(&self, query: &StateQuery) -> Result<Option<State>> {
        self.0.get_latest_state(query).await
    }
}
