//! Why a manifest could not be read.

use std::fmt;

use crate::manifest::FieldPath;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is not YAML or JSON text.
    Syntax,
    /// The input is past a limit on size, nesting or aliases.
    Limit,
    /// The input holds another kind or version, or not exactly one object.
    WrongKind,
    /// A value is missing or cannot be held by its type.
    Invalid,
}

/// Input that could not be read. What can be read but breaks a rule is a
/// [`Diagnostic`](crate::manifest::Diagnostic) instead.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    path: Option<FieldPath>,
    line: Option<usize>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), path: None, line: None }))
    }

    pub(crate) fn with_path(mut self, path: FieldPath) -> Self {
        self.0.path = Some(path);
        self
    }

    pub(crate) fn with_line(mut self, line: usize) -> Self {
        self.0.line = Some(line);
        self
    }

    pub(crate) fn with_note(mut self, note: &str) -> Self {
        self.0.message = format!("{}; {note}", self.0.message);
        self
    }

    /// What went wrong, to match on.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the line and field that `Display` puts before it.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The field at fault, where there is one.
    pub fn path(&self) -> Option<&FieldPath> {
        self.0.path.as_ref()
    }

    /// The line at fault, counted from 1, where the input was text.
    pub fn line(&self) -> Option<usize> {
        self.0.line
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if let Some(path) = self.path.as_ref().filter(|path| !path.is_root()) {
            write!(f, "{path}: ")?;
        }
        f.write_str(&infrastate_cty::text::printable(&self.message))
    }
}
