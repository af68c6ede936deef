//! The runner that only reads the outputs of a state that someone else manages.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use infrastate_cty::Value;
use infrastate_model::{StateQuery, StateSummary};
use infrastate_storage::backend::{BackendUrl, OpenOptions, Registry};
use infrastate_storage::internal::url_config;
use infrastate_storage::internal::{blocking, compute};
use infrastate_storage::{self as storage, Bytes, Key, Limits, StateStorage, StateStorageExt};
use serde::Deserialize;

use crate::operation::scoped;
use crate::{Completion, Definition, Error, Request, Result, Runner, Setting, Unit};

/// The attributes of backends that hold a path, which a project gives from its own directory.
const PATH_ATTRIBUTES: [&str; 3] = ["keyring_file", "path", "root"];

/// The runner `state`: its units deploy nothing, and have the outputs of someone else's state.
///
/// The setting is the path of a state file, or `{project, stack}` with an optional `backend` URL,
/// `tenant` and `cluster`. Without a `backend` it reads the operation's own, within the
/// operation's tenant if it has one. The unit's arguments are the backend's config attributes. It
/// never writes, locks or removes that state.
#[derive(Clone, Debug)]
pub struct StateReader {
    registry: Registry,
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
        Self { registry }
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

    fn attributes(&self, url: &str) -> storage::Result<Vec<(String, Value, bool)>> {
        let url: BackendUrl = url.parse()?;
        let backend = self.registry.backend(url.scheme())?;
        let schema = backend.config_schema();
        let attributes = url_config(&url, &backend.url_attributes(&url)?)?.into_iter();
        let described = attributes.map(|(name, value)| {
            let is_secret = schema.attribute(&name).is_some_and(|known| known.is_secret());
            (name, value, is_secret)
        });
        Ok(described.collect())
    }

    /// The URL is stored with the unit, so it may hold no credential.
    fn check_backend(&self, setting: &Setting, url: &str) {
        let attributes = self.attributes(url).map_err(|error| setting.fault(error));
        for (name, ..) in attributes.into_iter().flatten().filter(|(.., is_secret)| *is_secret) {
            setting.fault(format_args!(
                "the URL holds a secret; give it as args: {{{name}: {{secret: {{env: VARIABLE}}}}}}"
            ));
        }
    }

    async fn open(&self, url: &str, request: &Request) -> Result<Arc<dyn StateStorage>> {
        let paths = self.attributes(url)?.into_iter().filter_map(|(name, value, _)| {
            let path = value.as_str().filter(|_| PATH_ATTRIBUTES.contains(&name.as_str()))?;
            Some((name, request.directory().join(path).to_str()?.into()))
        });
        let options = (paths.chain(request.args().clone()))
            .fold(OpenOptions::new(), |options, (name, value)| options.with_attribute(name, value));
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
        let skim = move || Ok(StateSummary::from_bytes(&bytes));
        let summary = compute(u64::MAX, skim).await??;
        Ok(Completion::new().with_outputs(summary.outputs().to_map()))
    }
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
        if backend.is_none() && unit.args().next().is_some() {
            unit.settings().place(&["args"]).fault("they configure a backend, and none is named");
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
        self.read(request).await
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
