//! From a unit's arguments and inputs to its module's variables.

use std::collections::BTreeMap;

use infrastate_cty::{Path, Step, Type, Value};
use infrastate_model::tofu::config::{Outline, Variable, strings_by_name};

use super::driver::Driver;
use crate::error::no_such;
use crate::project::put;
use crate::{Error, ErrorKind, Request, Result};

/// The values of the variables that the module declares.
///
/// `spellings` has the text of each unquoted scalar, which a string gets in place of its value.
pub(super) fn for_module(
    request: &Request,
    outline: &Outline,
    spellings: &[(Path, String)],
) -> BTreeMap<String, Value> {
    let is_wanted = |(name, value): &(String, Value)| {
        let is_absent = value.is_null() && request.inputs().contains_key(name);
        outline.variables.get(name).is_some_and(|it| !(is_absent && it.has_default))
    };
    let mut values: BTreeMap<_, _> = request.variables().into_iter().filter(is_wanted).collect();
    for (path, text) in spellings {
        if let [Step::Key(name), rest @ ..] = path.steps()
            && let Some((value, variable)) = values.get_mut(name).zip(outline.variables.get(name))
            && type_at(variable, rest) == Some(&Type::String)
        {
            *value = put(value, rest, &text.into());
        }
    }
    values
}

/// Hides the values that sensitive variables get from the environment and from files.
pub(super) fn hide_other_values(driver: &Driver) {
    let (secrets, declared) = (&driver.job().secrets, &driver.sources.outline.variables);
    let is_secret =
        |name: &str| declared.get(name).is_some_and(|it| it.is_sensitive || it.is_ephemeral);
    for name in declared.keys().filter(|name| is_secret(name)) {
        let text = driver.session.environment.text(&format!("TF_VAR_{name}")).unwrap_or_default();
        secrets.add(&text);
        strings_by_name(&text).iter().for_each(|(_, part)| secrets.add(part));
    }
    for file in driver.sources.automatic_values.iter().chain(&driver.var_files) {
        let bytes = std::fs::read(file).unwrap_or_default();
        if let Ok(json) = Value::from_json(&bytes) {
            let values = json.entries().filter(|(name, _)| is_secret(name));
            values.for_each(|(_, value)| secrets.add_value(&value.clone().sensitive()));
        } else {
            let strings = strings_by_name(&String::from_utf8_lossy(&bytes)).into_iter();
            strings.filter(|(name, _)| is_secret(name)).for_each(|(_, text)| secrets.add(&text));
        }
    }
}

/// Refuses a value that would not reach the module as it is.
pub(super) fn check(
    request: &Request,
    outline: &Outline,
    spellings: &[(Path, String)],
) -> Result<()> {
    let declared = &outline.variables;
    let given = request.variables();
    let ungiven = || declared.keys().filter(|name| !given.contains_key(*name)).map(String::as_str);
    let mut faults = Vec::new();
    for (name, value) in &given {
        let is_input = request.inputs().contains_key(name);
        match declared.get(name) {
            Some(variable) => faults.extend(fault(name, value, variable)),
            // Such an input is there for an argument to refer to, or only for the order.
            None if is_input && (request.is_referred_to(name) || ungiven().next().is_none()) => {}
            None => {
                let noun = if is_input { "input" } else { "argument" };
                let absence = no_such("variable", name, ungiven());
                faults.push(format!("the {noun} {name:?} is not used: in the module {absence}"));
            }
        }
    }
    for (path, text) in spellings {
        if let [Step::Key(name), rest @ ..] = path.steps()
            && declared.get(name).and_then(|it| type_at(it, rest)) == Some(&Type::Dynamic)
            && matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
        {
            faults.push(format!(
                "the argument {path} starts with a zero, and its variable has no type; quote it to \
                 keep it as text, or add `type = string` or `type = number` to variable {name:?}"
            ));
        }
    }
    match faults.is_empty() {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::InvalidValue, faults.join("\n"))),
    }
}

fn fault(name: &str, value: &Value, variable: &Variable) -> Option<String> {
    if value.contains_sensitive() && !variable.is_sensitive && !variable.is_ephemeral {
        return Some(format!(
            "a secret would reach the variable {name:?}, and the module would show it; add \
             `sensitive = true` to that variable"
        ));
    }
    // A file of variables has no way to write a set.
    variable.ty.as_ref().filter(|ty| loses_set(value.ty(), ty)).map(|_| {
        format!(
            "a set would reach the variable {name:?} as a list, since the variable's type does not \
             say set; add `type = {}` to that variable",
            value.ty()
        )
    })
}

/// Whether a value of the type `from` has a set where the type `to` says `any`.
fn loses_set(from: &Type, to: &Type) -> bool {
    let loses = |step: Step, from| part_of(to, &step).is_some_and(|to| loses_set(from, to));
    match from {
        Type::Set(_) if *to == Type::Dynamic => true,
        Type::Set(element) | Type::List(element) => loses(0.into(), element),
        Type::Map(element) => match to.as_object() {
            Some(object) => object.names().any(|name| loses(name.into(), element)),
            None => loses("".into(), element),
        },
        Type::Tuple(all) => all.iter().enumerate().any(|(nth, each)| loses(nth.into(), each)),
        Type::Object(all) => all.iter().any(|(name, each)| loses(name.into(), each.ty())),
        _ => false,
    }
}

/// A variable with no type and a text for its default is a string to those who use it.
fn type_at<'a>(variable: &'a Variable, steps: &[Step]) -> Option<&'a Type> {
    match variable.ty.as_ref()? {
        Type::Dynamic if steps.is_empty() && variable.has_text_default => Some(&Type::String),
        ty => steps.iter().try_fold(ty, part_of),
    }
}

fn part_of<'a>(ty: &'a Type, step: &Step) -> Option<&'a Type> {
    match (ty, step) {
        (Type::Dynamic, _) => Some(ty),
        (Type::Object(object), Step::Key(name)) => Some(object.get(name)?.ty()),
        (Type::Tuple(all), Step::Index(nth)) => all.get(*nth),
        _ => ty.element(),
    }
}
