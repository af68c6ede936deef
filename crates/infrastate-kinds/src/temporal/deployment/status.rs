//! What the controller last saw of a worker deployment.

use crate::define::{model, open_enum};
use crate::manifest::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wire;

/// The status of a [`TemporalWorkerDeployment`](crate::temporal::TemporalWorkerDeployment), which its
/// successor kept.
pub type TemporalWorkerDeploymentStatus = WorkerDeploymentStatus;

model! {
    /// The versions of a worker deployment, and who routes workflows to them.
    pub struct WorkerDeploymentStatus {
        required {
            /// The version that the spec describes.
            target_version: TargetWorkerDeploymentVersion,
        }
        optional {
            /// The version that gets new workflows. There is none before the first rollout ends.
            current_version / with_current_version: CurrentWorkerDeploymentVersion,
            /// Temporal's token for this state of the routing. A change that is sent with it fails
            /// if another came first.
            #[serde(with = "wire::bytes")]
            #[schemars(with = "Option<String>")]
            version_conflict_token / with_version_conflict_token: Vec<u8>,
            /// Who last changed the routing.
            last_modifier_identity / with_last_modifier_identity: String,
            /// Who alone may change the routing. Written from controller 1.4.
            manager_identity / with_manager_identity: String,
            /// How many versions Temporal lists.
            version_count / with_version_count: i32,
        }
        lists {
            /// The other versions that still have a Deployment.
            deprecated_versions / with_deprecated_versions: DeprecatedWorkerDeploymentVersion,
            /// `Ready` and `Progressing`. Written from controller 1.3.
            conditions / with_conditions: Condition,
        }
    }
}

impl WorkerDeploymentStatus {
    /// The target, the current version and the deprecated ones. The first two may be the same.
    pub fn versions(&self) -> impl Iterator<Item = &BaseWorkerDeploymentVersion> {
        let current = self.current_version.iter().map(|version| &version.base);
        let deprecated = self.deprecated_versions.iter().flatten().map(|version| &version.base);
        std::iter::once(&self.target_version.base).chain(current).chain(deprecated)
    }

    /// Whether the current version has this build ID.
    pub fn is_current(&self, build_id: &str) -> bool {
        self.current_version.as_ref().is_some_and(|current| current.base.build_id == build_id)
    }
}

open_enum! {
    /// Where a version stands in Temporal.
    pub enum VersionStatus {
        /// None of its workers has polled.
        NotRegistered = "NotRegistered",
        /// It has never been sent workflows.
        Inactive = "Inactive",
        /// It gets a share of new workflows.
        Ramping = "Ramping",
        /// It gets all new workflows but the ramp's share.
        Current = "Current",
        /// It gets no new workflows, and some that are pinned to it are open.
        Draining = "Draining",
        /// It gets no new workflows, and none that is pinned to it is open.
        Drained = "Drained",
    }
}

impl VersionStatus {
    /// Whether Temporal knows the version. An empty status says that nobody has asked yet.
    pub fn is_registered(&self) -> bool {
        *self != Self::NotRegistered && !self.as_str().is_empty()
    }
}

/// What the status says of every version. A manifest holds these fields inline.
// Not a `model!`: the version that holds it keeps the unmodelled fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BaseWorkerDeploymentVersion {
    /// The version's name within its worker deployment.
    #[serde(rename = "buildID")]
    pub build_id: String,
    /// Where it stands in Temporal.
    pub status: VersionStatus,
    /// Since when its pods have been available, if they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_since: Option<Time>,
    /// Its Kubernetes Deployment, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployment: Option<ObjectReference>,
    /// The queues that its workers poll.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_queues: Option<Vec<TaskQueue>>,
    /// The client that rolls it out. The controller does not write it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub managed_by: Option<String>,
}

impl BaseWorkerDeploymentVersion {
    /// A version with no Deployment and no task queues.
    pub fn new(build_id: impl Into<String>, status: impl Into<VersionStatus>) -> Self {
        Self {
            build_id: build_id.into(),
            status: status.into(),
            healthy_since: None,
            deployment: None,
            task_queues: None,
            managed_by: None,
        }
    }

    /// Sets `healthy_since`.
    #[must_use]
    pub fn with_healthy_since(mut self, time: impl Into<Time>) -> Self {
        self.healthy_since = Some(time.into());
        self
    }

    /// Sets `deployment`.
    #[must_use]
    pub fn with_deployment(mut self, deployment: ObjectReference) -> Self {
        self.deployment = Some(deployment);
        self
    }

    /// Replaces `task_queues`.
    #[must_use]
    pub fn with_task_queues(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.task_queues = Some(names.into_iter().map(TaskQueue::new).collect());
        self
    }

    /// Sets `managed_by`.
    #[must_use]
    pub fn with_managed_by(mut self, identity: impl Into<String>) -> Self {
        self.managed_by = Some(identity.into());
        self
    }
}

model! {
    /// The version that the spec describes.
    pub struct TargetWorkerDeploymentVersion {
        required {
            /// What every version has.
            #[serde(flatten)]
            base: BaseWorkerDeploymentVersion,
        }
        optional {
            /// Its share of new workflows while it ramps, from 0 to 100.
            #[serde(serialize_with = "wire::shortest_float")]
            ramp_percentage / with_ramp_percentage: f32,
            /// When it began to ramp.
            ramping_since / with_ramping_since: Time,
            /// When its share last changed. A step's pause counts from here.
            ramp_last_modified_at / with_ramp_last_modified_at: Time,
        }
        lists {
            /// The runs of the gate workflow.
            test_workflows / with_test_workflows: WorkflowExecution,
        }
    }
}

model! {
    /// The version that gets new workflows.
    pub struct CurrentWorkerDeploymentVersion {
        required {
            /// What every version has.
            #[serde(flatten)]
            base: BaseWorkerDeploymentVersion,
        }
    }
}

model! {
    /// A version that is neither the target nor current.
    pub struct DeprecatedWorkerDeploymentVersion {
        required {
            /// What every version has.
            #[serde(flatten)]
            base: BaseWorkerDeploymentVersion,
        }
        optional {
            /// When its last workflow closed.
            drained_since / with_drained_since: Time,
            /// Whether it is drained and has no workers, so that Temporal may forget it.
            eligible_for_deletion / with_eligible_for_deletion: bool,
        }
    }
}

macro_rules! from_base {
    ($($version:ty),*) => {$(
        impl From<BaseWorkerDeploymentVersion> for $version {
            fn from(base: BaseWorkerDeploymentVersion) -> Self {
                Self::new(base)
            }
        }
    )*};
}

from_base!(
    TargetWorkerDeploymentVersion,
    CurrentWorkerDeploymentVersion,
    DeprecatedWorkerDeploymentVersion
);

model! {
    /// A queue that workers poll.
    pub struct TaskQueue {
        required {
            /// The queue's name.
            name: String,
        }
    }
}

model! {
    /// One run of the gate workflow.
    pub struct WorkflowExecution {
        required {
            /// The workflow's ID.
            #[serde(rename = "workflowID")]
            workflow_id: String,
            /// The run's ID.
            #[serde(rename = "runID")]
            run_id: String,
            /// Whether and how it ended.
            status: WorkflowExecutionStatus,
            /// The queue that it runs on.
            task_queue: String,
        }
    }
}

open_enum! {
    /// Whether and how a workflow ended.
    pub enum WorkflowExecutionStatus {
        /// It has not ended, or it continued as new.
        Running = "Running",
        /// It succeeded.
        Completed = "Completed",
        /// It failed.
        Failed = "Failed",
        /// It stopped when asked to.
        Canceled = "Canceled",
        /// It was stopped by force.
        Terminated = "Terminated",
        /// It ran out of time.
        TimedOut = "TimedOut",
    }
}

impl WorkflowExecutionStatus {
    /// Whether the workflow ended without completing. An unknown status counts as running.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failed | Self::Canceled | Self::Terminated | Self::TimedOut)
    }
}

model! {
    /// A Kubernetes object of any kind.
    #[derive(Default)]
    pub struct ObjectReference {
        optional {
            /// Its group and version.
            api_version / with_api_version: String,
            /// Its kind.
            kind / with_kind: String,
            /// Its name.
            name / with_name: String,
            /// Its namespace.
            namespace / with_namespace: String,
            /// The server's identifier for it.
            uid / with_uid: String,
            /// The stored version that is meant.
            resource_version / with_resource_version: String,
            /// The part of it that is meant.
            field_path / with_field_path: String,
        }
    }
}
