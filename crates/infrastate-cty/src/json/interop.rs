//! To and from `serde_json::Value`, whichever of its features are on.

use serde_json::Value as Json;

use super::typed::each_item;
use super::write::check_writable;
use crate::limits::check_depth;
use crate::{Error, Number, Result, Value, View};

/// Takes the implied type. Fails past the limits on nesting and digits.
impl TryFrom<&Json> for Value {
    type Error = Error;

    fn try_from(json: &Json) -> Result<Self> {
        import(json, 1)
    }
}

/// Takes the implied type. Fails past the limits on nesting and digits.
impl TryFrom<Json> for Value {
    type Error = Error;

    fn try_from(json: Json) -> Result<Self> {
        Self::try_from(&json)
    }
}

/// Gives sensitive parts in clear. Fails for an unknown part and for a number that would be rounded.
impl TryFrom<&Value> for Json {
    type Error = Error;

    fn try_from(value: &Value) -> Result<Self> {
        check_writable(value)?;
        export(value)
    }
}

fn import(json: &Json, depth: usize) -> Result<Value> {
    if json.is_array() || json.is_object() {
        check_depth(depth)?;
    }
    Ok(match json {
        Json::Null => Value::null(),
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => match number.as_i64() {
            Some(integer) => integer.into(),
            None => number.to_string().parse::<Number>()?.into(),
        },
        Json::String(text) => text.into(),
        Json::Array(items) => {
            let items = items.iter().enumerate();
            let items = items.map(|(nth, item)| import(item, depth + 1).map_err(|e| e.within(nth)));
            Value::tuple(items.collect::<Result<Vec<_>>>()?)
        }
        Json::Object(members) => {
            let members = members.iter().map(|(key, item)| {
                Ok((&**key, import(item, depth + 1).map_err(|error| error.within(&**key))?))
            });
            Value::object(members.collect::<Result<Vec<_>>>()?)
        }
    })
}

fn export(value: &Value) -> Result<Json> {
    Ok(match value.view() {
        View::Null | View::Unknown => Json::Null,
        View::Bool(flag) => flag.into(),
        View::Number(number) => export_number(number).ok_or_else(Error::inexact)?.into(),
        View::String(text) => text.into(),
        View::Sequence(items) => each_item(items, |_, item| export(item))?.into(),
        View::Mapping(_) => {
            let members = value.entries().map(|(key, item)| {
                let item = export(item).map_err(|e| e.within_key(key, value.is_sensitive()))?;
                Ok((key.to_owned(), item))
            });
            Json::Object(members.collect::<Result<_>>()?)
        }
    })
}

fn export_number(number: &Number) -> Option<serde_json::Number> {
    let integer = number.as_i64().map(Into::into).or_else(|| number.as_u64().map(Into::into));
    integer.or_else(|| serde_json::Number::from_f64(number.as_f64()?)).or_else(|| {
        // This is exact only with `arbitrary_precision`.
        let long: serde_json::Number = number.to_string().parse().ok()?;
        (long.to_string().parse::<Number>().ok()? == *number).then_some(long)
    })
}
