use std::path::Path;

use infrastate_cty::{Type, Value};
use infrastate_model::tofu::{Instance, TofuState};
use infrastate_model::{
    ErrorKind, StateDocument, StateHeader, StateQuery, StateSummary, diff, strategies,
};
use infrastate_test_support::{data, seeded};
use proptest::prelude::*;
use proptest::strategy::ValueTree;

use crate::{BUILT_IN, addresses, expected, instance, json, sample, samples, strings, text};

fn check_version3(folder: &Path) {
    let expected = expected(folder);
    assert!(expected.entries().len() > 0);
    for (name, expected) in expected.entries() {
        let bytes = std::fs::read(folder.join(name)).unwrap();
        let state = TofuState::from_bytes(bytes.clone()).unwrap();
        assert_eq!(Some(state.serial()), expected.get("serial").unwrap().as_u64());
        assert_eq!(state.lineage(), expected.get("lineage").unwrap().as_str());
        assert_eq!(addresses(&state), strings(expected.get("addresses").unwrap()));
        for outputs in [state.outputs(), StateSummary::from_bytes(&bytes).unwrap().outputs()] {
            assert_eq!(&json(&outputs.to_json()), expected.get("outputs").unwrap());
        }
        assert_eq!(state.to_json().unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

#[test]
fn reads_version_3() {
    check_version3(&data::path("version3"));
    let state = TofuState::from_bytes(data::read("version3/legacy.tfstate")).unwrap();
    let web = instance(&state, "aws_instance.web[10]");
    assert_eq!((web.is_tainted(), web.schema_version()), (true, 1));
    assert_eq!(web.dependencies(), ["data.aws_ami.base"]);
    assert_eq!(web.attributes().unwrap(), json(r#"{"id":"i-10","tags.%":"1","tags.Name":"web"}"#));
    assert_eq!(
        state.instances().iter().filter_map(Instance::deposed).collect::<Vec<_>>(),
        ["00000001"]
    );
}

#[test]
#[ignore = "needs OpenTofu's own samples"]
fn reads_upstream_version_3() {
    check_version3(&data::upstream("tofu/states-v3"));
}

#[test]
fn an_unedited_state_is_written_as_it_was_read() {
    for (name, bytes) in samples("states") {
        if let StateDocument::Tofu(state) = StateDocument::from_bytes(bytes.clone()).unwrap() {
            assert_eq!(state.to_json().unwrap(), text(bytes), "{name}");
            state.instances().iter().for_each(|each| drop(each.attributes().unwrap()));
        }
    }
}

#[test]
fn the_order_of_members_does_not_matter() {
    for (name, bytes) in samples("states") {
        let sorted = Value::from_json(&bytes).unwrap().to_json().unwrap();
        assert_eq!(
            StateHeader::from_bytes(sorted.as_bytes()).unwrap(),
            StateHeader::from_bytes(&bytes).unwrap()
        );
        if let Ok(state) = TofuState::from_bytes(bytes) {
            assert_eq!(
                addresses(&TofuState::from_bytes(sorted).unwrap()),
                addresses(&state),
                "{name}"
            );
        }
    }
}

#[test]
fn sensitive_paths_become_marks() {
    let state = sample("terraform-sensitive");
    let nested = instance(&state, "terraform_data.nested").attributes().unwrap();
    insta::assert_snapshot!(format!("{:?}", nested.get("input").unwrap()), @r#"{"env": {"A.B": (sensitive), "PLAIN": "x"} as map, "password": (sensitive), "tokens": ["public", (sensitive)], "user": "app"}"#);
    assert!(state.outputs().get("connection").unwrap().value().is_sensitive());
    assert!(!format!("{state:?}{:?}{:?}", state.outputs(), state.instances()).contains("example"));

    // With its keys sorted, a wrapper cannot be told from an object, so all of it is marked.
    let sorted = Value::from_json(state.to_json().unwrap()).unwrap().to_json().unwrap();
    let nested = instance(&TofuState::from_bytes(sorted).unwrap(), "terraform_data.nested");
    assert!(nested.attributes().unwrap().get("input").unwrap().is_sensitive());
}

#[test]
fn outputs_print_with_the_escapes_of_go() {
    let mut state = TofuState::new();
    state.set_output("o", "<\u{8}\u{c}\u{1}\u{2028}\\u0008é\"").unwrap();
    assert!(state.outputs().to_json().contains(r#""\u003c\b\f\u0001\u2028\\u0008é\"""#));
}

#[test]
fn an_object_that_only_looks_like_a_wrapper_stays() {
    let block = json(r#"[{"type":"string","value":"x"}]"#);
    let object =
        Instance::new("a.b".parse().unwrap(), BUILT_IN).with_attribute("variable", &block).unwrap();
    assert_eq!(object.attributes().unwrap().get("variable"), Some(&block));
}

#[test]
fn edits_keep_unknown_fields_and_digits() {
    let file = r#"{"version":4,"serial":1,"outputs":{"o":{"value":1,"type":"number","x":1}},"resources":[{"mode":"managed","type":"a","name":"b","each":"list","provider":"p","x":2,"instances":[{"index_key":0,"attributes":{"m":0,"n":0.10000000000000000000001},"private":"AA==","x":3}]}],"x":1.50}"#;
    let mut state = TofuState::from_bytes(file).unwrap();
    state.set_output("o", 2).unwrap();
    state.insert(instance(&state, "a.b[0]").with_attribute("m", 5).unwrap()).unwrap().unwrap();
    state.bump_serial().unwrap();
    let expected = file
        .replace(r#""serial":1"#, r#""serial":2"#)
        .replace(r#""value":1"#, r#""value":2"#)
        .replace(r#""m":0"#, r#""m":5"#)
        .replace(r#""x":3"#, r#""x":3,"sensitive_attributes":[]"#);
    assert_eq!(state.to_json().unwrap().trim_end(), expected);
}

#[test]
fn setting_an_attribute_to_itself_changes_nothing() {
    let mut state = sample("terraform-sensitive");
    let before = state.to_json().unwrap();
    for mut object in state.instances().to_vec() {
        for (name, value) in object.attributes().unwrap().entries() {
            object = object.with_attribute(name, value).unwrap();
        }
        state.insert(object).unwrap();
    }
    assert_eq!(state.to_json().unwrap(), before);
}

#[test]
fn deposed_objects_share_their_address() {
    let mut state = sample("tofu-tainted-deposed");
    assert!(instance(&state, "terraform_data.swap").is_tainted());
    let removed = state.remove(&"terraform_data.swap".parse().unwrap());
    assert_eq!(removed.iter().map(Instance::deposed).collect::<Vec<_>>(), [None, Some("a62e9002")]);
    state.insert(removed[1].clone()).unwrap();
    assert!(state.instance(removed[1].address()).is_none());
    assert_eq!(state.addresses().last(), Some(removed[1].address()));
}

#[test]
fn a_new_instance_joins_its_resource() {
    let mut state = sample("tofu-provider-for-each");
    let provider = format!(r#"{BUILT_IN}.region["ap"]"#);
    state
        .insert(Instance::new(r#"terraform_data.regional["ap"]"#.parse().unwrap(), &provider))
        .unwrap();
    let written = state.to_json().unwrap();
    assert_eq!(written.matches(r#""name":"regional""#).count(), 1);
    let read = TofuState::from_bytes(written).unwrap();
    assert_eq!(instance(&read, r#"terraform_data.regional["ap"]"#).provider(), Some(provider));

    let error = state
        .insert(Instance::new("terraform_data.aliased[1]".parse().unwrap(), BUILT_IN))
        .unwrap_err();
    insta::assert_snapshot!(error, @"terraform_data.aliased[1]: the other instances of this resource have another provider");
}

#[test]
fn a_refused_edit_changes_nothing() {
    let mut state = sample("tofu-modules");
    state.set_serial(u64::MAX);
    let before = state.to_json().unwrap();
    assert_eq!(
        state.set_output("a", Value::unknown(Type::String)).unwrap_err().kind(),
        ErrorKind::UnknownValue
    );
    assert!(state.bump_serial().is_err());
    assert!(state.insert(Instance::new("ephemeral.a.b".parse().unwrap(), BUILT_IN)).is_err());
    assert_eq!(state.to_json().unwrap(), before);
}

#[test]
fn shows_as_a_state_with_one_resource_for_each_address() {
    let tofu = sample("tofu-tainted-deposed");
    let query = StateQuery::new("shop", "prod").unwrap();
    let state = StateDocument::from(tofu.clone()).to_state(&query).unwrap();
    assert_eq!((state.query().unwrap(), state.serial), (query, 3));
    assert_eq!(
        state.resources.iter().map(|each| each.id.clone()).collect::<Vec<_>>(),
        addresses(&tofu)
    );
    let swap = state.resource("terraform_data.swap").unwrap();
    assert_eq!(
        (swap.resource_type.as_str(), swap.attributes["input"].as_str()),
        ("Terraform", Some("gen-2"))
    );
    assert_eq!(swap.extensions["status"].as_str(), Some("tainted"));
}

#[test]
fn generated_states_have_deposed_objects_and_sensitive_paths() {
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let (mut beside, mut alone, mut nested_path) = (false, false, false);
    for _ in 0..100 {
        let written = strategies::tofu_state().new_tree(&mut runner).unwrap().current().to_json();
        let written = written.unwrap();
        nested_path |=
            written.contains(r#""type":"index""#) || written.contains(r#""type": "index""#);
        let state = TofuState::from_bytes(written).unwrap();
        for deposed in state.instances().iter().filter(|it| it.deposed().is_some()) {
            let is_current =
                |it: &Instance| it.address() == deposed.address() && it.deposed().is_none();
            let has_current = state.instances().iter().any(is_current);
            (beside, alone) = (beside || has_current, alone || !has_current);
        }
    }
    assert_eq!([beside, alone, nested_path], [true; 3]);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn states_round_trip(state in strategies::tofu_state()) {
        let written = state.to_json()?;
        let read = TofuState::from_bytes(written.clone())?;
        prop_assert_eq!(&read.to_json()?, &written);
        prop_assert_eq!(read.outputs().to_value(), state.outputs().to_value());
        let is_empty = state.instances().is_empty() && state.outputs().is_empty();
        prop_assert_eq!(StateHeader::from_bytes(&written)?.is_empty(), is_empty);
        prop_assert!(diff(&state.into(), &read.into())?.is_empty());
    }

    #[test]
    fn an_attribute_reads_back_with_its_marks(value in strategies::value()) {
        let blank = Instance::new("a.b".parse()?, BUILT_IN);
        for object in [blank.clone().with_attribute("x", &value)?, blank.with_dynamic_attribute("x", &value)?] {
            prop_assert_eq!(object.attributes()?, Value::object([("x", &value)]));
        }
    }
}
