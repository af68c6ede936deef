//! The operator's rules, on both sides of each limit. The verdicts are model-labelled from the
//! source of CloudNativePG 1.30.0.

use infrastate_kinds::cnpg::*;
use infrastate_kinds::manifest::{Diagnostics, Document, Kind, Severity, ValidationOptions};
use infrastate_test_support::seeded;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::cnpg::fixtures::{error_paths, validate};

fn manifest(kind: &str, mut spec: Value, fields: &str) -> Value {
    let fields = Document::read_all(format!("{{{fields}}}")).unwrap().remove(0).into_value();
    spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({ "apiVersion": Cluster::API_VERSION, "kind": kind, "metadata": { "name": "db" }, "spec": spec })
}

/// Each line is fields of the spec, `=>`, and the paths of their errors under `spec`.
fn check(kind: &str, base: &Value, cases: &str) {
    let mut differences = Vec::new();
    for line in cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (fields, expected) = line.rsplit_once("=>").unwrap();
        let expected: Vec<_> =
            expected.split_whitespace().map(|path| format!("spec.{path}")).collect();
        let diagnostics = validate(&manifest(kind, base.clone(), fields));
        if error_paths(&diagnostics) != expected {
            differences.push(format!("{line}\n{diagnostics}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn clusters() {
    check(
        Cluster::KIND,
        &json!({ "storage": { "size": "1Gi" } }),
        include_str!("cluster_rules.txt"),
    );
}

#[test]
fn backups_and_poolers() {
    let cluster = json!({ "name": "orders" });
    let backups = "
online: false => online
method: volumeSnapshot, online: false, onlineConfiguration: {} =>
method: plugin, pluginConfiguration: {name: ''} => pluginConfiguration
method: plugin, pluginConfiguration: {name: p}, online: true =>";
    check(Backup::KIND, &json!({ "cluster": cluster }), backups);
    let schedules = "method: plugin =>\nonlineConfiguration: {} => onlineConfiguration";
    check(ScheduledBackup::KIND, &json!({ "cluster": cluster, "schedule": "@daily" }), schedules);
    let poolers = "
pgbouncer: {serverTLSSecret: {name: s}} => pgbouncer.authQuery
pgbouncer: {serverTLSSecret: {name: s}, authQuery: q} =>
pgbouncer: {authQuerySecret: {name: ''}, authQuery: q} => pgbouncer.authQuerySecret
pgbouncer: {image: i, imageCatalogRef: {apiGroup: postgresql.cnpg.io, kind: ImageCatalog, name: c, key: k}} => pgbouncer
monitoring: {enablePodMonitor: true, tls: {enabled: true}} => pgbouncer.clientTLSSecret
template: {spec: {containers: []}} =>
template: {spec: {containers: [{name: a}, {name: a}]}} => template.spec.containers[1]
template: {spec: {containers: [{name: a, resources: {limits: {cpu: lots}}}]}} => template.spec.containers[0].resources.limits.cpu
deploymentStrategy: {rollingUpdate: {surge: 1}} => deploymentStrategy.rollingUpdate.surge";
    check(Pooler::KIND, &json!({ "cluster": cluster, "pgbouncer": {} }), poolers);
}

fn schedule(text: &str) -> Diagnostics {
    ScheduledBackup::new("nightly", ScheduledBackupSpec::new("db", text)).validate()
}

#[test]
fn schedules() {
    let accepted = "0 0 0 29 2 *|0 0 0 31 2 MON|0 0 0 ? jan-MAR/2 sun|0 5/15 1,,2 * * ?|@midnight|\
                    @every 1h30m|@every -1s| 0  0 2 * * * |59 59 23 31 12 6|0 0 0 */40 * *";
    for text in accepted.split('|') {
        assert_eq!(schedule(text).to_string(), "", "{text}");
    }
    let refused = "60 0 0 * * *|0 0 0 0 * *|0 0 0 31 4,6 *|0 0 0 30 2 */2|0 0 5-1 * * *|0 0 0 L * *|\
                   0 0 0 * * 1#2|0 0 0 * * MONDAY|0 1-2-3 0 * * *|0 */2/3 0 * * *|0 , 0 * * *|@reboot|\
                   @DAILY|@daily |@every|TZ=UTC 0 0 2 * *|0 0 -1 * * *";
    for text in refused.split('|') {
        assert_eq!(error_paths(&schedule(text)), ["spec.schedule"], "{text}");
    }
}

#[test]
fn five_fields_are_explained() {
    let texts =
        ["0 2 * * *", "*/15 * * * *", "30 4 1 * *", "0 3 * * 1-5", "0 1 * * 0", "0 1 15 6 7"];
    insta::assert_snapshot!(texts.map(|text| format!("{text}\n{}", schedule(text))).join("\n\n"));
}

#[test]
fn every_fault_is_reported_at_once_with_its_line() {
    let file = "\
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: orders.prod
  labels: {team: shop floor}
spec:
  instances: three
  imageName: timescale/timescaledb-ha:pg16
  storage:
    size: 10GB
    storageclass: fast
  postgresql:
    parameters:
      jit: off
      shared_buffers: 256Mi
      shared_preload_libraries: pgaudit
  monitoring:
    enabled: true
    podMonitorEnabled: true
  bootstrap:
    recovery: {source: orign}
  externalClusters:
  - name: origin
    password: hunter2
  backup:
    retentionPolicy: 48h
    barmanObjectStore:
      destinationPath: s3://backups
      s3Credentials: {region: eu-west-1}
      wal: {compression: zst, maxParallel: 0}
";
    let document = Document::read_all(file).unwrap().remove(0);
    let diagnostics = document.validate::<Cluster>(&ValidationOptions::new());
    let lines: Vec<_> =
        diagnostics.iter().map(|it| format!("{}: {it}", document.line(it.path()))).collect();
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn what_a_newer_operator_may_know_can_be_a_warning() {
    let fields = "pgbouncer: {parameters: {auth_user: u}}, autoscale: true, instances: -1";
    let pooler = manifest(Pooler::KIND, json!({ "cluster": { "name": "orders" } }), fields);
    assert_eq!(validate(&pooler).errors().count(), 3);
    let lenient = ValidationOptions::new().with_unknown_fields(Severity::Warning);
    let diagnostics = Pooler::validate_value(&pooler, &lenient);
    assert_eq!(error_paths(&diagnostics), ["spec.instances"]);
    assert_eq!(diagnostics.warnings().count(), 2);
}

#[test]
fn annotations_change_the_rules() {
    let with = |key: &str, value: &str, fields: &str| {
        let mut cluster = manifest(Cluster::KIND, json!({ "storage": { "size": "1Gi" } }), fields);
        cluster["metadata"]["annotations"] = json!({ key: value });
        error_paths(&validate(&cluster))
    };
    let broken = "imageName: pg, instances: 0";
    assert_eq!(with("cnpg.io/validation", "disabled", broken), ["spec.instances"]);
    assert_eq!(with("cnpg.io/validation", "enabled", broken), ["spec.imageName", "spec.instances"]);
    assert_eq!(
        with("cnpg.io/hibernation", "true", ""),
        ["metadata.annotations.cnpg.io/hibernation"]
    );
    let no_archive = "postgresql: {parameters: {archive_mode: 'off'}}";
    assert_eq!(with("cnpg.io/skipWalArchiving", "enabled", no_archive), [""; 0]);
}

#[test]
fn only_our_kinds_are_validated() {
    let errors = |api_version: &str, kind: &str| {
        let mut object = Backup::new("once", BackupSpec::new("db")).to_value();
        (object["apiVersion"], object["kind"]) = (json!(api_version), json!(kind));
        infrastate_kinds::cnpg::validate(&object, &ValidationOptions::new())
            .map(|it| error_paths(&it))
    };
    assert_eq!(errors("velero.io/v1", "Backup"), None);
    assert_eq!(errors("postgresql.cnpg.io/v1", "FailoverQuorum"), None);
    assert_eq!(errors("barmancloud.cnpg.io/v1", "Backup").unwrap(), ["kind"]);
    for slip in ["backups", " Backup ", "Ｂａｃｋｕｐ", ""] {
        assert_eq!(errors("postgresql.cnpg.io/v1", slip).unwrap(), ["kind"]);
    }
    assert_eq!(errors("postgresql.cnpg.io/v2", "Backup").unwrap(), ["apiVersion"]);
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_suggested_schedule_is_faultless(text in "([0-9]{1,2}|[*?]|[0-7]-[0-7]|[*0-9]/[0-9]|[-,/é])( ([0-9]{1,2}|[*]|[*]|[0-7]-[0-7]|[1-7],[1-7]|[*0-9]/[0-9])){3,5}") {
        for diagnostic in schedule(&text) {
            if let Some((_, meant)) = diagnostic.hint().split_once("did you mean \"") {
                prop_assert_eq!(schedule(meant.trim_end_matches("\"?")).to_string(), "");
            }
        }
    }
}
