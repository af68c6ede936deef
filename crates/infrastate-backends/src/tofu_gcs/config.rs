//! The attributes, under the names of the clients' block.

use std::sync::Arc;

use async_trait::async_trait;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext, Secret};
use infrastate_storage::in_place::InPlace;
use infrastate_storage::{Result, StateStorage};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Bucket, Objects, TofuGcs};
use crate::names::cleaned;
use crate::remote::config_error;
use crate::remote::customer_key::CustomerKey;
use crate::remote::google::{Google, GoogleConfig};
use crate::remote::surroundings::{Surroundings, SurroundingsConfig};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The bucket. In a URL it is the host.
    bucket: String,
    /// The one project to work on. By default every folder of the bucket is a project.
    prefix: Option<String>,
    /// The customer-supplied key of the states: 32 bytes in base64, or a file of that.
    encryption_key: Option<Secret>,
    /// The Cloud KMS key that a written state is encrypted with.
    kms_encryption_key: Option<String>,
    /// The address of the JSON API, ending in `/storage/v1/`.
    storage_custom_endpoint: Option<String>,
    #[serde(flatten)]
    google: GoogleConfig,
    #[serde(flatten)]
    surroundings: SurroundingsConfig,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        let server = url.server()?;
        let has_more = server.user.is_some() || server.password.is_some() || server.port.is_some();
        if has_more || server.path.is_some() {
            return Err(config_error(
                "a tofu+gcs URL names only the bucket; a state's prefix is its project, and a \
                 server goes in the attribute storage_custom_endpoint",
            ));
        }
        Ok(server.host.map(|bucket| ("bucket".to_owned(), bucket)).into_iter().collect())
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let around = Surroundings::new(self.surroundings).await?;
        let kms_key = around.text(self.kms_encryption_key, &["GOOGLE_KMS_ENCRYPTION_KEY"]);
        let customer_key = match around.secret(self.encryption_key, &["GOOGLE_ENCRYPTION_KEY"]) {
            Some(_) if kms_key.is_some() => {
                return Err(config_error("give encryption_key or kms_encryption_key, not both"));
            }
            Some(given) => Some(customer_key(given, &around).await?),
            None => None,
        };
        let variables =
            ["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"];
        let endpoint = around.text(self.storage_custom_endpoint, &variables);
        let google = Google::new(self.google.for_backend(&around), around.clone()).await?;
        let layout = TofuGcs {
            bucket: Bucket::new(self.bucket, endpoint, google, around.api)?,
            objects: Objects { only_project: self.prefix.as_deref().map(cleaned) },
            customer_key,
            kms_key,
            limits: context.limits(),
        };
        Ok(Arc::new(InPlace::new(layout, context.limits())))
    }
}

async fn customer_key(given: Secret, around: &Surroundings) -> Result<CustomerKey> {
    let setting = "encryption_key";
    match around.path(given.expose()).is_file() {
        true => CustomerKey::new(setting, around.read_secret(setting, given.expose()).await?),
        false => CustomerKey::new("encryption_key names no file, so it", given),
    }
}
