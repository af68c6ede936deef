//! What an unquoted scalar means.

use crate::number::split_sign;
use crate::{Error, ErrorKind, Number, Result, Value};

/// The rules for unquoted scalars. In all, timestamps and `1:30` are strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// YAML 1.2's core schema: `no` and `on` are strings, and `0755` is 755.
    Core,
    /// What Go's yaml.v3 reads and writes: the bools and keys of 1.2, and the numbers of 1.1.
    Go,
    /// YAML 1.1 as Kubernetes reads it: `y`, `no` and `on` are bools, `0755` is 493 and `1_000`
    /// is 1000. Such keys are read the same way and then turned into text, so `on:` is `"true"`.
    Kubernetes,
}

pub(super) fn resolve(text: &str, dialect: Dialect) -> Result<Value> {
    let is_old = dialect == Dialect::Kubernetes;
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::null(),
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" if is_old => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" if is_old => false.into(),
        _ if matches!(text, ".nan" | ".NaN" | ".NAN")
            || matches!(split_sign(text).1, ".inf" | ".Inf" | ".INF") =>
        {
            let message = "a number must be finite; put this in quotes if it is text";
            return Err(Error::new(ErrorKind::Inexact, message));
        }
        _ if !text.starts_with(|first| matches!(first, '0'..='9' | '+' | '-' | '.')) => text.into(),
        _ if text.starts_with('.') && has_stray_underscore(text) => text.into(),
        _ if dialect == Dialect::Core => match core_number(text) {
            Ok(number) => number.into(),
            Err(error) if error.kind() == ErrorKind::Limit => return Err(error),
            Err(_) => text.into(),
        },
        // Go keeps as text what overflows a float, such as the commit 123e4567. Our own writer
        // spells such a number out in full, and must get it back.
        _ => match old_number(&text.replace('_', "")) {
            Ok(number) if number.to_f64_lossy().is_finite() => number.into(),
            Ok(number) if dialect == Dialect::Go && number.to_string() == text => number.into(),
            _ => text.into(),
        },
    })
}

/// After a leading point, Go takes `_` only between two digits.
fn has_stray_underscore(text: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    text.match_indices('_')
        .any(|(at, _)| !(text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit)))
}

fn core_number(text: &str) -> Result<Number> {
    match text.split_at_checked(2) {
        Some(("0x", digits)) if is_in_radix(digits, 16) => Number::from_radix(false, digits, 16),
        Some(("0o", digits)) if is_in_radix(digits, 8) => Number::from_radix(false, digits, 8),
        _ => text.parse(),
    }
}

fn old_number(text: &str) -> Result<Number> {
    let (is_negative, unsigned) = split_sign(text);
    let (digits, radix) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0o" | "0O", digits)) => (digits, 8),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ if unsigned.starts_with('0') => (unsigned, 8),
        _ => return text.parse(),
    };
    // Past 64 bits, and for `089` or `0.5`, only the decimal reading is left.
    if is_in_radix(digits, radix) && u64::from_str_radix(digits, radix).is_ok() {
        return Number::from_radix(is_negative, digits, radix);
    }
    text.parse()
}

fn is_in_radix(digits: &str, radix: u32) -> bool {
    !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix))
}
