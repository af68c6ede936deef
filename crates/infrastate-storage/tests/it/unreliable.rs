//! A storage that goes wrong at a chosen call.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use infrastate_model::Lock;
use infrastate_storage::{
    Bytes, Capabilities, Capability, Document, Engine, Error, ErrorKind, HistoryOptions, Holder,
    Key, Limits, ListOptions, ListStream, LockOptions, PruneOptions, ReadOptions, RenewOptions,
    ResealOptions, Result, Revision, StateStorage, WriteOptions, async_trait,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// The call fails and does nothing.
    Refused,
    /// The call is made, and its answer is lost.
    Unanswered,
    /// The process is killed: neither this call nor a later one is made.
    Killed,
    /// Every write stores other bytes than it was given.
    Garbled,
}

#[derive(Clone, Debug)]
pub(crate) struct Unreliable {
    pub(crate) inner: Engine,
    /// Shared between the sides of a copy.
    pub(crate) calls: Arc<AtomicUsize>,
    pub(crate) fault: Option<(usize, Fault)>,
    pub(crate) lacks: &'static [Capability],
}

impl Unreliable {
    pub(crate) fn new(inner: &Engine, lacks: &'static [Capability]) -> Self {
        Self { inner: inner.clone(), calls: Arc::default(), fault: None, lacks }
    }

    async fn call<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let number = self.calls.fetch_add(1, Ordering::SeqCst);
        let kind = match self.fault {
            Some((at, Fault::Refused)) if number == at => ErrorKind::Other,
            Some((at, Fault::Killed)) if number >= at => ErrorKind::Other,
            Some((at, Fault::Unanswered)) if number == at => {
                call.await.ok();
                ErrorKind::OutcomeUnknown
            }
            _ => return call.await,
        };
        Err(Error::new(kind, "injected"))
    }
}

#[async_trait]
impl StateStorage for Unreliable {
    fn capabilities(&self) -> Capabilities {
        self.lacks.iter().copied().fold(self.inner.capabilities(), Capabilities::without)
    }

    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        self.call(self.inner.read(key, options)).await
    }

    async fn write(&self, key: &Key, mut bytes: Bytes, options: WriteOptions) -> Result<Revision> {
        if matches!(self.fault, Some((_, Fault::Garbled))) {
            bytes = [&bytes[..], b"\n"].concat().into();
        }
        self.call(self.inner.write(key, bytes, options)).await
    }

    async fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool> {
        self.call(self.inner.remove(key, options)).await
    }

    fn list(&self, options: ListOptions) -> ListStream<'_> {
        self.inner.list(options)
    }

    async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
        self.capabilities().require(Capability::History)?;
        self.call(self.inner.history(key, options)).await
    }

    async fn prune(&self, key: &Key, options: PruneOptions) -> Result<u64> {
        self.call(self.inner.prune(key, options)).await
    }

    async fn lock(&self, key: &Key, lock: &Lock, options: LockOptions) -> Result<()> {
        if options.lease().is_some() {
            self.capabilities().require(Capability::Leases)?;
        }
        self.call(self.inner.lock(key, lock, options)).await
    }

    fn limits(&self) -> Limits {
        self.inner.limits()
    }

    async fn reseal(&self, options: ResealOptions) -> Result<u64> {
        self.inner.reseal(options).await
    }

    async fn renew(&self, key: &Key, lock_id: &str, options: RenewOptions) -> Result<()> {
        self.call(self.inner.renew(key, lock_id, options)).await
    }

    async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        self.call(self.inner.unlock(key, lock_id)).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        self.call(self.inner.holder(key)).await
    }
}
