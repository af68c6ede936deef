//! The time that a recovery stops at. The operator checks its shape, and PostgreSQL then reads it.

use std::sync::LazyLock;

use chrono::NaiveDate;
use regex_lite::{Captures, Regex};

use crate::define::{Node, Report, quoted};
use crate::manifest::Time;

const HINT: &str = "write it like 2026-03-01T08:30:00Z or \"2026-03-01 08:30:00+00\"";

/// A timestamp as PostgreSQL prints it.
static POSTGRES_TIME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let date = r"(?<year>\d+)-(?<month>\d\d)-(?<day>\d\d)";
    let time = r"(?<hour>\d\d):(?<minute>\d\d):(?<second>\d\d(?:\.\d+)?)";
    let zone = r"(?<z>Z)|[+-](?<zh>\d\d)(?::(?<zm>\d\d)(?::(?<zs>\d\d))?)?";
    Regex::new(&format!("^{date}(?: {time}(?:{zone})?)?(?<bc> BC)?$")).ok()
});

pub(super) fn check(node: &Node<'_>, report: &mut Report) {
    let Some(text) = node.text() else { return };
    // The operator rewrites RFC 3339 for PostgreSQL, and passes anything else on as it is.
    let is_rewritten = text.parse::<Time>().is_ok() || format!("{text}Z").parse::<Time>().is_ok();
    let passed_on = match is_rewritten {
        true => text.replace('T', " ").replace('Z', "+00"),
        false => text.to_owned(),
    };
    match POSTGRES_TIME.as_ref().and_then(|form| form.captures(&passed_on)) {
        None => report.error(node, format!("{} is not a timestamp", quoted(text)), HINT),
        Some(parts) => {
            if let Some(problem) = postgres_objection(&parts) {
                report.warning(node, format!("{} {problem}", quoted(text)), HINT);
            }
        }
    }
}

fn postgres_objection(parts: &Captures<'_>) -> Option<&'static str> {
    let number = |name| parts.name(name).and_then(|it| it.as_str().parse().ok()).unwrap_or(0.0_f64);
    let [year, month, day, hour, minute, second] =
        ["year", "month", "day", "hour", "minute", "second"].map(number);
    // 1 BC is the calendar's year 0.
    let signed_year = if parts.name("bc").is_some() { 1.0 - year } else { year };
    let is_date = year >= 1.0
        && signed_year > -4713.0
        && NaiveDate::from_ymd_opt(signed_year as i32, month as u32, day as u32).is_some();
    // PostgreSQL allows a leap second and 24:00:00, and nothing past the day's end.
    let is_time =
        minute < 60.0 && second < 61.0 && (hour * 60.0 + minute) * 60.0 + second <= 86_400.0;

    if parts["year"].len() < 3 {
        Some("has a short year, which PostgreSQL takes for the month")
    } else if !is_date || !is_time {
        Some("is on no calendar or clock, so PostgreSQL will not start")
    } else if parts.name("z").is_some() {
        // It reads this setting before it knows the names of time zones.
        Some("has both a space and a Z, so PostgreSQL will not start")
    } else if number("zh") > 15.0 || number("zm") > 59.0 || number("zs") > 59.0 {
        Some("has an offset that is out of range, so PostgreSQL will not start")
    } else {
        None
    }
}
