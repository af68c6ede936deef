//! Choosing a way to sign in, in the clients' order.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Method as Verb;
use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use serde::Deserialize;

use super::{EntraConfig, certificate};
use crate::remote::api::Call;
use crate::remote::config_error;
use crate::remote::surroundings::{Surroundings, url};

#[derive(Debug)]
pub(super) enum Method {
    Application { tenant: String, client: String, proof: Proof },
    ManagedIdentity { client: Option<String>, endpoint: Option<String>, header: Option<Secret> },
    Cli,
}

/// How an application proves who it is.
#[derive(Debug)]
pub(super) enum Proof {
    /// With its private key, in PEM.
    Certificate(Secret),
    Secret(Secret),
    Assertion(Assertion),
    Pipeline {
        connection: String,
        url: Secret,
        token: Secret,
    },
}

/// A token from another issuer. It is fetched for each sign-in, since it expires within minutes.
#[derive(Debug)]
pub(super) enum Assertion {
    Given(Secret),
    File { setting: &'static str, path: String },
    Requested { url: Secret, token: Secret },
}

impl Method {
    /// Like the clients, it passes over a method whose settings are not all there.
    pub(super) async fn choose(config: &EntraConfig, around: &Surroundings) -> Result<Self> {
        let client = config.client_id.as_deref().map(Secret::new);
        let client = given_once("client_id", client, &config.client_id_file_path, around).await?;
        let client = client.map(|client| client.expose().to_owned());
        let application = |tenant: String, client, proof| {
            let is_plain = |each: char| each.is_ascii_alphanumeric() || "-.".contains(each);
            match tenant.chars().all(is_plain) {
                true => Ok(Self::Application { tenant, client, proof }),
                false => Err(config_error("tenant_id must be a tenant's ID or domain")),
            }
        };
        if let Some((tenant, client)) = config.tenant_id.clone().zip(client.clone())
            && let Some(proof) = Proof::choose(config, around).await?
        {
            return application(tenant, client, proof);
        }
        if config.use_msi == Some(true) {
            let endpoint = around.text(config.msi_endpoint.clone(), &["IDENTITY_ENDPOINT"]);
            let header = around.secret(None, &["IDENTITY_HEADER"]).filter(|_| endpoint.is_some());
            return Ok(Self::ManagedIdentity { client, endpoint, header });
        }
        let setting = "AZURE_FEDERATED_TOKEN_FILE";
        if config.use_aks_workload_identity == Some(true)
            && let Some(path) = around.text(None, &[setting])
            && let Some(tenant) = around.text(config.tenant_id.clone(), &["AZURE_TENANT_ID"])
            && let Some(client) = around.text(client, &["AZURE_CLIENT_ID"])
        {
            return application(
                tenant,
                client,
                Proof::Assertion(Assertion::File { setting, path }),
            );
        }
        match config.use_cli {
            Some(false) => {
                Err(config_error(format!("there are no credentials for Azure; {OTHERS}")))
            }
            _ => Ok(Self::Cli),
        }
    }
}

/// What to set when the Azure CLI cannot be used.
pub(super) const OTHERS: &str = "set tenant_id and client_id with a client secret, a certificate or \
                                 use_oidc and its token, or set use_msi or use_aks_workload_identity";

impl Proof {
    async fn choose(config: &EntraConfig, around: &Surroundings) -> Result<Option<Self>> {
        let bundle = match (&config.client_certificate, &config.client_certificate_path) {
            (Some(text), _) => {
                let decoded = BASE64_STANDARD.decode(text.expose().replace(['\r', '\n'], ""));
                Some(decoded.map_err(|_| config_error("client_certificate is not base64"))?)
            }
            (_, Some(path)) => Some(around.read("client_certificate_path", path).await?),
            _ => None,
        };
        if let Some(bundle) = bundle {
            let password = config.client_certificate_password.as_ref().map(Secret::expose);
            let pem = certificate::to_pem(&bundle, password.unwrap_or_default())?;
            return Ok(Some(Self::Certificate(pem)));
        }
        let (secret, path) = (config.client_secret.clone(), &config.client_secret_file_path);
        if let Some(secret) = given_once("client_secret", secret, path, around).await? {
            return Ok(Some(Self::Secret(secret)));
        }
        if config.use_oidc != Some(true) {
            return Ok(None);
        }
        let request = config.oidc_request_url.clone().zip(config.oidc_request_token.clone());
        let assertion = match (&config.oidc_token, &config.oidc_token_file_path, request) {
            (Some(token), ..) => Assertion::Given(token.clone()),
            (_, Some(path), _) => {
                Assertion::File { setting: "oidc_token_file_path", path: path.clone() }
            }
            (.., Some((url, token))) => match config.ado_service_connection_id.clone() {
                Some(connection) => return Ok(Some(Self::Pipeline { connection, url, token })),
                None => Assertion::Requested { url, token },
            },
            _ => return Ok(None),
        };
        Ok(Some(Self::Assertion(assertion)))
    }
}

impl Assertion {
    pub(super) async fn fetch(&self, around: &Surroundings) -> Result<Secret> {
        #[derive(Deserialize)]
        struct Issued {
            value: Secret,
        }
        let (address, token) = match self {
            Self::Given(token) => return Ok(token.clone()),
            Self::File { setting, path } => return around.read_secret(setting, path).await,
            Self::Requested { url, token } => (url, token),
        };
        let call = Call::read(Verb::GET, url(address.expose())?)
            .query("audience", "api://AzureADTokenExchange")
            .header("authorization", format!("Bearer {}", token.expose()))
            .shown_as("the request to oidc_request_url");
        let reply = around.api.send(call).await?;
        match reply.is_success() {
            true => Ok(reply.json::<Issued>()?.value),
            false => Err(reply.error("check oidc_request_token, and that the job may ask for one")),
        }
    }
}

/// The setting `name`, from itself or from its file. If there are both, they must agree.
async fn given_once(
    name: &str,
    value: Option<Secret>,
    path: &Option<String>,
    around: &Surroundings,
) -> Result<Option<Secret>> {
    let Some(path) = path else { return Ok(value) };
    let stored = around.read_secret(&format!("{name}_file_path"), path).await?;
    if value.is_some_and(|value| value.expose() != stored.expose()) {
        return Err(config_error(format!("{name} and {name}_file_path differ; give only one")));
    }
    Ok(Some(stored))
}
