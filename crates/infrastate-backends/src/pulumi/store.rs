//! The files under a backend's `.pulumi`, wherever they are kept.

use std::fmt::Debug;

use async_trait::async_trait;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use infrastate_storage::Result;

/// The folder in which Pulumi keeps everything.
pub(super) const ROOT: &str = ".pulumi";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct File {
    pub(super) name: String,
    pub(super) size: u64,
    pub(super) time: DateTime<Utc>,
}

/// What is directly in a folder. One that does not exist has nothing.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) files: Vec<File>,
    pub(super) folders: Vec<String>,
}

/// Paths start below [`ROOT`], and have a `/` between their parts.
#[async_trait]
pub(super) trait Store: Debug + Send + Sync + 'static {
    /// Called if it has neither `meta.yaml` nor a stack. It fails if the address is then a wrong one.
    fn check_empty(&self) -> Result<()> {
        Ok(())
    }

    async fn list(&self, folder: &str) -> Result<Listing>;

    /// The files of `folder` whose name is `start` and then one of `endings`.
    async fn find(&self, folder: &str, start: &str, endings: &[&str]) -> Result<Vec<File>>;

    /// Fails with `TooLarge` past `limit`.
    async fn get(&self, path: &str, limit: u64) -> Result<Option<Bytes>>;

    /// Nobody sees the file before it is whole.
    async fn create(&self, path: &str, bytes: Bytes) -> Result<()>;

    async fn delete(&self, path: &str) -> Result<()>;
}
