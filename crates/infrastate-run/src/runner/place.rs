//! Where a unit is deployed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Where a unit keeps its state or its resources. The unit's record pins it, so it holds no secret.
///
/// A runner reports it with [`Completion::with_place`](crate::Completion::with_place) and gets it
/// back from [`Request::place`](crate::Request::place). It is for the runner to refuse a unit whose
/// place has changed.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
pub struct Place {
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lineage: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    details: BTreeMap<String, String>,
}

impl Place {
    /// One that says nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names a state that is kept outside the operation's storage. An operation refuses a unit whose
    /// state another unit already has.
    #[must_use]
    pub fn with_address(self, address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..self }
    }

    /// Sets the ID that the state was given when it was made, and that its copies keep.
    #[must_use]
    pub fn with_lineage(self, lineage: impl Into<String>) -> Self {
        Self { lineage: Some(lineage.into()), ..self }
    }

    /// Adds a fact that only the runner reads.
    #[must_use]
    pub fn with_detail(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.details.insert(name.into(), value.into());
        self
    }

    /// What [`with_address`](Self::with_address) set.
    pub fn address(&self) -> Option<&str> {
        self.address.as_deref()
    }

    /// What [`with_lineage`](Self::with_lineage) set.
    pub fn lineage(&self) -> Option<&str> {
        self.lineage.as_deref()
    }

    /// What [`with_detail`](Self::with_detail) set for `name`.
    pub fn detail(&self, name: &str) -> Option<&str> {
        self.details.get(name).map(String::as_str)
    }
}
