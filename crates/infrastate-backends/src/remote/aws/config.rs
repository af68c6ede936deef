//! Who calls AWS, and where. The attributes have the names of tofu's `s3` backend.

use std::collections::BTreeMap;
use std::path::PathBuf;

use infrastate_storage::backend::Secret;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::remote::timeouts::Timeouts;

#[derive(Clone, Deserialize, JsonSchema)]
pub(crate) struct AwsConfig {
    /// The region. By default `$AWS_REGION`, `$AWS_DEFAULT_REGION`, that of `profile`, or
    /// `us-east-1`.
    pub(super) region: Option<String>,
    /// The access key's ID.
    pub(super) access_key: Option<Secret>,
    /// The secret access key.
    pub(super) secret_key: Option<Secret>,
    /// The session token of temporary keys.
    pub(super) token: Option<Secret>,
    /// The profile in the shared files. Unlike `$AWS_PROFILE`, it beats keys in the environment.
    pub(super) profile: Option<String>,
    /// A list of files, or one. By default `$AWS_CONFIG_FILE` or `~/.aws/config`.
    pub(super) shared_config_files: Option<List>,
    /// A list of files, or one. By default `$AWS_SHARED_CREDENTIALS_FILE` or `~/.aws/credentials`.
    pub(super) shared_credentials_files: Option<List>,
    /// A role to assume with the credentials.
    pub(super) assume_role: Option<Role>,
    /// The same as `assume_role` with only a `role_arn`, for a URL.
    pub(super) role_arn: Option<String>,
    /// A role to assume with an OpenID Connect token, in place of other credentials.
    pub(super) assume_role_with_web_identity: Option<WebIdentity>,
    /// Work only in these accounts: a list, or text with commas.
    pub(super) allowed_account_ids: Option<List>,
    /// Never work in these accounts: a list, or text with commas.
    pub(super) forbidden_account_ids: Option<List>,
    /// Take the credentials from the EC2 instance metadata service.
    #[serde(default)]
    pub(super) use_instance_metadata: bool,
    /// The URL of the instance metadata service, if it is not the usual one.
    pub(super) ec2_metadata_service_endpoint: Option<String>,
    /// The URL of STS. By default `$AWS_ENDPOINT_URL_STS` or `$AWS_ENDPOINT_URL`.
    pub(super) sts_endpoint: Option<String>,
    /// The region of STS, if it is not `region`.
    pub(super) sts_region: Option<String>,
    /// Use AWS's FIPS endpoints. By default `$AWS_USE_FIPS_ENDPOINT`.
    pub(super) use_fips_endpoint: Option<bool>,
    /// Use AWS's endpoints for IPv4 and IPv6. By default `$AWS_USE_DUALSTACK_ENDPOINT`.
    pub(super) use_dualstack_endpoint: Option<bool>,
    /// A PEM file of the authorities to trust in place of the system's. By default `$AWS_CA_BUNDLE`.
    pub(super) custom_ca_bundle: Option<String>,
    /// Accept any server's certificate.
    #[serde(default)]
    pub(super) insecure: bool,
    /// Environment variables to use in place of the process's. An empty value unsets one.
    #[serde(default)]
    pub(super) env: BTreeMap<String, Secret>,
    /// The folder in which relative paths start. The current one by default.
    pub(super) working_directory: Option<PathBuf>,
    #[serde(flatten)]
    pub(super) timeouts: Timeouts,
}

/// A URL can give only text.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum List {
    Text(String),
    Items(Vec<String>),
}

impl List {
    pub(super) fn items(&self) -> Vec<String> {
        match self {
            Self::Text(text) => text.split(',').map(|item| item.trim().to_owned()).collect(),
            Self::Items(items) => items.clone(),
        }
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub(super) struct Role {
    pub(super) role_arn: String,
    pub(super) session_name: Option<String>,
    pub(super) external_id: Option<String>,
    pub(super) duration: Option<String>,
    pub(super) policy: Option<String>,
    pub(super) policy_arns: Option<Vec<String>>,
    pub(super) source_identity: Option<String>,
    pub(super) tags: Option<BTreeMap<String, String>>,
    pub(super) transitive_tag_keys: Option<Vec<String>>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub(super) struct WebIdentity {
    pub(super) role_arn: Option<String>,
    pub(super) session_name: Option<String>,
    pub(super) web_identity_token: Option<Secret>,
    pub(super) web_identity_token_file: Option<String>,
    pub(super) duration: Option<String>,
    pub(super) policy: Option<String>,
    pub(super) policy_arns: Option<Vec<String>>,
}
