//! Locking a state file, and overwriting it so that a crash loses nothing.
//!
//! The lock is on the file itself, so renaming a new file into place would void it.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use infrastate_model::Lock;
use infrastate_storage::in_place::Stored;
use infrastate_storage::{Error, ErrorKind, Key, Limits, Result};
use tempfile::NamedTempFile;

use super::place::Place;
use super::{access, range_lock, read};
use crate::private_fs::{cannot, create_directories, private_file, sync_parent};

/// How often to start over when the file or its lock changes hands in the middle of locking.
const ATTEMPTS: usize = 20;

/// A state file that is locked until this is dropped.
#[derive(Debug)]
pub(super) struct LockedFile {
    file: File,
    place: Place,
    limits: Limits,
    /// How many directories go with the file if it is empty in the end. With none, the file stays:
    /// a client that waits for the lock keeps it open, and would write its state to a deleted file.
    spare_directories: AtomicUsize,
}

impl LockedFile {
    pub(super) fn take(key: &Key, place: Place, lock: &Lock, limits: Limits) -> Result<Self> {
        for _ in 0..ATTEMPTS {
            let mut created = 0;
            if place.inspect()?.is_none() {
                created = place.directory().ancestors().take_while(|it| !it.exists()).count();
                match create_directories(place.directory()) {
                    Err(error) if has_vanished(&error) => continue,
                    result => result?,
                }
                // Beside these, the empty file that carries the lock would look like a lost state.
                retire_copies(&place)?;
            }
            let file = match private_file().create(true).truncate(false).open(&place.state) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
                result => result.map_err(cannot("open", &place.state))?,
            };
            if !range_lock::try_lock(&file).map_err(cannot("lock", &place.state))? {
                match read::holder(&place, limits)? {
                    Some(holder) => return Err(Error::locked(key, holder)),
                    None => continue,
                }
            }
            // The last holder may have deleted the file after it was opened here.
            if is_in_place(&file, &place) {
                let locked = Self { file, place, limits, spare_directories: created.into() };
                put(&locked.place.lock_info(), lock.to_json().as_bytes(), |_| Ok(()))?;
                return Ok(locked);
            }
        }
        let message = format!("{} keeps changing hands", place.state.display());
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    /// Whether the path still names the locked file. If not, the lock keeps nobody out.
    pub(super) fn is_in_place(&self) -> bool {
        is_in_place(&self.file, &self.place)
    }

    pub(super) fn replace(&self, old: Option<&Stored>, new: Option<&[u8]>) -> Result<bool> {
        let place = &self.place;
        let old_bytes = old.map_or(&[][..], |old| old.bytes());
        // A client that was told not to lock may have written since.
        let now = read::load(place, self.limits, true)?;
        if now.as_ref().map_or(&[][..], |now| now.bytes()) != old_bytes || !self.is_in_place() {
            return Ok(false);
        }
        // What is damaged must not displace the copies that can mend it.
        let keeps_history = new.is_some() && old.is_none_or(|old| old.damage().is_none());
        if !old_bytes.is_empty() {
            let path = if keeps_history { place.backup() } else { place.dated_backup() };
            self.keep_copy(&path, old_bytes)?;
        }
        match new {
            Some(new) => {
                retire(place, &place.pending())?;
                self.keep_copy(&place.pending(), new)?;
            }
            None => {
                retire_copies(place)?;
                if !place.is_default {
                    self.spare_directories.fetch_max(1, Ordering::Relaxed);
                }
            }
        }
        let result = self.overwrite(new.unwrap_or_default());
        if result.is_err()
            && let Err(cause) = self.overwrite(old_bytes)
        {
            let message = format!(
                "cannot write or restore {}; reading it will say where the copies are",
                place.state.display()
            );
            return Err(Error::new(ErrorKind::OutcomeUnknown, message).with_source(cause));
        }
        // One that stays is retired by the next write.
        let _ = fs::remove_file(place.pending());
        result.map(|()| true).map_err(cannot("write", &place.state))
    }

    fn keep_copy(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let replaced = fs::symlink_metadata(path).ok().filter(|found| found.is_file());
        put(path, bytes, |copy| {
            access::inherit(copy, replaced.as_ref(), &self.file.metadata()?)?;
            copy.sync_all()
        })?;
        sync_parent(path)
    }

    /// Empties the file first, so that no reader sees a mix that happens to be well formed.
    fn overwrite(&self, bytes: &[u8]) -> io::Result<()> {
        let mut file = &self.file;
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(bytes)?;
        file.sync_all()
    }
}

impl Drop for LockedFile {
    /// Whatever fails here is left as a killed client leaves it.
    fn drop(&mut self) {
        if self.is_in_place() {
            let _ = fs::remove_file(self.place.lock_info());
            let spare = *self.spare_directories.get_mut();
            if spare > 0 && self.file.metadata().is_ok_and(|found| found.len() == 0) {
                let _ = fs::remove_file(&self.place.state);
                let _ = self.place.directory().ancestors().take(spare).try_for_each(fs::remove_dir);
            }
        }
        range_lock::unlock(&self.file);
    }
}

fn is_in_place(file: &File, place: &Place) -> bool {
    let both = file.metadata().ok().zip(place.metadata(&place.state).ok());
    both.is_some_and(|(locked, named)| range_lock::is_same_file(&locked, &named))
}

/// Another holder removes the directories that it created and did not use.
fn has_vanished(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|it| it.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound)
}

/// Puts a file at `path`, whole or not at all, and never through a link. It is private, unless
/// `finish` changes that.
fn put(path: &Path, bytes: &[u8], finish: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
    let write = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.as_file_mut().write_all(bytes)?;
        finish(file.as_file())?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(cannot("write", path))
}

fn retire_copies(place: &Place) -> Result<()> {
    retire(place, &place.backup())?;
    retire(place, &place.pending())
}

/// Keeps `copy` under a name that no longer vouches for the state file.
fn retire(place: &Place, copy: &Path) -> Result<()> {
    let dated = place.dated_backup();
    match fs::rename(copy, &dated) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result
            .map_err(cannot("rename", copy))
            .and_then(|()| sync_parent(&dated))
            .and_then(|()| sync_parent(copy)),
    }
}
