//! Objects that several tests start from.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use infrastate_kinds::manifest::{
    Condition, Container, GoDuration, KeySelector, Kind, ObjectMeta, PodTemplate,
};
use infrastate_kinds::temporal::*;
use serde_json::{Value, json};

pub(crate) const MINUTE: Duration = Duration::from_secs(60);

/// Noon of some day, and `seconds` more.
pub(crate) fn time(seconds: i64) -> DateTime<Utc> {
    "2026-03-10T12:00:00Z".parse::<DateTime<Utc>>().unwrap() + TimeDelta::seconds(seconds)
}

pub(crate) fn spec(rollout: impl Into<RolloutStrategy>) -> WorkerDeploymentSpec {
    WorkerDeploymentSpec::new(
        Container::new("worker").with_image("registry.example/orders:v2"),
        WorkerOptions::new("main", "shop"),
        rollout,
        SunsetStrategy::new(),
    )
}

/// A version with healthy pods.
pub(crate) fn running(build_id: &str, status: VersionStatus) -> BaseWorkerDeploymentVersion {
    BaseWorkerDeploymentVersion::new(build_id, status)
        .with_deployment(ObjectReference::new().with_name(format!("orders-{build_id}")))
        .with_healthy_since(time(-600))
}

/// `target` on its way to replacing `v1`.
pub(crate) fn replacing_v1(
    target: impl Into<TargetWorkerDeploymentVersion>,
) -> WorkerDeploymentStatus {
    WorkerDeploymentStatus::new(target)
        .with_current_version(running("v1", VersionStatus::Current))
        .with_version_count(2)
}

pub(crate) fn gate_run(
    queue: &str,
    status: impl Into<WorkflowExecutionStatus>,
) -> WorkflowExecution {
    WorkflowExecution::new(format!("test-default/orders:v2-{queue}"), "run-1", status, queue)
}

pub(crate) fn condition(name: &str, status: &str, reason: &str) -> Condition {
    Condition::new(name, status)
        .with_reason(reason)
        .with_message(format!("because of {reason}"))
        .with_last_transition_time(time(0))
        .with_observed_generation(1)
}

fn metadata() -> ObjectMeta {
    ObjectMeta::new("orders").with_namespace("default").with_label("team", "shop")
}

fn full_spec(gate: GateWorkflowConfig) -> WorkerDeploymentSpec {
    let worker = Container::new("worker")
        .with_image("registry.example/orders:v2")
        .with_env("TRACING", "on")
        .with_field("ports", json!([{ "containerPort": 9090, "protocol": "TCP" }]))
        .with_field("resources", json!({ "limits": { "cpu": 1, "memory": "256Mi" } }));
    WorkerDeploymentSpec::new(
        PodTemplate::from(worker).with_label("app", "orders").with_annotation("window", "1:30"),
        WorkerOptions::new("main", "shop"),
        RolloutStrategy::progressive([(5, MINUTE), (50, 90 * MINUTE)]).with_gate(gate),
        SunsetStrategy::new()
            .with_scaledown_delay(30 * MINUTE)
            .with_delete_delay("72h".parse::<GoDuration>().unwrap()),
    )
    .with_replicas(3)
    .with_min_ready_seconds(10)
    .with_progress_deadline_seconds(120)
}

fn full_status() -> WorkerDeploymentStatus {
    let version = |build_id: &str, status| {
        let deployment = ObjectReference::new()
            .with_api_version("apps/v1")
            .with_kind("Deployment")
            .with_name(format!("orders-{build_id}"))
            .with_namespace("default")
            .with_uid("5c1f")
            .with_resource_version("812")
            .with_field_path("spec");
        let version = running(build_id, status).with_deployment(deployment);
        version.with_task_queues(["main"]).with_managed_by("ops")
    };
    let target = TargetWorkerDeploymentVersion::new(version("v2", VersionStatus::Ramping))
        .with_ramp_percentage(0.1_f32)
        .with_ramping_since(time(-120))
        .with_ramp_last_modified_at(time(-60))
        .with_test_workflows([gate_run("main", "Completed")]);
    let drained = DeprecatedWorkerDeploymentVersion::new(version("v0", VersionStatus::Drained))
        .with_drained_since(time(-7200))
        .with_eligible_for_deletion(true);
    WorkerDeploymentStatus::new(target)
        .with_current_version(version("v1", VersionStatus::Current))
        .with_deprecated_versions([drained])
        .with_version_conflict_token([1, 2, 3, 255])
        .with_last_modifier_identity("temporal-worker-controller")
        .with_version_count(3)
}

/// Every field that controller 1.1.1 knows, but for a gate's `inputFrom`.
pub(crate) fn old_deployment() -> TemporalWorkerDeployment {
    let gate = GateWorkflowConfig::new("Smoke").with_input(json!({ "tags": ["a", null] }));
    TemporalWorkerDeployment::new(metadata()).with_spec(full_spec(gate)).with_status(full_status())
}

/// Every field, with the gate's input from `source`.
pub(crate) fn deployment(source: GateInputSource) -> WorkerDeployment {
    let mut spec = full_spec(GateWorkflowConfig::new("Smoke").with_input_from(source));
    spec.worker_options = spec.worker_options.with_unsafe_custom_build_id("Release_1.2");
    let status = full_status()
        .with_manager_identity("temporal-worker-controller")
        .with_conditions([condition("Ready", "False", "Ramping")]);
    WorkerDeployment::new(metadata()).with_spec(spec).with_status(status)
}

pub(crate) fn key() -> KeySelector {
    KeySelector::new("orders", "token")
}

/// Manifests that together set every modelled field of every kind. Some fields exclude each other.
pub(crate) fn full_manifests() -> Vec<Value> {
    let address = || ConnectionSpec::new("temporal.example:7233");
    let connections =
        [address().with_mutual_tls_secret_ref("cert"), address().with_api_key_secret_ref(key())];
    let tls = ConnectionTls::new().with_server_name("shop.temporal.example");
    let autoscaler = WorkerResourceTemplateSpec::new(json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "spec": { "scaleTargetRef": {}, "minReplicas": 1, "maxReplicas": 8 },
    }));
    let applied = AppliedResource::new("v2", time(0))
        .with_resource_name("orders-v2")
        .with_last_applied_generation(1)
        .with_last_applied_hash("9f2c")
        .with_apply_error("denied");
    let template =
        WorkerResourceTemplate::new(metadata()).with_status(
            WorkerResourceTemplateStatus::new()
                .with_versions([applied])
                .with_conditions([condition("Ready", "False", "ApplyFailed")]),
        );

    let mut all = vec![
        deployment(GateInputSource::new().with_secret_key_ref(key())).to_value(),
        deployment(GateInputSource::new().with_config_map_key_ref(key())).to_value(),
        old_deployment().to_value(),
        template
            .clone()
            .with_spec(autoscaler.clone().with_worker_deployment_ref("orders"))
            .to_value(),
        template.with_spec(autoscaler.with_temporal_worker_deployment_ref("orders")).to_value(),
    ];
    for spec in connections {
        all.push(TemporalConnection::new(metadata()).with_spec(spec.clone()).to_value());
        all.push(Connection::new(metadata()).with_spec(spec.with_tls(tls.clone())).to_value());
    }
    all
}

/// `manifest` read as its kind and written again, and the fields that are not modelled.
pub(crate) fn round_trip(
    manifest: &Value,
) -> infrastate_kinds::manifest::Result<(Value, Vec<String>)> {
    fn through<K: Kind>(
        manifest: &Value,
    ) -> infrastate_kinds::manifest::Result<(Value, Vec<String>)> {
        let object = K::from_value(manifest.clone())?;
        let unmodelled = object.unmodelled_fields().iter().map(ToString::to_string).collect();
        Ok((object.to_value(), unmodelled))
    }
    match manifest["kind"].as_str().unwrap() {
        "Connection" => through::<Connection>(manifest),
        "TemporalConnection" => through::<TemporalConnection>(manifest),
        "TemporalWorkerDeployment" => through::<TemporalWorkerDeployment>(manifest),
        "WorkerDeployment" => through::<WorkerDeployment>(manifest),
        _ => through::<WorkerResourceTemplate>(manifest),
    }
}

pub(crate) fn validate(manifest: &Value) -> infrastate_kinds::manifest::Diagnostics {
    infrastate_kinds::temporal::validate(manifest, &Default::default()).unwrap()
}
