//! Checks which other crates the public API names.
#![allow(clippy::unwrap_used)]

use std::path::PathBuf;
use std::process::Command;

use regex_lite::Regex;
use serde_json::Value;

/// The other crates that a signature may name.
const LASTING_CRATES: &[&str] = &[
    "alloc",
    "bytes",
    "chrono",
    "core",
    "futures_core",
    "proptest",
    "schemars",
    "serde",
    "serde_core",
    "serde_json",
    "std",
    "uuid",
];
/// Those that appear only behind a feature that names their version.
const ADAPTED_CRATES: &[&str] =
    &["axum", "axum_core", "http", "object_store", "rustls", "rustls_pki_types"];

#[test]
#[ignore = "scripts/api.sh runs it"]
fn rustdoc_items_name_only_lasting_crates() {
    let metadata = metadata();
    let documents = PathBuf::from(metadata["target_directory"].as_str().unwrap()).join("doc");
    // A crate, its modules, and the first letter of a type or trait.
    let path = Regex::new(r"\b([a-z][a-z0-9_]*)::(?:[a-z][a-z0-9_]*::)*[A-Z]").unwrap();

    for name in published(&metadata).filter(|name| *name != "infrastate-cli") {
        let json = documents.join(format!("{}.json", name.replace('-', "_")));
        let builder = public_api::Builder::from_rustdoc_json(&json).omit_blanket_impls(true);
        let api = builder.build().unwrap_or_else(|error| panic!("{}: {error}", json.display()));

        for item in api.items() {
            // The renderer leaves the colon out of `Item: Bound`.
            let line = item.to_string().replace("Itemcore::", "Item: core::");
            for other in path.captures_iter(&line).map(|found| found.get(1).unwrap().as_str()) {
                let is_allowed = other.starts_with("infrastate")
                    || LASTING_CRATES.contains(&other)
                    || ADAPTED_CRATES.contains(&other);
                assert!(is_allowed, "{name} makes {other} part of its API: {line}");
            }
        }
    }
}

fn published(metadata: &Value) -> impl Iterator<Item = &str> {
    let packages = metadata["packages"].as_array().unwrap().iter();
    packages.filter(|each| each["publish"].is_null()).map(|each| each["name"].as_str().unwrap())
}

fn metadata() -> Value {
    let arguments = ["metadata", "--no-deps", "--format-version=1"];
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let output = Command::new(env!("CARGO")).current_dir(root).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
