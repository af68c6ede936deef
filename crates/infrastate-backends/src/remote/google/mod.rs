//! Access tokens for Google Cloud, for any scope.

mod impersonation;
mod source;

use infrastate_storage::backend::Secret;
use infrastate_storage::{Error, Result};
use reqsign_google::Credential;
use schemars::JsonSchema;
use serde::Deserialize;

use self::impersonation::Impersonation;
use self::source::Source;
use super::surroundings::{Surroundings, base_address};
use super::token::{Token, Tokens};
use super::{config_error, signing};

/// The scope that covers every service.
pub(crate) const CLOUD_PLATFORM: &str = "https://www.googleapis.com/auth/cloud-platform";

/// The settings for signing in, under the names of the clients' `gcs` block.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct GoogleConfig {
    /// An OAuth 2.0 access token. It cannot be renewed.
    access_token: Option<Secret>,
    /// A file of credentials in JSON, or that JSON.
    credentials: Option<Secret>,
    /// The service account to act as.
    impersonate_service_account: Option<String>,
    /// The service accounts that lead to that one, in order.
    #[serde(default)]
    impersonate_service_account_delegates: Vec<String>,
    /// The address of the service that impersonates, ending in `/v1/`.
    iam_credentials_custom_endpoint: Option<String>,
    /// The machine's metadata server, usually `metadata.google.internal`. Without it none is asked.
    metadata_host: Option<String>,
    /// The domain of the cloud's services. `googleapis.com` by default.
    universe_domain: Option<String>,
}

impl GoogleConfig {
    /// With the variables that a backend block has, and a key provider has not.
    pub(crate) fn for_backend(self, around: &Surroundings) -> Self {
        let (credentials, account) = (self.credentials, self.impersonate_service_account);
        Self {
            credentials: around.secret(credentials, &["GOOGLE_BACKEND_CREDENTIALS"]),
            impersonate_service_account: around
                .text(account, &["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT"]),
            ..self
        }
    }
}

#[derive(Debug)]
pub(crate) struct Google {
    around: Surroundings,
    source: Source,
    impersonation: Option<Impersonation>,
    domain: String,
    tokens: Tokens,
}

impl Google {
    /// Finds the credentials, and calls no service.
    pub(crate) async fn new(config: GoogleConfig, around: Surroundings) -> Result<Self> {
        let source = Source::choose(&config, &around).await?;
        let variables = ["GOOGLE_BACKEND_UNIVERSE_DOMAIN", "GOOGLE_CLOUD_UNIVERSE_DOMAIN"];
        let domain = around.text(config.universe_domain, &variables);
        let domain = domain.unwrap_or_else(|| "googleapis.com".to_owned());
        let endpoint = (config.iam_credentials_custom_endpoint)
            .unwrap_or_else(|| format!("https://iamcredentials.{domain}/v1"));
        let endpoint = base_address("iam_credentials_custom_endpoint", &endpoint)?;
        let delegates = config.impersonate_service_account_delegates;
        let impersonation = around
            .text(config.impersonate_service_account, &["GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"])
            .map(|account| Impersonation { account, delegates, endpoint });
        Ok(Self { around, source, impersonation, domain, tokens: Tokens::default() })
    }

    /// The domain under which each service has its host.
    pub(crate) fn domain(&self) -> &str {
        &self.domain
    }

    /// A bearer token for `scope`.
    pub(crate) async fn token(&self, scope: &str) -> Result<Secret> {
        self.tokens.get(scope, Box::pin(self.sign_in(scope))).await
    }

    async fn sign_in(&self, scope: &str) -> Result<Token> {
        let context = &self.around.context;
        let token = match &self.impersonation {
            None => self.source.token(context, scope).await?,
            Some(impersonation) => {
                let own = self.source.token(context, CLOUD_PLATFORM).await?;
                impersonation.token(context, own, scope).await?
            }
        };
        Ok(Token { secret: Secret::new(token.access_token), end: token.expires_at })
    }
}

fn token_in(found: reqsign_core::Result<Option<Credential>>) -> Result<reqsign_google::Token> {
    let token = found.map_err(failure)?.and_then(|credential| credential.token);
    token.ok_or_else(|| config_error("Google gave no token; does the machine have an account?"))
}

fn failure(cause: reqsign_core::Error) -> Error {
    let error = signing::failure("Google Cloud", &cause);
    if cause.kind() != reqsign_core::ErrorKind::CredentialInvalid {
        return error;
    }
    let advice = "the credentials have expired, were revoked or are wrong; get a new key, or run \
                  gcloud auth application-default login";
    Error::new(error.kind(), advice).with_source(error)
}
