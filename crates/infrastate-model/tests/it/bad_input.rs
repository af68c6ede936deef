use infrastate_model::tofu::{Plan, TofuState};
use infrastate_model::{
    ErrorKind, Search, StateDocument, StateHeader, StateQuery, diff, strategies,
};
use infrastate_test_support::{data, seeded};
use proptest::prelude::*;

use crate::{instance, samples, text};

const RESOURCE: &str = r#""mode":"managed","type":"aws_vpc","name":"main""#;

fn with_resource(members: &str) -> String {
    format!("{{\"version\":4,\"resources\":[\n{{{RESOURCE},{members}}}]}}")
}

#[test]
fn the_header_names_the_cause_and_the_place() {
    let kusion = text(data::read("kusion/local-destroyed.yaml"));
    let cases = [
        ("empty", String::new()),
        ("newline", "\n".into()),
        ("zeroed", "\0".repeat(64)),
        ("null", "null".into()),
        ("array", "[1]".into()),
        ("empty object", "{}".into()),
        ("html", "<html><body>502 Bad Gateway</body></html>".into()),
        ("package.json", r#"{"name":"app","version":"1.0.0"}"#.into()),
        ("source map", r#"{"version":3,"sources":[]}"#.into()),
        ("other version 4", r#"{"version":4,"packages":{}}"#.into()),
        ("manifest", "apiVersion: v1\nkind: Pod\n".into()),
        ("hcl", "resource \"a\" \"b\" {\n  c: d: e\n}\n".into()),
        ("plan", text(data::read("plans/create.json"))),
        ("saved plan", "PK\u{3}\u{4}".into()),
        ("show", r#"{"format_version":"1.0","terraform_version":"1.11.5","values":{}}"#.into()),
        ("lock", text(data::read("locks/tofu-http-apply.json"))),
        ("tofu's backend record", r#"{"version":3,"serial":1,"lineage":"a","backend":{"type":"s3"},"modules":[{"path":["root"],"outputs":{},"resources":{}}]}"#.into()),
        ("Terraform's backend record", r#"{"version":3,"terraform_version":"1.15.5","backend":{"type":"s3"}}"#.into()),
        ("version 5", r#"{"version":5,"serial":1,"resources":[7]}"#.into()),
        ("version 0", r#"{"version":0,"modules":[]}"#.into()),
        ("no version", r#"{"serial":1,"lineage":"a"}"#.into()),
        ("two states", "{\"version\":4}\n{\"version\":4}".into()),
        ("repeated member", r#"{"version":4,"resources":[],"resources":[]}"#.into()),
        ("negative serial", r#"{"version":4,"serial":-1}"#.into()),
        ("output without type", r#"{"version":4,"outputs":{"a":{"value":"hunter2"}}}"#.into()),
        ("bare output", r#"{"version":4,"outputs":{"a":"hunter2"}}"#.into()),
        ("resource without name", r#"{"version":4,"resources":[{"mode":"data","type":"a"}]}"#.into()),
        ("instances of the wrong type", with_resource(r#""instances":"hunter2""#)),
        ("NUL", with_resource("\"instances\":[{\"attributes\":{\"tags\":{\"hunter2\":\"\0\"}}}]")),
        ("cut off", with_resource(r#""instances":[{"attributes":{"id":"hunter2"#).replace("}]}", "")),
        ("no encrypted data", r#"{"serial":1,"encrypted_data":"","encryption_version":"v0"}"#.into()),
        ("encrypted plan", r#"{"meta":{},"encrypted_data":"AA==","encryption_version":"v0"}"#.into()),
        ("cut-off YAML", kusion[..kusion.find("createTime").unwrap()].into()),
        ("damaged YAML", kusion.replace("serial: 6", "serial: 6: 7")),
        ("YAML with a bad time", kusion.replace("2024-02-01T", "soon")),
        ("YAML with a bad resource", kusion.replace("[]", "[{id: a, attributes: hunter2}]")),
    ];
    let report = cases.map(|(name, document)| {
        let error = StateHeader::from_bytes(document.as_bytes()).expect_err(name);
        let in_full = StateDocument::from_bytes(document).expect_err(name);
        assert_eq!(in_full.to_string(), error.to_string());
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
        format!("{name}\n    {:?}: {error}", error.kind())
    });
    insta::assert_snapshot!(report.join("\n"));
}

#[test]
fn a_full_read_refuses_what_the_clients_refuse() {
    let deep = format!(
        r#""instances":[{{"attributes":{{"a":{}{}}}}}]"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    let cases = [
        with_resource(r#""instances":[{"index_key":"a"},{"index_key":"a"}]"#),
        with_resource(r#""instances":[{"index_key":1.5}]"#),
        with_resource(r#""module":"module.a[","instances":[]"#),
        with_resource(r#""instances":[]"#).replace("managed", "borrowed"),
        r#"{"version":4,"outputs":{"a":{"value":"hunter2","type":"number"}}}"#.into(),
        r#"{"version":4,"outputs":{"a":{"value":1,"type":"integer"}}}"#.into(),
        r#"{"version":3,"modules":[{"path":["root"],"resources":{"web":{}}}]}"#.into(),
    ];
    let mut errors =
        cases.map(|document| TofuState::from_bytes(document).unwrap_err().to_string()).to_vec();
    let state = TofuState::from_bytes(with_resource(&deep)).unwrap();
    errors.push(instance(&state, "aws_vpc.main").attributes().unwrap_err().to_string());
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn accepts_what_the_clients_accept() {
    let documents = [
        r#"{"version":4}"#.into(),
        r#" {"version":4,"outputs":null,"resources":null,"check_results":[{"object_kind":"new"}],"new":1} "#.into(),
        with_resource(r#""instances":[]"#),
        with_resource(r#""instances":null"#),
    ];
    for document in documents {
        assert!(StateHeader::from_bytes(document.as_bytes()).unwrap().is_empty());
        assert_eq!(TofuState::from_bytes(document).unwrap().addresses().count(), 0);
    }
}

#[test]
fn a_trailing_comma_is_named_at_any_depth() {
    for members in [r#""instances":[],"#, r#""instances":[{},]"#, r#""instances":[{"a":[1, ]}]"#] {
        let error = StateHeader::from_bytes(with_resource(members)).unwrap_err();
        assert!(error.to_string().contains("(trailing comma)"), "{error}");
    }
}

#[test]
fn names_may_have_escapes() {
    let document = with_resource(r#""instance\u0073":[{}]"#).replace("main", r"m\u0061in");
    let names = StateDocument::from_bytes(document).unwrap().resource_names().unwrap();
    assert_eq!(names, ["aws_vpc.main"]);
}

#[test]
fn no_start_of_a_state_passes_for_a_whole_one() {
    let names = [
        "states/tofu-tainted-deposed.tfstate",
        "states/tofu-encrypted.tfstate",
        "kusion/local-kubernetes.yaml",
        "kusion/local-legacy.json",
    ];
    for name in names {
        let bytes = data::read(name);
        for length in 1..bytes.trim_ascii_end().len() {
            let error = StateHeader::from_bytes(&bytes[..length]).expect_err(name);
            assert!(name.ends_with("yaml") || error.kind() == ErrorKind::CutOff, "{name}: {error}");
        }
    }
}

#[test]
fn reads_files_as_windows_saves_them() {
    for (name, bytes) in [samples("states"), samples("kusion")].concat() {
        let original = StateDocument::from_bytes(bytes.clone()).unwrap();
        let plain = text(bytes).replace('\n', "\r\n");
        let marked = format!("\u{feff}{plain}");
        let encodings: [Vec<u8>; 3] = [
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            marked.into_bytes(),
        ];
        for encoded in encodings {
            assert_eq!(
                infrastate_model::to_utf8(encoded.clone().into()).unwrap(),
                plain.as_bytes()
            );
            assert_eq!(StateHeader::from_bytes(&encoded).unwrap().serial(), original.serial());
            let read = StateDocument::from_bytes(encoded).unwrap();
            assert!(
                name.contains("encrypted") || diff(&original, &read).unwrap().is_empty(),
                "{name}"
            );
        }
    }
}

fn damaged() -> impl Strategy<Value = Vec<u8>> {
    let files = [
        "states/terraform-sensitive.tfstate",
        "states/tofu-for-each-keys.tfstate",
        "version3/legacy.tfstate",
        "plans/no-op.json",
    ];
    let whole = prop_oneof![
        strategies::state_bytes().prop_map(Vec::from),
        prop::sample::select(files.to_vec()).prop_map(data::read),
    ];
    let piece = prop::sample::select(vec![
        "", "\"", "{", "]", ",", "0", "é", "\\", "null", "\n", "\\u0061",
    ]);
    (whole, any::<prop::sample::Index>(), 0..4_usize, piece).prop_map(
        |(mut bytes, at, length, piece)| {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + length), piece.bytes());
            bytes
        },
    )
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn damage_never_panics_and_the_readers_agree(bytes in damaged()) {
        let header = StateHeader::from_bytes(&bytes);
        drop(Plan::from_bytes(&bytes).map(|plan| plan.to_redacted_json()));
        let found = Search::new("absent-everywhere").find_in(bytes.clone());
        prop_assert!(found.is_err() || header.is_ok());
        let names = StateDocument::from_bytes(bytes.clone()).and_then(|it| it.resource_names());
        let only_names = infrastate_model::resource_names(&bytes.clone().into());
        prop_assert_eq!(format!("{only_names:?}"), format!("{names:?}"));
        if let Ok(document) = StateDocument::from_bytes(bytes) {
            prop_assert_eq!(header?.serial(), document.serial());
            drop(document.to_state(&StateQuery::new("a", "b")?));
            drop(diff(&TofuState::new().into(), &document).map(|diff| diff.to_string()));
        }
    }
}

#[test]
fn text_that_was_converted_twice_is_refused() {
    let state = r#"{"version":4,"serial":1}"#;
    let marked_twice = format!("\u{feff}\u{feff}{state}");
    let error = infrastate_model::to_utf8(marked_twice.into()).unwrap_err().to_string();
    assert!(error.contains("an extra byte order mark"), "{error}");

    let widened_twice: Vec<u8> = state.bytes().flat_map(|byte| [byte, 0, 0, 0]).collect();
    assert_eq!(
        infrastate_model::to_utf8(widened_twice.into()).unwrap_err().kind(),
        ErrorKind::Syntax
    );
}

#[test]
fn what_pasting_leaves_before_a_state_is_named() {
    for (start, cause) in [("```json", "a Markdown fence"), ("// prod", "a comment")] {
        let pasted = format!("{start}\n{{\"version\":4,\"lineage\":\"a\"}}");
        let error = StateHeader::from_bytes(pasted).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
