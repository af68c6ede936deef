//! From a URL scheme to a backend.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use infrastate_cty::Value;

use super::engine_config::MemoryConfig;
use super::typed::TypedBackend;
use super::{Backend, BackendConfig, BackendUrl, config_error, hint};
use crate::{ReadOnly, Result, StateStorage};

const READ_ONLY: &str = "read_only";

type Factory = Arc<dyn Fn() -> Box<dyn Backend> + Send + Sync>;

/// The backends that URLs can name.
#[derive(Clone)]
pub struct Registry {
    factories: BTreeMap<String, Factory>,
    /// Schemes, and the cargo features that bring them.
    features: &'static [(&'static str, &'static str)],
}

/// What to [open](Registry::open_with) a URL with.
#[derive(Clone, Default)]
pub struct OpenOptions {
    attributes: BTreeMap<String, Value>,
    read_only: bool,
}

impl OpenOptions {
    /// Nothing beyond the URL.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a config attribute, over any that the URL gives. This keeps a secret out of the URL.
    #[must_use]
    pub fn with_attribute(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }

    /// With `true`, opens read-only whatever the URL says. `false` leaves that to the URL.
    #[must_use]
    pub fn with_read_only(mut self, read_only: bool) -> Self {
        self.read_only = read_only;
        self
    }
}

impl fmt::Debug for OpenOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("OpenOptions"))
            .field("attributes", &self.attributes.keys())
            .field("read_only", &self.read_only)
            .finish()
    }
}

impl Registry {
    /// A registry that knows `memory:`.
    pub fn new() -> Self {
        Self { factories: BTreeMap::new(), features: &[] }.with_config::<MemoryConfig>("memory")
    }

    /// Gives `scheme` to the backends that `factory` makes, in place of any that had it.
    #[must_use]
    pub fn with_backend<B: Backend + 'static>(
        mut self,
        scheme: &str,
        factory: impl Fn() -> B + Send + Sync + 'static,
    ) -> Self {
        self.factories.insert(scheme.to_ascii_lowercase(), Arc::new(move || Box::new(factory())));
        self
    }

    /// Gives `scheme` to the backend whose configuration is `C`.
    #[must_use]
    pub fn with_config<C: BackendConfig>(self, scheme: &str) -> Self {
        self.with_backend(scheme, TypedBackend::<C>::new)
    }

    /// The known schemes, in order.
    pub fn schemes(&self) -> impl Iterator<Item = &str> + Clone {
        self.factories.keys().map(String::as_str)
    }

    /// A new, unconfigured backend for `scheme`. Fails if the scheme is unknown.
    pub fn backend(&self, scheme: &str) -> Result<Box<dyn Backend>> {
        let factory = self.factories.get(&scheme.to_ascii_lowercase()).ok_or_else(|| {
            let known = self.features.iter().find(|(known, _)| known.eq_ignore_ascii_case(scheme));
            if let Some((scheme, feature)) = known {
                return config_error(format!(
                    "the scheme {scheme:?} needs the cargo feature {feature:?}"
                ));
            }
            let hint = hint(scheme, self.schemes());
            config_error(format!(
                "no backend has the scheme {scheme:?}, or its cargo feature is off; {hint}"
            ))
        })?;
        Ok(factory())
    }

    /// Opens the storage at `url`, whose query holds config attributes. The backend may read the
    /// environment variables that it documents.
    ///
    /// Fails with [`ErrorKind::Config`](crate::ErrorKind::Config) if the URL is wrong, or with what
    /// the backend reports when it connects.
    pub async fn open(&self, url: &str) -> Result<Arc<dyn StateStorage>> {
        self.open_with(url, OpenOptions::new()).await
    }

    /// [`open`](Self::open) with `options`.
    #[tracing::instrument(name = "open", level = "debug", skip_all)]
    pub async fn open_with(
        &self,
        url: &str,
        options: OpenOptions,
    ) -> Result<Arc<dyn StateStorage>> {
        let url: BackendUrl = url.parse()?;
        let mut backend = self.backend(url.scheme())?;
        let schema = backend.config_schema();
        url.check_secrets_are_whole(&schema)?;
        let mut config = url.config(&backend.url_attributes(&url)?)?;
        config.extend(options.attributes);
        if options.read_only {
            config.insert(READ_ONLY.to_owned(), true.into());
        }

        // A backend that knows nothing of read-only is wrapped instead.
        let mut needs_wrapping = false;
        if schema.attribute(READ_ONLY).is_none()
            && let Some(value) = config.remove(READ_ONLY)
        {
            let value = value.convert(&infrastate_cty::Type::Bool).ok().and_then(|v| v.as_bool());
            needs_wrapping = value.ok_or_else(|| config_error("read_only is true or false"))?;
        }
        backend.configure(Value::object(config)).await?;
        let storage = backend.state_storage()?;
        Ok(if needs_wrapping { Arc::new(ReadOnly::new(storage)) } else { storage })
    }

    /// Pairs of a scheme and the cargo feature that brings it. Opening such a scheme without its
    /// backend gives an error that names the feature.
    #[must_use]
    pub fn with_feature_hints(self, features: &'static [(&'static str, &'static str)]) -> Self {
        Self { features, ..self }
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Registry").field("schemes", &self.factories.keys()).finish()
    }
}
