//! Values for a Helm chart.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Values for a Helm chart. `Debug` shows the top-level keys only, since values may be secret.
///
/// ```
/// use infrastate_kinds::cnpg::HelmValues;
/// use serde_json::json;
///
/// let values = HelmValues::new()
///     .with_value("monitoring", json!({ "podMonitorEnabled": true }))
///     .with_value("monitoring", json!({ "grafanaDashboard": { "create": true } }));
/// assert_eq!(values.as_json()["monitoring"]["podMonitorEnabled"], true);
/// ```
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(description = "Values for a Helm chart.")]
pub struct HelmValues(Map<String, Value>);

impl HelmValues {
    /// No values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Merges `value` into the top-level `key`, as Helm merges files: objects key by key, and
    /// anything else by replacing.
    #[must_use]
    pub fn with_value(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        merge(&mut self.0, key.into(), value.into());
        self
    }

    /// Merges each of `other`'s values in.
    #[must_use]
    pub fn merged_with(self, other: Self) -> Self {
        other.0.into_iter().fold(self, |values, (key, value)| values.with_value(key, value))
    }

    /// The values.
    pub fn as_json(&self) -> &Map<String, Value> {
        &self.0
    }
}

fn merge(values: &mut Map<String, Value>, key: String, value: Value) {
    match (values.entry(key).or_insert(Value::Null), value) {
        (Value::Object(old), Value::Object(new)) => {
            new.into_iter().for_each(|(key, value)| merge(old, key, value));
        }
        (old, new) => *old = new,
    }
}

impl From<Map<String, Value>> for HelmValues {
    fn from(values: Map<String, Value>) -> Self {
        Self(values)
    }
}

impl fmt::Debug for HelmValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
