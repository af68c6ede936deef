//! A backend made from a config struct.

use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use infrastate_cty::Value;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Backend, BackendUrl, ConfigSchema, config_error, no_url_attributes};
use crate::{Limits, ReadOnly, Result, StateStorage};

/// A struct whose fields are a backend's config attributes.
///
/// [`Registry::with_config`](super::Registry::with_config) makes a [`Backend`] of it, and adds the
/// attributes `read_only`, `max_document_size` and `max_lock_size`.
#[async_trait]
pub trait BackendConfig: DeserializeOwned + JsonSchema + Send + 'static {
    /// As [`Backend::url_attributes`].
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        no_url_attributes(url)
    }

    /// Connects. In a read-only `context` it must create and change nothing.
    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>>;
}

/// How a [`BackendConfig`] is asked to open: what the attributes that every backend takes come to.
#[derive(Clone, Debug, Default)]
pub struct OpenContext {
    read_only: bool,
    limits: Limits,
}

impl OpenContext {
    /// Whether the storage will only be read.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// The size limits to keep.
    pub fn limits(&self) -> Limits {
        self.limits
    }
}

#[derive(Deserialize, JsonSchema)]
struct CommonAttributes {
    /// Refuse every change, and create nothing.
    #[serde(default)]
    read_only: bool,
    /// The most bytes in a document, also after decompression. 512 MiB by default.
    max_document_size: Option<u64>,
    /// The most bytes in a lock document. 64 KiB by default.
    max_lock_size: Option<u64>,
}

impl CommonAttributes {
    fn into_context(self) -> OpenContext {
        let usual = Limits::new();
        let limits = usual
            .with_document_size(self.max_document_size.unwrap_or(usual.document_size()))
            .with_lock_size(self.max_lock_size.unwrap_or(usual.lock_size()));
        OpenContext { read_only: self.read_only, limits }
    }
}

/// The [`Backend`] whose configuration is the struct `C`.
pub(super) struct TypedBackend<C> {
    storage: Option<Arc<dyn StateStorage>>,
    config: PhantomData<fn() -> C>,
}

impl<C: BackendConfig> TypedBackend<C> {
    pub(super) fn new() -> Self {
        Self { storage: None, config: PhantomData }
    }
}

#[async_trait]
impl<C: BackendConfig> Backend for TypedBackend<C> {
    fn config_schema(&self) -> ConfigSchema {
        ConfigSchema::of::<CommonAttributes>().merge(ConfigSchema::of::<C>())
    }

    fn url_attributes(&self, url: &BackendUrl) -> Result<Vec<(String, String)>> {
        C::url_attributes(url)
    }

    async fn configure(&mut self, config: Value) -> Result<()> {
        let config = self.config_schema().check(&config)?;
        let context = read_own_attributes::<CommonAttributes>(&config)?.into_context();
        let storage = read_own_attributes::<C>(&config)?.open(&context).await?;
        self.storage =
            Some(if context.read_only { Arc::new(ReadOnly::new(storage)) } else { storage });
        Ok(())
    }

    fn state_storage(&self) -> Result<Arc<dyn StateStorage>> {
        self.storage.clone().ok_or_else(|| config_error("the backend has not been configured"))
    }
}

/// Reads the configuration `T` from `url` as a [`Registry`](super::Registry) would, for a backend's
/// own constructor.
///
/// Each parameter of the query sets the field of that name. `location` turns what comes before the
/// query into further fields, and is usually your [`BackendConfig::url_attributes`]. Fails with
/// [`Config`](crate::ErrorKind::Config) if a field is unknown, missing or of the wrong type.
///
/// ```
/// use infrastate_storage::backend::{BackendUrl, config_from_url};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Config {
///     path: String,
///     retries: u32,
/// }
///
/// let path = |url: &BackendUrl| Ok(Vec::from_iter(url.path()?.map(|it| ("path".into(), it))));
/// let config: Config = config_from_url("mine://some/where?retries=3", path)?;
/// assert_eq!((config.path.as_str(), config.retries), ("some/where", 3));
/// # Ok::<(), infrastate_storage::Error>(())
/// ```
pub fn config_from_url<T: DeserializeOwned + JsonSchema>(
    url: &str,
    location: impl FnOnce(&BackendUrl) -> Result<Vec<(String, String)>>,
) -> Result<T> {
    let url: BackendUrl = url.parse()?;
    let config = Value::object(url.config(&location(&url)?)?);
    read_own_attributes(&ConfigSchema::of::<T>().check(&config)?)
}

/// Leaves out the attributes of others, which a struct that denies unknown fields would refuse.
fn read_own_attributes<T: DeserializeOwned + JsonSchema>(config: &Value) -> Result<T> {
    let schema = ConfigSchema::of::<T>();
    let own = config.entries().filter(|(name, _)| schema.attribute(name).is_some());
    Value::object(own.map(|(name, value)| (name, value.clone())))
        .deserialize_into()
        .map_err(|cause| config_error("the configuration is wrong").with_source(cause))
}
