//! Edits of states, against what `tofu state mv` and its siblings made of them.
//!
//! Where tofu erases dependencies, leaves checks stale, drops fields or changes a provider, the
//! right result is worked out here by following each object's id.

use std::collections::{BTreeMap, BTreeSet};

use infrastate_model::tofu::edit::{Editor, Migration, Selector, Step, list};
use infrastate_model::tofu::{Address, Instance, TofuState};
use serde_json::{Value, json};

use crate::harness::{Outcome, same};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const RESOURCE_FIELDS: [&str; 6] = ["module", "mode", "type", "name", "provider", "instances"];
const OBJECT_FIELDS: [&str; 11] = [
    "attributes",
    "attributes_flat",
    "create_before_destroy",
    "dependencies",
    "deposed",
    "index_key",
    "private",
    "provider",
    "schema_version",
    "sensitive_attributes",
    "status",
];

pub(crate) fn check(line: &str) -> Outcome {
    let case: Value = serde_json::from_str(line)?;
    compare(&case).map_err(|difference| format!("{}: {difference}", case["id"]).into())
}

fn compare(case: &Value) -> Outcome {
    let is_move = case["op"].as_str().unwrap().starts_with("mv");
    let (before, theirs) =
        ([&case["state"], &case["other"]], [&case["after"], &case["other_after"]]);
    let providers = |states| objects(states).into_iter().map(|(id, (_, it))| (id, it.provider()));
    let changes_provider = is_move && !providers(before).eq(providers(theirs));
    let result = run(case);
    let why = result.as_ref().err().map(ToString::to_string).unwrap_or_default();
    same(&format!("success ({why})"), result.is_ok(), case["ok"] == true && !changes_provider)?;
    let Ok((ours, listed)) = result else { return Ok(()) };

    if let Some(expected) = case["listed"].as_array() {
        let mut expected: Vec<_> =
            expected.iter().map(|it| it.as_str().unwrap().to_owned()).collect();
        let mut seen = BTreeSet::new();
        expected.retain(|address| case["op"] == "list" || seen.insert(address.clone()));
        same("the list", listed, expected)?;
    }
    for ((ours, theirs), before) in ours.iter().zip(theirs).zip(before) {
        let [mut known, expected] = [ours, theirs].map(|state| known_part(state, is_move));
        if expected["lineage"] == "(new)" {
            known["lineage"] = json!("(new)");
        }
        same("the state", known.to_string(), expected.to_string())?;
        let is_kept =
            |name: &&String| !["serial", "resources", "check_results"].contains(&name.as_str());
        for name in before.as_object().into_iter().flat_map(|it| it.keys()).filter(is_kept) {
            same(name, &ours[name], &before[name])?;
        }
    }
    if is_move { check_followed(before, [&ours[0], &ours[1]]) } else { Ok(()) }
}

/// The two states afterwards, and the addresses that were listed or removed.
fn run(case: &Value) -> Result<([Value; 2], Vec<String>)> {
    let words = case["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    let (flags, words): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with('-'));
    let selectors =
        || words.iter().map(|it| it.parse()).collect::<infrastate_model::Result<Vec<Selector>>>();
    let mut states = [case["state"].clone(), case["other"].clone()];
    let [state, other] = states.each_ref().map(|it| (!it.is_null()).then(|| it.to_string().into()));
    let step = match case["op"].as_str().unwrap() {
        "list" => {
            let id = flags.iter().find_map(|flag| flag.strip_prefix("-id="));
            let found = list(&TofuState::from_bytes(state.unwrap())?, &selectors()?, id)?;
            return Ok((states, found.iter().map(ToString::to_string).collect()));
        }
        "mv" | "mv-across" => Step::mv(words[0].parse()?, words[1].parse()?),
        "rm" => Step::remove(selectors()?),
        "replace-provider" => Step::replace_provider(words[0].parse()?, words[1].parse()?),
        "taint" => Step::taint(words[0].parse()?),
        "untaint" => Step::untaint(words[0].parse()?),
        other => panic!("unknown operation {other}"),
    };
    let step = step.with_allow_missing(flags.contains(&"-allow-missing"));
    let prepared = if case["op"] == "mv-across" {
        let migration = Migration::new([step.with_state("0").with_to_state("1")]);
        migration.prepare([("0", state), ("1", other)])?
    } else {
        let mut editor = Editor::named("0", state.unwrap())?;
        editor.apply(&step)?;
        editor.finish()?
    };
    for (name, bytes) in prepared.writes().filter(|_| !flags.contains(&"-dry-run")) {
        states[name.parse::<usize>()?] = serde_json::from_slice(bytes)?;
    }
    Ok((states, prepared.report().changes().iter().map(|it| it.address().to_string()).collect()))
}

/// What tofu and we must agree on.
fn known_part(state: &Value, is_move: bool) -> Value {
    let only = |object: &Value, names: &[&str]| -> Value {
        let names = names.iter().filter(|name| !(is_move && **name == "dependencies"));
        let present = names.filter(|name| !object[**name].is_null());
        present.map(|name| ((*name).to_owned(), object[*name].clone())).collect()
    };
    let mut known = only(state, &["version", "serial", "lineage", "outputs", "resources"]);
    for resource in known["resources"].as_array_mut().into_iter().flatten() {
        *resource = only(resource, &RESOURCE_FIELDS);
        for object in resource["instances"].as_array_mut().unwrap() {
            *object = only(object, &OBJECT_FIELDS);
        }
    }
    if !is_move {
        known["check_results"] = state["check_results"].clone();
    }
    known.sort_all_objects();
    known
}

/// Each object by its id, with the number of its state.
fn objects(states: [&Value; 2]) -> BTreeMap<String, (usize, Instance)> {
    let mut all = BTreeMap::new();
    for (number, state) in states.into_iter().enumerate().filter(|(_, it)| !it.is_null()) {
        for object in TofuState::from_bytes(state.to_string()).unwrap().instances() {
            let id = object.attributes().unwrap().get("id").unwrap().revealed().to_string();
            all.insert(id, (number, object.clone()));
        }
    }
    all
}

/// Dependencies and checks name the objects that they named before.
fn check_followed(before: [&Value; 2], after: [&Value; 2]) -> Outcome {
    let (old, new) = (objects(before), objects(after));
    for (id, (origin, object)) in &old {
        let (home, moved) = &new[id];
        let got = BTreeSet::from_iter(moved.dependencies());
        let mut allowed = BTreeSet::new();
        for name in object.dependencies() {
            let is_named = |it: &(usize, Instance)| {
                it.0 == *origin && it.1.address().block().to_string() == name
            };
            let named: Vec<_> =
                old.iter().filter(|(_, it)| is_named(it)).map(|(id, _)| &new[id]).collect();
            let here = named.iter().filter(|(state, _)| state == home);
            let mut wanted: BTreeSet<_> =
                here.map(|(_, it)| it.address().block().to_string()).collect();
            if wanted.is_empty() && !named.is_empty() {
                wanted.insert(name.clone());
            }
            wanted.remove(&moved.address().block().to_string());
            same(&format!("what {id} has lost"), wanted.difference(&got).next(), None)?;
            // A name with no objects may follow its module.
            let last =
                |name: &str| name.rsplitn(3, '.').take(2).map(str::to_owned).collect::<Vec<_>>();
            allowed.extend(
                got.iter().filter(|it| named.is_empty() && last(it) == last(&name)).cloned(),
            );
            allowed.extend(wanted);
        }
        same(&format!("the dependencies of {id}"), got, allowed)?;
    }
    for (number, (before, after)) in before.into_iter().zip(after).enumerate() {
        let checked = |state: &Value| -> BTreeSet<(String, String)> {
            let results = state["check_results"].as_array().into_iter().flatten();
            let pairs = results.filter(|it| it["object_kind"] == "resource").flat_map(|result| {
                let objects = result["objects"].as_array().into_iter().flatten();
                objects.map(|it| [&result["config_addr"], &it["object_addr"]])
            });
            pairs.map(|pair| pair.map(|it| it.as_str().unwrap().to_owned()).into()).collect()
        };
        let follow = |(block, address): (String, String)| {
            let address: Address = address.parse().unwrap();
            let id = old.iter().find(|(_, it)| it.0 == number && *it.1.address() == address);
            match id.map(|(id, _)| &new[id]).filter(|(state, _)| *state == number) {
                Some((_, moved)) => {
                    (moved.address().block().to_string(), moved.address().to_string())
                }
                None => (block, address.to_string()),
            }
        };
        same("the checks", checked(after), checked(before).into_iter().map(follow).collect())?;
    }
    Ok(())
}
