//! A whole backend: records as files in one flat folder, which Unix processes can share. The engine
//! adds locks, history and sealing, and the conformance kit checks the result.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use infrastate::storage::backend::{BackendConfig, EngineConfig, OpenContext};
use infrastate::storage::conformance::{StorageKit, StoreKit};
use infrastate::storage::record::{Page, PageRequest, Record, RecordStore};
use infrastate::storage::{Bytes, Error, Result, StateStorage, Version, async_trait};

#[derive(Debug)]
struct Folder(PathBuf);

impl Folder {
    /// Runs `work` on the folder and the file for `key`, off the executor and under a file lock.
    async fn locked<T: Send + 'static, F>(&self, key: &str, work: F) -> Result<T>
    where
        F: FnOnce(&Path, &Path) -> io::Result<T> + Send + 'static,
    {
        let (folder, file) = (self.0.clone(), self.0.join(key.replace('/', "_")));
        let task = tokio::task::spawn_blocking(move || {
            let lock = File::open(&folder)?;
            lock.lock().and_then(|()| work(&folder, &file))
        });
        let result = task.await.map_err(io::Error::from).flatten();
        result.map_err(|cause| Error::io(format!("cannot use {}", self.0.display()), cause))
    }
}

fn read(file: &Path) -> io::Result<Option<Record>> {
    let value = file.try_exists()?.then(|| fs::read(file)).transpose()?.map(Bytes::from);
    Ok(value.map(|value| Record::new(value.clone(), Version::of_content(&value))))
}

#[async_trait]
impl RecordStore for Folder {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        self.locked(key, |_, file| read(file)).await
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        let expected = expected.cloned();
        self.locked(key, move |folder, file| {
            if read(file)?.as_ref().map(Record::version) != expected.as_ref() {
                return Ok(false);
            }
            let mut new = tempfile::NamedTempFile::new_in(folder)?;
            new.write_all(&value).and_then(|()| new.as_file().sync_all())?;
            new.persist(file)?;
            File::open(folder)?.sync_all().map(|()| true)
        })
        .await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.locked(key, |_, file| if file.exists() { fs::remove_file(file) } else { Ok(()) }).await
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        let files: Vec<_> = self.locked("", |folder, _| fs::read_dir(folder)?.collect()).await?;
        let keys = files.iter().map(|file| file.file_name().to_string_lossy().replace('_', "/"));
        Ok(Page::from_keys(keys.filter(|key| key.starts_with(request.prefix()))))
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Config {
    /// A folder that exists.
    path: PathBuf,
    #[serde(flatten)]
    engine: EngineConfig,
}

#[async_trait]
impl BackendConfig for Config {
    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        self.engine.open(context, async { Ok(Folder(self.path)) }).await
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let registry = infrastate::registry().with_config::<Config>("folder");
    let storage = registry.open(&format!("folder:?path={}", folder.path().display())).await?;
    let records = StoreKit::new(Folder(folder.path().into())).run().await;
    let states = StorageKit::new(storage).run().await;
    println!("{records}\n\n{states}");
    if records.is_success() && states.is_success() { Ok(()) } else { Err("a case failed".into()) }
}

#[test]
fn passes_the_kit() {
    main().unwrap();
}
