//! The attributes of the `http` backend.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext, Secret};
use infrastate_storage::in_place::InPlace;
use infrastate_storage::{Result, StateStorage};
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use super::address::Address;
use super::client::{Client, Retries};
use super::{Endpoint, Http, Locks};
use crate::remote::config_error;
use crate::remote::http::{Connections, Settings};
use crate::remote::timeouts::Timeouts;
use crate::remote::tls::{self, Identity, Trust};

/// Headers that the protocol or the transport sets.
const RESERVED: [&str; 8] = [
    "accept-encoding",
    "content-encoding",
    "content-length",
    "content-md5",
    "content-type",
    "if-match",
    "if-none-match",
    "transfer-encoding",
];

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The state's URL, which may hold `{project}` and `{stack}`. It is locked at that URL too.
    url: Option<Secret>,
    /// In place of `url`, as in tofu: the state is locked only if there is a `lock_address`.
    address: Option<Secret>,
    /// Whether to lock. By default true with `url` or `lock_address`.
    lock: Option<bool>,
    /// The method that writes. `POST` by default.
    update_method: Option<String>,
    /// Where to lock.
    lock_address: Option<Secret>,
    /// The method that locks. `LOCK` by default.
    lock_method: Option<String>,
    /// Where to unlock. By default where it was locked.
    unlock_address: Option<Secret>,
    /// The method that unlocks. `UNLOCK` by default.
    unlock_method: Option<String>,
    /// The user for basic authentication.
    username: Option<String>,
    /// The password for basic authentication, or a token that the server takes in its place.
    password: Option<Secret>,
    /// More headers for every request.
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
    /// Trust any server certificate.
    #[serde(default)]
    skip_cert_verification: bool,
    /// The authorities to trust in place of the system's, in PEM.
    client_ca_certificate_pem: Option<String>,
    /// The client's certificate chain, in PEM.
    client_certificate_pem: Option<String>,
    /// The client's private key, in PEM.
    client_private_key_pem: Option<Secret>,
    /// How often each attempt repeats a request that the server was too busy for. 0 by default.
    #[serde(default)]
    retry_max: u8,
    /// Seconds before the first such repetition, unless the server says. 1 by default.
    retry_wait_min: Option<u16>,
    /// The most seconds before any such repetition. 30 by default.
    retry_wait_max: Option<u16>,
    #[serde(flatten)]
    timeouts: Timeouts,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        if url.location().is_empty() {
            return Ok(Vec::new());
        }
        // It refuses a password with a slash, whose start would be taken for the host.
        url.server()?;
        Ok(vec![("url".to_owned(), format!("{}://{}", url.scheme(), url.location()))])
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let address = match (&self.url, &self.address) {
            (Some(url), None) => Address::new("URL", url.expose())?,
            (None, Some(address)) => Address::new("address", address.expose())?,
            _ => {
                return Err(config_error(
                    "give one address: https://HOST/PATH/{project}/{stack}, or https:?address=…",
                ));
            }
        };
        let state =
            Endpoint { method: method("update_method", &self.update_method, "POST")?, address };
        if matches!(state.method, Method::GET | Method::HEAD | Method::DELETE) {
            return Err(config_error(format!("the update_method {} stores nothing", state.method)));
        }
        let locks = self.locks(&state)?;
        let endpoints = locks.iter().flat_map(|locks| [&locks.lock, &locks.unlock]);
        let urls: Vec<&Url> =
            [&state].into_iter().chain(endpoints).map(|it| &it.address.sample).collect();
        let (client, limits) = (self.client(&urls).await?, context.limits());
        Ok(Arc::new(InPlace::new(Http { client, limits, state, locks }, limits)))
    }
}

impl Config {
    fn locks(&self, state: &Endpoint) -> Result<Option<Locks>> {
        if !self.lock.unwrap_or(self.url.is_some() || self.lock_address.is_some()) {
            return Ok(None);
        }
        let endpoint = |attribute: &str,
                        given: &Option<Secret>,
                        usual: &Address,
                        method: Method| {
            let address = match given {
                Some(text) => Address::new(attribute, text.expose())?,
                None => usual.clone(),
            };
            if address.places() != state.address.places() {
                return Err(config_error(format!(
                    "the {attribute} needs {{project}} and {{stack}} just as the state's address has them"
                )));
            }
            let is_at_state = address.sample == state.address.sample;
            if is_at_state && [&state.method, &Method::GET, &Method::DELETE].contains(&&method) {
                return Err(config_error(format!(
                    "{method} at the state's address acts on the state, not its lock; set {attribute}"
                )));
            }
            Ok(Endpoint { method, address })
        };
        let verb = method("lock_method", &self.lock_method, "LOCK")?;
        let lock = endpoint("lock_address", &self.lock_address, &state.address, verb)?;
        let verb = method("unlock_method", &self.unlock_method, "UNLOCK")?;
        let unlock = endpoint("unlock_address", &self.unlock_address, &lock.address, verb)?;
        Ok(Some(Locks { lock, unlock }))
    }

    async fn client(&self, urls: &[&Url]) -> Result<Client> {
        const AUTHORITIES: &str = "client_ca_certificate_pem";
        let trust = match &self.client_ca_certificate_pem {
            _ if self.skip_cert_verification => Trust::Anyone,
            Some(pem) => Trust::SignedForHostBy(tls::certificates(AUTHORITIES, pem.as_bytes())?),
            None if urls.iter().all(|url| url.scheme() == "http") => {
                Trust::SignedForHostBy(Vec::new())
            }
            None => Trust::SignedForHostBy(tls::authorities(AUTHORITIES, None).await?),
        };
        let identity = match (&self.client_certificate_pem, &self.client_private_key_pem) {
            (Some(chain), Some(key)) => {
                Some(Identity { chain: chain.as_str().into(), key: key.expose().into() })
            }
            (None, None) => None,
            _ => {
                let message =
                    "give both client_certificate_pem and client_private_key_pem, or neither";
                return Err(config_error(message));
            }
        };
        let tls = tls::client_config(&trust, identity.as_ref())?;
        let http = Connections::new(Settings { tls, timeouts: self.timeouts, uses_proxy: true })?;
        let seconds =
            |given: Option<u16>, usual| Duration::from_secs(given.unwrap_or(usual).into());
        let retries = Retries {
            most: self.retry_max,
            first_wait: seconds(self.retry_wait_min, 1),
            longest_wait: seconds(self.retry_wait_max, 30),
        };
        Ok(Client::new(http, self.headers(urls)?, retries))
    }

    fn headers(&self, urls: &[&Url]) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let login =
            self.login(urls)?.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)));
        let given = self.headers.iter().map(|(name, value)| (name.as_str(), value.expose()));
        for (name, value) in
            given.chain(login.as_deref().map(|login| (AUTHORIZATION.as_str(), login)))
        {
            // A name that is none may be a whole header, with its secret.
            let name: HeaderName =
                name.parse().map_err(|_| config_error("one of the headers has no valid name"))?;
            let fault = |fault: &str| config_error(format!("the header {name} {fault}"));
            let mut value: HeaderValue = value.parse().map_err(|_| fault("has no valid value"))?;
            value.set_sensitive(true);
            if RESERVED.contains(&name.as_str()) {
                return Err(fault("is set by the backend"));
            }
            if headers.insert(name.clone(), value).is_some() {
                return Err(fault("is given twice; a username or password sets authorization too"));
            }
        }
        Ok(headers)
    }

    /// `USER:PASSWORD`, from the attributes or else from the addresses.
    fn login(&self, urls: &[&Url]) -> Result<Option<Vec<u8>>> {
        let part = |given: Option<&str>, of_url: fn(&Url) -> &str| {
            let mut parts = urls.iter().map(|url| of_url(url)).filter(|part| !part.is_empty());
            let first = parts.next().unwrap_or_default();
            if parts.any(|part| part != first) {
                return Err(config_error("the addresses hold different credentials"));
            }
            Ok(given.map_or_else(|| percent_decode_str(first).collect(), Vec::from))
        };
        let user: Vec<u8> = part(self.username.as_deref(), Url::username)?;
        let given = self.password.as_ref().map(Secret::expose);
        let password = part(given, |url| url.password().unwrap_or_default())?;
        Ok((!user.is_empty() || !password.is_empty()).then(|| [user, password].join(&b':')))
    }
}

fn method(attribute: &str, given: &Option<String>, usual: &str) -> Result<Method> {
    (given.as_deref().unwrap_or(usual).parse())
        .map_err(|_| config_error(format!("the {attribute} is no HTTP method")))
}
