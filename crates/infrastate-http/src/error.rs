//! The crate's one error type.

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, to match on.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A token or a table of tokens cannot be used.
    InvalidToken,
    /// A certificate or its private key cannot be used.
    InvalidCertificate,
    /// A setting is out of range, or the storage cannot honor it.
    InvalidSetting,
    /// The address is beyond loopback, and the routes ask for no credentials.
    Unprotected,
    /// The operating system refused, as when the address is in use.
    Io,
    /// Requests were cut off because they outlasted the time allowed for stopping.
    StopTimedOut,
}

/// A failure to set up or stop a server. Its text ends with the cause and never holds a credential.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Details {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into() }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}
