//! A [`StateStorage`] over a layout that OpenTofu and Terraform own.
//!
//! A [`Layout`] reads, replaces and locks native objects. [`InPlace`] adds all that is the same for
//! every store: refusals, the write rules, a brief lock around an unlocked write, repeatable
//! locking and unlocking, a concurrent listing, and revision numbers for the store's own versions.
//!
//! A version is a hash of the content, since not every store has a token of its own.
//!
//! # Write a layout
//!
//! 1. Map keys to places in [`Layout::check_names`], and read and replace one place in
//!    [`Layout::load`] and [`Layout::replace`]. Store the bytes as they are.
//! 2. Take the same lock as tofu does in [`Layout::acquire`], [`Layout::release`] and
//!    [`Layout::holder`].
//! 3. Declare what the store can do in [`Layout::capabilities`], and call [`InPlace::new`].
//! 4. Run `conformance::StorageKit::for_layout` on the result.
//!
//! A layout needs no retries. Return [`ErrorKind::Unavailable`] for a request that changed nothing and
//! may work later, and [`InPlace`] repeats it. The repository's `examples/in_place_backend.rs` is a
//! whole layout in under 100 lines.

mod history;
mod layout;
mod locks;
mod read;
mod slots;
mod versions;
mod write;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::Lock;
use tracing::Instrument;

pub use self::layout::{Candidate, Candidates, Claim, Layout, Stored};
pub use self::locks::BRIEF_OPERATION;
use self::slots::Slots;
pub use self::versions::KeptVersion;
use crate::rules::{self, Change, Draft};
use crate::task::joined;
use crate::{
    Capabilities, Capability, Document, Error, ErrorKind, HistoryOptions, Holder, Key, Limits,
    ListOptions, ListStream, LockOptions, PruneOptions, ReadOptions, RenewOptions, ResealOptions,
    Result, Revision, StateStorage, Version, WriteOptions,
};

/// The storage over the layout `L`.
pub struct InPlace<L: Layout>(Arc<Shared<L>>);

struct Shared<L: Layout> {
    layout: L,
    limits: Limits,
    slots: Slots<L::LockHandle>,
}

impl<L: Layout> InPlace<L> {
    /// The storage over `layout`, which must itself keep to `limits` as it loads.
    pub fn new(layout: L, limits: Limits) -> Self {
        Self(Arc::new(Shared { layout, limits, slots: Slots::new() }))
    }

    #[cfg(feature = "conformance")]
    pub(crate) fn layout(&self) -> &L {
        &self.0.layout
    }

    /// Runs `work` to its end even if the caller gives up, so that no native lock is left behind.
    async fn detached<T, F>(
        &self,
        key: &Key,
        work: impl FnOnce(Arc<Shared<L>>, Key) -> F,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let task = tokio::spawn(work(self.0.clone(), key.clone()).in_current_span());
        joined(task).await.map_err(|error| error.with_key(key))
    }
}

impl<L: Layout> Shared<L> {
    fn has(&self, capability: Capability) -> bool {
        self.layout.capabilities().has(capability)
    }

    /// Whether locks are a server's, which does not tell who holds one.
    fn cannot_be_asked(&self) -> bool {
        self.has(Capability::DurableLocks) && !self.has(Capability::LockHolder)
    }

    fn refusal(&self, capability: Capability) -> Error {
        let refusal = Error::unsupported(capability);
        match self.layout.why_not(capability) {
            Some(reason) => refusal.with_source(reason),
            None => refusal,
        }
    }

    /// Checks `key`, and that each capability is there if it is needed.
    fn admit(&self, key: &Key, needs: &[(Capability, bool)]) -> Result<()> {
        if let Some(capability) = self.layout.capabilities().lacked_for(key) {
            return Err(self.refusal(capability).with_key(key));
        }
        match needs.iter().find(|(capability, is_needed)| *is_needed && !self.has(*capability)) {
            Some((capability, _)) => Err(self.refusal(*capability)),
            None => self.layout.check_names(key),
        }
        .map_err(|error| error.with_key(key))
    }

    fn admit_change(&self, key: &Key, options: &WriteOptions) -> Result<()> {
        self.admit(
            key,
            &[(Capability::Write, true), (Capability::Locks, options.lock_id().is_some())],
        )
    }
}

impl<L: Layout> fmt::Debug for InPlace<L> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.layout.fmt(formatter)
    }
}

#[async_trait]
impl<L: Layout> StateStorage for InPlace<L> {
    fn capabilities(&self) -> Capabilities {
        self.0.layout.capabilities()
    }

    fn limits(&self) -> Limits {
        self.0.limits
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn read(&self, key: &Key, options: ReadOptions) -> Result<Option<Document>> {
        let has_history = self.0.has(Capability::NativeHistory);
        self.0
            .admit(key, &[(Capability::History, options.revision().is_some() && !has_history)])?;
        match options.revision() {
            Some(number) => self.0.read_revision(key, number).await,
            None => self.0.read(key).await,
        }
        .map_err(|error| error.with_key(key))
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key, size = bytes.len()))]
    async fn write(&self, key: &Key, bytes: Bytes, options: WriteOptions) -> Result<Revision> {
        self.0.admit_change(key, &options)?;
        let draft = Draft::new(key, bytes, self.0.limits).await?;
        let revision = draft.revision(Version::new(draft.checksum()));
        self.detached(key, |shared, key| async move {
            shared.change(&key, Change::Write(&draft), options).await
        })
        .await?;
        Ok(revision)
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn remove(&self, key: &Key, options: WriteOptions) -> Result<bool> {
        self.0.admit_change(key, &options)?;
        self.detached(key, |shared, key| async move {
            shared.change(&key, Change::Remove, options).await
        })
        .await
    }

    fn list(&self, options: ListOptions) -> ListStream<'_> {
        read::list(&self.0, options)
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn history(&self, key: &Key, options: HistoryOptions) -> Result<Vec<Revision>> {
        self.0.admit(key, &[(Capability::History, !self.0.has(Capability::NativeHistory))])?;
        self.0.history(key, options).await.map_err(|error| error.with_key(key))
    }

    async fn prune(&self, key: &Key, _: PruneOptions) -> Result<u64> {
        let refusal = match self.0.has(Capability::NativeHistory) {
            true => Error::new(
                ErrorKind::Unsupported,
                "this backend cannot prune; the store deletes old versions by its own rules, such \
                 as a bucket's lifecycle",
            ),
            false => self.0.refusal(Capability::History),
        };
        Err(refusal.with_key(key))
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn lock(&self, key: &Key, lock: &Lock, options: LockOptions) -> Result<()> {
        let needs = [(Capability::Locks, true), (Capability::Leases, options.lease().is_some())];
        self.0.admit(key, &needs)?;
        rules::check_lock(key, lock, self.0.limits)?;
        let lock = lock.clone();
        self.detached(key, |shared, key| async move { shared.lock(&key, lock).await }).await
    }

    async fn reseal(&self, _: ResealOptions) -> Result<u64> {
        Err(Error::new(ErrorKind::Unsupported, "this backend does not support sealing"))
    }

    async fn renew(&self, key: &Key, _: &str, _: RenewOptions) -> Result<()> {
        Err(self.0.refusal(Capability::Leases).with_key(key))
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        self.0.admit(key, &[(Capability::Locks, true)])?;
        if lock_id.is_empty() {
            return Err(Error::new(ErrorKind::InvalidInput, "a lock needs an ID").with_key(key));
        }
        let lock_id = lock_id.to_owned();
        self.detached(key, |shared, key| async move { shared.unlock(&key, &lock_id).await }).await
    }

    #[tracing::instrument(level = "debug", skip_all, fields(%key))]
    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        self.0.admit(key, &[])?;
        self.detached(key, |shared, key| async move { shared.holder(&key).await }).await
    }
}
