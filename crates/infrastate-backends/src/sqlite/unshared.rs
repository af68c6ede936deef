//! Reading where SQLite cannot create the files through which readers and writers of a WAL database
//! meet: in a read-only directory, or on a full disk.

use std::path::Path;

use infrastate_storage::{Error, ErrorKind, Result};
use rusqlite::{Connection, OpenFlags};

use super::{disk, failure, open_connection};
use crate::private_fs::cannot;

/// Runs `work` on a connection of its own.
///
/// With no journal, the file alone is the database, and it is read without a lock. Someone with
/// more rights may start to write it meanwhile, so the result counts only if nothing changed.
pub(super) fn read<T>(
    path: &Path,
    work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
) -> Result<T> {
    let look = || -> Result<_> {
        let has_journal = disk::has_journal(path)?;
        let metadata = path.metadata().map_err(cannot("open", path))?;
        Ok((has_journal, metadata.len(), metadata.modified().ok()))
    };
    let before @ (has_journal, ..) = look()?;
    // A writer with a journal has made the files that a reader needs.
    let connection = if has_journal { open_connection(path, true) } else { open_immutable(path) };
    let result = connection.and_then(|mut connection| work(&mut connection));
    let is_certain = (has_journal && result.is_ok()) || look()? == before;
    if !is_certain {
        let message = format!("{} changed while it was read", path.display());
        return Err(Error::new(ErrorKind::Unavailable, message));
    }
    result.map_err(|cause| failure(path, cause))
}

fn open_immutable(path: &Path) -> rusqlite::Result<Connection> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let escaped: String = bytes.iter().map(|byte| format!("%{byte:02x}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(connection: &mut Connection) -> rusqlite::Result<i64> {
        connection.query_row("SELECT count(*) FROM infrastate_records", [], |row| row.get(0))
    }

    #[test]
    fn a_read_that_a_writer_overtakes_is_void_and_the_next_one_sees_the_write() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("é %41#.db");
        disk::create_if_missing(&path).unwrap();
        assert_eq!(read(&path, count).unwrap(), 0);
        assert_eq!(directory.path().read_dir().unwrap().count(), 1);

        let writer = open_connection(&path, false).unwrap();
        let overtaken = read(&path, |connection| {
            writer.execute("INSERT INTO infrastate_records VALUES ('a', 1, x'00')", [])?;
            count(connection)
        });
        assert_eq!(overtaken.unwrap_err().kind(), ErrorKind::Unavailable);
        assert_eq!(read(&path, count).unwrap(), 1);
    }
}
