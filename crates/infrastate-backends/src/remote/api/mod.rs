//! Calls to a cloud service's HTTP API.
//!
//! No redirect is followed, and no error shows a header, a query or a body.

mod call;
mod reply;

use std::future::ready;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::request::Parts;
use infrastate_storage::task::Backoff;
use infrastate_storage::{Error, ErrorKind, Limits, Result};
use reqwest::{Response, Url};

pub(crate) use self::call::{Call, escape, escape_path};
pub(crate) use self::reply::Reply;
use super::http::{Connections, Settings};
use super::timeouts::Timeouts;
use super::tls::{self, Trust};
use super::{find_cause, root_cause};

/// How much of a refusal's body is read.
const LONGEST_REFUSAL: usize = 64 << 10;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);

/// The connections to any number of services.
#[derive(Debug)]
pub(crate) struct Api {
    remote: Connections,
    /// A proxy would reach its own loopback and metadata addresses, and see the credentials.
    local: Connections,
}

impl Api {
    pub(crate) fn new(settings: Settings) -> Result<Self> {
        let local = Connections::new(Settings { uses_proxy: false, ..settings.clone() })?;
        Ok(Self { remote: Connections::new(settings)?, local })
    }

    /// Trusts the authorities in `bundle`, which the config's `attribute` names, or the system's.
    pub(crate) async fn trusting(
        attribute: &'static str,
        bundle: Option<&Path>,
        timeouts: Timeouts,
    ) -> Result<Self> {
        let authorities = match tls::authorities(attribute, bundle).await {
            // Plain HTTP works without any, and HTTPS then says that it trusts no one.
            Err(_) if bundle.is_none() => Vec::new(),
            result => result?,
        };
        let tls = tls::client_config(&Trust::SignedForHostBy(authorities), None)?;
        Self::new(Settings { tls, timeouts, uses_proxy: true })
    }

    /// With `proxy` in place of the one that the process's variables name.
    pub(crate) fn through(self, proxy: reqwest::Proxy) -> Result<Self> {
        Ok(Self { remote: self.remote.through(proxy)?, ..self })
    }

    /// New connections with `settings`, through the same proxy.
    #[cfg(feature = "aws-auth")]
    pub(crate) fn with_settings(&self, settings: Settings) -> Result<Self> {
        self.remote.proxy().into_iter().try_fold(Self::new(settings)?, Self::through)
    }

    /// The reply, whatever its status. A throttled call is sent again a few times.
    ///
    /// A change that gets no whole reply fails with `OutcomeUnknown`, and a read with `Unavailable`.
    pub(crate) async fn send(&self, call: Call) -> Result<Reply> {
        self.send_with(call, |head| ready(Ok(head))).await
    }

    /// As [`send`](Self::send), with each attempt's head passed through `authorize`.
    pub(crate) async fn send_with<F: Future<Output = Result<Parts>>>(
        &self,
        call: Call,
        authorize: impl Fn(Parts) -> F,
    ) -> Result<Reply> {
        let mut throttle = Backoff::new(Duration::from_millis(100), Duration::from_secs(1), 4);
        let mut outage = Backoff::outage();
        loop {
            let result = self.attempt(&call, authorize(call.head()?).await?).await;
            let is_outage = match &result {
                Ok(reply) if matches!(reply.status(), 429 | 503) || (call.is_throttled)(reply) => {
                    if !throttle.pause().await {
                        return result;
                    }
                    tokio::time::sleep(asked_pause(reply).min(LONGEST_RETRY_AFTER)).await;
                    continue;
                }
                Ok(reply) => reply.kind() == ErrorKind::Unavailable,
                Err(error) => error.kind() == ErrorKind::Unavailable,
            };
            if !(is_outage && call.is_patient && outage.pause().await) {
                return result;
            }
        }
    }

    pub(crate) fn connections(&self, url: &Url) -> &Connections {
        if is_local(url) { &self.local } else { &self.remote }
    }

    async fn attempt(&self, call: &Call, head: Parts) -> Result<Reply> {
        let line = call.line();
        let connections = self.connections(&call.url);
        let request = connections.client().request(head.method, head.uri.to_string());
        let request = call.body.iter().cloned().fold(request, reqwest::RequestBuilder::body);
        let failure = |cause: reqwest::Error| {
            connections.renew();
            let (kind, what) = match cause.is_connect() {
                true if find_cause::<rustls::Error>(&cause).is_some() => {
                    (ErrorKind::Config, "found no TLS that it trusts")
                }
                true => (ErrorKind::Unavailable, "could not connect"),
                false if cause.is_builder() => (ErrorKind::InvalidInput, "cannot be sent"),
                false if call.is_change => {
                    (ErrorKind::OutcomeUnknown, "got no whole answer, and may have taken effect")
                }
                false => (ErrorKind::Unavailable, "got no whole answer"),
            };
            Error::new(kind, format!("{line} {what}")).with_source(root_cause(&cause.without_url()))
        };
        let mut response = request.headers(head.headers).send().await.map_err(failure)?;
        let body = body_of(call, &mut response, failure).await?;
        // After refusing a body, some servers reset the connection under the next request.
        if call.body.is_some()
            && call.method == http::Method::PUT
            && !response.status().is_success()
        {
            connections.renew();
        }
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let is_throttled = false;
        let mut reply =
            Reply { line, is_change: call.is_change, is_throttled, status, headers, body };
        reply.is_throttled = (call.is_throttled)(&reply);
        Ok(reply)
    }
}

async fn body_of(
    call: &Call,
    response: &mut Response,
    failure: impl Fn(reqwest::Error) -> Error,
) -> Result<Bytes> {
    let (limits, mut body) = (Limits::new().with_document_size(call.limit), Vec::new());
    let is_success = response.status().is_success();
    if is_success && let Some(length) = response.content_length() {
        limits.check_document_size(length)?;
        body.reserve_exact(usize::try_from(length).unwrap_or_default());
    }
    while (is_success || body.len() < LONGEST_REFUSAL)
        && let Some(chunk) = response.chunk().await.map_err(&failure)?
    {
        if is_success {
            limits.check_document_size((body.len() + chunk.len()) as u64)?;
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}

/// `Retry-After` is in seconds, which some services give with a fraction, or a date.
fn asked_pause(reply: &Reply) -> Duration {
    let Some(text) = reply.header(RETRY_AFTER) else { return Duration::ZERO };
    let seconds = text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    let until = || (reply.time(RETRY_AFTER)? - chrono::Utc::now()).to_std().ok();
    seconds.or_else(until).unwrap_or_default()
}

fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_link_local(),
        Ok(IpAddr::V6(address)) => address.is_loopback() || host.starts_with("[fd00:ec2:"),
        Err(_) => matches!(host, "localhost" | "metadata.google.internal"),
    }
}
