//! Where a verb finds the state that it reads.

use std::path::Path;

use clap::Args;
use infrastate::model::StateDocument;
use infrastate::model::pulumi::decompress;
use infrastate::model::tofu::Outputs;
use infrastate::storage::{Bytes, ErrorKind, Limits, ReadOptions};

use crate::failure::{At, Failure, Result};
use crate::files;
use crate::globals::Globals;
use crate::passphrase::Workspace;
use crate::state_name::{Access, NamedState, StateOrFile};

/// A stored state, a file, or a working directory's state.
#[derive(Args)]
pub(crate) struct Source {
    #[command(flatten)]
    state: StateOrFile,
    /// Read this revision instead of the latest
    #[arg(long, value_name = "N", conflicts_with = "state_file")]
    revision: Option<u64>,
}

impl Source {
    pub(crate) fn dir(&self) -> Option<&Path> {
        self.state.name.dir()
    }

    pub(crate) async fn load(&self, globals: &Globals) -> Result<Loaded> {
        if let Some(path) = &self.state.file {
            return Loaded::from_file(path, globals.limits());
        }
        Loaded::from_state(&self.state.name.open(globals, Access::Read).await?, self.revision).await
    }

    /// The outputs of a stored state's newest revision, which a storage may have at hand. `None` if
    /// the state must be [loaded](Self::load) for them, as an encrypted one must.
    pub(crate) async fn stored_outputs(&self, globals: &Globals) -> Result<Option<Outputs>> {
        if self.state.file.is_some() || self.dir().is_some() || self.revision.is_some() {
            return Ok(None);
        }
        let state = self.state.name.open(globals, Access::Read).await?;
        match state.storage.read_outputs(&state.key).await {
            Ok(found) => Ok(Some(found.ok_or_else(|| state.missing())?.outputs().clone())),
            Err(error) if error.kind() == ErrorKind::InvalidState => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

/// A state's bytes, and what to call them in a message.
pub(crate) struct Loaded {
    pub(crate) bytes: Bytes,
    pub(crate) place: String,
    /// Where its keys are, if it is a directory's state.
    pub(crate) workspace: Option<Workspace>,
    pub(crate) is_latest: bool,
}

impl Loaded {
    pub(crate) fn from_file(path: &Path, limits: Limits) -> Result<Self> {
        let bytes = decompress(files::read(path, limits)?, limits.document_size());
        let bytes = bytes.at(files::name(path))?;
        Ok(Self { bytes, place: files::name(path), workspace: None, is_latest: false })
    }

    pub(crate) async fn from_state(state: &NamedState, revision: Option<u64>) -> Result<Self> {
        let options = revision.into_iter().fold(ReadOptions::new(), ReadOptions::with_revision);
        match (state.storage.read(&state.key, options).await?, revision) {
            (Some(document), _) => Ok(Self {
                bytes: document.into_bytes(),
                place: state.to_string(),
                workspace: Workspace::of(state),
                is_latest: revision.is_none(),
            }),
            (None, Some(n)) => Err(Failure::new(format!("{state}: revision {n} is a removal"))),
            (None, None) => Err(state.missing()),
        }
    }

    pub(crate) fn document(&self) -> Result<StateDocument> {
        StateDocument::from_bytes(self.bytes.clone()).at(&self.place)
    }
}
