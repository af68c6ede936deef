//! A data key from AWS KMS.

use std::collections::BTreeMap;

use async_trait::async_trait;
use infrastate_cty::{Type, Value};
use infrastate_storage::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::service::wrapped;
use super::{Binary, KeyProvider, Settings, Site, from_json, to_json};
use crate::remote::aws::{Aws, AwsConfig, refusal};

pub(super) struct AwsKms {
    key_id: String,
    key_spec: String,
    /// These have the names of the `s3` backend's.
    credentials: BTreeMap<String, Value>,
}

#[derive(Deserialize, Serialize)]
struct Metadata {
    ciphertext_blob: Binary,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DataKey {
    plaintext: Binary,
    #[serde(default)]
    ciphertext_blob: Binary,
}

impl AwsKms {
    pub(super) fn new(mut settings: Settings) -> Result<Self> {
        let key_id = settings.required("kms_key_id", Settings::text)?;
        let key_spec = settings.required("key_spec", Settings::text)?;
        // It changes what KMS is asked, and the settings for signing in pass over what they lack.
        let context =
            settings.take("encryption_context", (Type::Dynamic, "a map"), |_| Some(()))?;
        if context.is_some() {
            return Err(settings.fault("encryption_context is not supported"));
        }
        Ok(Self { key_id, key_spec, credentials: settings.into_rest() })
    }

    async fn call(&self, site: &Site, action: &str, request: serde_json::Value) -> Result<DataKey> {
        let mut attributes = self.credentials.clone();
        let directory = Value::from(&*site.directory.to_string_lossy());
        attributes.insert("working_directory".to_owned(), directory);
        let config = AwsConfig::from_block(attributes, site.environment.0.clone())?;
        let aws = Aws::new(config).await?;
        let reply =
            aws.call_json("kms", &format!("TrentService.{action}"), &request, false).await?;
        if reply.is_success() {
            reply.json()
        } else {
            Err(refusal(&reply, &format!("kms:{action}")))
        }
    }
}

#[async_trait]
impl KeyProvider for AwsKms {
    async fn generate(&self, site: &Site, _: Binary) -> Result<(Binary, Vec<u8>)> {
        let request = json!({"KeyId": self.key_id, "KeySpec": self.key_spec});
        let key = self.call(site, "GenerateDataKey", request).await?;
        Ok((key.plaintext, to_json(&Metadata { ciphertext_blob: wrapped(key.ciphertext_blob)? })?))
    }

    /// With the ID, KMS refuses a blob that some other key encrypted.
    async fn recover(&self, site: &Site, _: Binary, metadata: &[u8]) -> Result<Binary> {
        let Metadata { ciphertext_blob } = from_json(metadata)?;
        let request = json!({"KeyId": self.key_id, "CiphertextBlob": ciphertext_blob});
        Ok(self.call(site, "Decrypt", request).await?.plaintext)
    }
}
