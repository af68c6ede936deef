//! Lengths of time and sizes, as they are typed in options.

use std::time::Duration;

/// Seconds, or numbers with units as tofu's `-lock-timeout` wants them, such as `1h30m`.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
    let milliseconds = || {
        if let Ok(seconds) = text.parse::<u64>() {
            return seconds.checked_mul(1_000);
        }
        let (mut total, mut rest) = term(text, &units)?;
        while !rest.is_empty() {
            let (more, after) = term(rest, &units)?;
            (total, rest) = (total.checked_add(more)?, after);
        }
        Some(total)
    };
    milliseconds().map(Duration::from_millis).ok_or("expected 30, 30s, 5m or 1h30m")
}

/// Bytes, or a number with a unit such as `MB` or `MiB`. Kubernetes' `M` and `Mi` mean the same.
pub(crate) fn size(text: &str) -> Result<u64, &'static str> {
    let units = [
        ("ki", 1 << 10),
        ("mi", 1 << 20),
        ("gi", 1 << 30),
        ("k", 1_000),
        ("m", 1_000_000),
        ("g", 1_000_000_000),
        ("", 1),
    ];
    match term(&text.to_ascii_lowercase(), &units) {
        Some((bytes @ 1.., "" | "b")) => Ok(bytes),
        _ => Err("expected a size above 0, such as 500MB or 2GiB"),
    }
}

/// The whole number that `text` starts with times its unit, and what follows.
fn term<'a>(text: &'a str, units: &[(&str, u64)]) -> Option<(u64, &'a str)> {
    let rest = text.trim_start_matches(|it: char| it.is_ascii_digit());
    let number: u64 = text.strip_suffix(rest)?.parse().ok()?;
    let with_unit =
        |&(name, size): &(&str, u64)| Some((size, rest.trim_start().strip_prefix(name)?));
    let (size, rest) = units.iter().find_map(with_unit)?;
    Some((number.checked_mul(size)?, rest))
}
