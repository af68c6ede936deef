//! The workspaces of the `remote` backend and the `cloud` block, through the Terraform Enterprise
//! API: `tofu+tfe://app.terraform.io`.
//!
//! A project is an organization, and a stack is a workspace.

mod cli_config;
mod config;
mod locks;
mod service;
mod token;
mod versions;
mod workspaces;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::in_place::{Candidates, Claim, KeptVersion, Layout, Stored};
use infrastate_storage::{Capabilities, Capability, Holder, Key, Limits, ListOptions, Result};

pub(crate) use self::config::Config;
use self::locks::Taken;
use self::service::Service;
use self::workspaces::Selection;

#[derive(Debug)]
struct TofuTfe {
    service: Service,
    selection: Selection,
    limits: Limits,
}

#[async_trait]
impl Layout for TofuTfe {
    type LockHandle = Taken;

    fn capabilities(&self) -> Capabilities {
        use Capability::{
            AtomicPreconditions, DurableLocks, List, LockHolder, Locks, NativeHistory, Write,
        };
        // No fencing: the service checks that the writer's user holds the lock, not which lock.
        [List, Write, Locks, LockHolder, DurableLocks, AtomicPreconditions, NativeHistory]
            .into_iter()
            .collect()
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        self.selection.workspace_name(key).map(drop)
    }

    async fn load(&self, key: &Key, _: Option<Claim<'_, Taken>>) -> Result<Option<Stored>> {
        self.current_state(key).await
    }

    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        claim: Option<Claim<'_, Taken>>,
    ) -> Result<bool> {
        let (Some(workspace), Some(claim)) = (self.workspace(key).await?, claim) else {
            return Ok(false);
        };
        let (lock_id, taken) = (claim.lock_id(), claim.handle());
        if !workspace.is_locked_by(lock_id, taken.as_deref()) {
            return Ok(false);
        }
        match bytes {
            Some(bytes) => self.add_version(&workspace, old, bytes).await?,
            None => self.delete_under_lock(key, &workspace).await?,
        }
        Ok(true)
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<Taken> {
        self.take_lock(key, lock).await
    }

    async fn release(&self, key: &Key, lock_id: &str, taken: Option<Taken>) -> Result<bool> {
        self.end_lock(key, lock_id, taken).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        Ok(self.workspace(key).await?.and_then(|workspace| workspace.holder()))
    }

    async fn confirm(&self, key: &Key, claim: Claim<'_, Taken>) -> Result<bool> {
        let (lock_id, taken) = (claim.lock_id(), claim.handle());
        Ok(self.workspace(key).await?.is_some_and(|it| it.is_locked_by(lock_id, taken.as_deref())))
    }

    fn discover(&self, options: &ListOptions) -> Candidates<'_> {
        self.candidates(options.project().map(str::to_owned))
    }

    async fn versions(&self, key: &Key) -> Result<Vec<KeptVersion>> {
        self.list_versions(key).await
    }

    async fn load_version(
        &self,
        _: &Key,
        version: &KeptVersion,
        _: Option<u64>,
    ) -> Result<Option<Stored>> {
        self.state_of_version(version.id()).await
    }
}
