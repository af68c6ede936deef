//! A random key, which Google's Cloud KMS encrypts.

use async_trait::async_trait;
use infrastate_cty::Value;
use infrastate_storage::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::service::{answer, config, post, wrapped};
use super::{Binary, KeyProvider, Settings, Site, from_json, random, to_json};
use crate::remote::api::{Reply, escape_path};
use crate::remote::google::Google;
use crate::remote::surroundings::base_address;

const SCOPE: &str = "https://www.googleapis.com/auth/cloudkms";
/// The variable with which Google's provider reaches a private endpoint. It ends in `/v1/`.
const ENDPOINT: &str = "GOOGLE_KMS_CUSTOM_ENDPOINT";

pub(super) struct GcpKms {
    key_name: String,
    key_length: u64,
    credentials: Vec<(&'static str, Value)>,
}

/// The service's answer has the same form.
#[derive(Deserialize, Serialize)]
struct Metadata {
    ciphertext: Binary,
}

#[derive(Deserialize)]
struct Decrypted {
    plaintext: Binary,
}

impl GcpKms {
    pub(super) fn new(mut settings: Settings) -> Result<Self> {
        const DELEGATES: &str = "impersonate_service_account_delegates";
        let mut credentials = vec![(DELEGATES, Value::from(settings.texts(DELEGATES)?))];
        for name in ["access_token", "credentials", "impersonate_service_account"] {
            credentials.extend(settings.text(name)?.map(|text| (name, Value::from(text))));
        }
        let provider = Self {
            key_name: settings.required("kms_encryption_key", Settings::text)?,
            key_length: settings.required("key_length", Settings::number)?,
            credentials,
        };
        settings.finish().map(|()| provider)
    }

    async fn call(&self, site: &Site, action: &str, request: serde_json::Value) -> Result<Reply> {
        let around = site.surroundings(None).await?;
        // Of the backend's own variables, the key provider reads only this one.
        let account = site.environment.get("GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT");
        let account = account.map(|account| ("impersonate_service_account", Value::from(account)));
        let credentials = account.into_iter().chain(self.credentials.clone());
        let google = Google::new(config(credentials)?, around.clone()).await?;
        let endpoint = site.environment.get(ENDPOINT);
        let endpoint =
            endpoint.unwrap_or_else(|| format!("https://cloudkms.{}/v1", google.domain()));
        let (endpoint, key) = (base_address(ENDPOINT, &endpoint)?, escape_path(&self.key_name));
        let bearer = format!("Bearer {}", google.token(SCOPE).await?.expose());
        let call = post(&format!("{endpoint}/{key}:{action}"), &request)?;
        around.api.send(call.header("Authorization", bearer)).await
    }
}

#[async_trait]
impl KeyProvider for GcpKms {
    async fn generate(&self, site: &Site, _: Binary) -> Result<(Binary, Vec<u8>)> {
        let key = random("key_length", self.key_length)?;
        let reply = self.call(site, "encrypt", json!({"plaintext": key})).await?;
        let Metadata { ciphertext } = answer(&reply, "/error/message")?;
        Ok((key, to_json(&Metadata { ciphertext: wrapped(ciphertext)? })?))
    }

    async fn recover(&self, site: &Site, _: Binary, metadata: &[u8]) -> Result<Binary> {
        let Metadata { ciphertext } = from_json(metadata)?;
        let reply = self.call(site, "decrypt", json!({"ciphertext": ciphertext})).await?;
        answer(&reply, "/error/message").map(|Decrypted { plaintext }| plaintext)
    }
}
