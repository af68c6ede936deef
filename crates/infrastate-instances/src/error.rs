//! The crate's one error type.

use std::fmt;

use infrastate_cty::text::printable;
use infrastate_storage as storage;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, to match on.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is wrong. [`Error::field`] says where.
    InvalidInput,
    /// The tenant has no such instance, or the instance keeps no such task or plan.
    NotFound,
    /// The instance has a task that has not ended, or someone else is changing it.
    Busy,
    /// Someone holds the lock on the instance's state.
    StateLocked,
    /// The plan can no longer be applied. Make another.
    StalePlan,
    /// The instance's state has resources, or may have.
    HasResources,
    /// The task has ended already.
    TaskEnded,
    /// This manager has no room, or is shutting down. Nothing was changed.
    Unavailable,
    /// The storage failed, or lacks what a manager needs. [`Error::storage_error`] says how.
    Storage,
    /// The operating system or the runtime failed.
    Other,
}

/// A refusal or a failure. A task that fails is no error: its record tells.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    field: Option<String>,
    storage: Option<storage::Error>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = printable(&message.to_string()).into_owned();
        Self(Box::new(Details { kind, message, field: None, storage: None }))
    }

    pub(crate) fn invalid(field: impl fmt::Display, message: impl fmt::Display) -> Self {
        let mut error = Self::new(ErrorKind::InvalidInput, format_args!("{field}: {message}"));
        error.0.field = Some(field.to_string());
        error
    }

    pub(crate) fn other(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Other, cause)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The path of the field at fault, such as `configuration.terraform.backend`.
    pub fn field(&self) -> Option<&str> {
        self.0.field.as_deref()
    }

    /// The storage's own error, which tells who holds a lock and whether an outcome is unknown.
    pub fn storage_error(&self) -> Option<&storage::Error> {
        self.0.storage.as_ref()
    }

    /// Whether the same call may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind(), ErrorKind::Busy | ErrorKind::StateLocked | ErrorKind::Unavailable)
            || self.storage_error().is_some_and(storage::Error::is_retryable)
    }
}

impl From<storage::Error> for Error {
    fn from(cause: storage::Error) -> Self {
        let is_state = cause.key().is_some_and(storage::Key::is_state);
        let kind = match cause.kind() {
            storage::ErrorKind::Locked if is_state => ErrorKind::StateLocked,
            _ => ErrorKind::Storage,
        };
        let mut error = Self::new(kind, &cause);
        error.0.storage = Some(cause);
        error
    }
}
