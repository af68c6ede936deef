use infrastate_cty::{ErrorKind, Type, strategies};
use infrastate_test_support::seeded;
use proptest::prelude::*;

use crate::{nest, refusals, ty};

#[test]
fn reads_and_prints_defaults() {
    let parsed = ty(r#"object({
        ttl = optional(string, (2 + 4) * 60 - -1) # seconds
        tags = optional(map(string), { a = "$${b}\U0001F680", 1: true
                                       "c d" = -1e-1 },)
        note = optional(string, null)
    })"#);
    let printed = r#"object({note = optional(string), tags = optional(map(string), {"1": "true", "a": "$${b}🚀", "c d": "-0.1"}), ttl = optional(string, "361")})"#;
    assert_eq!(parsed.to_string(), printed);
    assert_eq!(ty(printed), parsed);
    assert_eq!(ty(" map "), ty("map(any)"));
}

#[test]
fn refuses_bad_expressions_by_place() {
    let inputs = [
        "",
        "strng",
        "int",
        "\"string\"",
        "list(list)",
        "list(string, number)",
        "string string",
        "tuple(string)",
        "list(optional(string))",
        "object({a = string b = bool})",
        "object({\n  a = string\n  a = bool\n})",
        "object({a = optional(list(number), [\"x\"])})",
        "object({a = optional(string, var.x)})",
        "object({a = optional(string, \"${x}\")})",
        "object({a = optional(string, \"x)})",
        "object({a = optional(number, 1 / 0)})",
    ];
    insta::assert_snapshot!(refusals(&inputs, str::parse::<Type>));
}

#[test]
fn bounds_recursion() {
    assert!(nest("object({a = optional(", "any", ")})", 128).parse::<Type>().is_ok());
    let default = |text| format!("object({{a = optional(any, {text})}})");
    let too_deep = ["[", "(", "-", "{a = ", "{"].map(|open| default(open.repeat(100_000)));
    for text in too_deep.into_iter().chain([nest("list(", "any", ")", 129)]) {
        assert_eq!(text.parse::<Type>().unwrap_err().kind(), ErrorKind::Limit, "{text:.40}");
    }
}

#[test]
fn json_encoding_keeps_optional_names() {
    let text = r#"["object",{"a":["tuple",["dynamic"]],"b":["set","bool"]},["b"]]"#;
    let parsed = Type::from_json(text).unwrap();
    assert_eq!(parsed, ty("object({a = tuple([any]), b = optional(set(bool))})"));
    assert_eq!(parsed.to_json(), text);

    let inputs = [r#""any""#, r#"["list"]"#, r#"["object",{"a":1}]"#, r#"["object",{},["a"]]"#];
    insta::assert_snapshot!(refusals(&inputs, |text| Type::from_json(text)));
}

#[test]
fn describes_itself_as_json_schema() {
    let schema = ty("object({a = optional(set(number), [1]), b = map(any)})").to_json_schema();
    let expected = serde_json::json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {
            "a": {"type": ["array", "null"], "items": {"type": "number"}, "uniqueItems": true, "default": [1]},
            "b": {"type": "object", "additionalProperties": {}},
        },
        "required": ["b"],
    });
    assert_eq!(schema, expected);
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn every_encoding_round_trips(original in strategies::ty()) {
        prop_assert_eq!(&ty(&original.to_string()), &original);
        prop_assert_eq!(&Type::from_json(original.to_json())?, &original);
        prop_assert_eq!(&Type::from_json_schema(&original.to_json_schema()), &original);
    }

    #[test]
    fn noise_is_read_or_refused_by_place(noise in "[]\\[{}()a1eé \n=,\"\\\\$%u/*#.-]{0,12}") {
        if let Err(error) = format!("object({{a = optional(any, {noise})}})").parse::<Type>() {
            prop_assert!(error.position().is_some(), "{error}");
        }
    }
}
