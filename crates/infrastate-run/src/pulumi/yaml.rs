//! YAML that Pulumi reads as it was meant.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use infrastate_cty::document::Document;
use infrastate_cty::{Path, Value, View};

#[derive(Clone)]
pub(super) enum Node {
    /// It is written with no quotes.
    Plain(String),
    Text(String),
    /// It is never written. Replace it with its ciphertext first.
    Secret(String),
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

impl Node {
    /// A user's `document`, with each unquoted scalar as it stands in `source`.
    pub(super) fn of(document: &Document, source: &str) -> Self {
        Self::at(document, &source.lines().collect::<Vec<_>>(), &Path::new(), document.value())
    }

    fn at(document: &Document, lines: &[&str], path: &Path, value: &Value) -> Self {
        let part = |path: Path, value: &Value| Self::at(document, lines, &path, value);
        let spelled = |text: String| Self::Plain(document.spelling(path).map_or(text, Into::into));
        match value.view() {
            View::Bool(flag) => spelled(flag.to_string()),
            View::Number(number) => spelled(number.to_string()),
            View::String(text) => {
                let line = lines.get(document.position(path).line.saturating_sub(1));
                match line.is_some_and(|line| is_bare_figure(text, line)) {
                    true => Self::Plain(text.to_owned()),
                    false => Self::Text(text.to_owned()),
                }
            }
            View::Sequence(items) => Self::List(
                items.iter().enumerate().map(|(nth, item)| part(path.join(nth), item)).collect(),
            ),
            View::Mapping(_) => Self::Map(
                value.entries().map(|(key, it)| (key.into(), part(path.join(key), it))).collect(),
            ),
            _ => Self::Plain("null".into()),
        }
    }

    pub(super) fn secure(ciphertext: String) -> Self {
        Self::Map([("secure".into(), Self::Text(ciphertext))].into())
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        if let Self::Plain(text) | Self::Text(text) = self { Some(text) } else { None }
    }

    /// Each [`Secret`](Self::Secret) in it.
    pub(super) fn secrets(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Secret(_) => vec![self],
            Self::List(items) => items.iter_mut().flat_map(Self::secrets).collect(),
            Self::Map(entries) => entries.values_mut().flat_map(Self::secrets).collect(),
            _ => Vec::new(),
        }
    }
}

/// Whether `text` has no quotes in `line`, and is like `1_000` or a date, which is not text to Pulumi.
fn is_bare_figure(text: &str, line: &str) -> bool {
    let is_fit = |byte: u8| byte.is_ascii_alphanumeric() || b" +-.:_".contains(&byte);
    text.trim_start_matches(['+', '-']).starts_with(|first: char| first.is_ascii_digit())
        && text.bytes().all(is_fit)
        && line.rfind(text).is_some_and(|at| !line[..at].ends_with(['"', '\'']))
        && Value::from_yaml(text).is_ok_and(|read| read.as_str() == Some(text))
}

impl fmt::Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |nth| if nth == 0 { "" } else { ", " };
        match self {
            Self::Plain(text) => out.write_str(text),
            Self::Text(text) => quote(text, out),
            Self::Secret(_) => out.write_str("null"),
            Self::List(items) => {
                out.write_char('[')?;
                for (nth, item) in items.iter().enumerate() {
                    write!(out, "{}{item}", comma(nth))?;
                }
                out.write_char(']')
            }
            Self::Map(entries) => {
                out.write_char('{')?;
                for (nth, (key, value)) in entries.iter().enumerate() {
                    out.write_str(comma(nth))?;
                    quote(key, out)?;
                    write!(out, ": {value}")?;
                }
                out.write_char('}')
            }
        }
    }
}

/// Pulumi's reader refuses some characters, and takes others for the end of a line.
fn quote(text: &str, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    out.write_char('"')?;
    for character in text.chars() {
        match character {
            '"' | '\\' => write!(out, "\\{character}")?,
            ' '..='~' => out.write_char(character)?,
            _ => write!(out, "\\U{:08x}", u32::from(character))?,
        }
    }
    out.write_char('"')
}

#[cfg(test)]
mod tests {
    use infrastate_cty::document::{Dialect, read_documents};
    use proptest::prelude::*;

    use super::*;

    fn rewritten(source: &str) -> String {
        Node::of(&read_documents(source.as_bytes(), Dialect::Core).unwrap()[0], source).to_string()
    }

    #[test]
    fn a_scalar_keeps_its_quotes_or_their_absence() {
        let source = "a: &x [007, '007', 2.10, True, 1_000]\nb: *x\nc: 2024-01-02\nd: ~";
        assert_eq!(
            rewritten(source),
            r#"{"a": [007, "007", 2.10, True, 1_000], "b": [007, "007", 2.10, True, 1_000], "c": 2024-01-02, "d": null}"#
        );
        assert_eq!(rewritten("a: '2024-01-02'\nb: |-\n  12"), r#"{"a": "2024-01-02", "b": "12"}"#);
    }

    proptest! {
        #![proptest_config(infrastate_test_support::seeded(256))]

        #[test]
        fn any_text_comes_back(text in prop::collection::vec(any::<char>(), 0..20)) {
            let text = String::from_iter(text);
            let written = Node::List(vec![Node::Text(text.clone())]).to_string();
            prop_assert!(written.is_ascii());
            prop_assert_eq!(Value::from_yaml(written)?, Value::tuple([text]));
        }
    }
}
