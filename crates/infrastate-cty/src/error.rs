//! The crate's error type.

use std::fmt;

use crate::text::printable;
use crate::value::Quoted;
use crate::{Path, Step};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why reading, writing or converting failed, and where.
///
/// The message never holds a sensitive value, and the path stops short of a sensitive map's keys.
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, thiserror::Error)]
struct Details {
    kind: ErrorKind,
    message: String,
    path: Path,
    position: Option<Position>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes are neither UTF-8 nor UTF-16.
    Encoding,
    /// The text is not well-formed JSON, YAML, number or type.
    Syntax,
    /// An object has the same key twice.
    DuplicateKey,
    /// Nesting, digits or YAML aliases went past a limit.
    Limit,
    /// A value does not fit the type that was asked for.
    Mismatch,
    /// A required attribute is absent.
    MissingAttribute,
    /// An attribute is present that the type does not allow.
    UnexpectedAttribute,
    /// A value is needed that is not known yet.
    Unknown,
    /// A number would have to be rounded, or is not finite.
    Inexact,
}

/// A place in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Position {
    /// The line, counted from 1.
    pub line: usize,
    /// The column in characters, counted from 1.
    pub column: usize,
}

impl Position {
    /// The place at `line` and `column`, both counted from 1.
    pub const fn new(line: usize, column: usize) -> Self {
        Self { line, column }
    }

    /// The place reached by reading UTF-8 `text` from this one.
    pub(crate) fn after(mut self, text: &[u8]) -> Self {
        for byte in text {
            match byte {
                b'\n' => self = Self::new(self.line + 1, 1),
                0x80..=0xbf => {}
                _ => self.column += 1,
            }
        }
        self
    }

    pub(crate) const START: Self = Self::new(1, 1);
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl AsRef<str>) -> Self {
        let message = printable(message.as_ref()).into_owned();
        Self(Box::new(Details { kind, message, path: Path::new(), position: None }))
    }

    pub(crate) fn mismatch(expected: impl fmt::Display, found: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Mismatch, format!("expected {expected}, found {found}"))
    }

    pub(crate) fn unknown() -> Self {
        Self::new(ErrorKind::Unknown, "the value is not known yet")
    }

    pub(crate) fn inexact() -> Self {
        Self::new(ErrorKind::Inexact, "the number has too many digits to be kept exactly here")
    }

    /// `near` is a key that is present and may be a slip for `name`.
    pub(crate) fn missing(name: &str, near: Option<&str>) -> Self {
        let hint = near.map(|key| format!("; is {} meant to be it?", Quoted(key)));
        let message = format!("this required attribute is missing{}", hint.unwrap_or_default());
        Self::new(ErrorKind::MissingAttribute, message).within(name)
    }

    pub(crate) fn duplicate_key(key: &str) -> Self {
        Self::new(ErrorKind::DuplicateKey, "this key appears twice").within(key)
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause alone, without path or position.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The part of the value at fault. It is empty for the value as a whole.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// The place in the text, if a text was being read.
    pub fn position(&self) -> Option<Position> {
        self.0.position
    }

    /// The same error, seen from the collection that holds the faulty value at `step`.
    #[must_use]
    pub fn within(mut self, step: impl Into<Step>) -> Self {
        self.0.path.prepend(step.into());
        self
    }

    /// As [`within`](Self::within), but a sensitive map's keys stay out of the path.
    pub(crate) fn within_key(mut self, key: &str, is_sensitive: bool) -> Self {
        if !is_sensitive {
            return self.within(key);
        }
        self.0.path = Path::new();
        self
    }

    /// Records the place in the text, unless a more exact one is known.
    pub(crate) fn at(mut self, position: Position) -> Self {
        self.0.position.get_or_insert(position);
        self
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The path to a place that is nested too deeply would fill the screen.
        if !self.path.is_empty() && self.path.steps().len() < crate::limits::MAX_DEPTH {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)?;
        match self.position {
            Some(position) if self.message.ends_with('?') => write!(f, " ({position})"),
            Some(position) => write!(f, " at {position}"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}
