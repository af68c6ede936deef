use infrastate_cty::{Type, Value};
use infrastate_model::tofu::{Instance, TofuState};
use infrastate_model::{DiffKind, Resource, State, StateDiff, StateQuery, diff, strategies};
use infrastate_test_support::{data, seeded};
use proptest::prelude::*;

use crate::{BUILT_IN, instance, json, sample};

fn between(old: &TofuState, new: &TofuState) -> StateDiff {
    diff(&old.clone().into(), &new.clone().into()).unwrap()
}

fn every_form(diff: &StateDiff) -> String {
    format!("{diff}{diff:?}{}{}", diff.to_json().unwrap(), serde_json::to_string(diff).unwrap())
}

fn kusion(resources: impl IntoIterator<Item = Resource>) -> State {
    let mut state = State::new(&StateQuery::new("shop", "prod").unwrap());
    state.resources.extend(resources);
    state
}

#[test]
fn shows_outputs_resources_and_attributes() {
    let old = sample("tofu-tainted-deposed");
    let mut new = old.clone();
    new.retain(|object| object.deposed().is_none());
    new.insert(instance(&old, "terraform_data.marked[1]").with_tainted(false)).unwrap();
    new.insert(instance(&old, "terraform_data.ok").with_attribute("input", "a\u{1b}b").unwrap())
        .unwrap();
    let added = Instance::new("data.a.b".parse().unwrap(), BUILT_IN);
    new.insert(added.with_attribute("tags", json(r#"{"a.b":[1]}"#)).unwrap()).unwrap();
    new.remove_output("ok").unwrap();
    new.set_output("big", json("1e30")).unwrap();
    let diff = between(&old, &new);
    insta::assert_snapshot!(format!(
        "{diff}\n{}",
        json(&diff.to_json().unwrap()).get("outputs").unwrap()
    ));
}

#[test]
fn hides_a_secret_and_its_unmarked_copies() {
    let old = sample("terraform-sensitive");
    let rotated = old
        .to_json()
        .unwrap()
        .replace("example-not-a-secret", "example-rotated")
        .replace("example-token", "example-other");
    let mut new = TofuState::from_bytes(rotated).unwrap();
    // This secret is marked only in a part of the state that does not change.
    new.set_output("url", "https://app:example-env@db").unwrap();
    let diff = between(&old, &new);
    assert!(!every_form(&diff).contains("example-"), "{diff}");
    insta::assert_snapshot!(diff);
    assert!(diff.revealed().to_string().contains(r#""example-not-a-secret" -> "example-rotated""#));

    for whole in [between(&TofuState::new(), &old), between(&old, &TofuState::new())] {
        assert!(!every_form(&whole).contains("example-"), "{whole}");
    }
}

#[test]
fn hides_short_secrets_within_their_resource_only() {
    let state = |pin: i64| {
        let mut state = TofuState::new();
        let object =
            Instance::new("a.b".parse().unwrap(), BUILT_IN).with_attribute("output", pin).unwrap();
        state
            .insert(object.with_attribute("input", Value::from(pin).sensitive()).unwrap())
            .unwrap();
        state.set_output("replicas", pin).unwrap();
        state
    };
    insta::assert_snapshot!(between(&state(1), &state(2)), @r"
    ~ a.b
        ~ input: (sensitive) -> (sensitive)
        ~ output: (sensitive) -> (sensitive)
    ~ output.replicas: 1 -> 2
    ");
}

#[test]
fn a_mark_on_one_side_hides_both() {
    let (mut old, mut new) = (TofuState::new(), TofuState::new());
    old.set_output("o", json(r#"{"key-one":"first"}"#)).unwrap();
    new.set_output("o", json(r#"{"key-two":"second"}"#).sensitive()).unwrap();
    insta::assert_snapshot!(between(&old, &new), @r"
    ~ output.o: (sensitive) -> (sensitive)
        ~ (sensitive): false -> true
    ");
}

#[test]
fn notices_a_change_of_type_alone() {
    let (mut old, mut new) = (TofuState::new(), TofuState::new());
    old.set_output("o", Value::list(Type::String, ["a"]).unwrap()).unwrap();
    new.set_output("o", Value::set(Type::String, ["a"]).unwrap()).unwrap();
    assert_eq!(between(&old, &new).to_string(), "~ output.o\n    ~ (type): \"list\" -> \"set\"\n");
}

#[test]
fn compares_kusion_states_by_id() {
    let old = State::from_bytes(data::read("kusion/local-kubernetes.yaml")).unwrap();
    let yaml = old
        .to_yaml()
        .unwrap()
        .replace("replicas: 2", "replicas: 3")
        .replace("GVK: /v1", "GVK: /v2");
    let mut new = State::from_bytes(yaml.as_bytes()).unwrap();
    new.resources.reverse();
    let secret = Resource::new("v1:Secret:shop:db", "Kubernetes").with_attribute("kind", "Secret");
    new.resources.push(secret.with_attribute("data", json(r#"{"url":"aHVudGVyMg=="}"#)));
    let provider = json(r#"{"region":"eu","secret_key":"hunter2"}"#);
    new.resources.push(
        Resource::new("db", "Terraform")
            .with_attribute("masterPassword", "pw")
            .with_attribute("meta", provider),
    );
    insta::assert_snapshot!(diff(&old.into(), &new.into()).unwrap());
}

#[test]
fn a_repeated_id_hides_no_change() {
    let resource = |n: i64| Resource::new("a", "b").with_attribute("n", n);
    let diff =
        diff(&kusion([1, 2].map(resource)).into(), &kusion([3, 2].map(resource)).into()).unwrap();
    assert_eq!(diff.to_string(), "~ a\n    ~ n: 1 -> 3\n");
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_diff_is_the_mirror_of_its_reverse(a in strategies::tofu_state(), b in strategies::tofu_state()) {
        let (forward, back) = (between(&a, &b), between(&b, &a));
        prop_assert_eq!(forward.resources().len(), back.resources().len());
        for (forward, back) in forward.resources().iter().zip(back.resources()) {
            prop_assert_eq!(forward.name(), back.name());
            prop_assert_eq!(forward.kind() == DiffKind::Added, back.kind() == DiffKind::Removed);
        }
        prop_assert!(serde_json::to_string(&forward).is_ok());
        prop_assert!(!forward.to_string().contains(|c: char| c.is_control() && c != '\n'));
    }

    #[test]
    fn values_differ_exactly_when_the_diff_says_so(a in strategies::value(), b in strategies::value()) {
        let [old, new] = [&a, &b].map(|value| kusion([Resource::new("r", "t").with_attribute("x", value)]));
        prop_assert_eq!(diff(&old.into(), &new.into())?.is_empty(), a.revealed() == b.revealed());
    }

    #[test]
    fn a_secret_shows_nowhere(filler in strategies::value(), shape in 0..4_usize) {
        let secret = Value::from("tell-no-one");
        let copy = match shape {
            0 => secret.clone(),
            1 => Value::tuple([&filler, &"a tell-no-one b".into()]),
            2 => Value::object([("tell-no-one", &filler)]),
            _ => Value::object([("x/tell-no-one", &filler)]),
        };
        let marked = Resource::new("a", "t").with_attribute("x", secret.sensitive());
        let [old, new] = [filler, copy].map(|value| {
            kusion([marked.clone(), Resource::new("b", "t").with_attribute("x", &value).with_extension("x", value)])
        });
        prop_assert!(!every_form(&diff(&old.into(), &new.into())?).contains("tell-no-one"));
    }
}

#[test]
fn debug_shows_no_value_even_once_revealed() {
    let state = |text: &str| {
        let mut state = TofuState::new();
        state.set_output("key", Value::from(text).sensitive()).unwrap();
        state.into()
    };
    let revealed = diff(&state("hunter2"), &state("hunter3")).unwrap().revealed();
    assert!(revealed.to_string().contains("hunter3"));
    assert!(!format!("{revealed:?}").contains("hunter"));
}
