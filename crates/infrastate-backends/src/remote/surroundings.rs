//! The variables, files and network that a client of a cloud finds around it.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use reqsign_core::Context;
use reqwest::{NoProxy, Proxy};
use schemars::JsonSchema;
use serde::Deserialize;

use super::api::Api;
use super::timeouts::Timeouts;
use super::{config_error, signing};

const PROXY_VARIABLES: [&str; 2] = ["HTTPS_PROXY", "https_proxy"];

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct SurroundingsConfig {
    /// Environment variables to use in place of the process's. An empty value unsets one.
    #[serde(default)]
    pub(crate) env: BTreeMap<String, Secret>,
    /// The folder in which relative paths start. The current one by default.
    pub(crate) working_directory: Option<PathBuf>,
    /// A PEM file of the certificate authorities to trust, in place of the system's.
    pub(crate) ca_file: Option<String>,
    #[serde(flatten)]
    pub(crate) timeouts: Timeouts,
}

/// Its `Debug` shows no variable.
#[derive(Clone, Debug)]
pub(crate) struct Surroundings {
    pub(crate) api: Arc<Api>,
    pub(crate) context: Context,
    directory: PathBuf,
}

impl Surroundings {
    pub(crate) async fn new(config: SurroundingsConfig) -> Result<Self> {
        let mut variables = signing::process_variables();
        variables.extend(config.env.iter().map(|(name, it)| (name.clone(), it.expose().into())));
        variables.retain(|_, value| !value.is_empty());

        // The libraries beneath read the process's own settings of the network.
        let given = |name: &str| variables.get(name).filter(|_| config.env.contains_key(name));
        let directory = config.working_directory.unwrap_or_default();
        let bundle = config.ca_file.as_ref().or(given("SSL_CERT_FILE"));
        let bundle = bundle.map(|path| directory.join(path));
        let mut api = Api::trusting("ca_file", bundle.as_deref(), config.timeouts).await?;
        if PROXY_VARIABLES.iter().any(|name| config.env.contains_key(*name)) {
            api = api.through(proxy(&variables)?)?;
        }
        let api = Arc::new(api);
        Ok(Self { context: signing::context(api.clone(), variables), api, directory })
    }

    /// `attribute`, or else the first of `variables` that is set.
    pub(crate) fn text(&self, attribute: Option<String>, variables: &[&str]) -> Option<String> {
        let from_variables = || variables.iter().find_map(|name| self.context.env_var(name));
        attribute.filter(|text| !text.is_empty()).or_else(from_variables)
    }

    /// As [`text`](Self::text), without the blanks that pasting leaves around a secret.
    pub(crate) fn secret(&self, attribute: Option<Secret>, variables: &[&str]) -> Option<Secret> {
        let text = self.text(attribute.map(|secret| secret.expose().to_owned()), variables)?;
        Some(text.trim()).filter(|text| !text.is_empty()).map(Secret::new)
    }

    /// `attribute`, or else `variable` in one of the spellings that the clients take.
    pub(crate) fn switch(&self, attribute: Option<bool>, variable: &str) -> Result<Option<bool>> {
        let Some(text) = self.context.env_var(variable).filter(|_| attribute.is_none()) else {
            return Ok(attribute);
        };
        match text.trim().to_ascii_lowercase().as_str() {
            "1" | "t" | "true" => Ok(Some(true)),
            "0" | "f" | "false" => Ok(Some(false)),
            _ => Err(config_error(format!("{variable} must be true or false"))),
        }
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/").zip(self.context.home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.directory.join(path),
        }
    }

    /// The file at `path`, which `setting` names. Text with a byte order mark comes as plain UTF-8.
    pub(crate) async fn read(&self, setting: &str, path: &str) -> Result<Vec<u8>> {
        self.context.file_read(&self.path(path).to_string_lossy()).await.map_err(|cause| {
            // The path is left out, since it may be a secret that was put in the wrong setting.
            config_error(format!("cannot read the file that {setting} names"))
                .with_source(super::root_cause(&cause))
        })
    }

    /// The one value in the file at `path`, which `setting` names.
    pub(crate) async fn read_secret(&self, setting: &str, path: &str) -> Result<Secret> {
        match str::from_utf8(&self.read(setting, path).await?).map(str::trim) {
            Ok("") => Err(config_error(format!("the file that {setting} names is empty"))),
            Ok(text) => Ok(Secret::new(text)),
            Err(_) => Err(config_error(format!("the file that {setting} names is not text"))),
        }
    }
}

fn proxy(variables: &HashMap<String, String>) -> Result<Proxy> {
    let Some(address) = PROXY_VARIABLES.iter().find_map(|name| variables.get(*name)) else {
        return Ok(Proxy::custom(|_| None::<reqwest::Url>));
    };
    let exceptions = variables.get("NO_PROXY").or(variables.get("no_proxy"));
    let proxy = Proxy::https(address).map_err(|_| config_error("HTTPS_PROXY is no URL"))?;
    Ok(proxy.no_proxy(exceptions.and_then(|list| NoProxy::from_string(list))))
}

/// The HTTP or HTTPS address in `setting`, without a slash at its end.
pub(crate) fn base_address(setting: &str, address: &str) -> Result<String> {
    let is_plain = |url: &reqwest::Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && [url.password(), url.query(), url.fragment()] == [None; 3]
    };
    match address.parse().ok().filter(is_plain) {
        Some(url) => Ok(url.as_str().trim_end_matches('/').to_owned()),
        None => Err(config_error(format!(
            "{setting} must be an http or https address with no user, query or fragment"
        ))),
    }
}

/// An address that was put together from checked and escaped parts.
pub(crate) fn url(address: &str) -> Result<reqwest::Url> {
    address.parse().map_err(|cause| config_error(format!("the settings make no URL: {cause}")))
}
