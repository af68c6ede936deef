//! Working out a diff.

use std::collections::{BTreeMap, BTreeSet};

use infrastate_cty::{Path, Value, View};

use super::{DiffKind, EntryDiff, StateDiff, ValueDiff};
use crate::entries::{Content, Entry, Key, entries};
use crate::secrets::{SecretTexts, Secrets};
use crate::{Result, StateDocument, value};

/// What changed from `old` to `new`.
///
/// A value is marked sensitive if either state marks it, if it equals or contains a value that is
/// marked elsewhere, or if its name, such as `password`, gives it away. Objects whose text did not
/// change are not compared further. A secret that Pulumi sealed and whose ciphertext differs is
/// [`DiffKind::Unknown`], so open the checkpoints first where you can.
///
/// Fails if either state is encrypted, or like
/// [`Instance::attributes`](crate::tofu::Instance::attributes).
///
/// ```
/// # use infrastate_model::{StateDocument, diff};
/// let state = |port: u16| {
///     let outputs = format!(r#"{{"port":{{"value":{port},"type":"number"}}}}"#);
///     StateDocument::from_bytes(format!(r#"{{"version":4,"outputs":{outputs}}}"#))
/// };
/// assert_eq!(diff(&state(80)?, &state(443)?)?.to_string(), "~ output.port: 80 -> 443\n");
/// # Ok::<(), infrastate_model::Error>(())
/// ```
pub fn diff(old: &StateDocument, new: &StateDocument) -> Result<StateDiff> {
    let mut pairs: BTreeMap<Key<'_>, [Option<Entry<'_>>; 2]> = BTreeMap::new();
    for (side, document) in [old, new].into_iter().enumerate() {
        for (key, entry) in entries(document)? {
            pairs.entry(key).or_default()[side] = Some(entry);
        }
    }

    let mut texts = SecretTexts::default();
    let mut differing = Vec::new();
    for (key, pair) in pairs {
        match pair {
            [Some(old), Some(new)] if old.is_written_like(new) => {
                old.collect_secrets(&mut texts)?
            }
            [old, new] => {
                let [old, new] = [old, new].map(|entry| entry.map(Entry::content).transpose());
                let contents = [old?, new?];
                contents.iter().flatten().for_each(|content| content.collect(&mut texts));
                differing.push((key, pair, contents));
            }
        }
    }

    let secrets = texts.into_secrets()?;
    let mut diff = StateDiff::default();
    for (key, pair, contents) in differing {
        let is_output = matches!(key, Key::Output(_));
        let entries = if is_output { &mut diff.outputs } else { &mut diff.resources };
        let stored = || Some([pair[0]?.stored(old)?, pair[1]?.stored(new)?]);
        let entry = compare_entry(&contents, &secrets, is_output);
        entries.extend(entry.and_then(|entry| without_same_ciphertexts(entry, stored)));
    }
    Ok(diff)
}

/// A sealed secret is known to be unchanged only if its ciphertext is.
fn without_same_ciphertexts(
    mut entry: EntryDiff,
    stored: impl FnOnce() -> Option<[Value; 2]>,
) -> Option<EntryDiff> {
    let is_unknown = |change: &ValueDiff| change.kind() == DiffKind::Unknown;
    if !entry.values.iter().any(is_unknown) {
        return Some(entry);
    }
    if let Some([old, new]) = stored() {
        entry
            .values
            .retain(|it| !is_unknown(it) || old.get_path(&it.path) != new.get_path(&it.path));
    }
    if entry.properties.is_empty() && entry.values.iter().all(is_unknown) {
        entry.kind = DiffKind::Unknown;
    }
    Some(entry).filter(|entry| !entry.values.is_empty() || !entry.properties.is_empty())
}

fn compare_entry(
    contents: &[Option<Content>; 2],
    secrets: &Secrets,
    is_output: bool,
) -> Option<EntryDiff> {
    let mut nearby = SecretTexts::default();
    contents.iter().flatten().for_each(|content| content.collect(&mut nearby));
    let [old, new] = contents.each_ref().map(Option::as_ref);
    let kind = DiffKind::of(old, new);
    let mut entry = EntryDiff {
        name: old.or(new)?.name.clone(),
        kind,
        values: Vec::new(),
        properties: Vec::new(),
    };

    // An absent resource compares as one with no attributes, which lists them one by one.
    let absent = (!is_output).then(Value::empty_object);
    let [before, after] = [old, new].map(|content| {
        content
            .map(|content| secrets.mark_copies(&content.values, &nearby))
            .or_else(|| absent.clone())
    });
    compare(&mut Path::new(), before.as_ref(), after.as_ref(), &mut entry.values);

    let (Some(old), Some(new)) = (old, new) else {
        entry.values.retain(|change| {
            is_output || change.before.iter().chain(&change.after).any(|value| !value.is_null())
        });
        return Some(entry);
    };
    // Only extensions are free to hold a copy of a secret.
    let [before, after] = [old, new].map(|content| {
        content.properties.rebuild(|step, part| match value::key_of(&step) {
            Some("extensions") => secrets.mark_copies(part, &nearby),
            _ => part.clone(),
        })
    });
    compare(&mut Path::new(), Some(&before), Some(&after), &mut entry.properties);
    Some(entry).filter(|entry| !entry.values.is_empty() || !entry.properties.is_empty())
}

fn compare(
    path: &mut Path,
    before: Option<&Value>,
    after: Option<&Value>,
    changes: &mut Vec<ValueDiff>,
) {
    let is_sensitive = before.into_iter().chain(after).any(Value::is_sensitive);
    if let (Some(before), Some(after)) = (before, after) {
        let is_same_shape = matches!(
            (before.view(), after.view()),
            (View::Sequence(_), View::Sequence(_)) | (View::Mapping(_), View::Mapping(_))
        );
        if is_same_shape && !is_sensitive {
            let steps: BTreeSet<_> =
                value::parts(before).chain(value::parts(after)).map(|(step, _)| step).collect();
            for step in steps {
                let (before, after) = (value::part(before, &step), value::part(after, &step));
                path.push(step);
                compare(path, before, after, changes);
                path.pop();
            }
            return;
        }
        if value::same(before, after) || (!is_sensitive && before == after) {
            return;
        }
    }
    // What is secret on one side was, or will be, secret on the other.
    let [before, after] =
        [before, after].map(|value| value.map(|value| value.clone().sensitive_if(is_sensitive)));
    changes.push(ValueDiff { path: path.clone(), before, after });
}
