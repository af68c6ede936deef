//! What validation says.

use infrastate_kinds::manifest::{Document, Severity, ValidationOptions};
use serde_json::json;

use crate::temporal::fixtures::validate;

fn diagnostics(yaml: &str) -> String {
    let yaml = format!("apiVersion: temporal.io/v1alpha1\n{yaml}");
    validate(Document::read_all(&yaml).unwrap()[0].value()).to_string()
}

const FAULTY_DEPLOYMENT: &str = "
metadata: {name: orders}
spec:
  replicas: '3'
  workerOptions: {connection: main, temporalNamespace: '', unsafeCustomBuildID: feature/x}
  sunset: {scaleDownDelay: 1h, deleteDelay: 7d}
  rollout:
    strategy: Progressive
    steps:
    - {rampPercentage: 50, pauseDuration: 29s}
    - {rampPercentage: 20, pauseDuration: 1d}
    - {rampPercentage: 100, pauseDuration: 60}
    gate: {workflowType: Smoke, input: {}, inputFrom: {}}
  template:
    spec:
      containers:
      - {name: worker, image: orders, resources: {limits: {memory: 1GB}}}
      - {name: worker, image: orders, imagePolicy: Always}
";

#[test]
fn every_fault_of_a_deployment_at_once() {
    insta::assert_snapshot!(diagnostics(&format!("kind: WorkerDeployment{FAULTY_DEPLOYMENT}")));
}

#[test]
fn the_old_kind_names_the_fields_that_its_webhook_names() {
    let yaml = format!("kind: TemporalWorkerDeployment{FAULTY_DEPLOYMENT}");
    insta::assert_snapshot!(diagnostics(&yaml));
}

#[test]
fn what_is_accepted_but_cannot_work_is_a_warning() {
    let told = diagnostics(
        "kind: WorkerDeployment
metadata: {name: orders.eu}
spec:
  replicas: -1
  workerOptions: {connectionRef: {name: main}, temporalNamespace: shop}
  sunset: {deleteDelay: -1h}
  rollout:
    strategy: AllAtOnce
    steps: [{rampPercentage: 50, pauseDuration: 1m}]
    gate: {workflowType: '', inputFrom: {secretKeyRef: {key: input}}}
  template: {spec: {restartPolicy: Never, containers: [{name: worker}]}}
",
    );
    assert!(!told.contains("error: "));
    insta::assert_snapshot!(told);
}

#[test]
fn every_fault_of_a_connection_at_once() {
    insta::assert_snapshot!(diagnostics(
        "kind: TemporalConnection
metadata: {name: main}
spec:
  hostPort: grpc://temporal.example:72330
  mutualTLSSecretRef: {name: client.cert}
  apiKeySecretRef: {name: cloud}
  tls: {serverName: temporal.example}
"
    ));
}

#[test]
fn every_fault_of_a_resource_template_at_once() {
    insta::assert_snapshot!(diagnostics(
        "kind: WorkerResourceTemplate
metadata: {name: orders}
spec:
  template:
    kind: Pod
    metadata: {name: mine, namespace: ''}
    spec:
      minReplicas: 0
      scaleTargetRef: {}
      nested: {scaleTargetRef: {name: orders}}
      selector: {matchLabels: {app: orders}}
      metrics:
      - external: {metric: {selector: {matchLabels: {queue: main, temporal_namespace: shop}}}}
      triggers:
      - {type: temporal, metadata: {namespace: shop, workerDeploymentName: ''}}
      - {type: cron, metadata: {namespace: shop}}
"
    ));
}

#[test]
fn an_option_lets_unknown_fields_pass_with_a_warning() {
    let manifest = json!({
        "apiVersion": "temporal.io/v1alpha1", "kind": "Connection", "metadata": { "name": "main" },
        "spec": { "hostPort": "temporal.example:7233", "proxy": "none" },
    });
    assert!(validate(&manifest).has_errors());
    let lenient = ValidationOptions::new().with_unknown_fields(Severity::Warning);
    let diagnostics = infrastate_kinds::temporal::validate(&manifest, &lenient).unwrap();
    assert_eq!((diagnostics.errors().count(), diagnostics.warnings().count()), (0, 1));
}

#[test]
fn only_the_kinds_of_this_group_are_judged() {
    let judge = |api_version, kind| {
        let manifest =
            json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": "a" } });
        infrastate_kinds::temporal::validate(&manifest, &ValidationOptions::new())
    };
    assert_eq!(judge("example.com/v1", "Connection"), None);
    assert_eq!(judge("temporal.io/v1beta1", "TemporalCluster"), None);
    assert_eq!(*judge("temporal.io/v1", "Connection").unwrap()[0].path(), "apiVersion");
}
