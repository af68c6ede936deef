//! A data key from the transit engine of OpenBao or Vault.

use async_trait::async_trait;
use infrastate_storage::backend::Secret;
use infrastate_storage::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::service::{answer, post, wrapped};
use super::{Binary, KeyProvider, Settings, Site, damaged, from_json, to_json};
use crate::remote::api::{escape, escape_path};
use crate::remote::surroundings::base_address;

pub(super) struct OpenBao {
    address: Option<String>,
    token: Option<Secret>,
    engine: String,
    key_name: String,
    key_length: u64,
}

#[derive(Deserialize, Serialize)]
struct Metadata {
    /// Text such as `vault:v1:…`.
    ciphertext: Binary,
}

#[derive(Deserialize)]
struct Answer {
    data: DataKey,
}

#[derive(Deserialize)]
struct DataKey {
    plaintext: Binary,
    #[serde(default)]
    ciphertext: String,
}

impl OpenBao {
    pub(super) fn new(mut settings: Settings) -> Result<Self> {
        let provider = Self {
            address: settings.text("address")?,
            token: settings.text("token")?.map(Secret::new),
            engine: settings.text("transit_engine_path")?.unwrap_or("transit".to_owned()),
            key_name: settings.required("key_name", Settings::text)?,
            key_length: settings.number("key_length")?.unwrap_or(32),
        };
        settings.finish().map(|()| provider)
    }

    async fn call(&self, site: &Site, action: &str, request: serde_json::Value) -> Result<DataKey> {
        let variable = |name: &str| {
            ["BAO", "VAULT"]
                .iter()
                .find_map(|prefix| site.environment.get(&format!("{prefix}_{name}")))
        };
        let token = self.token.clone().or_else(|| variable("TOKEN").map(Secret::new));
        let address = self.address.clone().or_else(|| variable("ADDR"));
        let address =
            base_address("address", address.as_deref().unwrap_or("https://127.0.0.1:8200"))?;
        let (engine, key) = (escape_path(self.engine.trim_matches('/')), escape(&self.key_name));
        let mut call = post(&format!("{address}/v1/{engine}/{action}/{key}"), &request)?
            .header("X-Vault-Request", "true");
        // An agent in between may add the token itself.
        if let Some(token) = &token {
            call = call.header("X-Vault-Token", token.expose().trim());
        }
        if let Some(namespace) = variable("NAMESPACE") {
            call = call.header("X-Vault-Namespace", namespace);
        }
        let reply = site.surroundings(variable("CACERT")).await?.api.send(call).await?;
        if token.is_none() && reply.kind() == ErrorKind::PermissionDenied {
            return Err(Error::new(reply.kind(), "it has no token; set $BAO_TOKEN"));
        }
        answer(&reply, "/errors/0").map(|Answer { data }| data)
    }
}

#[async_trait]
impl KeyProvider for OpenBao {
    async fn generate(&self, site: &Site, _: Binary) -> Result<(Binary, Vec<u8>)> {
        let request = json!({"bits": self.key_length.saturating_mul(8)});
        let key = self.call(site, "datakey/plaintext", request).await?;
        Ok((
            key.plaintext,
            to_json(&Metadata { ciphertext: wrapped(key.ciphertext.into_bytes().into())? })?,
        ))
    }

    async fn recover(&self, site: &Site, _: Binary, metadata: &[u8]) -> Result<Binary> {
        let Metadata { ciphertext } = from_json(metadata)?;
        let ciphertext = str::from_utf8(&ciphertext).map_err(|_| damaged())?;
        Ok(self.call(site, "decrypt", json!({"ciphertext": ciphertext})).await?.plaintext)
    }
}
