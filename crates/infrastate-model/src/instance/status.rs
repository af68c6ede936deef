//! The transition table.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is known of an instance's infrastructure.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InstanceStatus {
    /// Nothing has been planned or made.
    Created,
    /// A plan has succeeded, and nothing is made yet.
    Planned,
    /// An apply is changing resources.
    Applying,
    /// The last apply succeeded, and no drift is known.
    Applied,
    /// The last check found resources that differ from the state.
    Drifted,
    /// A destroy is removing resources.
    Destroying,
    /// The last destroy succeeded.
    Destroyed,
    /// An apply or a destroy failed or was cancelled partway.
    Failed,
    /// An apply or a destroy lost its manager partway, so the state may lack what it made.
    Interrupted,
}

/// What a task does that can change its instance's status.
///
/// A task that ends before it touches resources has no event, so the status stays true.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum TaskEvent {
    /// A plan succeeded.
    Planned,
    /// An apply has its plan, and starts on it.
    ApplyBegan,
    /// A destroy has its plan, and starts on it.
    DestroyBegan,
    /// What had begun succeeded.
    Succeeded,
    /// What had begun failed or was cancelled.
    Failed,
    /// What had begun lost its manager.
    Interrupted,
    /// A check found drift.
    DriftFound,
    /// A check found none.
    NoDriftFound,
}

impl InstanceStatus {
    /// Whether a task is changing resources.
    pub fn is_changing(self) -> bool {
        matches!(self, Self::Applying | Self::Destroying)
    }

    /// The status after `event`, which may be the same. `None` if `event` cannot happen now.
    pub fn after(self, event: TaskEvent) -> Option<Self> {
        use InstanceStatus::*;
        Some(match (self, event) {
            (Applying, TaskEvent::Succeeded) => Applied,
            (Destroying, TaskEvent::Succeeded) => Destroyed,
            (Applying | Destroying, TaskEvent::Failed) => Failed,
            (Applying | Destroying, TaskEvent::Interrupted) => Interrupted,
            (Applying | Destroying, _)
            | (_, TaskEvent::Succeeded | TaskEvent::Failed | TaskEvent::Interrupted) => {
                return None;
            }

            (_, TaskEvent::ApplyBegan) => Applying,
            (_, TaskEvent::DestroyBegan) => Destroying,
            (Created | Destroyed, TaskEvent::Planned) => Planned,
            // The first three can have resources, if the owner ran tofu against the state.
            (Created | Planned | Destroyed | Applied, TaskEvent::DriftFound) => Drifted,
            (Drifted, TaskEvent::NoDriftFound) => Applied,
            (same, TaskEvent::Planned | TaskEvent::DriftFound | TaskEvent::NoDriftFound) => same,
        })
    }
}

/// The name that it has in JSON.
impl fmt::Display for InstanceStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
