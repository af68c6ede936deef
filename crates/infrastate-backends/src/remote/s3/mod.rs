//! A client for one S3 bucket. The attributes have the names of tofu's `s3` backend.

mod credentials;
#[cfg_attr(not(feature = "tofu-s3"), allow(dead_code))]
mod encryption;
pub(crate) mod listing;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;

use infrastate_storage::Result;
use object_store::aws::{AmazonS3Builder, Checksum};
use object_store::{ClientOptions, RetryConfig};
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use self::credentials::Credentials;
pub(crate) use self::encryption::Encryption;
use self::transport::Connector;
use super::http::Settings;
use super::objects::Objects;
use super::timeouts::Timeouts;
use super::tls::{self, Trust};
use super::{config_error, variable};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub(crate) struct BucketConfig {
    /// The bucket, which must exist.
    pub(crate) bucket: String,
    /// The region. By default `$AWS_REGION`, `$AWS_DEFAULT_REGION` or `us-east-1`.
    region: Option<String>,
    /// The URL of a store other than AWS. By default `$AWS_ENDPOINT_URL_S3` or `$AWS_ENDPOINT_URL`.
    endpoint: Option<String>,
    /// Put the bucket in the path, and not in the host name. By default true if there is an
    /// endpoint or the bucket's name has a dot.
    use_path_style: Option<bool>,
    /// A PEM file of the authorities to trust in place of the system's. By default `$AWS_CA_BUNDLE`.
    custom_ca_bundle: Option<PathBuf>,
    /// Send no SHA-256 checksum with a write, for a store that refuses one.
    #[serde(default)]
    skip_s3_checksum: bool,
    #[serde(flatten)]
    credentials: Credentials,
    #[serde(flatten)]
    timeouts: Timeouts,
}

/// How often a page of a listing is asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Listings {
    /// For a caller that repeats what fails.
    Once,
    /// Again after an outage, since a stream of objects cannot go on past a failed page.
    Patient,
}

impl BucketConfig {
    /// The bucket. This reads the environment, and sends nothing.
    ///
    /// Each call is one request, with no retry but those of `listings`. Only `NoSuchKey` counts as a
    /// missing object.
    pub(crate) async fn objects(
        &self,
        options: ClientOptions,
        listings: Listings,
    ) -> Result<Objects> {
        let region = (self.region.clone())
            .or_else(|| variable("AWS_REGION"))
            .or_else(|| variable("AWS_DEFAULT_REGION"))
            .unwrap_or_else(|| "us-east-1".to_owned());
        check_name("region", &region)?;
        check_name("bucket", &self.bucket)?;
        let url = self.url(&region)?;

        let bundle = self.custom_ca_bundle.clone();
        let bundle = bundle.or_else(|| variable("AWS_CA_BUNDLE").map(Into::into));
        let authorities = match tls::authorities("custom_ca_bundle", bundle.as_deref()).await {
            Err(_) if bundle.is_none() && url.scheme() == "http" => Vec::new(),
            result => result?,
        };
        let tls = tls::client_config(&Trust::SignedForHostBy(authorities), None)?;

        let settings = Settings { tls, timeouts: self.timeouts, uses_proxy: true };
        let mut builder = AmazonS3Builder::new()
            .with_client_options(options)
            .with_bucket_name(&self.bucket)
            .with_region(region)
            // Which means that the endpoint is the bucket's whole URL.
            .with_virtual_hosted_style_request(true)
            .with_endpoint(url.as_str().trim_end_matches('/'))
            .with_disable_bulk_delete(true)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .with_http_connector(Connector { settings, listings });
        // A bucket with Object Lock retention refuses a put that has no checksum.
        if !self.skip_s3_checksum {
            builder = builder.with_checksum_algorithm(Checksum::SHA256);
        }
        let store = (self.credentials.apply(builder)?.build())
            .map_err(|cause| config_error("cannot set up S3").with_source(cause))?;
        Ok(Objects::new(Arc::new(store), format!("the bucket {url}")))
    }

    fn url(&self, region: &str) -> Result<Url> {
        let endpoint = (self.endpoint.clone())
            .or_else(|| variable("AWS_ENDPOINT_URL_S3"))
            .or_else(|| variable("AWS_ENDPOINT_URL"));
        // AWS's certificate covers only one label.
        let usual_style = endpoint.is_some() || self.bucket.contains('.');
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let endpoint = endpoint.unwrap_or_else(|| format!("https://s3.{region}.{domain}"));
        let mut url = web_url("endpoint", &endpoint)?;
        if self.use_path_style.unwrap_or(usual_style) {
            url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), self.bucket));
            return Ok(url);
        }
        let host = url.domain().map(|domain| format!("{}.{domain}", self.bucket));
        match host.map(|host| url.set_host(Some(&host))) {
            Some(Ok(())) => Ok(url),
            _ => Err(config_error("the bucket does not fit in the host name; set use_path_style")),
        }
    }
}

/// `object_store` panics on a URL or a header that is not well formed, so each part is checked first.
fn web_url(name: &str, text: &str) -> Result<Url> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && (url.username(), url.password()) == ("", None)
            && (url.query(), url.fragment()) == (None, None)
            && url.as_str().parse::<::http::Uri>().is_ok()
    };
    Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
        config_error(format!("the {name} is not an http or https URL without a user or a query"))
    })
}

fn check_name(role: &str, name: &str) -> Result<()> {
    let is_allowed = |each: char| each.is_ascii_alphanumeric() || "-._".contains(each);
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
    if starts_well && name.len() <= 255 && name.chars().all(is_allowed) {
        return Ok(());
    }
    // The name is not repeated: a URL may have had credentials in its place.
    Err(config_error(format!("the {role} is not 1 to 255 letters, digits, '-', '.' and '_'")))
}
