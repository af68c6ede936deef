//! Names, values, times and sizes as HTML of a bounded length.

use std::fmt::{self, Display, Write};

use chrono::{DateTime, SecondsFormat, Utc};
use infrastate_cty::text::printable;
use infrastate_cty::{Path, Value};
use maud::{Markup, html};

use super::link::Link;

const LONGEST_NAME: usize = 400;
const LONGEST_VALUE: usize = 4_000;
/// Proxies refuse an address of more than some 8 kB, and encoding can triple the length.
pub(super) const LONGEST_LINKED: usize = 2_000;

/// The start of a text. Formatting stops once it is full.
struct Start {
    text: String,
    room: usize,
}

impl Write for Start {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let fitting = &more[..more.floor_char_boundary(self.room)];
        self.text.push_str(fitting);
        self.room -= fitting.len();
        if fitting.len() == more.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// At most `room` bytes of `text`, and whether that is all.
fn start_of(text: impl Display, room: usize) -> (String, bool) {
    let mut start = Start { text: String::new(), room };
    let is_whole = write!(start, "{text}").is_ok();
    (start.text, is_whole)
}

/// A user's text on one line, with no character that could reorder what is around it.
pub(super) fn name(text: impl Display) -> String {
    let (start, is_whole) = start_of(text, LONGEST_NAME);
    format!("{}{}", printable(&start), if is_whole { "" } else { "…" })
}

/// `address`, as a link to its own page if it fits in one.
pub(super) fn address(address: &str, page: &Link) -> Markup {
    let label = html! { code { (name(address)) } };
    html! { @if address.len() > LONGEST_LINKED { (label) } @else {
        a href=(page.clone().with("address", address)) { (label) }
    } }
}

pub(super) fn path(path: &Path) -> Markup {
    html! { @if path.is_empty() { span.quiet { "whole value" } } @else { code { (name(path)) } } }
}

/// The only way by which a state's value gets onto a page.
pub(super) fn value(value: &Value) -> Markup {
    if value.is_sensitive() {
        return html! { span.badge.secret { "sensitive" } };
    }
    let (text, is_whole) = match value.as_str() {
        Some(text) => start_of(text, LONGEST_VALUE),
        None => start_of(value, LONGEST_VALUE),
    };
    let lines: Vec<_> = text.split('\n').map(printable).collect();
    html! {
        code.value.string[value.as_str().is_some()].quiet[value.is_null()] { (lines.join("\n")) }
        @if !is_whole { " " span.badge { "cut short" } }
    }
}

pub(super) fn time(time: Option<DateTime<Utc>>) -> Markup {
    html! { @if let Some(time) = time {
        time datetime=(time.to_rfc3339_opts(SecondsFormat::Secs, true)) {
            (time.format("%Y-%m-%d %H:%M UTC"))
        }
    } }
}

pub(super) fn size(bytes: u64) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..999_500 => format!("{:.0} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Whether `text` has the `filter`, which is in lower case.
pub(super) fn matches(text: &str, filter: &str) -> bool {
    filter.is_empty() || text.to_lowercase().contains(filter)
}

/// A table. The `caption` is for screen readers.
pub(super) fn table(caption: &str, titles: &[&str], rows: Markup) -> Markup {
    html! { table {
        caption { (caption) }
        thead { tr { @for title in titles { th scope="col" { (title) } } } }
        (rows)
    } }
}

/// Stands in for a table that would have no rows.
pub(super) fn nothing(message: &str) -> Markup {
    html! { p.empty { (message) } }
}
