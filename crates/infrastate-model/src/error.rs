//! The crate's one error type.

use std::fmt;

use infrastate_cty::text::printable;
use infrastate_cty::{self as cty, Position};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a caller to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The document has no bytes, or only white space.
    Empty,
    /// The document ends before it is complete.
    CutOff,
    /// The bytes are not well-formed text, JSON or YAML.
    Syntax,
    /// The document is well formed, but is something else than was asked for.
    Foreign,
    /// The document has a format version, or asks for a method, that this release does not handle.
    Unsupported,
    /// A field is missing, repeated, past a limit or of the wrong type.
    Invalid,
    /// A project, stack, tenant or cluster name is empty or too long.
    InvalidName,
    /// The text is not a resource address.
    InvalidAddress,
    /// The state holds nothing at an address, or nothing that a pattern matches.
    NotFound,
    /// An edit would lose or harm an object, or makes no sense for it.
    Refused,
    /// The state is encrypted, so its content cannot be read.
    Encrypted,
    /// The passphrase does not open the state.
    WrongPassphrase,
    /// A value to be written is not known yet.
    UnknownValue,
}

/// A refusal, with its cause and place. It never quotes a value from a state.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, thiserror::Error)]
struct Details {
    kind: ErrorKind,
    message: String,
    field: Option<String>,
    position: Option<Position>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The path of the field at fault, such as `resources[2].instances[0].index_key`.
    pub fn field(&self) -> Option<&str> {
        self.0.field.as_deref()
    }

    /// The line and the column of the fault.
    pub fn position(&self) -> Option<Position> {
        self.0.position
    }

    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, message: message.to_string(), field: None, position: None }))
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// A fault in a whole document that cty read.
    pub(crate) fn from_document(error: &cty::Error) -> Self {
        let kind = match error.kind() {
            cty::ErrorKind::Encoding | cty::ErrorKind::Syntax => ErrorKind::Syntax,
            cty::ErrorKind::Unknown => ErrorKind::UnknownValue,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, error.message()).at(error.position())
    }

    /// A fault in the value of `field`. The keys inside it stay out, as they may be secret.
    pub(crate) fn from_value(error: &cty::Error, field: impl fmt::Display) -> Self {
        Self::from_document(error).at(None).in_field(field)
    }

    pub(crate) fn in_field(mut self, field: impl fmt::Display) -> Self {
        self.0.field = Some(field.to_string()).filter(|field| !field.is_empty());
        self
    }

    pub(crate) fn at(mut self, position: Option<Position>) -> Self {
        self.0.position = position;
        self
    }

    /// Puts the name of what was being handled before the message.
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.message))?;
        if let Some(field) = &self.field {
            write!(f, ", in {}", printable(field))?;
        }
        if let Some(position) = self.position {
            write!(f, ", at {position}")?;
        }
        Ok(())
    }
}
