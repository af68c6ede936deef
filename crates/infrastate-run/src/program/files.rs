//! File operations whose errors name the file.

// Only the tofu runner takes locks.
#![cfg_attr(not(feature = "tofu"), allow(dead_code))]

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The error for a failure to `action` the file at `path`.
pub(crate) fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::failed(format_args!("cannot {action} {}: {cause}", path.display()))
}

/// The paths in `directory` by name.
pub(crate) fn list(directory: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let named = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into(), entry.path());
    fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| entry.map(named)).collect())
        .map_err(cannot("read", directory))
}

/// `None` if the file is missing or empty, which the clients take for the same.
pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        read => Ok(Some(read.map_err(cannot("read", path))?).filter(|bytes| !bytes.is_empty())),
    }
}

/// Removes a file or a whole directory, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(cause) => Err(cause),
    }
    .or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
    .map_err(cannot("remove", path))
}

pub(crate) fn create_private(directory: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory).map_err(cannot("create", directory))
}

/// Writes a file that only this user can read, and makes its directory.
pub(crate) fn write_private(path: &Path, contents: &[u8]) -> Result<File> {
    path.parent().map_or(Ok(()), create_private)?;
    let mut file = private_file().truncate(true).open(path).map_err(cannot("write", path))?;
    file.write_all(contents).map_err(cannot("write", path))?;
    Ok(file)
}

/// Locks the file at `path` until it is closed, unless someone else has.
pub(crate) fn try_lock(path: &Path) -> Result<Option<File>> {
    try_lock_with(path, File::try_lock)
}

pub(crate) fn try_lock_with(
    path: &Path,
    lock: fn(&File) -> Result<(), TryLockError>,
) -> Result<Option<File>> {
    let file = private_file().read(true).open(path).map_err(cannot("create", path))?;
    match lock(&file) {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cannot("lock", path)(cause)),
    }
}

fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true);
    options
}
