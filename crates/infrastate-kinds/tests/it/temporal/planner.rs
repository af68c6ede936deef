//! Single plans: what waits and until when, and the moments that the recorded rollouts leave out.

use std::time::Duration;

use chrono::{DateTime, Utc};
use infrastate_kinds::manifest::GoDuration;
use infrastate_kinds::temporal::VersionStatus::*;
use infrastate_kinds::temporal::*;

use crate::temporal::fixtures::{MINUTE, gate_run, replacing_v1, running, spec, time};

fn progressive() -> RolloutStrategy {
    RolloutStrategy::progressive([(10, 5 * MINUTE), (50, 30 * MINUTE)])
}

fn plan(spec: WorkerDeploymentSpec, status: WorkerDeploymentStatus, observed: &Observed) -> Plan {
    let orders = WorkerDeployment::new("orders").with_spec(spec).with_status(status);
    Planner::new().plan(&orders, observed, time(0))
}

/// The actions, then the waits.
fn told(plan: &Plan) -> Vec<String> {
    let waits = plan.waiting().iter().map(|wait| format!("wait: {wait}"));
    plan.actions().iter().map(ToString::to_string).chain(waits).collect()
}

fn retiring(
    old: impl IntoIterator<Item = impl Into<DeprecatedWorkerDeploymentVersion>>,
) -> WorkerDeploymentStatus {
    replacing_v1(running("v1", Current)).with_deprecated_versions(old)
}

fn drained(build_id: &str, since: DateTime<Utc>) -> DeprecatedWorkerDeploymentVersion {
    DeprecatedWorkerDeploymentVersion::new(running(build_id, Drained)).with_drained_since(since)
}

#[test]
fn a_gate_does_not_hide_a_rollback() {
    let status = retiring([running("v2", Ramping)]);
    let plan = plan(spec(progressive().with_gate("Smoke")), status, &Observed::new());
    assert_eq!(plan.actions(), [Action::ClearRamp]);
}

#[test]
fn a_ramp_that_the_status_misses_is_cleared() {
    let status = || replacing_v1(running("v1", Current));
    assert!(plan(spec(progressive()), status(), &Observed::new()).is_settled());
    let observed = Observed::new().with_ramping_version(true);
    assert_eq!(plan(spec(progressive()), status(), &observed).actions(), [Action::ClearRamp]);
}

#[test]
fn a_draining_version_at_zero_gets_workers_again() {
    for (replicas, expected) in [(Some(3), 3), (Some(0), 1), (None, 1)] {
        let mut spec = spec(progressive());
        spec.replicas = replicas;
        let plan = plan(
            spec,
            retiring([running("v0", Draining)]),
            &Observed::new().with_replicas("v0", 0),
        );
        assert_eq!(plan.actions()[0].to_string(), format!("scale \"v0\" to {expected}"));
    }
}

#[test]
fn unset_replicas_are_one_for_the_old_kind_and_an_autoscalers_for_the_new() {
    let (spec, status) =
        (spec(ManualRolloutStrategy::default()), replacing_v1(running("v2", Inactive)));
    let observed = Observed::from_iter([("v1", 7), ("v2", 0)]);
    let old =
        TemporalWorkerDeployment::new("orders").with_spec(spec.clone()).with_status(status.clone());
    let old = Planner::new().plan(&old, &observed, time(0));
    assert_eq!(told(&old)[..2], [r#"scale "v1" to 1"#, r#"scale "v2" to 1"#]);
    assert_eq!(plan(spec, status, &observed).actions(), &old.actions()[1..]);
}

#[test]
fn a_first_version_ramps_if_unversioned_workers_can_take_the_rest() {
    let status = WorkerDeploymentStatus::new(running("v1", Inactive));
    let plan = plan(spec(progressive()), status, &Observed::new().with_unversioned_pollers(true));
    assert_eq!(told(&plan), [r#"ramp "v1" to 10%"#]);
}

#[test]
fn routing_that_another_client_controls_is_left_alone() {
    let (promotes, yields) = ([r#"make "v2" current"#], [r#"wait: "alice" controls the routing"#]);
    let spec = spec(AllAtOnceRolloutStrategy::default());
    let changed = replacing_v1(running("v2", Inactive)).with_last_modifier_identity("alice");
    let old = TemporalWorkerDeployment::new("orders")
        .with_spec(spec.clone())
        .with_status(changed.clone());
    let (plain, handed_back) = (Observed::new(), Observed::new().with_ignore_last_modifier(true));

    assert_eq!(told(&Planner::new().plan(&old, &plain, time(0))), yields);
    assert_eq!(told(&Planner::new().plan(&old, &handed_back, time(0))), promotes);
    assert_eq!(told(&Planner::new().with_identity("alice").plan(&old, &plain, time(0))), promotes);
    assert_eq!(told(&plan(spec.clone(), changed.clone(), &plain)), promotes);
    assert_eq!(told(&plan(spec, changed.with_manager_identity("alice"), &handed_back)), yields);
}

#[test]
fn a_run_on_another_queue_does_not_stand_in_for_a_gate() {
    let target =
        TargetWorkerDeploymentVersion::new(running("v2", Inactive).with_task_queues(["main"]))
            .with_test_workflows([gate_run("email", "Completed")]);
    let plan = plan(spec(progressive().with_gate("Smoke")), replacing_v1(target), &Observed::new());
    assert!(matches!(plan.actions(), [Action::StartGate { .. }]), "{plan:?}");
}

#[test]
fn a_contradictory_status_retires_nothing() {
    let long_ago = time(-1_000_000);
    let status = replacing_v1(running("v2", Inactive)).with_deprecated_versions([
        drained("v1", long_ago),
        drained("v2", long_ago),
        drained("twice", long_ago),
        running("twice", Draining).into(),
        running("undated", Drained).into(),
        running("novel", "Frozen".into()).into(),
    ]);
    let observed = ["v1", "twice", "undated", "novel"].map(|id| (id, 0)).into_iter();
    let observed = observed.chain([("v2", 1)]).collect();
    let plan = plan(spec(RolloutStrategy::manual()), status, &observed);
    assert_eq!(plan.actions(), []);
    let unclear = plan.waiting().iter().filter(|it| matches!(it, Wait::UnclearStatus { .. }));
    assert_eq!(unclear.count(), 3);
}

#[test]
fn a_spec_that_cannot_be_followed_is_named() {
    let steps =
        |shares: &[i32]| spec(RolloutStrategy::progressive(shares.iter().map(|&n| (n, MINUTE))));
    for (spec, expected) in [
        (steps(&[]), "spec.rollout.steps"),
        (steps(&[50, 20]), "spec.rollout.steps"),
        (steps(&[10, 266]), "spec.rollout.steps"),
        (spec(RolloutStrategy::new("Canary")), "spec.rollout.strategy"),
        (steps(&[10]).with_replicas(-1), "spec.replicas"),
    ] {
        let plan = plan(spec, replacing_v1(running("v2", Inactive)), &Observed::new());
        assert_eq!(told(&plan), [format!("wait: {expected} is missing or cannot be followed")]);
        assert!(plan.waiting()[0].needs_attention());
    }
    let unseen = WorkerDeployment::new("orders").with_spec(steps(&[10]));
    assert_eq!(Planner::new().plan(&unseen, &Observed::new(), time(0)).waiting(), [Wait::NoTarget]);
}

#[test]
fn the_next_look_is_at_the_nearest_end_of_a_wait() {
    let target = TargetWorkerDeploymentVersion::new(running("v2", Ramping))
        .with_ramp_percentage(10_u8)
        .with_ramp_last_modified_at(time(-60));
    let orders = WorkerDeployment::new("orders").with_spec(spec(progressive()));
    let planner = Planner::new().with_poll_interval(MINUTE);
    let next_look = |old: DeprecatedWorkerDeploymentVersion| {
        let status = replacing_v1(target.clone()).with_deprecated_versions([old]);
        let observed = Observed::new().with_replicas("v0", 1);
        planner.plan(&orders.clone().with_status(status), &observed, time(0)).look_again_at()
    };
    assert_eq!(next_look(drained("v0", time(0))), Some(time(241)));
    assert_eq!(next_look(drained("v0", time(-3500))), Some(time(101)));
    assert_eq!(next_look(running("v0", Draining).into()), Some(time(60)));
}

#[test]
fn times_past_the_calendar_never_come() {
    let mut spec = spec(progressive());
    spec.sunset = spec.sunset.with_delete_delay(GoDuration::from_nanos(i64::MAX));
    let end = DateTime::<Utc>::MAX_UTC;
    let status = retiring([drained("v0", end), running("v3", Draining).into()]);
    let orders = WorkerDeployment::new("orders").with_spec(spec).with_status(status);
    let observed = Observed::from_iter([("v0", 0), ("v3", 1)]);
    let plan = Planner::new().with_poll_interval(Duration::MAX).plan(&orders, &observed, end);
    assert_eq!((plan.actions(), plan.look_again_at()), (&[][..], Some(end)));
}

#[test]
fn a_plan_gives_every_reason_in_an_order_of_its_own() {
    let target =
        BaseWorkerDeploymentVersion::new("v2", Inactive).with_task_queues(["sms", "main", "email"]);
    let target = TargetWorkerDeploymentVersion::new(target)
        .with_test_workflows([gate_run("sms", "Running"), gate_run("email", "TimedOut")]);
    let mut old =
        [drained("a", time(-60)), drained("b", time(-7200)), running("c", Draining).into()];
    let observed = Observed::from_iter([("a", 2), ("b", 0), ("c", 2)]);
    let plan_for = |old: &[DeprecatedWorkerDeploymentVersion]| {
        let orders = WorkerDeployment::new("orders")
            .with_namespace("shop")
            .with_spec(spec(progressive().with_gate("Smoke")))
            .with_status(replacing_v1(target.clone()).with_deprecated_versions(old.to_vec()));
        Planner::new().with_version_limit(3).plan(&orders, &observed, time(0))
    };
    let plan = plan_for(&old);
    old.reverse();
    assert_eq!(plan_for(&old), plan);
    let json = serde_json::to_string_pretty(&plan).unwrap();
    insta::assert_snapshot!(format!("{}\n\n{json}", told(&plan).join("\n")));
}
