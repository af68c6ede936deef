//! Manifests survive writing, one that validates parses, and parsing does not make it invalid.

use infrastate_kinds::manifest::{Document, Kind, ValidationOptions, to_yaml_stream};
use infrastate_kinds::{cnpg, temporal};

use crate::{accepted, check_message, samples};

pub fn check(input: &[u8]) {
    let Some(documents) = accepted(Document::read_all(input)) else { return };
    let values = || documents.iter().map(Document::value);
    let reread = Document::read_all(to_yaml_stream(values())).unwrap();
    assert!(reread.iter().map(Document::value).eq(values()));

    let mut links = cnpg::Links::new();
    for document in &documents {
        links.add_document(document);
        check_as::<cnpg::Backup>(document);
        check_as::<cnpg::Cluster>(document);
        check_as::<cnpg::ClusterImageCatalog>(document);
        check_as::<cnpg::Database>(document);
        check_as::<cnpg::DatabaseRole>(document);
        check_as::<cnpg::ImageCatalog>(document);
        check_as::<cnpg::ObjectStore>(document);
        check_as::<cnpg::Publication>(document);
        check_as::<cnpg::Subscription>(document);
        check_as::<cnpg::Pooler>(document);
        check_as::<cnpg::ScheduledBackup>(document);
        check_as::<temporal::Connection>(document);
        check_as::<temporal::TemporalConnection>(document);
        check_as::<temporal::TemporalWorkerDeployment>(document);
        check_as::<temporal::WorkerDeployment>(document);
        check_as::<temporal::WorkerResourceTemplate>(document);
    }
    links.warnings().iter().for_each(|warning| check_message(warning.diagnostic()));
}

fn check_as<K: Kind>(document: &Document) {
    if !document.is::<K>() {
        return;
    }
    let diagnostics = document.validate::<K>(&ValidationOptions::new());
    for diagnostic in &diagnostics {
        check_message(diagnostic);
        assert!(!diagnostic.hint().is_empty() && document.line(diagnostic.path()) > 0);
    }
    let Some(object) = accepted(document.parse::<K>()) else {
        return assert!(!diagnostics.is_empty(), "it validates, but does not parse");
    };
    object.readiness();
    assert_eq!(K::from_value(object.to_value()).unwrap().to_value(), object.to_value());
    if !diagnostics.has_errors() {
        let diagnostics = object.validate();
        assert!(!diagnostics.has_errors(), "{diagnostics}");
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let manifests = ["cnpg.jsonl", "temporal.jsonl"].map(|name| samples::fields(name, "manifest"));
    let mut seeds = samples::texts(&["kind: PoolerList\nitems:\n- {a: on, b: 0755}\n---\n{}\n"]);
    seeds.extend(manifests.iter().flatten().map(|it| it.to_yaml().unwrap().into_bytes()));
    seeds
}
