//! An object that is made once for each version of a worker deployment.

mod rules;

use crate::define::{is_outdated, kind, model};
use crate::manifest::{Condition, List, LocalObjectReference, Readiness, Time};
use serde_json::Value;

use crate::temporal::{API_VERSION, fields};

kind! {
    /// An object, such as an autoscaler, that the controller makes for each running version of a
    /// worker deployment. Needs controller 1.5 or later.
    pub struct WorkerResourceTemplate {
        required {}
        optional {
            /// The object and its worker deployment.
            spec / with_spec: WorkerResourceTemplateSpec,
            /// What was made from it.
            status / with_status: WorkerResourceTemplateStatus,
        }
    }
    api_version: API_VERSION,
    schema: &fields::CURRENT,
    rules: rules::check,
    readiness: readiness,
}

/// [`WorkerResourceTemplate`]s, as the API server lists them.
pub type WorkerResourceTemplateList = List<WorkerResourceTemplate>;

fn readiness(template: &WorkerResourceTemplate) -> Readiness {
    let conditions = template.status.as_ref().and_then(|status| status.conditions.as_deref());
    let Some(ready) = Condition::find(conditions, "Ready") else {
        return Readiness::progressing("the controller has not reported yet");
    };
    if is_outdated(ready.observed_generation, &template.metadata) {
        Readiness::progressing("the controller has not seen the latest spec")
    } else if ready.is_true() {
        Readiness::ready(ready.explanation())
    } else if ready.reason.as_deref() == Some("ApplyFailed") {
        Readiness::failed(ready.explanation())
    } else {
        Readiness::progressing(ready.explanation())
    }
}

model! {
    /// An object, and the worker deployment that it is for.
    pub struct WorkerResourceTemplateSpec {
        required {
            /// The object's manifest, with no name or namespace. The controller fills in an empty
            /// `scaleTargetRef` or `selector.matchLabels`.
            template: Value,
        }
        optional {
            /// The worker deployment. Needs controller 1.7.
            worker_deployment_ref / with_worker_deployment_ref: LocalObjectReference,
            /// The earlier name of `worker_deployment_ref`. Set exactly one of the two.
            temporal_worker_deployment_ref / with_temporal_worker_deployment_ref: LocalObjectReference,
        }
    }
}

model! {
    /// What was made from a [`WorkerResourceTemplate`].
    #[derive(Default)]
    pub struct WorkerResourceTemplateStatus {
        lists {
            /// The object of each version.
            versions / with_versions: AppliedResource,
            /// `Ready`, once every version has its object.
            conditions / with_conditions: Condition,
        }
    }
}

model! {
    /// The object that was made for one version.
    pub struct AppliedResource {
        required {
            /// The version.
            #[serde(rename = "buildID")]
            build_id: String,
            /// When this entry last changed.
            last_transition_time: Time,
        }
        optional {
            /// The object's name.
            resource_name / with_resource_name: String,
            /// The generation of the template that it was made from.
            last_applied_generation / with_last_applied_generation: i64,
            /// A hash of what was applied.
            last_applied_hash / with_last_applied_hash: String,
            /// Why the last try failed, if it did.
            apply_error / with_apply_error: String,
        }
    }
}
