//! One S3 bucket as an `ObjectStore`.

mod listing;
mod transport;

use std::sync::Arc;

use async_trait::async_trait;
use infrastate_storage::Result;
use object_store::aws::{AmazonS3Builder, AwsCredential, Checksum};
use object_store::{CredentialProvider, RetryConfig};

use self::transport::Connector;
use super::aws::{Aws, BucketConfig};
use super::config_error;
use super::objects::{Objects, Refusal};

/// Each call is one request, with no retry. Only `NoSuchKey` counts as a missing object.
pub(crate) async fn objects(config: &BucketConfig) -> Result<Objects> {
    let (aws, url) = config.connect().await?;
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&config.bucket)
        .with_region(aws.endpoints.region("s3"))
        // Which means that the endpoint is the bucket's whole URL.
        .with_virtual_hosted_style_request(true)
        .with_endpoint(url.as_str().trim_end_matches('/'))
        .with_disable_bulk_delete(true)
        .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
        .with_http_connector(Connector { api: aws.around.api.clone(), bucket: url.clone() })
        .with_credentials(Arc::new(aws));
    // A bucket with Object Lock retention refuses a put that has no checksum.
    if !config.skip_s3_checksum {
        builder = builder.with_checksum_algorithm(Checksum::SHA256);
    }
    let store =
        builder.build().map_err(|cause| config_error("cannot set up S3").with_source(cause))?;
    Ok(Objects::new(Arc::new(store), format!("the bucket {url}")))
}

#[async_trait]
impl CredentialProvider for Aws {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let found = self.credential().await.map_err(|error| {
            let refusal = Refusal { kind: error.kind(), text: error.to_string() };
            object_store::Error::Generic { store: "S3", source: refusal.into() }
        })?;
        Ok(Arc::new(AwsCredential {
            key_id: found.access_key_id,
            secret_key: found.secret_access_key,
            token: found.session_token,
        }))
    }
}
