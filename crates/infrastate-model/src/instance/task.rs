//! One run of the client on an instance.

use std::fmt;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a task does.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskKind {
    /// Saves a plan, for approval.
    Plan,
    /// Applies a saved plan, or else a new one.
    Apply,
    /// Removes every resource.
    Destroy,
    /// Compares the resources with the state, and changes neither.
    DriftCheck,
}

/// How far a task is.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskStatus {
    /// It waits for its manager to have room.
    Pending,
    /// It has started.
    Running,
    /// It did what was asked.
    Succeeded,
    /// It met an error or its time limit.
    Failed,
    /// It was stopped in good order.
    Cancelled,
    /// Its manager died or lost its lease, so its result is not known.
    Interrupted,
}

impl TaskStatus {
    /// Whether the status is final.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

/// The name that it has in JSON.
impl fmt::Display for TaskKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The name that it has in JSON.
impl fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One run of the client on an instance.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, JsonSchema, Serialize)]
#[non_exhaustive]
pub struct Task {
    /// Counts from 1 in each instance.
    pub id: u64,
    /// What it does.
    pub task: TaskKind,
    /// How far it is.
    pub status: TaskStatus,
    /// When it was accepted.
    pub created_at: DateTime<Utc>,
    /// When its status last changed.
    pub updated_at: DateTime<Utc>,
    /// When it began to run.
    pub start_time: Option<DateTime<Utc>>,
    /// When it ended, or was found interrupted.
    pub end_time: Option<DateTime<Utc>>,
    /// The task whose plan it applies.
    pub plan_task_id: Option<u64>,
    /// Who asked for it.
    pub operator: Option<String>,
    /// Why it did not succeed, with the client's diagnostics.
    pub error: Option<String>,
    /// The addresses of the first 100 resources in which a check found drift.
    #[serde(default)]
    pub drifted_resources: Vec<String>,
}

impl Task {
    /// A pending task.
    pub fn new(id: u64, task: TaskKind, created_at: DateTime<Utc>) -> Self {
        Self {
            id,
            task,
            status: TaskStatus::Pending,
            created_at,
            updated_at: created_at,
            start_time: None,
            end_time: None,
            plan_task_id: None,
            operator: None,
            error: None,
            drifted_resources: Vec::new(),
        }
    }
}

/// A stretch of a task's log.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, JsonSchema, Serialize)]
#[non_exhaustive]
pub struct TaskLog {
    /// The lines, with known secrets hidden.
    pub text: String,
    /// Where `text` starts, in bytes. It is more than was asked for if older lines were dropped.
    pub offset: u64,
    /// The offset to ask for next.
    pub next_offset: u64,
    /// Whether the task has ended.
    pub is_complete: bool,
}
