use infrastate_cty::document::{Dialect, read_documents, to_json, to_yaml};
use infrastate_cty::{ErrorKind, Path, Position, Value, strategies};
use infrastate_test_support::seeded;
use proptest::prelude::*;

use crate::{json, nest, refusals, ty};

fn read(text: &str, dialect: Dialect) -> Value {
    read_documents(text.as_bytes(), dialect).unwrap()[0].value().clone()
}

#[test]
fn dialects_differ_on_bare_scalars() {
    for (text, core, kubernetes) in [
        ("no", r#""no""#, "false"),
        ("Y", r#""Y""#, "true"),
        ("'on'", r#""on""#, r#""on""#),
        ("0755", "755", "493"),
        ("089", "89", "89"),
        ("0o17", "15", "15"),
        ("-0x1F", r#""-0x1F""#, "-31"),
        ("0b11", r#""0b11""#, "3"),
        ("1_000", r#""1_000""#, "1000"),
        ("1e3", "1000", "1000"),
        ("12e400", "12e400", r#""12e400""#),
        ("1:30", r#""1:30""#, r#""1:30""#),
        ("2001-02-03", r#""2001-02-03""#, r#""2001-02-03""#),
        ("1.2.3", r#""1.2.3""#, r#""1.2.3""#),
        ("!!str 1", r#""1""#, r#""1""#),
        ("a: !!str", r#"{"a": ""}"#, r#"{"a": ""}"#),
        ("!!int '1'", "1", "1"),
        ("{on: ~, 1.10: }", r#"{"on": null, "1.10": null}"#, r#"{"true": null, "1.1": null}"#),
    ] {
        assert_eq!(read(text, Dialect::Core), json(core), "{text}");
        assert_eq!(read(text, Dialect::Kubernetes), json(kubernetes), "{text}");
    }
}

#[test]
fn merges_with_own_keys_first() {
    let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b], '<<': 4}";
    let merged = json(r#"{"x": 3, "y": 1, "z": 2, "<<": 4}"#);
    assert_eq!(Value::from_yaml(text).unwrap().get("c"), Some(&merged));
}

#[test]
fn knows_where_each_part_stands() {
    let text = "# one\r\n---\r\n---\r\nbase: &b\r\n  é: 1\r\nspec:\r\n  <<: *b\r\n  ports:\r\n  - 80\r\n  - name: x\r\n";
    let documents = read_documents(text.as_bytes(), Dialect::Kubernetes).unwrap();
    let [empty, document] = &documents[..] else { panic!("{documents:?}") };
    assert!(empty.value().is_null());

    let ports = Path::from_iter(["spec", "ports"]);
    assert_eq!(document.key_position(&ports), Position::new(8, 3));
    assert_eq!(document.position(&ports.join(1).join("name")), Position::new(10, 11));
    assert_eq!(document.position(&ports.join(7)), Position::new(8, 3));
    assert_eq!(document.position(&Path::from_iter(["spec", "é"])), Position::new(5, 6));

    let error = document.value().convert(&ty("object({spec = object({ports = list(number)})})"));
    assert_eq!(document.locate(error.unwrap_err()).position(), Some(Position::new(10, 5)));
}

#[test]
fn refuses_bad_yaml_by_place() {
    let inputs = [
        "a:\n  b: 1\n  c: 2\n  b: 3",
        "a: 1\n---\nb: 2",
        "a: [1, 2",
        "{\"a\": [1, 2",
        "a:\n\tb: 1",
        "a: b: c",
        "a: *hunter2",
        "a: !hunter2",
        "a: &x [*x]",
        "a: !!int x",
        "a: .inf",
        "a: 1e999999999",
        "[a]: 1",
        "<<: 1",
        "a: 1\0\nb: 2",
    ];
    insta::assert_snapshot!(refusals(&inputs, |text| Value::from_yaml(text)));
}

#[test]
fn refuses_bombs_and_depth() {
    let chain = |levels, body: fn(usize) -> String| {
        (1..levels).fold("a0: &a0 {k: lol}\n".to_owned(), |text, level| {
            format!("{text}a{level}: &a{level} {}\n", body(level - 1))
        })
    };
    for text in [
        chain(30, |last| format!("[{}]", format!("*a{last}, ").repeat(9))),
        chain(30, |last| format!("{{<<: [{}]}}", format!("*a{last}, ").repeat(9))),
        chain(200, |last| format!("[*a{last}]")),
        format!("- &a {}\n{}", "x".repeat(10_000), "- *a\n".repeat(10_000)),
        nest("- ", "1", "", 129),
        nest("- ", "1", "", 100_000),
        nest("a: [", "1", "]", 100_000),
    ] {
        assert_eq!(Value::from_yaml(&text).unwrap_err().kind(), ErrorKind::Limit, "{text:.60}");
    }
}

#[test]
fn writes_for_old_and_new_readers() {
    let value = json(
        r#"{"traps": ["on", "N", "0755", "1:30", "1e3", "2001-02-03", "=", "<<", "~", "", "a #b"],
            "plain": ["10Gi", "postgres:17", "/var/lib", "two words"],
            "numbers": [1e21, 0.1000000000000000000000001],
            "nested": [[1, []], {"a": {}, "y": null}], "script": "a\n\n  b\n", "crlf": "a\r\nb"}"#,
    );
    insta::assert_snapshot!(value.to_yaml().unwrap());
}

#[test]
fn long_keys_round_trip() {
    let value = Value::tuple([Value::object([("k".repeat(2000), json(r#"{"a": [1]}"#))])]);
    assert_eq!(Value::from_yaml(value.to_yaml().unwrap()).unwrap(), value);
}

#[test]
fn structs_keep_their_field_order_and_digits() {
    #[derive(serde::Serialize)]
    struct State {
        serial: u8,
        attributes: Value,
    }
    let state = State { serial: 1, attributes: json("[1.00000000000000000000001]") };
    assert_eq!(to_yaml(&state).unwrap(), "serial: 1\nattributes:\n- 1.00000000000000000000001\n");
    assert_eq!(
        to_json(&state).unwrap(),
        r#"{"serial":1,"attributes":[1.00000000000000000000001]}"#
    );
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn round_trips_in_both_dialects(value in strategies::json_value()) {
        let text = value.to_yaml()?;
        prop_assert_eq!(&read(&text, Dialect::Core), &value);
        prop_assert_eq!(&read(&text, Dialect::Kubernetes), &value);
    }

    #[test]
    fn any_text_round_trips(text in "[a1 \n\n\n\t#:,'\"|>.\u{a0}\u{301}\u{85}-]{0,9}") {
        let value = Value::object([(&*text, Value::tuple([&text])), ("z", Value::from(&text))]);
        prop_assert_eq!(Value::from_yaml(value.to_yaml()?)?, value);
    }

    #[test]
    fn noise_is_read_or_refused_by_place(text in "([]\\[{}a1 \n:,&*!|>?'\"#%é-]|<<: |- |---){0,24}") {
        if let Err(error) = read_documents(text.as_bytes(), Dialect::Kubernetes) {
            prop_assert!(error.position().is_some(), "{error}");
        }
    }
}

#[test]
fn long_hex_and_octal_numbers_are_exact() {
    let value = Value::from_yaml(format!("[{0:#x}, {0:#o}, {0}]", u128::MAX - 1)).unwrap();
    assert_eq!(value, Value::tuple([u128::MAX - 1; 3]));
}
