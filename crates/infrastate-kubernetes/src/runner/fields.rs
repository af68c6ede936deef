//! Which manager has which field of an object, as its `managedFields` say.
//!
//! The server removes a field that has left a manifest only if no other manager has it too.

use infrastate_cty::{Path, Step};
use infrastate_run::{Error, Result};
use infrastate_storage::task::Backoff;
use serde_json::{Value as Json, json};

use super::manifest::{Address, uid};
use super::session::Session;
use super::stamp::{MANAGER_PREFIX, OWNER};
use crate::api::{items, set, text, unset};

const MANAGERS: &str = "/metadata/managedFields";

impl Session<'_> {
    /// Makes the runner the only manager of the fields that it has applied to `seen`.
    pub(super) async fn take_fields(
        &self,
        address: &Address,
        path: &str,
        seen: &Json,
    ) -> Result<()> {
        let (mut live, mut contention, what) =
            (seen.clone(), Backoff::contention(), address.to_string());
        while let Some(managers) = unshared(&live) {
            let metadata = json!({"managedFields": managers});
            if self.ask(|| self.api.patch_metadata(path, &live, &metadata, &what)).await?.is_some()
            {
                break;
            }
            if !contention.pause().await {
                return Err(Error::failed(format_args!("{address} keeps changing")));
            }
            match self.get(path, address).await? {
                Some(now) if uid(&now) == uid(seen) => live = now,
                _ => break,
            }
        }
        Ok(())
    }
}

/// The manager that some unit has applied `object` as. Every later unit goes on under that name,
/// so that a rename or a hand-over leaves no field behind.
pub(super) fn manager_of(object: &Json) -> Option<&str> {
    Some(text(&items(object, MANAGERS)[position(object)?], "/manager"))
}

/// Where in `object` the fields are that the runner has applied to it.
pub(super) fn applied_paths(object: &Json) -> Vec<Path> {
    let mut found = Vec::new();
    collect_paths(&applied_fields(object), object, Path::new(), &mut found);
    found
}

/// Takes from `after`, a dry run on `before`, the fields that have left the manifest and that
/// stayed only because [`Session::take_fields`] has yet to run.
pub(super) fn remove_lingering(before: &Json, after: &mut Json) {
    let (kept, mut lingering) = (applied_paths(after), Vec::new());
    collect_paths(&applied_fields(before), after, Path::new(), &mut lingering);
    lingering.retain(|path| !kept.iter().any(|each| each.starts_with(path)));
    // Later elements go first, so that the indexes of earlier ones hold.
    lingering.sort();
    for path in lingering.iter().rev() {
        let Some((last, steps)) = path.steps().split_last() else { continue };
        let parent = steps.iter().try_fold(&mut *after, |part, step| match step {
            Step::Key(key) => part.get_mut(&**key),
            Step::Index(index) => part.get_mut(index),
            _ => None,
        });
        match (parent, last) {
            (Some(Json::Object(fields)), Step::Key(key)) => drop(fields.remove(&**key)),
            (Some(Json::Array(items)), Step::Index(index)) => drop(items.remove(*index)),
            _ => {}
        }
    }
}

fn position(object: &Json) -> Option<usize> {
    let ours = items(object, MANAGERS).iter().enumerate().filter(|(_, entry)| {
        entry["operation"] == "Apply" && text(entry, "/manager").starts_with(MANAGER_PREFIX)
    });
    let has_stamp = |entry: &Json| {
        entry["fieldsV1"]["f:metadata"]["f:annotations"].get(format!("f:{OWNER}")).is_some()
    };
    ours.max_by_key(|(_, entry)| (has_stamp(entry), text(entry, "/time"))).map(|(at, _)| at)
}

/// The runner's fields. Release 0.1 applied `stringData`, which stands for those keys of `data`.
fn applied_fields(object: &Json) -> Json {
    let Some(at) = position(object) else { return Json::Null };
    let mut fields = items(object, MANAGERS)[at]["fieldsV1"].clone();
    if object["apiVersion"] == "v1" && object["kind"] == "Secret" {
        for (key, part) in fields["f:stringData"].as_object().cloned().unwrap_or_default() {
            set(&mut fields, &["f:data", &key], part);
        }
        unset(&mut fields, "", "f:stringData");
    }
    fields
}

/// The managers of `object` once none shares a field with the runner, or `None` if that is so.
fn unshared(object: &Json) -> Option<Vec<Json>> {
    let (own, fields, old) = (position(object)?, applied_fields(object), items(object, MANAGERS));
    let managers = old.iter().cloned().enumerate().filter_map(|(at, mut entry)| {
        let is_whole_object = text(&entry, "/subresource").is_empty();
        let theirs = entry.get_mut("fieldsV1")?;
        if at == own {
            theirs.clone_from(&fields);
        } else if is_whole_object && subtract(theirs, &fields) {
            // An earlier manager also has the defaults of a spec, such as a probe's period. Those
            // would keep half of a part alive that has left the manifest.
            unset(theirs, "", "f:spec");
        }
        (*theirs != json!({})).then_some(entry)
    });
    Some(managers.collect::<Vec<_>>()).filter(|managers| managers != old)
}

/// Removes the fields `ours` from `theirs`, and returns whether the two had any in common.
fn subtract(theirs: &mut Json, ours: &Json) -> bool {
    let (Some(theirs), mut is_shared) = (theirs.as_object_mut(), false) else { return false };
    theirs.retain(|key, part| {
        let Some(own) = ours.get(key) else { return true };
        let shares = *part == json!({}) && *own == json!({}) || subtract(part, own);
        is_shared |= shares;
        !shares || part.as_object().is_some_and(|rest| rest.keys().any(|key| key != "."))
    });
    is_shared
}

/// Adds the place of each of `fields` that `part` has. A key is `f:NAME` for a field, `k:KEYS`,
/// `v:VALUE` or `i:INDEX` for an element, and `.` for the part itself.
fn collect_paths(fields: &Json, part: &Json, path: Path, found: &mut Vec<Path>) {
    let Some(fields) = fields.as_object() else { return };
    for (key, inner) in fields {
        let Some((sort, name)) = key.split_once(':') else { continue };
        if sort == "f" {
            if let Some(field) = part.get(name) {
                collect_paths(inner, field, path.join(name), found);
            }
            continue;
        }
        let wanted: Json = serde_json::from_str(name).unwrap_or_default();
        for (index, element) in items(part, "").iter().enumerate() {
            let is_it = match (sort, wanted.as_object()) {
                ("k", Some(keys)) => keys.iter().all(|(key, value)| element[key] == *value),
                ("v", _) => *element == wanted,
                _ => wanted == index,
            };
            if is_it {
                collect_paths(inner, element, path.join(index), found);
            }
        }
    }
    if !path.is_empty() && (fields.is_empty() || fields.contains_key(".")) {
        found.push(path);
    }
}
