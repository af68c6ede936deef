//! Looking into the values that a program reports.

use std::collections::BTreeSet;

use infrastate_cty::{Path, Value};

use crate::{Change, Secrets};

/// `change`, with each attribute in which `before` and `after` differ.
pub(crate) fn with_differences(
    mut change: Change,
    before: &Value,
    after: &Value,
    is_new: bool,
) -> Change {
    let mut pending = vec![(Path::new(), Some(before), Some(after))];
    while let Some((path, old, new)) = pending.pop() {
        let [old, new] = [old, new].map(|side| side.filter(|value| !value.is_null()));
        // Most attributes of a new resource are not known yet, and that says nothing.
        if old == new || (is_new && new.is_some_and(Value::is_unknown)) {
            continue;
        }
        let is_secret = [old, new].into_iter().flatten().any(Value::is_sensitive);
        match parts(&path, old, new).filter(|_| !is_secret) {
            Some(parts) => pending.extend(parts.into_iter().rev()),
            None => {
                let [old, new] = [old, new].map(|it| Some(it?.clone().sensitive_if(is_secret)));
                change = change.with_attribute(path, old, new);
            }
        }
    }
    change
}

type Part<'a> = (Path, Option<&'a Value>, Option<&'a Value>);

/// `None` if the two are best shown whole.
fn parts<'a>(path: &Path, old: Option<&'a Value>, new: Option<&'a Value>) -> Option<Vec<Part<'a>>> {
    if let Some((old, new)) = old.and_then(Value::as_slice).zip(new.and_then(Value::as_slice)) {
        let pairs = old.iter().zip(new).enumerate();
        let pairs = pairs.map(|(nth, (old, new))| (path.join(nth), Some(old), Some(new)));
        return (old.len() == new.len()).then(|| pairs.collect());
    }
    let sides = || [old, new].into_iter().flatten();
    let keys: BTreeSet<&str> = sides().flat_map(Value::entries).map(|(key, _)| key).collect();
    let are_mappings = !keys.is_empty() && sides().all(|side| side.as_entries().is_some());
    let part =
        |key| (path.join(key), old.and_then(|it| it.get(key)), new.and_then(|it| it.get(key)));
    are_mappings.then(|| keys.into_iter().map(part).collect())
}

/// Whether a text, a number or a key in `value` holds one of `secrets`.
pub(crate) fn repeats(value: &Value, secrets: &Secrets) -> bool {
    let mut texts = Vec::new();
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        texts.extend(value.as_str().map(str::to_owned));
        texts.extend(value.as_number().map(ToString::to_string));
        texts.extend(value.entries().map(|(key, _)| key.to_owned()));
        pending.extend(value.as_slice().into_iter().flatten());
        pending.extend(value.entries().map(|(_, part)| part));
    }
    // The last character keeps an ending that only starts like a secret from counting as one.
    texts.into_iter().map(|text| text + "\0").any(|text| secrets.scrub(&text) != text)
}
