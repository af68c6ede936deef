//! Records in one table of a SQLite database: `sqlite://state.db` or `sqlite:///abs/state.db`.
//!
//! Processes on one machine may share the database. It must not be on a network file system.

mod disk;
mod erase;
mod journal;
mod unshared;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_storage::backend::{BackendConfig, BackendUrl, EngineConfig, OpenContext};
use infrastate_storage::record::{Committed, Page, PageRequest, Record, RecordStore};
use infrastate_storage::task::{Backoff, blocking};
use infrastate_storage::{Error, ErrorKind, Result, StateStorage, Version};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior, params};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Mutex, OwnedMutexGuard};

use self::disk::FileId;
use crate::private_fs::{self, cannot};
use crate::reserve::{self, Reserve};

const PAGE_LENGTH: usize = 500;

/// The engine waits this long for another process on each of its attempts.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

const CREATE_TABLE: &str = "
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS infrastate_records (
        key TEXT PRIMARY KEY NOT NULL,
        version INTEGER NOT NULL,
        value BLOB NOT NULL
    );";

const CREATE: &str = "INSERT INTO infrastate_records (key, version, value) VALUES (?1, ?2, ?3)
    ON CONFLICT (key) DO NOTHING";

const REPLACE: &str =
    "UPDATE infrastate_records SET version = ?2, value = ?3 WHERE key = ?1 AND version = ?4";

// Secure deletion keeps pruned and resealed state out of the file's free pages.
const WRITER_SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA wal_autocheckpoint = 500;
    PRAGMA journal_size_limit = 2097152;";

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The database file. It and its directories are created if they are missing.
    path: PathBuf,
    #[serde(flatten)]
    engine: EngineConfig,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        private_fs::path_attribute(url)
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let store = SqliteStore::connect(&self.path, context.is_read_only());
        self.engine.open(context, store).await
    }
}

/// A [`RecordStore`] in the table `infrastate_records` of a SQLite database.
///
/// ```no_run
/// use infrastate_backends::sqlite::SqliteStore;
/// use infrastate_storage::Engine;
///
/// # async fn run() -> infrastate_storage::Result<()> {
/// let storage = Engine::new(SqliteStore::open("state.db").await?);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct SqliteStore {
    path: Arc<Path>,
    file_id: FileId,
    // Two connections, so that a writer who waits for another process holds up no read.
    reader: Slot,
    writer: Slot,
    reserve: Arc<Reserve>,
}

/// Without a connection, a request can only [read](unshared::read).
type Slot = Arc<Mutex<Option<Connection>>>;
type Taken = OwnedMutexGuard<Option<Connection>>;

impl SqliteStore {
    /// Opens the database at `path` and puts it in WAL mode, unless the linked SQLite is too old for
    /// that to be safe. A missing database is created, private to the user.
    ///
    /// Fails if the file cannot be written or is no SQLite database. An empty file is
    /// [`Damaged`](ErrorKind::Damaged), since it may be a database that was cut off.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::connect(path.as_ref(), false).await
    }

    async fn connect(path: &Path, read_only: bool) -> Result<Self> {
        if path == Path::new(":memory:") {
            return Err(Error::new(ErrorKind::Config, "for a storage in memory, open memory:"));
        }
        // An absolute path is never taken for a URI.
        let path: Arc<Path> = private_fs::absolute(path)?.into();
        // SQLite does not wait for a rival that is switching another program's database to WAL.
        let mut outage = Backoff::outage();
        loop {
            let path = path.clone();
            match blocking(move || Self::connect_once(path, read_only)).await {
                Err(error) if error.is_retryable() && outage.pause().await => {}
                result => return result,
            }
        }
    }

    fn connect_once(path: Arc<Path>, read_only: bool) -> Result<Self> {
        if !read_only {
            disk::create_if_missing(&path)?;
        } else if !disk::exists(&path)? {
            return Err(not_found(&path));
        }
        let metadata = path.metadata().map_err(cannot("open", &path))?;
        disk::check_whole(&path, &metadata)?;
        // SQLite would give its journals that mode too, and they would stay in the way of writers.
        let is_protected = metadata.permissions().readonly();
        let (reader, writer) = match read_only {
            true => (connect_reader(&path, is_protected)?, None),
            false if is_protected => {
                let message = format!("the SQLite database {} is read-only", path.display());
                return Err(Error::new(ErrorKind::PermissionDenied, message));
            }
            false => {
                let both = connect_writer(&path)
                    .and_then(|writer| Ok((Some(open_connection(&path, true)?), Some(writer))));
                both.map_err(|cause| failure(&path, cause))?
            }
        };
        let (reader, writer) = (Arc::new(reader.into()), Arc::new(writer.into()));
        // Journals are beside the file that a link leads to.
        let target = path.canonicalize().map_err(cannot("open", &path))?;
        let reserve = Reserve::new(target.parent().unwrap_or(&target)).into();
        Ok(Self { path, file_id: disk::file_id(&metadata), reader, writer, reserve })
    }

    async fn run<T: Send + 'static>(
        &self,
        connection: &Slot,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_on(connection.clone().lock_owned().await, work).await
    }

    /// The writer's connection if that is idle, since a commit empties every other one's page cache.
    async fn warmest(&self) -> Taken {
        match self.writer.clone().try_lock_owned() {
            Ok(writer) if writer.is_some() => return writer,
            _ => {}
        }
        self.reader.clone().lock_owned().await
    }

    async fn run_on<T: Send + 'static>(
        &self,
        mut connection: Taken,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (path, opened) = (self.path.clone(), self.file_id);
        blocking(move || {
            disk::check_in_place(&path, opened)?;
            match connection.as_mut() {
                Some(connection) => work(connection).map_err(|cause| failure(&path, cause)),
                None => unshared::read(&path, work),
            }
        })
        .await
    }
}

#[async_trait]
impl RecordStore for SqliteStore {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        let key = key.to_owned();
        // An edit by hand can turn a value into text, which is damage to that one record.
        self.run_on(self.warmest().await, move |connection| {
            connection
                .prepare(
                    "SELECT CAST(value AS BLOB), version FROM infrastate_records WHERE key = ?1",
                )?
                .query_row([key], |row| {
                    let version = Version::new(row.get::<_, i64>(1)?.to_string());
                    Ok(Record::new(row.get::<_, Vec<u8>>(0)?, version))
                })
                .optional()
        })
        .await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        self.create_then_put(&[], key, value, expected).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let key = key.to_owned();
        self.run(&self.writer, move |connection| {
            let delete = "DELETE FROM infrastate_records WHERE key = ?1";
            connection.prepare(delete)?.execute([key]).map(drop)
        })
        .await
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        let after = request.cursor().unwrap_or(request.prefix()).to_owned();
        // No key holds a `~`, which sorts after all that they do hold.
        let (end, wants_values) = (format!("{}~", request.prefix()), request.wants_values());
        let entries = self.run(&self.reader, move |connection| {
            connection
                .prepare(
                    "SELECT key, CASE WHEN ?3 THEN CAST(value AS BLOB) END FROM infrastate_records
                     WHERE key > ?1 AND key < ?2 ORDER BY key LIMIT ?4",
                )?
                .query_map(params![after, end, wants_values, PAGE_LENGTH as i64], |row| {
                    Ok((row.get(0)?, row.get::<_, Option<Vec<u8>>>(1)?.map(Bytes::from)))
                })?
                .collect()
        });
        Ok(Page::from_sorted(entries.await?, PAGE_LENGTH))
    }

    async fn create_then_put(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<bool> {
        Ok(self.commit(creates, key, value, expected).await?.is_stored())
    }

    async fn commit(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<Committed> {
        let (creates, key, expected) = (creates.to_vec(), key.to_owned(), expected.cloned());
        let reserve = self.reserve.clone();
        self.run(&self.writer, move |connection| {
            let is_full = |cause: &rusqlite::Error| {
                cause.sqlite_error_code() == Some(ErrorCode::DiskFull)
                    && creates.iter().all(|(key, _)| reserve::is_for(key))
            };
            let mut has_failed = false;
            reserve.lend(&key, is_full, || {
                // After a checkpoint the log is written from its start, in space that it has already.
                if std::mem::replace(&mut has_failed, true) {
                    let _ = connection.query_row("PRAGMA wal_checkpoint", [], |_| Ok(()));
                }
                commit(connection, &creates, &key, &value, expected.as_ref())
            })
        })
        .await
    }

    async fn erase_old_values(&self) -> Result<()> {
        if self.run(&self.writer, erase::erase_old_values).await? {
            return Ok(());
        }
        let message = format!(
            "the old values, with any secret in them, can still be read from {0} and {0}-wal, because \
             another process is reading that database; end its read and run this again",
            self.path.display()
        );
        Err(Error::new(ErrorKind::Unavailable, message))
    }
}

fn commit(
    connection: &mut Connection,
    creates: &[(String, Bytes)],
    key: &str,
    value: &[u8],
    expected: Option<&Version>,
) -> rusqlite::Result<Committed> {
    let version = new_version();
    let stored = Committed::Stored(Some(Version::new(version.to_string())));
    let put = |connection: &Connection| match expected {
        None => connection.execute(CREATE, params![key, version, value]),
        Some(old) => connection
            .execute(REPLACE, params![key, version, value, old.as_str().parse::<i64>().ok()]),
    };
    if creates.is_empty() {
        return Ok(if put(connection)? == 1 { stored } else { Committed::Refused });
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if put(&transaction)? != 1 {
        return Ok(Committed::Refused);
    }
    let mut create = transaction.prepare(CREATE)?;
    for (key, value) in creates {
        create.execute(params![key, version, &value[..]])?;
    }
    drop(create);
    transaction.commit().map(|()| stored)
}

/// Versions are random, so that a record which is deleted and created again has a new one. The keys
/// of a hasher come from the operating system, and differ for each.
fn new_version() -> i64 {
    RandomState::new().hash_one(std::process::id()).cast_signed()
}

fn connect_writer(path: &Path) -> rusqlite::Result<Connection> {
    let mut writer = open_connection(path, false)?;
    if !has_table(&mut writer)? {
        writer.execute_batch(CREATE_TABLE)?;
    }
    writer.execute_batch(journal::mode(rusqlite::version_number()))?;
    writer.execute_batch(WRITER_SETTINGS).map(|()| writer)
}

/// `None` if the database can be read only [without its WAL files](unshared).
fn connect_reader(path: &Path, is_protected: bool) -> Result<Option<Connection>> {
    let connect = || -> rusqlite::Result<_> {
        let mut reader = open_connection(path, true)?;
        Ok((has_table(&mut reader)?, Some(reader)))
    };
    let (is_ours, reader) = match (!is_protected).then(connect) {
        Some(Ok(connected)) => connected,
        Some(Err(cause)) if !may_be_unwritable(&cause) => return Err(failure(path, cause)),
        _ => (unshared::read(path, has_table)?, None),
    };
    if is_ours { Ok(reader) } else { Err(not_found(path)) }
}

fn has_table(connection: &mut Connection) -> rusqlite::Result<bool> {
    connection.prepare("SELECT 1 FROM sqlite_master WHERE name = 'infrastate_records'")?.exists([])
}

fn open_connection(path: &Path, query_only: bool) -> rusqlite::Result<Connection> {
    // SQLite's own read-only mode would leave its WAL files behind.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.pragma_update(None, "query_only", query_only)?;
    Ok(connection)
}

fn not_found(path: &Path) -> Error {
    let message = format!("there is no infrastate database at {}", path.display());
    Error::new(ErrorKind::NotFound, message)
}

fn may_be_unwritable(cause: &rusqlite::Error) -> bool {
    use ErrorCode::{CannotOpen, DiskFull, ReadOnly, SystemIoFailure};
    matches!(cause.sqlite_error_code(), Some(CannotOpen | DiskFull | ReadOnly | SystemIoFailure))
}

fn failure(path: &Path, cause: rusqlite::Error) -> Error {
    if may_be_unwritable(&cause)
        && let Err(refusal) = disk::try_directory(path)
    {
        return cannot("write beside the SQLite database", path)(refusal);
    }
    if cause.sqlite_error_code() == Some(ErrorCode::SystemIoFailure)
        && let Err(refusal) = disk::try_growing(path)
    {
        return cannot("write to the SQLite database", path)(refusal);
    }
    let kind = match cause.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => ErrorKind::Unavailable,
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => ErrorKind::Damaged,
        Some(ErrorCode::PermissionDenied | ErrorCode::ReadOnly) => ErrorKind::PermissionDenied,
        None if matches!(cause, rusqlite::Error::InvalidColumnType(..)) => ErrorKind::Damaged,
        _ => ErrorKind::Other,
    };
    Error::new(kind, format!("cannot use the SQLite database {}", path.display()))
        .with_source(cause)
}
