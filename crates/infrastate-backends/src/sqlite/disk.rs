//! The database as a file: creating it whole, and telling when it is whole no longer.

use std::fs::Metadata;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use infrastate_storage::{Error, ErrorKind, Result};
use rusqlite::Connection;

use super::{CREATE_TABLE, failure, open_connection};
use crate::private_fs::{self, cannot};

/// Whether there is a database at `path`. A journal with none is damage: it may hold the last
/// writes, and SQLite would replay it onto a new database.
pub(super) fn exists(path: &Path) -> Result<bool> {
    // A rival's new database is there before its journal is, so the journal is looked for first.
    match (journal(path), path.try_exists().map_err(cannot("open", path))?) {
        (Some(journal), false) => {
            let message = format!(
                "{} is missing, but its journal {} is there; put the database back, or delete the \
                 journal too to start anew",
                path.display(),
                journal.display()
            );
            Err(Error::new(ErrorKind::Damaged, message))
        }
        (_, exists) => Ok(exists),
    }
}

/// Builds the database beside `path` and then gives it that name. So neither a crash nor a rival
/// ever leaves an empty file there, and [`check_whole`] can take one for damage.
pub(super) fn create_if_missing(path: &Path) -> Result<()> {
    let is_missing = !exists(path)?;
    let Some(directory) = path.parent().filter(|_| is_missing) else { return Ok(()) };
    private_fs::create_directories(directory)?;
    // It is private to the user, and SQLite gives its journals the same mode.
    let new = tempfile::Builder::new().prefix(".infrastate-new").tempfile_in(directory);
    let new = new.map_err(cannot("create", path))?;
    let fill = |connection: Connection| {
        let journal = super::journal::mode(rusqlite::version_number());
        let script = ["PRAGMA journal_mode = OFF;", CREATE_TABLE, journal];
        connection.execute_batch(&script.concat())?;
        connection.close().map_err(|(_, cause)| cause)
    };
    open_connection(new.path(), false).and_then(fill).map_err(|cause| failure(path, cause))?;
    new.as_file().sync_all().map_err(cannot("create", path))?;
    // Closing a descriptor drops the process's locks on the file, so ours goes before the rename.
    match new.into_temp_path().persist_noclobber(path) {
        Err(refusal) if refusal.error.kind() != io::ErrorKind::AlreadyExists => {
            Err(cannot("create", path)(refusal.error))
        }
        _ => private_fs::sync_parent(path),
    }
}

/// SQLite takes a file of up to one byte for a new database and deletes its journal, and it pads a
/// last page that was cut short.
pub(super) fn check_whole(path: &Path, metadata: &Metadata) -> Result<()> {
    const SMALLEST_PAGE: u64 = 512;
    let fault = match metadata.len() {
        _ if !metadata.is_file() => return Ok(()),
        0 => {
            "is empty; if it held states, put it back from a backup, and otherwise delete it, so \
             that a database can be created there"
        }
        size @ SMALLEST_PAGE.. if size.is_multiple_of(SMALLEST_PAGE) || has_journal(path)? => {
            return Ok(());
        }
        _ => "is cut off, or is no SQLite database",
    };
    Err(Error::new(ErrorKind::Damaged, format!("{} {fault}", path.display())))
}

/// Whether part of the database may be in a journal.
pub(super) fn has_journal(path: &Path) -> Result<bool> {
    // Journals are beside the file that a link leads to.
    Ok(journal(&path.canonicalize().map_err(cannot("open", path))?).is_some())
}

/// The journal of `database`, if it has one that is not empty.
fn journal(database: &Path) -> Option<PathBuf> {
    let named = |suffix| {
        let mut journal = database.as_os_str().to_owned();
        journal.push(suffix);
        PathBuf::from(journal)
    };
    ["-wal", "-journal"]
        .map(named)
        .into_iter()
        .find(|it| it.metadata().is_ok_and(|it| it.len() > 0))
}

/// Device and inode. Other systems do not let an open database be replaced.
pub(super) type FileId = Option<(u64, u64)>;

#[cfg(unix)]
pub(super) fn file_id(metadata: &Metadata) -> FileId {
    use std::os::unix::fs::MetadataExt;
    Some((metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
pub(super) fn file_id(_: &Metadata) -> FileId {
    None
}

/// In WAL mode SQLite goes on committing to a file that nobody can open again.
pub(super) fn check_in_place(path: &Path, opened: FileId) -> Result<()> {
    match path.metadata() {
        Ok(found) if file_id(&found) == opened => Ok(()),
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cannot("open", path)(cause)),
        _ => {
            let message = format!(
                "the database {} was deleted or replaced while it was open",
                path.display()
            );
            Err(Error::new(ErrorKind::Damaged, message))
        }
    }
}

/// What the system says to a new file beside `path`. SQLite does not pass its words on.
pub(super) fn try_directory(path: &Path) -> io::Result<()> {
    try_writing(path, 0)
}

/// What the system says to a file that grows beyond the database and its journal, as it does to one
/// that is over a limit on the size of files.
pub(super) fn try_growing(path: &Path) -> io::Result<()> {
    let Ok(database) = path.canonicalize() else { return Ok(()) };
    let files = journal(&database).into_iter().chain([database.clone()]);
    let longest = files.filter_map(|file| Some(file.metadata().ok()?.len())).max();
    try_writing(&database, longest.unwrap_or_default())
}

fn try_writing(beside: &Path, offset: u64) -> io::Result<()> {
    const WAL_INDEX_SIZE: usize = 32 << 10;
    let mut file = tempfile::tempfile_in(beside.parent().unwrap_or(beside))?;
    file.seek(io::SeekFrom::Start(offset))?;
    file.write_all(&vec![0; 2 * WAL_INDEX_SIZE])
}
