//! Streams of manifests.

use infrastate_kinds::manifest::{Document, ErrorKind, FieldPath, ReadOptions, to_yaml_stream};
use infrastate_test_support::seeded;
use proptest::prelude::*;
use serde_json::{Value, json};

fn values(stream: impl AsRef<[u8]>) -> Vec<Value> {
    Document::read_all(stream).unwrap().into_iter().map(Document::into_value).collect()
}

#[test]
fn every_form_of_a_stream_gives_the_same_objects() {
    let [a, b] = ["a", "b"].map(|name| json!({ "apiVersion": "v1", "kind": "Pod", "name": name }));
    let yaml = to_yaml_stream([&a, &b]);
    let utf16: Vec<u8> =
        format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let nested = json!({ "kind": "List", "items": [a, { "kind": "List", "items": [b] }] });
    let bare = json!({ "apiVersion": "v1", "kind": "PodList", "items": [{ "name": "a" }, b] });
    let texts = [
        format!("---\n# nothing here\n---\n{yaml}---\n"),
        format!("\u{feff}{}", yaml.replace('\n', "\r\n")),
        format!("{a}\n{b:#}"),
        format!("{a}\n---\n{b}"),
        nested.to_string(),
        to_yaml_stream([&bare]),
    ];
    for stream in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(values(&stream), [a.clone(), b.clone()], "{}", String::from_utf8_lossy(&stream));
    }
    assert!(values("kind: List\nitems: []\n---\nkind: List\nitems:\n").is_empty());
    assert_eq!(values("kind: AccessList\nspec: {}").len(), 1);
}

#[test]
fn lines_count_from_the_start_of_the_stream() {
    let stream = "a: 1\n---\nkind: List\nitems:\n- a: 1\n- spec:\n    a.b:\n    - 1\n    - c: 2\n";
    let document = Document::read_all(stream).unwrap().remove(2);
    let list = FieldPath::root().key("spec").key("a.b");
    let paths = [FieldPath::root(), list.index(1).key("c"), list.index(1).key("absent"), list];
    assert_eq!(paths.map(|path| document.line(&path)), [6, 9, 9, 7]);
}

#[test]
fn a_refusal_names_the_cause_and_the_line() {
    let refusal = |stream: &str| {
        let error = Document::read_all(stream).unwrap_err();
        (error.kind(), error.line())
    };
    assert_eq!(refusal("a: 1\nb: 2\na: 3\n"), (ErrorKind::Syntax, Some(3)));
    assert_eq!(refusal("a: 1\n  b: 2\n"), (ErrorKind::Syntax, Some(2)));
    assert_eq!(refusal("a: 1\n---\njust words\n"), (ErrorKind::Invalid, Some(3)));
    assert_eq!(refusal("kind: List\nitems:\n- {}\n- 7\n"), (ErrorKind::Invalid, Some(4)));
    assert_eq!(
        refusal(&format!("{}1{}", "{\"a\":".repeat(200), "}".repeat(200))).0,
        ErrorKind::Limit
    );
    let small = ReadOptions::new().with_size_limit(3);
    let error = Document::read_all_with(b"a: 1", &small).unwrap_err();
    assert_eq!(error.to_string(), "the input is over the limit of 3 bytes");
}

#[test]
fn objects_are_handed_over_before_the_rest_is_read() {
    let stream = "kind: A\n---\nkind: List\nitems: [{kind: B}]\n---\nkind: [\n";
    let mut kinds = Vec::new();
    let take = |document: Document| kinds.push(document.kind().unwrap().to_owned());
    let error = Document::read_each(stream, &ReadOptions::new(), take).unwrap_err();
    assert_eq!((kinds, error.kind()), (vec!["A".to_owned(), "B".to_owned()], ErrorKind::Syntax));
}

#[test]
fn lists_are_read_an_item_at_a_time_among_other_documents() {
    let yaml = "kind: A\n---\nitems:\n- &b {kind: B}\n- *b\nkind: List\n---\nkind: C\nitems: [1]\n\
                ---\nkind: D\n---\nkind: EList\nitems: &all\n- {}\ncopy: *all\n";
    let json = "{\"kind\": \"A\"}\n\n{\"items\": [\n{\"kind\": \"B\"},\n{\"kind\": \"B\"}\n], \
                \"kind\": \"List\"}\n\n{\"kind\": \"C\", \"items\": [1]}\n\n\n{\"kind\": \"D\"}\n\n\
                {\"kind\": \"EList\",\n\"items\": [\n{}]}";
    for stream in [yaml, json] {
        let documents = Document::read_all(stream).unwrap();
        let place =
            |it: &Document| format!("{}{}", it.kind().unwrap(), it.line(&FieldPath::root()));
        let places: Vec<_> = documents.iter().map(place).collect();
        assert_eq!(places, ["A1", "B4", "B5", "C8", "D11", "E15"]);
        assert_eq!(documents[3].value()["items"], json!([1]));
    }
    let number = "0.12345678901234567890123";
    let read =
        Document::read_all(format!(r#"{{"kind": "List", "items": [{{}}, {{"a": {number}}}]}}"#));
    match read {
        Err(inexact) => assert_eq!(*inexact.path().unwrap(), "items[1].a"),
        // serde_json can hold it with the feature `arbitrary_precision`.
        Ok(documents) => assert_eq!(documents[1].value()["a"].to_string(), number),
    }
}

#[test]
fn leftovers_from_pasting_and_templating_are_named() {
    let cases = [
        ("kind:\u{a0}Pod\nspec: {}\n", "line 1 seems to have a no-break space"),
        ("```yaml\nkind: Pod\n```\n", "line 1 seems to have a Markdown fence"),
        ("// note\n{\n \"kind\": \"Pod\"}", "line 1 seems to have a comment of another language"),
        ("kind: Pod\nname: {{ .Name }}\n", "line 2 seems to have a template that was not rendered"),
    ];
    for (stream, cause) in cases {
        let error = Document::read_all(stream).unwrap_err().to_string();
        assert!(error.ends_with(cause), "{error}");
    }
}

#[test]
fn debug_shows_no_content() {
    let secret = Document::read_all("kind: Secret\nstringData: {password: hunter2}").unwrap();
    assert_eq!(format!("{secret:?}"), r#"[Document { kind: Some("Secret"), name: None, .. }]"#);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_string_survives_rendering(
        text in "(?i:y|n|on|off|no|null|true|~|<<|=|\\.inf)|[-+]?[0-9][0-9_:.exob]{0,5}|[-#&*!|>%@ :\n\"'a]{0,6}|\\PC{0,8}"
    ) {
        let manifest = json!({ "data": { &text: text, "list": [text] } });
        prop_assert_eq!(values(to_yaml_stream([&manifest, &manifest])), [manifest.clone(), manifest]);
    }
}

#[test]
fn long_text_is_not_repeated_for_each_item() {
    let long = "k".repeat(5000);
    for stream in [
        json!({"kind": format!("{long}List"), "items": [{}]}),
        json!({"kind": "PodList", "apiVersion": [long], "items": [{}]}),
        json!({"kind": "Pod", &long[..3000]: [{&long[..3000]: 1}]}),
    ] {
        let error = Document::read_all(stream.to_string()).unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::Limit, Some(1)), "{error}");
    }
}
