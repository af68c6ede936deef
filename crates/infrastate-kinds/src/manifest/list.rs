//! Lists of one kind, as the API server returns them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::define::model;
use crate::manifest::{Kind, Unmodelled};

model! {
    /// Where a list was cut, and at which version.
    #[derive(Default)]
    pub struct ListMeta {
        optional {
            /// The version from which a watch can go on.
            resource_version / with_resource_version: String,
            /// The token that fetches the next page.
            r#continue / with_continue: String,
            /// How many items the later pages hold.
            remaining_item_count / with_remaining_item_count: i64,
        }
    }
}

/// Objects of one kind, with the list's own metadata.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "{K}List")]
pub struct List<K> {
    api_version: String,
    kind: String,
    /// Paging and version.
    #[serde(default)]
    pub metadata: ListMeta,
    /// The objects.
    pub items: Vec<K>,
    /// Every other field.
    #[serde(flatten)]
    pub unmodelled: Unmodelled,
}

impl<K: Kind> List<K> {
    /// A list of `items`, whose kind is theirs with `List` appended.
    pub fn new(items: impl IntoIterator<Item = K>) -> Self {
        Self {
            api_version: K::API_VERSION.to_owned(),
            kind: format!("{}List", K::KIND),
            metadata: ListMeta::default(),
            items: items.into_iter().collect(),
            unmodelled: Unmodelled::default(),
        }
    }
}
