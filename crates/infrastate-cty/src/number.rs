//! Exact decimal numbers.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use crate::limits::MAX_DIGITS;
use crate::{Error, ErrorKind, Result};

/// An exact decimal number of up to 4,096 digits.
///
/// Numbers compare by value and print in full, with no exponent and no trailing zeros.
/// Integers that fit an `i64` do not allocate. `-0` keeps its sign and equals `0`.
///
/// ```
/// use infrastate_cty::Number;
///
/// let id: Number = "9007199254740993".parse()?;
/// assert_eq!(id.as_u64(), Some(9_007_199_254_740_993));
/// assert_eq!(id.as_f64(), None); // an f64 would round it
/// assert_eq!("1.50e-3".parse::<Number>()?.to_string(), "0.0015");
/// # Ok::<(), infrastate_cty::Error>(())
/// ```
#[derive(Clone)]
pub struct Number(Repr);

#[derive(Clone)]
enum Repr {
    Integer(i64),
    Decimal(Arc<Decimal>),
}

/// `0.DIGITS × 10^point`. The digits neither start nor end with 0, so zero has none.
#[derive(Clone, Hash)]
struct Decimal {
    is_negative: bool,
    digits: String,
    point: i64,
}

impl Number {
    /// The number as an `i64`, if it is an integer in range.
    pub fn as_i64(&self) -> Option<i64> {
        match &self.0 {
            Repr::Integer(integer) => Some(*integer),
            Repr::Decimal(decimal) => decimal.digits.is_empty().then_some(0),
        }
    }

    /// The number as a `u64`, if it is an integer in range.
    pub fn as_u64(&self) -> Option<u64> {
        self.as_i128()?.try_into().ok()
    }

    /// The number as an `i128`, if it is an integer in range.
    pub fn as_i128(&self) -> Option<i128> {
        self.as_i64().map(i128::from).or_else(|| self.to_string().parse().ok())
    }

    /// The number as a `u128`, if it is an integer in range.
    pub fn as_u128(&self) -> Option<u128> {
        self.as_i64().map_or_else(|| self.to_string().parse().ok(), |small| small.try_into().ok())
    }

    /// The `f64` that prints as this very number, if there is one. `0.1` has one.
    pub fn as_f64(&self) -> Option<f64> {
        let nearest = self.to_f64_lossy();
        (Self::try_from(nearest).ok()? == *self).then_some(nearest)
    }

    /// The nearest `f64`, which is infinite if the number is too large.
    pub fn to_f64_lossy(&self) -> f64 {
        match &self.0 {
            Repr::Integer(integer) => *integer as f64,
            Repr::Decimal(decimal) => {
                let sign = if decimal.is_negative { "-" } else { "" };
                format!("{sign}0.{}e{}", decimal.digits, decimal.point).parse().unwrap_or(f64::NAN)
            }
        }
    }

    /// Whether the number has no fraction.
    pub fn is_integer(&self) -> bool {
        match &self.0 {
            Repr::Integer(_) => true,
            Repr::Decimal(decimal) => decimal.point >= decimal.length(),
        }
    }

    pub(crate) fn negated(&self) -> Self {
        let decimal = Arc::unwrap_or_clone(self.to_decimal());
        Decimal { is_negative: !decimal.is_negative, ..decimal }.into_number()
    }

    fn to_decimal(&self) -> Arc<Decimal> {
        match &self.0 {
            Repr::Integer(integer) => {
                Arc::new(Decimal::new(*integer < 0, &integer.unsigned_abs().to_string(), "", 0))
            }
            Repr::Decimal(decimal) => Arc::clone(decimal),
        }
    }

    fn from_decimal(decimal: Decimal) -> Result<Self> {
        let fraction = decimal.length().saturating_sub(decimal.point).max(0);
        if decimal.point.max(1).saturating_add(fraction) > MAX_DIGITS as i64 {
            return Err(too_long());
        }
        Ok(decimal.into_number())
    }

    /// Reads the digits of an integer in base 2, 8 or 16.
    pub(crate) fn from_radix(is_negative: bool, digits: &str, radix: u32) -> Result<Self> {
        let mut decimal = Vec::new();
        // Fourteen hex digits are the most whose product with a decimal one fits the carry.
        for run in digits.as_bytes().chunks(14) {
            let digit = |byte: &u8| char::from(*byte).to_digit(radix).map(u64::from);
            let value =
                run.iter().try_fold(0, |sum, byte| Some(sum * u64::from(radix) + digit(byte)?));
            let factor = u64::from(radix).pow(run.len() as u32);
            multiply_add(&mut decimal, factor, value.ok_or_else(malformed)?)?;
        }
        Self::from_decimal(Decimal::new(is_negative, &digit_text(&decimal), "", 0))
    }

    /// The number times `2^exponent`, which is always a finite decimal.
    pub(crate) fn times_power_of_two(&self, exponent: i32) -> Result<Self> {
        let start = self.to_decimal();
        if start.digits.is_empty() {
            return Ok(self.clone());
        }
        let mut digits = start.digits.bytes().rev().map(|digit| digit - b'0').collect();
        // Halving is multiplying by five and moving the point. Both factors are applied twelve
        // at a time.
        let factor: u64 = if exponent < 0 { 5 } else { 2 };
        let mut left = exponent.unsigned_abs();
        while left > 0 {
            multiply_add(&mut digits, factor.pow(left.min(12)), 0)?;
            left = left.saturating_sub(12);
        }
        let shift = start.point - start.length() + i64::from(exponent.min(0));
        Self::from_decimal(Decimal::new(start.is_negative, &digit_text(&digits), "", shift))
    }
}

/// Multiplies and adds on decimal digits that are stored least significant first.
fn multiply_add(digits: &mut Vec<u8>, factor: u64, mut carry: u64) -> Result<()> {
    for digit in digits.iter_mut() {
        carry += u64::from(*digit) * factor;
        *digit = (carry % 10) as u8;
        carry /= 10;
    }
    while carry > 0 {
        digits.push((carry % 10) as u8);
        carry /= 10;
    }
    if digits.len() > MAX_DIGITS { Err(too_long()) } else { Ok(()) }
}

fn digit_text(digits: &[u8]) -> String {
    digits.iter().rev().map(|digit| char::from(b'0' + digit)).collect()
}

fn too_long() -> Error {
    Error::new(ErrorKind::Limit, format!("a number has more than the limit of {MAX_DIGITS} digits"))
}

fn malformed() -> Error {
    Error::new(ErrorKind::Syntax, "not a decimal number")
}

/// Splits off a leading `+` or `-`, and says whether it was `-`.
pub(crate) fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

impl Decimal {
    fn new(is_negative: bool, whole: &str, fraction: &str, exponent: i64) -> Self {
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        let digits = significant.trim_end_matches('0').to_owned();
        let point = exponent.saturating_add(significant.len() as i64 - fraction.len() as i64);
        Self { is_negative, point: if digits.is_empty() { 0 } else { point }, digits }
    }

    fn into_number(self) -> Number {
        let may_fit = (self.length()..=19).contains(&self.point)
            && !(self.is_negative && self.digits.is_empty());
        match may_fit.then(|| self.to_string().parse()) {
            Some(Ok(integer)) => Number(Repr::Integer(integer)),
            _ => Number(Repr::Decimal(Arc::new(self))),
        }
    }

    fn length(&self) -> i64 {
        self.digits.len() as i64
    }

    fn sign(&self) -> i8 {
        match (self.digits.is_empty(), self.is_negative) {
            (true, _) => 0,
            (false, true) => -1,
            (false, false) => 1,
        }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { is_negative, digits, point } = self;
        let sign = if *is_negative { "-" } else { "" };
        let places = point.unsigned_abs() as usize;
        if digits.is_empty() {
            write!(f, "{sign}0")
        } else if *point <= 0 {
            write!(f, "{sign}0.{:0<places$}{digits}", "")
        } else if places >= digits.len() {
            write!(f, "{sign}{digits:0<places$}")
        } else {
            write!(f, "{sign}{}.{}", &digits[..places], &digits[places..])
        }
    }
}

/// Reads a decimal with an optional sign, fraction and exponent, such as `+5`, `007`, `.5` or `1e3`.
impl FromStr for Number {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (is_negative, unsigned) = split_sign(text);
        if let Ok(integer) = text.parse::<i64>()
            && (integer != 0 || !is_negative)
        {
            return Ok(integer.into());
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let (shrinks, places) = split_sign(exponent);
        let has_digits = !(places.is_empty() || whole.is_empty() && fraction.is_empty());
        if !(has_digits && all_digits(whole) && all_digits(fraction) && all_digits(places)) {
            return Err(malformed());
        }
        let places = places.parse().unwrap_or(i64::MAX);
        let exponent = if shrinks { -places } else { places };
        Self::from_decimal(Decimal::new(is_negative, whole, fraction, exponent))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Integer(integer) => integer.fmt(f),
            Repr::Decimal(decimal) => {
                let text = decimal.to_string();
                f.pad_integral(!decimal.is_negative, "", split_sign(&text).1)
            }
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Some(left), Some(right)) = (self.as_i64(), other.as_i64()) {
            return left.cmp(&right);
        }
        let (left, right) = (self.to_decimal(), other.to_decimal());
        let size = (left.point, &left.digits).cmp(&(right.point, &right.digits));
        left.sign().cmp(&right.sign()).then(if left.is_negative { size.reverse() } else { size })
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.as_i64() {
            Some(integer) => integer.hash(state),
            None => self.to_decimal().hash(state),
        }
    }
}

impl Default for Number {
    fn default() -> Self {
        Self(Repr::Integer(0))
    }
}

macro_rules! from_integers {
    ($($integer:ty)*) => {$(
        impl From<$integer> for Number {
            fn from(integer: $integer) -> Self {
                match TryInto::<i64>::try_into(integer).ok() {
                    Some(small) => Self(Repr::Integer(small)),
                    None => {
                        let text = integer.to_string();
                        let (is_negative, digits) = split_sign(&text);
                        Decimal::new(is_negative, digits, "", 0).into_number()
                    }
                }
            }
        }

        impl From<$integer> for crate::Value {
            fn from(integer: $integer) -> Self {
                Number::from(integer).into()
            }
        }
    )*};
}
from_integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

macro_rules! from_floats {
    ($($float:ty)*) => {$(
        /// Takes the shortest decimal that reads back as the float. Fails for NaN and infinities.
        impl TryFrom<$float> for Number {
            type Error = Error;

            fn try_from(float: $float) -> Result<Self> {
                if !float.is_finite() {
                    return Err(Error::new(ErrorKind::Inexact, "a number must be finite"));
                }
                format!("{float:e}").parse()
            }
        }
    )*};
}
from_floats!(f32 f64);
