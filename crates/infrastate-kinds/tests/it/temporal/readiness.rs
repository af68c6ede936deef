//! What statuses say.

use infrastate_kinds::manifest::{Kind, ObjectMeta};
use infrastate_kinds::temporal::VersionStatus::*;
use infrastate_kinds::temporal::*;

use crate::temporal::fixtures::{condition, gate_run, replacing_v1, running, spec};

fn readiness(rollout: RolloutStrategy, status: WorkerDeploymentStatus) -> String {
    let orders = WorkerDeployment::new("orders").with_spec(spec(rollout));
    orders.with_status(status).readiness().to_string()
}

#[test]
fn a_deployment_is_ready_once_its_target_is_current_and_healthy() {
    let gated = || RolloutStrategy::all_at_once().with_gate("Smoke");
    let target = |status| TargetWorkerDeploymentVersion::new(running("v2", status));
    let failed = target(Inactive).with_test_workflows([gate_run("main", "Failed")]);
    for (target, expected) in [
        (running("v1", Current).into(), "ready: v1 is current"),
        (
            BaseWorkerDeploymentVersion::new("v1", Current).into(),
            "progressing: the pods of v1 are not available",
        ),
        (target(NotRegistered), "progressing: no worker of v2 has polled Temporal"),
        (target(Inactive), "progressing: v2 is not current yet"),
        (target(Ramping).with_ramp_percentage(25_u8), "progressing: v2 is ramping at 25%"),
        (failed.clone(), "failed: the gate of v2 on main ended as Failed"),
    ] {
        assert_eq!(readiness(gated(), replacing_v1(target)), expected);
    }
    assert_eq!(
        readiness(RolloutStrategy::manual(), replacing_v1(failed)),
        "suspended: v2 awaits manual promotion"
    );
}

#[test]
fn conditions_overrule_a_status_that_looks_ready() {
    let told = |generation, conditions: &[_]| {
        let status = replacing_v1(running("v1", Current)).with_conditions(conditions.to_vec());
        let metadata = ObjectMeta::new("orders").with_generation(generation);
        TemporalWorkerDeployment::new(metadata).with_status(status).readiness().to_string()
    };
    let ready = [condition("Ready", "True", "RolloutComplete")];
    assert_eq!(told(1, &ready), "ready: v1 is current");
    assert_eq!(told(2, &ready), "progressing: the controller has not seen the latest spec");
    let stuck = ["Ready", "Progressing"].map(|name| condition(name, "False", "AuthSecretInvalid"));
    assert_eq!(told(1, &stuck), "failed: because of AuthSecretInvalid");
    assert_eq!(
        told(1, &[condition("Ready", "False", "Deprecated")]),
        "failed: because of Deprecated"
    );
}

#[test]
fn a_target_other_than_the_custom_build_id_is_of_an_earlier_spec() {
    let named = |build_id: &str| {
        let mut spec = spec(RolloutStrategy::all_at_once());
        spec.worker_options = spec.worker_options.with_unsafe_custom_build_id(build_id);
        let status = replacing_v1(running("v1", Current));
        TemporalWorkerDeployment::new("orders").with_spec(spec).with_status(status).readiness()
    };
    assert!(named("v1").is_ready());
    assert_eq!(named("v2").to_string(), "progressing: the controller has not seen the latest spec");
}

#[test]
fn the_other_kinds_follow_their_ready_condition() {
    assert!(Connection::new("main").readiness().is_ready());
    let retired = TemporalConnectionStatus::new().with_conditions([condition(
        "Ready",
        "False",
        "Deprecated",
    )]);
    assert!(!TemporalConnection::new("main").with_status(retired).readiness().is_ready());

    for (status, reason, expected) in [
        ("True", "AllVersionsApplied", "ready"),
        ("False", "WorkerDeploymentNotFound", "progressing"),
        ("False", "ApplyFailed", "failed"),
    ] {
        let status = WorkerResourceTemplateStatus::new()
            .with_conditions([condition("Ready", status, reason)]);
        let template = WorkerResourceTemplate::new("orders").with_status(status);
        assert_eq!(template.readiness().state().to_string(), expected);
    }
}
