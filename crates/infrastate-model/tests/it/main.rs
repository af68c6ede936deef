//! The model, through its public API.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod address;
mod bad_input;
mod checked;
mod clients;
mod contents;
mod diff;
mod edit;
mod encrypted;
mod instance;
mod kusion;
mod legacy;
mod lock;
mod plan;
mod pulumi;
mod query;
mod search;
mod serial;
mod tofu;

use std::path::Path;

use infrastate_cty::Value;
use infrastate_model::tofu::{Instance, TofuState};
use infrastate_test_support::data;

const BUILT_IN: &str = r#"provider["terraform.io/builtin/terraform"]"#;

/// The name and the bytes of each sample in a folder of `tests/data`.
fn samples(folder: &str) -> Vec<(String, Vec<u8>)> {
    let names = std::fs::read_dir(data::path(folder)).unwrap();
    let names = names.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names = names.filter(|name| name != "expected.json" && !name.ends_with(".md"));
    let samples: Vec<_> =
        names.map(|name| (name.clone(), data::read(&format!("{folder}/{name}")))).collect();
    assert!(!samples.is_empty());
    samples
}

fn expected(folder: &Path) -> Value {
    Value::from_json(std::fs::read(folder.join("expected.json")).unwrap()).unwrap()
}

fn sample(name: &str) -> TofuState {
    TofuState::from_bytes(data::read(&format!("states/{name}.tfstate"))).unwrap()
}

fn instance(state: &TofuState, address: &str) -> Instance {
    state.instance(&address.parse().unwrap()).unwrap().clone()
}

fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_slice().unwrap().iter().map(|each| each.as_str().unwrap()).collect()
}

fn addresses(state: &TofuState) -> Vec<String> {
    state.addresses().map(ToString::to_string).collect()
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}
