//! The attributes, under the names of the clients' block.

use std::sync::Arc;

use async_trait::async_trait;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext, Secret};
use infrastate_storage::in_place::InPlace;
use infrastate_storage::{Result, StateStorage};
use schemars::JsonSchema;
use serde::Deserialize;

use super::access::AccountConfig;
use super::{BlobNames, Container, TofuAzurerm};
use crate::remote::config_error;
use crate::remote::customer_key::CustomerKey;
use crate::remote::surroundings::{Surroundings, SurroundingsConfig};

/// A blob has 8 KiB of metadata, which must hold the lock in base64, with its path.
const LARGEST_LOCK: u64 = 4 << 10;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The container. In a URL it is the path.
    container_name: String,
    /// The one project to work on. By default every blob in the container is a project.
    key: Option<String>,
    /// Take a snapshot of a state before each write.
    snapshot: Option<bool>,
    /// The key that Azure encrypts the states with and does not keep: 32 bytes in base64.
    customer_provided_key: Option<Secret>,
    /// The encryption scope of a written state. By default a state keeps the scope that it has.
    encryption_scope: Option<String>,
    #[serde(flatten)]
    account: AccountConfig,
    #[serde(flatten)]
    surroundings: SurroundingsConfig,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        let server = url.server()?;
        let container = server.path.map(|path| path.trim_end_matches('/').to_owned());
        let has_login = server.user.is_some() || server.password.is_some();
        if has_login || server.port.is_some() || container.iter().any(|it| it.contains('/')) {
            return Err(config_error(
                "a tofu+azurerm URL is tofu+azurerm://ACCOUNT/CONTAINER; a state's key is its \
                 project, and a server goes in the attribute blob_endpoint",
            ));
        }
        let parts = [("storage_account_name", server.host), ("container_name", container)];
        Ok(parts.into_iter().filter_map(|(name, part)| Some((name.to_owned(), part?))).collect())
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let around = Surroundings::new(self.surroundings).await?;
        let encryption_scope = around.text(self.encryption_scope, &["ARM_ENCRYPTION_SCOPE"]);
        let key = around.secret(self.customer_provided_key, &["ARM_CUSTOMER_PROVIDED_KEY"]);
        if key.is_some() && encryption_scope.is_some() {
            return Err(config_error("give customer_provided_key or encryption_scope, not both"));
        }
        let limits = context.limits();
        let limits = limits.with_lock_size(limits.lock_size().min(LARGEST_LOCK));
        let layout = TofuAzurerm {
            names: BlobNames { only_project: self.key },
            takes_snapshots: around.switch(self.snapshot, "ARM_SNAPSHOT")?.unwrap_or(false),
            customer_key: key
                .map(|it| CustomerKey::new("customer_provided_key", it))
                .transpose()?,
            encryption_scope,
            limits,
            container: Container::open(self.account, &self.container_name, around).await?,
        };
        Ok(Arc::new(InPlace::new(layout, limits)))
    }
}
