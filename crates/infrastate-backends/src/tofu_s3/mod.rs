//! The objects of the `s3` backend, in place: `tofu+s3://bucket?use_lockfile=true`.
//!
//! A project is the `key` of a backend block.

mod discover;
mod keys;
mod lock_file;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext};
use infrastate_storage::internal::in_place::{Candidates, Claim, InPlace, Layout, Stored};
use infrastate_storage::{
    Capabilities, Capability, Error, ErrorKind, Holder, Key, Limits, ListOptions, Result,
    StateStorage, Version,
};
use object_store::aws::Checksum;
use object_store::path::Path;
use object_store::{Attribute, Attributes};
use schemars::JsonSchema;
use serde::Deserialize;

use self::keys::Keys;
use crate::remote::config_error;
use crate::remote::objects::{Objects, version_of};
use crate::remote::s3::BucketConfig;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The one project to work on. By default every key in the bucket is a project.
    key: Option<String>,
    /// The folder of the named workspaces. `env:` by default.
    workspace_key_prefix: Option<String>,
    /// Lock with an object beside the state. Set it if, and only if, the clients do.
    #[serde(default)]
    use_lockfile: bool,
    /// The DynamoDB table that the clients use. With one, the states can only be read.
    dynamodb_table: Option<String>,
    /// Ask for server-side encryption with the store's own keys.
    #[serde(default)]
    encrypt: bool,
    /// Send no SHA-256 checksum with a write, for a store that refuses one.
    #[serde(default)]
    skip_s3_checksum: bool,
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
        let objects = self.bucket.objects_with(|mut builder| {
            if let Some(name) = "aws_server_side_encryption".parse().ok().filter(|_| self.encrypt) {
                builder = builder.with_config(name, "AES256");
            }
            if self.skip_s3_checksum {
                builder
            } else {
                builder.with_checksum_algorithm(Checksum::SHA256)
            }
        });
        let locking = match self.dynamodb_table.filter(|table| !table.is_empty()) {
            Some(_) => Locking::DynamoDb,
            None if self.use_lockfile => Locking::LockFile,
            None => Locking::None,
        };
        let json = Attributes::from_iter([(Attribute::ContentType, "application/json")]);
        let layout = TofuS3 {
            objects: objects.await?.with_attributes(json),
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
    None,
    LockFile,
    DynamoDb,
}

#[derive(Debug)]
struct TofuS3 {
    objects: Objects,
    keys: Keys,
    locking: Locking,
    limits: Limits,
    is_store_tested: AtomicBool,
}

impl TofuS3 {
    /// The object at `path`. It is not downloaded if `check_size` fails.
    async fn get(
        &self,
        path: &Path,
        check_size: impl FnOnce(u64) -> Result<()>,
    ) -> Result<Option<Stored>> {
        let Some(object) = self.objects.start_get(path).await? else { return Ok(None) };
        check_size(object.meta.size)?;
        let (tag, time) = (version_of(&object.meta), object.meta.last_modified);
        let bytes = object.bytes().await.map_err(|cause| self.objects.failure(&cause))?;
        let mut stored = Stored::new(bytes);
        (stored.tag, stored.time) = (Some(tag.to_string()), Some(time));
        Ok(Some(stored))
    }

    async fn get_state(&self, path: &Path) -> Result<Option<Stored>> {
        self.get(path, |size| self.limits.check_document_size(size)).await
    }

    async fn put_over(&self, path: &Path, old: Option<&Stored>, bytes: Bytes) -> Result<bool> {
        let expected = old.and_then(|old| old.tag.as_deref()).map(Version::new);
        self.objects.put(path, bytes, expected.as_ref()).await.map_err(maybe_done)
    }
}

/// A change that met an outage may have been carried out.
fn maybe_done(error: Error) -> Error {
    if error.kind() != ErrorKind::Unavailable {
        return error;
    }
    Error::new(ErrorKind::OutcomeUnknown, "the change may or may not be stored").with_source(error)
}

#[async_trait]
impl Layout for TofuS3 {
    type Grip = ();

    fn capabilities(&self) -> Capabilities {
        use Capability::{AtomicPreconditions, DurableLocks, List, LockHolder, Locks, Write};
        let capabilities: &[Capability] = match self.locking {
            Locking::DynamoDb => &[List],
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
            (Locking::None, Capability::Locks) => {
                Some("use_lockfile is not set, and a client without it would ignore a lock")
            }
            _ => None,
        }
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        self.keys.state(key).map(drop)
    }

    async fn load(&self, key: &Key, _: Option<Claim<'_, ()>>) -> Result<Option<Stored>> {
        Ok(self.get_state(&self.keys.state(key)?).await?.filter(|stored| !stored.bytes.is_empty()))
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
            return self.objects.delete(&path).await.map(|()| true).map_err(maybe_done);
        };
        if self.put_over(&path, old, bytes.clone()).await? {
            return Ok(true);
        }
        if old.is_some() {
            return Ok(false);
        }
        // An empty object is no state to the clients, but it is in the way of creating one.
        match self.get_state(&path).await? {
            Some(empty) if empty.bytes.is_empty() => {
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
