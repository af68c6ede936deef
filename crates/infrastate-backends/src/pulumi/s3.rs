//! A backend in a bucket: `pulumi+s3://BUCKET/PREFIX`.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext};
use infrastate_storage::{Result, StateStorage};
use schemars::JsonSchema;
use serde::Deserialize;

use super::store::{File, Listing, ROOT, Store};
use crate::names::cleaned;
use crate::remote::aws::BucketConfig;
use crate::remote::config_error;
use crate::tofu_s3::{Bucket, Headers, TO_READ};

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "Pulumi's own URL is taken as it is")]
pub(crate) struct Config {
    /// The folder of the bucket that holds `.pulumi`. The URL's path gives it.
    prefix: Option<String>,
    /// Pulumi's own parameter: an `endpoint` with no scheme is reached without TLS.
    #[serde(default, rename = "disableSSL")]
    disable_ssl: bool,
    /// The same as `disableSSL`.
    #[serde(default)]
    disable_https: bool,
    /// Pulumi's own name for `use_path_style`.
    #[serde(rename = "s3ForcePathStyle")]
    force_path_style: Option<bool>,
    /// Pulumi's own parameter: a lock is written with server-side encryption.
    ssetype: Option<String>,
    /// Pulumi's own parameter: the KMS key of that encryption.
    kmskeyid: Option<String>,
    /// Pulumi's own parameter: `when_required` is the same as `skip_s3_checksum`.
    request_checksum_calculation: Option<String>,
    /// Pulumi's own parameter. It has no effect here.
    response_checksum_validation: Option<String>,
    /// Pulumi's own parameter. It has no effect here.
    awssdk: Option<String>,
    /// Pulumi's own parameter. It has no effect here.
    hostname_immutable: Option<String>,
    #[serde(flatten)]
    bucket: BucketConfig,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        let server = url.server()?;
        if server.user.is_some() || server.password.is_some() || server.port.is_some() {
            return Err(config_error(
                "a pulumi+s3 URL names a bucket and a folder; the server and the keys go in the \
                 attributes endpoint, access_key and secret_key",
            ));
        }
        let parts = [("bucket", server.host), ("prefix", server.path)].into_iter();
        Ok(parts.filter_map(|(name, value)| Some((name.to_owned(), value?))).collect())
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let mut config = self.bucket;
        if let Some(host) =
            config.endpoint.as_mut().filter(|it| !it.is_empty() && !it.contains("://"))
        {
            let scheme = if self.disable_ssl || self.disable_https { "http" } else { "https" };
            *host = format!("{scheme}://{host}");
        }
        config.use_path_style = config.use_path_style.or(self.force_path_style);
        let (aws, url) = config.connect().await?;
        let skips = self.request_checksum_calculation.as_deref() == Some("when_required");
        let bucket = Bucket {
            aws,
            name: config.bucket,
            url,
            sends_checksum: !config.skip_s3_checksum && !skips,
            headers: Headers::encrypting(self.ssetype, self.kmskeyid),
        };
        let root = cleaned(&format!("{}/{ROOT}", self.prefix.unwrap_or_default()));
        Ok(super::open(Objects { bucket, root }, context.limits()))
    }
}

#[derive(Debug)]
struct Objects {
    bucket: Bucket,
    root: String,
}

impl Objects {
    fn object(&self, path: &str) -> String {
        format!("{}/{path}", self.root)
    }

    async fn starting_with(&self, folder: &str, start: &str) -> Result<Listing> {
        let folder = format!("{}/", self.object(folder));
        let name = |key: &str| Some(key.strip_prefix(&folder)?.trim_end_matches('/').to_owned());
        let (prefix, mut listing, mut next) =
            (format!("{folder}{start}"), Listing::default(), Vec::new());
        loop {
            next.push(("delimiter", "/".to_owned()));
            let page = self.bucket.list(&prefix, &next).await?;
            listing.folders.extend(page.folders.iter().filter_map(|key| name(key)));
            listing.files.extend(page.objects.iter().filter_map(|object| {
                // A console makes an empty object for a folder.
                let name = name(&object.key).filter(|name| !name.is_empty())?;
                Some(File { name, size: object.size, time: object.last_modified })
            }));
            next = page.next;
            if next.is_empty() {
                return Ok(listing);
            }
        }
    }
}

#[async_trait]
impl Store for Objects {
    /// A bucket has no folders, so a mistyped prefix would pass for a backend with no stacks.
    fn check_empty(&self) -> Result<()> {
        Err(config_error(format!(
            "the bucket {} has no stacks under {}/; give the bucket and the prefix of Pulumi's s3:// \
             URL",
            self.bucket.name, self.root
        )))
    }

    async fn list(&self, folder: &str) -> Result<Listing> {
        self.starting_with(folder, "").await
    }

    async fn find(&self, folder: &str, start: &str, endings: &[&str]) -> Result<Vec<File>> {
        let mut files = self.starting_with(folder, start).await?.files;
        files.retain(|it| it.name.strip_prefix(start).is_some_and(|rest| endings.contains(&rest)));
        Ok(files)
    }

    async fn get(&self, path: &str, limit: u64) -> Result<Option<Bytes>> {
        let found = self.bucket.get(self.bucket.read(&self.object(path), limit, None), TO_READ);
        Ok(found.await?.map(|stored| stored.bytes().clone()))
    }

    /// If the object is there already, an earlier attempt made it.
    async fn create(&self, path: &str, bytes: Bytes) -> Result<()> {
        self.bucket.put(&self.object(path), bytes, None).await.map(drop)
    }

    async fn delete(&self, path: &str) -> Result<()> {
        self.bucket.delete(&self.object(path)).await
    }
}
