//! The attributes that lead to one S3 bucket.

use infrastate_storage::Result;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::endpoints::check_name;
use super::{Aws, AwsConfig};
use crate::remote::config_error;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct BucketConfig {
    /// The bucket, which must exist.
    pub(crate) bucket: String,
    /// The URL of a store other than AWS. By default `$AWS_ENDPOINT_URL_S3` or `$AWS_ENDPOINT_URL`.
    pub(crate) endpoint: Option<String>,
    /// Put the bucket in the path, and not in the host name. By default true if there is an
    /// endpoint or the bucket's name has a dot.
    pub(crate) use_path_style: Option<bool>,
    /// Send no SHA-256 checksum with a write, for a store that refuses one.
    #[serde(default)]
    pub(crate) skip_s3_checksum: bool,
    #[serde(flatten)]
    aws: AwsConfig,
}

impl BucketConfig {
    /// The caller, and the bucket's URL.
    pub(crate) async fn connect(&self) -> Result<(Aws, Url)> {
        check_name("bucket", &self.bucket)?;
        let mut aws = Aws::new(self.aws.clone()).await?;
        aws.endpoints.set("s3", self.endpoint.clone());
        // AWS's certificate covers only one label.
        let usual_style = aws.endpoints.configured("s3")?.is_some() || self.bucket.contains('.');
        let mut url = aws.endpoints.url("s3")?;
        if self.use_path_style.unwrap_or(usual_style) {
            url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), self.bucket));
            return Ok((aws, url));
        }
        let host = url.domain().map(|domain| format!("{}.{domain}", self.bucket));
        match host.map(|host| url.set_host(Some(&host))) {
            Some(Ok(())) => Ok((aws, url)),
            _ => Err(config_error("the bucket does not fit in the host name; set use_path_style")),
        }
    }
}
