//! Signed calls to AWS, as whoever OpenTofu and Terraform would be.

pub(crate) mod block;
mod bucket;
mod chain;
mod config;
mod endpoints;
mod profile;
pub(crate) mod refusal;
mod shared_text;
mod sources;

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use infrastate_storage::task::compute;
use infrastate_storage::{Error, ErrorKind, Result};
use reqsign_aws_v4::{Credential, RequestSigner};
use reqsign_core::SignRequest;
use ring::digest::{SHA256, digest};

pub(crate) use self::bucket::BucketConfig;
use self::chain::Chain;
pub(crate) use self::config::AwsConfig;
use self::config::List;
use self::endpoints::Endpoints;
use self::profile::SharedFiles;
pub(crate) use self::refusal::refusal;
use self::sources::{Source, Sources};
use super::api::{Call, Reply};
use super::http::Settings;
use super::signing;
use super::surroundings::{Surroundings, SurroundingsConfig};
use super::tls::{self, Trust};

const METADATA_DISABLED: &str = "AWS_EC2_METADATA_DISABLED";

pub(crate) struct Aws {
    pub(crate) endpoints: Endpoints,
    pub(crate) around: Surroundings,
    source: Source,
}

impl Aws {
    /// It sends nothing, unless there is a list of accounts to check.
    pub(crate) async fn new(config: AwsConfig) -> Result<Self> {
        let mut around = Surroundings::new(SurroundingsConfig {
            env: config.env.clone(),
            working_directory: config.working_directory.clone(),
            ca_file: None,
            timeouts: config.timeouts,
        })
        .await?;
        if let Some(settings) = own_trust(&config, &around).await? {
            around.api = Arc::new(around.api.with_settings(settings)?);
            around.context = signing::context(around.api.clone(), around.context.env_vars());
        }

        let files = SharedFiles::new(&config, &around);
        let name = around.text(config.profile.clone(), &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]);
        // A broken file stops only those whose credentials are in it.
        let profile = files.profile(name.as_deref().unwrap_or("default")).await;
        let of_profile = match &profile {
            Ok(profile) => files.endpoints(profile).await?,
            Err(_) => Vec::new(),
        };
        let endpoints = Endpoints::new(&config, &around, profile.as_ref().ok(), of_profile)?;
        let sources = Sources { around: &around, endpoints: &endpoints };
        let source = Chain { config: &config, files: &files, sources }.choose(profile).await?;
        let aws = Self { endpoints, around, source };
        aws.check_account(&config).await.map(|()| aws)
    }

    pub(crate) async fn credential(&self) -> Result<Credential> {
        self.source.credential().await
    }

    /// Signs `call` and its body, and sends it. `checksum` is S3's, which Object Lock requires.
    pub(crate) async fn send(&self, service: &str, call: Call, checksum: bool) -> Result<Reply> {
        let body = call.payload();
        let hash = compute(body.len() as u64, move || Ok(digest(&SHA256, &body))).await?;
        let mut call = (call.throttled_if(refusal::is_throttled))
            .header("x-amz-content-sha256", hex::encode(hash));
        if checksum {
            call = call.header("x-amz-checksum-sha256", BASE64_STANDARD.encode(hash));
        }
        let signer = &RequestSigner::new(service, self.endpoints.region(service));
        let sign = |mut head| async move {
            let credential = self.credential().await?;
            (signer.sign_request(&self.around.context, &mut head, Some(&credential), None).await)
                .map_err(|cause| signing::failure("AWS", &cause))?;
            Ok(head)
        };
        self.around.api.send_with(call, sign).await
    }

    /// Calls `target`, such as `TrentService.Decrypt`, on a service that speaks JSON.
    pub(crate) async fn call_json(
        &self,
        service: &str,
        target: &str,
        body: &serde_json::Value,
        is_change: bool,
    ) -> Result<Reply> {
        let url = self.endpoints.url(service)?;
        let action = target.rsplit('.').next().unwrap_or(target);
        let shown = format!("{service}:{action} at {}", url.origin().ascii_serialization());
        let version = if service == "dynamodb" { "1.0" } else { "1.1" };
        let call = if is_change { Call::change } else { Call::read }(Method::POST, url)
            .shown_as(shown)
            .header("x-amz-target", target)
            .body(&format!("application/x-amz-json-{version}"), body.to_string());
        self.send(service, call, false).await
    }

    async fn check_account(&self, config: &AwsConfig) -> Result<()> {
        let [allowed, forbidden] = [&config.allowed_account_ids, &config.forbidden_account_ids]
            .map(|list| list.as_ref().map(List::items).unwrap_or_default());
        if allowed.is_empty() && forbidden.is_empty() {
            return Ok(());
        }
        let form = "Action=GetCallerIdentity&Version=2011-06-15";
        let call = Call::read(Method::POST, self.endpoints.url("sts")?).patient();
        let reply = self.send("sts", call.body("application/x-www-form-urlencoded", form), false);
        let reply = reply.await?;
        if !reply.is_success() {
            return Err(refusal(&reply, "sts:GetCallerIdentity"));
        }
        let xml = String::from_utf8_lossy(&reply.body);
        let account = refusal::element(&xml, "Account").ok_or_else(|| reply.unreadable())?;
        let fault = if forbidden.iter().any(|it| it == account) {
            "among the forbidden_account_ids"
        } else if !allowed.is_empty() && !allowed.iter().any(|it| it == account) {
            "not among the allowed_account_ids"
        } else {
            return Ok(());
        };
        let message = format!("the credentials are of the account {account:.20}, which is {fault}");
        Err(Error::new(ErrorKind::PermissionDenied, message))
    }
}

async fn own_trust(config: &AwsConfig, around: &Surroundings) -> Result<Option<Settings>> {
    let trust = match around.text(config.custom_ca_bundle.clone(), &["AWS_CA_BUNDLE"]) {
        _ if config.insecure => Trust::Anyone,
        Some(path) => Trust::SignedForHostBy(
            tls::authorities("custom_ca_bundle", Some(&around.path(&path))).await?,
        ),
        None => return Ok(None),
    };
    let tls = tls::client_config(&trust, None)?;
    Ok(Some(Settings { tls, timeouts: config.timeouts, uses_proxy: true }))
}

impl fmt::Debug for Aws {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Aws").finish_non_exhaustive()
    }
}
