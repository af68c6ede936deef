//! The runner's own directory, which keeps a client's working files out of the module.
//!
//! ```text
//! providers/               the plugin cache, which all runs share
//! edited/HASH              changes when the state that a module keeps is edited
//! modules/HASH.lock        held while a command reads the configuration of that module
//! runs/KEY-0.lock          held while runs/KEY-0 is in use
//! runs/KEY-0/data/         TF_DATA_DIR, which is kept for the next run
//! runs/KEY-0/work/         variables and the plan, while a command runs
//! runs/KEY-0/state/        the store's state, while a command runs
//! runs/KEY-0/tree/module/  a module that is generated, and has no directory of its own
//! replaced/                modules' copies of states, from before the runner wrote over them
//! unsaved/                 states that have not reached the store
//! ```
//!
//! A state's directory has the same path each time, so `path.cwd` and `path.module` plan no change.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use infrastate_storage::Key;

use super::unsaved;
use crate::program::files::{cannot, create_private, list, remove, try_lock};
use crate::program::process::Workplace;
use crate::{Error, Result};

const DATA: &str = "data";

/// One run's directory. Dropping it removes what could hold a secret, but never an unsaved state.
#[derive(Debug)]
pub(super) struct RunDirectory {
    home: PathBuf,
    name: String,
    directory: PathBuf,
    keeps_data: bool,
    claim: File,
}

impl RunDirectory {
    /// Claims the first directory for `key` that no live run uses, and clears those of dead runs.
    pub(super) fn claim(chosen: Option<&Path>, key: &Key, keeps_data: bool) -> Result<Self> {
        let (home, name) = (home(chosen)?, state_name(key));
        let mut first = None;
        for slot in 0_u64.. {
            let directory = home.join("runs").join(format!("{name}-{slot}"));
            let lock = directory.with_extension("lock");
            if first.is_some() && !lock.exists() {
                break;
            }
            if let Some(claim) = try_lock(&lock)? {
                let (home, name) = (home.clone(), name.clone());
                let free = Self { home, name, directory, keeps_data, claim };
                free.clear()?;
                first.get_or_insert(free);
            }
        }
        let first = first.ok_or_else(|| Error::failed("no directory is free"))?;
        create_private(&first.data())?;
        Ok(first)
    }

    pub(super) fn home(&self) -> &Path {
        &self.home
    }

    pub(super) fn path(&self) -> &Path {
        &self.directory
    }

    pub(super) fn data(&self) -> PathBuf {
        self.directory.join(DATA)
    }

    pub(super) fn work(&self) -> PathBuf {
        self.directory.join("work")
    }

    pub(super) fn state(&self) -> PathBuf {
        self.directory.join("state")
    }

    pub(super) fn generated_module(&self) -> PathBuf {
        self.directory.join("tree").join("module")
    }

    /// Moves a state that a command was changing to safety, and returns where it is now.
    pub(super) fn rescue_state(&self) -> Result<Option<PathBuf>> {
        unsaved::keep(&self.home, &self.name, &self.state())
    }

    fn clear(&self) -> Result<()> {
        self.rescue_state()?;
        if !self.keeps_data || !self.directory.exists() {
            return remove(&self.directory);
        }
        let leftovers = list(&self.directory)?.into_iter().filter(|(name, _)| name != DATA);
        leftovers.into_iter().try_for_each(|(_, path)| remove(&path))
    }
}

impl Workplace for RunDirectory {
    fn path(&self) -> &Path {
        &self.directory
    }

    fn lock_file(&self) -> Option<&File> {
        Some(&self.claim)
    }
}

impl Drop for RunDirectory {
    fn drop(&mut self) {
        if let Err(error) = self.clear() {
            tracing::warn!("{error}");
        }
        // To close it is not enough while another thread is starting a process, which has a copy.
        self.claim.unlock().ok();
    }
}

/// The runner's directory, created and canonical.
pub(super) fn home(chosen: Option<&Path>) -> Result<PathBuf> {
    let home = chosen.map_or_else(temporary_home, |chosen| Ok(chosen.to_owned()))?;
    create_private(&home.join("runs")).map_err(|error| {
        Error::failed(format_args!("{error}; INFRASTATE_TOFU_DIR names another directory"))
    })?;
    fs::canonicalize(&home).map_err(cannot("use", &home))
}

/// For a user with no home. Anyone can take a name in the temporary directory, so it is checked.
#[cfg(unix)]
fn temporary_home() -> Result<PathBuf> {
    use std::os::unix::fs::MetadataExt;

    let user = rustix::process::geteuid().as_raw();
    let home = std::env::temp_dir().join(format!("infrastate-tofu-{user}"));
    create_private(&home)?;
    let found = home.symlink_metadata().map_err(cannot("use", &home))?;
    if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 {
        return Ok(home);
    }
    Err(Error::failed(format!("{} is not private; set INFRASTATE_TOFU_DIR", home.display())))
}

#[cfg(not(unix))]
fn temporary_home() -> Result<PathBuf> {
    Ok(std::env::temp_dir().join("infrastate-tofu"))
}

/// A file name that stands for `key`.
pub(super) fn state_name(key: &Key) -> String {
    format!("{:014x}", key.id().get())
}
