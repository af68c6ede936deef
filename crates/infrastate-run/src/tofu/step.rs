//! One command of a client, and what it needs around it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use infrastate_storage::Bytes;

use super::checkout::Access;
use crate::program::process::Output;

/// What a command must wait for before it reads the module.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Turn {
    /// It reads no configuration from the directory.
    Free,
    /// Others may read at the same time.
    Shared,
    /// It writes to the directory, or needs a file there that no other command may see.
    Alone,
}

pub(super) struct Step {
    /// The subcommand, which may be several words.
    pub(super) name: String,
    pub(super) arguments: Vec<OsString>,
    pub(super) output: Output,
    /// Where it runs, if not in the module.
    pub(super) directory: Option<PathBuf>,
    pub(super) turn: Turn,
    /// Files to write for it, below the run's `work` directory.
    pub(super) files: Vec<(PathBuf, Bytes)>,
    /// A file that it writes there, to read when it has ended.
    pub(super) product: Option<PathBuf>,
    /// The text of a file that overrides the module's backend.
    pub(super) backend_override: Option<String>,
    pub(super) state: Option<Access>,
    pub(super) environment: Vec<(&'static str, OsString)>,
    /// A file to lock for as long as it runs.
    pub(super) cache_lock: Option<PathBuf>,
}

impl Step {
    pub(super) fn new(name: &str, output: Output) -> Self {
        Self {
            name: name.to_owned(),
            arguments: Vec::new(),
            output,
            directory: None,
            turn: Turn::Shared,
            files: Vec::new(),
            product: None,
            backend_override: None,
            state: None,
            environment: Vec::new(),
            cache_lock: None,
        }
    }

    pub(super) fn with(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Adds the argument `flag`, followed by `path`, where a file with `contents` will be.
    pub(super) fn with_file(mut self, flag: &str, path: PathBuf, contents: Bytes) -> Self {
        self.arguments.push(joined(flag, &path));
        self.files.push((path, contents));
        self
    }

    pub(super) fn with_turn(self, turn: Turn) -> Self {
        Self { turn, ..self }
    }
}

pub(super) fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}
