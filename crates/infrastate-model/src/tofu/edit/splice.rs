//! Changing a few members of a JSON object, and keeping the text of the rest.

use std::ops::Range;

use bytes::Bytes;

use crate::json::{Members, Raw, Scanner};
use crate::{Error, Result};

/// Members that tofu writes before all others.
const LEADING: [&str; 2] = ["module", "index_key"];

/// A member's name and its new JSON, or `None` to remove it.
pub(super) type Changes<'a> = &'a [(&'a str, Option<&'a str>)];

pub(super) fn as_text(bytes: &[u8]) -> &str {
    // Every slice was a `str` before it became bytes.
    str::from_utf8(bytes).unwrap_or_default()
}

pub(super) fn members(object: &str) -> Result<Members<'_>> {
    Scanner::read(object, object, Scanner::members)
}

pub(super) fn elements(array: &str) -> Result<Vec<&str>> {
    let mut all = Vec::new();
    Scanner::read(array, array, |scanner| {
        scanner.array("an array", |scanner| scanner.value().map(|each| all.push(Raw::get(each))))
    })?;
    Ok(all)
}

/// Where `part`, a slice of `whole`, lies in it.
pub(super) fn range(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

fn leading_space(text: &str) -> &str {
    &text[..text.len() - text.trim_start().len()]
}

/// `object` with `changes` made, and laid out as it was.
pub(super) fn rewrite(object: &str, changes: Changes<'_>) -> Result<String> {
    let old = members(object)?;
    let inside = leading_space(object).len() + 1;
    let indent = leading_space(&object[inside..]);
    let mut out = String::with_capacity(object.len() + 64);
    out.push_str(&object[..inside]);
    let mut push = |label: &[&str], json: &str| {
        out.extend([if out.len() > inside { "," } else { "" }, indent]);
        out.extend(label.iter().copied().chain([json]));
    };
    let colon = if indent.is_empty() { "\":" } else { "\": " };
    let added = |is_leading| {
        let new = changes.iter().filter(|(name, _)| !old.has(name));
        let here = new.filter(move |(name, _)| LEADING.contains(name) == is_leading);
        here.filter_map(|(name, json)| Some((["\"", name, colon], (*json)?)))
    };

    added(true).for_each(|(label, json)| push(&label, json));
    let mut end = inside;
    for (name, value) in &old.0 {
        let place = range(object, value.get());
        let label = object[end..place.start].trim_start_matches([',', ' ', '\t', '\r', '\n']);
        let change = changes.iter().find(|(changed, _)| **changed == **name);
        if let Some(json) = change.map_or(Some(value.get()), |(_, json)| *json) {
            push(&[label], json);
        }
        end = place.end;
    }
    added(false).for_each(|(label, json)| push(&label, json));
    Ok(out + &object[end..])
}

/// An array of `items`, laid out like the array `model`.
pub(super) fn array_like(model: &str, items: &[impl AsRef<str>]) -> String {
    let inside = model.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let inside = inside.filter(|_| !items.is_empty()).unwrap_or_default();
    let (indent, closing) = (leading_space(inside), &inside[inside.trim_end().len()..]);
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    format!("[{indent}{}{closing}]", items.join(&format!(",{indent}")))
}

/// The text of an object around the elements of one of its arrays.
#[derive(Clone, PartialEq)]
pub(super) struct Frame {
    before: Bytes,
    after: Bytes,
}

impl Frame {
    /// The frame in `object` of the elements from `first` to `last`. All are slices of `source`.
    pub(super) fn around(source: &Bytes, object: &str, first: &str, last: &str) -> Self {
        let share = |text: &str| source.slice_ref(text.as_bytes());
        Self {
            before: share(&object[..range(object, first).start]),
            after: share(&object[range(object, last).end..]),
        }
    }

    /// The frame of the member `array` in `object`, where that array holds a lone `0`.
    pub(super) fn of_shell(object: String, array: &str) -> Result<Self> {
        let found = members(&object)?.get(array).and_then(|it| Some((it, it.find('0')?)));
        let (elements, at) = found.ok_or_else(|| Error::invalid(format!("`{array}` is lost")))?;
        let at = range(&object, elements).start + at;
        let object = Bytes::from(object);
        Ok(Self { before: object.slice(..at), after: object.slice(at + 1..) })
    }

    /// The object, with a lone `0` in place of the elements.
    pub(super) fn shell(&self) -> String {
        [as_text(&self.before), "0", as_text(&self.after)].concat()
    }

    pub(super) fn rewrite(&self, array: &str, changes: Changes<'_>) -> Result<Self> {
        Self::of_shell(rewrite(&self.shell(), changes)?, array)
    }

    /// Appends the object to `out`. `write` appends one of `items`, of which there is at least one.
    pub(super) fn write<T>(
        &self,
        out: &mut Vec<u8>,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Vec<u8>, T) -> Result<()>,
    ) -> Result<()> {
        let indent = &self.before[self.before.trim_ascii_end().len()..];
        out.extend_from_slice(&self.before);
        for (at, item) in items.into_iter().enumerate() {
            if at > 0 {
                out.push(b',');
                out.extend_from_slice(indent);
            }
            write(out, item)?;
        }
        out.extend_from_slice(&self.after);
        Ok(())
    }
}
