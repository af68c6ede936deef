use infrastate_cty::{Type, Value, strategies};
use infrastate_test_support::seeded;
use proptest::prelude::*;

use crate::{json, nest, refusals, ty};

#[test]
fn errors_name_the_field() {
    let constraint = ty("object({servers = list(object({port = number, tls = optional(bool),
        pair = optional(tuple([any, any])), tags = optional(map(any))}))})");
    let inputs = [
        "[]",
        r#"{"server": []}"#,
        r#"{"servers": [{"port": 1}, {"port": "http"}]}"#,
        r#"{"servers": [{"port": 1, "tls": "yes"}]}"#,
        r#"{"servers": [{"port": 1, "pair": [1]}]}"#,
        r#"{"servers": [{"port": 1, "tags": {"a": 1, "b": []}}]}"#,
        r#"{"servers": [], "\u00e9": 1, "e\u0301": 2}"#,
    ];
    insta::assert_snapshot!(refusals(&inputs, |text| json(text).convert(&constraint)));
}

#[test]
fn nulls_and_unknowns_convert_by_type() {
    for (from, to, expected) in [
        ("any", "object({a = optional(string, 1)})", Some("object({a = string})")),
        ("number", "string", Some("string")),
        ("number", "bool", None),
        ("tuple([number, string])", "set(any)", Some("set(string)")),
        ("map(number)", "object({a = any})", Some("object({a = number})")),
        ("object({a = bool})", "object({b = bool})", None),
        ("list(bool)", "tuple([bool])", None),
    ] {
        for make in [Value::unknown, Value::null_of] {
            let converted = make(ty(from)).convert(&ty(to)).ok();
            assert_eq!(converted, expected.map(|expected| make(ty(expected))), "{from} to {to}");
        }
        assert_eq!(ty(from).converts_to(&ty(to)), expected.is_some());
    }
}

#[test]
fn unknown_elements_of_a_set_stay_apart() {
    let unknown = Value::unknown(Type::Dynamic);
    let set = Value::tuple([&unknown, &json("1"), &unknown, &json("1")]).convert(&ty("set(any)"));
    assert_eq!(set.unwrap().to_string(), "[1, (unknown), (unknown)]");
}

#[test]
fn unifies_collections_with_structures() {
    for (left, right, expected) in [
        ("list(number)", "tuple([string, bool])", Some("list(string)")),
        ("map(number)", "object({a = string})", Some("map(string)")),
        ("set(string)", "list(string)", Some("list(string)")),
        ("list(bool)", "list(number)", None),
        ("object({})", "tuple([])", None),
    ] {
        assert_eq!(Type::unify(&[ty(left), ty(right)]), expected.map(ty));
        assert_eq!(Type::unify(&[ty(right), ty(left)]), expected.map(ty));
    }
}

#[test]
fn converts_at_the_greatest_depth() {
    let ragged = json(&nest("[[], ", "[null]", "]", 127));
    for constraint in [nest("list(", "any", ")", 128), nest("list(", "any", ")", 1)] {
        assert_eq!(
            ragged.convert(&ty(&constraint)).unwrap().to_json().unwrap(),
            ragged.to_json().unwrap()
        );
    }
}

#[test]
fn collections_are_built_only_from_their_element_type() {
    let error = Value::list(Type::String, [json("\"a\""), json("null"), json("1")]).unwrap_err();
    assert_eq!(error.to_string(), "[2]: expected string, found number");
    assert_eq!(Value::object([("a", 1), ("b", 2), ("a", 3)]), json(r#"{"a": 3, "b": 2}"#));
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn plain_json_converts_back_to_its_type(value in strategies::value()) {
        prop_assert_eq!(&json(&value.to_json()?).convert(value.ty())?, &value);
    }

    #[test]
    fn what_converts_has_the_type_and_stays_put(
        value in strategies::marked_value(),
        to in prop::sample::select(&["any", "list(any)", "map(any)", "set(any)", "map(string)"][..]),
    ) {
        if let Ok(converted) = value.convert(&ty(to)) {
            prop_assert!(value.ty().converts_to(&ty(to)));
            prop_assert_eq!(converted.contains_sensitive(), value.contains_sensitive());
            prop_assert_eq!(converted.contains_unknown(), value.contains_unknown());
            prop_assert_eq!(&converted.convert(&ty(to))?, &converted);
        }
    }
}
