//! Small steps over cty values that several formats take.

use std::collections::BTreeMap;
use std::fmt;

use infrastate_cty::{Path, Step, Value, View};

use crate::{Error, Result, json};

/// Reads `part`, a slice of `document`, with its implied type.
pub(crate) fn read(document: &str, part: &str) -> Result<Value> {
    Value::from_json(part)
        .map_err(|error| json::locate(Error::from_document(&error), document, part))
}

/// The JSON that Go would write for the value of `field`, with sensitive parts in clear.
pub(crate) fn write(value: &Value, field: impl fmt::Display) -> Result<String> {
    value
        .to_json()
        .map(|json| json::like_go(&json))
        .map_err(|error| Error::from_value(&error, field))
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_slice().unwrap_or_default()
}

pub(crate) fn to_map(value: &Value) -> BTreeMap<String, Value> {
    value.entries().map(|(key, part)| (key.to_owned(), part.clone())).collect()
}

/// The elements or entries of a collection, each with the step that leads to it.
pub(crate) fn parts(value: &Value) -> impl Iterator<Item = (Step, &Value)> {
    let items = items(value).iter().enumerate().map(|(index, item)| (index.into(), item));
    items.chain(value.entries().map(|(key, part)| (key.into(), part)))
}

pub(crate) fn part<'a>(value: &'a Value, step: &Step) -> Option<&'a Value> {
    match step {
        Step::Index(index) => items(value).get(*index),
        _ => value.get(key_of(step)?),
    }
}

pub(crate) fn key_of(step: &Step) -> Option<&str> {
    if let Step::Key(key) = step { Some(key) } else { None }
}

/// A path as an array of names and numbers.
pub(crate) fn from_path(path: &Path) -> Value {
    Value::tuple(path.steps().iter().map(|step| match step {
        Step::Index(index) => Value::from(*index),
        _ => key_of(step).into(),
    }))
}

/// The step that a name or a number stands for.
pub(crate) fn to_step(step: &Value) -> Option<Step> {
    step.as_str().map(Step::from).or_else(|| Some(usize::try_from(step.as_u64()?).ok()?.into()))
}

/// The inverse of [`from_path`]. It stops at a step that it cannot read, and so covers more.
pub(crate) fn to_path(steps: &Value) -> Path {
    items(steps).iter().map_while(to_step).collect()
}

/// `value` with all of `paths` marked sensitive in one walk.
///
/// Where a path does not suit the shape that it meets, all of that part is marked.
pub(crate) fn mark(value: &Value, paths: &[Path]) -> Value {
    mark_steps(value, &paths.iter().map(Path::steps).collect::<Vec<_>>())
}

fn mark_steps(value: &Value, paths: &[&[Step]]) -> Value {
    if paths.is_empty() {
        return value.clone();
    }
    let mut below: BTreeMap<&Step, Vec<&[Step]>> = BTreeMap::new();
    for path in paths {
        match (path.split_first(), value.view()) {
            (Some(_), View::Null | View::Unknown) => {}
            (Some((step @ Step::Index(_), rest)), View::Sequence(_)) => {
                below.entry(step).or_default().push(rest)
            }
            // A path skips a wrapper, so in one that was not taken off it could lead anywhere.
            (Some((step @ Step::Key(_), rest)), View::Mapping(_))
                if key_of(step) == Some("value") || !looks_wrapped(value) =>
            {
                below.entry(step).or_default().push(rest);
            }
            _ => return value.clone().sensitive(),
        }
    }
    value.rebuild(|step, part| mark_steps(part, below.get(&step).map_or(&[], Vec::as_slice)))
}

/// Whether `value` has the shape in which tofu stores a dynamically typed attribute.
pub(crate) fn looks_wrapped(value: &Value) -> bool {
    let is_type = |ty| infrastate_cty::Type::from_json_value(ty).is_ok();
    value.entries().len() == 2
        && value.get("value").is_some()
        && value.get("type").is_some_and(is_type)
}

/// Whether two values hold the same data, whatever their types and marks.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    match (a.view(), b.view()) {
        (View::Null, View::Null) => true,
        (View::Bool(a), View::Bool(b)) => a == b,
        (View::Number(a), View::Number(b)) => a == b,
        (View::String(a), View::String(b)) => a == b,
        (View::Sequence(a), View::Sequence(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (View::Mapping(a), View::Mapping(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && same(&a.1, &b.1))
        }
        _ => false,
    }
}

/// The paths of the outermost parts that `is_wanted` accepts.
pub(crate) fn paths_where(value: &Value, is_wanted: &dyn Fn(&Value) -> bool) -> Vec<Path> {
    fn walk(
        value: &Value,
        is_wanted: &dyn Fn(&Value) -> bool,
        path: &mut Path,
        found: &mut Vec<Path>,
    ) {
        if is_wanted(value) {
            return found.push(path.clone());
        }
        for (step, part) in parts(value) {
            path.push(step);
            walk(part, is_wanted, path, found);
            path.pop();
        }
    }
    let mut found = Vec::new();
    walk(value, is_wanted, &mut Path::new(), &mut found);
    found
}

/// `path` as far as the first sensitive part of `value` on its way, whose keys may be secret.
pub(crate) fn up_to_mark(value: &Value, path: &Path) -> Path {
    let mut reached = Some(value);
    let open = path.steps().iter().take_while(|step| {
        let is_open = !reached.is_some_and(Value::is_sensitive);
        reached = reached.and_then(|value| part(value, step));
        is_open
    });
    open.cloned().collect()
}

/// Whether `value` stands for a secret of Pulumi's that has not been decrypted.
pub(crate) fn is_sealed(value: &Value) -> bool {
    value.is_unknown() && value.is_sensitive()
}

/// The path of the first sealed part, as far as it may be shown.
pub(crate) fn first_sealed(value: &Value) -> Option<Path> {
    let sealed = value.contains_unknown().then(|| paths_where(value, &is_sealed))?;
    Some(up_to_mark(value, sealed.first()?))
}
