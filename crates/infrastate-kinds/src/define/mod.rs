//! The tools with which a kind is defined.
//!
//! A kind is a `kind!` struct of `model!` structs and `open_enum!`s, a [`Schema`] table of its
//! real fields, and a function that checks its other rules on a [`Node`].

mod decode;
mod macros;
mod metadata_rules;
mod node;
mod pod_rules;
mod report;
#[cfg(test)]
mod tests;
mod type_meta;

pub(crate) use decode::decode;
pub(crate) use macros::{kind, model, open_enum};
pub(crate) use metadata_rules::check_metadata;
pub(crate) use node::Node;
pub(crate) use node::describe;
pub(crate) use pod_rules::{check_pod_template, check_requests, requests_above_limits};
pub(crate) use report::{Report, choice_hint, quantity_hint, quoted};
pub(crate) use type_meta::{ApiVersionOf, KindOf, check_kind};

pub(crate) use crate::manifest::meta::is_outdated;
pub(crate) use crate::manifest::names::{
    is_dns_1035_label, is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name,
};
pub(crate) use crate::schema::Schema;

/// The private half of [`Kind`](crate::manifest::Kind). `kind!` implements it.
pub(crate) trait Definition {
    /// A table in which the kind's name defines its top-level fields.
    fn schema() -> &'static Schema;

    /// The rules that the table cannot express. Any field may be absent or of the wrong type.
    fn check(root: &Node<'_>, report: &mut Report);
}
