//! The attributes of `tofu+tfe`.

use std::sync::Arc;

use async_trait::async_trait;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext, Secret};
use infrastate_storage::in_place::InPlace;
use infrastate_storage::{Result, StateStorage};
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Selection, Service, TofuTfe, token};
use crate::remote::surroundings::{Surroundings, SurroundingsConfig};
use crate::remote::{config_error, server_attribute};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The server, as `HOST` or `HOST:PORT`.
    hostname: String,
    /// The API token. By default the one that the clients have for this host.
    token: Option<Secret>,
    #[serde(flatten)]
    selection: Selection,
    #[serde(flatten)]
    surroundings: SurroundingsConfig,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        let rule = "a tofu+tfe URL names only the server; an organization is a project, and a \
                    token goes in the attribute token";
        server_attribute(url, "hostname", rule)
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let origin = origin(&self.hostname).ok_or_else(|| {
            config_error("the hostname must be HOST or HOST:PORT, with no scheme and no path")
        })?;
        let around = Surroundings::new(self.surroundings).await?;
        let token = match around.secret(self.token, &[]) {
            Some(token) => token,
            None => token::find(&origin, &around).await?,
        };
        let service = Service::discover(around.api, origin, token).await?;
        let layout = TofuTfe { service, selection: self.selection, limits: context.limits() };
        Ok(Arc::new(InPlace::new(layout, context.limits())))
    }
}

/// The URL of `hostname`, which is the same for all its spellings.
pub(super) fn origin(hostname: &str) -> Option<Url> {
    let hostname = Some(hostname.trim()).filter(|it| !it.contains(['/', '\\', '@', '?', '#']))?;
    Url::parse(&format!("https://{hostname}")).ok()
}
