//! How version 4 stores attributes and their sensitive paths.

use infrastate_cty::{Path, Step, Type, Value};

use crate::json::{self, Members, Raw};
use crate::value::{self, items, key_of, looks_wrapped};
use crate::{Error, Result};

/// The value of the `attributes` member, with each `{"value", "type"}` wrapper taken off.
pub(super) fn decode(json: &str) -> Result<Value> {
    let stored = Value::from_json(json).map_err(|error| {
        let attribute = error.path().steps().iter().take(1).cloned();
        Error::from_value(
            &error,
            [Step::from("attributes")].into_iter().chain(attribute).collect::<Path>(),
        )
    })?;
    if stored.as_entries().is_none() {
        return Err(Error::invalid("expected an object").in_field("attributes"));
    }
    Ok(unwrap_parts(&stored, json))
}

/// Only a schema says which attributes are wrapped, but the text shows it too: the clients sort
/// the keys of every real object, and write a wrapper's `value` before its `type`.
pub(super) fn is_wrapper(json: &str) -> bool {
    let members = serde_json::from_str::<Members<'_>>(json);
    members.is_ok_and(|members| members.0.iter().map(|(name, _)| &**name).eq(["value", "type"]))
}

fn unwrap(stored: &Value, json: &str) -> Value {
    let typed =
        || stored.get("value")?.with_type(&Type::from_json_value(stored.get("type")?).ok()?).ok();
    let unwrapped = (looks_wrapped(stored) && is_wrapper(json)).then(typed).flatten();
    unwrapped.unwrap_or_else(|| unwrap_parts(stored, json))
}

fn unwrap_parts(stored: &Value, json: &str) -> Value {
    fn has_wrapper(value: &Value) -> bool {
        looks_wrapped(value)
            || items(value).iter().chain(value.entries().map(|(_, part)| part)).any(has_wrapper)
    }
    if !has_wrapper(stored) {
        return stored.clone();
    }
    // The texts of the parts, in the order that the value has them.
    let texts: Vec<Raw<'_>> = match serde_json::from_str::<Members<'_>>(json) {
        Ok(Members(mut members)) => {
            members.sort_by(|(a, _), (b, _)| (**a).cmp(b));
            members.into_iter().map(|(_, text)| text).collect()
        }
        Err(_) => serde_json::from_str(json).unwrap_or_default(),
    };
    let mut texts = texts.into_iter();
    stored.rebuild(|_, part| unwrap(part, texts.next().map_or("", Raw::get)))
}

/// The JSON of a dynamically typed attribute.
pub(super) fn wrap(value: &Value, name: &str) -> Result<String> {
    let json = value::write(value, name)?;
    Ok(match value.ty() {
        Type::Dynamic => json,
        ty => json::object([("value", json), ("type", json::like_go(&ty.to_json()))]),
    })
}

/// The paths in `sensitive_attributes`, each with its JSON.
pub(super) fn sensitive_paths(json: &str) -> Result<Vec<(Path, &str)>> {
    let refusal = || Error::invalid("expected an array of paths").in_field("sensitive_attributes");
    let paths: Vec<Raw<'_>> = serde_json::from_str(json).map_err(|_| refusal())?;
    let read = paths.into_iter().map(|json| {
        let steps = Value::from_json(json.get()).map_err(|_| refusal())?;
        // A path is cut at a step of an unknown kind, and so covers more.
        let path = items(&steps).iter().map_while(|step| match step.get("type")?.as_str()? {
            "get_attr" => value::to_step(step.get("value")?),
            "index" => value::to_step(step.get("value")?.get("value")?),
            _ => None,
        });
        Ok((path.collect(), json.get()))
    });
    read.collect()
}

/// The JSON of a path into `value`, whose type decides between an attribute and a map's key.
pub(super) fn write_path(mut value: &Value, path: &Path) -> String {
    json::array(path.steps().iter().map(|step| {
        let key = |json: String, ty| json::object([("value", json), ("type", json::string(ty))]);
        let (kind, json) = match (step, key_of(step).map(json::string).unwrap_or_default()) {
            (Step::Index(index), _) => ("index", key(index.to_string(), "number")),
            (_, name) if matches!(value.ty(), Type::Map(_)) => ("index", key(name, "string")),
            (_, name) => ("get_attr", name),
        };
        value = value::part(value, step).unwrap_or(value);
        json::object([("type", json::string(kind)), ("value", json)])
    }))
}
