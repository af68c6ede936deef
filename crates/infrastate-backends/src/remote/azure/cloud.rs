//! The addresses of one Azure cloud.

use http::Method;
use infrastate_storage::Result;
use serde::Deserialize;

use crate::remote::api::{Api, Call};
use crate::remote::config_error;
use crate::remote::surroundings::{base_address, url};

pub(super) const PUBLIC_LOGIN: &str = "https://login.microsoftonline.com";

#[derive(Debug)]
pub(crate) struct Cloud {
    pub(super) login: String,
    pub(crate) resource_manager: String,
    /// The resource that the resource manager's tokens are for.
    pub(crate) management_audience: String,
    pub(crate) storage_suffix: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Description {
    resource_manager: String,
    authentication: Authentication,
    suffixes: Suffixes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Authentication {
    login_endpoint: String,
    #[serde(default)]
    audiences: Vec<String>,
}

#[derive(Deserialize)]
struct Suffixes {
    storage: String,
}

impl Cloud {
    pub(super) fn named(environment: &str) -> Result<Self> {
        let (login, manager, suffix) = match environment.to_ascii_lowercase().as_str() {
            "public" | "global" => (PUBLIC_LOGIN, "azure.com", "windows.net"),
            "usgovernment" | "usgovernmentl4" => {
                ("https://login.microsoftonline.us", "usgovcloudapi.net", "usgovcloudapi.net")
            }
            "china" => ("https://login.chinacloudapi.cn", "chinacloudapi.cn", "chinacloudapi.cn"),
            _ => {
                return Err(config_error(
                    "environment must be public, usgovernment or china; for another cloud, set \
                     metadata_host",
                ));
            }
        };
        Ok(Self {
            login: login.to_owned(),
            resource_manager: format!("https://management.{manager}"),
            management_audience: format!("https://management.{manager}"),
            storage_suffix: format!("core.{suffix}"),
        })
    }

    /// The cloud that `host` describes.
    pub(super) async fn at(host: &str, api: &Api) -> Result<Self> {
        let origin = if host.contains("://") { host.to_owned() } else { format!("https://{host}") };
        let address = format!("{}/metadata/endpoints", base_address("metadata_host", &origin)?);
        let call = Call::read(Method::GET, url(&address)?).query("api-version", "2022-09-01");
        let reply = api.send(call.patient()).await?;
        if !reply.is_success() {
            return Err(reply.error("check metadata_host"));
        }
        let Description { resource_manager, authentication, suffixes } = reply.json()?;
        let resource_manager = base_address("the cloud's resource manager", &resource_manager)?;
        Ok(Self {
            login: base_address("the cloud's login endpoint", &authentication.login_endpoint)?,
            management_audience: (authentication.audiences.into_iter().next())
                .unwrap_or_else(|| resource_manager.clone()),
            resource_manager,
            storage_suffix: suffixes.storage,
        })
    }
}
