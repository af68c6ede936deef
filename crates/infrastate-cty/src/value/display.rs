//! Values shown to people.

use std::fmt::{self, Write};

use super::{Value, View};
use crate::Type;
use crate::limits::MAX_DEPTH;
use crate::text::is_obeyed;

/// Text in double quotes, with whatever a terminal would obey escaped.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for character in self.0.chars() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => write!(f, "{}", character.escape_default())?,
                // The last three are not allowed in YAML, which is written with the same quoting.
                _ if is_obeyed(character)
                    || matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}') =>
                {
                    write!(f, "\\u{:04x}", u32::from(character))?;
                }
                _ => f.write_char(character)?,
            }
        }
        f.write_char('"')
    }
}

/// Writes `items` between `open` and `close`, with commas.
pub(crate) fn write_separated<T>(
    f: &mut fmt::Formatter<'_>,
    [open, close]: [&str; 2],
    items: impl Iterator<Item = T>,
    write: impl Fn(&mut fmt::Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (nth, item) in items.enumerate() {
        f.write_str(if nth == 0 { "" } else { ", " })?;
        write(f, item)?;
    }
    f.write_str(close)
}

fn show(value: &Value, with_types: bool, depth: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if value.is_sensitive() {
        return f.write_str("(sensitive)");
    }
    if depth > MAX_DEPTH {
        return f.write_str("…");
    }
    match value.view() {
        View::Null => f.write_str("null"),
        View::Unknown => f.write_str("(unknown)"),
        View::Bool(flag) => write!(f, "{flag}"),
        View::Number(number) => write!(f, "{number}"),
        View::String(text) => write!(f, "{}", Quoted(text)),
        View::Sequence(items) => write_separated(f, ["[", "]"], items.iter(), |f, item| {
            show(item, with_types, depth + 1, f)
        }),
        View::Mapping(_) => write_separated(f, ["{", "}"], value.entries(), |f, (key, item)| {
            write!(f, "{}: ", Quoted(key))?;
            show(item, with_types, depth + 1, f)
        }),
    }?;
    if !with_types || value.depth() > MAX_DEPTH {
        return Ok(());
    }
    match (value.view(), value.ty()) {
        (_, Type::Dynamic) => Ok(()),
        (View::Null | View::Unknown | View::Sequence([]) | View::Mapping([]), ty)
            if value.depth() == 0 || ty.element().is_some() =>
        {
            write!(f, " as {ty}")
        }
        (_, ty) if ty.element().is_some() => write!(f, " as {}", ty.keyword()),
        _ => Ok(()),
    }
}

/// One line like JSON, with `(sensitive)` and `(unknown)` for such parts.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(self, false, 0, f)
    }
}

/// As `Display`, with the types that the content does not tell.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(self, true, 0, f)
    }
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "Null",
            Self::Unknown => "Unknown",
            Self::Bool(_) => "Bool(..)",
            Self::Number(_) => "Number(..)",
            Self::String(_) => "String(..)",
            Self::Sequence(_) => "Sequence(..)",
            Self::Mapping(_) => "Mapping(..)",
        })
    }
}
