//! Where a verb finds the state that it reads.

use std::path::{Path, PathBuf};

use clap::Args;
use infrastate::backends::directory::{self, DirectoryOptions};
use infrastate::model::tofu::Outputs;
use infrastate::model::{StateDocument, StateSummary};
use infrastate::storage::{Bytes, ErrorKind, Limits, ReadOptions};
use infrastate::{Key, StateStorage};

use crate::failure::{At, Failure, Result};
use crate::files;
use crate::globals::{self, Globals};

/// A stored state, a file, or a working directory's state.
#[derive(Args)]
pub(crate) struct Source {
    /// The state's project
    #[arg(required_unless_present_any = ["file", "dir"], requires = "stack")]
    project: Option<String>,
    /// The state's stack
    stack: Option<String>,
    /// Read this revision instead of the latest
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    /// Read a state file instead of the storage, or stdin for -
    #[arg(long, conflicts_with_all = ["project", "revision"])]
    file: Option<PathBuf>,
    /// Read the state of a directory in which tofu or terraform has been initialised
    #[arg(long, conflicts_with_all = ["project", "revision", "file"])]
    dir: Option<PathBuf>,
    /// With --dir, read this workspace instead of the selected one
    #[arg(long, value_name = "NAME", requires = "dir", conflicts_with_all = ["project", "file"])]
    workspace: Option<String>,
}

impl Source {
    pub(crate) async fn load(&self, globals: &Globals) -> Result<Loaded> {
        if let Some(path) = &self.file {
            return Loaded::from_file(path, globals.limits());
        }
        if let Some(path) = &self.dir {
            return Loaded::from_directory(path, self.workspace.as_deref()).await;
        }
        let key = self.key(globals)?;
        Loaded::from_storage(&globals.open_read_only().await?, &key, self.revision).await
    }

    /// The outputs of a stored state's newest revision, which a storage may have at hand. `None` if
    /// the state must be [loaded](Self::load) for them, as an encrypted one must.
    pub(crate) async fn stored_outputs(&self, globals: &Globals) -> Result<Option<Outputs>> {
        if self.project.is_none() || self.revision.is_some() {
            return Ok(None);
        }
        let key = self.key(globals)?;
        match globals.open_read_only().await?.read_outputs(&key).await {
            Ok(found) => Ok(Some(found.ok_or_else(|| no_state(&key))?.outputs().clone())),
            Err(error) if error.kind() == ErrorKind::InvalidState => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn key(&self, globals: &Globals) -> Result<Key> {
        let [project, stack] =
            [&self.project, &self.stack].map(|n| n.as_deref().unwrap_or_default());
        globals.key(project, stack)
    }
}

/// A state's bytes, and what to call them in a message.
pub(crate) struct Loaded {
    pub(crate) bytes: Bytes,
    pub(crate) place: String,
}

impl Loaded {
    pub(crate) fn from_file(path: &Path, limits: Limits) -> Result<Self> {
        Ok(Self { bytes: files::read(path, limits)?, place: files::name(path) })
    }

    async fn from_directory(path: &Path, workspace: Option<&str>) -> Result<Self> {
        let options = DirectoryOptions::new().with_read_only(true);
        let options = workspace.into_iter().fold(options, DirectoryOptions::with_workspace);
        let (storage, key) = directory::open(&globals::registry(), path, options).await?;
        let place = format!("the workspace {:?} of {}", key.query().stack(), files::name(path));
        match storage.read(&key, ReadOptions::new()).await? {
            Some(document) => Ok(Self { bytes: document.into_bytes(), place }),
            None => Err(Failure::new(format!("{place} has no state"))),
        }
    }

    pub(crate) async fn from_storage(
        storage: &dyn StateStorage,
        key: &Key,
        revision: Option<u64>,
    ) -> Result<Self> {
        let options = revision.into_iter().fold(ReadOptions::new(), ReadOptions::with_revision);
        match (storage.read(key, options).await?, revision) {
            (Some(document), _) => {
                Ok(Self { bytes: document.into_bytes(), place: key.to_string() })
            }
            (None, Some(n)) => Err(Failure::new(format!("{key}: revision {n} is a removal"))),
            (None, None) => Err(no_state(key)),
        }
    }

    pub(crate) fn summary(&self) -> Result<StateSummary> {
        StateSummary::from_bytes(&self.bytes).at(&self.place)
    }

    pub(crate) fn document(&self) -> Result<StateDocument> {
        StateDocument::from_bytes(self.bytes.clone()).at(&self.place)
    }
}

pub(crate) fn no_state(key: &Key) -> Failure {
    Failure::new(format!("there is no {key}; `infrastate list` shows what is stored"))
}
