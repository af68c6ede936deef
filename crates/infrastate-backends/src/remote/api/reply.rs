//! What a service answered.

use bytes::Bytes;
use chrono::{DateTime, Utc};
use http::header::AsHeaderName;
use http::{HeaderMap, StatusCode};
use infrastate_storage::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;

/// It has no `Debug`, since its body may be a state or a token.
pub(crate) struct Reply {
    pub(super) line: String,
    pub(super) is_change: bool,
    pub(super) is_throttled: bool,
    pub(super) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Reply {
    pub(crate) fn status(&self) -> u16 {
        self.status.as_u16()
    }

    pub(crate) fn is_success(&self) -> bool {
        self.status.is_success()
    }

    pub(crate) fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// A header that holds a date, such as `Last-Modified`.
    pub(crate) fn time(&self, name: impl AsHeaderName) -> Option<DateTime<Utc>> {
        DateTime::parse_from_rfc2822(self.header(name)?).ok().map(|time| time.to_utc())
    }

    /// The error does not quote the body.
    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|_| self.unreadable())
    }

    /// The error for a body that is not what the service documents.
    pub(crate) fn unreadable(&self) -> Error {
        let kind = if self.is_change { ErrorKind::OutcomeUnknown } else { ErrorKind::Other };
        let message =
            format!("the answer to {} is not the service's; check the address", self.line);
        Error::new(kind, message)
    }

    /// What the status usually means.
    pub(crate) fn kind(&self) -> ErrorKind {
        match self.status() {
            _ if self.is_throttled => ErrorKind::Unavailable,
            401 | 403 | 407 => ErrorKind::PermissionDenied,
            300..=399 | 404 | 410 => ErrorKind::Config,
            409 | 412 => ErrorKind::Conflict,
            413 => ErrorKind::TooLarge,
            405 | 501 => ErrorKind::Unsupported,
            408 | 425 | 429 | 503 => ErrorKind::Unavailable,
            507 => ErrorKind::Other,
            499.. if self.is_change => ErrorKind::OutcomeUnknown,
            499.. => ErrorKind::Unavailable,
            _ => ErrorKind::Other,
        }
    }

    /// The error for a refusal. `detail` is the service's own code or message, or advice, or empty.
    pub(crate) fn error(&self, detail: &str) -> Error {
        self.error_of(self.kind(), detail)
    }

    pub(crate) fn error_of(&self, kind: ErrorKind, detail: &str) -> Error {
        let doubt =
            if kind == ErrorKind::OutcomeUnknown { ", and may have taken effect" } else { "" };
        let colon = if detail.is_empty() { "" } else { ": " };
        let Self { line, status, .. } = self;
        Error::new(kind, format!("{line} was answered with {status}{doubt}{colon}{detail:.1000}"))
    }
}
