//! The caller's own credentials, found in the clients' order.

use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use reqsign_core::{Context, ProvideCredential};
use reqsign_google::{
    AuthorizedUserCredentialProvider, ServiceAccountTokenCredentialProvider,
    StaticCredentialProvider, Token, VmMetadataCredentialProvider,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{GoogleConfig, failure, token_in};
use crate::remote::config_error;
use crate::remote::surroundings::Surroundings;

const USUAL_TOKEN_ADDRESS: &str = "https://oauth2.googleapis.com/token";

#[derive(Debug)]
pub(super) enum Source {
    Token(Secret),
    Document(Document),
    MetadataServer(String),
}

/// Credentials in JSON, and the setting that gave them.
#[derive(Debug)]
pub(super) struct Document {
    setting: &'static str,
    json: Secret,
}

#[derive(Deserialize)]
struct Outline {
    r#type: String,
    token_uri: Option<String>,
}

impl Source {
    pub(super) async fn choose(config: &GoogleConfig, around: &Surroundings) -> Result<Self> {
        let token = around.secret(config.access_token.clone(), &["GOOGLE_OAUTH_ACCESS_TOKEN"]);
        if let Some(token) = token {
            return Ok(Self::Token(token));
        }
        let read = async |setting, path: &str| {
            let json = around.read_secret(setting, path).await?;
            Ok(Self::Document(Document { setting, json }))
        };
        if let Some(given) = around.secret(config.credentials.clone(), &["GOOGLE_CREDENTIALS"]) {
            let (setting, text) = ("credentials", given.expose().trim_start_matches('\u{feff}'));
            return match text.starts_with('{') {
                true => Ok(Self::Document(Document { setting, json: Secret::new(text) })),
                false => read(setting, text).await,
            };
        }
        let setting = "GOOGLE_APPLICATION_CREDENTIALS";
        if let Some(path) = around.text(None, &[setting]) {
            return read(setting, &path).await;
        }
        let folder = around.text(None, if cfg!(windows) { &["APPDATA"] } else { &[] });
        let folder = folder.unwrap_or_else(|| "~/.config".to_owned());
        let path = format!("{folder}/gcloud/application_default_credentials.json");
        if around.path(&path).exists() {
            return read("gcloud", &path).await;
        }
        let host = around.text(config.metadata_host.clone(), &["GCE_METADATA_HOST"]);
        host.map(Self::MetadataServer).ok_or_else(|| {
            config_error(
                "there are no credentials for Google Cloud; run gcloud auth application-default \
                 login, or set GOOGLE_APPLICATION_CREDENTIALS, or on Google's own machines set \
                 GCE_METADATA_HOST=metadata.google.internal",
            )
        })
    }

    pub(super) async fn token(&self, context: &Context, scope: &str) -> Result<Token> {
        match self {
            Self::Token(token) => {
                Ok(Token { access_token: token.expose().to_owned(), expires_at: None })
            }
            Self::Document(document) => document.token(context, scope).await,
            Self::MetadataServer(host) => {
                let provider = VmMetadataCredentialProvider::new().with_endpoint(host);
                token_in(provider.with_scope(scope).provide_credential(context).await)
            }
        }
    }
}

impl Document {
    async fn token(&self, context: &Context, scope: &str) -> Result<Token> {
        let Outline { r#type, token_uri } = self.parse()?;
        let address = token_uri.as_deref().unwrap_or(USUAL_TOKEN_ADDRESS);
        token_in(match r#type.as_str() {
            "service_account" => {
                let provider = ServiceAccountTokenCredentialProvider::new(self.parse()?);
                let provider = provider.with_scope(scope).with_token_uri(address);
                provider.map_err(failure)?.provide_credential(context).await
            }
            "authorized_user" => {
                let provider = AuthorizedUserCredentialProvider::new(self.parse()?);
                provider.with_token_uri(address).map_err(failure)?.provide_credential(context).await
            }
            "external_account" | "impersonated_service_account" => {
                let provider = StaticCredentialProvider::new(self.json.expose());
                provider.with_scope(scope).provide_credential(context).await
            }
            other => {
                let message =
                    format!("Google credentials of the type {other:.40?} are not supported");
                return Err(config_error(message));
            }
        })
    }

    /// The parser's own error can quote the key.
    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.json.expose()).map_err(|cause| {
            let (setting, line) = (self.setting, cause.line());
            let fault = if cause.is_data() { "lacks a field" } else { "is not valid" };
            config_error(format!("the JSON from {setting} {fault} (line {line}); download it anew"))
        })
    }
}
