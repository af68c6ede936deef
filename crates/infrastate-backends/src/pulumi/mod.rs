//! Pulumi's self-managed backends, in place: `pulumi+file:///DIR` and `pulumi+s3://BUCKET/PREFIX`.
//!
//! They read, list and lock. The only files that they create or delete are locks.

pub(crate) mod disk;
mod history;
mod locks;
pub(crate) mod s3;
mod stacks;
mod store;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::in_place::{Candidates, Claim, InPlace, KeptVersion, Layout, Stored};
use infrastate_storage::{
    Capabilities, Capability, Error, Holder, Key, Limits, ListOptions, Result, StateStorage,
};

use self::store::Store;
use crate::names::{is_segment, refuse_unless};

fn open(store: impl Store, limits: Limits) -> Arc<dyn StateStorage> {
    let layout = Pulumi { store: Box::new(store), limits, has_projects: AtomicBool::new(false) };
    Arc::new(InPlace::new(layout, limits))
}

#[derive(Debug)]
struct Pulumi {
    store: Box<dyn Store>,
    limits: Limits,
    /// Once true it stays so, since Pulumi upgrades a layout and never goes back.
    has_projects: AtomicBool,
}

#[async_trait]
impl Layout for Pulumi {
    type LockHandle = ();

    fn capabilities(&self) -> Capabilities {
        use Capability::{DurableLocks, List, LockHolder, Locks, NativeHistory};
        [List, Locks, LockHolder, DurableLocks, NativeHistory].into_iter().collect()
    }

    fn why_not(&self, capability: Capability) -> Option<&str> {
        (capability == Capability::Write).then_some(
            "only Pulumi changes its checkpoints; use `pulumi state` or `pulumi stack import`",
        )
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        let (project, stack) = (key.query().project(), key.query().stack());
        let is_name = |name: &str| is_segment(name) && !name.contains(['\\', ':']);
        refuse_unless(
            (project == stacks::NO_PROJECT || is_name(project)) && is_name(stack),
            "a Pulumi project or stack is one name, with no organization, slash, colon or control \
             character",
        )
    }

    async fn load(&self, key: &Key, _: Option<Claim<'_, ()>>) -> Result<Option<Stored>> {
        self.load_stack(key).await
    }

    async fn replace(
        &self,
        _: &Key,
        _: Option<&Stored>,
        _: Option<Bytes>,
        _: Option<Claim<'_, ()>>,
    ) -> Result<bool> {
        Err(Error::unsupported(Capability::Write))
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<()> {
        self.take_lock(key, lock).await
    }

    async fn release(&self, key: &Key, lock_id: &str, _: Option<()>) -> Result<bool> {
        self.release_lock(key, lock_id).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        Ok(self.locks(&self.place(key).await?).await?.into_iter().next().map(|it| it.holder))
    }

    async fn confirm(&self, key: &Key, claim: Claim<'_, ()>) -> Result<bool> {
        let locks = self.locks(&self.place(key).await?).await?;
        Ok(locks.iter().any(|it| it.holder.has_id(claim.lock_id())))
    }

    fn discover(&self, options: &ListOptions) -> Candidates<'_> {
        self.search(options.project().map(str::to_owned))
    }

    async fn versions(&self, key: &Key) -> Result<Vec<KeptVersion>> {
        self.updates(key).await
    }

    async fn load_version(
        &self,
        key: &Key,
        version: &KeptVersion,
        _: Option<u64>,
    ) -> Result<Option<Stored>> {
        self.load_update(key, version.id()).await
    }
}
