//! The HTTP client.

use std::sync::{Mutex, PoisonError};

use infrastate_storage::Result;
use reqwest::{Client, Proxy, redirect};
use rustls::ClientConfig;

use super::timeouts::Timeouts;
use super::{config_error, root_cause};

/// How to reach a server.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) tls: ClientConfig,
    pub(crate) timeouts: Timeouts,
    pub(crate) uses_proxy: bool,
}

impl Settings {
    /// It follows no redirect: one can turn a write into a read that then seems to succeed.
    fn client(&self, proxy: Option<&Proxy>) -> Result<Client> {
        let builder = Client::builder()
            .tls_backend_preconfigured(self.tls.clone())
            .redirect(redirect::Policy::none())
            .connect_timeout(self.timeouts.connect())
            .timeout(self.timeouts.request())
            .user_agent(concat!("infrastate/", env!("CARGO_PKG_VERSION")));
        // Decompression, which the host may have compiled in, would hide a length or a checksum.
        let builder = builder.no_gzip().no_brotli().no_deflate().no_zstd();
        let builder = proxy.into_iter().cloned().fold(builder, reqwest::ClientBuilder::proxy);
        (if self.uses_proxy { builder } else { builder.no_proxy() })
            .build()
            .map_err(|cause| config_error("cannot set up HTTP").with_source(root_cause(&cause)))
    }
}

/// A client's open connections.
pub(crate) struct Connections {
    settings: Settings,
    proxy: Option<Proxy>,
    client: Mutex<Client>,
}

/// A proxy's address can hold a password.
impl std::fmt::Debug for Connections {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Connections").finish_non_exhaustive()
    }
}

impl Connections {
    pub(crate) fn new(settings: Settings) -> Result<Self> {
        Ok(Self { client: settings.client(None)?.into(), proxy: None, settings })
    }

    /// With `proxy` in place of the one that the process's variables name.
    #[cfg(feature = "api-client")]
    pub(crate) fn through(self, proxy: Proxy) -> Result<Self> {
        let Self { settings, .. } = self;
        Ok(Self { client: settings.client(Some(&proxy))?.into(), proxy: Some(proxy), settings })
    }

    #[cfg(feature = "aws-auth")]
    pub(crate) fn proxy(&self) -> Option<Proxy> {
        self.proxy.clone()
    }

    pub(crate) fn client(&self) -> Client {
        self.client.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Makes the next request open a new connection. When one has gone silent, as after a failover,
    /// the others usually have too, and each would cost an attempt.
    pub(crate) fn renew(&self) {
        if let Ok(fresh) = self.settings.client(self.proxy.as_ref()) {
            *self.client.lock().unwrap_or_else(PoisonError::into_inner) = fresh;
        }
    }
}
