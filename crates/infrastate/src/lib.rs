//! The state layer for infrastructure tools.
//!
//! infrastate reads, writes and locks OpenTofu and Terraform state, keeps its history, and turns one
//! unit's outputs into the next unit's typed inputs.
//!
//! ```
//! use infrastate::{State, StateQuery, prelude::*};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let storage = infrastate::open("memory:").await?;
//! let query = StateQuery::new("shop", "prod")?;
//! let first = storage.apply(&State::new(&query)).await?;
//! storage.apply(&first).await?;
//!
//! // A writer who read serial 1 cannot overwrite serial 2.
//! assert!(storage.apply(&first).await.is_err());
//! # Ok(()) }
//! ```
//!
//! This crate re-exports the others, each as a module behind the cargo feature of its name.

#[cfg(feature = "storage")]
pub use infrastate_backends as backends;
#[cfg(feature = "cnpg")]
pub use infrastate_cnpg as cnpg;
pub use infrastate_cty as cty;
#[cfg(feature = "http")]
pub use infrastate_http as http;
#[cfg(feature = "instances")]
pub use infrastate_instances as instances;
#[cfg(feature = "manifest")]
pub use infrastate_manifest as manifest;
pub use infrastate_model as model;
#[cfg(feature = "resolve")]
pub use infrastate_resolve as resolve;
#[cfg(feature = "run")]
pub use infrastate_run as run;
#[cfg(feature = "storage")]
pub use infrastate_storage as storage;
#[cfg(feature = "temporal")]
pub use infrastate_temporal as temporal;

#[cfg(feature = "storage")]
pub use infrastate_backends::registry;
pub use infrastate_model::{Lock, Resource, State, StateId, StateQuery};
#[cfg(feature = "resolve")]
pub use infrastate_resolve::resolve_unit_input_values;
#[cfg(feature = "storage")]
pub use infrastate_storage::{Key, StateStorage, backend::Backend};

/// The traits whose methods most programs call.
pub mod prelude {
    #[cfg(feature = "manifest")]
    pub use infrastate_manifest::Kind;
    #[cfg(feature = "storage")]
    pub use infrastate_storage::{StateStorage, StateStorageExt, backend::Backend};
}

/// Opens the storage at `url`, such as `memory:` or `sqlite://state.db`.
///
/// The URL's query holds config attributes. To add a backend of your own, or to keep a secret out of
/// the URL, use [`registry`].
///
/// # Errors
///
/// Fails if the URL is wrong, its backend's cargo feature is off, or the store cannot be reached.
#[cfg(feature = "storage")]
pub async fn open(url: &str) -> storage::Result<std::sync::Arc<dyn StateStorage>> {
    registry().open(url).await
}

/// Opens the state of `directory`, in which `tofu init` or `terraform init` has run, and gives the
/// key of its selected workspace.
///
/// This reads the clients' environment variables. [`backends::directory::open`] takes options, and a
/// registry with further backends.
///
/// # Errors
///
/// Fails, naming it, if the recorded backend type or one of its settings is not supported or its
/// cargo feature is off. Fails if the directory has yet to be initialised, or the store cannot be
/// reached.
#[cfg(feature = "tofu-local")]
pub async fn open_directory(
    directory: impl AsRef<std::path::Path>,
) -> storage::Result<(std::sync::Arc<dyn StateStorage>, Key)> {
    backends::directory::open(&registry(), directory, Default::default()).await
}
