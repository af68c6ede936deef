//! Results go to stdout and all else to stderr. Users' text never steers the terminal.

use std::fmt::Display;
use std::io::{self, Write};

use chrono::{DateTime, SecondsFormat, Utc};
use infrastate::cty::text::printable;
use serde::Serialize;

use crate::failure::{Failure, Result};

/// Writes `bytes` to stdout as they are.
pub(crate) fn raw(bytes: impl AsRef<[u8]>) -> Result {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()).map_err(|error| {
        match error.kind() {
            // The reader has all that it wants, as with `| head`.
            io::ErrorKind::BrokenPipe => Failure::silent(0),
            _ => Failure::new(format!("cannot write the result: {error}")),
        }
    })
}

pub(crate) fn lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result {
    let mut text = String::new();
    for line in lines {
        text.push_str(&printable(line.as_ref()));
        text.push('\n');
    }
    raw(text)
}

pub(crate) fn json(value: &impl Serialize) -> Result {
    json_text(&serde_json::to_string_pretty(value)?)
}

pub(crate) fn json_text(json: &str) -> Result {
    raw(format!("{}\n", json.trim_end()))
}

/// Aligned columns. A column that is empty in every row is left out.
pub(crate) fn table<const N: usize>(titles: [&str; N], rows: &[[String; N]]) -> Result {
    let width = |cell: &str| printable(cell).chars().count();
    let columns: Vec<(usize, usize)> = (0..N)
        .filter_map(|column| {
            let widest = rows.iter().map(|row| width(&row[column])).max().filter(|w| *w > 0)?;
            Some((column, widest.max(titles[column].len())))
        })
        .collect();
    let titles = (!rows.is_empty()).then(|| titles.map(str::to_owned));
    lines(titles.iter().chain(rows).map(|row| {
        let cells = columns.iter().map(|&(column, widest)| {
            format!("{}{}", row[column], " ".repeat(widest - width(&row[column])))
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    }))
}

/// Tells the user something that is no result.
pub(crate) fn note(message: impl Display) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{}", printable(&message.to_string()));
}

pub(crate) fn error(message: impl Display) {
    for line in format!("error: {message}").lines() {
        note(line);
    }
}

pub(crate) fn cell(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

pub(crate) fn time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub(crate) fn age(time: DateTime<Utc>) -> String {
    match (Utc::now() - time).num_seconds().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ 60..3_600 => format!("{}m", seconds / 60),
        seconds @ 3_600..86_400 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `count` and `noun`, in the plural unless there is one.
/// Rising `numbers`, as in `3, 7 to 9`.
pub(crate) fn ranges(numbers: &[u64]) -> String {
    let ranges = numbers.chunk_by(|a, b| a + 1 == *b).filter_map(|run| match run {
        [first, .., last] => Some(format!("{first} to {last}")),
        _ => run.first().map(u64::to_string),
    });
    ranges.collect::<Vec<_>>().join(", ")
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
