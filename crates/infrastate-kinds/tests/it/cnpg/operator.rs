//! Installing the operator.

use infrastate_kinds::cnpg::*;
use infrastate_kinds::manifest::{Condition, Kind, ResourceRequirements, to_yaml_stream};
use serde_json::json;

use crate::cnpg::fixtures::{condition, error_paths};

#[test]
fn renders_a_namespace_a_repository_and_a_release() {
    let bootstrap = OperatorBootstrap::new("cnpg")
        .with_namespace("operators")
        .with_replica_count(2)
        .with_install_crds(false)
        .with_monitoring(true)
        .with_resources(ResourceRequirements::new().with_limit("memory", "256Mi"))
        .with_custom_values(
            HelmValues::new()
                .with_value("monitoring", json!({ "grafanaDashboard": { "create": true } })),
        );
    assert!(bootstrap.validate().is_empty());
    assert!(bootstrap.helm_repository().validate().is_empty());
    assert!(bootstrap.helm_release().validate().is_empty());
    insta::assert_snapshot!(to_yaml_stream(&bootstrap.manifests()));
}

#[test]
fn bad_settings_are_reported_by_their_own_names() {
    let bootstrap = OperatorBootstrap::new("x".repeat(54))
        .with_namespace("CNPG")
        .with_replica_count(-1)
        .with_resources(ResourceRequirements::new().with_limit("memory", "1GB"));
    let paths = ["name", "namespace", "replicaCount", "resources.limits.memory"];
    assert_eq!(error_paths(&bootstrap.validate()), paths);
}

#[test]
fn a_release_keeps_fields_that_are_not_modelled() {
    let mut release = OperatorBootstrap::new("cnpg").helm_release().to_value();
    release["spec"]["driftDetection"] = json!({ "mode": "enabled" });
    release["spec"]["values"]["resources"] = json!(null);
    let parsed = HelmRelease::from_value(release.clone()).unwrap();
    assert!(parsed.validate().is_empty());
    assert_eq!(parsed.unmodelled_fields(), ["spec.driftDetection"]);
    assert_eq!(parsed.to_value(), release);
}

#[test]
fn the_status_follows_flux_on_the_current_spec() {
    let of = |generation: i64, conditions: &[Condition]| {
        let status = FluxStatus::new()
            .with_conditions(conditions.to_vec())
            .with_last_attempted_revision("0.29.1");
        let mut release =
            OperatorBootstrap::new("cnpg").with_version("0.x").helm_release().with_status(status);
        release.metadata.generation = Some(generation);
        OperatorStatus::from(&release)
    };
    let ready = [condition("Ready", "True", "InstallSucceeded")];
    let expected =
        OperatorStatus::new("Ready", true, "because of InstallSucceeded").with_version("0.29.1");
    assert_eq!(of(1, &ready), expected);
    assert_eq!((of(2, &ready).phase, of(2, &ready).version), (OperatorPhase::Installing, None));

    let failed = condition("Ready", "False", "InstallFailed");
    let retrying = condition("Reconciling", "True", "ProgressingWithRetry");
    let stalled = condition("Stalled", "True", "RetriesExceeded");
    assert_eq!(of(1, &[]).phase, OperatorPhase::Installing);
    assert_eq!(of(1, &[failed.clone(), retrying]).phase, OperatorPhase::Installing);
    assert_eq!(of(1, &[failed]).phase, OperatorPhase::Failed);
    assert_eq!(of(1, &[stalled]).phase, OperatorPhase::Failed);
}
