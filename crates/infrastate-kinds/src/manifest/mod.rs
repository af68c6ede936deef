//! What Kubernetes kinds share.
//!
//! | To | Use |
//! |---|---|
//! | Parse, render or validate an object, or read its readiness | [`Kind`] |
//! | Read a file of several objects, with the line of each field | [`Document`] |
//! | Write one | [`to_yaml_stream`] |
//! | See what validation found | [`Diagnostics`] |
//! | Hold Kubernetes' own values | [`ObjectMeta`], [`Quantity`], [`GoDuration`], [`Time`], [`PodTemplate`] |
//! | Check a name or a label | [`is_dns_label`], [`is_dns_subdomain`], [`is_label_value`] |
//! | Reach a field that has no Rust field | [`Unmodelled`] |
//!
//! Nothing here does I/O or talks to a cluster. This function reports on every object of one
//! kind in a file:
//!
//! ```
//! use infrastate_kinds::manifest::{Document, Kind, Result, ValidationOptions};
//!
//! fn report<K: Kind>(file: &[u8]) -> Result<()> {
//!     for document in Document::read_all(file)?.iter().filter(|document| document.is::<K>()) {
//!         for diagnostic in document.validate::<K>(&ValidationOptions::new()) {
//!             println!("line {}: {diagnostic}", document.line(diagnostic.path()));
//!         }
//!     }
//!     Ok(())
//! }
//! ```

mod diagnostic;
mod document;
mod duration;
mod error;
mod kind;
mod list;
pub(crate) mod meta;
pub(crate) mod names;
mod path;
mod pod;
mod quantity;
mod readiness;
mod reference;
mod time;
mod unmodelled;

pub use diagnostic::{Diagnostic, Diagnostics, Severity, ValidationOptions};
pub use document::{Document, ReadOptions, to_yaml_stream};
pub use duration::GoDuration;
pub use error::{Error, ErrorKind, Result};
pub use kind::Kind;
pub use list::{List, ListMeta};
pub use meta::{Condition, ConditionStatus, ObjectMeta};
pub use names::{
    is_dns_1035_label, is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name,
};
pub use path::FieldPath;
pub use pod::{Container, PodTemplate, ResourceRequirements};
pub use quantity::{IntOrString, Quantity};
pub use readiness::{Readiness, ReadinessState};
pub use reference::{KeySelector, LocalObjectReference};
pub use time::Time;
pub use unmodelled::Unmodelled;
