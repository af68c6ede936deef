//! Reading tables of fields.

use regex_lite::Regex;

use super::{Bounds, Field, ListKey, Shape, Table, Type};

pub(super) fn tables(texts: impl Iterator<Item = &'static str>) -> Table {
    let mut table = Table::default();
    for definition in texts.flat_map(definitions) {
        if define(&mut table, definition).is_none() {
            table.faults.push(format!("cannot read: {definition}"));
        }
    }
    let mut used = Vec::new();
    table.types.values().for_each(|ty| names_in(ty, &mut used));
    used.retain(|name| !table.types.contains_key(name));
    table.faults.extend(used.iter().map(|name| format!("not defined: {name}")));
    table
}

/// Each line that is no comment, with the indented lines after it.
fn definitions(text: &'static str) -> impl Iterator<Item = &'static str> {
    let breaks = text.match_indices('\n').map(|(at, _)| at + 1);
    let ends = breaks.filter(|at| !text[*at..].starts_with(' ')).chain([text.len()]);
    ends.scan(0, |start, end| Some(text[std::mem::replace(start, end)..end].trim()))
        .filter(|definition| !definition.is_empty() && !definition.starts_with('#'))
}

fn define(table: &mut Table, definition: &'static str) -> Option<()> {
    let (name, rest) = definition.split_at(definition.find([':', ' '])?);
    let (sign, body) = rest.trim_start().split_at_checked(1)?;
    let body = body.trim_start();
    let ty = match (sign, body.strip_prefix('/')) {
        ("?", _) => {
            table.hints.insert(name, one_line(body));
            return Some(());
        }
        (":", _) => {
            let fields = body.split_whitespace().map(field).collect::<Option<_>>()?;
            Shape::Object { name, fields }.into()
        }
        ("=", Some(pattern)) => {
            let (pattern, hint) = pattern.split_once(char::is_whitespace)?;
            let regex = Regex::new(pattern.strip_suffix('/')?).ok()?;
            Shape::Pattern { regex, hint: one_line(hint) }.into()
        }
        ("=", None) => bounded(body)?,
        _ => return None,
    };
    table.types.insert(name, ty);
    Some(())
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn field(text: &'static str) -> Option<Field> {
    let (name, ty) = text.split_once(':').unwrap_or((text, "string"));
    Some(Field {
        name: name.trim_end_matches('!'),
        is_required: name.ends_with('!'),
        holds: bounded(ty)?,
    })
}

fn bounded(text: &'static str) -> Option<Type> {
    let Some((text, range)) = text.strip_suffix(')').and_then(|text| text.rsplit_once('(')) else {
        return shape(text).map(Type::from);
    };
    let bound = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
    let (least, most) = range.split_once("..")?;
    Some(Type { shape: shape(text)?, bounds: Bounds { least: bound(least)?, most: bound(most)? } })
}

fn shape(text: &'static str) -> Option<Shape> {
    if let Some(list) = text.strip_prefix('[') {
        let (item, keys) = list.rsplit_once(']')?;
        let unique_by = match keys {
            "" => None,
            _ => Some(list_keys(keys.strip_prefix('<')?.strip_suffix('>')?)),
        };
        return Some(Shape::List { item: Box::new(bounded(item)?), unique_by });
    }
    if let Some(map) = text.strip_prefix('{') {
        return Some(Shape::Map(Box::new(bounded(map.strip_suffix('}')?)?)));
    }
    Some(match text {
        "any" => Shape::Any,
        "bool" => Shape::Bool,
        "int32" => Shape::Int32,
        "int64" => Shape::Int64,
        "number" => Shape::Number,
        "string" => Shape::String,
        "quantity" => Shape::Quantity,
        "int-or-string" => Shape::IntOrString,
        "time" => Shape::Time,
        "duration" => Shape::Duration,
        "bytes" => Shape::Bytes,
        _ if text.contains('|') => Shape::Enum(text.split('|').collect()),
        _ => Shape::Named(text),
    })
}

fn list_keys(text: &'static str) -> Vec<ListKey> {
    let key = |key: &'static str| match key.split_once('=') {
        Some((name, default)) => ListKey { name, default: Some(default) },
        None => ListKey { name: key, default: None },
    };
    text.split_terminator(',').map(key).collect()
}

fn names_in(ty: &Type, names: &mut Vec<&'static str>) {
    match &ty.shape {
        Shape::Named(name) => names.push(name),
        Shape::List { item: inner, .. } | Shape::Map(inner) => names_in(inner, names),
        Shape::Object { fields, .. } => fields.iter().for_each(|f| names_in(&f.holds, names)),
        _ => {}
    }
}
