//! The JSON writer.

use std::fmt::Write;

use crate::limits::check_depth;
use crate::{Error, Result, Value, View};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Compact,
    Indented,
}

pub(crate) fn text(value: &Value, style: Style) -> Result<String> {
    check_writable(value)?;
    Ok(known_text(value, style))
}

/// The text of a value that has no unknown part.
pub(crate) fn known_text(value: &Value, style: Style) -> String {
    let mut writer = Writer { out: String::new(), style };
    writer.value(value, 0);
    writer.out
}

/// Refuses what no reader would take back: too deep a value, or one with an unknown part.
pub(crate) fn check_writable(value: &Value) -> Result<()> {
    check_depth(value.depth())?;
    match value.view() {
        _ if !value.contains_unknown() => Ok(()),
        View::Sequence(items) => items.iter().enumerate().try_for_each(|(index, item)| {
            check_writable(item).map_err(|error| error.within(index))
        }),
        View::Mapping(entries) => entries.iter().try_for_each(|(key, item)| {
            check_writable(item).map_err(|error| error.within_key(key, value.is_sensitive()))
        }),
        _ => Err(Error::unknown()),
    }
}

struct Writer {
    out: String,
    style: Style,
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) {
        match value.view() {
            View::Null | View::Unknown => self.out.push_str("null"),
            View::Bool(flag) => self.out.push_str(if flag { "true" } else { "false" }),
            View::Number(number) => _ = write!(self.out, "{number}"),
            View::String(text) => self.string(text),
            View::Sequence(items) => {
                self.collection(['[', ']'], items.iter().map(|item| (None, item)), depth);
            }
            View::Mapping(entries) => {
                let entries = entries.iter().map(|(key, item)| (Some(&**key), item));
                self.collection(['{', '}'], entries, depth);
            }
        }
    }

    fn collection<'a>(
        &mut self,
        [open, close]: [char; 2],
        parts: impl ExactSizeIterator<Item = (Option<&'a str>, &'a Value)>,
        depth: usize,
    ) {
        let count = parts.len();
        self.out.push(open);
        for (nth, (key, part)) in parts.enumerate() {
            self.new_line(depth + 1);
            if let Some(key) = key {
                self.string(key);
                self.out.push_str(if self.style == Style::Indented { ": " } else { ":" });
            }
            self.value(part, depth + 1);
            if nth + 1 < count { self.out.push(',') } else { self.new_line(depth) }
        }
        self.out.push(close);
    }

    fn new_line(&mut self, depth: usize) {
        if self.style == Style::Indented {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n("  ", depth));
        }
    }

    fn string(&mut self, mut text: &str) {
        self.out.push('"');
        while let Some(at) = text.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20)) {
            self.out.push_str(&text[..at]);
            match text.as_bytes()[at] {
                short @ (b'"' | b'\\' | b'\n' | b'\r' | b'\t') => {
                    self.out.extend(char::from(short).escape_default());
                }
                control => _ = write!(self.out, "\\u{control:04x}"),
            }
            text = &text[at + 1..];
        }
        self.out.push_str(text);
        self.out.push('"');
    }
}
