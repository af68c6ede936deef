//! The order of a set's elements, which is the one tofu prints.

use std::fmt::Write;

use super::{Quoted, Value, View};
use crate::{Number, Type};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Bool(bool),
    Number(Number),
    String(String),
    /// The outline, then the exact text, since an outline drops digits.
    Collection(String, String),
    Unknown,
    Null,
}

/// `items` unmarked, in order and without repeats. Values with unknown parts may yet differ.
pub(super) fn arranged(items: &[Value]) -> Vec<Value> {
    let mut ranked: Vec<_> =
        items.iter().map(Value::revealed).map(|item| (rank(&item), item)).collect();
    ranked.sort_by(|left, right| left.0.cmp(&right.0));
    ranked.dedup_by(|left, right| left.1 == right.1 && !left.1.contains_unknown());
    ranked.into_iter().map(|(_, item)| item).collect()
}

fn rank(value: &Value) -> Rank {
    match value.view() {
        View::Null => Rank::Null,
        View::Unknown => Rank::Unknown,
        View::Bool(flag) => Rank::Bool(flag),
        View::Number(number) => Rank::Number(number.clone()),
        View::String(text) => Rank::String(text.to_owned()),
        View::Sequence(_) | View::Mapping(_) => {
            let mut text = String::new();
            // Writing to a string cannot fail.
            let _ = outline(value, &mut text);
            Rank::Collection(text, value.to_string())
        }
    }
}

/// The text by whose bytes go-cty orders collections.
fn outline(value: &Value, out: &mut String) -> std::fmt::Result {
    let is_map = matches!(value.ty(), Type::Map(_));
    let (open, close) = match value.view() {
        View::Null => return out.write_char('~'),
        View::Unknown => return out.write_char('?'),
        View::Bool(flag) => return out.write_char(if flag { 'T' } else { 'F' }),
        View::Number(number) => return outline_number(number, out),
        View::String(text) => return write!(out, "{}", Quoted(text)),
        _ if is_map => ('{', '}'),
        _ if value.ty().element().is_some() => ('[', ']'),
        _ => ('<', '>'),
    };
    out.push(open);
    let items = value.as_slice().unwrap_or_default().iter().map(|item| ("", item));
    for (key, item) in items.chain(value.entries()) {
        if is_map {
            write!(out, "{}:", Quoted(key))?;
        }
        outline(item, out)?;
        out.push(';');
    }
    out.write_char(close)
}

/// Ten significant digits, with an exponent for very small and very large numbers.
fn outline_number(number: &Number, out: &mut String) -> std::fmt::Result {
    let rounded = format!("{:.9e}", number.to_f64_lossy());
    match rounded.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((_, Ok(-4..10))) => write!(out, "{}", rounded.parse::<f64>().unwrap_or_default()),
        Some((digits, Ok(exponent))) => {
            write!(out, "{}e{exponent:+03}", digits.trim_end_matches('0').trim_end_matches('.'))
        }
        _ => out.write_str(&rounded),
    }
}
