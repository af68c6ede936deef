//! Writes a Temporal worker deployment, then follows the planner through its rollout.
//!
//! A real controller would act on Kubernetes and Temporal, and read the status back from them.

use std::error::Error;
use std::time::Duration;

use infrastate::manifest::{Container, Kind, Time};
use infrastate::temporal::{
    Action, BaseWorkerDeploymentVersion, DeprecatedWorkerDeploymentVersion, ObjectReference,
    Observed, Planner, RolloutStrategy, SunsetStrategy, VersionStatus, WorkerDeployment,
    WorkerDeploymentSpec, WorkerDeploymentStatus, WorkerOptions,
};

const MINUTE: Duration = Duration::from_secs(60);

fn main() -> Result<(), Box<dyn Error>> {
    let orders = orders();
    for warning in orders.validate().into_result()? {
        eprintln!("{warning}");
    }
    println!("{}", orders.to_yaml());
    println!("{}", roll_out(orders)?.readiness());
    Ok(())
}

fn orders() -> WorkerDeployment {
    let spec = WorkerDeploymentSpec::new(
        Container::new("worker").with_image("registry.example/orders:v2"),
        WorkerOptions::new("main", "shop"),
        RolloutStrategy::progressive([(10, 5 * MINUTE), (50, 30 * MINUTE)]),
        SunsetStrategy::new(),
    );
    WorkerDeployment::new("orders").with_spec(spec.with_replicas(3))
}

/// Replaces `v1` with `v2`, in a world where pods start and versions drain at once.
fn roll_out(orders: WorkerDeployment) -> Result<WorkerDeployment, Box<dyn Error>> {
    let start: Time = "2026-03-10T12:00:00Z".parse()?;
    let running = |build_id: &str, status| {
        BaseWorkerDeploymentVersion::new(build_id, status)
            .with_deployment(ObjectReference::new().with_name(format!("orders-{build_id}")))
            .with_healthy_since(start)
    };
    let target = BaseWorkerDeploymentVersion::new("v2", VersionStatus::NotRegistered);
    let mut status = WorkerDeploymentStatus::new(target)
        .with_current_version(running("v1", VersionStatus::Current));
    let mut observed = Observed::new().with_replicas("v1", 3);

    let planner = Planner::new();
    let mut next_look = Some(start.to_utc());
    while let Some(now) = next_look {
        let plan = planner.plan(&orders.clone().with_status(status.clone()), &observed, now);
        for action in plan.actions() {
            println!("{now}  {action}");
            match action {
                Action::Create { build_id, replicas, .. } => {
                    status.target_version = running(build_id, VersionStatus::Inactive).into();
                    observed = observed.with_replicas(build_id, *replicas);
                }
                Action::SetRamp { percentage, .. } => {
                    status.target_version.base.status = VersionStatus::Ramping;
                    status.target_version.ramp_percentage = Some(f32::from(*percentage));
                    status.target_version.ramp_last_modified_at = Some(now.into());
                }
                Action::SetCurrent { build_id, .. } => {
                    let current = running(build_id, VersionStatus::Current);
                    let old = running("v1", VersionStatus::Drained);
                    let old = DeprecatedWorkerDeploymentVersion::new(old).with_drained_since(now);
                    status = WorkerDeploymentStatus::new(current.clone())
                        .with_current_version(current)
                        .with_deprecated_versions([old]);
                }
                Action::Scale { build_id, replicas, .. } => {
                    observed = observed.with_replicas(build_id, *replicas);
                }
                Action::Delete { .. } => status.deprecated_versions = None,
                other => return Err(format!("this example cannot {other}").into()),
            }
        }
        for wait in plan.waiting() {
            println!("{now}    waiting: {wait}");
        }
        next_look = plan.look_again_at();
    }
    Ok(orders.with_status(status))
}

#[test]
fn ends_with_the_new_version_alone() {
    let orders = roll_out(orders()).unwrap();
    assert!(orders.validate().is_empty() && orders.readiness().is_ready());
    assert!(orders.status.unwrap().versions().all(|version| version.build_id == "v2"));
}
