//! The objects of the `s3` backend, in place: `tofu+s3://bucket?use_lockfile=true`.
//!
//! A project is the `key` of a backend block.

mod bucket;
mod discover;
mod headers;
mod keys;
mod listing;
mod lock_file;
mod locks;
mod object;
mod table;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext};
use infrastate_storage::in_place::{Candidates, Claim, InPlace, KeptVersion, Layout, Stored};
use infrastate_storage::{
    Capabilities, Capability, Holder, Key, Limits, ListOptions, Result, StateStorage,
};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::bucket::Bucket;
pub(crate) use self::headers::Headers;
use self::keys::Keys;
#[cfg(feature = "pulumi")]
pub(crate) use self::object::TO_READ;
use self::table::Table;
use crate::remote::aws::BucketConfig;
use crate::remote::config_error;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The one project to work on. By default every key in the bucket is a project.
    key: Option<String>,
    /// The folder of the named workspaces. `env:` by default.
    workspace_key_prefix: Option<String>,
    /// Whether the clients lock with an object beside the state. Without it or `dynamodb_table` the
    /// states can only be read.
    use_lockfile: Option<bool>,
    /// The DynamoDB table in which the clients keep their locks and each state's digest.
    dynamodb_table: Option<String>,
    /// The URL of DynamoDB. By default `$AWS_ENDPOINT_URL_DYNAMODB` or `$AWS_ENDPOINT_URL`.
    dynamodb_endpoint: Option<String>,
    #[serde(flatten)]
    headers: Headers,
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
        let headers = self.headers.checked()?;
        let (mut aws, url) = self.bucket.connect().await?;
        aws.endpoints.set("dynamodb", self.dynamodb_endpoint);
        let (name, sends_checksum) = (self.bucket.bucket, !self.bucket.skip_s3_checksum);
        let bucket = Arc::new(Bucket { aws, name, url, sends_checksum, headers });
        let table = self.dynamodb_table.filter(|name| !name.is_empty());
        let locking = match self.use_lockfile {
            Some(true) => Locking::LockFile,
            _ if table.is_some() => Locking::Table,
            Some(false) => Locking::None,
            None => Locking::Unknown,
        };
        let layout = TofuS3 {
            table: table.map(|name| Table { bucket: bucket.clone(), name }),
            bucket,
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
    /// With the table too, if there is one.
    LockFile,
    Table,
}

#[derive(Debug)]
struct TofuS3 {
    bucket: Arc<Bucket>,
    table: Option<Table>,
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
            Locking::Unknown => &[List, LockHolder],
            Locking::None => &[List, Write, LockHolder],
            Locking::LockFile | Locking::Table => {
                &[List, Write, LockHolder, Locks, DurableLocks, AtomicPreconditions]
            }
        };
        capabilities.iter().copied().chain([Capability::NativeHistory]).collect()
    }

    fn why_not(&self, capability: Capability) -> Option<&str> {
        match (self.locking, capability) {
            (Locking::Unknown, Capability::Write | Capability::Locks) => Some(
                "the states are read-only until the URL says how the clients lock, since a write \
                 beside a DynamoDB table blocks them all; add use_lockfile=true, \
                 dynamodb_table=NAME, or use_lockfile=false if they use no lock",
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

    async fn load(&self, key: &Key, claim: Option<Claim<'_, ()>>) -> Result<Option<Stored>> {
        self.get_state(&self.keys.state(key)?, claim.is_some()).await
    }

    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        _: Option<Claim<'_, ()>>,
    ) -> Result<bool> {
        self.change_state(&self.keys.state(key)?, old, bytes).await
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<()> {
        self.take_locks(key, lock).await
    }

    async fn release(&self, key: &Key, lock_id: &str, _: Option<()>) -> Result<bool> {
        self.release_locks(key, lock_id).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        Ok(self.holders(key).await?.pop())
    }

    async fn confirm(&self, key: &Key, claim: Claim<'_, ()>) -> Result<bool> {
        let holders = self.holders(key).await?;
        Ok(!holders.is_empty() && holders.iter().all(|holder| holder.has_id(claim.lock_id())))
    }

    fn discover(&self, options: &ListOptions) -> Candidates<'_> {
        self.search(options.project())
    }

    async fn versions(&self, key: &Key) -> Result<Vec<KeptVersion>> {
        self.bucket.versions(&self.keys.state(key)?).await
    }

    async fn load_version(
        &self,
        key: &Key,
        version: &KeptVersion,
        start: Option<u64>,
    ) -> Result<Option<Stored>> {
        let (id, etag) = version.id().split_once(' ').unwrap_or_default();
        let call = self.bucket.read(&self.keys.state(key)?, self.limits.document_size(), start);
        let call = if etag.is_empty() { call } else { call.header("if-match", etag) };
        let call = if id.is_empty() { call } else { call.query("versionId", id) };
        self.bucket.get(call, "s3:GetObjectVersion").await
    }
}
