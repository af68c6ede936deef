//! Rewriting `check_results`, so that each result stays with its object.

use std::collections::{BTreeMap, HashMap};

use super::index::Index;
use super::object::string;
use super::splice::{array_like, elements, members, rewrite};
use crate::tofu::Address;
use crate::{Result, json};

/// From the status that says least to the one that decides for all of a block's objects.
const STATUSES: [&str; 4] = ["pass", "unknown", "fail", "error"];

/// The results of one block.
struct Group<'a> {
    entry: &'a str,
    /// The address, whether the result has moved, and its JSON.
    objects: Vec<(String, bool, String)>,
    has_changed: bool,
}

/// The `check_results` of the state numbered `state`, if any of `results` has moved within it.
pub(super) fn follow(results: &str, state: usize, index: &Index) -> Result<Option<String>> {
    let mut instances = HashMap::new();
    for resource in index.resources() {
        for (key, object) in resource.objects().filter(|(_, object)| object.origin.0 == state) {
            let address = resource.address(key.clone());
            if address != object.origin.1 {
                instances.insert(object.origin.1.to_string(), address.to_string());
            }
        }
    }
    let modules: Vec<Vec<_>> = (index.moved_modules.iter())
        .map(|step| step.iter().map(|(from, to)| (format!("{from}."), format!("{to}."))).collect())
        .collect();
    let moved = |address: &str| match instances.get(address) {
        Some(new) => new.clone(),
        None => modules.iter().fold(address.to_owned(), |address, step| {
            let mut routes = step.iter();
            let new = routes.find_map(|(from, to)| Some(to.clone() + address.strip_prefix(from)?));
            new.unwrap_or(address)
        }),
    };

    let (mut groups, mut has_changed) = (BTreeMap::new(), false);
    for entry in elements(results)? {
        let fields = members(entry)?;
        let field = |name| string(&fields, name).unwrap_or_default();
        let (kind, block) = (field("object_kind"), field("config_addr"));
        let mut objects = Vec::new();
        for object in elements(fields.get("objects").unwrap_or("[]"))? {
            let old = string(&members(object)?, "object_addr").unwrap_or_default();
            let new = moved(&old);
            objects.push(match new == old {
                true => (block.clone(), Some((new, false, object.to_owned()))),
                false => {
                    let text = rewrite(object, &[("object_addr", Some(&json::string(&new)))])?;
                    (without_keys(&new), Some((new, true, text)))
                }
            });
        }
        if objects.is_empty() {
            objects.push((without_keys(&moved(&block)), None));
        }
        let is_touched =
            objects.iter().any(|(new, it)| *new != block || it.as_ref().is_some_and(|it| it.1));
        has_changed |= is_touched;
        for (new, object) in objects {
            let fresh = Group { entry, objects: Vec::new(), has_changed: false };
            let group = groups.entry((kind.clone(), new)).or_insert(fresh);
            group.has_changed |= is_touched;
            group.objects.extend(object);
        }
    }
    if !has_changed {
        return Ok(None);
    }
    let entries = groups.into_iter().map(|((_, block), group)| group.into_json(&block));
    Ok(Some(array_like(results, &entries.collect::<Result<Vec<_>>>()?)))
}

impl Group<'_> {
    fn into_json(mut self, block: &str) -> Result<String> {
        if !self.has_changed {
            return Ok(self.entry.to_owned());
        }
        let block = json::string(block);
        if self.objects.is_empty() {
            return rewrite(self.entry, &[("config_addr", Some(&block))]);
        }
        // A result that a removal left behind gives way to the one that has moved there.
        self.objects.sort_by_cached_key(|(address, has_moved, _)| {
            (address.parse::<Address>().ok(), address.clone(), !has_moved)
        });
        self.objects.dedup_by(|later, first| later.0 == first.0);
        let objects: Vec<&str> = self.objects.iter().map(|(_, _, text)| text.as_str()).collect();
        let rank = |object: &&str| {
            let status = string(&members(object).ok()?, "status")?;
            STATUSES.iter().position(|known| *known == status)
        };
        let status = json::string(STATUSES[objects.iter().filter_map(rank).max().unwrap_or(1)]);
        let objects = array_like(members(self.entry)?.get("objects").unwrap_or("[]"), &objects);
        let changes = [("config_addr", &block), ("status", &status), ("objects", &objects)];
        rewrite(self.entry, &changes.map(|(name, json)| (name, Some(json.as_str()))))
    }
}

/// The address of anything that can be checked, without the keys of its steps.
pub(super) fn without_keys(address: &str) -> String {
    let (mut is_key, mut is_quoted, mut is_escaped) = (false, false, false);
    let is_kept = |each: &char| {
        is_quoted ^= *each == '"' && !is_escaped;
        is_escaped = *each == '\\' && !is_escaped;
        let was_key = is_key || *each == '[';
        is_key = was_key && (is_quoted || *each != ']');
        !was_key
    };
    address.chars().filter(is_kept).collect()
}
