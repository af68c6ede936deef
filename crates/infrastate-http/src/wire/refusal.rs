//! Every answer that is no success.
//!
//! The clients repeat a request after 429 and any 5xx but 501, and after nothing else. They read a
//! 404 as "no state yet", and the body of a 409 or 423 as the holder's lock.

use std::fmt;

use axum::http::header::{ALLOW, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use infrastate_cty::text::printable;
use infrastate_model::Lock;
use infrastate_storage::{Error, ErrorKind, Holder};

use super::reply::raw_json;

/// An answer that is no success: a status, a code for programs and a message for people.
///
/// Its body is `{"error": CODE, "message": MESSAGE}`. A storage error converts into one.
pub struct Refusal {
    status: StatusCode,
    code: &'static str,
    message: String,
    /// Sent in place of the code and the message.
    holder: Option<Box<Lock>>,
    /// The value of the `Allow` header.
    allowed: Option<String>,
    cause: Option<Error>,
    is_for_wrong_secret: bool,
}

impl Refusal {
    /// A refusal with any status. Keep credentials and the content of states out of `message`.
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        let (message, holder, allowed, cause) = (message.into(), None, None, None);
        Self { status, code, message, holder, allowed, cause, is_for_wrong_secret: false }
    }

    pub(crate) fn wrong_method(path: &str, allowed: String) -> Self {
        let message = format!("{path} takes {allowed}");
        let refusal = Self::new(StatusCode::METHOD_NOT_ALLOWED, "wrong-method", message);
        Self { allowed: Some(allowed), ..refusal }
    }

    /// A 400.
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad-request", message)
    }

    /// A 403.
    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    /// A 404.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not-found", message)
    }

    /// A 503: nothing was changed, and the same request may succeed shortly.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message)
    }

    /// A 500, whose `cause` goes only to the log.
    pub fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!("{cause}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "see the server's log")
    }

    /// The same refusal under another status.
    #[must_use]
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// The status.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub(crate) fn code(&self) -> &'static str {
        self.code
    }

    pub(crate) fn message(&self) -> &str {
        &self.message
    }

    /// The lock that is in the way.
    pub(crate) fn holder(&self) -> Option<&Lock> {
        self.holder.as_deref()
    }

    /// The storage's error. Behind a 5xx, its text is for the log only.
    pub(crate) fn cause(&self) -> Option<&Error> {
        self.cause.as_ref()
    }

    /// Makes it slow like a wrong token's, for a secret that came in no `Authorization` header.
    pub(crate) fn for_wrong_secret(self) -> Self {
        Self { is_for_wrong_secret: true, ..self }
    }

    pub(crate) fn is_for_wrong_secret(&self) -> bool {
        self.is_for_wrong_secret
    }

    /// The headers that go with the status, whatever the form of the body.
    pub(crate) fn headers(&self) -> HeaderMap {
        let allowed = self.allowed.as_ref().and_then(|it| HeaderValue::try_from(it).ok());
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => {
                Some((WWW_AUTHENTICATE, r#"Basic realm="infrastate", Bearer realm="infrastate""#))
            }
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "2")),
            _ => None,
        };
        let advice = advice.map(|(name, value)| (name, HeaderValue::from_static(value)));
        allowed.map(|allowed| (ALLOW, allowed)).into_iter().chain(advice).collect()
    }
}

// The cause can name the store's hosts, users and paths.
impl fmt::Debug for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Refusal")
            .field("status", &self.status)
            .field("code", &self.code)
            .field("message", &self.message)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&printable(&self.message))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let (status, code) = match error.kind() {
            ErrorKind::Locked => (StatusCode::LOCKED, "locked"),
            ErrorKind::LockNotHeld => (StatusCode::CONFLICT, "lock-not-held"),
            ErrorKind::Conflict => (StatusCode::CONFLICT, "conflict"),
            ErrorKind::NotFound => (StatusCode::NOT_FOUND, "not-found"),
            ErrorKind::Pruned => (StatusCode::GONE, "pruned"),
            ErrorKind::InvalidInput => (StatusCode::BAD_REQUEST, "bad-request"),
            ErrorKind::InvalidState => (StatusCode::BAD_REQUEST, "invalid-state"),
            ErrorKind::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too-large"),
            ErrorKind::ReadOnly => (StatusCode::FORBIDDEN, "read-only"),
            ErrorKind::Unsupported => (StatusCode::NOT_IMPLEMENTED, "unsupported"),
            _ => {
                let refusal = failure(&error);
                return Self { cause: Some(error), ..refusal };
            }
        };
        let holder = error.holder().map(|holder| Box::new(lock_of(holder)));
        let refusal = Self::new(status, code, error.to_string());
        Self { holder, cause: Some(error), ..refusal }
    }
}

/// The cause can name the store's hosts, users and paths, so only the log has it.
fn failure(error: &Error) -> Refusal {
    let (code, message) = match error.kind() {
        ErrorKind::Unavailable => {
            tracing::warn!("{error}");
            return Refusal::unavailable("the storage cannot be reached; nothing was changed");
        }
        ErrorKind::OutcomeUnknown => {
            ("outcome-unknown", "the change may or may not have been stored")
        }
        ErrorKind::Damaged | ErrorKind::MissingKey | ErrorKind::NewerFormat => {
            ("unreadable", "what is stored cannot be read; see the server's log")
        }
        _ => return Refusal::internal(error),
    };
    tracing::error!("{error}");
    Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, code, message)
}

/// The holder's document. It always has an ID, without which `-lock-timeout` does not wait.
pub(crate) fn lock_of(holder: &Holder) -> Lock {
    match holder.lock() {
        Some(lock) if lock.id().is_empty() => lock.clone().with_id("unknown"),
        Some(lock) => lock.clone(),
        None => Lock::new("unknown").with_id("unknown").with_who("unknown"),
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = match self.holder() {
            Some(lock) => lock.to_json(),
            None => {
                serde_json::json!({"error": self.code(), "message": self.message()}).to_string()
            }
        };
        (self.headers(), raw_json(self.status, body)).into_response()
    }
}
