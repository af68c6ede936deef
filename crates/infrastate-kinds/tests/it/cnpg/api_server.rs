//! The kinds against CloudNativePG's real CRDs, and against an API server that has them.

use infrastate_kinds::cnpg::*;
use infrastate_kinds::manifest::{Diagnostic, Document, Kind, to_yaml_stream};
use infrastate_test_support::manifests::{
    accepted_names, as_stored, cnpg_crd, distinct, install_crds, keeps,
};
use infrastate_test_support::{data, services};
use serde_json::{Value, json};

use crate::cnpg::fixtures::{edited_manifests, full_manifests, round_trip, validate};

fn crd((api_version, kind): (&str, &str)) -> String {
    std::fs::read_to_string(data::upstream(&cnpg_crd(api_version, kind))).unwrap()
}

#[test]
#[ignore = "needs kube-apiserver and CloudNativePG's CRDs"]
fn an_api_server_with_the_upstream_crds_agrees() {
    install_crds(&kinds().map(crd).collect::<Vec<_>>().join("\n---\n"));
    every_modelled_field_is_stored();
    for (_, kind) in kinds() {
        // A Cluster has most of the fields.
        verdicts_on_generated_manifests_agree(kind, if kind == Cluster::KIND { 600 } else { 120 });
    }
}

/// Each manifest with a name of its own, in a namespace that exists.
fn addressed(mut manifests: Vec<Value>) -> Vec<Value> {
    for manifest in &mut manifests {
        manifest["metadata"]["name"] = json!(services::unique("db"));
        if !ClusterImageCatalog::matches(manifest) {
            manifest["metadata"]["namespace"] = json!("default");
        }
    }
    manifests
}

fn every_modelled_field_is_stored() {
    let full = addressed(full_manifests());
    let stream = to_yaml_stream(&full);
    assert_eq!(accepted_names(&stream).len(), full.len());

    let with_status = to_yaml_stream(full.iter().filter(|it| it.get("status").is_some()));
    let stored = Document::read_all(as_stored(&stream, &with_status)).unwrap();
    assert_eq!(stored.len(), full.len());
    for (stored, sent) in stored.iter().map(Document::value).zip(&full) {
        assert!(keeps(sent, stored), "sent {sent}\nstored {stored}");
        assert!(!validate(stored).has_errors(), "{}", validate(stored));
        assert_eq!(round_trip(stored).unwrap().0, *stored);
    }
}

/// The server runs no webhook, so it is held against our verdict with the operator's rules off.
#[expect(clippy::print_stdout, reason = "the manual quotes these counts")]
fn verdicts_on_generated_manifests_agree(kind: &str, count: usize) {
    let manifests = addressed(distinct(edited_manifests(|it| it["kind"] == kind), count));
    let accepted = accepted_names(&to_yaml_stream(&manifests));
    let (mut valid, mut refused, mut disagreements) = (0, 0, Vec::new());
    for mut manifest in manifests {
        let is_accepted = accepted.contains(manifest["metadata"]["name"].as_str().unwrap());
        valid += usize::from(!validate(&manifest).has_errors());
        refused += usize::from(!is_accepted);

        manifest["metadata"]["annotations"]["cnpg.io/validation"] = json!("disabled");
        let diagnostics = validate(&manifest);
        // The server stores an integer that is too wide, and the operator cannot decode it.
        let only_go_minds = |error: &Diagnostic| error.message() == "is out of range";
        let agrees = if is_accepted {
            diagnostics.errors().all(only_go_minds)
        } else {
            diagnostics.has_errors()
        };
        if !agrees {
            disagreements.push(format!("accepted: {is_accepted}: {manifest}\n{diagnostics}"));
        }
    }
    println!("{kind}: {valid} valid and accepted, {refused} invalid and refused");
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert!(valid >= count / 10 && refused >= count / 10);
}

#[test]
#[ignore = "needs CloudNativePG's CRDs"]
fn the_upstream_crds_fix_the_same_fields() {
    fn collect(schema: &Value, path: &str, found: &mut Vec<String>) {
        for rule in schema["x-kubernetes-validations"].as_array().into_iter().flatten() {
            match rule["rule"].as_str().unwrap() {
                "self == oldSelf" if path.ends_with(".cluster") => {
                    found.push(format!("{path}.name"))
                }
                "self == oldSelf" => found.push(path.to_owned()),
                "self.name == oldSelf.name" => found.push(format!("{path}.name")),
                _ => {}
            }
        }
        for (name, part) in schema["properties"].as_object().into_iter().flatten() {
            collect(part, &format!("{path}.{name}"), found);
        }
    }
    for (api_version, kind) in kinds() {
        let crd = Document::read_all(crd((api_version, kind))).unwrap().remove(0).into_value();
        let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let mut theirs = Vec::new();
        collect(&root["properties"]["spec"], "spec", &mut theirs);
        let ours = immutable_fields(&json!({ "apiVersion": api_version, "kind": kind }));
        let mut ours: Vec<_> = ours.iter().map(ToString::to_string).collect();
        ours.sort();
        theirs.sort();
        assert_eq!(ours, theirs, "{kind}");
    }
}
