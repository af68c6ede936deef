//! Each source of credentials, set up from a provider of `reqsign`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use infrastate_storage::{Error, Result};
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider, Credential,
    ECSCredentialProvider, IMDSv2CredentialProvider, ProcessCredentialProvider, RequestSigner,
    SSOCredentialProvider, StaticCredentialProvider,
};
use reqsign_core::{
    CommandExecute, CommandOutput, Context, HttpSend, ProvideCredential, SignRequest, Signer,
};

use super::METADATA_DISABLED;
use super::config::{Role, WebIdentity};
use super::endpoints::{Endpoints, web_url};
use super::shared_text::lenient;
use crate::remote::api::escape;
use crate::remote::surroundings::Surroundings;
use crate::remote::{config_error, find_cause, signing};

const SESSION_NAME: &str = "infrastate";
/// The shortest session that STS gives, and the clients' default.
const SESSION_SECONDS: u32 = 900;

/// Credentials that are fetched when they are first needed, and again before they expire.
pub(super) struct Source {
    /// What errors call it.
    name: String,
    signer: Signer<Credential>,
    /// The source whose credentials fetch these. `reqsign` would hide why that one failed.
    beneath: Option<Box<Source>>,
    sender: Sender,
}

impl Source {
    pub(super) async fn credential(&self) -> Result<Credential> {
        let cause = match self.signer.credential_for(None).await {
            Ok(credential) => return Ok(credential),
            Err(cause) => cause,
        };
        if let Some(beneath) = &self.beneath {
            Box::pin(beneath.credential()).await?;
        }
        let service = format!("AWS from {}", self.name);
        let unsent = self.sender.failure.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Err(match unsent {
            Some(error) => {
                Error::new(error.kind(), format!("cannot get credentials for {service}"))
                    .with_source(error)
            }
            None => signing::failure(&service, &cause),
        })
    }
}

/// Keeps why the last request got no answer, which `reqsign` leaves out of its errors for STS.
#[derive(Clone, Debug)]
struct Sender {
    context: Context,
    failure: Arc<Mutex<Option<Error>>>,
}

impl HttpSend for Sender {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> reqsign_core::Result<http::Response<Bytes>> {
        let result = self.context.http_send(request).await;
        let failure = result.as_ref().err().and_then(|it| find_cause::<Error>(it)).cloned();
        *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = failure;
        result
    }
}

pub(super) struct Sources<'a> {
    pub(super) around: &'a Surroundings,
    pub(super) endpoints: &'a Endpoints,
}

impl Sources<'_> {
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        self.around.context.env_var(name)
    }

    fn source(
        &self,
        name: String,
        context: Context,
        provider: impl ProvideCredential<Credential = Credential>,
    ) -> Source {
        let signer = RequestSigner::new("sts", self.endpoints.region("sts"));
        let sender = Sender { context: context.clone(), failure: Arc::default() };
        let signer = Signer::new(context.with_http_send(sender.clone()), provider, signer);
        Source { name, signer, beneath: None, sender }
    }

    /// The context with the variable `name` changed.
    fn context_with(&self, name: &str, value: &str) -> Context {
        let mut variables = self.around.context.env_vars();
        variables.insert(name.to_owned(), value.to_owned());
        signing::context(self.around.api.clone(), variables)
    }

    pub(super) fn keys(&self, names: [&str; 3], parts: [Option<String>; 3]) -> Result<Source> {
        for (name, part) in names.iter().zip(&parts) {
            if part.as_ref().is_some_and(|part| part.contains(char::is_control)) {
                return Err(config_error(format!(
                    "{name} holds a line break or control character"
                )));
            }
        }
        let [Some(access_key), Some(secret_key), token] = parts else {
            return Err(config_error(format!("give both {} and {}", names[0], names[1])));
        };
        if !access_key.is_ascii() || token.as_ref().is_some_and(|token| !token.is_ascii()) {
            return Err(config_error(format!("{} and {} must be ASCII", names[0], names[2])));
        }
        let keys = StaticCredentialProvider::new(&access_key, &secret_key);
        let keys = token.iter().fold(keys, |keys, token| keys.with_session_token(token));
        Ok(self.source(names[0].to_owned(), self.around.context.clone(), keys))
    }

    pub(super) fn instance(&self, endpoint: Option<&str>) -> Result<Source> {
        if endpoint.is_none() && self.around.switch(None, METADATA_DISABLED)? == Some(true) {
            let message = format!("instance metadata is asked for, but {METADATA_DISABLED} is set");
            return Err(config_error(message));
        }
        let mut provider = IMDSv2CredentialProvider::new();
        if let Some(endpoint) = endpoint {
            let url = web_url("ec2_metadata_service_endpoint", endpoint)?;
            provider = provider.with_endpoint(url.as_str().trim_end_matches('/'));
        }
        let context = self.context_with(METADATA_DISABLED, "false");
        Ok(self.source("the instance metadata service".to_owned(), context, provider))
    }

    /// The service that the platform of a container names in the environment.
    pub(super) fn container(&self) -> Result<Option<Source>> {
        let (relative, full) =
            ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI");
        let provider = match (self.variable(relative), self.variable(full)) {
            // It is appended to an address, which anything but a path would change.
            (Some(path), _) if !path.starts_with('/') => {
                return Err(config_error(format!("{relative} is not a path")));
            }
            (Some(path), _) => ECSCredentialProvider::new().with_relative_uri(path),
            (None, Some(url)) => ECSCredentialProvider::new().with_endpoint(url),
            (None, None) => return Ok(None),
        };
        let name = "the container's credential service".to_owned();
        Ok(Some(self.source(name, self.around.context.clone(), provider)))
    }

    pub(super) fn single_sign_on(&self, profile: &str, file: &str) -> Result<Source> {
        let mut provider = SSOCredentialProvider::new().with_profile(profile);
        if let Some(url) = self.endpoints.configured("sso")? {
            let base = url.as_str().trim_end_matches('/');
            provider = provider.with_endpoint(format!("{base}/federation/credentials"));
        }
        let name = format!("the session that `aws sso login --profile {profile}` starts");
        Ok(self.source(name, lenient(self.context_with("AWS_CONFIG_FILE", file)), provider))
    }

    pub(super) fn process(&self, profile: &str, line: String) -> Source {
        let context = self.around.context.clone();
        let shell = Shell { context: context.clone(), directory: self.around.path("."), line };
        let provider = ProcessCredentialProvider::new().with_command("credential_process");
        let name = format!("the credential_process of the profile {profile}");
        self.source(name, context.with_command_execute(shell), provider)
    }

    /// What `identity` leaves out comes from the environment.
    pub(super) fn web_identity(&self, identity: &WebIdentity) -> Result<Source> {
        let (around, identity) = (self.around, identity.clone());
        let role = (around.text(identity.role_arn, &["AWS_ROLE_ARN"]))
            .ok_or_else(|| config_error("a web identity needs a role_arn or AWS_ROLE_ARN"))?;
        let session = around.text(identity.session_name, &["AWS_ROLE_SESSION_NAME"]);
        let mut provider = AssumeRoleWithWebIdentityCredentialProvider::new()
            .with_role_arn(&role)
            .with_role_session_name(session.unwrap_or_else(|| SESSION_NAME.to_owned()))
            .with_duration_seconds(seconds(identity.duration.as_deref())?)
            .with_policy_arns(identity.policy_arns.unwrap_or_default())
            .with_sts_endpoint(self.endpoints.url("sts")?);
        provider = identity.policy.into_iter().fold(provider, |it, policy| it.with_policy(policy));
        let has_file = identity.web_identity_token_file.is_some();
        let variables: &[&str] = if has_file { &[] } else { &["AWS_WEB_IDENTITY_TOKEN"] };
        let token = around.secret(identity.web_identity_token, variables);
        let file = around.text(identity.web_identity_token_file, &["AWS_WEB_IDENTITY_TOKEN_FILE"]);
        let provider = match (token, file) {
            (Some(token), _) => provider.with_subject_token(token.expose()),
            (None, Some(file)) => provider.with_web_identity_token_file(around.path(&file)),
            (None, None) => return Err(config_error("a web identity needs a token or its file")),
        };
        Ok(self.source(format!("the web identity for {role}"), around.context.clone(), provider))
    }

    pub(super) fn role(&self, beneath: Source, role: &Role) -> Result<Source> {
        let (role, region) = (role.clone(), self.endpoints.region("sts"));
        let signer =
            MoreParameters { query: more_of(&role), sts: RequestSigner::new("sts", region) };
        let signer = beneath.signer.clone().with_request_signer(signer);
        let mut provider = AssumeRoleCredentialProvider::new(role.role_arn.clone(), signer)
            .with_role_session_name(role.session_name.unwrap_or_else(|| SESSION_NAME.to_owned()))
            .with_duration_seconds(seconds(role.duration.as_deref())?)
            .with_tags(role.tags.into_iter().flatten().collect())
            .with_region(region.to_owned())
            .with_sts_endpoint(self.endpoints.url("sts")?);
        provider = role.external_id.into_iter().fold(provider, |it, id| it.with_external_id(id));
        provider = role.policy.into_iter().fold(provider, |it, policy| it.with_policy(policy));
        let name = format!("the role {}", role.role_arn);
        let source = self.source(name, self.around.context.clone(), provider);
        Ok(Source { beneath: Some(Box::new(beneath)), ..source })
    }
}

/// The parameters of `AssumeRole` that the provider lacks. It also refuses AWS's own policies.
fn more_of(role: &Role) -> String {
    let list = |name: &str, field: &str, items: &Option<Vec<String>>| -> String {
        let member =
            |(nth, item): (u32, &String)| format!("&{name}.member.{nth}{field}={}", escape(item));
        (1..).zip(items.iter().flatten()).map(member).collect()
    };
    let identity = role.source_identity.iter().map(|it| format!("&SourceIdentity={}", escape(it)));
    let policies = list("PolicyArns", ".arn", &role.policy_arns);
    identity.chain([policies, list("TransitiveTagKeys", "", &role.transitive_tag_keys)]).collect()
}

#[derive(Debug)]
struct MoreParameters {
    query: String,
    sts: RequestSigner,
}

impl SignRequest for MoreParameters {
    type Credential = Credential;

    async fn sign_request(
        &self,
        context: &Context,
        head: &mut Parts,
        credential: Option<&Credential>,
        expires_in: Option<Duration>,
    ) -> reqsign_core::Result<()> {
        let more = match head.uri.query() {
            Some(_) => self.query.clone(),
            None => self.query.replacen('&', "?", 1),
        };
        head.uri = format!("{}{more}", head.uri).parse()?;
        self.sts.sign_request(context, head, credential, expires_in).await
    }
}

/// The clients give a `credential_process` to the shell, in their working directory.
struct Shell {
    context: Context,
    directory: PathBuf,
    line: String,
}

impl std::fmt::Debug for Shell {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Shell")
    }
}

impl CommandExecute for Shell {
    async fn command_execute(&self, _: &str, _: &[&str]) -> reqsign_core::Result<CommandOutput> {
        if cfg!(windows) {
            return self.context.command_execute("cmd.exe", &["/C", &self.line]).await;
        }
        let (script, directory) = (r#"cd -- "$1" && eval "$2""#, self.directory.to_string_lossy());
        self.context.command_execute("/bin/sh", &["-c", script, "sh", &directory, &self.line]).await
    }
}

/// A number of seconds, or a duration as the clients write it, such as `1h30m`.
fn seconds(duration: Option<&str>) -> Result<u32> {
    let Some(text) = duration else { return Ok(SESSION_SECONDS) };
    let part = |part: &str| {
        let unit = [('h', 3600.0), ('m', 60.0)].into_iter().find(|(unit, _)| part.ends_with(*unit));
        let number: f64 = part.trim_end_matches(['h', 'm', 's']).parse().ok()?;
        Some(number * unit.map_or(1.0, |(_, seconds)| seconds))
    };
    let total: Option<f64> = text.split_inclusive(['h', 'm', 's']).map(part).sum();
    (total.filter(|total| (900.0..=43_200.0).contains(total)).map(|total| total as u32))
        .ok_or_else(|| config_error(format!("a role's duration is 15m to 12h, and not {text:?}")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_duration_is_read_as_the_clients_read_it() {
        let cases = ["1h30m", "1.5h", "5400", "5400s", "1h", "10m", "1d", "", "900000ms"];
        let read = cases.map(|text| super::seconds(Some(text)).unwrap_or_default());
        assert_eq!(read, [5400, 5400, 5400, 5400, 3600, 0, 0, 0, 0]);
    }
}
