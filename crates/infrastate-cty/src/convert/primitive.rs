//! Conversions among bools, numbers and strings.

use crate::{Error, ErrorKind, Number, Result, Type, Value, View};

/// Converts a known value that is not null. The caller carries its mark over.
pub(crate) fn convert_primitive(value: &Value, to: &Type) -> Result<Value> {
    match (value.view(), to) {
        (View::Bool(_), Type::Bool)
        | (View::Number(_), Type::Number)
        | (View::String(_), Type::String) => Ok(value.clone()),
        (View::Bool(flag), Type::String) => Ok(flag.to_string().into()),
        (View::Number(number), Type::String) => Ok(number.to_string().into()),
        (View::String("true" | "1"), Type::Bool) => Ok(true.into()),
        (View::String("false" | "0"), Type::Bool) => Ok(false.into()),
        (View::String(_), Type::Bool) => {
            Err(Error::mismatch("a bool", r#"a string other than "true", "false", "1" or "0""#))
        }
        (View::String(text), Type::Number) => match parse_number(text) {
            Err(error) if error.kind() == ErrorKind::Syntax => {
                Err(Error::mismatch("a number", "a string that is not one"))
            }
            number => number.map(Value::from),
        },
        _ => Err(Error::mismatch(to.noun(), value.noun())),
    }
}

/// Go also reads a binary exponent after a decimal mantissa: `1p4` is 16.
fn parse_number(text: &str) -> Result<Number> {
    if let Some((mantissa, exponent)) = text.split_once(['p', 'P'])
        && let Ok(exponent) = exponent.parse()
        && !mantissa.contains(['e', 'E'])
    {
        return mantissa.parse::<Number>()?.times_power_of_two(exponent);
    }
    text.parse()
}
