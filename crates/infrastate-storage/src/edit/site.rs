//! A state that takes part in an edit.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::encryption::Encryption;
use crate::{Key, StateStorage, WriteOptions};

/// Where a state is, and what an edit needs to know about it.
#[derive(Clone, Debug)]
pub struct Site {
    pub(super) storage: Arc<dyn StateStorage>,
    pub(super) key: Key,
    pub(super) name: String,
    pub(super) encryption: Encryption,
    pub(super) inherits_key: bool,
    pub(super) is_sealed: bool,
    pub(super) backup: PathBuf,
    pub(super) backup_file: Option<PathBuf>,
    pub(super) write: WriteOptions,
}

impl Site {
    /// The state at `key`, which need not exist yet.
    pub fn new(storage: Arc<dyn StateStorage>, key: Key) -> Self {
        let (project, stack) = (key.query().project(), key.query().stack());
        let is_plain = |each: char| each.is_ascii_alphanumeric() || "-_".contains(each);
        let stem = format!("{project:.80}-{stack:.80}").replace(|each| !is_plain(each), "_");
        Self {
            name: key.to_string(),
            backup: format!("{stem}.tfstate").into(),
            backup_file: None,
            is_sealed: storage.is_sealed(),
            storage,
            key,
            encryption: Encryption::default(),
            inherits_key: true,
            write: WriteOptions::new(),
        }
    }

    /// Sets what steps, errors and reports call the state. By default that is its key.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets the keys that open the state and encrypt it again.
    #[must_use]
    pub fn with_encryption(self, encryption: Encryption) -> Self {
        Self { encryption, ..self }
    }

    /// Sets whether a new state with no key of its own is encrypted like the one that its objects
    /// come from. That is the default. Turn it off if its configuration could not open it then.
    #[must_use]
    pub fn with_inherit_key(self, inherits_key: bool) -> Self {
        Self { inherits_key, ..self }
    }

    /// Sets whether the state counts as sealed, so that objects do not leave it for a clear state
    /// unless that is [allowed](super::EditOptions::with_allow_clear). By default it does if its
    /// storage [is](StateStorage::is_sealed).
    #[must_use]
    pub fn with_sealed(self, is_sealed: bool) -> Self {
        Self { is_sealed, ..self }
    }

    /// Sets where backups go if the backend keeps no history: to `stem`, followed by the time and
    /// `.backup`. By default the stem is `PROJECT-STACK.tfstate` in the working directory.
    /// The receipt of a migration goes there too.
    #[must_use]
    pub fn with_backup_stem(self, stem: impl Into<PathBuf>) -> Self {
        Self { backup: stem.into(), ..self }
    }

    /// Asks for a backup at `path`, even if the backend has a history. A file that is there already
    /// stays, and the backup's name then gets the time and `.backup` added.
    #[must_use]
    pub fn with_backup_file(self, path: impl Into<PathBuf>) -> Self {
        Self { backup_file: Some(path.into()), ..self }
    }

    /// Writes with `options`. If they name a lock, the edit acts as its holder and takes none.
    #[must_use]
    pub fn with_write_options(self, options: WriteOptions) -> Self {
        Self { write: options, ..self }
    }

    /// What steps, errors and reports call the state.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the names of its backups start with.
    pub fn backup_stem(&self) -> &Path {
        &self.backup
    }

    /// The state's key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// `error`, with the state's name in place of its key.
    pub(super) fn about(&self, error: crate::Error) -> crate::Error {
        error.with_name(&self.name)
    }
}
