//! What the crates that define kinds share. Not public API: any release may change it.
//!
//! A kind is a `kind!` struct of `model!` structs and `open_enum!`s, a [`Schema`] table of its
//! real fields, and a function that checks its other rules on a [`Node`].

mod decode;
mod macros;
mod names;
mod node;
mod pod_rules;
mod report;
mod type_meta;

pub use decode::decode;
pub(crate) use names::check_metadata;
pub use names::{
    is_dns_1035_label, is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name,
};
pub use node::Node;
pub(crate) use node::describe;
pub use pod_rules::{check_pod_template, requests_above_limits};
pub use report::{Report, choice_hint, quantity_hint, quoted};
pub use serde_json::Value;
pub use type_meta::{ApiVersionOf, KindOf, check_kind};

pub use crate::meta::is_outdated;
pub use crate::schema::Schema;
pub use crate::{__kind as kind, __model as model, __open_enum as open_enum};

/// The hidden half of [`Kind`](crate::Kind). `kind!` implements it.
pub trait Definition {
    /// A table in which the kind's name defines its top-level fields.
    fn schema() -> &'static Schema;

    /// The rules that the table cannot express. Any field may be absent or of the wrong type.
    fn check(root: &Node<'_>, report: &mut Report);
}
