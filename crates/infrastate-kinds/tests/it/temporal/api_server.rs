//! The kinds against the controller's real CRDs, and against an API server that has them.

use infrastate_kinds::manifest::{Document, Kind, to_yaml_stream};
use infrastate_kinds::temporal::*;
use infrastate_test_support::manifests::{as_stored, distinct, install_crds, kubectl, kubectl_ok};
use infrastate_test_support::{data, services};
use proptest::strategy::Strategy;
use serde_json::{Value, json};

use crate::temporal::fixtures::{full_manifests, round_trip, validate};
use crate::temporal::mutation;

fn crd(release: &str, kind: &str) -> Value {
    let file = format!("temporal/crds/{release}/temporal.io_{}s.yaml", kind.to_lowercase());
    let documents = Document::read_all(std::fs::read(data::upstream(&file)).unwrap()).unwrap();
    documents[0].value().clone()
}

/// The API server with the latest CRDs. Those refuse to create the old kinds, so the CRDs of
/// controller 1.1.1 stand beside them for a while, under a group of their own.
struct Server {
    old_group: String,
    old_crds: Vec<Value>,
}

impl Server {
    fn new() -> Self {
        let old_group = format!("{}.temporal.io", services::unique("old"));
        let old_crds = [TemporalWorkerDeployment::KIND, TemporalConnection::KIND].map(|kind| {
            let mut crd = crd("seed", kind);
            crd["metadata"]["name"] = json!(format!("{}s.{old_group}", kind.to_lowercase()));
            crd["spec"]["group"] = json!(old_group);
            crd
        });
        let server = Self { old_group, old_crds: old_crds.into() };
        let kinds = [WorkerDeployment::KIND, Connection::KIND, WorkerResourceTemplate::KIND];
        let crds = [&kinds.map(|kind| crd("latest", kind))[..], &server.old_crds].concat();
        install_crds(&to_yaml_stream(&crds));
        server
    }

    /// The manifests as this server needs them, each with a name of its own.
    fn address(&self, manifests: &[Value]) -> Vec<Value> {
        let mut addressed = manifests.to_vec();
        for manifest in &mut addressed {
            manifest["metadata"]["name"] = json!(services::unique("orders"));
            if is_old(manifest) {
                manifest["apiVersion"] = json!(format!("{}/v1alpha1", self.old_group));
            }
        }
        addressed
    }

    /// For each manifest, nothing if a strict dry run accepts it, and otherwise the complaint. One
    /// about unknown fields does not name its object, so it is empty here.
    fn complaints(&self, manifests: &[Value]) -> Vec<Option<String>> {
        let manifests = self.address(manifests);
        let stream = to_yaml_stream(&manifests);
        let output = kubectl("create --dry-run=server --validate=strict -o name", &stream);
        let [accepted, refused] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        let complaint = |manifest: &Value| {
            let name = manifest["metadata"]["name"].as_str().unwrap();
            let line = || refused.lines().find(|line| line.contains(name)).unwrap_or_default();
            (!accepted.contains(name)).then(|| line().to_owned())
        };
        manifests.iter().map(complaint).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        kubectl("delete --wait=false", &to_yaml_stream(&self.old_crds));
    }
}

fn is_old(manifest: &Value) -> bool {
    manifest["kind"].as_str().unwrap().starts_with("Temporal")
}

#[test]
#[ignore = "needs kube-apiserver and the controller's CRDs"]
fn an_api_server_with_the_upstream_crds_agrees() {
    let server = Server::new();
    every_modelled_field_is_stored(&server);
    verdicts_on_generated_manifests_agree(&server);
}

fn every_modelled_field_is_stored(server: &Server) {
    let full = full_manifests();
    let addressed = server.address(&full);
    let stream = to_yaml_stream(&addressed);
    kubectl_ok("create --dry-run=server --validate=strict", &stream);

    let with_status = to_yaml_stream(addressed.iter().filter(|it| it.get("status").is_some()));
    let stored = Document::read_all(as_stored(&stream, &with_status)).unwrap();
    assert_eq!(stored.len(), full.len());
    for (stored, sent) in stored.iter().zip(&full) {
        let mut stored = stored.value().clone();
        stored["apiVersion"] = sent["apiVersion"].clone();
        assert_eq!((&stored["spec"], &stored["status"]), (&sent["spec"], &sent["status"]));
        assert!(!validate(&stored).has_errors(), "{}", validate(&stored));
        assert_eq!(round_trip(&stored).unwrap().0, stored);
    }
}

#[allow(clippy::print_stdout)]
fn verdicts_on_generated_manifests_agree(server: &Server) {
    let strategy = mutation::manifest().prop_filter("too new", |it| !needs_controller_1_2(it));
    let manifests = distinct(strategy, 1200);

    let (mut valid, mut refused, mut disagreements) = (0, 0, Vec::new());
    for (manifest, complaint) in manifests.iter().zip(server.complaints(&manifests)) {
        let diagnostics = validate(manifest);
        let mut errors = diagnostics.errors().map(|it| (it.path().to_string(), it.message()));
        match (diagnostics.has_errors(), &complaint) {
            (false, None) => valid += 1,
            (true, Some(complaint)) if errors.any(|(path, says)| names(complaint, &path, says)) => {
                refused += 1;
            }
            (true, None) if errors.all(|(path, says)| is_left_to_go(manifest, &path, says)) => {}
            _ => disagreements.push(format!("{manifest}\nserver: {complaint:?}\n{diagnostics}")),
        }
    }
    println!("{valid} valid and accepted, {refused} refused for the same field");
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert!(valid >= 300 && refused >= 300);
}

/// Whether the server's complaint is about the field at `path`.
fn names(complaint: &str, path: &str, message: &str) -> bool {
    // In an object that stands where none belongs, the server finds every field unknown.
    let is_unknown = message == "unknown field" || message.ends_with("found an object");
    complaint.contains(&format!("{path}: ")) || (complaint.is_empty() && is_unknown)
}

fn needs_controller_1_2(manifest: &Value) -> bool {
    let input = &manifest["spec"]["rollout"]["gate"]["input"];
    is_old(manifest) && !input.is_null() && !input.is_object()
}

/// Whether the fault is one that only the controller's webhook or its decoding finds.
fn is_left_to_go(manifest: &Value, path: &str, message: &str) -> bool {
    let is_template = manifest["kind"] == WorkerResourceTemplate::KIND;
    (is_template && path.starts_with("spec.template"))
        || (is_old(manifest) && (path == "spec.rollout.steps" || path.ends_with("pauseDuration")))
        || (path.starts_with("spec.sunset") && message.ends_with("is not a Go duration"))
        || message.ends_with("of the step before")
        || message == "is out of range"
}
