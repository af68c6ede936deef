//! Sending a request, and sending it again where that is safe.
//!
//! A change carries a random ID. If its answer is lost, it is sent again under that ID and marked as
//! a repetition, and the server says what became of it or that it cannot tell.

use std::fmt;
use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use infrastate_storage::task::{Backoff, compute};
use infrastate_storage::wire::{Greeting, Message, Route};
use infrastate_storage::{Error, ErrorKind, Key, Result};
use reqwest::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, HeaderValue};
use reqwest::{Method, Url};
use tokio::time::{Instant, timeout};

use super::answer::{Answer, Setback};
use crate::remote::http::Connections;
use crate::remote::timeouts::Timeouts;
use crate::remote::{find_cause, random, root_cause};

/// Anything shorter fits one packet as it is.
const SMALLEST_COMPRESSED: usize = 1024;

/// An answer in lines is bounded by its pauses, and not as a whole.
const NO_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

pub(super) struct Client {
    http: Connections,
    address: Url,
    authorization: Option<HeaderValue>,
    timeouts: Timeouts,
}

/// What may be done if a request gets no answer.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// It changes nothing, so it is simply sent again.
    None,
    Repeatable,
    Once,
}

pub(super) struct Request<'a> {
    route: Route,
    key: Option<&'a Key>,
    body: Bytes,
    is_gzip: bool,
    /// Whether a write gives its lock the server's `--lock-ttl` anew.
    pub(super) extends_lock: bool,
}

impl<'a> Request<'a> {
    fn new(route: Route, key: Option<&'a Key>, body: Bytes) -> Self {
        Self { route, key, body, is_gzip: false, extends_lock: false }
    }

    fn effect(&self) -> Effect {
        use Route::*;
        match self.route {
            Write | Remove | Lock | Renew | Unlock => Effect::Repeatable,
            Prune | Repair | Reseal => Effect::Once,
            _ => Effect::None,
        }
    }

    fn is_answered_in_lines(&self) -> bool {
        use Route::*;
        matches!(self.route, List | Check | Changes | Prune | Repair | Reseal)
    }
}

impl Client {
    pub(super) fn new(
        http: Connections,
        address: Url,
        authorization: Option<HeaderValue>,
        timeouts: Timeouts,
    ) -> Self {
        Self { http, address, authorization, timeouts }
    }

    pub(super) async fn greet(&self) -> Result<Greeting> {
        self.exchange(&Request::new(Route::Greet, None, Bytes::new()), Answer::message).await
    }

    /// Sends `message`, and returns the one message of the answer.
    pub(super) async fn call<T: Message>(
        &self,
        route: Route,
        key: &Key,
        message: &(impl Message + Sync),
    ) -> Result<T> {
        self.exchange(&self.request(route, Some(key), message).await?, Answer::message).await
    }

    pub(super) async fn request<'a>(
        &self,
        route: Route,
        key: Option<&'a Key>,
        message: &(impl Message + Sync),
    ) -> Result<Request<'a>> {
        let body = message.encode()?;
        if body.len() < SMALLEST_COMPRESSED || !self.compresses() {
            return Ok(Request::new(route, key, body));
        }
        let gzip = compute(body.len() as u64, move || {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            let written = encoder.write_all(&body).and_then(|()| encoder.finish());
            written.map_err(|cause| Error::io("cannot compress the request", cause))
        });
        Ok(Request { is_gzip: true, ..Request::new(route, key, gzip.await?.into()) })
    }

    /// What `read` makes of the first successful answer that arrives whole.
    pub(super) async fn exchange<T, F: Future<Output = Result<T, Setback>>>(
        &self,
        request: &Request<'_>,
        read: impl Fn(Answer) -> F,
    ) -> Result<T> {
        let (effect, mut outage, start) = (request.effect(), Backoff::outage(), Instant::now());
        let (mut id, mut is_in_doubt) = (String::new(), false);
        let error = loop {
            if effect == Effect::Repeatable && !is_in_doubt {
                id = format!("{:016x}{:016x}", random()?, random()?);
            }
            let attempt = async { read(self.send(request, &id, is_in_doubt).await?).await };
            let error = match attempt.await {
                Ok(value) => return Ok(value),
                Err(Setback::Refused(error)) => break error,
                Err(Setback::NotNow(error)) => error,
                Err(Setback::Lost(error)) => {
                    self.http.renew();
                    is_in_doubt = effect != Effect::None;
                    error
                }
            };
            // A server that lets requests time out gets one more chance.
            let has_time = start.elapsed() < self.timeouts.request() * 2;
            if (is_in_doubt && effect == Effect::Once) || !has_time || !outage.pause().await {
                break error;
            }
        };
        let error = if is_in_doubt { doubted(error) } else { error };
        Err(request.key.filter(|_| error.key().is_none()).into_iter().fold(error, Error::with_key))
    }

    async fn send(
        &self,
        request: &Request<'_>,
        id: &str,
        repeats: bool,
    ) -> Result<Answer, Setback> {
        let method = if request.route.method() == "GET" { Method::GET } else { Method::POST };
        let mut builder = self.http.client().request(method, self.url(request, id, repeats));
        if let Some(authorization) = &self.authorization {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        if self.compresses() {
            builder = builder.header(ACCEPT_ENCODING, "gzip");
        }
        if request.is_gzip {
            builder = builder.header(CONTENT_ENCODING, "gzip");
        }
        if request.is_answered_in_lines() {
            builder = builder.timeout(NO_TIMEOUT);
        }
        let (server, patience) = (self.name(), self.timeouts.request());
        let response = match timeout(patience, builder.body(request.body.clone()).send()).await {
            Ok(Ok(response)) => response,
            Ok(Err(cause)) => return Err(self.setback(&cause.without_url())),
            Err(_) => return Err(Setback::lost(server, "it took too long")),
        };
        let answer = Answer::new(server, response, patience, request.route == Route::Greet);
        answer.or_refusal(self.authorization.is_some()).await
    }

    fn url(&self, request: &Request<'_>, id: &str, repeats: bool) -> Url {
        let mut url = self.address.clone();
        url.set_path(&format!("{}{}", url.path().trim_end_matches('/'), request.route.path()));
        let Some(key) = request.key else { return url };
        let query = key.query();
        let parameters = [
            ("tenant", query.tenant()),
            ("project", Some(query.project())),
            ("stack", Some(query.stack())),
            ("cluster", query.cluster()),
            ("kind", (!key.is_state()).then(|| key.kind().as_str())),
            ("request", Some(id).filter(|id| !id.is_empty())),
            ("repeat", repeats.then_some("true")),
            ("extend", request.extends_lock.then_some("true")),
        ];
        let given = parameters.into_iter().filter_map(|(name, value)| Some((name, value?)));
        url.query_pairs_mut().extend_pairs(given);
        url
    }

    fn setback(&self, cause: &reqwest::Error) -> Setback {
        let (server, why) = (self.name(), root_cause(cause));
        let advice = match find_cause(cause) {
            _ if !cause.is_connect() && self.address.scheme() == "http" => {
                let advice = "if it speaks TLS, use infrastate+https";
                return Setback::lost(server, &format!("{why}; {advice}"));
            }
            _ if !cause.is_connect() => return Setback::lost(server, &why),
            Some(rustls::Error::InvalidCertificate(_)) => {
                "its certificate must be valid for that host name, and $SSL_CERT_FILE or the \
                 attribute ca_file must name a PEM file of the authority that signed it"
            }
            Some(_) => "start it with --tls-cert or, on this machine, use infrastate+http",
            None => {
                let message = format!("cannot connect to {server}");
                return Setback::NotNow(
                    Error::new(ErrorKind::Unavailable, message).with_source(why),
                );
            }
        };
        let message = format!("{server} has no TLS that can be trusted ({why}); {advice}");
        Setback::Refused(Error::new(ErrorKind::Config, message))
    }

    /// Plain HTTP stays on this machine, where compressing only costs time.
    fn compresses(&self) -> bool {
        self.address.scheme() == "https"
    }

    fn name(&self) -> &str {
        self.address.as_str().trim_end_matches('/')
    }
}

/// After a lost answer, only a verdict on the change itself shows that it was not made.
fn doubted(error: Error) -> Error {
    use ErrorKind::*;
    if matches!(error.kind(), Locked | LockNotHeld | Conflict | OutcomeUnknown) {
        return error;
    }
    Error::new(OutcomeUnknown, "the change may or may not have been made").with_source(error)
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
