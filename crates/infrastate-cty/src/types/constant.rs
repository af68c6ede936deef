//! The constant expressions that can be the default of an optional attribute.

use super::scanner::Scanner;
use crate::convert::convert_primitive;
use crate::{Result, Type, Value};

/// Operators, from the loosest to the tightest.
const OPERATORS: [&[&str]; 2] = [&["+", "-"], &["*", "/", "%"]];

/// A literal, or arithmetic on integers such as `60 * 60`.
pub(super) fn constant(scanner: &mut Scanner<'_>) -> Result<Value> {
    operation(scanner, &OPERATORS)
}

fn operation(scanner: &mut Scanner<'_>, levels: &[&[&str]]) -> Result<Value> {
    let Some((operators, tighter)) = levels.split_first() else { return term(scanner) };
    let mut left = operation(scanner, tighter)?;
    loop {
        let mark = scanner.mark();
        let Some(operator) = operators.iter().find(|operator| scanner.take(operator)) else {
            return Ok(left);
        };
        let result = calculate(&left, operator, &operation(scanner, tighter)?);
        let message = "arithmetic in a default must stay within 128-bit integers";
        left = result.ok_or_else(|| scanner.fault_at(mark, message))?.into();
    }
}

fn calculate(left: &Value, operator: &str, right: &Value) -> Option<i128> {
    let (left, right) = (left.as_number()?.as_i128()?, right.as_number()?.as_i128()?);
    match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "/" => left.checked_div(right).filter(|_| left % right == 0),
        _ => left.checked_rem(right),
    }
}

fn term(scanner: &mut Scanner<'_>) -> Result<Value> {
    let mark = scanner.mark();
    if scanner.take("[") {
        return scanner.items("]", constant).map(Value::tuple);
    }
    if scanner.take("{") {
        return scanner.items("}", entry).map(Value::object);
    }
    if scanner.take("(") {
        let inner = scanner.nested(constant)?;
        return scanner.expect(")").map(|()| inner);
    }
    if scanner.take("-") {
        let negated = scanner.nested(term)?.as_number().map(|number| number.negated().into());
        return negated.ok_or_else(|| scanner.fault_at(mark, "expected a number after `-`"));
    }
    match scanner.word() {
        "null" => Ok(Value::null()),
        "true" => Ok(true.into()),
        "false" => Ok(false.into()),
        "" if scanner.rest().starts_with('"') => scanner.string().map(Value::from),
        "" if scanner.rest().starts_with(|first: char| first.is_ascii_digit()) => {
            scanner.number().map(Value::from)
        }
        _ => Err(scanner.fault_at(mark, "expected a literal value as the default")),
    }
}

fn entry(scanner: &mut Scanner<'_>) -> Result<(String, Value)> {
    if !scanner.peek_word().is_empty() {
        return Ok((scanner.name()?, constant(scanner)?));
    }
    let mark = scanner.mark();
    let key = convert_primitive(&term(scanner)?, &Type::String);
    let key = key.map_err(|error| scanner.locate(mark, error))?;
    scanner.assignment()?;
    Ok((key.as_str().unwrap_or_default().to_owned(), constant(scanner)?))
}
