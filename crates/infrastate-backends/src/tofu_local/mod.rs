//! The state files of the `local` backend, in place: `tofu+local:///root`.
//!
//! A project is a directory under the root, or `.` for the root itself. Writing needs the lock that
//! the clients take, so it is there on Linux only.

mod access;
mod discover;
mod place;
mod range_lock;
mod read;
mod write;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext};
use infrastate_storage::in_place::{Candidates, Claim, InPlace, Layout, Stored};
use infrastate_storage::task::blocking;
use infrastate_storage::{
    Capabilities, Capability, Error, ErrorKind, Holder, Key, Limits, ListOptions, Result,
    StateStorage,
};
use schemars::JsonSchema;
use serde::Deserialize;

use self::place::Tree;
use self::write::LockedFile;
use crate::private_fs;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The directory that holds the projects. It must exist.
    root: PathBuf,
    /// The default workspace's state file, from a project's directory. `terraform.tfstate` by
    /// default.
    path: Option<PathBuf>,
    /// The directory of the other workspaces, from a project's directory. `terraform.tfstate.d` by
    /// default.
    workspace_dir: Option<PathBuf>,
    /// Follow symbolic links below the root, as the clients do. Off by default, so that a name
    /// cannot lead out of the root.
    #[serde(default)]
    follow_links: bool,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        Ok(url.path()?.map(|root| ("root".to_owned(), root)).into_iter().collect())
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let root = private_fs::absolute(&self.root)?;
        let tree =
            blocking(move || Tree::new(root, self.path, self.workspace_dir, self.follow_links))
                .await?;
        let layout = TofuLocal { tree: Arc::new(tree), limits: context.limits() };
        Ok(Arc::new(InPlace::new(layout, context.limits())))
    }
}

#[derive(Debug)]
struct TofuLocal {
    tree: Arc<Tree>,
    limits: Limits,
}

fn locked_file(claim: Option<Claim<'_, Arc<LockedFile>>>) -> Result<Arc<LockedFile>> {
    let file = claim.and_then(|claim| claim.handle().cloned());
    file.ok_or_else(|| Error::new(ErrorKind::LockNotHeld, "the state file is not locked"))
}

#[async_trait]
impl Layout for TofuLocal {
    type LockHandle = Arc<LockedFile>;

    fn capabilities(&self) -> Capabilities {
        use Capability::{AtomicPreconditions, Fencing, List, LockHolder, Locks, Write};
        if range_lock::IS_AVAILABLE {
            [Write, List, Locks, LockHolder, Fencing, AtomicPreconditions].into_iter().collect()
        } else {
            Capabilities::new().with(List)
        }
    }

    fn why_not(&self, capability: Capability) -> Option<&str> {
        matches!(capability, Capability::Write | Capability::Locks)
            .then_some("the lock that keeps the clients out can be taken only on Linux")
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        self.tree.place(key).map(drop)
    }

    async fn load(
        &self,
        key: &Key,
        claim: Option<Claim<'_, Self::LockHandle>>,
    ) -> Result<Option<Stored>> {
        let (place, limits, is_holder) = (self.tree.place(key)?, self.limits, claim.is_some());
        blocking(move || read::load(&place, limits, is_holder)).await
    }

    async fn replace(
        &self,
        _: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        claim: Option<Claim<'_, Self::LockHandle>>,
    ) -> Result<bool> {
        let (file, old) = (locked_file(claim)?, old.cloned());
        blocking(move || file.replace(old.as_ref(), bytes.as_deref())).await
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<Self::LockHandle> {
        let (place, limits) = (self.tree.place(key)?, self.limits);
        let (key, lock) = (key.clone(), lock.clone());
        blocking(move || LockedFile::take(&key, place, &lock, limits).map(Arc::new)).await
    }

    async fn release(&self, _: &Key, _: &str, handle: Option<Self::LockHandle>) -> Result<bool> {
        blocking(move || Ok(handle.is_some_and(|file| file.is_in_place()))).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        let (place, limits) = (self.tree.place(key)?, self.limits);
        blocking(move || read::holder(&place, limits)).await
    }

    async fn confirm(&self, _: &Key, claim: Claim<'_, Self::LockHandle>) -> Result<bool> {
        let file = locked_file(Some(claim))?;
        blocking(move || Ok(file.is_in_place())).await
    }

    fn discover(&self, options: &ListOptions) -> Candidates<'_> {
        discover::walk(self.tree.clone(), options.project())
    }
}
