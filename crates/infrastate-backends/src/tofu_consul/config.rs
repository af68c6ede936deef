//! The attributes of `tofu+consul`, and the variables that stand in for them.

use std::sync::Arc;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext, Secret};
use infrastate_storage::in_place::InPlace;
use infrastate_storage::{Result, StateStorage};
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Agent, Keys, TofuConsul};
use crate::remote::api::Api;
use crate::remote::http::Settings;
use crate::remote::surroundings::{Surroundings, SurroundingsConfig};
use crate::remote::tls::{self, Identity, Trust};
use crate::remote::{config_error, server_attribute};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The agent, as `HOST:PORT`. By default `CONSUL_HTTP_ADDR`, or else `127.0.0.1:8500`.
    address: Option<String>,
    /// `http` or `https`. By default `https` if `CONSUL_HTTP_SSL` is true.
    scheme: Option<String>,
    /// The one project to work on. By default every key that holds a state is a project.
    path: Option<String>,
    /// The ACL token. By default from `CONSUL_HTTP_TOKEN_FILE` or `CONSUL_HTTP_TOKEN`.
    access_token: Option<Secret>,
    /// The datacenter. By default the agent's.
    datacenter: Option<String>,
    /// `USER` or `USER:PASSWORD` for basic authentication. By default `CONSUL_HTTP_AUTH`.
    http_auth: Option<Secret>,
    /// Compress what is written. A compressed state is read either way.
    #[serde(default)]
    gzip: bool,
    /// False if the clients use no lock. True by default.
    lock: Option<bool>,
    /// A PEM file of the client's certificate. By default `CONSUL_CLIENT_CERT`.
    cert_file: Option<String>,
    /// A PEM file of the client's key. By default `CONSUL_CLIENT_KEY`.
    key_file: Option<String>,
    #[serde(flatten)]
    surroundings: SurroundingsConfig,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        let rule = "a tofu+consul URL names only the agent; a state's path is its project, and \
                    credentials go in the attributes access_token and http_auth";
        server_attribute(url, "address", rule)
    }

    async fn open(mut self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let (timeouts, ca_file) = (self.surroundings.timeouts, self.surroundings.ca_file.take());
        let around = Surroundings::new(std::mem::take(&mut self.surroundings)).await?;
        let base = self.base(&around)?;
        let trust = match base.scheme() {
            "http" => Trust::SignedForHostBy(Vec::new()),
            _ => trust(ca_file, &around).await?,
        };
        let tls = tls::client_config(&trust, self.identity(&around).await?.as_ref())?;
        let api = Api::new(Settings { tls, timeouts, uses_proxy: true })?;
        let layout = TofuConsul {
            agent: Agent::new(api, base, self.headers(&around).await?),
            keys: Keys::new(self.path),
            compresses: self.gzip,
            locks: self.lock.unwrap_or(true),
            limits: context.limits(),
        };
        Ok(Arc::new(InPlace::new(layout, context.limits())))
    }
}

impl Config {
    /// The agent's URL, with the query that every call carries.
    fn base(&self, around: &Surroundings) -> Result<Url> {
        let address = around.text(self.address.clone(), &["CONSUL_HTTP_ADDR"]);
        let address = address.as_deref().map_or("127.0.0.1:8500", str::trim);
        let is_secure = around.switch(None, "CONSUL_HTTP_SSL")? == Some(true);
        let usual = if is_secure { "https" } else { "http" };
        let chosen = self.scheme.as_deref().unwrap_or(usual);
        // As in the clients, only https:// in the address overrides the scheme.
        let (scheme, place) = match address.split_once("://") {
            None => (chosen, address),
            Some(("http", place)) => (chosen, place),
            Some(both) => both,
        };
        if !matches!(scheme, "http" | "https") {
            return Err(config_error("Consul can be reached only over http or https"));
        }
        let url = Url::parse(&format!("{scheme}://{}/", place.trim_end_matches('/'))).ok();
        let is_plain = |url: &Url| !url.as_str().contains(['@', '?', '#']);
        let mut url = (url.filter(is_plain))
            .ok_or_else(|| config_error("Consul's address is not of the form HOST:PORT"))?;
        let scope = [
            ("dc", self.datacenter.clone()),
            ("ns", around.text(None, &["CONSUL_NAMESPACE"])),
            ("partition", around.text(None, &["CONSUL_PARTITION"])),
        ];
        for (name, value) in scope {
            if let Some(value) = value {
                url.query_pairs_mut().append_pair(name, &value);
            }
        }
        Ok(url)
    }

    async fn identity(&self, around: &Surroundings) -> Result<Option<Identity>> {
        let chain = around.text(self.cert_file.clone(), &["CONSUL_CLIENT_CERT"]);
        match (chain, around.text(self.key_file.clone(), &["CONSUL_CLIENT_KEY"])) {
            (Some(chain), Some(key)) => Ok(Some(Identity {
                chain: around.read("cert_file", &chain).await?,
                key: around.read("key_file", &key).await?,
            })),
            (None, None) => Ok(None),
            _ => Err(config_error("give both cert_file and key_file, or neither")),
        }
    }

    async fn headers(&self, around: &Surroundings) -> Result<Vec<(&'static str, Secret)>> {
        const FILE: &str = "CONSUL_HTTP_TOKEN_FILE";
        let token = match around.text(None, &[FILE]).filter(|_| self.access_token.is_none()) {
            Some(path) => Some(around.read_secret(FILE, &path).await?),
            None => around.secret(self.access_token.clone(), &["CONSUL_HTTP_TOKEN"]),
        };
        let login = around.secret(self.http_auth.clone(), &["CONSUL_HTTP_AUTH"]).map(|login| {
            let (user, password) = login.expose().split_once(':').unwrap_or((login.expose(), ""));
            Secret::new(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
        });
        let both = [("x-consul-token", token), ("authorization", login)];
        Ok(both.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }
}

async fn trust(ca_file: Option<String>, around: &Surroundings) -> Result<Trust> {
    if around.switch(None, "CONSUL_HTTP_SSL_VERIFY")? == Some(false) {
        return Ok(Trust::Anyone);
    }
    let file = around.text(ca_file, &["CONSUL_CACERT"]).map(|path| around.path(&path));
    Ok(Trust::SignedForHostBy(tls::authorities("ca_file", file.as_deref()).await?))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    async fn base(mut config: Value, address: &str, ssl: &str) -> Result<String> {
        config["env"] = json!({
            "CONSUL_HTTP_ADDR": address, "CONSUL_HTTP_SSL": ssl,
            "CONSUL_NAMESPACE": "", "CONSUL_PARTITION": "",
        });
        let mut config: Config = serde_json::from_value(config).unwrap();
        let around = Surroundings::new(std::mem::take(&mut config.surroundings)).await?;
        Ok(config.base(&around)?.into())
    }

    #[tokio::test]
    async fn attributes_come_before_variables_and_those_before_the_default() {
        let cases = [
            (json!({}), "", "", "http://127.0.0.1:8500/"),
            (json!({}), "a.test:1", "true", "https://a.test:1/"),
            (json!({"scheme": "http"}), "https://a.test/under/", "", "https://a.test/under/"),
            (json!({"address": "b.test", "scheme": "http"}), "a.test", "1", "http://b.test/"),
            (json!({"datacenter": "a&b"}), "a.test", "", "http://a.test/?dc=a%26b"),
        ];
        for (config, address, ssl, expected) in cases {
            assert_eq!(base(config, address, ssl).await.unwrap(), expected);
        }
        for address in ["unix:///run/consul", "me:hush@a.test", "a.test:port"] {
            let refusal = base(json!({}), address, "").await.unwrap_err().to_string();
            assert!(refusal.contains("Consul") && !refusal.contains("hush"), "{refusal}");
        }
    }
}
