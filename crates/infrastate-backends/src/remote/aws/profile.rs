//! A profile in AWS's shared files.

use infrastate_storage::Result;
use reqsign_aws_v4::SharedConfig;
use reqsign_core::Context;

use super::config::{AwsConfig, List};
use super::shared_text::lenient;
use crate::remote::config_error;
use crate::remote::surroundings::Surroundings;

pub(super) struct SharedFiles {
    context: Context,
    config: Vec<String>,
    credentials: Vec<String>,
}

/// What each file says of one profile. The file that wins is first.
pub(super) struct Profile {
    pub(super) name: String,
    parts: Vec<(String, reqsign_aws_v4::Profile)>,
}

impl SharedFiles {
    pub(super) fn new(config: &AwsConfig, around: &Surroundings) -> Self {
        let files = |given: &Option<List>, variables: &[&str], usual: &str| {
            let one = || vec![around.text(None, variables).unwrap_or_else(|| usual.to_owned())];
            let paths = given.as_ref().map_or_else(one, List::items);
            paths.iter().rev().map(|path| around.path(path).display().to_string()).collect()
        };
        Self {
            context: lenient(around.context.clone()),
            config: files(
                &config.shared_config_files,
                &["AWS_SHARED_CONFIG_FILE", "AWS_CONFIG_FILE"],
                "~/.aws/config",
            ),
            credentials: files(
                &config.shared_credentials_files,
                &["AWS_SHARED_CREDENTIALS_FILE"],
                "~/.aws/credentials",
            ),
        }
    }

    pub(super) async fn profile(&self, name: &str) -> Result<Profile> {
        let mut parts = Vec::new();
        for path in &self.credentials {
            parts.push((path.clone(), self.section(name, "", path).await?));
        }
        for path in &self.config {
            parts.push((path.clone(), self.section(name, path, "").await?));
        }
        Ok(Profile { name: name.to_owned(), parts })
    }

    /// The endpoints that the `services` section of `profile` gives, and its own under "".
    pub(super) async fn endpoints(&self, profile: &Profile) -> Result<Vec<(&'static str, String)>> {
        let mut found = Vec::new();
        if let Some(name) = profile.get("services") {
            for path in &self.config {
                // Only a credentials file has sections of any name.
                let section = self.section(&format!("services {name}"), "", path).await?;
                found.extend(["dynamodb", "kms", "s3", "sso", "sts"].into_iter().filter_map(
                    |it| {
                        let mut lines =
                            section.get(it)?.lines().filter_map(|it| it.split_once('='));
                        Some((
                            it,
                            lines.find(|(name, _)| name.trim() == "endpoint_url")?.1.trim().into(),
                        ))
                    },
                ));
            }
        }
        found.extend(profile.get("endpoint_url").map(|url| ("", url.to_owned())));
        Ok(found)
    }

    async fn section(
        &self,
        name: &str,
        config: &str,
        credentials: &str,
    ) -> Result<reqsign_aws_v4::Profile> {
        let files = SharedConfig::new().with_config_file(config).with_credentials_file(credentials);
        files.with_profile(name).load(&self.context).await.map_err(|cause| {
            config_error(format!("cannot read {config}{credentials}"))
                .with_source(cause.to_string())
        })
    }
}

impl Profile {
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.find(key).map(|(_, value)| value)
    }

    /// The file that sets `key`, and the value, without the comment that may follow it.
    pub(super) fn find(&self, key: &str) -> Option<(&str, &str)> {
        self.parts.iter().find_map(|(path, part)| {
            let value = part.get(key)?;
            let comments = [" #", " ;", "\t#", "\t;"].iter().filter_map(|mark| value.find(mark));
            let value = value[..comments.min().unwrap_or(value.len())].trim();
            (!value.is_empty()).then_some((path.as_str(), value))
        })
    }

    /// The access key, the secret key and the token, which must all be in one file.
    pub(super) fn keys(&self) -> Option<[Option<String>; 3]> {
        let names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
        let part = self.parts.iter().find(|(_, part)| part.get(names[0]).is_some())?;
        let alone = Self { name: String::new(), parts: vec![part.clone()] };
        Some(names.map(|name| alone.get(name).map(str::to_owned)))
    }

    pub(super) fn files(&self) -> String {
        self.parts.iter().map(|(path, _)| path.as_str()).collect::<Vec<_>>().join(" or ")
    }
}
