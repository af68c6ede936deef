//! Keeping secrets out of what the cluster says, which repeats what it was sent.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use infrastate_cty::Value;
use infrastate_run::{Error, Request, Result, Secrets};
use serde_json::Value as Json;

use super::manifest::{Address, SECRET_FIELDS, is_copy_of_content, with_secret_marks};
use crate::api::{items, text, unset};

pub(super) const WITHHELD: &str = "the reason is withheld, since it may quote a sensitive value";

/// Servers cut long values short, so this many bytes of a secret are hidden wherever they stand.
const FRAGMENT: usize = 8;

/// The sensitive texts of one run.
pub(super) struct Redactor {
    secrets: Secrets,
    texts: Mutex<BTreeSet<String>>,
}

impl Redactor {
    pub(super) fn new(request: &Request) -> Self {
        let redactor =
            Self { secrets: request.reporter().secrets().clone(), texts: Mutex::default() };
        request
            .variables()
            .values()
            .chain([request.config()])
            .for_each(|value| redactor.add(value));
        redactor
    }

    pub(super) fn add(&self, value: &Value) {
        let texts = value.sensitive_scalars().filter_map(Value::as_str);
        self.texts().extend(texts.filter(|text| !text.is_empty()).map(Into::into));
    }

    /// Adds the secrets of a recorded manifest, which can linger in a name or a status. A Secret's
    /// content is marked whatever it is, and hiding its user name everywhere would help nobody.
    pub(super) fn add_recorded(&self, manifest: &Value) {
        if !Address::of(manifest).is("", "Secret") {
            return self.add(manifest);
        }
        for (field, part) in manifest.get("metadata").into_iter().flat_map(Value::entries) {
            match field {
                "annotations" => part
                    .entries()
                    .filter(|(key, value)| !is_copy_of_content(key, value))
                    .for_each(|(_, value)| self.add(value)),
                _ => self.add(part),
            }
        }
    }

    /// `text` without secrets, whole or in part, in any case.
    pub(super) fn hide(&self, text: &str) -> String {
        let text = self.secrets.scrub(text);
        let lower: Vec<_> = self.texts().iter().map(|each| each.to_ascii_lowercase()).collect();
        let fragments: HashSet<_> =
            lower.iter().flat_map(|each| each.as_bytes().windows(FRAGMENT)).collect();
        let mut is_hidden = vec![false; text.len()];
        for (at, window) in text.to_ascii_lowercase().as_bytes().windows(FRAGMENT).enumerate() {
            if fragments.contains(window) {
                is_hidden[at..at + FRAGMENT].fill(true);
            }
        }
        let (mut shown, mut was_hidden) = (String::new(), false);
        for (at, character) in text.char_indices() {
            match (is_hidden[at], was_hidden) {
                (false, _) => shown.push(character),
                (true, false) => shown.push_str("(sensitive)"),
                (true, true) => {}
            }
            was_hidden = is_hidden[at];
        }
        shown
    }

    pub(super) fn hide_in_error(&self, error: Error) -> Error {
        let (text, is_ours) = (error.to_string(), error.holder().is_none());
        if is_ours { Error::new(error.kind(), self.hide(&text)) } else { error }
    }

    /// `live` as a value, with the marks of its `manifest` and one wherever a secret has been copied.
    pub(super) fn marked(&self, live: &Json, manifest: &Value) -> Result<Value> {
        let mut live = live.clone();
        unset(&mut live, "/metadata", "managedFields");
        let value = with_secret_marks(self.with_marks(&Value::try_from(&live)?));
        Ok(manifest.sensitive_paths().iter().fold(value, |value, path| value.sensitive_at(path)))
    }

    fn with_marks(&self, value: &Value) -> Value {
        if let Some(items) = value.as_slice() {
            return Value::tuple(items.iter().map(|item| self.with_marks(item)));
        }
        if value.as_entries().is_some() {
            return Value::object(value.entries().map(|(key, item)| (key, self.with_marks(item))));
        }
        let text = value.as_str().unwrap_or_default();
        // A very short secret is in many texts by chance.
        let holds = |secret: &String| text == secret || (secret.len() > 3 && text.contains(secret));
        value.clone().sensitive_if(self.texts().iter().any(holds))
    }

    fn texts(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.texts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Why the server refused `manifest`, without what it said about sensitive fields. It may have
/// decoded or reformatted those, which no scrubbing would find.
pub(super) fn refusal_reason(status: &Json, manifest: &Value) -> String {
    let causes = items(status, "/details/causes");
    if !manifest.contains_sensitive() {
        return text(status, "/message").to_owned();
    }
    if causes.is_empty() || status["reason"] != "Invalid" {
        return without_values(text(status, "/message"), manifest);
    }
    let sensitive: Vec<String> =
        manifest.sensitive_paths().iter().map(ToString::to_string).collect();
    let is_secret = Address::of(manifest).is("", "Secret");
    let describe = |cause: &Json| {
        let (field, reason) = (text(cause, "/field"), text(cause, "/reason"));
        let is_elsewhere = words(field).next().is_some_and(|top| manifest.get(top).is_some())
            && !(is_secret && field.starts_with("data"))
            && sensitive.iter().all(|path| words(path).zip(words(field)).any(|(a, b)| a != b));
        match is_elsewhere || reason == "FieldValueRequired" {
            true => format!("{field}: {}", text(cause, "/message")),
            false => format!("{field}: {reason}; {WITHHELD}"),
        }
    };
    causes.iter().map(describe).collect::<Vec<_>>().join("\n")
}

/// A `message` that is not divided by field, without the values of `manifest` that it may quote.
fn without_values(message: &str, manifest: &Value) -> String {
    // A value of the wrong type is printed as Go holds it, over any number of lines.
    let mut message = match message.split_once(", got ") {
        Some((expected, _)) => format!("{expected}; {WITHHELD}"),
        None => message.to_owned(),
    };
    if !Address::of(manifest).is("", "Secret") {
        return message;
    }
    let content = SECRET_FIELDS.iter().filter_map(|field| manifest.get(field));
    for value in content.flat_map(Value::entries).filter_map(|(_, value)| value.as_str()) {
        let decoded = STANDARD.decode(value).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let forms = [STANDARD.encode(value), value.to_owned(), decoded.unwrap_or_default()];
        // A very short text is in many messages by chance.
        for form in forms.iter().filter(|form| form.len() > 3) {
            message = message.replace(form, "(sensitive)");
        }
    }
    message
}

/// The names in a field's path. Indexes are left out, since the server merges lists.
fn words(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', '[', ']', '"']).filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_that_names_no_field_quotes_no_value_of_a_secret() {
        let secret =
            "{apiVersion: v1, kind: Secret, stringData: {a: hunter2}, data: {b: c2VzYW1l}}";
        let secret = with_secret_marks(Value::from_yaml(secret).unwrap());
        let reason = |message| refusal_reason(&json!({ "message": message }), &secret);
        assert_eq!(
            reason("denied: hunter2 aHVudGVyMg== sesame c2VzYW1l"),
            "denied: (sensitive) (sensitive) (sensitive) (sensitive)"
        );
        assert_eq!(
            reason(".data.c: expected string, got &value.valueUnstructured{Value:8675309}"),
            format!(".data.c: expected string; {WITHHELD}")
        );
    }
}
