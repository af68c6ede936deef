//! What is found before anything runs.

use infrastate_kubernetes::KubernetesRunner;
use infrastate_run::{OperationOptions, Operations, Project, Report, Result};
use infrastate_storage::backend::Registry;

use crate::units::{assert_has, map};

fn load(lines: &[&str]) -> Result<Project> {
    let head = "project: shop\nunits:\n  app:\n    args: {x: 1}\n";
    let text: String = lines.iter().map(|line| format!("    {line}\n")).collect();
    let builder = Project::builder().with_runner(KubernetesRunner::new());
    builder.parse("shop.yaml", format!("{head}{text}"))
}

fn cluster(spec: &str) -> Result<Project> {
    let head = "apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db}";
    load(&["kubernetes: {}", &format!("manifests: {{db: {{{head}, spec: {{{spec}}}}}}}")])
}

#[test]
fn every_fault_has_its_line() {
    let error = load(&[
        "kubernetes: {contxt: prod,",
        "  timeout: 5,",
        "  namespace: Shop}",
        "manifests:",
        "  a: {apiVersion: v1, kind: ConfigMap, metadata: {name: ../b}}",
        "  b: ./missing.yaml",
        "  c: {apiVersion: v1, kind: Secret, metadata: {name: '${{ self.c.kind }}'}}",
        "outputs:",
        "  one: {type: string, value: '${{ self.other.kind }}'}",
        "  two: string",
    ])
    .unwrap_err();
    let expected = [
        (5, "did you mean \"context\""),
        (6, "such as 90s"),
        (7, "a namespace is"),
        (8, "a cycle among c"),
        (9, "a name without /"),
        (10, "cannot read"),
        (13, "no such manifest"),
        (14, "\"value\" is required"),
    ];
    assert_eq!(error.faults().len(), expected.len(), "{error}");
    for (fault, (line, text)) in error.faults().iter().zip(expected) {
        assert_eq!(fault.position().unwrap().line, line, "{fault}");
        assert_has(fault.message(), text);
    }
}

#[test]
fn a_fault_in_a_file_is_placed_there() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let connection = "apiVersion: temporal.io/v1alpha1\nkind: Connection\nmetadata: {name: a}\n";
    let text =
        format!("{connection}spec: {{hostPort: 'a:1'}}\n---\n{connection}spec:\n  hostPort: a\n");
    std::fs::write(&file, text).unwrap();
    let error =
        load(&["kubernetes: {}", &format!("manifests: {{all: {:?}}}", file.path())]).unwrap_err();
    let [fault] = error.faults() else { panic!("{error}") };
    assert_eq!((fault.file(), fault.position().unwrap().line), (Some(file.path()), 10));
}

#[test]
fn a_reference_hides_no_fault_beside_it_and_causes_none() {
    for (spec, fault) in [
        ("instances: 1, storage: {size: 20GB, storageClass: '${{ x }}'}", "20Gi"),
        ("instances: 1, storage: {size: 1Gi, storageClas: '${{ x }}'}", "storageClass"),
    ] {
        assert_has(&cluster(spec).unwrap_err().to_string(), fault);
    }
    for spec in [
        "instances: '${{ x }}', minSyncReplicas: 2, maxSyncReplicas: 2, storage: {size: 1Gi}",
        "instances: 1, storage: {size: '${{ x }}Gi'}",
        "instances: 1, storage: '${{ x }}'",
    ] {
        cluster(spec).unwrap();
    }
}

#[tokio::test]
async fn no_cluster_is_assumed() {
    let project = load(&["kubernetes: {}", &format!("manifests: {{{}}}", map("a", ""))]).unwrap();
    let operations = Operations::new(project, Registry::new().open("memory:").await.unwrap());
    let error = operations.up(OperationOptions::new()).await.and_then(Report::into_result);
    assert_has(&error.unwrap_err().to_string(), "no cluster is named");
    // Nothing was applied, so nothing needs a cluster to be destroyed.
    assert!(operations.destroy(OperationOptions::new()).await.unwrap().is_success());
}

#[test]
fn a_fault_says_how_to_get_past_it() {
    let fault = |manifest: &str| {
        let loaded = load(&["kubernetes: {}", &format!("manifests: {{a: {{{manifest}}}}}")]);
        loaded.unwrap_err().to_string()
    };
    let numbered = fault("apiVersion: v1, kind: ConfigMap, metadata: {name: 2024}");
    assert_has(&numbered, "put the value in quotes");
    assert!(!numbered.contains("validate: false"), "{numbered}");

    let store = fault("apiVersion: postgresql.cnpg.io/v1, kind: ObjectStore, metadata: {name: a}");
    assert_has(&store, "apiVersion: barmancloud.cnpg.io/v1");
    assert_has(&store, "set `validate: false`");

    for content in ["{pin: 8675309}", "{pin: {8675309}}", "{pin: [8675309]}", "x8675309"] {
        let head = "apiVersion: v1, kind: Secret, metadata: {name: a}";
        let told = fault(&format!("{head}, stringData: {content}"));
        assert_has(&told, "is required");
        assert!(!told.contains("8675309"), "{told}");
    }
}
