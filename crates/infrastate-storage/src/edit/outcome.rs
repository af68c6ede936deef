//! What an edit of stored states did.

use std::path::{Path, PathBuf};

use infrastate_model::tofu::edit::Report;

use crate::Revision;

/// The result of an edit.
#[derive(Clone, Debug)]
pub struct Edited {
    pub(super) report: Report,
    pub(super) written: Vec<Written>,
    pub(super) new_states: Vec<String>,
}

impl Edited {
    /// What the steps did or, in a dry run, would do.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The names of the states that the edit created or, in a dry run, would create.
    pub fn new_states(&self) -> &[String] {
        &self.new_states
    }

    /// The writes in the order in which they were made. A dry run has none.
    pub fn written(&self) -> &[Written] {
        &self.written
    }
}

/// One write of an edit.
#[derive(Clone, Debug)]
pub struct Written {
    pub(super) state: String,
    pub(super) revision: Revision,
    pub(super) backup: Option<PathBuf>,
    pub(super) is_new: bool,
    pub(super) was_locked: bool,
}

impl Written {
    /// The [name](super::Site::with_name) of the state.
    pub fn state(&self) -> &str {
        &self.state
    }

    /// What is now stored.
    pub fn revision(&self) -> &Revision {
        &self.revision
    }

    /// The file that holds what was stored before, on a backend with no history.
    pub fn backup(&self) -> Option<&Path> {
        self.backup.as_deref()
    }

    /// Whether the write created the state.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// False if the backend has no locks. The write was then made only because the state had not
    /// changed since it was read, but a client that is running may yet overwrite it.
    pub fn was_locked(&self) -> bool {
        self.was_locked
    }
}
