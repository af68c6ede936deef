//! What the planner answers.

use std::fmt;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;

use crate::temporal::WorkflowExecutionStatus;

/// What to do now, what the rest waits for, and when to plan again.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub(super) actions: Vec<Action>,
    pub(super) waiting: Vec<Wait>,
    pub(super) look_again_at: Option<DateTime<Utc>>,
}

impl Plan {
    /// The actions in the order to take them: create, delete, scale, start gates, then at most one
    /// change of routing. Those of one sort are ordered by build ID, then by task queue.
    pub fn actions(&self) -> &[Action] {
        &self.actions
    }

    /// Why no more can be done now.
    pub fn waiting(&self) -> &[Wait] {
        &self.waiting
    }

    /// When to plan again if nothing is seen to change before then.
    ///
    /// That is just after the next pause or delay ends, or one poll interval from now if there is
    /// an action or a wait with no known end. `None` means that the rollout is settled.
    pub fn look_again_at(&self) -> Option<DateTime<Utc>> {
        self.look_again_at
    }

    /// Whether the target is current and healthy, and no old version has a step left to take.
    pub fn is_settled(&self) -> bool {
        self.actions.is_empty() && self.waiting.is_empty()
    }
}

/// One change to make in Kubernetes or in Temporal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Action {
    /// Create the version's Kubernetes Deployment.
    #[non_exhaustive]
    Create {
        /// The version.
        #[serde(rename = "buildID")]
        build_id: String,
        /// How many pods it starts with.
        replicas: u32,
    },
    /// Delete the version's Deployment, and its record in Temporal if it has one.
    ///
    /// Records that are left behind count towards the server's limit on versions.
    #[non_exhaustive]
    Delete {
        /// The version.
        #[serde(rename = "buildID")]
        build_id: String,
    },
    /// Change the number of the version's pods.
    #[non_exhaustive]
    Scale {
        /// The version.
        #[serde(rename = "buildID")]
        build_id: String,
        /// The new number.
        replicas: u32,
    },
    /// Start the gate workflow, pinned to the version, with the input that the spec's gate names.
    #[non_exhaustive]
    StartGate {
        /// The version.
        #[serde(rename = "buildID")]
        build_id: String,
        /// The queue to start it on.
        task_queue: String,
        /// The workflow to start.
        workflow_type: String,
        /// The ID to start it under, so that it runs only once.
        #[serde(rename = "workflowID")]
        workflow_id: String,
    },
    /// Route a share of new workflows to the version.
    #[non_exhaustive]
    SetRamp {
        /// The version.
        #[serde(rename = "buildID")]
        build_id: String,
        /// The share, from 1 to 99.
        percentage: u8,
    },
    /// Route all new workflows to the version.
    #[non_exhaustive]
    SetCurrent {
        /// The version.
        #[serde(rename = "buildID")]
        build_id: String,
    },
    /// Stop routing a share of new workflows to any version but the current one.
    ClearRamp,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create { build_id, replicas } => {
                write!(f, "create {build_id:?} at scale {replicas}")
            }
            Self::Delete { build_id } => write!(f, "delete {build_id:?}"),
            Self::Scale { build_id, replicas } => write!(f, "scale {build_id:?} to {replicas}"),
            Self::StartGate { build_id, task_queue, workflow_type, .. } => {
                write!(f, "start the gate {workflow_type:?} for {build_id:?} on {task_queue:?}")
            }
            Self::SetRamp { build_id, percentage } => {
                write!(f, "ramp {build_id:?} to {percentage}%")
            }
            Self::SetCurrent { build_id } => write!(f, "make {build_id:?} current"),
            Self::ClearRamp => f.write_str("clear the ramp"),
        }
    }
}

/// A reason why a rollout does not go further now.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "reason", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Wait {
    /// The spec is missing or cannot be followed.
    #[non_exhaustive]
    InvalidSpec {
        /// The path of the field at fault.
        field: &'static str,
    },
    /// The status names no target version.
    NoTarget,
    /// So many old versions are still in use that no new one is created.
    #[non_exhaustive]
    VersionLimit {
        /// How many old versions are not eligible for deletion.
        in_use: usize,
        /// The planner's limit.
        limit: usize,
    },
    /// The strategy is `Manual`, and the target is not current.
    Manual,
    /// Another client controls the routing.
    #[non_exhaustive]
    ManagedElsewhere {
        /// That client's identity.
        identity: String,
    },
    /// The target's pods are not available.
    Unhealthy,
    /// No worker of the target has polled Temporal.
    NotRegistered,
    /// A gate is set, and Temporal knows no task queue of the target to run it on.
    NoTaskQueues,
    /// The gate workflow has not finished.
    #[non_exhaustive]
    GateRunning {
        /// The queue that it runs on.
        task_queue: String,
    },
    /// The gate workflow ended without completing. It is not tried again.
    #[non_exhaustive]
    GateFailed {
        /// The queue that it ran on.
        task_queue: String,
        /// How it ended.
        status: WorkflowExecutionStatus,
    },
    /// A step's pause is not over.
    #[non_exhaustive]
    Pause {
        /// The step's share of new workflows.
        percentage: u8,
        /// The end of the pause, unless the status does not say when it began.
        until: Option<DateTime<Utc>>,
    },
    /// An old version still has workflows, or may still be sent new ones.
    #[non_exhaustive]
    Draining {
        /// The version.
        #[serde(rename = "buildID")]
        build_id: String,
    },
    /// A drained version keeps its pods for `scaledownDelay`.
    #[non_exhaustive]
    ScaledownDelay {
        /// The version.
        #[serde(rename = "buildID")]
        build_id: String,
        /// The end of the delay.
        until: DateTime<Utc>,
    },
    /// A drained version keeps its Deployment for `deleteDelay` more.
    #[non_exhaustive]
    DeleteDelay {
        /// The version.
        #[serde(rename = "buildID")]
        build_id: String,
        /// The end of the delay.
        until: DateTime<Utc>,
    },
    /// The status does not say enough about an old version to retire it safely.
    #[non_exhaustive]
    UnclearStatus {
        /// The version.
        #[serde(rename = "buildID")]
        build_id: String,
    },
}

impl Wait {
    /// The last moment of a wait that time alone ends.
    pub fn until(&self) -> Option<DateTime<Utc>> {
        match self {
            Self::Pause { until, .. } => *until,
            Self::ScaledownDelay { until, .. } | Self::DeleteDelay { until, .. } => Some(*until),
            _ => None,
        }
    }

    /// Whether the rollout stays where it is until somebody steps in.
    pub fn needs_attention(&self) -> bool {
        matches!(
            self,
            Self::InvalidSpec { .. }
                | Self::VersionLimit { .. }
                | Self::Manual
                | Self::ManagedElsewhere { .. }
                | Self::GateFailed { .. }
        )
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidSpec { field } => write!(f, "{field} is missing or cannot be followed"),
            Self::NoTarget => f.write_str("the status names no target version"),
            Self::VersionLimit { in_use, limit } => write!(
                f,
                "no version is created while {in_use} old ones are in use (the limit is {limit})"
            ),
            Self::Manual => f.write_str("the strategy is Manual, so the target awaits promotion"),
            Self::ManagedElsewhere { identity } => write!(f, "{identity:?} controls the routing"),
            Self::Unhealthy => f.write_str("the target's pods are not available"),
            Self::NotRegistered => f.write_str("no worker of the target has polled Temporal"),
            Self::NoTaskQueues => f.write_str("the target has no task queue to run the gate on"),
            Self::GateRunning { task_queue } => {
                write!(f, "the gate on {task_queue:?} has not finished")
            }
            Self::GateFailed { task_queue, status } => {
                write!(f, "the gate on {task_queue:?} ended as {status} and is not tried again")
            }
            Self::Pause { percentage, .. } => write!(f, "the ramp pauses at {percentage}%"),
            Self::Draining { build_id } => write!(f, "{build_id:?} has not drained"),
            Self::ScaledownDelay { build_id, .. } => write!(f, "{build_id:?} keeps its pods"),
            Self::DeleteDelay { build_id, .. } => write!(f, "{build_id:?} keeps its Deployment"),
            Self::UnclearStatus { build_id } => {
                write!(f, "{build_id:?} is left alone because its status is unclear")
            }
        }?;
        match self.until() {
            Some(end) => write!(f, " until {}", end.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            None => Ok(()),
        }
    }
}
