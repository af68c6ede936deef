//! The backend type `s3`.

use infrastate_cty::Value;
use infrastate_storage::Result;

use super::block::says_something;
use super::{Block, Place};
use crate::directory::unsupported;

/// Checks that we never make, services that we never call, and how the clients retry.
const S3_WITHOUT_EFFECT: [&str; 10] = [
    "dynamodb_endpoint",
    "iam_endpoint",
    "max_retries",
    "retry_mode",
    "skip_credentials_validation",
    "skip_metadata_api_check",
    "skip_region_validation",
    "skip_requesting_account_id",
    "sts_endpoint",
    "sts_region",
];

/// What we do not support, but need not when it is off.
const S3_SWITCHES: [&str; 4] =
    ["insecure", "use_dualstack_endpoint", "use_fips_endpoint", "use_legacy_workflow"];

const S3_VARIABLES: [(&str, &str); 7] = [
    ("region", "AWS_REGION"),
    ("region", "AWS_DEFAULT_REGION"),
    ("endpoint", "AWS_ENDPOINT_URL_S3"),
    ("endpoint", "AWS_S3_ENDPOINT"),
    ("endpoint", "AWS_ENDPOINT_URL"),
    ("custom_ca_bundle", "AWS_CA_BUNDLE"),
    ("sse_customer_key", "AWS_SSE_CUSTOMER_KEY"),
];

const S3_KEY_VARIABLES: [(&str, &str); 3] = [
    ("access_key", "AWS_ACCESS_KEY_ID"),
    ("secret_key", "AWS_SECRET_ACCESS_KEY"),
    ("token", "AWS_SESSION_TOKEN"),
];

pub(super) fn map(block: &mut Block<'_>) -> Result<Place> {
    let endpoint = block.settings.remove("endpoints").and_then(|all| all.get("s3").cloned());
    if let Some(endpoint) = endpoint.filter(|it| !it.is_null() && says_something(it)) {
        block.settings.insert("endpoint".to_owned(), endpoint);
    }
    if let Some(style) = block.settings.remove("force_path_style") {
        block.settings.entry("use_path_style".to_owned()).or_insert(style);
    }
    block.settings.retain(|name, _| !S3_WITHOUT_EFFECT.contains(&name.as_str()));
    block.settings.retain(|name, value| {
        !S3_SWITCHES.contains(&name.as_str()) || value.as_bool() != Some(false)
    });
    // The clients take no notice of a key unless they are told to encrypt.
    if block.settings.get("encrypt").and_then(Value::as_bool) != Some(true) {
        block.settings.remove("kms_key_id");
    }
    // Unlike a URL, a block that names no lock has none.
    block.settings.entry("use_lockfile".to_owned()).or_insert(false.into());
    block.fill(&S3_VARIABLES);
    if block.text("access_key").is_none() {
        block.fill(&S3_KEY_VARIABLES);
    }
    if block.text("access_key").is_none() && block.environment.get("AWS_PROFILE").is_some() {
        return Err(unsupported("s3", "the profile in AWS_PROFILE"));
    }
    if let Some(endpoint) = block.text("endpoint").filter(|it| !it.contains("://")) {
        block.settings.insert("endpoint".to_owned(), format!("https://{endpoint}").into());
    }
    block.anchor("custom_ca_bundle")?;
    Ok(Place::new("tofu+s3", block.required("key")?))
}
