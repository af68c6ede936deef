//! What a worker deployment asks for.

use crate::define::model;
use crate::manifest::{GoDuration, LocalObjectReference, PodTemplate};

use crate::temporal::RolloutStrategy;

/// The spec of a [`TemporalWorkerDeployment`](crate::temporal::TemporalWorkerDeployment), which its
/// successor kept.
pub type TemporalWorkerDeploymentSpec = WorkerDeploymentSpec;

/// A connection in the worker deployment's namespace. Its name may have no dots.
pub type TemporalConnectionReference = LocalObjectReference;

model! {
    /// What to run, and how to move from one version of it to the next.
    pub struct WorkerDeploymentSpec {
        required {
            /// The workers' pods. A change here makes a new version.
            template: PodTemplate,
            /// Where the workers connect.
            worker_options: WorkerOptions,
            /// How new workflows move to a new version.
            rollout: RolloutStrategy,
            /// How long a drained version is kept.
            sunset: SunsetStrategy,
        }
        optional {
            /// The pods of each version in use. Unset, it is 1 up to controller 1.4, and from 1.5
            /// left to an autoscaler.
            replicas / with_replicas: i32,
            /// How long a pod must be ready to count as available.
            min_ready_seconds / with_min_ready_seconds: i32,
            /// How long a Deployment may make no progress. The controller does not use it.
            progress_deadline_seconds / with_progress_deadline_seconds: i32,
        }
    }
}

impl WorkerDeploymentSpec {
    /// `min_ready_seconds`, or 0.
    pub fn min_ready_seconds_or_default(&self) -> i32 {
        self.min_ready_seconds.unwrap_or(0)
    }

    /// `progress_deadline_seconds`, or 600.
    pub fn progress_deadline_seconds_or_default(&self) -> i32 {
        self.progress_deadline_seconds.unwrap_or(600)
    }
}

model! {
    /// The Temporal server and namespace of some workers.
    pub struct WorkerOptions {
        required {
            /// The connection that names the server.
            connection_ref: TemporalConnectionReference,
            /// The namespace on that server.
            temporal_namespace: String,
        }
        optional {
            /// A build ID in place of the derived one. While it stays the same, a changed template
            /// replaces the pods of the running version. Needs controller 1.2.
            #[serde(rename = "unsafeCustomBuildID")]
            unsafe_custom_build_id / with_unsafe_custom_build_id: String,
        }
    }
}

model! {
    /// When a version that has drained loses its pods, and then its Deployment.
    #[derive(Default)]
    pub struct SunsetStrategy {
        optional {
            /// From being drained to having no pods.
            scaledown_delay / with_scaledown_delay: GoDuration,
            /// From the end of `scaledown_delay` to deletion.
            delete_delay / with_delete_delay: GoDuration,
        }
    }
}

impl SunsetStrategy {
    /// `scaledown_delay`, or 1 hour.
    pub fn scaledown_delay_or_default(&self) -> GoDuration {
        self.scaledown_delay.clone().unwrap_or(GoDuration::from_secs(60 * 60))
    }

    /// `delete_delay`, or 24 hours.
    pub fn delete_delay_or_default(&self) -> GoDuration {
        self.delete_delay.clone().unwrap_or(GoDuration::from_secs(24 * 60 * 60))
    }
}
