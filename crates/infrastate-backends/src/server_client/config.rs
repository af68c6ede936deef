//! The attributes of the `infrastate+https` backend.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext, Secret};
use infrastate_storage::task::blocking;
use infrastate_storage::{Limits, Result, StateStorage};
use reqwest::Url;
use reqwest::header::HeaderValue;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ServerStorage;
use super::client::Client;
use crate::TOKEN_VARIABLE;
use crate::remote::http::{Connections, Settings};
use crate::remote::timeouts::Timeouts;
use crate::remote::tls::{self, Trust};
use crate::remote::{config_error, variable};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The server's `https` or `http` address, with the prefix under which its routes are mounted.
    address: String,
    /// The token. By default it is `$INFRASTATE_TOKEN`.
    token: Option<Secret>,
    /// A file that holds the token.
    token_file: Option<PathBuf>,
    /// A PEM file of the certificate authorities to trust, in place of `$SSL_CERT_FILE` or the
    /// system's.
    ca_file: Option<PathBuf>,
    #[serde(flatten)]
    timeouts: Timeouts,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        if url.server()?.host.is_none() {
            return Err(config_error("name the server, as in infrastate+https://HOST"));
        }
        let scheme = url.scheme().trim_start_matches("infrastate+");
        let address = format!("{scheme}://{}", url.location());
        parse_address(&address)?;
        Ok(vec![("address".to_owned(), address)])
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let address = parse_address(&self.address)?;
        let authorization = self.authorization().await?;
        let tls = tls::client_config(&self.trust(&address).await?, None)?;
        // A proxy would reach its own loopback, and see the token.
        let settings =
            Settings { tls, timeouts: self.timeouts, uses_proxy: !is_loopback(&address) };
        let client =
            Client::new(Connections::new(settings)?, address, authorization, self.timeouts);
        let mut greeting = client.greet().await?;
        greeting.limits = lowered(greeting.limits, context.limits());
        Ok(Arc::new(ServerStorage {
            client: Arc::new(client),
            greeting,
            unleased: Default::default(),
        }))
    }
}

impl Config {
    async fn authorization(&self) -> Result<Option<HeaderValue>> {
        let (source, bytes): (_, Bytes) = match (&self.token, &self.token_file) {
            (Some(_), Some(_)) => return Err(config_error("give token or token_file, not both")),
            (Some(token), None) => ("the token".to_owned(), token.expose().to_owned().into()),
            (None, Some(path)) => ("the token_file".to_owned(), read_token(path.clone()).await?),
            (None, None) => match std::env::var_os(TOKEN_VARIABLE).filter(|it| !it.is_empty()) {
                Some(token) => (format!("${TOKEN_VARIABLE}"), token.into_encoded_bytes().into()),
                None => return Ok(None),
            },
        };
        let text = infrastate_model::to_utf8(bytes).unwrap_or_default();
        let token = str::from_utf8(&text).unwrap_or_default().trim();
        let header = HeaderValue::try_from(format!("Bearer {token}")).ok();
        let mut header = (header.filter(|_| !token.is_empty()))
            .ok_or_else(|| config_error(format!("{source} must be one line of text")))?;
        header.set_sensitive(true);
        Ok(Some(header))
    }

    async fn trust(&self, address: &Url) -> Result<Trust> {
        if address.scheme() == "http" {
            return Ok(Trust::SignedForHostBy(Vec::new()));
        }
        let found = tls::authorities("ca_file", self.ca_file.as_deref()).await;
        match (found, variable("SSL_CERT_FILE")) {
            (Err(_), Some(path)) if self.ca_file.is_none() => Err(config_error(format!(
                "$SSL_CERT_FILE names {path}, which is missing or holds no certificate in PEM"
            ))),
            (found, _) => found.map(Trust::SignedForHostBy),
        }
    }
}

/// Errors do not repeat `path`, which may be a token in the wrong attribute.
async fn read_token(path: PathBuf) -> Result<Bytes> {
    blocking(move || {
        let file = std::fs::File::open(path)
            .map_err(|cause| config_error("cannot open the token_file").with_source(cause))?;
        (Limits::new().with_document_size(64 << 10).read_document(file, 0))
            .map_err(|_| config_error("the token_file is no readable file of up to 64 KiB"))
    })
    .await
}

/// Errors do not repeat `text`, which may hold a token.
fn parse_address(text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(|cause| config_error(format!("the address: {cause}")))?;
    let fault = if !url.username().is_empty() || url.password().is_some() {
        format!("the address takes no user or password; put the token in ${TOKEN_VARIABLE}")
    } else if url.query().or(url.fragment()).is_some() {
        "the address takes no query and no #".to_owned()
    } else if url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)) {
        return Ok(url);
    } else {
        "without TLS, the token and the states would be sent in clear, so infrastate+http is only \
         for localhost and loopback addresses; use infrastate+https"
            .to_owned()
    };
    Err(config_error(fault))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.to_canonical().is_loopback())
}

/// The server's limits, apart from those that the attributes set lower.
fn lowered(server: Limits, given: Limits) -> Limits {
    let pick = |size: fn(&Limits) -> u64| match size(&given) == size(&Limits::new()) {
        true => size(&server),
        false => size(&server).min(size(&given)),
    };
    server.with_document_size(pick(Limits::document_size)).with_lock_size(pick(Limits::lock_size))
}
