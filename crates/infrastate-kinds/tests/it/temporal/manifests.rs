//! Reading, writing and migrating.

use infrastate_kinds::manifest::{Document, Kind};
use infrastate_kinds::temporal::*;
use serde_json::{Value, json};

use crate::temporal::fixtures::{self, full_manifests, key, round_trip, running, validate};

#[test]
fn rendered_manifests_read_back_the_same() {
    let orders = fixtures::deployment(GateInputSource::new().with_secret_key_ref(key()));
    let connection = Connection::new("main")
        .with_spec(ConnectionSpec::new("temporal.example:7233").with_api_key_secret_ref(key()));
    let yaml = [orders.to_yaml(), connection.to_yaml()].join("---\n");
    insta::assert_snapshot!(yaml);

    let documents = Document::read_all(&yaml).unwrap();
    assert_eq!(documents[0].parse::<WorkerDeployment>().unwrap(), orders);
    assert_eq!(documents[1].parse::<Connection>().unwrap(), connection);
}

#[test]
fn every_modelled_field_is_a_real_one() {
    for manifest in full_manifests() {
        assert!(!validate(&manifest).has_errors(), "{}", validate(&manifest));
        assert_eq!(round_trip(&manifest).unwrap(), (manifest, Vec::new()));
    }
}

#[test]
fn newer_fields_and_statuses_survive() {
    let mut manifest = fixtures::old_deployment().to_value();
    manifest["spec"]["rollout"]["steps"][1]["note"] = json!("watch the error rate");
    manifest["status"]["targetVersion"]["region"] = json!("eu");
    manifest["status"]["targetVersion"]["status"] = json!("Frozen");
    let (written, unmodelled) = round_trip(&manifest).unwrap();
    assert_eq!(written, manifest);
    assert_eq!(unmodelled, ["spec.rollout.steps[1].note", "status.targetVersion.region"]);
}

#[test]
fn shares_and_tokens_are_spelled_as_go_spells_them() {
    for (share, expected) in [(25.0, "25"), (0.0, "0"), (0.1, "0.1"), (33.333_332_f32, "33.333332")]
    {
        let target = TargetWorkerDeploymentVersion::new(running("v2", VersionStatus::Ramping));
        let written = serde_json::to_value(target.with_ramp_percentage(share)).unwrap();
        assert_eq!(written["rampPercentage"].to_string(), expected);
    }
    let mut manifest = fixtures::old_deployment().to_value();
    assert_eq!(manifest["status"]["versionConflictToken"], "AQID/w==");
    manifest["status"]["versionConflictToken"] = json!("AQID_w");
    assert_eq!(*round_trip(&manifest).unwrap_err().path().unwrap(), "status.versionConflictToken");
}

#[test]
fn what_a_go_client_writes_for_unset_fields_reads_as_unset() {
    let mut manifest = fixtures::old_deployment().to_value();
    manifest["metadata"]["creationTimestamp"] = Value::Null;
    manifest["spec"]["sunset"] = json!({ "scaledownDelay": null, "deleteDelay": null });
    manifest["status"] = json!({ "targetVersion": { "buildID": "", "status": "" } });
    let orders = TemporalWorkerDeployment::from_value(manifest).unwrap();
    let plan = Planner::new().plan(&orders, &Observed::new(), fixtures::time(0));
    assert_eq!(plan.waiting(), [Wait::NoTarget]);
    assert_eq!(orders.readiness().reason(), "the controller has not reported yet");
    let sunset = orders.spec.unwrap().sunset;
    assert_eq!(sunset.scaledown_delay_or_default().to_string(), "1h0m0s");
    assert_eq!(sunset.delete_delay_or_default().to_string(), "24h0m0s");
}

#[test]
fn a_list_reads_as_its_items() {
    let list = TemporalWorkerDeploymentList::new([fixtures::old_deployment()]);
    let json = serde_json::to_string(&list).unwrap();
    assert_eq!(serde_json::from_str::<TemporalWorkerDeploymentList>(&json).unwrap(), list);
    let documents = Document::read_all(&json).unwrap();
    assert_eq!(documents[0].parse::<TemporalWorkerDeployment>().unwrap(), list.items[0]);
}

#[test]
fn migration_keeps_what_people_wrote_and_leaves_the_stored_object_behind() {
    let mut stored = fixtures::old_deployment().to_value();
    stored["metadata"] = json!({
        "name": "orders", "namespace": "shop", "uid": "5c1f", "resourceVersion": "812", "generation": 4,
        "creationTimestamp": "2026-01-01T00:00:00Z", "managedFields": [{ "manager": "kubectl" }],
        "finalizers": ["temporal.io/migration-guard", "example.com/backup"],
        "labels": { "team": "shop", "temporal.io/migrated-to-wd": "true" },
        "annotations": { "kubectl.kubernetes.io/last-applied-configuration": "{}" },
    });
    let new = WorkerDeployment::from(TemporalWorkerDeployment::from_value(stored.clone()).unwrap());
    let metadata = json!({
        "name": "orders", "namespace": "shop", "finalizers": ["example.com/backup"],
        "labels": { "team": "shop" },
    });
    let expected = json!({
        "apiVersion": "temporal.io/v1alpha1", "kind": "WorkerDeployment", "metadata": metadata,
        "spec": stored["spec"],
    });
    assert_eq!(new.to_value(), expected);
    assert!(new.validate().is_empty());

    let spec = ConnectionSpec::new("temporal.example:7233").with_mutual_tls_secret_ref("cert");
    let old = TemporalConnection::new("main").with_spec(spec.clone());
    assert_eq!(Connection::from(old), Connection::new("main").with_spec(spec));
}

#[test]
fn the_json_schema_has_the_wire_names() {
    let schema = schemars::schema_for!(WorkerDeployment).to_value();
    let types = &schema["$defs"];
    let required = json!(["template", "workerOptions", "rollout", "sunset"]);
    assert_eq!(types["WorkerDeploymentSpec"]["required"], required);
    assert_eq!(types["TargetWorkerDeploymentVersion"]["required"], json!(["buildID", "status"]));
    assert_eq!(
        types["WorkerDeploymentStatus"]["properties"]["versionConflictToken"]["type"][0],
        "string"
    );
}
