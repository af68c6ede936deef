//! Which source of credentials the clients would use.
//!
//! The providers are `reqsign`'s. Its own chain has another order, hides a source's failure by
//! trying the next, and sends a profile's role to AWS whatever the endpoint, so it is not used.

use infrastate_storage::Result;

use super::config::{AwsConfig, Role, WebIdentity};
use super::profile::{Profile, SharedFiles};
use super::sources::{Source, Sources};
use crate::remote::config_error;

const KEY_VARIABLES: [&str; 3] =
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

pub(super) struct Chain<'a> {
    pub(super) config: &'a AwsConfig,
    pub(super) files: &'a SharedFiles,
    pub(super) sources: Sources<'a>,
}

impl Chain<'_> {
    /// It sends nothing and runs nothing. `profile` is the selected one.
    pub(super) async fn choose(&self, profile: Result<Profile>) -> Result<Source> {
        let config = self.config;
        let source = match &config.assume_role_with_web_identity {
            Some(identity) => self.sources.web_identity(identity)?,
            None => self.first(profile).await?,
        };
        let flat = config.role_arn.clone().map(|role_arn| Role { role_arn, ..Role::default() });
        match (&config.assume_role, &flat) {
            (Some(_), Some(_)) => Err(config_error("give assume_role or role_arn, not both")),
            (Some(role), _) | (_, Some(role)) => self.sources.role(source, role),
            (None, None) => Ok(source),
        }
    }

    async fn first(&self, profile: Result<Profile>) -> Result<Source> {
        let (config, sources) = (self.config, &self.sources);
        let given = [&config.access_key, &config.secret_key, &config.token]
            .map(|part| part.as_ref().map(|part| part.expose().to_owned()));
        let instance = || sources.instance(config.ec2_metadata_service_endpoint.as_deref());
        match (given.iter().any(Option::is_some), config.use_instance_metadata) {
            (true, true) => {
                return Err(config_error("give keys or use_instance_metadata, not both"));
            }
            (true, false) => return sources.keys(["access_key", "secret_key", "token"], given),
            (false, true) => return instance(),
            (false, false) => {}
        }
        if config.profile.is_none() {
            if let Some(keys) = self.keys_in_environment() {
                return keys;
            }
            if sources.variable("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
                return sources.web_identity(&WebIdentity::default());
            }
        }
        let profile = profile?;
        if let Some(source) = self.of_profile(&profile, &mut Vec::new()).await? {
            return Ok(source);
        }
        // Falling back from a profile that does not exist would act as someone else.
        if profile.name != "default"
            && ["region", "output"].iter().all(|it| profile.get(it).is_none())
        {
            return Err(no_credentials_in(&profile));
        }
        if let Some(container) = sources.container()? {
            return Ok(container);
        }
        if sources.around.switch(None, super::METADATA_DISABLED).is_ok_and(|it| it == Some(false)) {
            return instance();
        }
        Err(config_error(
            "there are no credentials for AWS: give access_key and secret_key or a profile, or set \
             AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; on EC2, set \
             use_instance_metadata or AWS_EC2_METADATA_DISABLED=false",
        ))
    }

    fn keys_in_environment(&self) -> Option<Result<Source>> {
        let keys = KEY_VARIABLES.map(|name| self.sources.variable(name));
        keys[..2].iter().any(Option::is_some).then(|| self.sources.keys(KEY_VARIABLES, keys))
    }

    /// `path` has the profiles whose roles led here.
    async fn of_profile(
        &self,
        profile: &Profile,
        path: &mut Vec<String>,
    ) -> Result<Option<Source>> {
        let (sources, name) = (&self.sources, &profile.name);
        let text = |key| profile.get(key).map(str::to_owned);
        let fault = |fault: &str| config_error(format!("the profile {name} {fault}"));
        let names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
        let keys = profile.keys().map(|keys| sources.keys(names, keys)).transpose()?;
        // The keys of a source profile beat its role, which lets a profile be its own source.
        if keys.is_some() && !path.is_empty() {
            return Ok(keys);
        }
        if path.contains(name) {
            return Err(fault("is its own source_profile, directly or through others"));
        }
        path.push(name.clone());

        let source = match (profile.get("source_profile"), profile.get("credential_source")) {
            (Some(next), _) => {
                let next = self.files.profile(next).await?;
                let source = Box::pin(self.of_profile(&next, path)).await?;
                Some(source.ok_or_else(|| no_credentials_in(&next))?)
            }
            _ if keys.is_some() => keys,
            (_, Some("Environment")) => self.keys_in_environment().transpose()?,
            (_, Some("EcsContainer")) => sources.container()?,
            (_, Some("Ec2InstanceMetadata")) => {
                Some(sources.instance(self.config.ec2_metadata_service_endpoint.as_deref())?)
            }
            (_, Some(_)) => return Err(fault("has an unknown credential_source")),
            _ if profile.get("web_identity_token_file").is_some() => {
                let identity = WebIdentity {
                    role_arn: text("role_arn"),
                    session_name: text("role_session_name"),
                    web_identity_token_file: text("web_identity_token_file"),
                    ..WebIdentity::default()
                };
                return sources.web_identity(&identity).map(Some);
            }
            _ => match profile.find("sso_account_id").or(profile.find("sso_session")) {
                Some((file, _)) => Some(sources.single_sign_on(name, file)?),
                None => text("credential_process").map(|line| sources.process(name, line)),
            },
        };
        let Some(role_arn) = text("role_arn") else { return Ok(source) };
        if profile.get("mfa_serial").is_some() {
            return Err(fault("asks for an MFA code; export a session's keys, as for the clients"));
        }
        let role = Role {
            role_arn,
            session_name: text("role_session_name"),
            external_id: text("external_id"),
            duration: text("duration_seconds"),
            ..Role::default()
        };
        let source =
            source.ok_or_else(|| fault("has a role_arn, but no credentials to assume it"))?;
        sources.role(source, &role).map(Some)
    }
}

fn no_credentials_in(profile: &Profile) -> infrastate_storage::Error {
    config_error(format!("the profile {} has no credentials in {}", profile.name, profile.files()))
}
