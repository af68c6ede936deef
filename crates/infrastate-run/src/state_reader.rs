//! The runner that only reads the outputs of a state that someone else manages.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use infrastate_cty::Value;
use infrastate_model::{StateQuery, StateSummary};
use infrastate_storage::backend::{Registry, Secret};
use infrastate_storage::encryption::Encryption;
use infrastate_storage::task::{blocking, compute};
use infrastate_storage::{self as storage, Bytes, Key, Limits, StateStorage, StateStorageExt};
use serde::Deserialize;

use crate::operation::scoped;
use crate::shown_outputs;
use crate::{
    Completion, Definition, Error, Request, Result, Runner, Setting, Template, Unit, backend_url,
};

/// The argument that opens an encrypted state. All others configure the backend.
const PASSPHRASE: &str = "passphrase";

/// The runner `state`: its units deploy nothing, and have the outputs of someone else's state.
///
/// The setting is the path of a state file, or `{project, stack}` with an optional `backend` URL,
/// `tenant` and `cluster`. Without a `backend` it reads the operation's own, within the
/// operation's tenant if it has one. The unit's arguments are the backend's config attributes. It
/// never writes, locks or removes that state. With [`with_directories`](Self::with_directories), the
/// setting can also be the path of a working directory, or `{dir, workspace}`.
///
/// With the feature `decrypt` it opens a state that OpenTofu encrypted with a passphrase, which is
/// the unit's argument `passphrase`, or else the [runner's own](Self::with_passphrase). With the
/// feature `pulumi` it reads a Pulumi checkpoint, whose secrets the same passphrases open.
#[derive(Clone, Debug)]
pub struct StateReader {
    registry: Registry,
    /// It remembers the keys that it has derived.
    own_keys: Encryption,
    other_keys: Encryption,
    directories: Option<Directories>,
}

/// A directory's storage, the key of its state there, and what opens that state.
type Opened = (Arc<dyn StateStorage>, Key, Encryption);

type Opener =
    dyn Fn(PathBuf, Option<String>) -> BoxFuture<'static, storage::Result<Opened>> + Send + Sync;

#[derive(Clone)]
struct Directories(Arc<Opener>);

impl fmt::Debug for Directories {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Directories").finish_non_exhaustive()
    }
}

#[derive(Deserialize)]
struct Checkout {
    dir: String,
    workspace: Option<String>,
}

#[derive(Deserialize)]
struct Location {
    backend: Option<String>,
    project: String,
    stack: String,
    tenant: Option<String>,
    cluster: Option<String>,
}

impl Location {
    fn query(&self) -> Result<StateQuery> {
        scoped(&self.project, &self.stack, self.tenant.as_deref(), self.cluster.as_deref())
    }

    /// The operation's storage reaches every tenant, and a project that runs for one may not.
    fn keep_within(&mut self, own: &str) -> Result<()> {
        let named = self.tenant.get_or_insert_with(|| own.to_owned());
        if named.as_str() == own {
            return Ok(());
        }
        Err(Error::failed(format_args!(
            "it runs for the tenant {own:?}, and needs a `backend` to read a state of {named:?}"
        )))
    }
}

impl StateReader {
    pub(crate) const NAME: &str = "state";

    /// One that opens the backends of `registry`.
    pub fn new(registry: Registry) -> Self {
        let (own_keys, other_keys) = (passphrase_keys(None), Encryption::default());
        Self { registry, own_keys, other_keys, directories: None }
    }

    /// Lets units name a working directory. `open` is given its path and the workspace that the unit
    /// names, and returns what `open` and `encryption` of the backends' module `directory` do.
    ///
    /// A project can then run the commands that such a directory's `encryption` block names.
    #[must_use]
    pub fn with_directories<F>(
        mut self,
        open: impl Fn(PathBuf, Option<String>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = storage::Result<(Arc<dyn StateStorage>, Key, Encryption)>>
            + Send
            + 'static,
    {
        let boxed: Arc<Opener> = Arc::new(move |path, workspace| Box::pin(open(path, workspace)));
        self.directories = Some(Directories(boxed));
        self
    }

    /// Sets the passphrase of encrypted states, for the units that give none of their own. Every
    /// project that has this runner can then read the outputs of those states.
    #[must_use]
    pub fn with_passphrase(mut self, passphrase: Secret) -> Self {
        self.own_keys = passphrase_keys(Some(passphrase));
        self
    }

    /// Sets keys to try after the passphrase, such as those of `Encryption::from_pulumi_env`. Every
    /// project that has this runner can then read what they open.
    #[must_use]
    pub fn with_encryption(mut self, encryption: Encryption) -> Self {
        self.other_keys = encryption;
        self
    }

    /// A unit that reads the state at `query` in the backend at `url`, or in the operation's own.
    pub fn unit(name: impl Into<String>, url: Option<&str>, query: &StateQuery) -> Unit {
        let location = Value::object([
            ("backend", url),
            ("project", Some(query.project())),
            ("stack", Some(query.stack())),
            ("tenant", query.tenant()),
            ("cluster", query.cluster()),
        ]);
        Unit::new(name, Self::NAME).with_setting(Self::NAME, location)
    }

    /// The URL is stored with the unit, so it may hold no credential.
    fn check_backend(&self, setting: &Setting, url: &str) {
        let secrets =
            backend_url::secrets(&self.registry, url).map_err(|error| setting.fault(error));
        for name in secrets.into_iter().flatten() {
            setting.fault(format_args!(
                "the URL holds a secret; give it as args: {{{name}: {{secret: {{env: VARIABLE}}}}}}"
            ));
        }
    }

    async fn open(&self, url: &str, request: &Request) -> Result<Arc<dyn StateStorage>> {
        let options = backend_url::from_directory(&self.registry, url, request.directory())?;
        let attributes = request.args().iter().filter(|(name, _)| *name != PASSPHRASE);
        let options =
            attributes.fold(options, |options, (name, value)| options.with_attribute(name, value));
        Ok(self.registry.open_with(url, options.with_read_only(true)).await?)
    }

    async fn load(&self, request: &Request) -> Result<Loaded> {
        let config = request.config();
        let (storage, key, encryption) = if let Some(path) = config.as_str() {
            let (path, limits) = (request.directory().join(path), request.storage().limits());
            let file = path.clone();
            let read = move || (!file.is_dir()).then(|| read_file(&file, limits)).transpose();
            match blocking(read).await? {
                Some(bytes) => return Ok(Loaded::State(bytes, Encryption::default())),
                None => self.open_directory(path, None).await?,
            }
        } else if config.get("dir").is_some() {
            let Checkout { dir, workspace } = config.deserialize_into()?;
            self.open_directory(request.directory().join(dir), workspace).await?
        } else {
            self.open_location(config.deserialize_into()?, request).await?
        };
        let missing = || Error::failed(format_args!("there is no {key}"));
        match storage.get(&key).await {
            Err(refusal) if refusal.kind() == storage::ErrorKind::PermissionDenied => {
                shown_outputs::read(&*storage, &key, request, refusal).await.map(Loaded::Outputs)
            }
            found => Ok(Loaded::State(found?.ok_or_else(missing)?.into_bytes(), encryption)),
        }
    }

    async fn open_directory(&self, path: PathBuf, workspace: Option<String>) -> Result<Opened> {
        let Some(Directories(open)) = &self.directories else {
            let path = path.display();
            return Err(Error::failed(format_args!(
                "this runner opens no directory, such as {path}"
            )));
        };
        Ok(open(path, workspace).await?)
    }

    async fn open_location(&self, mut location: Location, request: &Request) -> Result<Opened> {
        if let (None, Some(own)) = (&location.backend, request.state_key().query().tenant()) {
            location.keep_within(own)?;
        }
        let key = Key::state(location.query()?);
        let storage = match &location.backend {
            Some(url) => self.open(url, request).await?,
            None => Arc::clone(request.storage()),
        };
        let key = if location.backend.is_some() { storage.complete_key(&key)? } else { key };
        Ok((storage, key, Encryption::default()))
    }

    async fn read(&self, request: &Request) -> Result<Completion> {
        let keys = match request.args().get(PASSPHRASE) {
            Some(given) => {
                let not_text = || Error::failed("its passphrase must be text; put it in quotes");
                passphrase_keys(Some(Secret::new(given.as_str().ok_or_else(not_text)?)))
            }
            None => self.own_keys.clone(),
        };
        let outputs = until_cancelled(request, async {
            let (bytes, encryption) = match self.load(request).await? {
                Loaded::State(bytes, encryption) => (bytes, encryption),
                Loaded::Outputs(outputs) => return Ok(outputs.to_map()),
            };
            let encryption = encryption.or(keys).or(self.other_keys.clone());
            // A clear state is read only once.
            if let Ok(summary) = summarize(bytes.clone()).await {
                return Ok(encryption.check_clear().await.map(|()| summary.outputs().to_map())?);
            }
            #[cfg(feature = "pulumi")]
            if let Some(outputs) = crate::stack_outputs::read(request, &bytes, &encryption).await? {
                return Ok(outputs);
            }
            Ok(summarize(encryption.open(bytes).await?.into_bytes()).await?.outputs().to_map())
        });
        Ok(Completion::new().with_outputs(outputs.await?))
    }
}

enum Loaded {
    /// The stored bytes, and the keys that their directory has for them.
    State(Bytes, Encryption),
    Outputs(infrastate_model::tofu::Outputs),
}

async fn until_cancelled<T>(request: &Request, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        result = work => result,
        () = request.cancellation().cancelled() => Err(Error::cancelled()),
    }
}

async fn summarize(bytes: Bytes) -> Result<StateSummary> {
    Ok(compute(bytes.len() as u64, move || Ok(StateSummary::from_bytes(bytes))).await??)
}

#[cfg(feature = "decrypt")]
fn passphrase_keys(passphrase: Option<Secret>) -> Encryption {
    passphrase.map(|it| Encryption::passphrase(it.expose())).unwrap_or_default().with_advice(
        "give its passphrase as args: {passphrase: {secret: {env: VARIABLE}}}, or on the command \
         line in $INFRASTATE_PASSPHRASE",
    )
}

#[cfg(not(feature = "decrypt"))]
fn passphrase_keys(_: Option<Secret>) -> Encryption {
    Encryption::default().with_advice("a passphrase needs the cargo feature `decrypt`")
}

fn read_file(file: &Path, limits: Limits) -> storage::Result<Bytes> {
    let mut bytes = Vec::new();
    let most = limits.document_size().saturating_add(1);
    std::fs::File::open(file)
        .and_then(|opened| opened.take(most).read_to_end(&mut bytes))
        .map_err(|cause| storage::Error::io(format!("cannot read {}", file.display()), cause))?;
    limits.check_document_size(bytes.len() as u64)?;
    let bytes = Bytes::from(bytes);
    #[cfg(feature = "pulumi")]
    let bytes = infrastate_model::pulumi::decompress(bytes, limits.document_size())?;
    Ok(bytes)
}

#[async_trait]
impl Runner for StateReader {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn configure(&self, unit: &Definition<'_>) -> Value {
        let Some(setting) = unit.settings().require(Self::NAME) else { return Value::null() };
        let setting = setting.as_written();
        let backend = setting.get("backend");
        if setting.get("dir").is_some() {
            setting.allow_only(&["dir", "workspace"]);
            setting.read::<Checkout>();
        } else if setting.value().as_entries().is_some() {
            setting.allow_only(&["backend", "project", "stack", "tenant", "cluster"]);
            if let Some(location) = setting.read::<Location>() {
                let _ = location.query().map_err(|error| setting.fault(error));
                let url = backend.iter().zip(&location.backend);
                url.for_each(|(backend, url)| self.check_backend(backend, url));
            }
        } else if setting.value().as_str().is_none_or(|file| file.contains("://")) {
            setting.fault("it is the path of a state file, or {backend: URL, project, stack}");
        }
        if backend.is_none() && unit.args().any(|name| name != PASSPHRASE) {
            unit.settings().place(&["args"]).fault("they configure a backend, and none is named");
        }
        if Template::parse(setting.value()).is_ok_and(|text| !text.references().is_empty()) {
            setting.fault("only a reference to the environment is evaluated here");
        }
        setting.value().clone()
    }

    async fn fingerprint(&self, request: &Request) -> Result<String> {
        let bytes = match until_cancelled(request, self.load(request)).await? {
            Loaded::State(bytes, _) => bytes,
            Loaded::Outputs(outputs) => outputs.to_json().into(),
        };
        Ok(compute(bytes.len() as u64, move || Ok(blake3::hash(&bytes).to_string())).await?)
    }

    async fn update(&self, request: &Request) -> Result<Completion> {
        self.read(request).await
    }

    async fn preview(&self, request: &Request) -> Result<Completion> {
        // It deploys nothing, so it is known to change nothing.
        Ok(self.read(request).await?.with_changes([]))
    }

    async fn refresh(&self, request: &Request) -> Result<Completion> {
        self.read(request).await
    }

    async fn destroy(&self, _: &Request) -> Result<()> {
        Ok(())
    }

    /// The state that it reads may be at the unit's own key.
    async fn delete_state(&self, _: &Request) -> Result<()> {
        Ok(())
    }
}
