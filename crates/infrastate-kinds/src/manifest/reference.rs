//! References to other objects in the same namespace.

use crate::define::model;

model! {
    /// Another object, by name.
    pub struct LocalObjectReference {
        required {
            /// The object's name.
            name: String,
        }
    }
}

impl From<&str> for LocalObjectReference {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for LocalObjectReference {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

model! {
    /// One key of a Secret or ConfigMap.
    pub struct KeySelector {
        required {
            /// The Secret's or ConfigMap's name. Empty where a manifest leaves it out.
            #[serde(default, skip_serializing_if = "String::is_empty")]
            name: String,
            /// The key within it.
            key: String,
        }
    }
}
