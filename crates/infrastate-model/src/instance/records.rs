//! What a service tells of its instances.

use std::fmt;

use chrono::{DateTime, Utc};
use infrastate_cty::Value;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{InstanceStatus, Task};
use crate::Lock;

/// The schema of a field that holds any JSON object.
pub(super) type Object = serde_json::Map<String, serde_json::Value>;

/// An instance, as a listing shows it.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, JsonSchema, Serialize)]
#[non_exhaustive]
pub struct InstanceSummary {
    /// Its name for life.
    pub id: Uuid,
    /// When it was created.
    pub created_at: DateTime<Utc>,
    /// When its record last changed.
    pub updated_at: DateTime<Utc>,
    /// What is known of its infrastructure.
    pub status: InstanceStatus,
    /// Since when it has had that status.
    pub status_changed_at: DateTime<Utc>,
    /// When a drift check last succeeded.
    pub drift_checked_at: Option<DateTime<Utc>>,
}

impl InstanceSummary {
    /// An instance that has just been created.
    pub fn new(id: Uuid, created_at: DateTime<Utc>) -> Self {
        Self {
            id,
            created_at,
            updated_at: created_at,
            status: InstanceStatus::Created,
            status_changed_at: created_at,
            drift_checked_at: None,
        }
    }
}

/// One page of a listing, in order of ID.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, JsonSchema, Serialize)]
#[non_exhaustive]
pub struct InstancePage {
    /// The instances.
    pub instances: Vec<InstanceSummary>,
    /// Instances of this page whose records are damaged or need a later release.
    #[serde(default)]
    pub unreadable: Vec<Uuid>,
    /// The ID after which the next page starts, if there is one.
    pub next: Option<Uuid>,
}

/// A step of an instance's status, and the task that caused it.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, JsonSchema, Serialize)]
#[non_exhaustive]
pub struct StatusChange {
    /// The task.
    pub instance_task_id: u64,
    /// When the status changed.
    pub timestamp: DateTime<Utc>,
    /// The status before.
    pub old_status: InstanceStatus,
    /// The status after.
    pub new_status: InstanceStatus,
}

impl StatusChange {
    /// The change that the task `instance_task_id` made.
    pub fn new(
        instance_task_id: u64,
        timestamp: DateTime<Utc>,
        old_status: InstanceStatus,
        new_status: InstanceStatus,
    ) -> Self {
        Self { instance_task_id, timestamp, old_status, new_status }
    }
}

/// All that is told of an instance.
#[derive(Clone, Eq, PartialEq, Deserialize, JsonSchema, Serialize)]
#[non_exhaustive]
pub struct InstanceDetail {
    /// Its name for life.
    pub id: Uuid,
    /// When it was created.
    pub created_at: DateTime<Utc>,
    /// When its record last changed.
    pub updated_at: DateTime<Utc>,
    /// What is known of its infrastructure.
    pub status: InstanceStatus,
    /// Since when it has had that status.
    pub status_changed_at: DateTime<Utc>,
    /// When a drift check last succeeded.
    pub drift_checked_at: Option<DateTime<Utc>>,
    /// The root module, in tofu's JSON syntax. A hidden value is the text `(sensitive)`.
    #[schemars(with = "Object")]
    pub configuration: Value,
    /// As `tofu output -json` has them, unless there is no state or it is encrypted. A hidden value
    /// is null.
    #[schemars(with = "Option<Object>")]
    pub outputs: Option<Value>,
    /// The newest plan that can still be applied, as `tofu show -json` has its changes. A hidden
    /// value is null.
    #[schemars(with = "Option<Object>")]
    pub plan: Option<Value>,
    /// The task that made `plan`.
    pub plan_task_id: Option<u64>,
    /// The lock on the state, if it is held now.
    #[serde(default)]
    #[schemars(schema_with = "lock_schema")]
    pub state_lock: Option<Lock>,
    /// The latest tasks, oldest first.
    pub tasks: Vec<Task>,
    /// The latest changes of status, oldest first.
    pub status_changes: Vec<StatusChange>,
}

impl InstanceDetail {
    /// The detail of an instance with no state and no tasks.
    pub fn new(summary: InstanceSummary, configuration: Value) -> Self {
        Self {
            id: summary.id,
            created_at: summary.created_at,
            updated_at: summary.updated_at,
            status: summary.status,
            status_changed_at: summary.status_changed_at,
            drift_checked_at: summary.drift_checked_at,
            configuration,
            outputs: None,
            plan: None,
            plan_task_id: None,
            state_lock: None,
            tasks: Vec::new(),
            status_changes: Vec::new(),
        }
    }
}

/// Leaves out the configuration, the outputs and the plan.
impl fmt::Debug for InstanceDetail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InstanceDetail")
            .field("id", &self.id)
            .field("status", &self.status)
            .field("plan_task_id", &self.plan_task_id)
            .field("state_lock", &self.state_lock)
            .field("tasks", &self.tasks)
            .finish_non_exhaustive()
    }
}

fn lock_schema(_: &mut SchemaGenerator) -> Schema {
    let fields = ["ID", "Operation", "Info", "Who", "Version", "Created", "Path"];
    let text = |name: &str| (name.to_owned(), serde_json::json!({"type": "string"}));
    let properties: Object = fields.into_iter().map(text).collect();
    json_schema!({"type": ["object", "null"], "properties": properties, "required": fields})
}
