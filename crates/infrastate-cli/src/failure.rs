//! How a verb fails.

use std::fmt::Display;
use std::process::ExitCode;

use crate::output;

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

/// An exit code, and what is left to say.
pub(crate) struct Failure {
    code: u8,
    message: Option<String>,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { code: 1, message: Some(message.to_string()) }
    }

    /// Ends with `code` when everything has been said.
    pub(crate) fn silent(code: u8) -> Self {
        Self { code, message: None }
    }

    pub(crate) fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    pub(crate) fn report(self) -> ExitCode {
        if let Some(message) = self.message {
            output::error(message);
        }
        ExitCode::from(self.code)
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

/// Says where an error happened.
pub(crate) trait At<T> {
    fn at(self, place: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error> At<T> for std::result::Result<T, E> {
    fn at(self, place: impl Display) -> Result<T> {
        self.map_err(|error| Failure::new(format!("{place}: {error}")))
    }
}
