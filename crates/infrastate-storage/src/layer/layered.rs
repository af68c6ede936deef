//! The storage that a layer becomes.

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use infrastate_model::Lock;

use super::{Action, Layer, Proposal};
use crate::fleet::Results;
use crate::task::{Backoff, compute};
use crate::upkeep::{CheckOptions, Health, Repair, RepairOptions};
use crate::watch::Notifications;
use crate::{
    Capabilities, Document, Error, ErrorKind, HistoryOptions, Holder, Key, Limits, ListOptions,
    ListStream, LockOptions, PruneOptions, ReadOptions, RenewOptions, ResealOptions, Result,
    Revision, StateOutputs, StateStorage, WriteOptions,
};

/// The [`StateStorage`] that the [`Layer`] `L` makes of the storage inside it.
///
/// It is `Clone` if `L` is. Otherwise put it in an `Arc` to share it, or to call `with_lock`.
#[derive(Clone, Debug)]
pub struct Layered<L>(L);

impl<L: Layer> Layered<L> {
    /// The storage that sends every call through `layer`.
    pub fn new(layer: L) -> Self {
        Self(layer)
    }

    /// The layer.
    pub fn layer(&self) -> &L {
        &self.0
    }

    async fn approve(&self, proposal: &Proposal<'_>) -> Result<()> {
        self.0.check_write(proposal).await.map_err(|error| named(error, proposal.key()))
    }

    /// Runs `store` once the hook allows it, and starts again if the hook saw an outdated document.
    async fn change<T, F: Future<Output = Result<T>>>(
        &self,
        key: &Key,
        new: Option<&Bytes>,
        options: &WriteOptions,
        store: impl Fn(WriteOptions) -> F,
    ) -> Result<T> {
        let mut contention = Backoff::contention();
        loop {
            let proposal = Proposal::of_change(&self.0, key, new, options);
            self.approve(&proposal).await?;
            match store(proposal.pinned_options()?).await {
                Err(error) if proposal.is_outdated_by(&error) && contention.pause().await => {}
                result => return result,
            }
        }
    }

    /// Fails if the layer refuses to read `key`. Damage is no refusal.
    async fn check_readable(&self, key: &Key) -> Result<()> {
        if self.0.leaves_reads_alone() {
            return Ok(());
        }
        match self.0.read(key, ReadOptions::new()).await {
            Err(error) if error.kind() != ErrorKind::Damaged => Err(named(error, key)),
            _ => Ok(()),
        }
    }
}

fn named(error: Error, key: &Key) -> Error {
    if error.key().is_some() { error } else { error.with_key(key) }
}

// `get_latest_state`, `apply`, `delete` and `write_series` keep their defaults, which call the methods
// here. Those of the inner storage would go around the layer.
#[async_trait]
impl<L: Layer> StateStorage for Layered<L> {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    fn outer_layer(&self) -> Option<&dyn Layer> {
        Some(&self.0)
    }

    fn sole_tenant(&self) -> Option<&str> {
        self.0.inner().sole_tenant()
    }

    fn sole_cluster(&self) -> Option<&str> {
        self.0.inner().sole_cluster()
    }

    fn is_sealed(&self) -> bool {
        self.0.inner().is_sealed()
    }

    fn limits(&self) -> Limits {
        self.0.limits()
    }

    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        self.0.read(key, options).await
    }

    async fn write(&self, key: &Key, mut bytes: Bytes, options: WriteOptions) -> Result<Revision> {
        // The hook sees the text that would be stored. What is no text is refused further in.
        if key.is_state() && bytes.len() as u64 <= self.limits().document_size() {
            let size = bytes.len() as u64;
            let decode = move || Ok(infrastate_model::to_utf8(bytes.clone()).unwrap_or(bytes));
            bytes = compute(size, decode).await?;
        }
        let store = |options| self.0.write(key, bytes.clone(), options);
        let revision = self.change(key, Some(&bytes), &options, store).await?;
        self.0.committed(key, Some(&revision)).await;
        Ok(revision)
    }

    async fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool> {
        let existed = self.change(key, None, &options, |it| self.0.remove(key, it)).await?;
        if existed {
            self.0.committed(key, None).await;
        }
        Ok(existed)
    }

    fn list(&self, options: ListOptions) -> ListStream<'_> {
        let entries = self.0.list(options);
        if self.0.leaves_reads_alone() {
            return entries;
        }
        // A scan would take the document from the entry, and never call `read`.
        Box::pin(entries.map_ok(|mut listed| {
            listed.document = None;
            listed
        }))
    }

    async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
        self.0.history(key, options).await
    }

    async fn prune(&self, key: &Key, options: PruneOptions) -> Result<u64> {
        self.0.prune(key, options).await
    }

    async fn lock(&self, key: &Key, lock: &Lock, options: LockOptions) -> Result<()> {
        self.0.lock(key, lock, options).await
    }

    async fn renew(&self, key: &Key, lock_id: &str, options: RenewOptions) -> Result<()> {
        self.0.renew(key, lock_id, options).await
    }

    async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        self.0.unlock(key, lock_id).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        self.0.holder(key).await
    }

    fn notifications(&self) -> Option<Notifications> {
        self.0.notifications()
    }

    async fn reseal(&self, options: ResealOptions) -> Result<u64> {
        self.0.reseal(options).await
    }

    async fn read_outputs(&self, key: &Key) -> Result<Option<StateOutputs>> {
        if self.0.leaves_reads_alone() {
            return self.0.inner().read_outputs(key).await;
        }
        StateOutputs::of_document(key, self.0.read(key, ReadOptions::new()).await?).await
    }

    fn check(&self, options: CheckOptions) -> Results<'_, Health> {
        let results = self.0.check(options);
        if self.0.leaves_reads_alone() {
            return results;
        }
        // Reads wait for the check's end: it may hold the only connection while it is not polled.
        let results = stream::once(results.collect::<Vec<_>>()).flat_map(stream::iter);
        Box::pin(results.and_then(move |health: Health| async move {
            if let Some(key) = health.key() {
                self.check_readable(key).await?;
            }
            Ok(health)
        }))
    }

    async fn check_current(&self, key: &Key) -> Result<()> {
        self.0.check_current(key).await
    }

    async fn repair(&self, key: &Key, options: RepairOptions) -> Result<Repair> {
        self.check_readable(key).await?;
        if options.is_dry_run() {
            return self.0.repair(key, options).await;
        }
        let caller = WriteOptions::new();
        let caller = options.lock_id().into_iter().fold(caller, WriteOptions::with_lock_id);
        let caller = options.operator().into_iter().fold(caller, WriteOptions::with_operator);
        self.approve(&Proposal::new(&self.0, key, Action::Repair, None, &caller)).await?;
        let repair = self.0.repair(key, options).await?;
        if repair.rebuilds_head {
            let newest = self.0.history(key, HistoryOptions::new().with_limit(1)).await;
            let newest = newest.ok().and_then(|mut kept| kept.pop()).or(repair.current.clone());
            self.0.committed(key, newest.as_ref().filter(|it| !it.is_removal())).await;
        }
        Ok(repair)
    }
}
