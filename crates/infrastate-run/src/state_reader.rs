//! The runner that only reads the outputs of a state that someone else manages.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use infrastate_cty::Value;
use infrastate_model::{StateFormat, StateHeader, StateQuery, StateSummary};
use infrastate_storage::backend::{Registry, Secret};
use infrastate_storage::task::{blocking, compute};
use infrastate_storage::{self as storage, Bytes, Key, Limits, StateStorage, StateStorageExt};
use serde::Deserialize;

use crate::operation::scoped;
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
/// never writes, locks or removes that state.
///
/// With the feature `decrypt` it opens a state that OpenTofu encrypted with a passphrase, which is
/// the unit's argument `passphrase`, or else the [runner's own](Self::with_passphrase).
#[derive(Clone, Debug)]
pub struct StateReader {
    registry: Registry,
    passphrase: Option<Secret>,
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
        Self { registry, passphrase: None }
    }

    /// Sets the passphrase of encrypted states, for the units that give none of their own. Every
    /// project that has this runner can then read the outputs of those states.
    #[must_use]
    pub fn with_passphrase(mut self, passphrase: Secret) -> Self {
        self.passphrase = Some(passphrase);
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

    async fn bytes(&self, request: &Request) -> Result<Bytes> {
        if let Some(file) = request.config().as_str() {
            let (file, limits) = (request.directory().join(file), request.storage().limits());
            return Ok(blocking(move || read_file(&file, limits)).await?);
        }
        let mut location: Location = request.config().deserialize_into()?;
        if let (None, Some(own)) = (&location.backend, request.state_key().query().tenant()) {
            location.keep_within(own)?;
        }
        let key = Key::state(location.query()?);
        let read = async {
            let storage = match &location.backend {
                Some(url) => self.open(url, request).await?,
                None => Arc::clone(request.storage()),
            };
            let missing = || Error::failed(format_args!("there is no {key}"));
            Ok(storage.get(&key).await?.ok_or_else(missing)?.into_bytes())
        };
        tokio::select! {
            bytes = read => bytes,
            () = request.cancellation().cancelled() => Err(Error::cancelled()),
        }
    }

    async fn read(&self, request: &Request) -> Result<Completion> {
        let bytes = self.bytes(request).await?;
        let passphrase = match request.args().get(PASSPHRASE) {
            Some(given) => {
                let not_text = || Error::failed("its passphrase must be text; put it in quotes");
                Some(Secret::new(given.as_str().ok_or_else(not_text)?))
            }
            None => self.passphrase.clone(),
        };
        let summary = compute(u64::MAX, move || Ok(summarize(bytes, passphrase))).await??;
        Ok(Completion::new().with_outputs(summary.outputs().to_map()))
    }
}

fn summarize(bytes: Bytes, passphrase: Option<Secret>) -> Result<StateSummary> {
    StateSummary::from_bytes(&bytes).or_else(|error| {
        if !StateHeader::from_bytes(&bytes).is_ok_and(|it| it.format() == StateFormat::Encrypted) {
            return Err(error.into());
        }
        let passphrase = passphrase.ok_or_else(|| {
            Error::failed(
                "the state is encrypted by OpenTofu; give its passphrase as \
                 args: {passphrase: {secret: {env: VARIABLE}}}, or on the command line in \
                 $INFRASTATE_PASSPHRASE",
            )
        })?;
        Ok(StateSummary::from_bytes(decrypt(bytes, &passphrase)?)?)
    })
}

#[cfg(feature = "decrypt")]
fn decrypt(bytes: Bytes, passphrase: &Secret) -> Result<Bytes> {
    use infrastate_model::StateDocument;
    match StateDocument::from_bytes(bytes.clone())? {
        StateDocument::Encrypted(state) => Ok(state.decrypt(passphrase.expose())?),
        _ => Ok(bytes),
    }
}

#[cfg(not(feature = "decrypt"))]
fn decrypt(_: Bytes, _: &Secret) -> Result<Bytes> {
    let message = "the state is encrypted, and opening it needs the cargo feature `decrypt`";
    Err(Error::new(crate::ErrorKind::Unsupported, message))
}

fn read_file(file: &Path, limits: Limits) -> storage::Result<Bytes> {
    let mut bytes = Vec::new();
    let most = limits.document_size().saturating_add(1);
    std::fs::File::open(file)
        .and_then(|opened| opened.take(most).read_to_end(&mut bytes))
        .map_err(|cause| storage::Error::io(format!("cannot read {}", file.display()), cause))?;
    limits.check_document_size(bytes.len() as u64)?;
    Ok(bytes.into())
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
        if setting.value().as_entries().is_some() {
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
        let bytes = self.bytes(request).await?;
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
