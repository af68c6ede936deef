//! Rules that the infrastate crates share. Not public API: any release may change it.

mod document;
mod leftover;
mod stream;
mod suggest;
mod terminal;
mod text;

pub use document::Document;
pub(crate) use document::{Member, Node};
pub use leftover::likely_cause;
pub(crate) use stream::Diversion;
pub use stream::{Documents, read_documents};
pub use suggest::nearest;
pub use terminal::{is_obeyed, printable};
pub use text::{decode_text, position_at};

pub use crate::json::typed::{type_from_value, value_with_type};
pub use crate::limits::MAX_DEPTH;
pub use crate::marshal::{to_json, to_json_pretty, to_yaml};
pub use crate::types::schema::type_from_schema;
pub use crate::yaml::{Dialect, read_yaml};
