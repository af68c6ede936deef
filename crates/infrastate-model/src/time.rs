//! Times as Go writes and reads them.

use chrono::{DateTime, FixedOffset, SecondsFormat, Timelike};

/// What Go writes for a time that was never set.
const ZERO: &str = "0001-01-01T00:00:00Z";
const ZERO_AS_UNIX_TIME: i64 = -62_135_596_800;

#[derive(PartialEq)]
pub(crate) struct NotRfc3339;

/// The time, or `None` for the zero time.
pub(crate) fn parse(text: &str) -> Result<Option<DateTime<FixedOffset>>, NotRfc3339> {
    let time = DateTime::parse_from_rfc3339(text).map_err(|_| NotRfc3339)?;
    // Go refuses the lower-case letters, the space and the leap second that chrono allows.
    if text.contains(['t', 'z', ' ']) || !text.is_ascii() || time.nanosecond() >= 1_000_000_000 {
        return Err(NotRfc3339);
    }
    Ok(Some(time).filter(|time| time.timestamp() != ZERO_AS_UNIX_TIME || time.nanosecond() != 0))
}

/// RFC 3339 with as many decimals as the time needs.
pub(crate) fn format(time: Option<DateTime<FixedOffset>>) -> String {
    let Some(time) = time else { return ZERO.to_owned() };
    let text = time.to_rfc3339_opts(SecondsFormat::Nanos, true);
    let (clock, zone) = text.split_at(text.rfind(['Z', '+', '-']).unwrap_or(text.len()));
    format!("{}{zone}", clock.trim_end_matches('0').trim_end_matches('.'))
}
