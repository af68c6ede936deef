//! Checking a unit before anything runs.

use std::collections::{BTreeMap, BTreeSet};

use infrastate_cty::text::nearest;
use infrastate_cty::{Step, Type, Value};
use infrastate_kinds::manifest::GoDuration;
use infrastate_kinds::manifest::is_dns_label;
use infrastate_run::{Definition, Setting, Template};

use super::program::{SELF, levels, needed_manifest};
use super::validation::findings;

const TEXTS: [&str; 4] = ["context", "kubeconfig", "moved_from", "namespace"];

/// The unit's config: its settings, its manifests with files read in, and its outputs' values.
pub(super) fn configure(unit: &Definition<'_>) -> Value {
    let args: Vec<&str> = unit.args().collect();
    let names = [&args[..], &[SELF]].concat();
    let variables = || unit.inputs().into_iter().chain(args.iter().copied());
    if variables().any(|name| name == SELF) {
        unit.settings().fault("no input or argument can be called \"self\"");
    }
    let unknown = |name: &str| (name.to_owned(), Value::unknown(Type::Dynamic));
    let scope: BTreeMap<_, _> = variables().chain([SELF]).map(unknown).collect();

    let settings = unit.settings().get("kubernetes");
    settings.iter().for_each(|settings| check_settings(unit, settings, &args));
    let settings = settings.map_or_else(Value::empty_object, |found| settings_value(&found));
    let validates = settings.get("validate").and_then(Value::as_bool).unwrap_or(true);

    let listed = unit.settings().require("manifests");
    let entries = listed.as_ref().map(Setting::entries).unwrap_or_default();
    let documents: BTreeMap<_, _> =
        entries.iter().map(|(name, at)| (*name, documents(at))).collect();
    let mut needs = BTreeMap::new();
    // A fault stops every operation, though the manifest may be deployed already.
    let mut way_around =
        Some(" (to skip this check, as for a destroy, set `validate: false` under `kubernetes`)");
    for (name, each) in documents.iter().flat_map(|(name, all)| all.iter().map(move |d| (name, d)))
    {
        let Some(template) = unit.template(each, &names) else { continue };
        let needed: &mut BTreeSet<_> = needs.entry((*name).to_owned()).or_default();
        needed.extend(check_self(&template, each, &documents));
        let Ok(manifest) = template.evaluate(&scope) else { continue };
        for finding in findings(&manifest, validates).into_iter().filter(|it| it.is_error) {
            let advice = way_around.take_if(|_| findings(&manifest, false).is_empty());
            each.fault_at(&finding.path, finding.message + advice.unwrap_or_default());
        }
    }
    if let (Err(cycle), Some(listed)) = (levels(&needs, |_| 0), &listed) {
        listed.fault(cycle);
    }

    let outputs = unit.outputs().into_iter().filter_map(|(name, output)| {
        let value = output.require("value")?;
        check_self(&unit.template(&value, &names)?, &value, &documents);
        Some((name, value.value().clone()))
    });
    let manifests = documents.iter().map(|(name, all)| match &all[..] {
        [only] => (*name, only.value().clone()),
        _ => (*name, Value::tuple(all.iter().map(|each| each.value().clone()))),
    });
    Value::object([
        ("kubernetes", settings),
        ("manifests", Value::object(manifests)),
        ("outputs", Value::object(outputs)),
    ])
}

/// `context: 2.10` names the context "2.10".
fn settings_value(settings: &Setting) -> Value {
    Value::object(settings.value().entries().map(|(key, value)| {
        let text = settings.get(key).filter(|_| TEXTS.contains(&key));
        (key, text.map_or_else(|| value.clone(), |text| text.as_written().value().clone()))
    }))
}

fn check_settings(unit: &Definition<'_>, settings: &Setting, args: &[&str]) {
    let flags = ["adopt", "validate", "wait"];
    settings.allow_only(&[&TEXTS[..], &flags, &["timeout"]].concat());
    for (key, setting) in TEXTS.iter().filter_map(|key| Some((*key, settings.get(key)?))) {
        let is_plain = unit.template(&setting, args).is_some_and(|t| t.references().is_empty());
        match setting.as_written().read::<String>() {
            Some(text) if is_plain && key == "namespace" && !is_dns_label(&text) => {
                setting.fault("a namespace is at most 63 lower-case letters, digits and dashes");
            }
            Some(text) if text.is_empty() => setting.fault("it must not be empty"),
            _ => {}
        }
    }
    for flag in flags.iter().filter_map(|key| settings.get(key)) {
        flag.read::<bool>();
    }
    if let Some(timeout) = settings.get("timeout") {
        let length = timeout.value().as_str().and_then(|text| text.parse::<GoDuration>().ok());
        if length.is_none_or(|length| length.as_nanos() <= 0) {
            timeout.fault("a time such as 90s or 10m is required");
        }
    }
}

/// The manifests of one entry: itself, those of a file, or those of a list of either.
fn documents(entry: &Setting) -> Vec<Setting> {
    let read = entry.items().into_iter().flat_map(|item| item.read_manifests()).flatten();
    let flattened = read.flat_map(|document| {
        let kind = document.value().get("kind").and_then(Value::as_str).unwrap_or_default();
        match document.get("items") {
            Some(items) if kind.ends_with("List") => items.items(),
            _ => vec![document],
        }
    });
    flattened.collect()
}

/// Checks the references to `self`, and returns the manifests that they name.
fn check_self(
    template: &Template,
    setting: &Setting,
    documents: &BTreeMap<&str, Vec<Setting>>,
) -> Vec<String> {
    let mut needed = Vec::new();
    for reference in template.references().into_iter().filter(|each| each.name() == SELF) {
        let fault =
            |text: String| setting.fault_at(reference.place(), format!("{reference}: {text}"));
        let Some(name) = needed_manifest(reference) else {
            fault("self is followed by the name of a manifest".to_owned());
            continue;
        };
        let meant = nearest(name, documents.keys().copied());
        match (documents.get(name).map(Vec::len), reference.path().steps().get(1), meant) {
            (None, _, Some(meant)) => fault(format!("no such manifest; did you mean {meant:?}?")),
            (None, _, None) => fault("no such manifest".to_owned()),
            (Some(_), None, _) | (Some(1), Some(Step::Key(_)), _) => needed.push(name.to_owned()),
            (Some(count), Some(Step::Index(index)), _) if count > 1 && *index < count => {
                needed.push(name.to_owned());
            }
            (Some(1), ..) => fault(format!("{name} is one object, and not a list")),
            (Some(count), ..) => fault(format!("{name} is a list of {count} objects")),
        }
    }
    needed
}
