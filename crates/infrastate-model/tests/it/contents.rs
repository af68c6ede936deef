use infrastate_model::{Search, StateContents, StateDocument};
use serde_json::{Value, json};

const SECRET: &str = "p\"w <d>&é";

/// `t.marked.input` has the mark, and nothing else does.
fn state(marked: Value, copies: Value) -> String {
    let resource = |name: &str, instance: Value| json!({"mode": "managed", "type": "t", "name": name, "instances": [instance]});
    let paths = json!([[{"type": "get_attr", "value": "input"}]]);
    let resources = [
        resource("marked", json!({"attributes": {"input": marked}, "sensitive_attributes": paths})),
        resource("copies", json!({"attributes": copies})),
        resource("keyed", json!({"index_key": "a", "attributes": {"id": "1"}})),
    ];
    let outputs = json!({"t": {"value": {"keyed": "output"}, "type": ["map", "string"]}});
    json!({"version": 4, "outputs": outputs, "resources": resources}).to_string()
}

fn get(state: &str, address: &str) -> infrastate_model::Result<infrastate_cty::Value> {
    StateContents::new(&StateDocument::from_bytes(state.to_owned())?)?.get(address)
}

fn places(search: Search, state: &str) -> Vec<String> {
    search.find_in(state.to_owned()).unwrap().iter().map(ToString::to_string).collect()
}

#[test]
fn an_encoded_copy_of_a_secret_is_hidden() {
    let copies = json!({
        "base64": "cCJ3IDxkPibDqQ==",
        "go": r#"{"k":"p\"w \u003cd\u003e\u0026é"}"#,
        "json": r#"{"k":"p\"w <d>&é"}"#,
        "url": "postgres://app:p%22w+%3Cd%3E%26%C3%A9@db",
        "other": "p w d",
    });
    let copies = get(&state(SECRET.into(), copies), "t.copies").unwrap();
    let shown = copies.entries().filter(|(_, value)| !value.is_sensitive());
    assert_eq!(shown.map(|(name, _)| name).collect::<Vec<_>>(), ["other"]);
}

#[test]
fn a_copy_of_a_sensitive_map_does_not_show_its_keys() {
    let inner = json!({"Key-1": 7});
    let whole = json!({"Key-2": inner, "Name": "x"});
    let state =
        state(whole.clone(), json!({"whole": whole, "inner": inner, "tags": {"Name": "y"}}));
    assert!(get(&state, "t.copies.whole").unwrap().is_sensitive());
    assert!(get(&state, "t.copies.inner").unwrap().is_sensitive());
    assert!(!get(&state, "t.copies.tags").unwrap().contains_sensitive());
}

#[test]
fn a_search_finds_a_secret_that_is_a_key_and_never_prints_it() {
    let state = state("Secret-1".into(), json!({"by_key": {"Secret-1": "v"}}));
    assert_eq!(places(Search::new("v"), &state), ["t.copies: by_key (reference)"]);
    for search in [Search::new("Secret-1"), Search::new("cret-").with_substrings(true)] {
        let expected = ["t.copies: by_key (reference)", "t.marked: input (reference)"];
        assert_eq!(places(search, &state), expected);
    }
    assert!(places(Search::new("by_key"), &state).is_empty());
}

#[test]
fn an_output_does_not_hide_the_instances_of_a_resource() {
    let state = state(Value::Null, json!({}));
    assert_eq!(get(&state, "t.keyed").unwrap().to_json().unwrap(), r#"{"a":{"id":"1"}}"#);
    assert_eq!(get(&state, "output.t.keyed").unwrap().as_str(), Some("output"));
    let refusal = get(&state, "t.keyed.id").unwrap_err().to_string();
    assert!(refusal.contains(r#"name one instance, as in t.keyed["a"]"#), "{refusal}");
}
