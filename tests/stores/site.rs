//! A store in a temporary directory, and what its users need beside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use infrastate::StateStorage;
use infrastate::run::tofu::Client;
use infrastate::storage::backend::OpenOptions;
use tempfile::TempDir;

pub(crate) type Storage = Arc<dyn StateStorage>;

/// A key is 32 times one of these bytes.
#[cfg_attr(not(unix), allow(dead_code))]
pub(crate) const RETIRED_KEY: &str = "01";
pub(crate) const OLDER_KEY: &str = "02";
pub(crate) const NEWEST_KEY: &str = "03";

#[derive(Clone, Copy)]
pub(crate) struct Store {
    pub(crate) scheme: &'static str,
    pub(crate) name: &'static str,
    pub(crate) is_sealed: bool,
}

pub(crate) struct Site {
    store: Store,
    directory: TempDir,
}

impl Site {
    pub(crate) fn new(store: Store) -> Self {
        Self { store, directory: TempDir::new().unwrap() }
    }

    pub(crate) fn copy_of(store: Store, directory: &Path) -> Self {
        let site = Self::new(store);
        copy(&directory.join(store.name), &site.path(store.name));
        site
    }

    #[cfg(unix)]
    pub(crate) fn copy_to(&self, directory: &Path) {
        copy(&self.path(self.store.name), &directory.join(self.store.name));
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// A plain store takes no notice of `keys`.
    pub(crate) async fn open(&self, keys: &[&str]) -> Storage {
        self.open_with(keys, OpenOptions::new()).await
    }

    pub(crate) async fn open_read_only(&self, keys: &[&str]) -> Storage {
        self.open_with(keys, OpenOptions::new().with_read_only(true)).await
    }

    async fn open_with(&self, keys: &[&str], options: OpenOptions) -> Storage {
        let Store { scheme, name, is_sealed } = self.store;
        let mut options = options.with_attribute("path", self.path(name).to_str().unwrap());
        if is_sealed {
            let keys: Vec<String> = keys.iter().map(|byte| byte.repeat(32)).collect();
            options = options.with_attribute("keyring", keys.join(","));
        }
        infrastate::registry().open_with(&format!("{scheme}:"), options).await.unwrap()
    }

    /// The records themselves, without the engine.
    #[cfg(unix)]
    pub(crate) async fn records(&self) -> Box<dyn infrastate::storage::record::RecordStore> {
        use infrastate::backends::{file::FileStore, sqlite::SqliteStore};

        let path = self.path(self.store.name);
        match self.store.scheme {
            "sqlite" => Box::new(SqliteStore::open(path).await.unwrap()),
            _ => Box::new(FileStore::open(path).await.unwrap()),
        }
    }

    /// A shell script in place of tofu, with none of the user's variables.
    pub(crate) fn client(&self) -> Client {
        Client::new(std::env::vars_os().filter(|(name, _)| name == "PATH"))
            .with_program(
                Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("../crates/infrastate-instances/tests/it/fake-tofu.sh"),
            )
            .with_directory(self.path("tofu"))
            .with_env("SITE", self.directory.path())
    }
}

/// Waits for background tasks to let go, since only the last handle moves SQLite's journal into
/// the database.
#[cfg(unix)]
pub(crate) async fn close(storage: Storage) {
    let others_are_gone = async {
        while Arc::strong_count(&storage) > 1 {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), others_are_gone).await.unwrap();
}

/// Copies records only: no folder of locks or unfinished files, and no permissions.
fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        return fs::write(to, fs::read(from).unwrap()).unwrap();
    }
    for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()) {
        if !name.to_str().unwrap().starts_with('_') {
            copy(&from.join(&name), &to.join(&name));
        }
    }
}
