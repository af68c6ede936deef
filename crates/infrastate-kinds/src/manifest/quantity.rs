//! Values that may be written as an integer or as text.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::manifest::{Error, ErrorKind, Result};

const NANOS: i128 = 1_000_000_000;

/// An integer or a string, such as a port (`5432`, `"postgres"`) or a surge (`1`, `"25%"`).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "not an integer or a string")]
#[expect(clippy::exhaustive_enums, reason = "Kubernetes defines exactly these two")]
pub enum IntOrString {
    /// A number.
    Int(i64),
    /// A name or a percentage.
    String(String),
}

impl From<i32> for IntOrString {
    fn from(number: i32) -> Self {
        Self::Int(number.into())
    }
}

impl From<&str> for IntOrString {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for IntOrString {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl fmt::Display for IntOrString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::String(text) => text.fmt(f),
        }
    }
}

/// An amount of a resource, such as `500m`, `10Gi` or `2`, kept as it was written.
///
/// Any text makes a `Quantity`, so that validation can report a bad one beside the manifest's
/// other faults. `==` compares spellings; compare amounts through [`to_nanos`](Self::to_nanos).
///
/// ```
/// use infrastate_kinds::manifest::Quantity;
///
/// assert_eq!(Quantity::from("1.5Ki").to_units()?, 1536);
/// assert_eq!(Quantity::from("500m").to_nanos()?, Quantity::from("0.5").to_nanos()?);
/// assert!(Quantity::from("10GB").to_units().is_err());
/// # Ok::<(), infrastate_kinds::manifest::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Quantity(IntOrString);

impl Quantity {
    /// The amount in billionths of a unit, the finest that Kubernetes keeps. As there, it is
    /// rounded away from zero. It saturates at 2^63 - 1 units.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Invalid`] if the text is not a quantity.
    pub fn to_nanos(&self) -> Result<i128> {
        match &self.0 {
            IntOrString::Int(units) => Ok(i128::from(*units) * NANOS),
            IntOrString::String(text) => parse(text).ok_or_else(|| {
                Error::new(ErrorKind::Invalid, "not a quantity such as 500m, 2 or 10Gi")
            }),
        }
    }

    /// The amount in whole units, such as bytes or cores, rounded away from zero.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Invalid`] if the text is not a quantity.
    pub fn to_units(&self) -> Result<i64> {
        let nanos = self.to_nanos()?;
        let units = nanos / NANOS + (nanos % NANOS).signum();
        Ok(i64::try_from(units).unwrap_or(i64::MAX))
    }
}

fn parse(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return None;
    }
    let (twos, tens) = scale(suffix)?;

    // Decimal digits, least significant first, so that any length stays exact.
    let mut digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).rev().collect();
    let mut carry = 0_u128;
    for digit in &mut digits {
        carry += u128::from(*digit - b'0') << twos;
        (*digit, carry) = ((carry % 10) as u8, carry / 10);
    }
    digits.extend(carry.to_string().bytes().rev().map(|byte| byte - b'0'));

    let exponent = i64::from(tens) + 9 - i64::try_from(fraction.len()).ok()?;
    let below_a_nano = usize::try_from(-exponent).unwrap_or(0).min(digits.len());
    let (dropped, kept) = digits.split_at(below_a_nano);
    let nanos = kept
        .iter()
        .rev()
        .fold(0_i128, |sum, digit| sum.saturating_mul(10).saturating_add(i128::from(*digit)))
        .saturating_mul(10_i128.saturating_pow(u32::try_from(exponent).unwrap_or(0)))
        .saturating_add(dropped.iter().any(|digit| *digit != 0).into())
        .min(i128::from(i64::MAX) * NANOS);
    Some(if text.starts_with('-') { -nanos } else { nanos })
}

/// The powers of two and of ten that `suffix` stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some((_, twos)) = BINARY.iter().zip((10..).step_by(10)).find(|(s, _)| **s == suffix) {
        return Some((twos, 0));
    }
    match DECIMAL.iter().zip((-9..).step_by(3)).find(|(s, _)| **s == suffix) {
        Some((_, tens)) => Some((0, tens)),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

impl From<i32> for Quantity {
    fn from(units: i32) -> Self {
        Self(units.into())
    }
}

impl From<i64> for Quantity {
    fn from(units: i64) -> Self {
        Self(IntOrString::Int(units))
    }
}

impl From<&str> for Quantity {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Quantity {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
