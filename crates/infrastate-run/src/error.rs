//! The crate's one error type.

use std::fmt;
use std::path::{Path as FilePath, PathBuf};

use infrastate_cty::text::{nearest, printable};
use infrastate_cty::{Path, Position};
use infrastate_storage::{self as storage, Holder};

use crate::Secrets;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, to match on.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The project has faults, and nothing ran. [`Error::faults`] lists them.
    InvalidProject,
    /// The options name a unit that does not exist, or ask for what would break another.
    InvalidOptions,
    /// A value is missing or does not fit its type or template.
    InvalidValue,
    /// The backend lacks something that operations need.
    Unsupported,
    /// Someone else holds a lock. [`Error::holder`] says who.
    Locked,
    /// The operation lost its lock on the project, and so it stopped.
    LockLost,
    /// The run was cancelled.
    Cancelled,
    /// The run was stopped at its time limit.
    TimedOut,
    /// A saved plan no longer fits its state.
    StalePlan,
    /// The storage failed, or holds a record that cannot be read. See [`Error::storage_kind`].
    Storage,
    /// A runner or an operation failed.
    Failed,
}

/// A failure. Its text may have several lines, and is safe to print on a terminal.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    faults: Vec<Fault>,
    holder: Option<Holder>,
    storage_kind: Option<storage::ErrorKind>,
}

impl Error {
    /// An error of `kind`.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Details {
            kind,
            message,
            faults: Vec::new(),
            holder: None,
            storage_kind: None,
        }))
    }

    /// A runner's failure. An operation scrubs the secrets that it knows from `message`.
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// What a runner returns when it stopped because it was asked to.
    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "cancelled")
    }

    /// Puts `context` and a colon before the message.
    #[must_use]
    pub fn with_context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The faults of an [invalid project](ErrorKind::InvalidProject), in order of file and line.
    pub fn faults(&self) -> &[Fault] {
        &self.0.faults
    }

    /// Who holds the lock, when that is the cause.
    pub fn holder(&self) -> Option<&Holder> {
        self.0.holder.as_ref()
    }

    /// The storage's own kind of error, when that is the cause. It tells, for one, that a write's
    /// [outcome is unknown](storage::ErrorKind::OutcomeUnknown).
    pub fn storage_kind(&self) -> Option<storage::ErrorKind> {
        self.0.storage_kind
    }

    /// Whether the cause may pass by itself: a lock that is held, or a storage out of reach.
    pub fn is_retryable(&self) -> bool {
        self.kind() == ErrorKind::Locked
            || self.storage_kind() == Some(storage::ErrorKind::Unavailable)
    }

    pub(crate) fn of_faults(mut faults: Vec<Fault>) -> Self {
        faults.sort();
        faults.dedup();
        let lines: Vec<String> = faults.iter().map(Fault::to_string).collect();
        let mut error = match &lines[..] {
            [only] => Self::new(ErrorKind::InvalidProject, only),
            _ => Self::new(
                ErrorKind::InvalidProject,
                format_args!("{} faults:\n  {}", lines.len(), lines.join("\n  ")),
            ),
        };
        error.0.faults = faults;
        error
    }

    pub(crate) fn scrubbed(mut self, secrets: &Secrets) -> Self {
        self.0.message = secrets.scrub(&self.0.message);
        for fault in &mut self.0.faults {
            fault.message = secrets.scrub(&fault.message);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message.lines().map(printable).collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {self}", self.kind())
    }
}

// A cause is kept as text only, since text can be scrubbed.
impl std::error::Error for Error {}

impl From<storage::Error> for Error {
    fn from(cause: storage::Error) -> Self {
        let kind = match cause.kind() {
            storage::ErrorKind::Locked => ErrorKind::Locked,
            storage::ErrorKind::Unsupported => ErrorKind::Unsupported,
            _ => ErrorKind::Storage,
        };
        let mut error = Self::new(kind, &cause);
        error.0.holder = cause.holder().cloned();
        error.0.storage_kind = Some(cause.kind());
        error
    }
}

macro_rules! from_text {
    ($($cause:ty => $kind:ident,)*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::new(ErrorKind::$kind, cause)
            }
        }
    )*};
}

from_text! {
    infrastate_cty::Error => InvalidValue,
    infrastate_model::Error => InvalidValue,
    infrastate_resolve::Error => InvalidValue,
    std::io::Error => Failed,
}

/// One thing that is wrong with a project, and where.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Fault {
    pub(crate) file: Option<PathBuf>,
    pub(crate) position: Option<Position>,
    pub(crate) path: Path,
    pub(crate) message: String,
}

impl Fault {
    /// The file, unless the project was built in Rust.
    pub fn file(&self) -> Option<&FilePath> {
        self.file.as_deref()
    }

    /// The line and column in the [`file`](Self::file).
    pub fn position(&self) -> Option<Position> {
        self.position
    }

    /// The key at fault, such as `units.db.inputs.net`.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            formatter.write_str(&printable(&file.to_string_lossy()))?;
            if let Some(position) = self.position {
                write!(formatter, ":{}:{}", position.line, position.column)?;
            }
            formatter.write_str(": ")?;
        }
        if !self.path.is_empty() {
            write!(formatter, "{}: ", self.path)?;
        }
        formatter.write_str(&printable(&self.message))
    }
}

/// `there is no NOUN "NAME"`, with the candidate that was probably meant.
pub(crate) fn no_such<'a>(
    noun: &str,
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> String {
    match nearest(name, candidates) {
        Some(nearest) => format!("there is no {noun} {name:?}; did you mean {nearest:?}?"),
        None => format!("there is no {noun} {name:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storage_error_keeps_its_kind_and_whether_to_retry() {
        use storage::ErrorKind::{Damaged, Locked, OutcomeUnknown, Unavailable};
        for kind in [Damaged, Locked, OutcomeUnknown, Unavailable] {
            let cause = storage::Error::new(kind, "no");
            let error = Error::from(cause.clone()).with_context("db").scrubbed(&Secrets::new());
            assert_eq!(error.storage_kind(), Some(kind));
            assert_eq!(error.is_retryable(), cause.is_retryable(), "{kind:?}");
        }
    }
}
