//! Reading what a server answers, and no more of it than the limits allow.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::in_place::Stored;
use infrastate_storage::task::compute;
use infrastate_storage::{Error, ErrorKind, Holder, Key, Limits, Result};
use md5::{Digest, Md5};
use reqwest::Response;
use reqwest::header::{AsHeaderName, CONTENT_ENCODING, ETAG};
use serde::Deserialize;

use super::client::Purpose;
use crate::remote::{gzip, root_cause};

/// An answer whose body has yet to be read.
pub(super) struct Answer {
    purpose: Purpose,
    /// The method and the URL, for messages.
    line: String,
    response: Response,
}

/// An answer that is no success.
pub(super) struct Refusal {
    answer: Answer,
    body: Bytes,
}

/// How infrastate's own server explains a refusal.
#[derive(Deserialize)]
struct Explanation {
    error: String,
    message: String,
}

impl Answer {
    pub(super) fn new(purpose: Purpose, line: String, response: Response) -> Self {
        Self { purpose, line, response }
    }

    pub(super) fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub(super) fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// The state in the body. To the clients an empty body is no state.
    pub(super) async fn into_state(mut self, limits: Limits) -> Result<Option<Stored>> {
        let bytes = self.body(limits).await?;
        if bytes.is_empty() {
            return Ok(None);
        }
        let mut stored = Stored::new(bytes);
        // A weak tag never satisfies `If-Match`.
        stored = stored
            .with_tag(self.header(ETAG).filter(|tag| tag.starts_with('"')).map(str::to_owned));
        Ok(Some(stored))
    }

    pub(super) async fn into_refusal(mut self, limits: Limits) -> Refusal {
        let body = self.body(limits.with_document_size(limits.lock_size())).await;
        Refusal { answer: self, body: body.unwrap_or_default() }
    }

    async fn body(&mut self, limits: Limits) -> Result<Bytes> {
        limits.check_document_size(self.response.content_length().unwrap_or_default())?;
        let mut sent = Vec::new();
        while let Some(chunk) = self.response.chunk().await.map_err(|cause| {
            Error::new(ErrorKind::Unavailable, format!("the answer to {} broke off", self.line))
                .with_source(root_cause(&cause.without_url()))
        })? {
            limits.check_document_size((sent.len() + chunk.len()) as u64)?;
            sent.extend_from_slice(&chunk);
        }
        let sent = Bytes::from(sent);
        let fault =
            |kind, fault: &str| Error::new(kind, format!("the answer to {} {fault}", self.line));
        let bytes = match self.header(CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
            _ if sent.is_empty() => return Ok(sent),
            None | Some("" | "identity") => sent.clone(),
            Some("gzip" | "x-gzip") => {
                let broken = fault(ErrorKind::Damaged, "is no whole gzip");
                gzip::inflate(sent.clone(), limits, broken).await?
            }
            Some(_) => {
                return Err(fault(ErrorKind::Unsupported, "has an encoding other than gzip"));
            }
        };
        // Servers differ on whether it covers the compressed bytes. One in hex is no such digest.
        let digest = self.header("content-md5").and_then(|text| BASE64_STANDARD.decode(text).ok());
        if let Some(digest) = digest.filter(|digest| digest.len() == 16) {
            let both = [bytes.clone(), sent];
            let is_match = move || Ok(both.iter().any(|bytes| Md5::digest(bytes)[..] == digest));
            if !compute(bytes.len() as u64, is_match).await? {
                return Err(fault(ErrorKind::Damaged, "does not match its Content-MD5"));
            }
        }
        Ok(bytes)
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} was answered with {}", self.line, self.response.status())
    }
}

impl Refusal {
    /// Who is in the way, if this says that the state is locked.
    pub(super) fn holder(&self) -> Option<Holder> {
        let named = Lock::from_bytes(&self.body).ok().map(Holder::new);
        match self.answer.status() {
            423 => named.or(Some(Holder::unknown())),
            409 => named,
            _ => None,
        }
    }

    /// Whether it is a 409 that gives no reason, which servers use for any trouble with a lock.
    pub(super) fn is_bare_conflict(&self) -> bool {
        self.answer.status() == 409 && self.explanation().is_none()
    }

    /// The error for locking or unlocking.
    pub(super) fn lock_error(&self, key: &Key) -> Error {
        match self.holder() {
            Some(holder) => Error::locked(key, holder),
            None if self.is_bare_conflict() => Error::locked(key, Holder::unknown()),
            None => self.error(),
        }
    }

    pub(super) fn error(&self) -> Error {
        if let Some((kind, message)) = self.explanation() {
            return Error::new(kind, format!("{}: {message:.500}", self.answer));
        }
        let purpose = self.answer.purpose;
        let (kind, meaning) = match self.answer.status() {
            200..=299 if purpose != Purpose::Read => (purpose.doubt(), ", which confirms nothing"),
            401 => (ErrorKind::PermissionDenied, "; check the username and password"),
            403 | 407 => (ErrorKind::PermissionDenied, ""),
            405 | 501 if purpose == Purpose::Lock => {
                (ErrorKind::Unsupported, "; set lock_address and lock_method, or lock=false")
            }
            405 | 501 => (ErrorKind::Unsupported, ""),
            404 | 410 => (ErrorKind::Config, "; check the address"),
            409 | 412 => (ErrorKind::Conflict, ""),
            413 => (ErrorKind::TooLarge, ""),
            408 | 425 | 429 | 503 => (ErrorKind::Unavailable, ""),
            507 => (ErrorKind::Other, ""),
            500..=599 if purpose == Purpose::Read => (purpose.doubt(), ""),
            500..=599 => (purpose.doubt(), ", and may have taken effect"),
            _ => (ErrorKind::Other, ""),
        };
        Error::new(kind, format!("{}{meaning}", self.answer))
    }

    /// Any other body stays out of errors, since it may quote the state or the credentials.
    fn explanation(&self) -> Option<(ErrorKind, String)> {
        let Explanation { error, message } = serde_json::from_slice(&self.body).ok()?;
        let kind = match error.as_str() {
            "invalid-state" => ErrorKind::InvalidState,
            "lock-not-held" => ErrorKind::LockNotHeld,
            "lock-required" => ErrorKind::Config,
            "outcome-unknown" => self.answer.purpose.doubt(),
            "read-only" => ErrorKind::ReadOnly,
            "too-large" => ErrorKind::TooLarge,
            "unreadable" => ErrorKind::Damaged,
            _ => return None,
        };
        Some((kind, message))
    }
}
