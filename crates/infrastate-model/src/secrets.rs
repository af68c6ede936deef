//! Finding the secrets that carry no mark.
//!
//! Marks in a state are incomplete: providers copy a marked value to an unmarked attribute, old
//! states have no marks, and neither has Kusion.

use std::collections::{BTreeSet, HashSet};

use aho_corasick::AhoCorasick;
use infrastate_cty::{Value, View};

use crate::value::key_of;
use crate::{Error, Result};

/// A shorter secret equals too many other values to be hidden outside its own resource.
const SHORTEST_EVERYWHERE: usize = 4;
/// A shorter secret occurs inside too many other strings.
const SHORTEST_INSIDE: usize = 6;
/// The start of a long secret is enough to know it by, and keeps the automaton small.
const LONGEST_PATTERN: usize = 128;

/// A string under a name that ends so is a secret, whatever its case and punctuation.
const SECRET_NAMES: [&str; 8] =
    ["accesskey", "apikey", "passphrase", "password", "privatekey", "secret", "secretkey", "token"];

/// The text of every sensitive string, number and bool seen so far.
#[derive(Default)]
pub(crate) struct SecretTexts(HashSet<String>);

impl SecretTexts {
    pub(crate) fn collect(&mut self, value: &Value) {
        self.0.extend(value.sensitive_scalars().filter_map(leaf_text).filter(|it| !it.is_empty()));
    }

    pub(crate) fn into_secrets(mut self) -> Result<Secrets> {
        self.0
            .retain(|text| text.len() >= SHORTEST_EVERYWHERE && text != "true" && text != "false");
        let long = self.0.iter().filter(|text| text.len() >= SHORTEST_INSIDE);
        let patterns: BTreeSet<_> =
            long.map(|text| &text.as_bytes()[..text.len().min(LONGEST_PATTERN)]).collect();
        let inside =
            AhoCorasick::new(patterns).map_err(|_| Error::invalid("too many secrets to hide"))?;
        Ok(Secrets { whole: self, inside })
    }
}

/// What is secret throughout a document.
pub(crate) struct Secrets {
    whole: SecretTexts,
    inside: AhoCorasick,
}

impl Secrets {
    /// A name from a schema, such as `default_tags`, does not give away a secret that is a word.
    fn is_secret_key(&self, key: &str) -> bool {
        let could_be_schema = key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        self.inside.is_match(key)
            && (!could_be_schema || (self.whole.0.contains(key) && !is_secret_name(key)))
    }

    /// `value` with a mark on each copy of a secret, and of anything in `nearby`, however short.
    pub(crate) fn mark_copies(&self, value: &Value, nearby: &SecretTexts) -> Value {
        let is_secret = |text: &str| self.whole.0.contains(text) || self.inside.is_match(text);
        match leaf_text(value) {
            _ if value.is_sensitive() => value.clone(),
            Some(text) => value.clone().sensitive_if(is_secret(&text) || nearby.0.contains(&text)),
            None => {
                // A key is shown with the path to its value, so a secret key hides its whole map.
                let has_secret_key = value.entries().any(|(key, _)| self.is_secret_key(key));
                value.rebuild(|_, part| self.mark_copies(part, nearby)).sensitive_if(has_secret_key)
            }
        }
    }
}

/// `value` with a sensitive mark on each part that looks like a secret.
///
/// That is a string whose key ends in a word such as `password`, `token` or `api_key`, and the data
/// of a Kubernetes Secret. Use it before you show a value that comes without marks.
///
/// ```
/// let login = infrastate_cty::Value::object([("db_password", "k1"), ("user", "ann")]);
/// let shown = infrastate_model::mark_by_name(&login).to_string();
/// assert_eq!(shown, r#"{"db_password": (sensitive), "user": "ann"}"#);
/// ```
pub fn mark_by_name(value: &Value) -> Value {
    let is_kubernetes_secret = value.get("kind").and_then(Value::as_str) == Some("Secret");
    value.rebuild(|step, part| {
        let name = key_of(&step).unwrap_or_default();
        let is_secret = part.as_str().is_some_and(|text| !text.is_empty()) && is_secret_name(name);
        let is_data = is_kubernetes_secret && matches!(name, "data" | "stringData");
        if is_secret || is_data { part.clone().sensitive() } else { mark_by_name(part) }
    })
}

/// Whether [`mark_by_name`] could find anything in this JSON, which is much cheaper to tell.
pub(crate) fn may_have_secret_name(json: &str) -> bool {
    // The piece before each quote is a key wherever it matters.
    json.split('"').any(is_secret_name)
}

fn is_secret_name(name: &str) -> bool {
    SECRET_NAMES.iter().any(|ending| {
        let mut letters = name.bytes().rev().filter(u8::is_ascii_alphanumeric);
        ending
            .bytes()
            .rev()
            .all(|letter| letters.next().is_some_and(|found| found.eq_ignore_ascii_case(&letter)))
    })
}

pub(crate) fn leaf_text(value: &Value) -> Option<String> {
    match value.view() {
        View::String(text) => Some(text.to_owned()),
        View::Number(number) => Some(number.to_string()),
        View::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}
