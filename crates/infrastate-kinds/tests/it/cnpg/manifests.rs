//! Rendering, parsing and what survives between them.

use std::collections::BTreeSet;

use infrastate_kinds::cnpg::*;
use infrastate_kinds::manifest::{Document, ErrorKind, Kind, List, to_yaml_stream};
use infrastate_test_support::manifests::check_round_trip;
use infrastate_test_support::{data, seeded};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::cnpg::fixtures::{
    edited_manifests, error_paths, full_manifests, recorded_cases, round_trip, validate,
};

#[test]
fn full_manifests_render_and_read_back() {
    let full = full_manifests();
    insta::assert_snapshot!(to_yaml_stream([&full[0]].into_iter().chain(&full[2..])));
    for manifest in full {
        assert_eq!(error_paths(&validate(&manifest)), [""; 0]);
        assert_eq!(round_trip(&manifest).unwrap(), (manifest, vec![]));
    }
}

/// Notes each `Type.field` of `root`'s definitions that `value` sets.
fn note_fields(root: &Value, schema: &Value, value: &Value, set: &mut BTreeSet<String>) {
    for option in schema["anyOf"].as_array().into_iter().flatten() {
        note_fields(root, option, value, set);
    }
    if let Some(entry) = schema.get("additionalProperties") {
        for value in value.as_object().into_iter().flat_map(|entries| entries.values()) {
            note_fields(root, entry, value, set);
        }
    }
    for item in value.as_array().into_iter().flatten() {
        note_fields(root, &schema["items"], item, set);
    }
    let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) else {
        return;
    };
    for (field, part) in value.as_object().into_iter().flatten() {
        set.insert(format!("{name}.{field}"));
        note_fields(root, &root["$defs"][name]["properties"][field], part, set);
    }
}

#[test]
fn the_full_manifests_set_every_modelled_field() {
    let mut generator = schemars::SchemaGenerator::default();
    generator.subschema_for::<(Cluster, Backup, ScheduledBackup, Pooler)>();
    generator.subschema_for::<(Database, DatabaseRole, Publication, Subscription)>();
    generator.subschema_for::<(ImageCatalog, ClusterImageCatalog, ObjectStore)>();
    let root = json!({ "$defs": generator.definitions() });
    let mut set = BTreeSet::new();
    for manifest in full_manifests() {
        note_fields(&root, &json!({ "$ref": manifest["kind"] }), &manifest, &mut set);
    }
    let types = generator.definitions().iter().filter(|(name, _)| *name != "ObjectMeta");
    let modelled: BTreeSet<_> = types
        .filter_map(|(name, schema)| Some((name, schema["properties"].as_object()?)))
        .flat_map(|(name, fields)| fields.keys().map(move |field| format!("{name}.{field}")))
        .collect();
    assert!(modelled.len() > 180);
    assert_eq!(modelled.difference(&set).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn each_recorded_fault_is_reported_alone() {
    for case in recorded_cases() {
        let expected: Vec<_> = case["field"].as_str().into_iter().collect();
        assert_eq!(error_paths(&validate(&case["manifest"])), expected, "{}", case["name"]);
    }
}

#[test]
fn unmodelled_fields_are_kept_listed_and_validated() {
    let mut cluster = Cluster::from_yaml(
        "{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db}, spec: {
            enablePDB: no, storage: {size: 1Gi}, backup: null, instances: 2.0,
            externalClusters: [{name: old, plugin: {name: p}, sslKey: {key: k}}]}}",
    )
    .unwrap();
    assert_eq!(cluster.unmodelled_fields(), ["spec.enablePDB", "spec.externalClusters[0].sslKey"]);
    assert_eq!(cluster.spec.unmodelled.get("enablePDB"), Some(&json!(false)));
    assert_eq!((cluster.spec.instances_or_default(), &cluster.spec.backup), (2, &None));
    assert!(cluster.validate().is_empty());

    cluster.spec = cluster.spec.with_unmodelled("logLevel", "loud");
    assert_eq!(error_paths(&cluster.validate()), ["spec.logLevel"]);
}

#[test]
fn what_cannot_be_read_is_refused_with_its_place() {
    let head = "apiVersion: postgresql.cnpg.io/v1\nkind: Cluster\nmetadata: {name: db}\n";
    let refusal = |text: &str| {
        let error = Cluster::from_yaml(text).unwrap_err();
        format!("{:?}: {error}", error.kind())
    };
    let refusals = [
        format!("{head}spec:\n  postgresql:\n    parameters:\n      jit: off\n"),
        format!(
            "{head}spec:\n  externalClusters:\n  - connectionParameters: password=hunter2\n    name: a"
        ),
        format!("{head}spec:\n  externalClusters:\n  - plugin: {{name: p}}\n"),
        format!("{head}spec: {{}}\nstatus: {{instances: many}}\n"),
        head.to_owned(),
        head.replace("Cluster", "Pooler"),
        format!("{head}spec: {{}}\n---\n{head}spec: {{}}\n"),
        String::new(),
    ];
    insta::assert_snapshot!(refusals.map(|text| refusal(&text)).join("\n"));
    let backup = Backup::new("once", BackupSpec::new("db"));
    assert!(serde_json::from_value::<Cluster>(backup.to_value()).is_err());
    assert_eq!(Cluster::from_yaml(backup.to_json()).unwrap_err().kind(), ErrorKind::WrongKind);
}

#[test]
fn a_typed_list_reads_back_as_its_items() {
    let backups = ["a", "b"].map(|name| Backup::new(name, BackupSpec::new("db")));
    let list = List::new(backups.clone());
    let json = serde_json::to_string(&list).unwrap();
    assert!(json.contains(r#""kind":"BackupList""#));
    assert_eq!(serde_json::from_str::<List<Backup>>(&json).unwrap(), list);
    let items = Document::read_all(json).unwrap();
    assert_eq!(items.iter().map(|item| item.parse().unwrap()).collect::<Vec<Backup>>(), backups);
}

#[test]
fn debug_shows_no_credential() {
    let old = ExternalCluster::new("old")
        .with_connection_parameters([("host", "old.example"), ("password", "hunter2")]);
    let spec = ClusterSpec::new()
        .with_external_clusters([old])
        .with_unmodelled("env", json!([{ "name": "TOKEN", "value": "hunter2" }]));
    let values = HelmValues::new().with_value("config", json!({ "token": "hunter2" }));
    let shown = format!("{spec:?} {:?}", OperatorBootstrap::new("cnpg").with_custom_values(values));
    assert!(shown.contains("old.example") && !shown.contains("hunter2"), "{shown}");
}

#[test]
#[ignore = "needs CloudNativePG's samples"]
fn upstream_samples_are_valid_and_lose_nothing() {
    let files: Vec<_> = std::fs::read_dir(data::upstream("cnpg/samples")).unwrap().collect();
    assert_eq!(files.len(), 15);
    for path in files.into_iter().map(|file| file.unwrap().path()) {
        let documents = Document::read_all(std::fs::read(&path).unwrap()).unwrap();
        let mut ours = documents.iter().filter(|it| it.api_version() == Some(Cluster::API_VERSION));
        for manifest in [ours.next().unwrap()].into_iter().chain(ours).map(Document::value) {
            assert_eq!(error_paths(&validate(manifest)), [""; 0], "{}", path.display());
            assert_eq!(round_trip(manifest).unwrap().0, *manifest, "{}", path.display());
        }
    }
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn what_is_valid_parses_and_what_parses_loses_nothing(manifest in edited_manifests(|_| true)) {
        check_round_trip(&manifest, |it| !validate(it).has_errors(), |it| {
            Ok(round_trip(it).map_err(|error| error.path().map(ToString::to_string))?.0)
        })?;
    }
}
