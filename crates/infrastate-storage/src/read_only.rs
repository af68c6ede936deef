//! A storage that refuses every change.

use async_trait::async_trait;
use infrastate_model::Lock;

use crate::forward::Holds;
use crate::layer::{Layer, Layered, Proposal};
use crate::{
    Capabilities, Capability, Error, ErrorKind, Key, LockOptions, PruneOptions, RenewOptions,
    ResealOptions, Result, StateStorage,
};

/// Wraps a storage so that writing, removing, pruning, repairing and locking fail with
/// [`ErrorKind::ReadOnly`].
#[derive(Clone, Debug)]
pub struct ReadOnly<S>(Layered<Refusing<S>>);

impl<S: StateStorage> ReadOnly<S> {
    /// The read-only view of `storage`.
    pub fn new(storage: S) -> Self {
        Self(Layered::new(Refusing(storage)))
    }
}

impl<S: StateStorage> Holds for ReadOnly<S> {
    fn held(&self) -> &(impl StateStorage + ?Sized) {
        &self.0
    }
}

#[derive(Clone, Debug)]
struct Refusing<S>(S);

fn refusal() -> Error {
    Error::new(ErrorKind::ReadOnly, "the storage was opened read-only")
}

#[async_trait]
impl<S: StateStorage> Layer for Refusing<S> {
    fn inner(&self) -> &dyn StateStorage {
        &self.0
    }

    fn leaves_reads_alone(&self) -> bool {
        true
    }

    fn capabilities(&self) -> Capabilities {
        [Capability::Write, Capability::Locks, Capability::DurableLocks, Capability::Leases]
            .into_iter()
            .fold(self.0.capabilities(), Capabilities::without)
    }

    async fn check_write(&self, _: &Proposal<'_>) -> Result<()> {
        Err(refusal())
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

    async fn reseal(&self, _: ResealOptions) -> Result<u64> {
        Err(refusal())
    }
}
