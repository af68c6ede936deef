//! A random key, which Azure's Key Vault encrypts.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use infrastate_cty::Value;
use infrastate_storage::Result;
use serde::{Deserialize, Serialize};

use super::service::{answer, config, post, wrapped};
use super::{Binary, KeyProvider, Settings, Site, damaged, from_json, random, to_json};
use crate::remote::api::escape;
use crate::remote::azure::Entra;
use crate::remote::surroundings::{base_address, url};

const TEXTS: [&str; 16] = [
    "client_certificate",
    "client_certificate_password",
    "client_certificate_path",
    "client_id",
    "client_id_file_path",
    "client_secret",
    "client_secret_file_path",
    "environment",
    "metadata_host",
    "msi_endpoint",
    "oidc_request_token",
    "oidc_request_url",
    "oidc_token",
    "oidc_token_file_path",
    "subscription_id",
    "tenant_id",
];
const SWITCHES: [&str; 4] = ["use_aks_workload_identity", "use_cli", "use_msi", "use_oidc"];

pub(super) struct AzureVault {
    vault: String,
    key_name: String,
    key_length: u64,
    algorithm: String,
    credentials: Vec<(&'static str, Value)>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Metadata {
    ciphertext: Binary,
    iv: Binary,
    authentication_tag: Binary,
    additional_authenticated_data: Binary,
    key_version: String,
    algo: String,
}

/// A request or an answer. Its bytes are in base64 for URLs.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Operation {
    alg: String,
    #[serde(skip_serializing)]
    kid: String,
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    iv: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    aad: Option<String>,
}

impl AzureVault {
    pub(super) fn new(mut settings: Settings) -> Result<Self> {
        let mut credentials = Vec::new();
        for name in TEXTS {
            credentials.extend(settings.text(name)?.map(|text| (name, Value::from(text))));
        }
        for name in SWITCHES {
            credentials.extend(settings.flag(name)?.map(|flag| (name, Value::from(flag))));
        }
        let algorithm = match (settings.flag("symmetric")?, settings.number("symmetric_key_size")?)
        {
            (None | Some(false), _) => "RSA-OAEP-256".to_owned(),
            (_, Some(bits @ (128 | 192 | 256))) => format!("A{bits}GCM"),
            _ => return Err(settings.fault("symmetric_key_size must be 128, 192 or 256")),
        };
        let provider = Self {
            vault: settings.required("vault_uri", Settings::text)?,
            key_name: settings.required("vault_key_name", Settings::text)?,
            key_length: settings.required("key_length", Settings::number)?,
            algorithm,
            credentials,
        };
        settings.finish().map(|()| provider)
    }

    async fn call(&self, site: &Site, action: &str, request: Operation) -> Result<Operation> {
        let vault = base_address("vault_uri", &self.vault)?;
        // Tokens are for the domain that a vault is in, such as vault.azure.net.
        let host = url(&vault)?.host_str().unwrap_or_default().to_owned();
        let resource = format!("https://{}", host.split_once('.').map_or(&*host, |(_, rest)| rest));
        let around = site.surroundings(None).await?;
        let entra = Entra::new(config(self.credentials.clone())?, around.clone())?;
        let bearer = format!("Bearer {}", entra.token(&resource).await?.expose());
        let call = post(&format!("{vault}/keys/{}/{action}", escape(&self.key_name)), &request)?;
        let call = call.query("api-version", "7.6").header("Authorization", bearer);
        answer(&around.api.send(call).await?, "/error/message")
    }
}

#[async_trait]
impl KeyProvider for AzureVault {
    async fn generate(&self, site: &Site, _: Binary) -> Result<(Binary, Vec<u8>)> {
        let (key, alg) = (random("key_length", self.key_length)?, self.algorithm.clone());
        let request = Operation { alg, value: encode(&key), ..Operation::default() };
        let result = self.call(site, "encrypt", request).await?;
        let metadata = Metadata {
            ciphertext: wrapped(decode(result.value))?,
            iv: decode(result.iv),
            authentication_tag: decode(result.tag),
            additional_authenticated_data: decode(result.aad),
            // The ID is https://HOST/keys/NAME/VERSION.
            key_version: result.kid.split('/').nth(5).unwrap_or_default().to_owned(),
            algo: self.algorithm.clone(),
        };
        Ok((key, to_json(&metadata)?))
    }

    async fn recover(&self, site: &Site, _: Binary, metadata: &[u8]) -> Result<Binary> {
        let metadata: Metadata = from_json(metadata)?;
        // The version goes into the path, where it must not lead to another key or call.
        let action = match metadata.key_version.as_str() {
            "" => "decrypt".to_owned(),
            version if version.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                format!("{version}/decrypt")
            }
            _ => return Err(damaged()),
        };
        let request = Operation {
            alg: if metadata.algo.is_empty() { self.algorithm.clone() } else { metadata.algo },
            kid: String::new(),
            value: encode(&metadata.ciphertext),
            iv: encode(&metadata.iv),
            tag: encode(&metadata.authentication_tag),
            aad: encode(&metadata.additional_authenticated_data),
        };
        Ok(decode(self.call(site, &action, request).await?.value))
    }
}

fn encode(bytes: &[u8]) -> Option<String> {
    (!bytes.is_empty()).then(|| URL_SAFE_NO_PAD.encode(bytes))
}

fn decode(text: Option<String>) -> Binary {
    let bytes = text.and_then(|text| URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok());
    bytes.unwrap_or_default().into()
}
