//! The HTTP client.

use infrastate_storage::Result;
use reqwest::{Client, ClientBuilder, redirect};
use rustls::ClientConfig;

use super::timeouts::Timeouts;
use super::{config_error, root_cause};

/// A client that follows no redirect: one can turn a write into a read that then seems to succeed.
pub(crate) fn builder(tls: ClientConfig, timeouts: Timeouts) -> ClientBuilder {
    Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(redirect::Policy::none())
        .connect_timeout(timeouts.connect())
        .timeout(timeouts.request())
        .user_agent(concat!("infrastate/", env!("CARGO_PKG_VERSION")))
}

pub(crate) fn build(builder: ClientBuilder) -> Result<Client> {
    (builder.build())
        .map_err(|cause| config_error("cannot set up HTTP").with_source(root_cause(&cause)))
}
