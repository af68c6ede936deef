//! A JSON value converted to a type constraint, against what OpenTofu made of it.

use infrastate_cty::{Type, Value, View};

use crate::harness::{Outcome, same};

pub(crate) fn check(line: &str) -> Outcome {
    let case = Value::from_json(line)?;
    let constraint: Type = case.get("type").and_then(Value::as_str).ok_or("no type")?.parse()?;
    let converted = case.get("value").ok_or("no value")?.convert(&constraint);
    let Some(expect) = case.get("expect") else {
        same("error", case.get("error"), Some(&Value::from(true)))?;
        return converted.map_or(Ok(()), |value| Err(format!("accepted as {value:?}").into()));
    };
    let converted = converted?;
    let ty: Type = expect.get("type").ok_or("no expected type")?.deserialize_into()?;
    same("the type", converted.ty(), &ty)?;
    let expected = expect.get("value").ok_or("no expected value")?;
    if has_content(&converted, expected) {
        return Ok(());
    }
    Err(format!("the value is {converted}, expected {expected}").into())
}

/// Whether `value` is written as `json`. Only sets of primitives have a promised order.
fn has_content(value: &Value, json: &Value) -> bool {
    match (value.view(), json.view()) {
        (View::Null, View::Null) => true,
        (View::Sequence(items), View::Sequence(expected)) => {
            let is_ordered = !matches!(value.ty(), Type::Set(element) if !element.is_primitive());
            items.len() == expected.len()
                && expected.iter().zip(items).all(|(json, item)| {
                    has_content(item, json)
                        || !is_ordered && items.iter().any(|other| has_content(other, json))
                })
        }
        (View::Mapping(entries), View::Mapping(expected)) => {
            entries.len() == expected.len()
                && entries.iter().zip(expected).all(|(a, b)| a.0 == b.0 && has_content(&a.1, &b.1))
        }
        _ => value == json,
    }
}
