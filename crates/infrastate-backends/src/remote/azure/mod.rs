//! Tokens from Microsoft Entra ID, for any resource.

mod certificate;
mod cloud;
mod config;
mod method;
mod retarget;

use std::collections::HashMap;

use infrastate_storage::backend::Secret;
use infrastate_storage::{Error, ErrorKind, Result};
use reqsign_azure_storage::{
    AzureCliCredentialProvider, AzurePipelinesCredentialProvider,
    ClientCertificateCredentialProvider, ClientSecretCredentialProvider, Credential,
    ImdsCredentialProvider, WorkloadIdentityCredentialProvider,
};
use reqsign_core::{ProvideCredential, StaticEnv};
use serde::Deserialize;
use tokio::sync::OnceCell;

use self::certificate::InMemory;
pub(crate) use self::cloud::Cloud;
pub(crate) use self::config::EntraConfig;
use self::method::{Method, Proof};
use self::retarget::Retarget;
use super::api::escape;
use super::surroundings::Surroundings;
use super::token::{Token, Tokens};
use super::{config_error, signing};

/// The resource of Blob Storage, in every cloud.
pub(crate) const STORAGE_RESOURCE: &str = "https://storage.azure.com";

#[derive(Debug)]
pub(crate) struct Entra {
    config: EntraConfig,
    around: Surroundings,
    cloud: OnceCell<Cloud>,
    method: OnceCell<Method>,
    tokens: Tokens,
}

impl Entra {
    /// It reads no file and calls no service until it must.
    pub(crate) fn new(config: EntraConfig, around: Surroundings) -> Result<Self> {
        let (config, tokens) = (config.completed(&around)?, Tokens::default());
        Ok(Self { config, around, cloud: OnceCell::new(), method: OnceCell::new(), tokens })
    }

    pub(crate) async fn cloud(&self) -> Result<&Cloud> {
        let find = || async {
            match &self.config.metadata_host {
                Some(host) => Cloud::at(host, &self.around.api).await,
                None => Cloud::named(self.config.environment.as_deref().unwrap_or("public")),
            }
        };
        self.cloud.get_or_try_init(find).await
    }

    /// A bearer token for `resource`, such as `https://vault.azure.net`.
    pub(crate) async fn token(&self, resource: &str) -> Result<Secret> {
        self.tokens.get(resource, Box::pin(self.sign_in(resource))).await
    }

    /// The configured subscription, or else the one that the Azure CLI has selected.
    pub(crate) async fn subscription(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Account {
            id: String,
        }
        if let Some(id) = &self.config.subscription_id {
            return Ok(id.clone());
        }
        if !matches!(self.method().await?, Method::Cli) {
            return Err(config_error("set subscription_id to the storage account's subscription"));
        }
        let program = if cfg!(windows) { "az.cmd" } else { "az" };
        let shown =
            self.around.context.command_execute(program, &["account", "show", "-o", "json"]);
        let account = serde_json::from_slice(&shown.await.map_err(failure)?.stdout);
        account.map(|Account { id }| id).map_err(|_| {
            Error::new(ErrorKind::PermissionDenied, "the Azure CLI has no account; run az login")
        })
    }

    async fn method(&self) -> Result<&Method> {
        self.method.get_or_try_init(|| Method::choose(&self.config, &self.around)).await
    }

    async fn sign_in(&self, resource: &str) -> Result<Token> {
        let method = self.method().await?;
        // `az` takes only one of the two.
        let account = match (&self.config.subscription_id, &self.config.tenant_id) {
            (Some(id), _) => vec![format!("--subscription={id}")],
            (_, Some(id)) => vec![format!("--tenant={id}")],
            _ => Vec::new(),
        };
        let (inner, login) = (self.around.context.clone(), self.cloud().await?.login.clone());
        let retarget = Retarget { inner, login, resource: resource.to_owned(), account };
        let context = (self.around.context.clone())
            .with_env(StaticEnv { home_dir: None, envs: variables_of(method) })
            .with_http_send(retarget.clone())
            .with_command_execute(retarget);
        let found = match method {
            Method::Application { proof: Proof::Certificate(pem), .. } => {
                let provider =
                    ClientCertificateCredentialProvider::new().with_certificate_path("-");
                provider.provide_credential(&context.with_file_read(InMemory(pem.clone()))).await
            }
            Method::Application { proof: Proof::Secret(secret), .. } => {
                let provider = ClientSecretCredentialProvider::new();
                provider.with_client_secret(secret.expose()).provide_credential(&context).await
            }
            Method::Application { proof: Proof::Assertion(assertion), .. } => {
                let assertion = assertion.fetch(&self.around).await?;
                let provider = WorkloadIdentityCredentialProvider::new();
                provider.with_subject_token(assertion.expose()).provide_credential(&context).await
            }
            Method::Application { proof: Proof::Pipeline { .. }, .. } => {
                AzurePipelinesCredentialProvider::new().provide_credential(&context).await
            }
            Method::ManagedIdentity { .. } => {
                ImdsCredentialProvider::new().provide_credential(&context).await
            }
            Method::Cli => AzureCliCredentialProvider::new().provide_credential(&context).await,
        };
        match found.map_err(failure)? {
            Some(Credential::BearerToken { token, expires_in }) => {
                Ok(Token { secret: Secret::new(token), end: expires_in })
            }
            _ => Err(config_error("Entra ID gave no token")),
        }
    }
}

/// The only variables that `reqsign` sees, so that none which the clients ignore has any effect.
fn variables_of(method: &Method) -> HashMap<String, String> {
    let mut variables = HashMap::new();
    let mut set = |name: &str, value: Option<&str>| {
        variables.extend(value.map(|value| (name.to_owned(), value.to_owned())));
    };
    match method {
        Method::Application { tenant, client, proof } => {
            set("AZURE_TENANT_ID", Some(tenant));
            set("AZURE_CLIENT_ID", Some(client));
            if let Proof::Pipeline { connection, url, token } = proof {
                set("AZURE_SERVICE_CONNECTION_ID", Some(&escape(connection)));
                set("SYSTEM_OIDCREQUESTURI", Some(url.expose()));
                set("SYSTEM_ACCESSTOKEN", Some(token.expose()));
            }
        }
        Method::ManagedIdentity { client, endpoint, header } => {
            set("AZURE_CLIENT_ID", client.as_deref());
            set("AZURE_IMDS_ENDPOINT", endpoint.as_deref());
            set("AZURE_MSI_SECRET", header.as_ref().map(Secret::expose));
        }
        Method::Cli => {}
    }
    variables
}

fn failure(cause: reqsign_core::Error) -> Error {
    if !cause.is_command_unavailable() {
        return signing::failure("Azure", &cause);
    }
    let message = "there are no credentials for Azure; install the Azure CLI and run az login, or";
    config_error(format!("{message} {}", method::OTHERS)).with_source(cause.to_string())
}
