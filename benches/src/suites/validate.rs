//! `validate` on 1,000 CloudNativePG manifests, beside a server-side dry run, and its memory on
//! one large list.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use infrastate::cnpg;
use infrastate::cty::Value;
use infrastate::manifest::{Document, to_yaml_stream};
use infrastate_test_support::data;
use infrastate_test_support::manifests::cnpg_crd;
use infrastate_test_support::services::free_port;
use serde_json::json;
use tempfile::TempDir;

use crate::measure;
use crate::programs::{self, output};
use crate::table::{Figure, Table};

const MANIFESTS: usize = 1_000;
/// kubectl takes seconds for each.
const SAMPLES: usize = 3;
/// Enough for a file of which the program's own size is a small part.
const LISTED_MANIFESTS: usize = 100_000;
const MOST_MEMORY_PER_BYTE: f64 = 4.0;

pub(crate) fn run() -> Vec<Table> {
    let server = ApiServer::start();
    let (crds, peer): (Vec<_>, _) = match env::var_os("INFRASTATE_UPSTREAM") {
        Some(_) => (cnpg::kinds().map(real_crd).collect(), "kubectl, with the operator's CRDs"),
        None => (cnpg::kinds().map(open_crd).collect(), "kubectl, with no schemas"),
    };
    let crds = server.save("crds.yaml", crds);
    output(server.kubectl("apply --server-side -f").arg(&crds));
    output(server.kubectl("wait --for=condition=Established --timeout=60s -f").arg(&crds));

    let file = server.save("manifests.yaml", manifests(MANIFESTS));
    let mut validate = programs::command(programs::binary());
    validate.args(["validate", "--json"]).arg(&file);
    let mut dry_run = server.kubectl("apply --dry-run=server -f");
    dry_run.arg(&file);
    let [ours, theirs] = measure::commands(SAMPLES, [validate, dry_run]);

    let report = programs::json(&ours.stdout);
    assert_eq!([&report["checked"], &report["errors"]], [MANIFESTS, 0]);
    assert_eq!(theirs.stdout.matches("created (server dry run)").count(), MANIFESTS);
    let mut table = Table::faster("Command", peer);
    table.row("`validate`", ours.time(), theirs.time(), Some(50.0));
    vec![table, memory()]
}

fn memory() -> Table {
    let items = manifests(LISTED_MANIFESTS);
    let values: String = items.iter().map(|item| format!("{item}\n")).collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let files = [
        ("A `List` in YAML", to_yaml_stream([&list])),
        ("A `List` in JSON", list.to_string()),
        ("JSON values, one to a line", values),
    ];
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("manifests");
    let mut table = Table::cost(["File", "Peak memory", "Size of the file"]);
    for (title, text) in files {
        fs::write(&path, &text).unwrap();
        let mut validate = programs::command(programs::binary());
        let run = measure::once(validate.arg("validate").arg(&path));
        assert!(run.stdout.contains(&format!("checked {LISTED_MANIFESTS} objects: 0 errors")));
        let size = Figure::Bytes(text.len() as f64);
        table.row(title, run.memory(), size, Some(MOST_MEMORY_PER_BYTE));
    }
    table
}

/// The valid manifests of the test vectors, again and again under new names.
fn manifests(count: usize) -> Vec<serde_json::Value> {
    let cases = fs::read_to_string(data::path("cnpg.jsonl")).unwrap();
    let valid = cases.lines().map(programs::json).filter(|case| case["valid"] == true);
    let renamed = valid.cycle().zip(0..count).map(|(mut case, index)| {
        let mut manifest = case["manifest"].take();
        manifest.as_object_mut().unwrap().remove("status");
        manifest["metadata"]["name"] = json!(format!("object-{index}"));
        manifest["metadata"]["namespace"] = json!("default");
        if let Some(name) = manifest["spec"].get_mut("name") {
            *name = json!(format!("object_{index}"));
        }
        manifest
    });
    renamed.collect()
}

fn real_crd((api_version, kind): (&str, &str)) -> serde_json::Value {
    let text = fs::read(data::upstream(&cnpg_crd(api_version, kind))).unwrap();
    Document::read_all(text).unwrap().remove(0).into_value()
}

/// A CRD that takes any object. It leaves the server less to do than the real one.
fn open_crd((api_version, kind): (&str, &str)) -> serde_json::Value {
    let group = api_version.trim_end_matches("/v1");
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}
            ],
        },
    })
}

/// A kube-apiserver on loopback, until this is dropped.
struct ApiServer(TempDir);

impl ApiServer {
    fn start() -> Self {
        let server = Self(TempDir::new().unwrap());
        output(server.script("start").arg(free_port().to_string()));
        server
    }

    fn script(&self, verb: &str) -> Command {
        let mut script = programs::command(programs::script("apiserver.sh"));
        script.arg(verb).arg(self.0.path());
        script
    }

    fn kubectl(&self, arguments: &str) -> Command {
        let mut kubectl = programs::command("kubectl");
        kubectl.env("HOME", self.0.path()).env("KUBECONFIG", self.0.path().join("kubeconfig"));
        kubectl.args(arguments.split(' '));
        kubectl
    }

    fn save(&self, name: &str, objects: impl IntoIterator<Item = serde_json::Value>) -> PathBuf {
        let yaml = |object: serde_json::Value| {
            format!("---\n{}", Value::from_json(object.to_string()).unwrap().to_yaml().unwrap())
        };
        let path = self.0.path().join(name);
        fs::write(&path, objects.into_iter().map(yaml).collect::<String>()).unwrap();
        path
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        let _ = self.script("stop").status();
    }
}
