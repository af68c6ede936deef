//! JSON and YAML files: reading them with the position of every value, and writing them exactly.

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
