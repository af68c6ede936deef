//! The state layer for infrastructure tools.
//!
//! infrastate reads, writes and locks OpenTofu and Terraform state, keeps its history, and turns one
//! unit's outputs into the next unit's typed inputs. This crate re-exports the others, each as a
//! module. All I/O runs on your tokio runtime.
//!
//! # Keep your own tool's state
//!
//! [`open`] takes a URL, such as `sqlite://state.db` or `postgres://db.internal/infra`.
//!
//! ```
//! # #[cfg(not(feature = "storage"))] fn main() {}
//! # #[cfg(feature = "storage")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use infrastate::{State, StateQuery, prelude::*};
//!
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
//! # Store a tofu state under a lock, and read its outputs
//!
//! A [`storage`] keeps bytes, and every write is a revision. [`model`] reads them as a state, whose
//! values are [`cty`] values.
//!
//! ```
//! # #[cfg(not(feature = "storage"))] fn main() {}
//! # #[cfg(feature = "storage")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use infrastate::{GuardOptions, Key, Lock, StateQuery, StateSummary, prelude::*};
//!
//! let storage = infrastate::open("memory:").await?;
//! let key = Key::state(StateQuery::new("network", "prod")?);
//! let file = r#"{"version": 4, "serial": 1, "lineage": "a",
//!     "outputs": {"vpc": {"value": "vpc-0a1", "type": "string"}}}"#;
//!
//! let write = async |as_holder| storage.write(&key, file.into(), as_holder).await;
//! storage.with_lock(&key, Lock::new("import"), GuardOptions::new(), write).await?;
//!
//! let document = storage.get(&key).await?.ok_or("no state")?;
//! let summary = StateSummary::from_bytes(document.bytes())?;
//! let vpc = summary.outputs().get("vpc").ok_or("no such output")?;
//! assert_eq!(vpc.value().as_str(), Some("vpc-0a1"));
//! # Ok(()) }
//! ```
//!
//! # Work on state where it already lives
//!
//! The `tofu+` [`backends`] use tofu's own layouts and locks, so they work beside running clients.
//! [`open_directory`] finds the backend of a checkout.
//!
//! ```no_run
//! # #[cfg(not(feature = "tofu-local"))] fn main() {}
//! # #[cfg(feature = "tofu-local")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use infrastate::prelude::*;
//!
//! let (storage, key) = infrastate::open_directory("infra/network").await?;
//! if let Some(holder) = storage.holder(&key).await? {
//!     println!("{key} is locked by {holder}");
//! }
//! # Ok(()) }
//! ```
//!
//! # Turn outputs into typed inputs
//!
//! [`resolve`] checks a connection once, and then finds its values in any output.
//!
//! ```
//! # #[cfg(not(feature = "resolve"))] fn main() {}
//! # #[cfg(feature = "resolve")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use infrastate::cty::Value;
//! use infrastate::resolve::{Entity, Inclusion, Library};
//!
//! #[derive(serde::Deserialize)]
//! struct Subnet {
//!     cidr: String,
//! }
//!
//! let library = Library::new()
//!     .with_entity(Entity::new("subnet"))
//!     .with_entity(Entity::new("network").with_inclusion(Inclusion::many("subnets", "subnet")));
//! let connection = library.connect("prod.network.subnets".parse()?, "network", "subnet")?;
//!
//! let output = Value::from_json(r#"{"subnets": [{"cidr": "10.0.1.0/24"}]}"#)?;
//! let subnets: Vec<Subnet> = connection.apply([&output])?.read_all()?;
//! assert_eq!(subnets[0].cidr, "10.0.1.0/24");
//! # Ok(()) }
//! ```
//!
//! # And more
//!
//! | To | See |
//! |---|---|
//! | Search or copy many states | [`storage::fleet`] |
//! | Learn what a value is, and who set it | [`storage::inspect`] |
//! | Check, repair or prune a store | [`storage::upkeep`] |
//! | Refuse some writes, or hear of each commit | [`storage::layer`] |
//! | Move, remove or taint the resources of a state | [`storage::edit`] |
//! | Read and write a state that OpenTofu encrypts | [`storage::encryption`] |
//! | Write a backend, and prove it | [`storage::record`], [`storage::in_place`], [`storage::backend`], [`storage::conformance`] |
//! | Be the `http` backend of unmodified clients | [`server`] |
//! | Deploy a graph of units, running only what changed | [`run`], [`run::tofu`] |
//! | Plan, approve and apply for other people | [`instances`] |
//! | Write and validate Kubernetes manifests | [`cnpg`], [`temporal`], [`manifest`] |
//! | Talk to a cluster | The crate `infrastate-kubernetes` |
//!
//! # Features
//!
//! The default features bring in no HTTP, TLS or Kubernetes crate. [`cty`] and [`model`] are always there.
//!
//! | Feature | Adds |
//! |---|---|
//! | `storage` (default) | [`storage`], [`backends`], [`open`] and `memory:` |
//! | `sqlite`, `sqlite-bundled` (default) | `sqlite://`; the second compiles SQLite in |
//! | `blocking` | [`blocking`], for programs with no async runtime |
//! | `sql` | `storage::fleet::sql`: SQL over many states |
//! | `resolve` (default) | [`resolve`] |
//! | `file`, `postgres`, `mysql`, `s3` | The backend of that scheme, with history |
//! | `object-store-014` | Records in any store of `object_store` 0.14 |
//! | `tofu-local`, `tofu-s3`, `tofu-pg` | `tofu+local://` and [`open_directory`], `tofu+s3://`, `tofu+pg://` |
//! | `pulumi` | Pulumi's checkpoints, `pulumi+file://` and `pulumi+s3://`; with `run`, the runner of Pulumi programs |
//! | `tofu-azurerm`, `tofu-gcs` | `tofu+azurerm://`, `tofu+gcs://` |
//! | `tofu-consul`, `tofu-tfe` | `tofu+consul://`, `tofu+tfe://` |
//! | `http` | The backend for `http://` and `https://` |
//! | `server-client` | `infrastate+https://`: the whole storage of an infrastate server |
//! | `rustls-023` | `backends::net`: TLS settings and timeouts for a backend of your own |
//! | `decrypt` | Opening state that OpenTofu encrypted, with its passphrase |
//! | `tofu-encryption` | The same with a directory's `encryption` block: `backends::directory::encryption` |
//! | `key-aws-kms`, `key-azure-vault`, `key-gcp-kms`, `key-openbao` | That block's key providers that call a service |
//! | `server`, `server-tls` | [`server`], and HTTPS for it |
//! | `axum-08` | The routes as an axum 0.8 `Router` |
//! | `run`, `tofu` | [`run`], and its runner for OpenTofu and Terraform |
//! | `instances` | [`instances`] |
//! | `cnpg`, `temporal`, `manifest` | The module of that name |
//! | `conformance`, `proptest` | The kit for backends, and strategies for property tests |
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "blocking")]
pub mod blocking;

#[cfg(feature = "storage")]
pub use infrastate_backends as backends;
pub use infrastate_cty as cty;
#[cfg(feature = "server")]
pub use infrastate_http as server;
#[cfg(feature = "instances")]
pub use infrastate_instances as instances;
#[cfg(feature = "cnpg")]
pub use infrastate_kinds::cnpg;
#[cfg(feature = "manifest")]
pub use infrastate_kinds::manifest;
#[cfg(feature = "temporal")]
pub use infrastate_kinds::temporal;
pub use infrastate_model as model;
#[cfg(feature = "resolve")]
pub use infrastate_resolve as resolve;
#[cfg(feature = "run")]
pub use infrastate_run as run;
#[cfg(feature = "storage")]
pub use infrastate_storage as storage;

#[cfg(feature = "storage")]
pub use infrastate_backends::registry;
pub use infrastate_model::tofu::TofuState;
pub use infrastate_model::{Lock, Resource, State, StateId, StateQuery, StateSummary};
#[cfg(feature = "resolve")]
pub use infrastate_resolve::resolve_unit_input_values;
#[cfg(feature = "storage")]
pub use infrastate_storage::{
    Error, ErrorKind, GuardOptions, Key, StateStorage, WriteOptions, backend::Backend,
};

/// The traits whose methods most programs call.
pub mod prelude {
    // Unnamed, so that turning the feature on cannot clash with `storage::Kind`.
    #[cfg(feature = "manifest")]
    pub use infrastate_kinds::manifest::Kind as _;
    #[cfg(feature = "storage")]
    pub use infrastate_storage::{StateStorage, StateStorageExt, backend::Backend};
}

/// Opens the storage at `url`, such as `memory:` or `sqlite://state.db`.
///
/// The URL's query holds config attributes. To add a backend of your own, or to keep a secret out of
/// the URL, use [`registry`]. The PostgreSQL and S3 backends take what the URL leaves out from their
/// usual environment variables.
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
/// cargo feature is off. Fails if the directory does not exist or has yet to be initialised, or the
/// store cannot be reached.
#[cfg(feature = "tofu-local")]
pub async fn open_directory(
    directory: impl AsRef<std::path::Path>,
) -> storage::Result<(std::sync::Arc<dyn StateStorage>, Key)> {
    backends::directory::open(&registry(), directory, Default::default()).await
}
