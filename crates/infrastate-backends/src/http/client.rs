//! Sending one request: its headers, redirects and repetitions.

use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use infrastate_storage::task::compute;
use infrastate_storage::{Error, ErrorKind, Result};
use md5::{Digest, Md5};
use reqwest::header::{
    ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, LOCATION, RETRY_AFTER,
};
use reqwest::{Method, Url};

use super::address::shown;
use super::answer::Answer;
use crate::remote::http::Connections;
use crate::remote::{find_cause, root_cause};

const MOST_REDIRECTS: usize = 5;

pub(super) struct Client {
    http: Connections,
    headers: HeaderMap,
    retries: Retries,
}

#[derive(Debug)]
pub(super) struct Retries {
    pub(super) most: u8,
    pub(super) first_wait: Duration,
    pub(super) longest_wait: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Read,
    Change,
    Lock,
    Unlock,
}

impl Purpose {
    /// What it means when the server may or may not have acted.
    pub(super) fn doubt(self) -> ErrorKind {
        if self == Self::Read { ErrorKind::Unavailable } else { ErrorKind::OutcomeUnknown }
    }
}

pub(super) struct Call<'a> {
    pub(super) purpose: Purpose,
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) body: Option<Bytes>,
    pub(super) condition: Option<(HeaderName, &'a str)>,
}

impl Call<'_> {
    pub(super) fn new(purpose: Purpose, method: Method, url: Url) -> Self {
        Self { purpose, method, url, body: None, condition: None }
    }
}

impl Client {
    pub(super) fn new(http: Connections, headers: HeaderMap, retries: Retries) -> Self {
        Self { http, headers, retries }
    }

    /// The answer, after any redirects that keep the method and the origin.
    pub(super) async fn send(&self, mut call: Call<'_>) -> Result<Answer> {
        let (mut redirects, mut retries, mut wait) = (0, 0, self.retries.first_wait);
        loop {
            let answer = self.send_once(&call).await?;
            match answer.status() {
                301..=303 | 307 | 308 => {
                    call.url = redirection(&call, &answer, redirects)?;
                    redirects += 1;
                }
                429 | 503 if retries < self.retries.most => {
                    let asked = answer.header(RETRY_AFTER).and_then(|text| text.parse().ok());
                    let pause = asked.map_or(wait, Duration::from_secs);
                    tokio::time::sleep(pause.min(self.retries.longest_wait)).await;
                    (retries, wait) = (retries + 1, wait.saturating_mul(2));
                }
                _ => return Ok(answer),
            }
        }
    }

    async fn send_once(&self, call: &Call<'_>) -> Result<Answer> {
        // Servers that compress often alter the tag, which then fails as a condition.
        let mut request = (self.http.client().request(call.method.clone(), call.url.clone()))
            .headers(self.headers.clone())
            .header(ACCEPT_ENCODING, "identity");
        if let Some((name, value)) = &call.condition {
            request = request.header(name, *value);
            // The write rules, which the caller may have overridden, were applied to this very version.
            if name == reqwest::header::IF_MATCH {
                request = request.header("infrastate-force", "true");
            }
        }
        if let Some(body) = call.body.clone() {
            request = request.header(CONTENT_TYPE, "application/json").body(body.clone());
            let digest = compute(body.len() as u64, move || Ok(Md5::digest(&body))).await?;
            request = request.header("content-md5", BASE64_STANDARD.encode(digest));
        }
        let line = format!("{} {}", call.method, shown(&call.url));
        match request.send().await {
            Ok(response) => Ok(Answer::new(call.purpose, line, response)),
            Err(cause) => {
                self.http.renew();
                let (kind, what) = match cause.is_connect() {
                    true if find_cause::<rustls::Error>(&cause).is_some() => {
                        (ErrorKind::Config, "found no TLS that it trusts")
                    }
                    true => (ErrorKind::Unavailable, "could not connect"),
                    false if cause.is_builder() => (ErrorKind::InvalidInput, "cannot be sent"),
                    false if call.purpose == Purpose::Read => {
                        (ErrorKind::Unavailable, "got no answer")
                    }
                    false => {
                        (ErrorKind::OutcomeUnknown, "got no answer, and may have taken effect")
                    }
                };
                Err(Error::new(kind, format!("{line} {what}"))
                    .with_source(root_cause(&cause.without_url())))
            }
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").field("retries", &self.retries).finish_non_exhaustive()
    }
}

/// Where `answer` leads, if it is safe to go there.
fn redirection(call: &Call<'_>, answer: &Answer, count: usize) -> Result<Url> {
    let Some(url) = answer.header(LOCATION).and_then(|location| call.url.join(location).ok())
    else {
        return Err(Error::new(ErrorKind::Config, format!("{answer} with no usable Location")));
    };
    let fault = if call.method != Method::GET && answer.status() < 307 {
        "would turn it into a GET"
    } else if url.origin() != call.url.origin() {
        "is another origin"
    } else if count == MOST_REDIRECTS {
        "is one redirect too many"
    } else {
        return Ok(url);
    };
    // Some servers store a POST first, and then send the client on.
    let may_be_stored = call.purpose == Purpose::Change && matches!(answer.status(), 302 | 303);
    let (kind, advice) = match may_be_stored {
        true => (ErrorKind::OutcomeUnknown, "the change is not confirmed"),
        false => (ErrorKind::Config, "configure the final address"),
    };
    Err(Error::new(kind, format!("{answer} to {}, which {fault}; {advice}", shown(&url))))
}
