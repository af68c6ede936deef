//! A type prints as an expression that parses to it, and converting to it gives a typed value.

use infrastate_cty::{Type, Value};

use crate::{accepted, json, samples};

/// The input is a type expression, a zero byte, and JSON to convert.
pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let (expression, json) = text.split_once('\0').unwrap_or((text, "{}"));
    let Some(ty) = accepted(expression.parse::<Type>()) else { return };

    let reread: Type = ty.to_string().parse().unwrap();
    assert_eq!(reread.to_json(), ty.to_json());

    let Ok(value) = Value::from_json(json) else { return };
    let Some(converted) = accepted(value.convert(&ty)) else { return };
    assert!(converted.ty().converts_to(&ty));
    if converted.to_json().is_ok() {
        json::check_typed(&converted);
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |case: &Value| {
        let json = case.get("value")?.to_json().ok()?;
        Some(format!("{}\0{json}", case.get("type")?.as_str()?).into_bytes())
    };
    let mut seeds = samples::texts(&[
        "object({\n a = optional(number, -(6 * 7) % 5) # why\n \"b\\u0041$${\" : optional(any, {c = [null]})\n})",
    ]);
    seeds.extend(samples::cases("cty.jsonl").iter().filter_map(seed));
    seeds
}
