//! From a unit's arguments and inputs to its stack's configuration.

use std::collections::BTreeMap;

use infrastate_cty::{Path, Step, Value, View};

use super::target::Target;
use super::yaml::Node;
use crate::{Error, ErrorKind, Request, Result};

/// By the whole key. `None` takes a key out.
pub(super) type Overlay = BTreeMap<String, Option<Node>>;

/// Refuses a value that would not reach the program as it is.
pub(super) fn overlay(request: &Request, target: &Target) -> Result<Overlay> {
    let spellings: BTreeMap<_, _> = target.settings.spellings.to_vec().into_iter().collect();
    let (mut overlay, mut faults) = (Overlay::new(), Vec::new());
    for (name, value) in request.variables() {
        let is_input = request.inputs().contains_key(&name);
        let noun = if is_input { "input" } else { "argument" };
        let (key, path) = (whole_key(&name, &target.project), Path::new().join(name.as_str()));
        let mut fault = |at: &Path, why: &str| faults.push(format!("the {noun} {at} {why}"));
        if key.split(':').count() != 2 || key.split(':').any(str::is_empty) {
            fault(&path, "is no key for Pulumi, which takes NAME or NAMESPACE:NAME");
        }
        check_numbers(&value, &path, &spellings, &mut fault);
        // An optional input with no value leaves the stack's own.
        if is_input && value.is_null() {
            continue;
        }
        let node = (!value.is_null()).then(|| entry(&value, spellings.get(&path))).transpose()?;
        if overlay.insert(key, node).is_some() {
            fault(&path, "sets the same key as another");
        }
    }
    match faults.is_empty() {
        true => Ok(overlay),
        false => Err(Error::new(ErrorKind::InvalidValue, faults.join("\n"))),
    }
}

/// The one form of a key that Pulumi takes in three.
pub(super) fn whole_key(name: &str, project: &str) -> String {
    match name.split(':').collect::<Vec<_>>()[..] {
        [name] => format!("{project}:{name}"),
        [namespace, "config", name] => format!("{namespace}:{name}"),
        _ => name.to_owned(),
    }
}

fn check_numbers(
    value: &Value,
    path: &Path,
    spellings: &BTreeMap<Path, String>,
    fault: &mut impl FnMut(&Path, &str),
) {
    let has_zero = |text: &String| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
    if value.as_number().is_some_and(|number| number.as_f64().is_none()) {
        fault(path, "is a number that Pulumi would round; pass it as a string");
    } else if path.steps().len() > 1 && spellings.get(path).is_some_and(has_zero) {
        fault(
            path,
            "starts with a zero, which a number would lose; quote it, or take the zero out",
        );
    }
    let items = value.as_slice().unwrap_or_default().iter().enumerate();
    let items = items.map(|(nth, item)| (Step::from(nth), item));
    for (step, part) in items.chain(value.entries().map(|(key, part)| (key.into(), part))) {
        // The keys of a secret are secret too.
        let path = if value.is_sensitive() { path.clone() } else { path.join(step) };
        check_numbers(&part.clone().sensitive_if(value.is_sensitive()), &path, spellings, fault);
    }
}

/// A program gets every value as text, and a collection as its JSON.
fn entry(value: &Value, spelling: Option<&String>) -> Result<Node> {
    let is_collection = matches!(value.view(), View::Sequence(_) | View::Mapping(_));
    if let Some(node) = is_collection.then(|| structured(value, false)).flatten() {
        return Ok(node);
    }
    let text = match value.as_str().or(spelling.map(String::as_str)) {
        Some(text) => text.to_owned(),
        None => value.to_json()?,
    };
    Ok(if value.contains_sensitive() { Node::Secret(text) } else { Node::Text(text) })
}

/// `None` if Pulumi's form cannot hold it: only a string can be secret there, and `secure` is its own.
fn structured(value: &Value, is_within_secret: bool) -> Option<Node> {
    let is_secret = is_within_secret || value.is_sensitive();
    Some(match value.view() {
        View::String(text) if is_secret => Node::Secret(text.to_owned()),
        View::String(text) => Node::Text(text.to_owned()),
        View::Sequence(items) => {
            Node::List(items.iter().map(|it| structured(it, is_secret)).collect::<Option<_>>()?)
        }
        View::Null => Node::Plain("null".into()),
        _ if is_secret => return None,
        View::Mapping([(key, _)]) if &**key == "secure" => return None,
        View::Mapping(_) => {
            let parts = value.entries().map(|(key, it)| Some((key.into(), structured(it, false)?)));
            Node::Map(parts.collect::<Option<_>>()?)
        }
        View::Bool(flag) => Node::Plain(flag.to_string()),
        // Pulumi panics at an integer between 2^63 and 2^64, unless it is written as a float.
        View::Number(number) => Node::Plain(match number.as_i64() {
            Some(integer) => integer.to_string(),
            None => format!("{:e}", number.to_f64_lossy()),
        }),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With `S(…)` around each secret.
    fn shown(json: &str, secret: &[&str]) -> String {
        let mut value = Value::from_json(json).unwrap();
        if let Some((_, steps)) = secret.split_first() {
            value = value.sensitive_at(&steps.iter().map(|&key| Step::from(key)).collect());
        }
        let mut node = entry(&value, None).unwrap();
        for secret in node.secrets() {
            let Node::Secret(text) = secret else { unreachable!() };
            *secret = Node::Plain(format!("S({text})"));
        }
        node.to_string()
    }

    #[test]
    fn every_secret_part_is_encrypted_and_keeps_its_type() {
        for (json, secret, expected) in [
            ("1.5", &[][..], r#""1.5""#),
            ("12", &["it"], "S(12)"),
            (r#"{"a": [1, 0.5, 1e19, null]}"#, &[], r#"{"a": [1, 5e-1, 1e19, null]}"#),
            (r#"{"a": "x", "b": "y"}"#, &["it", "b"], r#"{"a": "x", "b": S(y)}"#),
            (r#"{"a": ["x", "y"]}"#, &["it", "a"], r#"{"a": [S(x), S(y)]}"#),
            (r#"{"a": "x", "b": 7}"#, &["it", "b"], r#"S({"a":"x","b":7})"#),
            (r#"{"key": "x"}"#, &["it"], r#"S({"key":"x"})"#),
            (r#"[{"secure": "x"}]"#, &[], r#""[{\"secure\":\"x\"}]""#),
        ] {
            assert_eq!(shown(json, secret), expected);
        }
    }
}
