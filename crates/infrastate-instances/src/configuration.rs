//! What a configuration may hold, and which parts of it are secret.

use infrastate_cty::{Path, Step, Value};
use infrastate_model::mark_by_name;

use crate::{Error, Result};

pub(crate) const LARGEST: usize = 4 << 20;
/// Well inside the readers' limit, since records and plans wrap the configuration's values.
const DEEPEST: usize = 64;
pub(crate) const HIDDEN: &str = "(sensitive)";

/// `configuration` as it is stored, if it is fit to run. What it means is the client's to judge.
pub(crate) fn checked(configuration: &Value) -> Result<Value> {
    let mut path = Path::new().join("configuration");
    if configuration.as_entries().is_none() {
        return Err(Error::invalid(path, "expected an object, in tofu's JSON syntax"));
    }
    check_part(configuration, &mut path)?;
    let json = configuration.to_json().map_err(|cause| Error::invalid(&path, cause))?;
    if json.len() > LARGEST {
        return Err(Error::invalid(path, format_args!("it is over the limit of {LARGEST} bytes")));
    }
    Value::from_json(json).map_err(|cause| Error::invalid(path, cause))
}

fn check_part(part: &Value, path: &mut Path) -> Result<()> {
    if let Some(fault) = fault(part, path) {
        return Err(Error::invalid(path, fault));
    }
    let items = part.as_slice().unwrap_or_default().iter().enumerate();
    let items = items.map(|(index, item)| (Step::from(index), item));
    for (step, inner) in items.chain(part.entries().map(|(key, inner)| (key.into(), inner))) {
        path.push(step);
        check_part(inner, path)?;
        path.pop();
    }
    Ok(())
}

fn fault(part: &Value, path: &Path) -> Option<&'static str> {
    // At each level of a block, the syntax takes an array of objects in place of one object.
    let names = path.steps().iter().skip(1).filter_map(|step| match step {
        Step::Key(name) => Some(name.as_str()),
        _ => None,
    });
    let is_local = |source: &str| source.starts_with(['.', '/', '$', '%']);
    Some(match names.take(5).collect::<Vec<_>>()[..] {
        _ if path.steps().len() > DEEPEST => "it nests deeper than 64 levels",
        _ if part.as_str() == Some(HIDDEN) => {
            "this stands for a hidden value; send the value itself"
        }
        ["terraform", "backend" | "cloud" | "state_store"] => {
            "an instance's state is kept here; leave this out"
        }
        ["module", _, "source"] if part.as_str().is_some_and(is_local) => {
            "an instance has no files of its own; name a registry or a URL, with no expression"
        }
        ["resource", _, _, "provisioner"] if part.entries().len() > 1 => {
            "an object keeps no order; write the provisioners as an array"
        }
        _ => return None,
    })
}

/// `configuration` with a mark on what it declares sensitive, or names like a secret.
pub(crate) fn marked(configuration: &Value) -> Value {
    mark_by_name(&mark_declared(configuration))
}

/// `configuration` without what [`marked`] finds.
pub(crate) fn hidden(configuration: &Value) -> Value {
    marked(configuration).redacted(&HIDDEN.into())
}

fn mark_declared(part: &Value) -> Value {
    if let Some(items) = part.as_slice() {
        return Value::tuple(items.iter().map(mark_declared));
    }
    if part.as_entries().is_none() {
        let has_literal = part.as_str().is_some_and(|text| text.contains("sensitive("));
        return part.clone().sensitive_if(has_literal);
    }
    let is_set = |flag: &Value| flag.as_bool() == Some(true) || flag.as_str() == Some("true");
    let is_secret =
        ["sensitive", "ephemeral"].iter().any(|name| part.get(name).is_some_and(is_set));
    Value::object(part.entries().map(|(name, inner)| {
        (name, mark_declared(inner).sensitive_if(is_secret && matches!(name, "default" | "value")))
    }))
}
