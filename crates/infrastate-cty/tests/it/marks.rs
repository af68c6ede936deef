use std::collections::BTreeMap;

use infrastate_cty::{Error, Path, Type, Value, strategies};
use infrastate_test_support::seeded;
use proptest::prelude::*;
use serde::Deserialize;

use crate::{json, ty};

fn paths(value: &Value) -> Vec<String> {
    value.sensitive_paths().iter().map(Path::to_string).collect()
}

#[test]
fn a_part_of_a_sensitive_value_is_sensitive() {
    let value =
        json(r#"{"a": [1, {"b": 2}], "c": 3}"#).sensitive_at(&Path::new().join("a").join(1));
    assert_eq!(paths(&value), ["a[1]"]);
    assert!(value.get_path(&Path::new().join("a").join(1).join("b")).unwrap().is_sensitive());
    assert_eq!(value.redacted(&"***".into()), json(r#"{"a": [1, "***"], "c": 3}"#));
    assert_eq!(value.revealed(), json(&value.to_json().unwrap()));
    assert_eq!(value.clone().sensitive_at(&Path::new().join("absent")), value);
}

#[test]
fn conversion_keeps_marks_on_their_fields() {
    let marked = ["list", "set"].map(|key| Path::new().join(key).join(0));
    let value = json(r#"{"list": [1, 2], "set": [1, 2], "unset": null, "open": 1}"#);
    let value = marked.iter().chain([&Path::new().join("unset")]).fold(value, Value::sensitive_at);
    let constraint = ty(
        "object({list = list(string), set = set(any), unset = optional(bool, true), open = string})",
    );
    assert_eq!(paths(&value.convert(&constraint).unwrap()), ["list[0]", "set", "unset"]);
}

#[test]
fn errors_show_no_sensitive_value_or_key() {
    #[derive(Debug, Deserialize)]
    #[serde(deny_unknown_fields)]
    #[expect(dead_code)]
    struct Login {
        mode: Option<Mode>,
        token: Option<Token>,
        pins: Option<BTreeMap<String, u8>>,
    }
    #[derive(Debug, Deserialize)]
    enum Mode {
        Basic,
    }
    #[derive(Debug, Deserialize)]
    #[serde(try_from = "String")]
    struct Token;
    impl TryFrom<String> for Token {
        type Error = String;

        fn try_from(text: String) -> Result<Self, String> {
            Err(format!("{text} is no token"))
        }
    }

    let secret = |text| json(text).sensitive();
    let login = |text| secret(text).deserialize_into::<Login>().unwrap_err();
    let errors: [Error; 9] = [
        login(r#"{"mode": "hunter2"}"#),
        login(r#"{"token": "hunter2"}"#),
        login(r#"{"pins": {"hunter2": 31337}}"#),
        login(r#"{"hunter2": 1}"#),
        secret(r#""hunter2""#).deserialize_into::<Token>().unwrap_err(),
        secret(r#"{"hunter2": "hunter2"}"#).convert(&ty("map(number)")).unwrap_err(),
        secret(r#"{"hunter2": 1}"#).convert(&ty("object({hunter = number})")).unwrap_err(),
        Value::list(Type::Bool, [secret(r#"{"hunter2": 1}"#)]).unwrap_err(),
        Value::object([("hunter2", Value::unknown(Type::Bool))]).sensitive().to_json().unwrap_err(),
    ];
    let shown = errors.map(|error| format!("{error:?}")).join("\n");
    assert!(!shown.contains("hunter2") && !shown.contains("31337"), "{shown}");
    insta::assert_snapshot!(shown);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn what_is_shown_does_not_depend_on_a_secret(a in strategies::value(), b in strategies::value()) {
        let shown = |secret: Value| {
            let value = Value::object([("key", Value::tuple([secret.sensitive()]))]);
            format!("{value} {value:?} {value:#?}")
        };
        prop_assert_eq!(shown(a), shown(b));
    }

    #[test]
    fn the_paths_restore_the_marks(value in strategies::marked_value()) {
        let marked = value.sensitive_paths().iter().fold(value.revealed(), Value::sensitive_at);
        prop_assert_eq!(marked, value);
    }
}

#[derive(Debug, Deserialize, serde::Serialize)]
struct Flattened<T> {
    name: String,
    #[serde(flatten)]
    rest: T,
}

fn account() -> Value {
    let hidden = |json| Value::from_json(json).unwrap().sensitive();
    Value::object([
        ("name", Value::from("shop")),
        ("port", 5432.into()),
        ("pin", hidden("1234")),
        ("login", Value::object([("key", hidden(r#""k1""#))])),
        ("tokens", hidden(r#"{"alice": ["t1", null], "bob": []}"#)),
    ])
}

#[test]
fn marks_survive_flatten_both_ways() {
    let as_value: Flattened<Value> = account().deserialize_into().unwrap();
    let shown = r#"{"login": {"key": (sensitive)}, "pin": (sensitive), "port": 5432, "tokens": (sensitive)}"#;
    assert_eq!(as_value.rest.to_string(), shown);
    assert_eq!(Value::from_serialize(&as_value).unwrap(), account());

    let as_map: Flattened<BTreeMap<String, Value>> = account().deserialize_into().unwrap();
    assert_eq!(Value::from_serialize(&as_map).unwrap(), account());

    let all_secret: Flattened<Value> = account().sensitive().deserialize_into().unwrap();
    assert!(all_secret.rest.is_sensitive());

    // The secrets of one reading are not those of the next.
    assert!(!serde_json::from_str::<Value>("1234").unwrap().is_sensitive());
}

#[test]
fn marks_survive_enums_that_serde_buffers() {
    #[derive(Deserialize)]
    #[serde(tag = "name", rename_all = "lowercase")]
    enum Tagged {
        Shop { port: Value, pin: Value },
    }
    let Tagged::Shop { port, pin } = account().deserialize_into().unwrap();
    assert_eq!((port.is_sensitive(), pin.is_sensitive()), (false, true));

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Any(Value),
    }
    let Untagged::Any(whole) = account().deserialize_into().unwrap();
    assert_eq!(whole, account());
}
