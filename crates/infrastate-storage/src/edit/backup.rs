//! The copy of a state that an edit keeps where the backend keeps none.
//!
//! Until the write is done, the copy has a name that only the same edit would give it. If a crash
//! tears the state, as it can a local file, that edit finds the copy and starts again from it.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::Site;
use crate::task::blocking;
use crate::{Capability, Error, Result};

#[derive(Clone)]
pub(super) struct Backup {
    stem: PathBuf,
    unfinished: PathBuf,
    /// Whether the stem is itself the name that was asked for.
    is_named: bool,
}

impl Backup {
    /// `None` if the backend has a history, and no backup was asked for.
    pub(super) fn of(site: &Site, tag: &str) -> Option<Self> {
        let is_named = site.backup_file.is_some();
        let stem = site.backup_file.as_ref().unwrap_or(&site.backup).clone();
        let unfinished = stem.with_added_extension(format!("unfinished-{tag}.backup"));
        let is_wanted = is_named || !site.storage.capabilities().has(Capability::History);
        is_wanted.then_some(Self { stem, unfinished, is_named })
    }

    /// What an interrupted run of this edit was replacing. It is empty if that was nothing.
    pub(super) async fn left_behind(&self) -> Option<Bytes> {
        let path = self.unfinished.clone();
        blocking(move || Ok(fs::read(path).ok())).await.ok().flatten().map(Bytes::from)
    }

    /// Copies `bytes`, which are about to be replaced, to a private file that survives a power cut.
    pub(super) async fn begin(&self, bytes: Option<Bytes>) -> Result<()> {
        let this = self.clone();
        blocking(move || {
            this.write(&bytes.unwrap_or_default()).map_err(|cause| this.failure(cause))
        })
        .await
    }

    /// Gives the copy the name that tofu would, and returns that. There is none for a new state.
    pub(super) async fn finish(&self) -> Result<Option<PathBuf>> {
        let this = self.clone();
        blocking(move || this.retire().map_err(|cause| this.failure(cause))).await
    }

    /// Drops the copy of a state that was not written after all.
    pub(super) async fn abandon(&self) {
        let path = self.unfinished.clone();
        // One that stays is only a backup too many.
        let _ = blocking(move || Ok(fs::remove_file(path))).await;
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.retire()?;
        put(&self.unfinished, bytes)
    }

    fn retire(&self) -> io::Result<Option<PathBuf>> {
        match fs::symlink_metadata(&self.unfinished) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            Ok(found) if found.len() == 0 => {
                return fs::remove_file(&self.unfinished).map(|()| None);
            }
            found => found?,
        };
        let times = chrono::Utc::now().timestamp()..;
        let dated = times.map(|time| self.stem.with_added_extension(format!("{time}.backup")));
        let mut names = self.is_named.then(|| self.stem.clone()).into_iter().chain(dated);
        let free = names.find(|path| fs::symlink_metadata(path).is_err()).unwrap_or_default();
        fs::rename(&self.unfinished, &free).map(|()| Some(free))
    }

    fn failure(&self, cause: io::Error) -> Error {
        let stem = self.stem.display();
        let message = match self.is_named {
            true => format!("the backup {stem} cannot be made"),
            false => format!("the backend has no history, and the backup {stem}.* cannot be made"),
        };
        Error::io(message, cause)
    }
}

/// Writes a private file, whole or not at all, that survives a power cut.
pub(super) fn put(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A copy that is cut off must never pass for the state.
    let partial = path.with_added_extension("partial");
    let _ = fs::remove_file(&partial);
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(&partial)?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all());
    written.and_then(|()| fs::rename(&partial, path)).inspect_err(|_| {
        let _ = fs::remove_file(&partial);
    })?;
    match std::path::absolute(&partial)?.parent() {
        Some(directory) if cfg!(unix) => fs::File::open(directory)?.sync_all(),
        _ => Ok(()),
    }
}
