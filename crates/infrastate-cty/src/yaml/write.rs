//! The YAML writer, in the block style that kubectl prints.

use std::fmt::Write;

use crate::json::write::check_writable;
use crate::text::is_obeyed;
use crate::value::{Entry, Quoted};
use crate::{Result, Value, View};

/// Readers look at most 1,024 characters ahead for the `:` that ends a key.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// Words that YAML 1.1 or 1.2 reads as a bool or null, in some mix of cases.
const RESERVED: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// One document, with no `---`, that ends in a line break.
pub(crate) fn text(value: &Value) -> Result<String> {
    check_writable(value)?;
    let mut out = String::new();
    node(value, 0, &mut out);
    Ok(out)
}

/// Writes `value` from the end of `out`, with its further lines at `indent`.
fn node(value: &Value, indent: usize, out: &mut String) {
    match value.view() {
        View::Sequence(items @ [_, ..]) => {
            for (nth, item) in items.iter().enumerate() {
                pad(if nth == 0 { 0 } else { indent }, out);
                out.push_str("- ");
                node(item, indent + 2, out);
            }
        }
        View::Mapping(entries @ [_, ..]) => {
            for (nth, each) in entries.iter().enumerate() {
                pad(if nth == 0 { 0 } else { indent }, out);
                entry(each, indent, out);
            }
        }
        View::String(text) if indent > 0 && fits_block(text) => block(text, indent, out),
        View::String(text) => _ = writeln!(out, "{}", inline(text)),
        _ => _ = writeln!(out, "{}", value.revealed()),
    }
}

fn entry((key, value): &Entry, indent: usize, out: &mut String) {
    let key = inline(key);
    if key.len() > LONGEST_SIMPLE_KEY {
        _ = write!(out, "? {key}\n{:indent$}:", "");
    } else {
        _ = write!(out, "{key}:");
    }
    let own_line = match value.view() {
        View::Sequence([_, ..]) => Some(indent),
        View::Mapping([_, ..]) => Some(indent + 2),
        _ => None,
    };
    out.push(if own_line.is_some() { '\n' } else { ' ' });
    pad(own_line.unwrap_or(0), out);
    node(value, own_line.unwrap_or(indent + 2), out);
}

fn pad(width: usize, out: &mut String) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn inline(text: &str) -> String {
    if fits_plain(text) { text.to_owned() } else { Quoted(text).to_string() }
}

/// Whether every reader takes `text` as this string without quotes. In doubt, it is quoted.
fn fits_plain(text: &str) -> bool {
    let is_tame = |each: char| each.is_alphanumeric() || " _-./:@+=,()".contains(each);
    (text.starts_with(|first: char| first.is_alphabetic() || first == '/') || is_quantity(text))
        && text.chars().all(is_tame)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether `text` is like `10Gi` or `30s`: it starts with a digit, but is no number or date.
fn is_quantity(text: &str) -> bool {
    let unit = text.trim_start_matches(|digit: char| digit.is_ascii_digit());
    unit.len() < text.len() && matches!(unit, "Ki" | "Mi" | "Gi" | "Ti" | "ms" | "s" | "m" | "h")
}

/// Whether a literal block keeps `text` exactly, with no indentation or keep indicator.
fn fits_block(text: &str) -> bool {
    let is_visible =
        |each: char| !is_obeyed(each) && !matches!(each, '\u{feff}' | '\u{fffe}'..='\u{ffff}');
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with(' ') && line.chars().all(is_visible))
}

fn block(text: &str, indent: usize, out: &mut String) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        pad(if line.is_empty() { 0 } else { indent }, out);
        out.push_str(line);
        out.push('\n');
    }
}
