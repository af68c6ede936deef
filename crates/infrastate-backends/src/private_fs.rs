//! Files and directories that only their owner can read, and that survive a power cut.

use std::fs::DirBuilder;
use std::io;
use std::path::{Path, PathBuf};

#[cfg(any(feature = "file", feature = "sqlite"))]
use infrastate_storage::backend::BackendUrl;
use infrastate_storage::{Error, ErrorKind, Result};

/// The attribute `path`, from a URL such as `sqlite://state.db`.
#[cfg(any(feature = "file", feature = "sqlite"))]
pub(crate) fn path_attribute(url: &BackendUrl) -> Result<Vec<(String, String)>> {
    Ok(url.path()?.map(|path| ("path".to_owned(), path)).into_iter().collect())
}

/// `path`, fixed so that a later change of the working directory does not move it.
pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    // No shell expands one in the middle of a URL.
    if path.starts_with("~") {
        let message = format!(
            "the ~ in the path {path:?} is not expanded; write the home directory out, as with \
             $HOME, or write ./~ for a directory of that name"
        );
        return Err(Error::new(ErrorKind::Config, message));
    }
    std::path::absolute(path).map_err(|cause| {
        Error::new(ErrorKind::Config, format!("cannot use the path {path:?}")).with_source(cause)
    })
}

/// The error for a failure to `action` the file at `path`.
pub(crate) fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::io(format!("cannot {action} {}", path.display()), cause)
}

/// Options under which a new file gets mode 0600.
#[cfg(any(feature = "file", feature = "tofu-local"))]
pub(crate) fn private_file() -> std::fs::OpenOptions {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Creates the absolute `path` and its missing parents, with mode 0700.
pub(crate) fn create_directories(path: &Path) -> Result<()> {
    let missing: Vec<&Path> = path.ancestors().take_while(|each| !each.is_dir()).collect();
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    for directory in missing.into_iter().rev() {
        builder.recursive(true).create(directory).map_err(cannot("create", directory))?;
        sync_parent(directory)?;
    }
    Ok(())
}

/// Makes the directory entry of `path` durable. Only Unix can be asked to.
pub(crate) fn sync_parent(path: &Path) -> Result<()> {
    match path.parent() {
        Some(parent) if cfg!(unix) => std::fs::File::open(parent)
            .and_then(|directory| directory.sync_all())
            .map_err(cannot("sync", parent)),
        _ => Ok(()),
    }
}
