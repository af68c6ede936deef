//! The type system of OpenTofu and Terraform: values with exact numbers, parts that are sensitive
//! or not known yet, and conversion with the same results as tofu's. It does no I/O.
//!
//! # Read, convert, use
//!
//! [`Value::from_json`] and [`Value::from_yaml`] keep every digit. [`Value::convert`] applies a
//! constraint, parsed from a type expression or taken from a Rust type with [`Type::of`], and
//! [`Value::deserialize_into`] gives your own struct. Every [`Error`] has the [`Path`] at fault.
//!
//! ```
//! use infrastate_cty::{Type, Value};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Database {
//!     account: u64,
//!     #[serde(default)]
//!     ports: Vec<u16>,
//! }
//!
//! let input = Value::from_yaml("account: 9007199254740993\nports: ['5432']")?;
//! let database: Database = input.convert(&Type::of::<Database>())?.deserialize_into()?;
//! assert_eq!((database.account, database.ports), (9_007_199_254_740_993, vec![5432]));
//!
//! let error = input.convert(&"object({ports = list(bool)})".parse()?).unwrap_err();
//! assert_eq!(error.path().to_string(), "ports[0]");
//! # Ok::<(), infrastate_cty::Error>(())
//! ```
//!
//! # Sensitive and unknown parts
//!
//! Both survive conversion. A sensitive part never shows in `Display`, `Debug` or an error.
//!
//! ```
//! use infrastate_cty::{Type, Value};
//!
//! let pin = Value::from(1234).sensitive();
//! let login = Value::object([("pin", pin), ("user", Value::unknown(Type::String))]);
//! let login = login.convert(&Type::map(Type::String))?;
//! assert_eq!(login.to_string(), r#"{"pin": (sensitive), "user": (unknown)}"#);
//! assert_eq!(login.get("pin").and_then(Value::as_str), Some("1234"));
//! # Ok::<(), infrastate_cty::Error>(())
//! ```
//!
//! # Features
//!
//! `proptest` adds the module `strategies`.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod convert;
pub mod document;
mod error;
mod json;
mod limits;
mod marshal;
mod number;
mod path;
#[cfg(feature = "proptest")]
pub mod strategies;
pub mod text;
mod types;
mod value;
mod yaml;

pub use error::{Error, ErrorKind, Position, Result};
pub use limits::MAX_DEPTH;
pub use number::Number;
pub use path::{Path, Step};
pub use types::{Attribute, ObjectType, Type};
pub use value::{Value, View};
