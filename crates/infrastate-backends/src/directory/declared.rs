//! Which backend a module's files declare.
//!
//! Without this, a checkout that has not been initialised would pass for a local one with no state.

use std::fs;
use std::path::Path;

use infrastate_cty::Value;
use infrastate_storage::Result;

use super::record::read_text;
use crate::private_fs::cannot;

/// Blocks that take the place of a backend block.
const ALTERNATIVES: [&str; 2] = ["cloud", "state_store"];

/// The type of every backend block in `directory`. Override files can make that several.
pub(super) fn backend_types(directory: &Path) -> Result<Vec<String>> {
    let mut types = Vec::new();
    for entry in fs::read_dir(directory).map_err(cannot("list", directory))? {
        let path = entry.map_err(cannot("list", directory))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.strip_suffix(".json");
        let is_module_file =
            [".tf", ".tofu"].iter().any(|end| stem.unwrap_or(&name).ends_with(end));
        if is_module_file && !name.starts_with('.') && path.is_file() {
            let text = read_text(&path)?.unwrap_or_default();
            types.extend(if stem.is_some() { in_json(&text) } else { in_native_syntax(&text) });
        }
    }
    types.sort();
    Ok(types)
}

fn in_json(text: &str) -> Vec<String> {
    /// A block is an object, or a list of them.
    fn members(block: &Value) -> impl Iterator<Item = (&str, &Value)> {
        block.as_slice().unwrap_or(std::slice::from_ref(block)).iter().flat_map(Value::entries)
    }
    let file = Value::from_json(text).unwrap_or_else(|_| Value::null());
    let settings = members(&file).filter(|(name, _)| *name == "terraform");
    let types =
        settings.flat_map(|(_, block)| members(block)).flat_map(|(name, block)| match name {
            "backend" => members(block).map(|(label, _)| label).collect(),
            name => Vec::from_iter(ALTERNATIVES.contains(&name).then_some(name)),
        });
    types.map(str::to_owned).collect()
}

/// Follows braces, past comments and strings, to the blocks directly inside `terraform`.
fn in_native_syntax(mut rest: &str) -> Vec<String> {
    let (mut types, mut words) = (Vec::new(), Vec::new());
    let (mut depth, mut is_in_settings) = (0_usize, false);
    while let Some(first) = rest.chars().next() {
        let is_word = |each: char| each.is_alphanumeric() || "_-".contains(each);
        let past = |end: &str, from: usize| rest[from..].find(end).map(|at| from + at + end.len());
        let length = match first {
            _ if first == '#' || rest.starts_with("//") => rest.find('\n'),
            _ if rest.starts_with("/*") => past("*/", 2),
            _ if rest.starts_with("<<") => heredoc_length(rest),
            '"' => string_length(rest).inspect(|length| words.push(&rest[1..length - 1])),
            _ if is_word(first) => {
                rest.find(|each| !is_word(each)).inspect(|length| words.push(&rest[..*length]))
            }
            ' ' | '\t' => Some(1),
            _ => {
                match (first, depth, words.as_slice()) {
                    ('{', 0, header) => is_in_settings = header == ["terraform"],
                    ('{', 1, ["backend", label]) if is_in_settings => types.push(label.to_string()),
                    ('{', 1, [name, ..]) if is_in_settings && ALTERNATIVES.contains(name) => {
                        types.push(name.to_string());
                    }
                    _ => {}
                }
                depth =
                    (depth + usize::from(first == '{')).saturating_sub(usize::from(first == '}'));
                words.clear();
                Some(first.len_utf8())
            }
        };
        rest = &rest[length.unwrap_or(rest.len())..];
    }
    types
}

fn heredoc_length(text: &str) -> Option<usize> {
    let mut lines = text.split_inclusive('\n');
    let opening = lines.next()?;
    let marker = opening.trim_start_matches(['<', '-']).trim();
    let mut length = opening.len();
    lines.inspect(|line| length += line.len()).find(|line| line.trim() == marker)?;
    Some(length)
}

/// The length of the quoted string that starts `text`, whose templates can hold further strings.
fn string_length(text: &str) -> Option<usize> {
    let (mut open, mut at) = (Vec::new(), 0);
    loop {
        let is_in_string = open.last() == Some(&b'"');
        at += match &text.as_bytes()[at.min(text.len())..] {
            [] => return None,
            [b'\\', ..] if is_in_string => 2,
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] if is_in_string => 3,
            [b'$' | b'%', b'{', ..] if is_in_string => {
                open.push(b'{');
                2
            }
            [each, ..] => {
                match (each, is_in_string) {
                    (b'"', true) | (b'}', false) => drop(open.pop()),
                    (b'"' | b'{', false) => open.push(*each),
                    _ => {}
                }
                1
            }
        };
        if open.is_empty() {
            return Some(at);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_a_block_directly_inside_terraform_counts() {
        let decoys = r#"
            # terraform { backend "a" {} }
            /* terraform { backend "b" {} } */
            locals { text = "${format("}%s", "{")} $${ \" {" }
            resource "x" "terraform" { backend "c" {}
              script = <<-EOT
                } terraform { backend "d" {
              EOT
            }
            terraform { required_providers { cloud = { source = "e" } } }
        "#;
        assert_eq!(in_native_syntax(decoys), [""; 0]);
        for (block, expected) in
            [("backend \"s3\"", "s3"), ("backend pg", "pg"), ("cloud", "cloud")]
        {
            let text = format!("{decoys}terraform {{\r\n {block} /* c */ {{}}\r\n}}");
            assert_eq!(in_native_syntax(&text), [expected]);
        }
        assert_eq!(in_json(r#"{"terraform": [{"backend": {"gcs": {}}}]}"#), ["gcs"]);
        assert_eq!(in_json(r#"{"locals": {"backend": {"gcs": {}}}}"#), [""; 0]);
    }

    proptest! {
        #![proptest_config(infrastate_test_support::seeded(500))]

        #[test]
        fn text_without_the_keyword_declares_nothing(text in r#"(["{}$%\\<#/*\n é-]|backend|cloud){0,24}"#) {
            prop_assert!(in_native_syntax(&text).is_empty());
        }
    }
}
