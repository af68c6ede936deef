//! JSON and YAML files: reading them with the position of every value, and writing them exactly.
//!
//! A [`Document`] knows where each of its parts stood, so your own checks can name the line.
//!
//! ```
//! use infrastate_cty::document::{Dialect, read_documents};
//!
//! let documents = read_documents(b"name: shop\nport: high\n", Dialect::Core)?;
//! let ty = "object({name = string, port = number})".parse()?;
//! let error = documents[0].locate(documents[0].value().convert(&ty).unwrap_err());
//! assert_eq!(error.position().unwrap().to_string(), "line 2, column 1");
//! # Ok::<(), infrastate_cty::Error>(())
//! ```
//!
//! [`to_json`] and [`to_yaml`] write any type that implements `Serialize`, and keep every digit of
//! the numbers in a [`Value`](crate::Value).

mod leftover;
mod located;
mod stream;

pub use leftover::likely_cause;
pub use located::Document;
pub(crate) use located::{Member, Node};
pub(crate) use stream::Diversion;
pub use stream::{Documents, read_documents};

pub use crate::marshal::{to_json, to_json_pretty, to_yaml};
pub use crate::yaml::{Dialect, read_yaml};
