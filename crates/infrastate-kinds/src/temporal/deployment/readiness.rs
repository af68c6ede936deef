//! Whether a rollout has ended.

use crate::define::is_outdated;
use crate::manifest::{Condition, Readiness};

use crate::temporal::{AnyWorkerDeployment, DefaultVersionUpdateStrategy};

const OUTDATED: &str = "the controller has not seen the latest spec";

pub(super) fn of(deployment: &impl AnyWorkerDeployment) -> Readiness {
    let Some(status) = deployment.status() else {
        return Readiness::progressing("the controller has not reported yet");
    };
    let condition = |name| Condition::find(status.conditions.as_deref(), name);
    if let Some(ready) = condition("Ready") {
        if is_outdated(ready.observed_generation, deployment.metadata()) {
            return Readiness::progressing(OUTDATED);
        }
        // The controller says that it is stuck by being neither ready nor progressing. A newer one
        // says the same of an old kind, in `Ready` alone.
        let is_retired = ready.reason.as_deref().is_some_and(|reason| {
            ["Deprecated", "WorkerDeploymentExists", "MigratedToWorkerDeployment"].contains(&reason)
        });
        let is_stuck = condition("Progressing").is_some_and(|progress| !progress.is_true());
        if !ready.is_true() && (is_stuck || is_retired) {
            return Readiness::failed(ready.explanation());
        }
    }

    let target = &status.target_version;
    let build_id = &target.base.build_id;
    // Before 1.3 there are no conditions, and only this shows a target of an earlier spec.
    let named = deployment.spec().and_then(|it| it.worker_options.unsafe_custom_build_id.as_ref());
    if named.is_some_and(|named| !named.is_empty() && named != build_id) {
        return Readiness::progressing(OUTDATED);
    }
    let rollout = deployment.spec().map(|spec| &spec.rollout);
    let is_current = status.is_current(build_id);
    let failed_gate = target.test_workflows.iter().flatten().find(|run| run.status.is_failure());
    let is_gated = !is_current && rollout.is_some_and(|rollout| rollout.gate.is_some());
    if let Some(run) = failed_gate.filter(|_| is_gated) {
        let (queue, end) = (&run.task_queue, &run.status);
        Readiness::failed(format!("the gate of {build_id} on {queue} ended as {end}"))
    } else if build_id.is_empty() {
        Readiness::progressing("the controller has not reported yet")
    } else if target.base.healthy_since.is_none() {
        Readiness::progressing(format!("the pods of {build_id} are not available"))
    } else if is_current {
        Readiness::ready(format!("{build_id} is current"))
    } else if !target.base.status.is_registered() {
        Readiness::progressing(format!("no worker of {build_id} has polled Temporal"))
    } else if rollout.is_some_and(|it| it.strategy == DefaultVersionUpdateStrategy::Manual) {
        Readiness::suspended(format!("{build_id} awaits manual promotion"))
    } else if let Some(percentage) = target.ramp_percentage {
        Readiness::progressing(format!("{build_id} is ramping at {percentage}%"))
    } else {
        Readiness::progressing(format!("{build_id} is not current yet"))
    }
}
