//! The objects of the `s3` backend, in place: `tofu+s3://bucket?use_lockfile=true`.
//!
//! A project is the `key` of a backend block.

mod discover;
mod keys;
mod lock_file;
mod object;
mod writer;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext};
use infrastate_storage::in_place::{Candidates, Claim, InPlace, Layout, Stored};
use infrastate_storage::{
    Capabilities, Capability, Error, Holder, Key, Limits, ListOptions, Result, StateStorage,
};
use object_store::ClientOptions;
use schemars::JsonSchema;
use serde::Deserialize;

use self::keys::Keys;
use self::writer::{WriteConfig, Writers};
use crate::remote::config_error;
use crate::remote::objects::Objects;
use crate::remote::s3::{BucketConfig, Listings};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The one project to work on. By default every key in the bucket is a project.
    key: Option<String>,
    /// The folder of the named workspaces. `env:` by default.
    workspace_key_prefix: Option<String>,
    /// True if the clients lock with an object beside the state, and false if they use no lock.
    /// Without it the states can only be read.
    use_lockfile: Option<bool>,
    /// The DynamoDB table that the clients use. With one, the states can only be read.
    dynamodb_table: Option<String>,
    #[serde(flatten)]
    writes: WriteConfig,
    #[serde(flatten)]
    bucket: BucketConfig,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        let server = url.server()?;
        let has_more = server.user.is_some() || server.password.is_some() || server.port.is_some();
        if has_more || server.path.is_some() {
            return Err(config_error(
                "a tofu+s3 URL names only the bucket; a state's key is its project, and the server \
                 and the keys go in the attributes endpoint, access_key and secret_key",
            ));
        }
        Ok(server.host.map(|bucket| ("bucket".to_owned(), bucket)).into_iter().collect())
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let keys = Keys::new(self.workspace_key_prefix, self.key)?;
        let objects = self.bucket.objects(ClientOptions::new(), Listings::Patient).await?;
        let has_table = self.dynamodb_table.is_some_and(|table| !table.is_empty());
        let locking = match self.use_lockfile {
            _ if has_table => Locking::DynamoDb,
            Some(true) => Locking::LockFile,
            Some(false) => Locking::None,
            None => Locking::Unknown,
        };
        let layout = TofuS3 {
            writers: Writers::new(self.bucket, self.writes, objects.clone())?,
            objects,
            keys,
            locking,
            limits: context.limits(),
            is_store_tested: AtomicBool::new(false),
        };
        Ok(Arc::new(InPlace::new(layout, context.limits())))
    }
}

/// How the clients lock.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Locking {
    /// They may use a DynamoDB table that we were not told of.
    Unknown,
    None,
    LockFile,
    DynamoDb,
}

#[derive(Debug)]
struct TofuS3 {
    objects: Objects,
    writers: Writers,
    keys: Keys,
    locking: Locking,
    limits: Limits,
    is_store_tested: AtomicBool,
}

#[async_trait]
impl Layout for TofuS3 {
    type LockHandle = ();

    fn capabilities(&self) -> Capabilities {
        use Capability::{AtomicPreconditions, DurableLocks, List, LockHolder, Locks, Write};
        let capabilities: &[Capability] = match self.locking {
            Locking::DynamoDb => &[List],
            Locking::Unknown => &[List, LockHolder],
            Locking::None => &[List, Write, LockHolder],
            Locking::LockFile => {
                &[List, Write, LockHolder, Locks, DurableLocks, AtomicPreconditions]
            }
        };
        capabilities.iter().copied().collect()
    }

    fn why_not(&self, capability: Capability) -> Option<&str> {
        match (self.locking, capability) {
            (Locking::DynamoDb, Capability::Write | Capability::Locks) => Some(
                "with a dynamodb_table the states are read-only, since the clients keep their lock \
                 and a digest of the state there",
            ),
            (Locking::Unknown, Capability::Write | Capability::Locks) => Some(
                "the states are read-only until the URL says how the clients lock, since a write \
                 beside a DynamoDB table blocks them all; add use_lockfile=true, or \
                 use_lockfile=false if they use no lock",
            ),
            (Locking::None, Capability::Locks) => {
                Some("use_lockfile is false, and a client without it would ignore a lock")
            }
            _ => None,
        }
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        self.keys.state(key).map(drop)
    }

    async fn load(&self, key: &Key, _: Option<Claim<'_, ()>>) -> Result<Option<Stored>> {
        Ok(self
            .get_state(&self.keys.state(key)?)
            .await?
            .filter(|stored| !stored.bytes().is_empty()))
    }

    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        _: Option<Claim<'_, ()>>,
    ) -> Result<bool> {
        let path = self.keys.state(key)?;
        let Some(bytes) = bytes else {
            return self.delete(&path, old).await.map(|()| true);
        };
        if self.put_over(&path, old, bytes.clone()).await? {
            return Ok(true);
        }
        if old.is_some() {
            return Ok(false);
        }
        // An empty object is no state to the clients, but it is in the way of creating one.
        match self.get_state(&path).await? {
            Some(empty) if empty.bytes().is_empty() => {
                self.put_over(&path, Some(&empty), bytes).await
            }
            _ => Ok(false),
        }
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<()> {
        self.create_lock_file(key, lock).await
    }

    async fn release(&self, key: &Key, lock_id: &str, _: Option<()>) -> Result<bool> {
        self.delete_lock_file(key, lock_id).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        if self.locking == Locking::DynamoDb {
            let reason = "a lock in the dynamodb_table cannot be seen";
            return Err(Error::unsupported(Capability::LockHolder).with_source(reason));
        }
        self.read_lock_file(key).await
    }

    fn discover(&self, options: &ListOptions) -> Candidates<'_> {
        self.search(options.project())
    }
}
