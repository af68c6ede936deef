//! Object metadata and status conditions.

use crate::define::{model, open_enum};
use crate::manifest::Time;

model! {
    /// An object's name, namespace and labels. Owner references and managed fields are kept in
    /// `unmodelled`.
    #[derive(Default)]
    pub struct ObjectMeta {
        required {
            /// The name, unique per kind and namespace. Empty if `generate_name` stands in for it.
            #[serde(default, skip_serializing_if = "String::is_empty")]
            name: String,
        }
        optional {
            /// A prefix from which the server makes a unique name.
            generate_name / with_generate_name: String,
            /// The namespace. Without one, the client's default applies.
            namespace / with_namespace: String,
            /// The server's identifier, which tells apart objects that had the same name.
            uid / with_uid: String,
            /// The server's version of the stored object.
            resource_version / with_resource_version: String,
            /// How many times the spec has changed.
            generation / with_generation: i64,
            /// When the object was created.
            creation_timestamp / with_creation_timestamp: Time,
            /// When deletion was asked for.
            deletion_timestamp / with_deletion_timestamp: Time,
        }
        lists {
            /// What must be cleaned up before the object can go.
            finalizers / with_finalizers: String,
        }
        maps {
            /// Labels, which selectors match.
            labels / with_label: String,
            /// Annotations.
            annotations / with_annotation: String,
        }
    }
}

impl ObjectMeta {
    /// The value of the label `key`.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.as_ref()?.get(key).map(String::as_str)
    }

    /// The value of the annotation `key`.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key).map(String::as_str)
    }
}

/// Whether a status that has `observed` this generation is known to be of an earlier spec.
pub(crate) fn is_outdated(observed: Option<i64>, metadata: &ObjectMeta) -> bool {
    observed.zip(metadata.generation).is_some_and(|(seen, latest)| seen < latest)
}

impl From<&str> for ObjectMeta {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for ObjectMeta {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

open_enum! {
    /// Whether a [`Condition`] holds.
    pub enum ConditionStatus {
        /// It holds.
        True = "True",
        /// It does not.
        False = "False",
        /// The controller cannot tell.
        Unknown = "Unknown",
    }
}

model! {
    /// One observation in a status.
    pub struct Condition {
        required {
            /// What was observed, such as `Ready`.
            r#type: String,
            /// Whether it holds.
            status: ConditionStatus,
        }
        optional {
            /// Why, as one word for programs.
            reason / with_reason: String,
            /// Why, for people.
            message / with_message: String,
            /// When `status` last changed.
            last_transition_time / with_last_transition_time: Time,
            /// The generation of the spec that was observed.
            observed_generation / with_observed_generation: i64,
        }
    }
}

impl Condition {
    /// The condition of the given type in a status's list.
    pub fn find<'a>(conditions: Option<&'a [Self]>, r#type: &str) -> Option<&'a Self> {
        conditions?.iter().find(|condition| condition.r#type == r#type)
    }

    /// Whether it holds.
    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }

    /// The message, else the reason, else the type.
    pub fn explanation(&self) -> &str {
        let mut texts = self.message.iter().chain(&self.reason);
        texts.find(|text| !text.is_empty()).unwrap_or(&self.r#type)
    }
}
