use infrastate_cty::{Type, Value};
use infrastate_resolve::Outputs;
use infrastate_run::{Result, Template};
use proptest::prelude::*;

fn evaluate(source: impl Into<Value>) -> Result<Value> {
    let db = r#"{"port": 5432, "big": 12345678901234567890123, "tls": true, "none": null,
        "hosts": ["a", "b"], "tags": {"a.b/c": "${{ db }}"}}"#;
    let scope = Outputs::from([
        ("db".into(), Value::from_json(db)?),
        ("key".into(), Value::object([("hunter2", "k")]).sensitive()),
        ("later".into(), Value::unknown(Type::Dynamic)),
    ]);
    Template::parse(&source.into())?.evaluate(&scope)
}

#[test]
fn one_reference_keeps_its_type_and_longer_text_is_joined() {
    let sources = [
        "${{db.port}}",
        "${{ db.hosts }}",
        "${{ db.none }}",
        " ${{ db.port }}",
        "${{ db.hosts[1] }}:${{ db.big }}:${{ db.tls }}",
        "${{ db.tags[\"a.b/c\"] }} ${{ db['port'] }}",
        "$${{ db }} ${x} {{ y }} $ }}",
        "x${{ key.hunter2 }}",
        "${{ later.status[0] }}",
        "x${{ later }}",
    ];
    let results = sources.map(|source| evaluate(source).unwrap().to_string());
    insta::assert_snapshot!(results.join("\n"), @r#"
    5432
    ["a", "b"]
    null
    " 5432"
    "b:12345678901234567890123:true"
    "${{ db }} 5432"
    "${{ db }} ${x} {{ y }} $ }}"
    (sensitive)
    (unknown)
    (unknown)
    "#);
    assert_eq!(evaluate("x${{ later }}").unwrap().ty(), &Type::String);
    assert!(evaluate("${{ later }}${{ key.hunter2 }}").unwrap().is_sensitive());
    assert!(evaluate(Value::from("${{ db.port }}").sensitive()).unwrap().is_sensitive());
}

#[test]
fn errors_name_the_place_and_no_secret() {
    let sources = [
        "${{ db.prot }}",
        "${{ bd }}",
        "${{ key.hunter }}",
        "${{ db.hosts[2] }}",
        "${{ db.port.x }}",
        "x${{ db.none }}",
        "x${{ db.hosts }}",
        "${{ db.port",
        "${{ db.port + 1 }}",
    ];
    let errors = sources
        .map(|source| evaluate(Value::object([("spec", vec![source])])).unwrap_err().to_string());
    insta::assert_snapshot!(errors.join("\n"), @r#"
    spec[0]: ${{ db.prot }}: there is no attribute "prot"; did you mean "port"?
    spec[0]: ${{ bd }}: there is no input "bd"; did you mean "db"?
    spec[0]: ${{ key.hunter }}: there is no attribute "hunter"
    spec[0]: ${{ db.hosts[2] }}: there is no element 2
    spec[0]: ${{ db.port.x }}: cannot take x from a value that is not an object
    spec[0]: ${{ db.none }}: it is null, which cannot be part of a text
    spec[0]: ${{ db.hosts }}: it is a collection, which cannot be part of a text
    spec[0]: a reference is written ${{ name.key[0]["other key"] }}; write $${{ for a plain ${{
    spec[0]: a reference is written ${{ name.key[0]["other key"] }}; write $${{ for a plain ${{
    "#);
    assert!(evaluate(Value::object([("${{ db.port }}", 1)])).is_err());
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(512))]

    #[test]
    fn escaped_text_comes_back_as_it_was(text in r#"(\$|\{|\}|\$\{\{|\}\}|db|\.|\[|\]|"|é| ){0,12}"#) {
        let _may_fail_but_not_panic = evaluate(&text);
        prop_assert_eq!(evaluate(text.replace("${{", "$${{"))?, Value::from(text));
    }
}
