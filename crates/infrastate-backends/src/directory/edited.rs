//! Whether a backend block has been edited since `init`.
//!
//! A literal that differs from the record proves nothing, since `-backend-config` overrides the
//! block. But the record's `hash` is of the block alone, so it tells the two apart.

use std::path::Path;

use hcl::{Body, Expression, ObjectKey, Structure};
use infrastate_cty::{Type, Value, View};
use infrastate_model::tofu::config::{Outline, SettingsBlock, module_files};
use infrastate_storage::Result;

use super::record::{file_names, read_text};
use super::refusal;

/// The attributes that are maps. The clients hash them differently from objects.
const MAPS: [&str; 6] = ["assume_role_tags", "env", "headers", "lock_tags", "state_tags", "tags"];

/// Fails if the block of `directory` contradicts `backend`, the record's entry, and is not the
/// block that `init` saw.
pub(super) fn check(directory: &Path, backend: &Value) -> Result<()> {
    let kind = backend.get("type").and_then(Value::as_str);
    let (Some(kind), Some(config), Some(hash)) = (kind, backend.get("config"), backend.get("hash"))
    else {
        return Ok(());
    };
    let Some(written) = last_block(directory, kind)?.and_then(|it| read(&it, config)) else {
        return Ok(());
    };
    let Some(name) = difference(&written, config) else { return Ok(()) };
    let mut checksum = flate2::Crc::new();
    checksum.update(format!("<{kind:?};{};>", spelling("", Some(&written), config)).as_bytes());
    if text(hash) == Some(checksum.sum().to_string()) {
        return Ok(());
    }
    Err(refusal(format!(
        "{name} in its backend block is not what init recorded, so a change could reach the wrong \
         state; run init first, or take {name} out of the block if -backend-config sets it"
    )))
}

/// An override file's block replaces the module's own.
fn last_block(directory: &Path, kind: &str) -> Result<Option<SettingsBlock>> {
    let (names, mut outline) = (file_names(directory)?, Outline::default());
    for file in module_files(names.iter().map(String::as_str)) {
        if file.is_read_by_opentofu() {
            outline.read(&read_text(&directory.join(file.name))?.unwrap_or_default(), file.syntax);
        }
    }
    Ok(outline.settings.into_iter().rfind(|block| block.backend_type() == Some(kind)))
}

/// The block's attributes. One that is computed is taken to be as `recorded`.
fn read(block: &SettingsBlock, recorded: &Value) -> Option<Value> {
    if block.line.is_none() {
        return Some(from_json(&Value::from_json(&block.body).ok()?, recorded));
    }
    let file = hcl::parse(&format!("backend {}\n", block.body)).ok()?;
    let block = file.into_blocks().next()?;
    Some(from_body(&block.body, recorded))
}

fn part(recorded: &Value, name: &str) -> Value {
    recorded.get(name).cloned().unwrap_or_else(Value::null)
}

fn from_json(json: &Value, recorded: &Value) -> Value {
    match json.view() {
        View::String(text) if text.contains("${") || text.contains("%{") => recorded.clone(),
        View::Mapping(_) => {
            let entries = json.entries().filter(|(name, _)| *name != "//");
            Value::object(
                entries.map(|(name, it)| (name.to_owned(), from_json(it, &part(recorded, name)))),
            )
        }
        _ => json.clone(),
    }
}

fn from_body(body: &Body, recorded: &Value) -> Value {
    Value::object(body.iter().map(|structure| match structure {
        Structure::Attribute(it) => {
            (it.key().to_owned(), from_expression(it.expr(), &part(recorded, it.key())))
        }
        Structure::Block(it) => {
            (it.identifier().to_owned(), from_body(it.body(), &part(recorded, it.identifier())))
        }
    }))
}

fn from_expression(expression: &Expression, recorded: &Value) -> Value {
    match expression {
        Expression::Null => Value::null(),
        Expression::Bool(flag) => (*flag).into(),
        Expression::Number(number) => number.to_string().into(),
        Expression::String(text) => text.clone().into(),
        Expression::Object(object) => Value::object(object.iter().filter_map(|(key, item)| {
            let name = match key {
                ObjectKey::Identifier(name) => name.as_str(),
                ObjectKey::Expression(Expression::String(name)) => name.as_str(),
                _ => return None,
            };
            Some((name.to_owned(), from_expression(item, &part(recorded, name))))
        })),
        _ => recorded.clone(),
    }
}

/// A string, a number or a bool as text.
fn text(value: &Value) -> Option<String> {
    value.convert(&Type::String).ok()?.as_str().map(str::to_owned)
}

/// The name of a string, number or bool in `written` that is not as `recorded`.
fn difference(written: &Value, recorded: &Value) -> Option<String> {
    let recorded = recorded.as_slice().and_then(<[Value]>::first).unwrap_or(recorded);
    written.entries().filter(|(name, _)| !MAPS.contains(name)).find_map(|(name, value)| {
        let old = recorded.get(name)?;
        match text(value) {
            Some(new) => (Some(new) != text(old)).then(|| name.to_owned()),
            None => difference(value, old).map(|inner| format!("{name}.{inner}")),
        }
    })
}

/// What the clients hash for the attribute `name`. The record gives the schema, as it lists every
/// attribute.
fn spelling(name: &str, written: Option<&Value>, recorded: &Value) -> String {
    let Some(written) = written.filter(|it| !it.is_null()) else {
        let is_absent_block = recorded.as_slice().is_some_and(<[Value]>::is_empty);
        return if is_absent_block { "[]" } else { "~" }.to_owned();
    };
    let mut parts = Vec::new();
    let (open, close) = match (recorded.view(), text(written)) {
        (View::Sequence(items), _) => {
            parts.extend(items.iter().map(|item| spelling("", Some(item), item)));
            ('[', ']')
        }
        (View::Mapping(_), _) if MAPS.contains(&name) => {
            let entry =
                |(key, item): (&str, &Value)| format!("{key:?}:{}", spelling("", Some(item), item));
            parts.extend(written.entries().map(entry));
            ('{', '}')
        }
        (View::Mapping(_), _) => {
            let entry = |(key, item): (&str, &Value)| spelling(key, written.get(key), item);
            parts.extend(recorded.entries().map(entry));
            ('<', '>')
        }
        (_, Some(new)) if recorded.as_bool().is_some() => {
            return if new == "true" { "T" } else { "F" }.to_owned();
        }
        (View::String(_), Some(new)) => return format!("{new:?}"),
        (_, number) => return number.unwrap_or_default(),
    };
    let inner: String = parts.iter().flat_map(|it| [it.as_str(), ";"]).collect();
    format!("{open}{inner}{close}")
}
