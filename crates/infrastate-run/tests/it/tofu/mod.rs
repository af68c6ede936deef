//! The tofu runner and its driver.
#![cfg(unix)]

mod driver;
mod runner;
mod sources;
mod stopping;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use infrastate_cty::Value;
use infrastate_model::{StateDocument, StateQuery};
use infrastate_run::tofu::Client;
use infrastate_run::tofu::driver::{Driver, Job, Mode};
use infrastate_run::{Request, Result};
use infrastate_storage::{Engine, Key, MemoryStore, StateStorage, StateStorageExt};
use infrastate_test_support::tofu::mirror_config;
use tempfile::TempDir;

/// Makes a test for each client of an async function that takes the client's name.
macro_rules! with_both {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test]
            #[ignore = "needs tofu"]
            async fn tofu() {
                super::$name("tofu").await;
            }

            #[tokio::test]
            #[ignore = "needs terraform"]
            async fn terraform() {
                super::$name("terraform").await;
            }
        }
    )*};
}
use with_both;

/// A source tree whose root module is `app`, a storage, and a client that has a home of its own.
struct Site {
    directory: TempDir,
    storage: Arc<dyn StateStorage>,
    client: Client,
    said: Arc<Mutex<String>>,
}

impl Site {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let client = Client::new([
            ("PATH", std::env::var_os("PATH").unwrap()),
            ("HOME", directory.path().join("home").into()),
        ]);
        let storage = Arc::new(Engine::new(MemoryStore::new()));
        Self { directory, storage, client, said: Arc::default() }
    }

    fn with_program(program: &str) -> Self {
        let mut site = Self::new();
        fs::write(site.path("cli.tfrc"), mirror_config()).unwrap();
        let client = site.client.clone().with_env("TF_CLI_CONFIG_FILE", site.path("cli.tfrc"));
        site.client = client.with_program(program);
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Writes a file of the source tree. `@SITE` stands for the directory above that.
    fn write(&self, name: &str, text: &str) -> &Self {
        let path = self.path("source").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("@SITE", self.directory.path().to_str().unwrap())).unwrap();
        self
    }

    fn job(&self) -> Job {
        let (said, module) = (self.said.clone(), self.path("source/app"));
        Job::new(self.client.clone(), module, self.storage.clone(), key("app"))
            .with_listener(move |message| *said.lock().unwrap() += &format!("{message:?}\n"))
    }

    async fn driver<const N: usize>(&self, variables: [(&str, Value); N]) -> Driver {
        let mut driver = Driver::init(self.job()).await.unwrap();
        driver
            .set_variables(variables.map(|(name, value)| (name.to_owned(), value)).into())
            .unwrap();
        driver
    }

    fn request(&self) -> Request {
        Request::new(self.storage.clone(), key("app").query().clone())
            .with_directory(self.path("source"))
            .with_config(Value::object([("module", "app")]))
    }

    fn said(&self) -> String {
        self.said.lock().unwrap().clone()
    }

    async fn resources(&self) -> Vec<String> {
        let Some(state) = self.storage.get(&key("app")).await.unwrap() else { return Vec::new() };
        StateDocument::from_bytes(state.into_bytes()).unwrap().resource_names().unwrap()
    }

    async fn is_locked(&self) -> bool {
        self.storage.holder(&key("app")).await.unwrap().is_some()
    }

    /// The files below the client's `directory`, without the empty ones that are only locked.
    fn kept(&self, directory: &str) -> Vec<PathBuf> {
        let all = files(&self.path("home/.local/state/infrastate/tofu").join(directory));
        all.into_iter().filter(|(_, bytes)| !bytes.is_empty()).map(|(path, _)| path).collect()
    }

    /// The files of runs, apart from what `init` installed.
    fn left_over(&self) -> Vec<PathBuf> {
        let all = self.kept("runs").into_iter();
        all.filter(|path| !path.iter().any(|part| part == "data")).collect()
    }

    async fn wait_for(&self, name: &str) {
        until(async || self.path(name).exists()).await;
    }
}

fn key(stack: &str) -> Key {
    Key::state(StateQuery::new("shop", stack).unwrap())
}

async fn apply(driver: &mut Driver) -> Result<()> {
    let saved = driver.plan(Mode::Normal).await?;
    driver.apply_saved(&saved).await
}

fn files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            all.extend(files(&entry.path()));
        } else {
            all.insert(entry.path(), fs::read(entry.path()).unwrap_or_default());
        }
    }
    all
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !holds().await {
        assert!(start.elapsed() < Duration::from_secs(90), "it never happened");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
