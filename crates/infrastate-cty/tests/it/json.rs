use infrastate_cty::document::{Dialect, read_documents};
use infrastate_cty::{Error, ErrorKind, Path, Position, Type, Value, strategies};
use infrastate_test_support::seeded;
use proptest::prelude::*;

use crate::{json, nest, refusals, ty};

#[test]
fn refuses_bad_json_by_place() {
    let inputs = [
        "",
        "{\"a\": [1, 2",
        "{\"a\": \"cut",
        "{\"a\": 1,\n \"é\": 2, \"a\": 3}",
        "{\"a\": [1,]}",
        "{a: 1}",
        "[01]",
        "[1.]",
        "{\"n\": 1e999999999}",
        "\"a\nb\"",
        "\"\\x\"",
        "\"\\ud83d\"",
        "{} {}",
        "{\"\\u001b[2J\": nul}",
    ];
    insta::assert_snapshot!(refusals(&inputs, |text| Value::from_json(text)));
}

#[test]
fn nests_128_deep_and_no_deeper() {
    let text = nest("[", "1", "]", 128);
    let deepest = json(&text);
    assert_eq!(deepest.to_json().unwrap(), text);
    assert_eq!(Value::from_yaml(deepest.to_yaml().unwrap()).unwrap(), deepest);
    let plain: serde_json::Value = deepest.deserialize_into().unwrap();
    assert_eq!(Value::from_serialize(&plain).unwrap(), deepest);

    let (deeper, plain) = (Value::tuple([deepest]), serde_json::json!([plain]));
    for refused in [
        Value::from_json(nest("[", "1", "]", 129)).err(),
        Value::from_json("{\"a\":".repeat(100_000)).err(),
        Value::try_from(&plain).err(),
        Value::from_serialize(&plain).err(),
        deeper.to_json().err(),
        deeper.to_yaml().err(),
        deeper.convert(&Type::Dynamic).err(),
    ] {
        assert_eq!(refused.unwrap().kind(), ErrorKind::Limit);
    }
}

#[test]
fn reading_leaves_text_as_written() {
    let value = json(r#"{"e\u0301": "e\u0301 \ud83d\ude80\/"}"#);
    assert_eq!(value.get("e\u{301}").and_then(Value::as_str), Some("e\u{301} 🚀/"));
}

#[test]
fn typed_json_wraps_what_is_any() {
    let constraint = ty("object({id = number, input = any, tags = set(string), none = any})");
    let text = r#"{"tags": ["b", "a"], "input": {"value": [1], "type": ["list", "number"]}}"#;
    let value = Value::from_typed_json(text, &constraint).unwrap();
    let found = "object({id = number, input = list(number), none = any, tags = set(string)})";
    assert_eq!(value.ty(), &ty(found));
    assert_eq!(
        value.to_typed_json(&constraint).unwrap(),
        r#"{"id":null,"input":{"type":["list","number"],"value":[1]},"none":null,"tags":["a","b"]}"#
    );

    let misfits = [r#"{"id": []}"#, r#"{"ID": 1}"#, r#"{"input": 1}"#, r#"{"tags": [{}]}"#];
    insta::assert_snapshot!(refusals(&misfits, |text| Value::from_typed_json(text, &constraint)));
}

#[test]
fn serde_json_values_are_exact_or_refused() {
    let long = json(r#"{"a": [0.1000000000000000000000001]}"#);
    match serde_json::Value::try_from(&long) {
        // With `arbitrary_precision`.
        Ok(plain) => {
            assert_eq!(Value::try_from(&plain).unwrap(), long);
            assert_eq!(Value::from_serialize(&plain).unwrap(), long);
            assert_eq!(serde_json::from_str::<Value>(&plain.to_string()).unwrap(), long);
        }
        Err(error) => {
            assert_eq!((error.kind(), &*error.path().to_string()), (ErrorKind::Inexact, "a[0]"));
        }
    }
    assert!(serde_json::to_string(&long).is_err());

    let text = "[18446744073709551615,-9223372036854775808,0.1]";
    assert_eq!(serde_json::to_string(&json(text)).unwrap(), text);
    assert_eq!(serde_json::from_str::<Value>(text).unwrap(), json(text));
    assert_eq!(serde_json::Value::try_from(&json(text)).unwrap().to_string(), text);
}

#[test]
fn a_json_stream_has_positions() {
    let text = "{}\n{\"é\": 1,\r\n\t\"a\": [true, 1e3]}";
    let documents = read_documents(text.as_bytes(), Dialect::Kubernetes).unwrap();
    assert_eq!(documents[1].position(&Path::new().join("é")), Position::new(2, 7));
    assert_eq!(documents[1].position(&Path::new().join("a").join(1)), Position::new(3, 14));
}

#[test]
fn errors_are_one_word_wide() {
    assert_eq!(size_of::<Error>(), size_of::<usize>());
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn json_round_trips(value in strategies::json_value()) {
        prop_assert_eq!(&json(&value.to_json()?), &value);
        prop_assert_eq!(&json(&value.to_json_pretty()?), &value);
    }

    #[test]
    fn typed_json_round_trips(value in strategies::value()) {
        for ty in [value.ty(), &Type::Dynamic] {
            prop_assert_eq!(&Value::from_typed_json(value.to_typed_json(ty)?, ty)?, &value);
        }
    }

    #[test]
    fn damaged_json_is_judged_as_serde_json_judges_it(
        value in strategies::json_value(),
        place: prop::sample::Index,
        damage in "[]\\[{}:,\"\\\\ 0.-]?",
    ) {
        let mut bytes = value.to_json()?.into_bytes();
        let at = place.index(bytes.len());
        bytes.splice(at..=at, damage.bytes());
        let peer = str::from_utf8(&bytes).is_ok_and(|text| {
            serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
        });
        let read = Value::from_json(&bytes).map_err(|error| error.kind());
        prop_assert_eq!(matches!(read, Ok(_) | Err(ErrorKind::DuplicateKey)), peer);
    }
}

#[test]
fn a_wide_type_is_not_multiplied_by_a_long_list() {
    let wide = Type::object((0..100).map(|nth| (format!("a{nth}"), Type::Bool)));
    let read = |item: &str, count: usize| {
        Value::from_typed_json(
            format!("[{}]", vec![item; count].join(",")),
            &Type::list(wide.clone()),
        )
    };
    assert_eq!(read("{}", 40).unwrap().as_slice().unwrap()[39].entries().len(), 100);
    assert_eq!(read("{}", 50).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(*read("null", 5000).unwrap().as_slice().unwrap()[0].ty(), wide);
}
