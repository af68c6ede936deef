//! The attributes that a preview shows as changed.

use std::collections::BTreeSet;

use infrastate_cty::{Path, Step, Value};
use infrastate_run::{Change, ChangeKind, Result};
use serde_json::Value as Json;

use super::fields::{applied_paths, manager_of};
use super::ledger::Entry;
use super::manifest::{content, with_secret_marks};
use super::session::Session;

struct Difference {
    path: Path,
    old: Option<Value>,
    new: Option<Value>,
}

impl Session<'_> {
    /// `change` with what differs between the object `before` and the dry run `after`.
    pub(super) fn with_live_attributes(
        &self,
        change: Change,
        (before, after): (&Json, &Json),
        (recorded, entry): (Option<&Entry>, &Entry),
    ) -> Result<Change> {
        let old_marks = recorded.map(|old| old.manifest.sensitive_paths()).unwrap_or_default();
        let marked = |object| -> Result<Value> {
            let value = self.redactor.marked(&content(object), &entry.manifest)?;
            Ok(old_marks.iter().fold(value, |value, path| value.sensitive_at(path)))
        };
        let mut found = differences(entry, &marked(before)?, &marked(after)?);
        // What the server fills in, such as a node's port, can differ from one dry run to the next.
        let applied = applied_paths(after);
        let is_leaf =
            |path: &Path| !applied.iter().any(|each| each != path && each.starts_with(path));
        let is_applied = |path: &Path| {
            applied.iter().any(|each| each.starts_with(path))
                || applied.iter().filter(|each| path.starts_with(each)).any(is_leaf)
        };
        found.retain(|each| each.new.is_none() || is_applied(&each.path));
        // Only the ledger of the unit that applied a value says whether it is secret.
        if change.kind() == ChangeKind::Import && manager_of(before).is_some() {
            found.iter_mut().for_each(|each| each.old = each.old.take().map(Value::sensitive));
        }
        Ok(self.with_differences(change, found))
    }

    /// `change` with what differs between the manifests, for want of a dry run.
    pub(super) fn with_manifest_attributes(
        &self,
        change: Change,
        recorded: Option<&Entry>,
        entry: &Entry,
    ) -> Change {
        let found = match recorded {
            Some(old) => {
                differences(entry, &with_secret_marks(old.manifest.clone()), &entry.manifest)
            }
            None => whole(&entry.manifest),
        };
        self.with_differences(change, found)
    }

    /// `change` with all that `manifest` says.
    pub(super) fn with_all_attributes(&self, change: Change, manifest: &Value) -> Change {
        self.with_differences(change, whole(manifest))
    }

    fn with_differences(&self, change: Change, differences: Vec<Difference>) -> Change {
        differences.into_iter().fold(change, |change, Difference { path, old, new }| {
            change.with_attribute(self.redactor.hide(&path.to_string()), old, new)
        })
    }
}

/// One attribute for each top-level field, since a definition alone can have thousands of leaves.
fn whole(manifest: &Value) -> Vec<Difference> {
    let fields = manifest.entries().filter(|(key, _)| !matches!(*key, "apiVersion" | "kind"));
    let added = |(key, part): (&str, &Value)| Difference {
        path: Path::new().join(key),
        old: None,
        new: Some(part.clone()),
    };
    fields.map(added).collect()
}

/// The leaves that differ, in the order of their paths.
fn differences(entry: &Entry, old: &Value, new: &Value) -> Vec<Difference> {
    let (mut found, mut pending) = (Vec::new(), vec![(Path::new(), Some(old), Some(new))]);
    while let Some((path, old, new)) = pending.pop() {
        let is_known = new.is_none_or(|new| !new.contains_unknown());
        if is_known && old.map(Value::revealed) == new.map(Value::revealed) {
            continue;
        }
        let sides = || old.into_iter().chain(new);
        let is_sensitive = sides().any(Value::is_sensitive);
        // The keys of a sensitive mapping are secret too, but for those of a Secret.
        let may_open = !is_sensitive || (entry.address.is("", "Secret") && path.steps().len() == 1);
        let steps: BTreeSet<Step> = if sides().all(|side| side.as_entries().is_some()) {
            sides().flat_map(|side| side.entries().map(|(key, _)| key.into())).collect()
        } else if sides().all(|side| side.as_slice().is_some()) {
            let lengths = sides().filter_map(Value::as_slice).map(<[_]>::len);
            (0..lengths.max().unwrap_or(0)).map(Step::from).collect()
        } else {
            BTreeSet::new()
        };
        if may_open && !steps.is_empty() {
            for step in steps.into_iter().rev() {
                let inner = Path::new().join(step.clone());
                let [old, new] = [old, new].map(|side| side?.get_path(&inner));
                pending.push((path.join(step), old, new));
            }
        } else {
            let is_secret = sides().any(Value::contains_sensitive);
            let [old, new] = [old, new].map(|side| Some(side?.clone().sensitive_if(is_secret)));
            found.push(Difference { path, old, new });
        }
    }
    found
}
