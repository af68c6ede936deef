//! Holds the public API against the listings in this folder.
#![allow(clippy::unwrap_used)]

mod items;

use std::path::PathBuf;
use std::process::Command;

use infrastate_test_support::listing;
use serde_json::Value;

/// The other crates that a signature may name.
const LASTING_CRATES: &[&str] =
    &["bytes", "chrono", "futures_core", "proptest", "schemars", "serde", "serde_json", "uuid"];
/// Those that appear only behind a feature that names their version.
const ADAPTED_CRATES: &[&str] = &["axum", "object_store"];

#[test]
fn features_are_as_listed() {
    let metadata = metadata();
    let mut lines = Vec::new();
    for (name, package) in published(&metadata) {
        for (feature, implied) in package["features"].as_object().unwrap() {
            if feature.starts_with("__") {
                continue;
            }
            lines.push(format!("{name}/{feature}"));
            let implied = implied.as_array().unwrap().iter().filter_map(Value::as_str);
            let public =
                implied.filter(|each| !each.contains([':', '/']) && !each.starts_with("__"));
            lines.extend(public.map(|each| format!("{name}/{feature} brings {each}")));
        }
    }
    listing::hold("features", lines);
}

#[test]
#[ignore = "scripts/api.sh runs it"]
fn rustdoc_items_are_as_listed_and_name_only_lasting_crates() {
    let metadata = metadata();
    let documents = PathBuf::from(metadata["target_directory"].as_str().unwrap()).join("doc");

    for (name, _) in published(&metadata).filter(|(name, _)| *name != "infrastate-cli") {
        let library = name.replace('-', "_");
        let lines = items::list(&library, &documents.join(format!("{library}.json")));
        for line in &lines {
            for other in items::crates_named(line) {
                let is_allowed = other.starts_with("infrastate")
                    || LASTING_CRATES.contains(&other)
                    || ADAPTED_CRATES.contains(&other);
                assert!(is_allowed, "{name} makes {other} part of its API: {line}");
            }
        }
        listing::hold(name, lines.iter().map(|line| line.replace("crate::", "")));
    }
}

fn published(metadata: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let packages = metadata["packages"].as_array().unwrap().iter();
    packages
        .filter(|each| each["publish"].is_null())
        .map(|each| (each["name"].as_str().unwrap(), each))
}

fn metadata() -> Value {
    let arguments = ["metadata", "--no-deps", "--format-version=1"];
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let output = Command::new(env!("CARGO")).current_dir(root).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
