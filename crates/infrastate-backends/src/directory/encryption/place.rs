//! Where in a configuration something is written.

use std::fmt;
use std::sync::Arc;

use infrastate_storage::{Error, ErrorKind};

/// A file or an environment variable, and a line in it.
#[derive(Clone, Debug)]
pub(super) struct Place {
    name: Arc<str>,
    line: Option<usize>,
}

impl Place {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), line: None }
    }

    pub(super) fn at_line(&self, line: usize) -> Self {
        Self { line: Some(line), ..self.clone() }
    }

    /// `problem` must quote no value.
    pub(super) fn fault(&self, problem: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Config, format!("{self}: {problem}"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)?;
        self.line.map_or(Ok(()), |line| write!(formatter, ":{line}"))
    }
}
