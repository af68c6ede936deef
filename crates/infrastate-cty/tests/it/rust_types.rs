use std::collections::{BTreeMap, BTreeSet};

use infrastate_cty::{ErrorKind, Number, Type, Value, strategies};
use infrastate_test_support::seeded;
use proptest::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{json, refusals, ty};

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Service {
    name: String,
    #[serde(default = "http")]
    port: u16,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    zones: BTreeSet<String>,
    tier: Option<Tier>,
    weights: Option<BTreeMap<u8, f64>>,
    range: Option<(i128, Number)>,
    probe: Option<Probe>,
}

fn http() -> u16 {
    80
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Tier {
    /// Documented variants make schemars describe the enum in another way.
    Gold,
    Silver,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Probe {
    Tcp { ports: Vec<u16> },
}

#[test]
fn a_struct_gives_its_constraint() {
    let expected =
        "object({name = string, port = optional(number, 80), zones = optional(set(string)),
        tier = optional(string), weights = optional(map(number)),
        range = optional(tuple([number, number])),
        probe = optional(object({kind = string, ports = list(number)}))})";
    assert_eq!(Type::of::<Service>(), ty(expected));
}

#[test]
fn what_cty_cannot_describe_is_any() {
    #[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    struct Tree {
        label: Option<u8>,
        children: Vec<Tree>,
        next: Option<Box<Tree>>,
    }
    #[derive(JsonSchema)]
    #[expect(dead_code)]
    struct Open {
        name: String,
        #[serde(flatten)]
        rest: BTreeMap<String, String>,
    }
    let tree = ty("object({label = optional(number), children = any, next = optional(any)})");
    assert_eq!(Type::of::<Tree>(), tree);
    assert_eq!(Type::of::<(Tree, bool)>(), Type::tuple([tree.clone(), Type::Bool]));
    let ragged = json(r#"{"children": [{"children": []}, {"label": 1, "children": []}]}"#);
    assert_eq!(
        ragged.convert(&tree).unwrap().deserialize_into::<Tree>().unwrap(),
        ragged.deserialize_into().unwrap()
    );

    assert_eq!(Type::of::<Open>(), Type::Dynamic);
    assert_eq!(Type::of::<Result<u8, String>>(), Type::Dynamic);
    assert_eq!(Type::of::<BTreeMap<String, Value>>(), Type::Dynamic);
}

#[test]
fn converted_values_read_into_defaulted_fields() {
    let input = json(r#"[{"name": 1}, {"name": "b", "port": "443", "weights": {"7": "0.1"}}]"#);
    let converted = input.convert(&Type::of::<Vec<Service>>()).unwrap();
    let services: Vec<Service> = converted.deserialize_into().unwrap();
    assert_eq!((&*services[0].name, services[0].port, services[0].zones.len()), ("1", 80, 0));
    assert_eq!((services[1].port, &services[1].weights), (443, &Some([(7, 0.1)].into())));
    assert_eq!(Value::from_serialize(&services).unwrap().deserialize_into().ok(), Some(services));
}

#[test]
fn errors_name_the_field() {
    let inputs = [
        "[]",
        "{}",
        r#"{"name": null, "port": null}"#,
        r#"{"name": "a", "prot": 1}"#,
        r#"{"name": "a", "port": 70000}"#,
        r#"{"name": "a", "port": 1.5}"#,
        r#"{"name": "a", "port": 1e30}"#,
        r#"{"name": "a", "zones": ["x", 1]}"#,
        r#"{"name": "a", "tier": "gild"}"#,
        r#"{"name": "a", "weights": {"x": 1}}"#,
        r#"{"name": "a", "weights": {"1": 0.1000000000000000000001}}"#,
        r#"{"name": "a", "range": [1, 2, 3]}"#,
        r#"{"name": "a", "range": [1, "2"]}"#,
        r#"{"name": "a", "probe": {"kind": "Tcp", "ports": [1, "ssh"]}}"#,
    ];
    insta::assert_snapshot!(refusals(&inputs, |text| json(text).deserialize_into::<Service>()));
}

#[test]
fn an_unknown_part_is_refused_only_where_it_is_needed() {
    #[derive(Debug, Deserialize)]
    struct Named<'a> {
        name: &'a str,
    }
    let unknown = Value::unknown(Type::String);
    let value = Value::object([("name", &json("\"a\"")), ("other", &unknown)]);
    assert_eq!(value.deserialize_into::<Named<'_>>().unwrap().name, "a");
    let error = Value::object([("name", unknown)]).deserialize_into::<Named<'_>>().unwrap_err();
    assert_eq!((error.kind(), &*error.path().to_string()), (ErrorKind::Unknown, "name"));
}

#[test]
fn every_enum_shape_round_trips() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Shape {
        Unit,
        Newtype(f32),
        Tuple(char, u128),
        Struct { inner: serde_json::Value },
    }
    let shapes = vec![
        Shape::Unit,
        Shape::Newtype(0.1),
        Shape::Tuple('é', u128::MAX),
        Shape::Struct { inner: serde_json::json!({"z": [1, 0.5], "a": null}) },
    ];
    let value = Value::from_serialize(&shapes).unwrap();
    assert_eq!(value, json(&serde_json::to_string(&shapes).unwrap()));
    assert_eq!(value.deserialize_into().ok(), Some(shapes));
}

#[test]
fn raw_json_keeps_its_digits() {
    let value = json("[1.00000000000000000000001]");
    let raw: Box<RawValue> = value.deserialize_into().unwrap();
    assert_eq!(Value::from_serialize(&raw).unwrap(), value);
}

#[test]
fn what_no_value_can_hold_is_refused() {
    #[derive(Serialize)]
    struct Clash {
        a: u8,
        #[serde(flatten)]
        rest: Value,
    }
    let error = Value::from_serialize(&[Clash { a: 1, rest: json(r#"{"a": 2}"#) }]).unwrap_err();
    assert_eq!(error.to_string(), "[0].a: this key appears twice");
    let error = Value::from_serialize(&[1.0, f64::NAN]).unwrap_err();
    assert_eq!(error.to_string(), "[1]: a number must be finite");
    assert!(serde_json::to_string(&Value::unknown(Type::Bool)).is_err());
    assert!(serde_json::from_str::<Value>(r#"{"a": 1, "a": 2}"#).is_err());
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn value_fields_travel_whole(marked in strategies::marked_value(), typed in strategies::value()) {
        #[derive(Debug, PartialEq, Serialize, Deserialize)]
        struct Holder {
            marked: Value,
            typed: Vec<Value>,
        }
        let holder = Holder { marked, typed: vec![typed] };
        prop_assert_eq!(Value::from_serialize(&holder)?.deserialize_into::<Holder>()?, holder);
    }
}
