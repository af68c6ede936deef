//! Generated Kubernetes manifests, and an API server's verdict on them.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Output};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::{seeded, services};

/// One of `manifests` without its status, and with one or two random edits to its spec. An edit
/// removes, repeats or adds something, or puts one of `replacements` in its place.
pub fn edited(manifests: Vec<Value>, replacements: Vec<Value>) -> impl Strategy<Value = Value> {
    let edits = prop::collection::vec((any::<Index>(), 0..6_u8, any::<Index>()), 1..3);
    (select(manifests), edits).prop_map(move |(mut manifest, edits)| {
        manifest.as_object_mut().unwrap().remove("status");
        edits.into_iter().for_each(|one| edit(&mut manifest, &replacements, one));
        manifest
    })
}

/// The first `count` different manifests that `strategy` gives, the same on every run.
pub fn distinct(strategy: impl Strategy<Value = Value>, count: usize) -> Vec<Value> {
    let mut runner = TestRunner::new(seeded(1));
    let mut seen = BTreeSet::new();
    std::iter::repeat_with(|| strategy.new_tree(&mut runner).unwrap().current())
        .filter(|manifest| seen.insert(manifest.to_string()))
        .take(count)
        .collect()
}

/// The JSON pointer of every part of `value`, whose keys must hold no slash.
pub fn pointers(value: &Value) -> Vec<String> {
    let fields = value.as_object().into_iter().flatten().map(|(name, part)| (name.clone(), part));
    let items =
        value.as_array().into_iter().flatten().zip(0..).map(|(part, n)| (format!("{n}"), part));
    let inner = fields.chain(items).flat_map(|(step, part)| {
        pointers(part).into_iter().map(move |rest| format!("/{step}{rest}"))
    });
    inner.chain([String::new()]).collect()
}

fn edit(manifest: &mut Value, replacements: &[Value], (place, how, choice): (Index, u8, Index)) {
    let spec = &mut manifest["spec"];
    let places = pointers(spec);
    let Some(target) = spec.pointer_mut(place.get::<String>(&places)) else { return };
    match (how, target) {
        (0 | 1, Value::Object(fields)) if !fields.is_empty() => {
            let name = fields.keys().nth(choice.index(fields.len())).unwrap().clone();
            fields.remove(&name);
        }
        (2, Value::Object(fields)) => drop(fields.insert("extra".to_owned(), json!(1))),
        (0, Value::Array(items)) => drop(items.pop()),
        (1 | 2, Value::Array(items)) => items.extend(items.first().cloned()),
        (how, target) => {
            // Most edits keep the type, so that many manifests stay valid.
            let kind = std::mem::discriminant(&*target);
            let fits = |value: &&Value| how == 3 || std::mem::discriminant(*value) == kind;
            let fitting: Vec<_> = replacements.iter().filter(fits).collect();
            *target = (*choice.get(&fitting)).clone();
        }
    }
}

/// Whether every value in `before` is in `after`. A `null` counts as absent.
pub fn keeps(before: &Value, after: &Value) -> bool {
    match before {
        Value::Object(fields) => {
            after.is_object() && fields.iter().all(|(name, field)| keeps(field, &after[name]))
        }
        Value::Array(items) => {
            after.is_array() && items.iter().enumerate().all(|(at, item)| keeps(item, &after[at]))
        }
        _ => before == after,
    }
}

/// Checks that a valid manifest parses, and that one that parses loses nothing and keeps its verdict.
///
/// `round_trip` renders what it parsed. Its error is the field at fault, if the parser names one.
pub fn check_round_trip(
    manifest: &Value,
    is_valid: fn(&Value) -> bool,
    round_trip: fn(&Value) -> Result<Value, Option<String>>,
) -> Result<(), TestCaseError> {
    match round_trip(manifest) {
        Ok(written) => {
            prop_assert!(keeps(manifest, &written), "became {written}");
            prop_assert_eq!(is_valid(&written), is_valid(manifest));
        }
        Err(field) => prop_assert!(!is_valid(manifest) && field.is_some(), "refused at {field:?}"),
    }
    Ok(())
}

/// Runs kubectl on the test API server, with `stream` as its file.
pub fn kubectl(arguments: &str, stream: &str) -> Output {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(stream.as_bytes()).unwrap();
    let mut command = Command::new("kubectl");
    command.arg("--kubeconfig").arg(services::kubeconfig()).args(arguments.split(' '));
    command.arg("-f").arg(file.path()).output().expect("kubectl is not on PATH")
}

/// What [`kubectl`] prints. Panics if it fails.
pub fn kubectl_ok(arguments: &str, stream: &str) -> Vec<u8> {
    let output = kubectl(arguments, stream);
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Where under `$INFRASTATE_UPSTREAM` the CRD of one of CloudNativePG's kinds is.
pub fn cnpg_crd(api_version: &str, kind: &str) -> String {
    let is_core = ["Backup", "Cluster", "Pooler", "ScheduledBackup"].contains(&kind);
    let folder = if is_core { "cnpg/crds" } else { "cnpg/more-kinds/crds" };
    let group = api_version.trim_end_matches("/v1");
    format!("{folder}/{group}_{}s.yaml", kind.to_lowercase())
}

/// Installs the CRDs in `stream` and waits until they are served.
pub fn install_crds(stream: &str) {
    kubectl_ok("apply --server-side --force-conflicts", stream);
    kubectl_ok("wait --for=condition=Established --timeout=60s", stream);
}

/// Creates the objects in `stream`, applies the statuses in `with_status`, and deletes them again.
/// Returns the YAML that the server held in between.
///
/// Creating drops a status unseen, so it takes a stored object to test one.
pub fn as_stored(stream: &str, with_status: &str) -> Vec<u8> {
    kubectl_ok("create --validate=strict", stream);
    kubectl_ok("apply --server-side --subresource=status --validate=strict", with_status);
    let listed = kubectl_ok("get -o yaml --show-managed-fields", stream);
    kubectl_ok("delete --wait=false", stream);
    listed
}

/// The names of the objects in `stream` that a strict dry run accepts.
pub fn accepted_names(stream: &str) -> BTreeSet<String> {
    let output = kubectl("create --dry-run=server --validate=strict -o name", stream);
    let listed = String::from_utf8(output.stdout).unwrap();
    listed.lines().filter_map(|line| line.rsplit('/').next()).map(str::to_owned).collect()
}
