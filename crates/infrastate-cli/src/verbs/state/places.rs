//! Opening a state for an edit, wherever it is.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use infrastate::model::tofu::config::module_files;
use infrastate::storage::backend::OpenOptions;
use infrastate::storage::edit::Site;
use infrastate::storage::{Engine, ErrorKind, MemoryStore, StateStorageExt};
use infrastate::{Key, StateQuery};

use crate::failure::{At, Failure, Result};
use crate::globals::{self, Globals};
use crate::state_name::{Access, NamedState};

const DEFAULT_WORKSPACE: &str = "default";

pub(super) struct Place {
    pub(super) state: NamedState,
    /// What messages call it.
    pub(super) name: String,
    /// The directory of the module that may keep it.
    pub(super) module: Option<PathBuf>,
    /// What the names of its backups start with.
    stem: Option<PathBuf>,
    is_sealed: bool,
}

impl Place {
    /// `has_keyring` counts only for a state of the storage.
    pub(super) fn named(state: NamedState, has_keyring: bool) -> Self {
        let (name, stem) = match (&state.dir, state.key.query().stack()) {
            (None, _) => (state.key.to_string(), None),
            (Some(dir), DEFAULT_WORKSPACE) => {
                (dir.display().to_string(), Some(dir.join("terraform.tfstate")))
            }
            (Some(dir), workspace) => {
                let file = format!("{:.150}.tfstate", workspace.replace(['/', '\\'], "_"));
                (state.to_string(), Some(dir.join(file)))
            }
        };
        let is_sealed = state.storage.is_sealed() || (has_keyring && state.dir.is_none());
        Self { name, module: state.dir.clone(), stem, is_sealed, state }
    }

    pub(super) async fn directory(
        dir: &Path,
        workspace: Option<&str>,
        access: Access,
    ) -> Result<Self> {
        let state = NamedState::of_directory(dir, workspace, access, true).await?;
        // A mistyped name must not get a state that tofu will never read.
        if !is_module(dir)? && matches!(state.storage.get(&state.key).await, Ok(None)) {
            let dir = dir.display();
            return Err(Failure::new(format!(
                "{dir} has no state, and no .tf file that would use one"
            )));
        }
        Ok(Self::named(state, false))
    }

    /// The file is opened as tofu's `local` backend opens it, and so under the same lock.
    pub(super) async fn file(path: &Path, access: Access, may_be_new: bool) -> Result<Self> {
        let name = path.display().to_string();
        if path == Path::new("-") {
            return Err(Failure::new("a state on stdin cannot be edited; name a file"));
        }
        let real = match path.canonicalize() {
            Err(error) if error.kind() == io::ErrorKind::NotFound && may_be_new => {
                std::path::absolute(path).at(&name)?
            }
            real => real.at(&name)?,
        };
        let (Some(root), Some(file)) =
            (real.parent().and_then(Path::to_str), real.file_name().and_then(|it| it.to_str()))
        else {
            return Err(Failure::new(format!("{name}: the path is no file's name in UTF-8")));
        };
        let options = OpenOptions::new().with_attribute("root", root).with_attribute("path", file);
        let options = options.with_read_only(access == Access::Read);
        let storage = globals::registry().open_with("tofu+local:", options).await.at(&name)?;
        let key = Key::state(StateQuery::new(".", DEFAULT_WORKSPACE)?);
        // A workspace's file is in terraform.tfstate.d/NAME.
        let is_workspace =
            real.ancestors().nth(2).is_some_and(|it| it.ends_with("terraform.tfstate.d"));
        let module = real.ancestors().nth(if is_workspace { 3 } else { 1 }).map(Path::to_owned);
        let state = NamedState { storage, key, dir: None };
        Ok(Self { state, name, module, stem: Some(real), is_sealed: false })
    }

    /// A state of the storage that the options name, or of the one at `url`.
    pub(super) async fn stored(
        globals: &Globals,
        [project, stack]: [&str; 2],
        url: Option<(&str, OpenOptions, bool)>,
        access: Access,
    ) -> Result<Self> {
        let key = globals.key(project, stack)?;
        let is_read_only = access == Access::Read;
        let (opened, is_sealed) = match url {
            Some((url, options, has_keyring)) => {
                let registry = globals::registry();
                let opened = registry.open_with(url, options.with_read_only(is_read_only)).await;
                (opened, has_keyring || globals::names_keyring(url))
            }
            None if is_read_only => (globals.open_read_only().await, globals.has_keyring()),
            None => (globals.open().await, globals.has_keyring()),
        };
        let storage = match opened {
            // One that a real edit would create is empty.
            Err(error) if error.kind() == ErrorKind::NotFound && is_read_only => {
                Arc::new(Engine::new(MemoryStore::new()))
            }
            opened => opened.at(&key)?,
        };
        let key = storage.complete_key(&key)?;
        Ok(Self::named(NamedState { storage, key, dir: None }, is_sealed))
    }

    pub(super) fn site(&self, backup_dir: Option<&Path>) -> Site {
        let NamedState { storage, key, dir } = &self.state;
        // A directory's configuration decides whether its state is encrypted.
        let site = Site::new(storage.clone(), key.clone()).with_inherit_key(dir.is_none());
        let stem = self.stem.as_deref().unwrap_or(site.backup_stem());
        let stem = match backup_dir.zip(stem.file_name()) {
            Some((directory, file)) => directory.join(file),
            None => stem.to_owned(),
        };
        site.with_name(&self.name).with_sealed(self.is_sealed).with_backup_stem(stem)
    }
}

fn is_module(dir: &Path) -> Result<bool> {
    let entries = dir.read_dir().at(dir.display())?.flatten();
    let names: Vec<String> = entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    Ok(!module_files(names.iter().map(String::as_str)).is_empty())
}
