//! Opening a storage from a URL or a configuration.
//!
//! A [`Backend`] turns a configuration into a [`StateStorage`], and a [`Registry`] finds the backend
//! for a URL. The short way to write one is a struct that implements [`BackendConfig`]:
//!
//! ```
//! use std::sync::Arc;
//!
//! use infrastate_storage::backend::{BackendConfig, EngineConfig, OpenContext, Registry};
//! use infrastate_storage::{MemoryStore, Result, StateStorage, async_trait};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Config {
//!     /// Which shard to use.
//!     shard: u8,
//!     #[serde(flatten)]
//!     engine: EngineConfig,
//! }
//!
//! #[async_trait]
//! impl BackendConfig for Config {
//!     async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
//!         self.engine.open(context, async { Ok(MemoryStore::new()) }).await
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<()> {
//! let registry = Registry::new().with_config::<Config>("sharded");
//! let storage = registry.open("sharded:?shard=3").await?;
//!
//! let slip = registry.open("sharded:?shrad=3").await.unwrap_err();
//! assert!(slip.to_string().contains(r#"did you mean "shard"?"#));
//! # Ok(()) }
//! ```

mod engine_config;
mod registry;
mod schema;
mod secret;
mod typed;
mod url;

use std::sync::Arc;

use async_trait::async_trait;
use infrastate_cty::Value;

pub use self::engine_config::EngineConfig;
pub use self::registry::{OpenOptions, Registry};
pub use self::schema::{ConfigAttribute, ConfigSchema};
pub use self::secret::Secret;
pub use self::typed::{BackendConfig, OpenContext, config_from_url};
pub use self::url::{BackendUrl, ServerAddress};
use crate::{Error, ErrorKind, Result, StateStorage};

/// A kind of storage that can be configured and opened.
#[async_trait]
pub trait Backend: Send + Sync {
    /// The attributes that [`configure`](Self::configure) takes.
    fn config_schema(&self) -> ConfigSchema;

    /// The attributes that `url` gives before its query, such as a path or a host.
    ///
    /// By default it gives none, and a URL with anything there is refused.
    fn url_attributes(&self, url: &BackendUrl) -> Result<Vec<(String, String)>> {
        no_url_attributes(url)
    }

    /// Checks `config`, an object, and connects. Fails with [`ErrorKind::Config`] if an attribute is
    /// unknown, missing or of the wrong type.
    async fn configure(&mut self, config: Value) -> Result<()>;

    /// The storage. Fails with [`ErrorKind::Config`] until the backend has been configured.
    fn state_storage(&self) -> Result<Arc<dyn StateStorage>>;
}

fn no_url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
    if url.location().is_empty() {
        return Ok(Vec::new());
    }
    let scheme = url.scheme();
    Err(config_error(format!(
        "the backend {scheme} takes no host or path in its URL, having no url_attributes; write \
         {scheme}: or {scheme}:?NAME=VALUE"
    )))
}

fn config_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}

/// What to say after an unknown `name`.
fn hint<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match infrastate_cty::text::nearest(name, known.clone()) {
        Some(nearest) => format!("did you mean {nearest:?}?"),
        None => format!("the choices are {}", known.collect::<Vec<_>>().join(", ")),
    }
}
