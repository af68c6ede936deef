//! Finding the secrets that carry no mark.
//!
//! Marks in a state are incomplete: providers copy a marked value to an unmarked attribute, old
//! states have no marks, and neither has Kusion.

use std::collections::{BTreeSet, HashMap, HashSet};

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use infrastate_cty::{Value, View};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::value::{key_of, parts};
use crate::{Error, Result, json};

/// A shorter secret equals too many other values to be hidden outside its own resource.
const SHORTEST_EVERYWHERE: usize = 4;
/// A shorter secret occurs inside too many other strings.
const SHORTEST_INSIDE: usize = 6;
/// The start of a long secret is enough to know it by, and keeps the automaton small.
const LONGEST_PATTERN: usize = 128;

/// What tofu's `urlencode` escapes. It writes a space as `+`.
const URL_ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b' ');

/// A string under a name that ends so is a secret, whatever its case and punctuation.
const SECRET_NAMES: [&str; 8] =
    ["accesskey", "apikey", "passphrase", "password", "privatekey", "secret", "secretkey", "token"];

/// The text of every sensitive string, number and bool seen so far.
#[derive(Default)]
pub(crate) struct SecretTexts {
    scalars: HashSet<String>,
    /// The JSON of each sensitive map whose keys may be secret, by the first such key.
    maps: HashMap<String, HashSet<String>>,
}

impl SecretTexts {
    pub(crate) fn collect(&mut self, value: &Value) {
        let texts = value.sensitive_scalars().filter_map(leaf_text);
        self.scalars.extend(texts.filter(|it| !it.is_empty()));
        self.collect_maps(value, false);
    }

    fn collect_maps(&mut self, value: &Value, is_within_mark: bool) {
        let is_hidden = is_within_mark || value.is_sensitive();
        if is_hidden
            && let Some(key) = first_chosen_key(value)
            && let Ok(json) = value.to_json()
        {
            self.maps.entry(key.to_owned()).or_default().insert(json);
        }
        if is_hidden || value.contains_sensitive() {
            parts(value).for_each(|(_, part)| self.collect_maps(part, is_hidden));
        }
    }

    fn has_map(&self, value: &Value) -> bool {
        let alike = first_chosen_key(value).and_then(|key| self.maps.get(key));
        alike.is_some_and(|alike| value.to_json().is_ok_and(|json| alike.contains(&json)))
    }

    pub(crate) fn into_secrets(mut self) -> Result<Secrets> {
        self.scalars
            .retain(|text| text.len() >= SHORTEST_EVERYWHERE && text != "true" && text != "false");
        let long = self.scalars.iter().filter(|text| text.len() >= SHORTEST_INSIDE);
        let patterns: BTreeSet<Vec<u8>> = (long.flat_map(|text| spellings(text)))
            .map(|text| text.bytes().take(LONGEST_PATTERN).collect())
            .collect();
        let inside =
            AhoCorasick::new(patterns).map_err(|_| Error::invalid("too many secrets to hide"))?;
        Ok(Secrets { whole: self, inside })
    }
}

/// `text` as it is, and as `base64encode`, `urlencode` and JSON encoders write it.
fn spellings(text: &str) -> [String; 5] {
    let quoted = serde_json::Value::from(text).to_string();
    let unquoted = |quoted: &str| quoted[1..quoted.len() - 1].to_owned();
    [
        text.to_owned(),
        BASE64_STANDARD.encode(text),
        utf8_percent_encode(text, URL_ESCAPED).to_string().replace(' ', "+"),
        unquoted(&quoted),
        unquoted(&json::like_go(&quoted)),
    ]
}

/// Whether `key` looks like a name from a schema, such as `default_tags`, and not like data.
pub(crate) fn could_be_schema(key: &str) -> bool {
    key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

fn first_chosen_key(value: &Value) -> Option<&str> {
    value.entries().map(|(key, _)| key).find(|key| !could_be_schema(key))
}

/// What is secret throughout a document.
pub(crate) struct Secrets {
    whole: SecretTexts,
    inside: AhoCorasick,
}

impl Secrets {
    /// A name from a schema does not give away a secret that is a word.
    fn is_secret_key(&self, key: &str) -> bool {
        self.inside.is_match(key)
            && (!could_be_schema(key) || (self.whole.scalars.contains(key) && !is_secret_name(key)))
    }

    /// `value` with a mark on each copy of a secret, and of anything in `nearby`, however short.
    pub(crate) fn mark_copies(&self, value: &Value, nearby: &SecretTexts) -> Value {
        let is_secret =
            |text: &str| self.whole.scalars.contains(text) || self.inside.is_match(text);
        match leaf_text(value) {
            _ if value.is_sensitive() => value.clone(),
            Some(text) => {
                value.clone().sensitive_if(is_secret(&text) || nearby.scalars.contains(&text))
            }
            None => {
                // A key is shown with the path to its value, so a secret key hides its whole map.
                let has_secret_key = self.whole.has_map(value)
                    || value.entries().any(|(key, _)| self.is_secret_key(key));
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
