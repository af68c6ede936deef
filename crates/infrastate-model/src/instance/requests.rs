//! What a service is asked.

use std::fmt;

use infrastate_cty::Value;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TaskKind;
use super::records::Object;

/// A request for a new instance.
#[derive(Clone, Eq, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct InstanceCreate {
    /// The root module, in tofu's JSON syntax and with no backend.
    #[schemars(with = "Object")]
    pub configuration: Value,
    /// What lets the owner run tofu against the instance's state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub password: Option<String>,
}

impl InstanceCreate {
    /// An instance of `configuration`, with no password.
    pub fn new(configuration: Value) -> Self {
        Self { configuration, password: None }
    }

    /// Sets the password.
    #[must_use]
    pub fn with_password(self, password: impl Into<String>) -> Self {
        Self { password: Some(password.into()), ..self }
    }
}

/// A change to an instance. What is absent or null stays as it is.
#[derive(Clone, Default, Eq, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct InstanceUpdate {
    /// The whole new configuration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Object>")]
    pub configuration: Option<Value>,
    /// The new password.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub password: Option<String>,
}

impl InstanceUpdate {
    /// No change.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the configuration.
    #[must_use]
    pub fn with_configuration(self, configuration: Value) -> Self {
        Self { configuration: Some(configuration), ..self }
    }

    /// Replaces the password.
    #[must_use]
    pub fn with_password(self, password: impl Into<String>) -> Self {
        Self { password: Some(password.into()), ..self }
    }
}

/// A request for a task.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TaskCreate {
    /// What to do.
    pub task: TaskKind,
    /// For an apply: the task whose saved plan to apply. Without it, a new plan is applied unseen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_task_id: Option<u64>,
}

impl TaskCreate {
    /// A task of this kind.
    pub fn new(task: TaskKind) -> Self {
        Self { task, plan_task_id: None }
    }

    /// An apply of exactly the plan that the task `plan_task_id` saved.
    pub fn approve(plan_task_id: u64) -> Self {
        Self { task: TaskKind::Apply, plan_task_id: Some(plan_task_id) }
    }
}

impl From<TaskKind> for TaskCreate {
    fn from(task: TaskKind) -> Self {
        Self::new(task)
    }
}

/// A request to release the lock on an instance's state.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Unlock {
    /// The `ID` of the instance's `state_lock`.
    pub lock_id: String,
}

impl Unlock {
    /// A request to release the lock `lock_id`, and no other.
    pub fn new(lock_id: impl Into<String>) -> Self {
        Self { lock_id: lock_id.into() }
    }
}

impl fmt::Debug for InstanceCreate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InstanceCreate").finish_non_exhaustive()
    }
}

impl fmt::Debug for InstanceUpdate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InstanceUpdate").finish_non_exhaustive()
    }
}
