//! Records as files in a directory: `file:///var/lib/state` or `file://relative/dir`.
//!
//! Processes may share the directory, on a file system whose file locks work between them.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_storage::backend::{BackendConfig, BackendUrl, EngineConfig, OpenContext};
use infrastate_storage::record::{Page, PageRequest, Record, RecordStore};
use infrastate_storage::task::blocking;
use infrastate_storage::{Error, ErrorKind, Result, StateStorage, Version};
use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::private_fs::{self, cannot};
use crate::reserve::Reserve;

// No key has a `_`, so these are no record's folder.
const LOCKS: &str = "_locks";
const UNFINISHED: &str = "_unfinished";

/// The folder that the engine fills first.
const HEADS: &str = "h";

/// Keys share this many lock files. Every process must agree on it.
const LOCK_FILES: u8 = 16;
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// An unfinished file of this age was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// The directory. It is created if it is missing.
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
        let store = FileStore::connect(&self.path, context.is_read_only());
        self.engine.open(context, store).await
    }
}

/// A [`RecordStore`] with one file for each record.
///
/// ```no_run
/// use infrastate_backends::file::FileStore;
/// use infrastate_storage::Engine;
///
/// # async fn run() -> infrastate_storage::Result<()> {
/// let storage = Engine::new(FileStore::open("states").await?);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct FileStore {
    root: Arc<Path>,
    /// Records that are in place, but whose directory could not be synced.
    unsynced: Arc<Mutex<Vec<PathBuf>>>,
    /// For each folder, a file that was deleted from it and that a power cut could bring back.
    thinned: Arc<Mutex<BTreeMap<PathBuf, PathBuf>>>,
    reserve: Arc<Reserve>,
}

impl FileStore {
    /// Opens the directory at `path`. What it creates, the directory included, is private to the user.
    ///
    /// Fails if the directory cannot be created.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::connect(path.as_ref(), false).await
    }

    async fn connect(path: &Path, read_only: bool) -> Result<Self> {
        let root: Arc<Path> = private_fs::absolute(path)?.into();
        let reserve = Reserve::new(&root).into();
        let store = Self { root, unsynced: Arc::default(), thinned: Arc::default(), reserve };
        blocking(move || {
            if !read_only {
                private_fs::create_directories(&store.root.join(LOCKS))?;
                store.delete_abandoned();
            }
            store.check_present(ErrorKind::NotFound).map(|()| store)
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Self, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if !key.split('/').all(is_segment) {
            return Err(Error::new(ErrorKind::InvalidInput, format!("{key:?} is no record key")));
        }
        let (store, key) = (self.clone(), key.to_owned());
        blocking(move || store.catch_up_on_syncs().and_then(|()| work(&store, &key))).await
    }

    fn unsynced(&self) -> MutexGuard<'_, Vec<PathBuf>> {
        self.unsynced.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn thinned(&self) -> MutexGuard<'_, BTreeMap<PathBuf, PathBuf>> {
        self.thinned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sync(&self, path: PathBuf) -> Result<()> {
        private_fs::sync_parent(&path).inspect_err(|_| self.unsynced().push(path.clone()))
    }

    /// After a failed put the engine looks whether it landed, and must not see one that a power cut
    /// would undo.
    fn catch_up_on_syncs(&self) -> Result<()> {
        let mut unsynced = self.unsynced();
        unsynced.iter().try_for_each(|path| private_fs::sync_parent(path))?;
        unsynced.clear();
        Ok(())
    }

    /// A directory that was deleted or unmounted must not pass for an empty one. Records that were
    /// copied from another store, or through git, come with no folder of locks.
    fn check_present(&self, kind: ErrorKind) -> Result<()> {
        for folder in [LOCKS, HEADS] {
            if self.root.join(folder).try_exists().map_err(cannot("open", &self.root))? {
                return Ok(());
            }
        }
        Err(Error::new(kind, format!("there is no infrastate store in {}", self.root.display())))
    }

    /// Housekeeping: a file that stays is left to [`erase`](Self::erase).
    fn delete_abandoned(&self) {
        for file in fs::read_dir(self.root.join(UNFINISHED)).into_iter().flatten().flatten() {
            let modified = file.metadata().and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
                let _ = fs::remove_file(file.path());
            }
        }
    }

    /// Deletes the files of writers that died, whose locks ended with them, and makes every
    /// deletion durable.
    fn erase(&self) -> Result<()> {
        let folder = self.root.join(UNFINISHED);
        let entries = if_present(fs::read_dir(&folder)).map_err(cannot("list", &folder))?;
        for entry in entries.into_iter().flatten() {
            let path = entry.map_err(cannot("list", &folder))?.path();
            let file = if_present(File::open(&path)).map_err(cannot("open", &path))?;
            if file.is_some_and(|file| !matches!(file.try_lock(), Err(TryLockError::WouldBlock))) {
                self.unlink(&path)?;
            }
        }
        let mut thinned = self.thinned();
        thinned.values().try_for_each(|path| private_fs::sync_parent(path))?;
        thinned.clear();
        Ok(())
    }

    fn unlink(&self, path: &Path) -> Result<()> {
        if if_present(fs::remove_file(path)).map_err(cannot("delete", path))?.is_some() {
            self.thinned().extend(path.parent().map(|folder| (folder.to_owned(), path.to_owned())));
        }
        Ok(())
    }

    fn lock_path(&self, key: &str) -> PathBuf {
        let sum = key.bytes().fold(0, u8::wrapping_add);
        self.root.join(LOCKS).join((sum % LOCK_FILES).to_string())
    }

    fn lock_exclusive(&self, key: &str) -> Result<File> {
        let path = self.lock_path(key);
        let file = private_fs::private_file().create(true).open(&path);
        wait_for_lock(file.map_err(cannot("open", &path))?, &path, File::try_lock)
    }

    /// Keeps a reader from seeing a rename that has not been synced.
    fn lock_shared(&self, key: &str) -> Result<Option<File>> {
        let path = self.lock_path(key);
        let file = if_present(File::open(&path)).map_err(cannot("open", &path))?;
        file.map(|file| wait_for_lock(file, &path, File::try_lock_shared)).transpose()
    }

    fn read(&self, key: &str) -> Result<Option<Record>> {
        let path = self.root.join(key);
        let Some(value) = if_present(fs::read(&path)).map_err(cannot("read", &path))? else {
            return self.check_present(ErrorKind::Damaged).map(|()| None);
        };
        let version = Version::of_content(&value);
        Ok(Some(Record::new(value, version)))
    }

    fn replace(&self, key: &str, value: &[u8], expected: Option<&Version>) -> Result<bool> {
        self.check_present(ErrorKind::Damaged)?;
        let (path, unfinished) = (self.root.join(key), self.root.join(UNFINISHED));
        private_fs::create_directories(&unfinished)?;
        let mut file = NamedTempFile::new_in(&unfinished).map_err(cannot("write", &path))?;
        // This shows that its writer lives. Windows would keep readers out of a locked record.
        if cfg!(unix) {
            file.as_file().lock().map_err(cannot("lock", &path))?;
        }
        (file.as_file_mut().write_all(value))
            .and_then(|()| file.as_file().sync_all())
            .map_err(cannot("write", &path))?;
        path.parent().map(private_fs::create_directories).transpose()?;

        let _lock = self.lock_exclusive(key)?;
        if self.read(key)?.as_ref().map(Record::version) != expected {
            return Ok(false);
        }
        if if_present(file.persist(&path).map_err(|failure| failure.error))
            .map_err(cannot("replace", &path))?
            .is_none()
        {
            let message =
                format!("the new file for {} was erased before it was done", path.display());
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        self.sync(path).map(|()| true)
    }

    fn keys_under(&self, folder: &str) -> Result<Vec<String>> {
        self.check_present(ErrorKind::Damaged)?;
        let (mut keys, mut folders) = (Vec::new(), vec![folder.to_owned()]);
        while let Some(folder) = folders.pop() {
            let path = self.root.join(&folder);
            let entries = if_present(fs::read_dir(&path)).map_err(cannot("list", &path))?;
            for entry in entries.into_iter().flatten() {
                let entry = entry.map_err(cannot("list", &path))?;
                // Other names are what file managers and editors leave behind.
                if let Some(name) = entry.file_name().to_str().filter(|name| is_segment(name)) {
                    let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                    if is_folder { &mut folders } else { &mut keys }
                        .push(format!("{folder}/{name}"));
                }
            }
        }
        Ok(keys)
    }
}

#[async_trait]
impl RecordStore for FileStore {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        self.run(key, |store, key| store.lock_shared(key).and_then(|_lock| store.read(key))).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        let expected = expected.cloned();
        self.run(key, move |store, key| {
            // A put that failed only at its last sync is in place, and must not be made again.
            let is_full = |error: &Error| is_out_of_space(error) && store.unsynced().is_empty();
            store.reserve.lend(key, is_full, || store.replace(key, &value, expected.as_ref()))
        })
        .await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.run(key, |store, key| store.unlink(&store.root.join(key))).await
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        let folder = request.prefix().trim_end_matches('/');
        self.run(folder, Self::keys_under).await.map(Page::from_keys)
    }

    async fn erase_old_values(&self) -> Result<()> {
        let store = self.clone();
        blocking(move || store.erase()).await
    }
}

fn is_out_of_space(error: &Error) -> bool {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    let cause = std::error::Error::source(error).and_then(|it| it.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| matches!(cause.kind(), QuotaExceeded | StorageFull))
}

fn is_segment(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'z' | b'-'))
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Polls, so that a stopped process cannot hold a thread of ours for good.
fn wait_for_lock(
    file: File,
    path: &Path,
    try_lock: fn(&File) -> Result<(), TryLockError>,
) -> Result<File> {
    let start = Instant::now();
    loop {
        match try_lock(&file) {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_TIMEOUT => {
                let pause = Duration::from_micros(100)..Duration::from_millis(10);
                std::thread::sleep((start.elapsed() / 4).clamp(pause.start, pause.end));
            }
            Err(failure) => return Err(cannot("lock", path)(failure.into())),
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn nothing_is_read_until_a_failed_sync_has_been_made_good() {
        let directory = tempfile::tempdir().unwrap();
        let store = FileStore::open(directory.path()).await.unwrap();
        store.sync(directory.path().join("h/a")).unwrap_err();
        assert!(store.get("h/a").await.unwrap_err().to_string().contains("cannot sync"));
        fs::create_dir(directory.path().join("h")).unwrap();
        assert_eq!(store.get("h/a").await.unwrap(), None);
    }
}
