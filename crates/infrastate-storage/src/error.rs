//! The crate's one error type.

use std::fmt;
use std::sync::Arc;

use infrastate_cty::text::printable;

use crate::{Holder, Key, Revision};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, to match on.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Someone else holds the lock. [`Error::holder`] says who.
    Locked,
    /// The caller named a lock that it does not hold, or no longer holds.
    LockNotHeld,
    /// The stored document is not the one that the caller built on. [`Error::current`] is.
    Conflict,
    /// There is no such revision, document or working directory, or no state with that id.
    NotFound,
    /// The revision existed and has been pruned.
    Pruned,
    /// A name, lock or option cannot be used.
    InvalidInput,
    /// The bytes are no whole state, or a state of a format that the operation cannot use.
    InvalidState,
    /// A backend's URL or configuration is wrong.
    Config,
    /// The backend cannot do this. Its [`Capabilities`](crate::Capabilities) say what it can.
    Unsupported,
    /// The storage was opened read-only.
    ReadOnly,
    /// A size limit was passed.
    TooLarge,
    /// Something stored is corrupt or missing.
    Damaged,
    /// A record was written in a format that only a later release reads.
    NewerFormat,
    /// A record is not sealed with any key that this storage was given.
    MissingKey,
    /// OpenTofu encrypted the state, and the operation needs its passphrase.
    Encrypted,
    /// The operation would store in clear what is now encrypted or sealed.
    WouldExpose,
    /// The store refused the credentials or the operation.
    PermissionDenied,
    /// The store could not be reached or is busy. Trying again may help.
    Unavailable,
    /// The change may or may not have been stored. Read before you try again.
    OutcomeUnknown,
    /// Any other failure, such as a full disk.
    Other,
}

/// A failure, with the data needed to act on it.
///
/// Its text is one line that names the key and ends with the underlying cause. It never holds
/// credentials or a document's content, and is safe to print on a terminal.
#[derive(Clone)]
pub struct Error(Box<Details>);

/// What to do about a damaged state of which there is no copy.
pub(crate) const FORCE_ADVICE: &str = "force a write to replace it";

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    key: Option<Key>,
    /// What the text calls the state, in place of its key.
    name: Option<String>,
    holder: Option<Holder>,
    current: Option<Revision>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error of `kind`. Keep credentials and document content out of `message`.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            key: None,
            name: None,
            holder: None,
            current: None,
            source: None,
        }))
    }

    /// The refusal to give when `holder` has the lock on `key`.
    pub fn locked(key: &Key, holder: Holder) -> Self {
        Self::new(ErrorKind::Locked, format!("locked by {holder}"))
            .with_key(key)
            .with_holder(holder)
    }

    /// A failed system call, with the kind that fits `cause`.
    pub fn io(message: impl Into<String>, cause: std::io::Error) -> Self {
        use std::io::ErrorKind as Io;
        let kind = match cause.kind() {
            Io::PermissionDenied | Io::ReadOnlyFilesystem => ErrorKind::PermissionDenied,
            Io::BrokenPipe
            | Io::ConnectionAborted
            | Io::ConnectionRefused
            | Io::ConnectionReset
            | Io::HostUnreachable
            | Io::Interrupted
            | Io::NetworkDown
            | Io::NetworkUnreachable
            | Io::NotConnected
            | Io::ResourceBusy
            | Io::TimedOut
            | Io::WouldBlock => ErrorKind::Unavailable,
            _ => ErrorKind::Other,
        };
        Self::new(kind, message).with_source(cause)
    }

    /// Names the key that the failure concerns.
    #[must_use]
    pub fn with_key(mut self, key: &Key) -> Self {
        self.0.key = Some(key.clone());
        self
    }

    /// Names who holds the lock.
    #[must_use]
    pub fn with_holder(mut self, holder: Holder) -> Self {
        self.0.holder = Some(holder);
        self
    }

    /// Names the revision that won a conflict.
    #[must_use]
    pub fn with_current(mut self, current: Revision) -> Self {
        self.0.current = Some(current);
        self
    }

    /// Adds the underlying cause.
    #[must_use]
    pub fn with_source(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.0.source = Some(Arc::from(source.into()));
        self
    }

    /// Puts `context` before the message.
    pub(crate) fn with_context(mut self, context: &str) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Puts `advice` after the message.
    pub(crate) fn with_advice(mut self, advice: &str) -> Self {
        self.0.message = format!("{}; {advice}", self.0.message);
        self
    }

    pub(crate) fn replace_advice(mut self, old: &str, new: &str) -> Self {
        self.0.message = self.0.message.replace(old, new);
        self
    }

    pub(crate) fn with_name(mut self, name: &str) -> Self {
        self.0.name = Some(name.to_owned());
        self
    }

    /// Its text, without the key.
    pub(crate) fn text(&self) -> String {
        match &self.0.source {
            Some(source) => format!("{}: {source}", self.0.message),
            None => self.0.message.clone(),
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The key that the failure concerns, if it is known.
    pub fn key(&self) -> Option<&Key> {
        self.0.key.as_ref()
    }

    /// Who holds the lock, when that is why the call was refused.
    pub fn holder(&self) -> Option<&Holder> {
        self.0.holder.as_ref()
    }

    /// The stored revision that won a [conflict](ErrorKind::Conflict). `None` if there is none.
    pub fn current(&self) -> Option<&Revision> {
        self.0.current.as_ref()
    }

    /// The underlying cause, such as an [`io::Error`](std::io::Error), to downcast.
    ///
    /// The error's text ends with it, so [`source`](std::error::Error::source) does not return it.
    pub fn cause(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.0.source.as_deref()
    }

    /// Whether nothing was changed and the same call may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind(), ErrorKind::Unavailable | ErrorKind::Locked)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.0.name {
            write!(formatter, "{}: ", printable(name))?;
        } else if let Some(key) = &self.0.key {
            write!(formatter, "{key}: ")?;
        }
        formatter.write_str(&printable(&self.text()))
    }
}

// A driver's own `Debug` can hold a request or its credentials, so only its text is shown.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {self}", self.kind())
    }
}

// The cause is in the text. As `source` too, a reporter that walks the chain would print it twice.
impl std::error::Error for Error {}

impl From<infrastate_model::Error> for Error {
    fn from(cause: infrastate_model::Error) -> Self {
        Self::new(ErrorKind::InvalidInput, "invalid input").with_source(cause)
    }
}
