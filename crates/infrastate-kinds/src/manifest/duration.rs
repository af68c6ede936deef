//! Durations as Go reads and writes them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use chrono::TimeDelta;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::manifest::{Error, ErrorKind};

const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000 * MICROSECOND;
const SECOND: u64 = 1_000 * MILLISECOND;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;

/// A Go duration such as `90s` or `1h30m`: a signed 64-bit count of nanoseconds.
///
/// Durations compare by length. One that was parsed is serialized as it was spelled, as the API
/// server does; `Display` gives Go's own form.
///
/// ```
/// use infrastate_kinds::manifest::GoDuration;
///
/// let pause: GoDuration = "90s".parse()?;
/// assert_eq!(pause, GoDuration::from_secs(90));
/// assert_eq!(pause.to_string(), "1m30s");
/// assert_eq!(serde_json::to_value(&pause)?, "90s");
/// assert!("7d".parse::<GoDuration>().is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct GoDuration {
    nanos: i64,
    spelling: Option<Box<str>>,
}

impl GoDuration {
    /// A duration of `nanos` nanoseconds.
    pub const fn from_nanos(nanos: i64) -> Self {
        Self { nanos, spelling: None }
    }

    /// A duration of `seconds` seconds, saturating at about 292 years.
    pub const fn from_secs(seconds: i64) -> Self {
        Self::from_nanos(seconds.saturating_mul(SECOND as i64))
    }

    /// The length in nanoseconds.
    pub const fn as_nanos(&self) -> i64 {
        self.nanos
    }

    /// The length, for arithmetic on times.
    pub fn to_time_delta(&self) -> TimeDelta {
        TimeDelta::nanoseconds(self.nanos)
    }
}

/// Saturates at about 292 years.
impl From<std::time::Duration> for GoDuration {
    fn from(duration: std::time::Duration) -> Self {
        Self::from_nanos(i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX))
    }
}

impl FromStr for GoDuration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let nanos = parse(text).map_err(|why| {
            Error::new(ErrorKind::Invalid, format!("not a Go duration such as 1h30m: {why}"))
        })?;
        Ok(Self { nanos, spelling: Some(text.into()) })
    }
}

fn parse(text: &str) -> Result<i64, &'static str> {
    const TOO_LONG: &str = "it is longer than 292 years";
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    match rest {
        "" => return Err("it is empty"),
        "0" => return Ok(0),
        _ => {}
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_i128;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err("each unit needs a number before it");
        }
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
            "ms" => MILLISECOND,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            "" => return Err("each number needs a unit"),
            _ => return Err("the units are ns, us, ms, s, m and h"),
        };
        let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().or(Err(TOO_LONG))? };
        total += i128::from(whole) * i128::from(unit) + i128::from(part_of(unit, fraction));
        if total > 1 << 63 {
            return Err(TOO_LONG);
        }
        rest = tail;
    }
    i64::try_from(if text.starts_with('-') { -total } else { total }).or(Err(TOO_LONG))
}

/// `0.DIGITS` of `unit`, through floating point as in Go, so that both give the same nanosecond.
fn part_of(unit: u64, digits: &str) -> u64 {
    let (mut numerator, mut scale) = (0_i64, 1.0);
    for digit in digits.bytes().map(|byte| i64::from(byte - b'0')) {
        let Some(next) = numerator.checked_mul(10).and_then(|n| n.checked_add(digit)) else {
            break;
        };
        (numerator, scale) = (next, scale * 10.0);
    }
    (numerator as f64 * (unit as f64 / scale)) as u64
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.nanos.unsigned_abs();
        let (hours, minutes) = (nanos / HOUR, nanos % HOUR / MINUTE);
        let seconds = decimal(nanos % MINUTE, SECOND);
        let length = match nanos {
            0 => "0s".to_owned(),
            1..MICROSECOND => format!("{nanos}ns"),
            MICROSECOND..MILLISECOND => format!("{}\u{b5}s", decimal(nanos, MICROSECOND)),
            MILLISECOND..SECOND => format!("{}ms", decimal(nanos, MILLISECOND)),
            SECOND..MINUTE => format!("{seconds}s"),
            MINUTE..HOUR => format!("{minutes}m{seconds}s"),
            HOUR.. => format!("{hours}h{minutes}m{seconds}s"),
        };
        f.pad(&format!("{}{length}", if self.nanos < 0 { "-" } else { "" }))
    }
}

/// `nanos` in `unit`s, a power of ten, with no trailing zeros.
fn decimal(nanos: u64, unit: u64) -> String {
    let width = unit.ilog10() as usize;
    let text = format!("{}.{:0width$}", nanos / unit, nanos % unit);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

impl fmt::Debug for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for GoDuration {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for GoDuration {}

impl PartialOrd for GoDuration {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for GoDuration {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl Hash for GoDuration {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.nanos.hash(state);
    }
}

impl Serialize for GoDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.spelling {
            Some(spelling) => serializer.serialize_str(spelling),
            None => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl JsonSchema for GoDuration {
    fn schema_name() -> Cow<'static, str> {
        "GoDuration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "pattern": r"^[+-]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$",
        })
    }
}
