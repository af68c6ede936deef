//! Our JSON reader agrees with serde_json and with our YAML reader, and reads what we write.

use infrastate_cty::{ErrorKind, Type, Value};
use serde::de::IgnoredAny;

use crate::{accepted, check_message, samples, utf16};

pub fn check(input: &[u8]) {
    let is_json_to_peer = serde_json::from_slice::<serde_json::Value>(input).is_ok();
    let value = match Value::from_json(input) {
        Ok(value) => value,
        Err(error) => {
            check_message(&error);
            let is_our_rule = matches!(error.kind(), ErrorKind::DuplicateKey | ErrorKind::Limit);
            assert!(is_our_rule || !is_json_to_peer, "{error}");
            return;
        }
    };
    // The peer reads no other encoding.
    if input.is_ascii() && !input.contains(&0) {
        serde_json::from_slice::<IgnoredAny>(input).unwrap();
    }
    if value.as_slice().is_some() || value.as_entries().is_some() {
        assert_eq!(Value::from_yaml(input).unwrap(), value);
    }
    check_writers(&value);

    // The shape in which a state holds an output.
    if let (Some(ty), Some(json)) = (value.get("type"), value.get("value"))
        && let Some(ty) = accepted(Type::from_json(ty.to_json().unwrap()))
    {
        assert_eq!(Type::from_json(ty.to_json()).unwrap(), ty);
        if let Some(typed) = accepted(Value::from_typed_json(json.to_json().unwrap(), &ty)) {
            check_typed(&typed);
        }
    }
}

pub(crate) fn check_writers(value: &Value) {
    assert_eq!(Value::from_json(value.to_json().unwrap()).unwrap(), *value);
    assert_eq!(Value::from_json(utf16(&value.to_json_pretty().unwrap())).unwrap(), *value);
    assert_eq!(Value::from_yaml(value.to_yaml().unwrap()).unwrap(), *value);
}

/// A value comes back with its type.
pub(crate) fn check_typed(value: &Value) {
    let read = Value::from_typed_json(value.to_json().unwrap(), value.ty());
    assert_eq!(read.unwrap(), *value);
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut values = samples::fields("cty.jsonl", "expect");
    values.extend(samples::fields("cty.jsonl", "value"));
    values.iter().map(|value| value.to_json().unwrap().into_bytes()).collect()
}
