//! What statuses mean.

use infrastate_kinds::cnpg::*;
use infrastate_kinds::manifest::ReadinessState::{Failed, Progressing, Ready, Suspended};
use infrastate_kinds::manifest::{Kind, ObjectMeta};

use serde_json::json;

use crate::cnpg::fixtures::{brief, condition};

#[test]
fn a_cluster_needs_its_phase_and_its_instances() {
    let cluster = Cluster::new("db", ClusterSpec::new().with_instances(3));
    let of = |status: ClusterStatus| cluster.clone().with_status(status).readiness().to_string();
    let phase = |phase: &str| ClusterStatus::new().with_phase(phase).with_ready_instances(3);
    let healthy = phase("Cluster in healthy state");
    assert_eq!(cluster.readiness().state(), Progressing);
    assert_eq!(of(healthy.clone()), "ready: 3 of 3 instances are ready");
    assert_eq!(
        of(healthy.clone().with_ready_instances(2)),
        "progressing: 2 of 3 instances are ready"
    );
    assert_eq!(of(phase("Creating a new replica")), "progressing: Creating a new replica");
    assert_eq!(of(phase("Something new\n")), "progressing: Something new\\n");
    assert_eq!(
        of(phase("Invalid cluster definition").with_phase_reason("no size")),
        "failed: Invalid cluster definition: no size"
    );
    let only_condition = |status| phase("").with_conditions([condition("Ready", status, "Why")]);
    assert_eq!(of(only_condition("True")), "ready: 3 of 3 instances are ready");
    assert_eq!(of(only_condition("False")), "progressing: because of Why");

    let asleep =
        healthy.clone().with_conditions([condition("cnpg.io/hibernation", "True", "Hibernated")]);
    assert_eq!(of(asleep.clone()), "progressing: the cluster has not left hibernation yet");
    let mut dozing = cluster.with_status(healthy);
    dozing.metadata = dozing.metadata.with_annotation("cnpg.io/hibernation", "on");
    assert_eq!(dozing.readiness().state(), Progressing);
    assert_eq!(dozing.with_status(asleep).readiness().state(), Suspended);
}

#[test]
fn a_status_of_an_earlier_spec_does_not_count() {
    let spec = ClusterSpec::new().with_instances(2).with_image_name("postgresql:17.2");
    let cluster = Cluster::new(ObjectMeta::new("db").with_generation(5), spec);
    let of = |status: ClusterStatus| cluster.clone().with_status(status).readiness().state();
    let healthy = || ClusterStatus::new().with_phase(ClusterPhase::Healthy).with_ready_instances(2);
    let about =
        |generation| [condition("Ready", "True", "Why").with_observed_generation(generation)];
    let running = |image| healthy().with_unmodelled("image", image);

    assert_eq!(of(running("postgresql:17.2").with_conditions(about(5))), Ready);
    assert_eq!(of(healthy().with_conditions(about(4))), Progressing);
    assert_eq!(of(running("postgresql:17.1")), Progressing);
    assert_eq!(of(healthy().with_ready_instances(3)), Progressing);
    // An image that the operator refuses never reaches the status.
    assert_eq!(of(running("postgresql:17.1").with_phase(ClusterPhase::InvalidDefinition)), Failed);
}

#[test]
fn a_backup_reports_its_errors() {
    let of = |phase: &str| {
        let status = BackupStatus::new().with_phase(phase).with_error("no bucket");
        Backup::new("once", BackupSpec::new("db")).with_status(status).readiness()
    };
    assert_eq!(of("completed").state(), Ready);
    for phase in ["", "pending", "started", "running", "finalizing", "unheard of"] {
        assert_eq!(of(phase).state(), Progressing, "{phase}");
    }
    for phase in ["failed", "walArchivingFailing", "invalid backup definition"] {
        assert!(
            of(phase).state() == Failed && of(phase).reason().ends_with(": no bucket"),
            "{phase}"
        );
    }
}

#[test]
fn a_schedule_is_ready_before_its_first_backup() {
    let of = |suspend: bool, status: ScheduledBackupStatus| {
        let spec = ScheduledBackupSpec::new("db", "@daily").with_suspend(suspend);
        ScheduledBackup::new("nightly", spec).with_status(status).readiness().state()
    };
    let noon: infrastate_kinds::manifest::Time = "2026-03-10T12:00:00Z".parse().unwrap();
    let checked = ScheduledBackupStatus::new().with_last_check_time(noon);
    assert_eq!(of(false, ScheduledBackupStatus::new()), Progressing);
    assert_eq!(of(true, ScheduledBackupStatus::new()), Suspended);
    assert_eq!(of(false, checked.clone()), Ready);
    assert_eq!(of(false, checked.with_error("bad schedule")), Failed);
}

#[test]
fn a_pooler_needs_its_phase_and_its_pods() {
    let spec = PoolerSpec::new("db", PgBouncer::new()).with_instances(2);
    let of = |spec: &PoolerSpec, status| {
        Pooler::new("p", spec.clone()).with_status(status).readiness().state()
    };
    let pods = |count: i32| PoolerStatus::new().with_instances(count);
    assert_eq!(of(&spec, pods(2)), Ready);
    assert_eq!(of(&spec, pods(1).with_unmodelled("secrets", "any")), Progressing);
    assert_eq!(of(&spec, pods(2).with_error("bad parameter")), Failed);
    let phases =
        [("active", Ready), ("paused", Progressing), ("inactive", Progressing), ("failed", Failed)];
    for (phase, state) in phases {
        assert_eq!(of(&spec, pods(2).with_phase(phase)), state, "{phase}");
    }
    assert_eq!(of(&spec.clone().with_instances(0), pods(0)), Suspended);
    assert_eq!(of(&spec, pods(3)), Progressing);
    let paused = PoolerSpec::new("db", PgBouncer::new().with_paused(true));
    assert_eq!(of(&paused, pods(1)), Suspended);
    assert_eq!(of(&paused, pods(1).with_phase("paused")), Suspended);
    assert_eq!(of(&paused, pods(1).with_phase("active")), Progressing);
    assert_eq!(Pooler::new("p", spec).with_namespace("shop").hostname(), "p.shop.svc");
}

#[test]
fn what_is_inside_postgres_is_ready_once_its_latest_spec_is_applied() {
    fn check<K: Kind>(spec: &str) {
        let cases = [
            (json!(null), Progressing),
            (json!({ "message": "waiting for the cluster to become primary" }), Progressing),
            (json!({ "applied": true }), Progressing),
            (json!({ "applied": true, "observedGeneration": 1 }), Progressing),
            (json!({ "applied": true, "observedGeneration": 2 }), Ready),
            (
                json!({ "applied": false, "observedGeneration": 1, "message": "no such role" }),
                Failed,
            ),
        ];
        for (status, expected) in cases {
            let mut manifest = brief(&format!("{} a {{cluster: {{}}, name: a, {spec}}}", K::KIND));
            manifest["metadata"]["generation"] = json!(2);
            manifest["status"] = status.clone();
            let readiness = K::from_value(manifest).unwrap().readiness();
            assert_eq!(readiness.state(), expected, "{} {status}", K::KIND);
            assert!(readiness.reason().ends_with(status["message"].as_str().unwrap_or_default()));
        }
    }
    check::<Database>("owner: o");
    check::<DatabaseRole>("");
    check::<Publication>("dbname: d, target: {}");
    check::<Subscription>("dbname: d, externalClusterName: e, publicationName: p");
}

#[test]
fn a_failed_database_names_the_part_that_failed() {
    let parts = [
        DatabaseObjectStatus::new("hstore", true),
        DatabaseObjectStatus::new("vector", false).with_message("is not available"),
    ];
    let status = DatabaseStatus::new().with_applied(false).with_extensions(parts);
    let database = Database::new("a", DatabaseSpec::new("c", "a", "o")).with_status(status);
    let expected = "failed: the operator could not apply it: extension vector: is not available";
    assert_eq!(database.readiness().to_string(), expected);
}
