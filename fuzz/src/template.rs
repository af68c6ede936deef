//! Any text can be escaped, references print as they parse, and a secret stays marked.

use std::collections::BTreeMap;

use infrastate_cty::{Type, Value};
use infrastate_run::Template;

use crate::{accepted, samples};

const SECRET: &str = "secret";

pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let scope = scope();
    let escaped = Template::parse(&text.replace("${{", "$${{").into()).unwrap();
    assert_eq!(escaped.evaluate(&scope).unwrap(), text.into());

    let Some(template) = accepted(Template::parse(&text.into())) else { return };
    for reference in template.references() {
        let printed = reference.to_string();
        // Messages quote and escape what a template takes as it is.
        if reference.name().starts_with(char::is_alphabetic) && !printed.contains('\\') {
            let reread = Template::parse(&printed.into()).unwrap();
            assert_eq!(reread.references(), [reference]);
        }
    }
    let shown = match template.evaluate(&scope) {
        Ok(value) => value.to_string(),
        Err(error) => error.to_string(),
    };
    assert!(!shown.contains(SECRET) || text.contains(SECRET), "{shown}");
}

fn scope() -> BTreeMap<String, Value> {
    let db =
        Value::from_json(r#"{"port": 5432, "up": true, "no": null, "a b": ["x", {"y": 1.5}]}"#);
    let login = Value::object([("key", SECRET), (SECRET, "value")]).sensitive();
    [("db", db.unwrap()), ("login", login), ("later", Value::unknown(Type::Dynamic))]
        .map(|(name, value)| (name.to_owned(), value))
        .into()
}

pub fn seeds() -> Vec<Vec<u8>> {
    samples::texts(&[
        "${{ db.port }}",
        "pg://${{login.key}}@db:${{ db.port }}/$${{ plain }}",
        r#"${{ db["a b"][1].y }} ${{ db['a b'][0] }} ${{ later.a[0] }} ${{ db.up }}"#,
    ])
}
