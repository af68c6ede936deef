//! Records as objects in an S3 bucket: `s3://bucket/prefix?region=eu-west-1`.
//!
//! Any number of processes may share the prefix. The store must honour `If-None-Match` and `If-Match`
//! on a put, which is tried on opening. What the URL leaves out is taken from AWS's environment
//! variables and shared files. The instance metadata service is asked only on request.

use std::sync::Arc;

use async_trait::async_trait;
use infrastate_storage::backend::config_from_url;
use infrastate_storage::backend::{BackendConfig, BackendUrl, EngineConfig, OpenContext};
use infrastate_storage::record::{Committed, Page, PageRequest, Record, RecordStore};
use infrastate_storage::{Bytes, Result, StateStorage, Version};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::objects::ObjectRecords;
use crate::remote::aws::BucketConfig;
use crate::remote::config_error;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    #[serde(flatten)]
    store: StoreConfig,
    #[serde(flatten)]
    engine: EngineConfig,
}

#[derive(Deserialize, JsonSchema)]
struct StoreConfig {
    /// The folder that holds the records. By default the top of the bucket.
    #[serde(default)]
    prefix: String,
    #[serde(flatten)]
    bucket: BucketConfig,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        let server = url.server()?;
        if server.user.is_some() || server.password.is_some() || server.port.is_some() {
            return Err(config_error(
                "an s3 URL is s3://BUCKET/PREFIX; the server and the keys go in the attributes \
                 endpoint, access_key and secret_key",
            ));
        }
        let parts = [("bucket", server.host), ("prefix", server.path)];
        Ok(parts.into_iter().filter_map(|(name, part)| Some((name.to_owned(), part?))).collect())
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        self.engine.open(context, S3Store::connect(self.store, context.is_read_only())).await
    }
}

/// A [`RecordStore`] under a prefix of an S3 bucket. Clones share their connections.
///
/// ```no_run
/// use infrastate_backends::s3::S3Store;
/// use infrastate_storage::Engine;
///
/// # async fn run() -> infrastate_storage::Result<()> {
/// let storage = Engine::new(S3Store::open("s3://states/prod").await?);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct S3Store(ObjectRecords);

impl S3Store {
    /// Connects to `url`, whose query takes the backend's attributes, but not the engine's. This
    /// reads AWS's environment variables.
    ///
    /// Fails if the URL is wrong, there are no credentials, the bucket cannot be written, or the
    /// store ignores conditional puts.
    pub async fn open(url: &str) -> Result<Self> {
        Self::connect(config_from_url(url, Config::url_attributes)?, false).await
    }

    async fn connect(config: StoreConfig, read_only: bool) -> Result<Self> {
        let objects = crate::remote::s3::objects(&config.bucket).await?;
        ObjectRecords::connect(objects, &config.prefix, read_only).await.map(Self)
    }
}

#[async_trait]
impl RecordStore for S3Store {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        self.0.get(key).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        self.0.put(key, value, expected).await
    }

    async fn commit(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<Committed> {
        self.0.commit(creates, key, value, expected).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.0.delete(key).await
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        self.0.list(request).await
    }
}
