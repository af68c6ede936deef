use infrastate_cty::{Type, Value};
use infrastate_model::{
    ErrorKind, Resource, State, StateFormat, StateHeader, StateQuery, strategies,
};
use infrastate_test_support::{data, seeded};
use proptest::prelude::*;

use crate::{expected, samples, strings, text};

fn state_with(resource: Resource) -> State {
    let mut state = State::new(&StateQuery::new("shop", "prod").unwrap());
    state.resources.push(resource);
    state
}

#[test]
fn reads_what_kusion_wrote() {
    let expected = expected(&data::path("kusion"));
    for (name, bytes) in samples("kusion") {
        let (state, header) =
            (State::from_bytes(&bytes).unwrap(), StateHeader::from_bytes(&bytes).unwrap());
        let field = |field| expected.get(&name).unwrap().get(field).unwrap();
        let query = state.query().unwrap();
        let names = [
            query.project(),
            query.stack(),
            query.tenant().unwrap_or(""),
            query.cluster().unwrap_or(""),
        ];
        assert_eq!(
            names,
            ["project", "stack", "tenant", "cluster"].map(|name| field(name).as_str().unwrap())
        );
        assert_eq!(Some(state.serial), field("serial").as_u64());
        assert_eq!(
            state.resources.iter().map(|each| &each.id).collect::<Vec<_>>(),
            strings(field("resource_ids"))
        );
        assert_eq!(
            (header.format(), header.serial(), header.is_empty()),
            (StateFormat::Kusion, state.serial, state.resources.is_empty())
        );
        assert_eq!(
            State::from_bytes(state.to_yaml().unwrap().as_bytes()).unwrap(),
            state,
            "{name}"
        );
        assert_eq!(
            serde_json::from_value::<State>(serde_json::to_value(&state).unwrap()).unwrap(),
            state
        );
    }
}

#[test]
fn writes_the_bytes_that_kusion_does() {
    for name in ["s3-json-content.yaml", "local-legacy.json", "local-destroyed.yaml"] {
        let original = text(data::read(&format!("kusion/{name}")));
        let state = State::from_bytes(original.as_bytes()).unwrap();
        let written = if original.starts_with('{') { state.to_json() } else { state.to_yaml() };
        assert_eq!(written.unwrap().trim_end(), original.trim_end());
    }
}

#[test]
fn yaml_keeps_strings_and_digits() {
    let state = State::from_bytes(data::read("kusion/local-scalars.yaml")).unwrap();
    insta::assert_snapshot!(state.to_yaml().unwrap());
}

#[test]
fn text_that_go_leaves_unquoted_stays_text() {
    let with_value = |scalar: &str| {
        let state = state_with(Resource::new("a", "b").with_attribute("on", "here"));
        let yaml = state.to_yaml().unwrap().replace("here", scalar).replace(r#""on""#, "on");
        State::from_bytes(yaml.as_bytes()).unwrap().resources[0].attributes["on"].clone()
    };
    for text in ["12e400", "1234567e890123", "0x52908400098527886E0F7030069857D2E4169EE7", "no"] {
        assert_eq!(with_value(text), Value::from(text));
    }
    let spelt_out = format!("1{}", "0".repeat(400));
    for (scalar, number) in [("1e+06", "1000000"), ("0644", "420"), (&spelt_out, "1e400")] {
        assert_eq!(with_value(scalar), Value::from_json(number).unwrap());
    }
}

#[test]
fn marks_are_written_as_an_extension() {
    let login =
        Value::object([("user", Value::from("app")), ("pin", Value::from(1234).sensitive())]);
    let state = state_with(Resource::new("db", "Terraform").with_attribute("login", login));
    let written = Value::from_json(state.to_json().unwrap()).unwrap();
    insta::assert_snapshot!(written.get("resources").unwrap(), @r#"[{"attributes": {"login": {"pin": 1234, "user": "app"}}, "extensions": {"infrastate.sensitive": [["attributes", "login", "pin"]]}, "id": "db", "type": "Terraform"}]"#);
    assert!(!format!("{state:#?}").contains("app"));
}

#[test]
fn what_could_not_be_read_back_is_not_written() {
    let unknown = Value::tuple([Value::unknown(Type::String)]);
    let state = state_with(Resource::new("db", "Terraform").with_attribute("hosts", unknown));
    let error = state.to_json().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnknownValue);
    insta::assert_snapshot!(error, @r#"resource "db": the value is not known yet, in attributes.hosts[0]"#);
    assert_eq!(state.to_yaml().unwrap_err().kind(), ErrorKind::UnknownValue);

    for depth in 120..130 {
        let deep = (0..depth).fold(Value::null(), |inner, _| Value::tuple([inner]));
        let state = state_with(Resource::new("a", "b").with_attribute("deep", deep));
        let read = state.to_yaml().map(|yaml| State::from_bytes(yaml.as_bytes()).unwrap());
        assert_eq!(read.ok(), Some(state).filter(|_| depth <= 124), "{depth}");
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn states_round_trip_with_their_marks(state in strategies::state()) {
        prop_assert_eq!(&State::from_bytes(state.to_json()?)?, &state);
        prop_assert_eq!(&State::from_bytes(state.to_yaml()?.as_bytes())?, &state);
    }
}
