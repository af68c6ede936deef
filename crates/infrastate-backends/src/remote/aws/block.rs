//! The attributes that the `s3` backend and the `aws_kms` key provider share, in our spelling.

use std::collections::BTreeMap;

use infrastate_cty::Value;
use infrastate_storage::Result;
use infrastate_storage::backend::ConfigSchema;

use super::AwsConfig;
use crate::remote::config_error;

/// Checks that we never make, services that we never call, and how the clients retry.
const WITHOUT_EFFECT: [&str; 8] = [
    "ec2_metadata_service_endpoint_mode",
    "iam_endpoint",
    "max_retries",
    "retry_mode",
    "skip_credentials_validation",
    "skip_region_validation",
    "skip_requesting_account_id",
    "use_legacy_workflow",
];

/// OpenTofu's older attributes, and their names inside `assume_role`.
const FLAT_ROLE: [(&str, &str); 8] = [
    ("role_arn", "role_arn"),
    ("session_name", "session_name"),
    ("external_id", "external_id"),
    ("assume_role_duration_seconds", "duration"),
    ("assume_role_policy", "policy"),
    ("assume_role_policy_arns", "policy_arns"),
    ("assume_role_tags", "tags"),
    ("assume_role_transitive_tag_keys", "transitive_tag_keys"),
];

type Settings = BTreeMap<String, Value>;

impl AwsConfig {
    /// From those of a block's `attributes` that are about AWS. `variables` beat the process's.
    pub(crate) fn from_block(
        mut attributes: Settings,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self> {
        respell(&mut attributes, variables.into_iter().collect());
        let schema = ConfigSchema::of::<Self>();
        attributes.retain(|name, _| schema.attribute(name).is_some());
        (schema.check(&Value::object(attributes))?.deserialize_into())
            .map_err(|cause| config_error("the configuration is wrong").with_source(cause))
    }
}

/// Renames, nests or drops what [`AwsConfig`] has in another form, and gives it `variables`.
pub(crate) fn respell(settings: &mut Settings, mut variables: BTreeMap<String, String>) {
    settings.retain(|name, value| !value.is_null() && !WITHOUT_EFFECT.contains(&name.as_str()));
    for name in ["assume_role", "assume_role_with_web_identity", "endpoints"] {
        // A nested block comes as a list of one.
        let Some(value) = settings.remove(name) else { continue };
        let fields = value.as_slice().map_or(Some(&value), <[Value]>::first);
        let fields = fields.iter().flat_map(|fields| fields.entries());
        let given = fields.filter(|(_, it)| !it.is_null() && it.as_str() != Some(""));
        settings.insert(name.to_owned(), Value::object(given.map(|(name, it)| (name, it.clone()))));
    }
    let endpoints = settings.remove("endpoints");
    for (service, name) in
        [("s3", "endpoint"), ("dynamodb", "dynamodb_endpoint"), ("sts", "sts_endpoint")]
    {
        let given = endpoints.as_ref().and_then(|all| all.get(service)).cloned();
        if let Some(url) = given.or_else(|| settings.remove(name)) {
            let bare = url.as_str().filter(|text| !text.contains("://"));
            let url = bare.map_or_else(|| url.clone(), |host| format!("https://{host}").into());
            settings.insert(name.to_owned(), url);
        }
    }
    if let Some(url) = endpoints.as_ref().and_then(|all| all.get("sso")?.as_str()) {
        variables.insert("AWS_ENDPOINT_URL_SSO".to_owned(), url.to_owned());
    }
    let flat = FLAT_ROLE.iter().filter_map(|(old, new)| Some((*new, settings.remove(*old)?)));
    let flat = Value::object(flat.collect::<Vec<_>>());
    if settings.get("assume_role").is_none_or(|role| role.get("role_arn").is_none()) {
        settings.remove("assume_role");
        settings.extend(flat.get("role_arn").map(|_| ("assume_role".to_owned(), flat.clone())));
    }
    if let Some(file) = settings.remove("shared_credentials_file") {
        settings.entry("shared_credentials_files".to_owned()).or_insert(Value::tuple([file]));
    }

    // The clients use `http_proxy` for HTTPS too, unless there is a proxy for that.
    for (name, variable) in
        [("http_proxy", "HTTPS_PROXY"), ("https_proxy", "HTTPS_PROXY"), ("no_proxy", "NO_PROXY")]
    {
        if let Some(text) = settings.remove(name).as_ref().and_then(Value::as_str) {
            variables.insert(variable.to_owned(), text.to_owned());
        }
    }
    let skips = settings.remove("skip_metadata_api_check").and_then(|it| it.as_bool());
    let is_named = settings.contains_key("ec2_metadata_service_endpoint");
    if let Some(skips) = skips.or(is_named.then_some(false)) {
        variables.insert(super::METADATA_DISABLED.to_owned(), skips.to_string());
    }
    settings.insert("env".to_owned(), Value::object(variables));
}
