//! Errors that say where in a JSON text the fault is, and quote none of its values.

use infrastate_cty::text::position_at;
use infrastate_cty::{Path, Step};
use serde::Deserialize;
use serde_json::error::Category;

use crate::value::key_of;
use crate::{Error, ErrorKind, Result};

/// Deeper steps than these would say more than a reader needs.
const LONGEST_PATH: usize = 8;

/// Reads a whole document.
pub(crate) fn parse<'a, T: Deserialize<'a>>(document: &'a str) -> Result<T> {
    parse_part(document, document)
}

/// Reads `part`, a slice of `document`, and places any fault within the document.
pub(crate) fn parse_part<'a, T: Deserialize<'a>>(document: &str, part: &'a str) -> Result<T> {
    serde_json::from_str(part).map_err(|error| {
        let lines_before = part.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let (error, offset) = match error.classify() {
            Category::Eof => (Error::new(ErrorKind::CutOff, "the JSON is cut off"), part.len()),
            // A fault found at a closing brace is one of the whole object, not of its last member.
            Category::Data => {
                let is_closing = part.as_bytes().get(offset) == Some(&b'}');
                (Error::invalid(without_value(&error)), offset + usize::from(is_closing))
            }
            Category::Syntax | Category::Io => (syntax_error(&error, part, offset), offset),
        };
        locate(error, document, &part[part.floor_char_boundary(offset)..])
    })
}

fn reason(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(message.as_str(), |(reason, _)| reason).to_owned()
}

fn syntax_error(error: &serde_json::Error, json: &str, offset: usize) -> Error {
    let (before, rest) = json.split_at_checked(offset).unwrap_or_default();
    match reason(error).as_str() {
        // serde_json names this slip only in the parts that it builds.
        "expected value" | "key must be a string"
            if before.trim_end().ends_with(',') && rest.starts_with(['}', ']']) =>
        {
            Error::new(ErrorKind::Syntax, "the JSON is damaged (trailing comma)")
        }
        "trailing characters" => Error::new(ErrorKind::Syntax, "text follows the end of the JSON"),
        reason => Error::new(ErrorKind::Syntax, format_args!("the JSON is damaged ({reason})")),
    }
}

/// serde quotes what it found, which may be a secret. Only what it expected is kept.
fn without_value(error: &serde_json::Error) -> String {
    let reason = reason(error);
    let Some((_, expected)) = reason.rsplit_once(", expected ") else { return reason };
    let expected = match expected {
        "u64" => "a whole number that is not negative",
        "i64" => "a whole number",
        "a sequence" => "an array",
        "a map" => "an object",
        other if other.starts_with("struct ") => "an object",
        other => other,
    };
    format!("expected {expected}")
}

/// `error`, placed at the start of `part`, which is a slice of `document`.
pub(crate) fn locate(error: Error, document: &str, part: &str) -> Error {
    let offset = part.as_ptr().addr().wrapping_sub(document.as_ptr().addr());
    let Some(before) = document.get(..offset) else { return error };
    let error = error.at(Some(position_at(document, offset)));
    let (path, resource) = trail(before);
    match resource {
        Some(resource) => error.in_field(path).about(resource),
        None => error.in_field(path),
    }
}

/// The path at which `json` ends, and the name of the tofu resource there, if any.
fn trail(json: &str) -> (Path, Option<String>) {
    let decoded = |token: &str| serde_json::from_str::<String>(token).ok();
    // An object's level is `None` until its next key has been read.
    let mut levels: Vec<Option<Step>> = Vec::new();
    let mut too_deep = 0_usize;
    let (mut kind, mut name) = (None, None);
    for token in tokens(json) {
        let depth = levels.len();
        match (token, levels.last_mut()) {
            ("{" | "[", _) if depth == LONGEST_PATH => too_deep += 1,
            ("}" | "]", _) if too_deep > 0 => too_deep -= 1,
            _ if too_deep > 0 => {}
            ("{", _) => levels.push(None),
            ("[", _) => levels.push(Some(Step::Index(0))),
            ("}" | "]", _) => drop(levels.pop()),
            (",", Some(Some(Step::Index(index)))) => *index += 1,
            (",", Some(level)) => *level = None,
            (_, Some(level @ None)) => *level = decoded(token).map(Step::Key),
            (_, Some(Some(Step::Key(key)))) if depth == 3 && key == "type" => kind = decoded(token),
            (_, Some(Some(Step::Key(key)))) if depth == 3 && key == "name" => name = decoded(token),
            _ => {}
        }
        if levels.len() < 3 {
            (kind, name) = (None, None);
        }
    }
    let mut steps: Vec<Step> = levels.into_iter().map_while(|level| level).collect();
    // Keys inside a value may be secret themselves.
    let content = steps.iter().enumerate().find_map(|(at, step)| match key_of(step)? {
        "attributes" | "extensions" | "before" | "after" | "values" => Some(at + 2),
        "value" => Some(at + 1),
        _ => None,
    });
    steps.truncate(content.unwrap_or(LONGEST_PATH));
    (steps.into_iter().collect(), kind.zip(name).map(|(kind, name)| format!("{kind}.{name}")))
}

/// The punctuation, strings and bare words of `json`. It checks nothing.
pub(crate) fn tokens(json: &str) -> impl Iterator<Item = &str> {
    let bytes = json.as_bytes();
    let is_punctuation = |byte: &u8| b"{}[],:".contains(byte);
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(|byte| !byte.is_ascii_whitespace())?;
        let rest = &bytes[start + 1..];
        let length = if is_punctuation(&bytes[start]) {
            Some(0)
        } else if bytes[start] == b'"' {
            let mut escaped = false;
            let closing = rest.iter().position(|byte| {
                let closes = *byte == b'"' && !escaped;
                escaped = *byte == b'\\' && !escaped;
                closes
            });
            closing.map(|at| at + 1)
        } else {
            rest.iter().position(|byte| is_punctuation(byte) || byte.is_ascii_whitespace())
        };
        end = start + 1 + length.unwrap_or(rest.len());
        Some(&json[start..end])
    })
}
