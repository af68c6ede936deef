//! Where the credentials for S3 come from.

use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use schemars::JsonSchema;
use serde::Deserialize;

use super::web_url;
use crate::remote::{config_error, variable};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub(super) struct Credentials {
    /// The access key's ID.
    access_key: Option<Secret>,
    /// The secret access key.
    secret_key: Option<Secret>,
    /// The session token of temporary keys.
    token: Option<Secret>,
    /// Take the credentials from the EC2 instance metadata service, which is never asked otherwise.
    #[serde(default)]
    use_instance_metadata: bool,
    /// The URL of the instance metadata service, if it is not the usual one.
    ec2_metadata_service_endpoint: Option<String>,
}

impl Credentials {
    /// Gives `builder` exactly one source. With none, it would ask the instance metadata service.
    pub(super) fn apply(&self, builder: AmazonS3Builder) -> Result<AmazonS3Builder> {
        let given = [&self.access_key, &self.secret_key, &self.token]
            .map(|part| part.as_ref().map(|part| part.expose().to_owned()));
        match (given.iter().any(Option::is_some), self.use_instance_metadata) {
            (true, true) => Err(config_error("give keys or use_instance_metadata, not both")),
            (true, false) => with_keys(builder, ["access_key", "secret_key", "token"], given),
            (false, true) => self.with_instance_metadata(builder),
            (false, false) => with_environment(builder),
        }
    }

    fn with_instance_metadata(&self, builder: AmazonS3Builder) -> Result<AmazonS3Builder> {
        if let Some(endpoint) = &self.ec2_metadata_service_endpoint {
            let url = web_url("ec2_metadata_service_endpoint", endpoint)?;
            return Ok(builder.with_metadata_endpoint(url.as_str().trim_end_matches('/')));
        }
        if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
            let message = "use_instance_metadata is set, but so is AWS_EC2_METADATA_DISABLED";
            return Err(config_error(message));
        }
        Ok(builder)
    }
}

fn with_keys(
    builder: AmazonS3Builder,
    names: [&str; 3],
    parts: [Option<String>; 3],
) -> Result<AmazonS3Builder> {
    for (name, part) in names.iter().zip(&parts) {
        if part.as_ref().is_some_and(|part| part.contains(char::is_control)) {
            return Err(config_error(format!("{name} holds a line break or control character")));
        }
    }
    let [Some(access_key), Some(secret_key), token] = parts else {
        return Err(config_error(format!("give both {} and {}", names[0], names[1])));
    };
    if !access_key.is_ascii() || token.as_ref().is_some_and(|token| !token.is_ascii()) {
        return Err(config_error(format!("{} and {} must be ASCII", names[0], names[2])));
    }
    let builder = builder.with_access_key_id(access_key).with_secret_access_key(secret_key);
    Ok(token.into_iter().fold(builder, AmazonS3Builder::with_token))
}

/// The sources that AWS's own clients find in the environment, in their order.
fn with_environment(builder: AmazonS3Builder) -> Result<AmazonS3Builder> {
    let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    let keys = names.map(variable);
    if keys.iter().any(Option::is_some) {
        return with_keys(builder, names, keys);
    }
    if let Some((file, role)) =
        variable("AWS_WEB_IDENTITY_TOKEN_FILE").zip(variable("AWS_ROLE_ARN"))
    {
        let session = variable("AWS_ROLE_SESSION_NAME").unwrap_or_else(|| "infrastate".to_owned());
        return Ok(builder
            .with_config(Key::WebIdentityTokenFile, file)
            .with_config(Key::RoleArn, role)
            .with_config(Key::RoleSessionName, session));
    }
    let relative = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI";
    if let Some(path) = variable(relative) {
        // It is appended to an address, which anything but a path would change.
        if !path.starts_with('/') || path.parse::<http::uri::PathAndQuery>().is_err() {
            return Err(config_error(format!("{relative} is not a path")));
        }
        return Ok(builder.with_config(Key::ContainerCredentialsRelativeUri, path));
    }
    let full = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
    if let Some((url, file)) =
        variable(full).zip(variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"))
    {
        return Ok(builder
            .with_config(Key::ContainerCredentialsFullUri, web_url(full, &url)?)
            .with_config(Key::ContainerAuthorizationTokenFile, file));
    }
    Err(config_error(
        "there are no credentials for S3: give access_key and secret_key, set AWS_ACCESS_KEY_ID \
         and AWS_SECRET_ACCESS_KEY, or set use_instance_metadata",
    ))
}
