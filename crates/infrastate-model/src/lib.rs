//! Infrastructure state as data: the states of OpenTofu, Terraform and Kusion, their locks and
//! plans, and the differences between them. This crate does no I/O.
//!
//! # Read only as much as you need
//!
//! | Reader | Gives | Cost |
//! |---|---|---|
//! | [`StateHeader`] | format, serial, lineage; proof that the state is whole | one pass, no values |
//! | [`StateSummary`] | the header and the outputs | the same, and the outputs |
//! | [`StateDocument`] | everything | one pass; tofu's attributes stay slices until asked for |
//!
//! ```
//! use infrastate_model::tofu::TofuState;
//! use infrastate_model::{StateDocument, diff};
//!
//! let file = r#"{"version":4,"serial":3,"resources":[{
//!     "mode":"managed","type":"aws_db_instance","name":"main","instances":[{
//!         "attributes":{"port":5432,"master":"s3cret"},
//!         "sensitive_attributes":[[{"type":"get_attr","value":"master"}]]}]}]}"#;
//! let old = TofuState::from_bytes(file)?;
//!
//! // Attributes are cty values: numbers are exact, and secrets are marked.
//! let database = old.instance(&"aws_db_instance.main".parse()?).unwrap();
//! assert_eq!(database.attributes()?.to_string(), r#"{"master": (sensitive), "port": 5432}"#);
//!
//! // An edit touches nothing else in the file.
//! let mut new = old.clone();
//! new.insert(database.clone().with_attribute("port", 6432)?)?;
//! new.bump_serial()?;
//! let written = StateDocument::from_bytes(new.to_json()?)?;
//!
//! let changes = diff(&old.into(), &written)?;
//! assert_eq!(changes.to_string(), "~ aws_db_instance.main\n    ~ port: 5432 -> 6432\n");
//! # Ok::<(), infrastate_model::Error>(())
//! ```
//!
//! # Outputs into your own types
//!
//! ```
//! use infrastate_model::StateSummary;
//!
//! #[derive(serde::Deserialize)]
//! struct Database {
//!     port: u16,
//! }
//!
//! let file = r#"{"version":4,"outputs":{"port":{"value":5432,"type":"number"}}}"#;
//! let database: Database = StateSummary::from_bytes(file)?.outputs().to_value().deserialize_into()?;
//! assert_eq!(database.port, 5432);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # The rest
//!
//! - [`State`] and [`Resource`] are a state for a tool of your own, named by a [`StateQuery`].
//! - [`Lock`] is the document that says who holds a state.
//! - [`tofu::Plan`] has a plan's changes, counts and drift, and a form without secrets.
//! - [`tofu::edit`] moves, removes and taints resources, in one state or between several.
//! - [`instance`] has the records of a service that runs configurations for other people.
//! - [`Search`] finds which resource holds an id.
//! - [`StateContents`] gives the value at an address, and a [`Trail`] follows it through a history.
//!
//! The feature `decrypt` opens states that OpenTofu encrypted with a passphrase. The feature
//! `pulumi` adds the module `pulumi`, for Pulumi's checkpoints, and `proptest` adds `strategies`.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod checked;
mod diff;
mod document;
mod entries;
mod error;
mod header;
mod inspect;
pub mod instance;
mod json;
mod kusion;
mod lock;
#[cfg(feature = "pulumi")]
pub mod pulumi;
mod query;
mod search;
mod secrets;
mod serial;
mod skim;
#[cfg(feature = "proptest")]
pub mod strategies;
mod text;
mod time;
pub mod tofu;
mod value;

pub use checked::CheckedState;
pub use diff::{DiffKind, EntryDiff, StateDiff, ValueDiff, diff};
pub use document::{StateDocument, resource_names};
pub use error::{Error, ErrorKind, Result};
pub use header::{StateFormat, StateHeader, StateSummary};
pub use inspect::{Earlier, StateContents, StateObject, Trail};
pub use kusion::{Resource, State};
pub use lock::{Lock, OperationType};
pub use query::{StateId, StateQuery};
pub use search::{Found, Role, Search};
pub use secrets::mark_by_name;
pub use serial::with_serial;
pub use text::to_utf8;
