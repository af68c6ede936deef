//! Random conversions, made both here and by OpenTofu.

use std::collections::BTreeMap;
use std::fmt::Write;

use infrastate_cty::{Attribute, Type, Value};
use infrastate_test_support::seeded;
use infrastate_test_support::tofu::{Client, Module};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::json;

const NAMES: &[&str] = &["a", "b"];

/// Few names and scalars, so that values often resemble each other.
fn anything() -> BoxedStrategy<Value> {
    let scalars = ["null", "9", "10", "1e12", "0.00001", "true", r#""1""#, r#""x""#].map(json);
    let nested = select(scalars.to_vec()).prop_recursive(2, 8, 2, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::tuple),
            btree_map(select(NAMES), inner, 0..3).prop_map(Value::object),
        ]
    });
    nested.boxed()
}

/// A constraint, with a strategy for inputs of about its shape.
fn constraint() -> impl Strategy<Value = (Type, BoxedStrategy<Value>)> {
    let leaf = prop_oneof![
        Just((Type::Dynamic, anything())),
        select(vec![Type::String, Type::Number, Type::Bool])
            .prop_map(|ty| (ty, select(["null", "9", "10", "\"1\""].map(json).to_vec()).boxed())),
    ];
    leaf.prop_recursive(3, 32, 1, |inner| {
        (inner, 0..6, anything()).prop_map(|((ty, input), shape, default)| {
            let sequence = vec(input.clone(), 0..4).prop_map(Value::tuple).boxed();
            let mapping = btree_map(select(NAMES), input.clone(), 0..3).prop_map_into().boxed();
            match shape {
                0 => (Type::list(ty), sequence),
                1 => (Type::set(ty), sequence),
                2 => (Type::map(ty), mapping),
                3 => (Type::tuple([ty]), vec(input, 1).prop_map(Value::tuple).boxed()),
                4 => (Type::object([("a", ty)]), mapping),
                _ => {
                    let default = default.convert(&ty).is_ok().then_some(default);
                    (Type::object([("a", Attribute::new(ty).with_default(default))]), mapping)
                }
            }
        })
    })
}

/// Applies a module that has each case as a variable. Gives their values, or else tofu's complaints.
fn apply(cases: &BTreeMap<String, (Type, Value)>) -> Result<Value, String> {
    let (mut module, mut values) = (String::new(), String::new());
    for (name, (ty, _)) in cases {
        writeln!(module, "variable \"{name}\" {{ type = {ty} }}").unwrap();
        write!(values, "{name} = var.{name}, ").unwrap();
    }
    writeln!(module, "output \"all\" {{ value = {{ {values} }} }}").unwrap();
    let inputs = Value::object(cases.iter().map(|(name, (_, input))| (&**name, input)));
    let module = Module::new(Client::Tofu)
        .with_file("main.tf", module)
        .with_file("terraform.tfvars.json", inputs.to_json_pretty().unwrap());

    let run = module.run(&["apply", "-auto-approve", "-json"]);
    if run.code != Some(0) {
        return Err(run.stdout + &run.stderr);
    }
    let state = json(&std::fs::read_to_string(module.path().join("terraform.tfstate")).unwrap());
    Ok(state.get("outputs").and_then(|outputs| outputs.get("all")).unwrap().clone())
}

#[test]
#[ignore = "needs tofu"]
fn converts_as_tofu_does() {
    let config = seeded(600);
    let (count, mut runner) = (config.cases, TestRunner::new(config));
    let case = constraint().prop_flat_map(|(ty, input)| (Just(ty.to_string()), input));
    let cases = (0..count).map(|nth| {
        let (expression, input) = case.new_tree(&mut runner).unwrap().current();
        (format!("v{nth}"), (crate::ty(&expression), input))
    });
    let (accepted, refused): (BTreeMap<_, _>, _) =
        cases.partition(|(_, (ty, input))| input.convert(ty).is_ok());

    let complaints = apply(&refused).unwrap_err();
    for (name, case) in &refused {
        assert!(complaints.contains(&format!("suitable for var.{name} ")), "tofu takes {case:?}");
    }

    let output = apply(&accepted).unwrap();
    let types: Type = output.get("type").unwrap().deserialize_into().unwrap();
    for (name, case @ (ty, input)) in &accepted {
        let converted = input.convert(ty).unwrap();
        assert_eq!(converted.ty(), types.as_object().unwrap().get(name).unwrap().ty(), "{case:?}");
        let expected = output.get("value").and_then(|values| values.get(name)).unwrap();
        assert_eq!(converted.to_json().unwrap(), expected.to_json().unwrap(), "{case:?}");
    }
}
