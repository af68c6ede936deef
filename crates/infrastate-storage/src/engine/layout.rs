//! The keys of records. All of this is part of the stored format.

use infrastate_model::StateId;

use super::entry::Body;
use crate::key::{digest_names, id_of_digest};
use crate::{Key, Kind};

pub(super) const HEADS: &str = "h/";
pub(super) const NAMES: &str = "n/";
pub(super) const PAGES: &str = "p/";
pub(super) const BODIES: &str = "b/";
pub(super) const COPIES: &str = "c/";
pub(super) const OUTPUTS: &str = "o/";
pub(super) const SET_ASIDE: &str = "x/";
pub(super) const MARKERS: &str = "v/";
pub(super) const MARKER: &str = "v/layout";

/// Where each document has a folder, whose records a prune may delete.
pub(super) const FOLDERS: [&str; 5] = [BODIES, COPIES, PAGES, OUTPUTS, SET_ASIDE];

pub(super) fn heads_of(kind: &Kind, tenant: Option<&str>) -> String {
    format!("{HEADS}{:016x}/", digest_names(&[Some(kind.as_str()), tenant]) >> 64)
}

pub(super) fn head(key: &Key) -> String {
    format!("{}{:032x}", heads_of(key.kind(), key.query().tenant()), key.digest())
}

/// It ends in a digest of the project, so that a listing can pass over other projects unread.
pub(super) fn name(key: &Key) -> String {
    format!("{}-{}", name_in_format_1(key), project_digest(key.query().project()))
}

pub(super) fn name_in_format_1(key: &Key) -> String {
    names_of(&head(key))
}

/// The prefix of the name records of the heads under `heads`.
pub(super) fn names_of(heads: &str) -> String {
    heads.replacen(HEADS, NAMES, 1)
}

pub(super) fn head_of_name(record_key: &str) -> String {
    record_key.split('-').next().unwrap_or_default().replacen(NAMES, HEADS, 1)
}

pub(super) fn project_digest(project: &str) -> String {
    format!("{:016x}", digest_names(&[Some(project)]) >> 64)
}

/// Whether the key of a name record shows that its project has another digest.
pub(super) fn is_of_other_project(name_key: &str, project_digest: &str) -> bool {
    name_key.split_once('-').is_some_and(|(_, digest)| digest != project_digest)
}

/// The prefix of the records of `key` in one of the [`FOLDERS`].
pub(super) fn folder(folder: &str, key: &Key) -> String {
    format!("{folder}{:032x}/", key.digest())
}

/// A page of format 1 has no `id`.
pub(super) fn page(key: &Key, index: u64, id: Option<&str>) -> String {
    let suffix = id.map(|id| format!("-{id}")).unwrap_or_default();
    format!("{}{index}{suffix}", folder(PAGES, key))
}

pub(super) fn part(key: &Key, body: &Body, index: u32) -> String {
    format!("{}{}-{}-{index}", folder(BODIES, key), body.revision, body.nonce)
}

pub(super) fn copy_of(part_key: &str) -> String {
    part_key.replacen(BODIES, COPIES, 1)
}

/// The key of the part that `record_key` is, or is the copy of.
pub(super) fn original_of(record_key: &str) -> String {
    record_key.strip_prefix(COPIES).map_or_else(|| record_key.into(), |it| format!("{BODIES}{it}"))
}

/// Every record of `body`: each part, and its copy if it has one.
pub(super) fn records_of(key: &Key, body: &Body) -> Vec<String> {
    let parts = (0..body.parts).map(|index| part(key, body, index));
    let with_copy = |part: String| [body.has_copy.then(|| copy_of(&part)), Some(part)];
    parts.flat_map(with_copy).flatten().collect()
}

pub(super) fn outputs(key: &Key, id: &str) -> String {
    format!("{}{id}", folder(OUTPUTS, key))
}

/// The digest of the document that a record belongs to.
pub(super) fn owner(record_key: &str) -> Option<u128> {
    let is_by_tenant = record_key.starts_with(HEADS) || record_key.starts_with(NAMES);
    let segment = record_key.split('/').nth(if is_by_tenant { 2 } else { 1 })?;
    u128::from_str_radix(segment.split('-').next()?, 16).ok()
}

pub(super) fn id_of_head(record_key: &str) -> Option<StateId> {
    owner(record_key).map(id_of_digest)
}

/// The revision and the nonce of the body that a part or its copy belongs to, and the part's index.
pub(super) fn body_of_part(record_key: &str) -> Option<(u64, &str, u32)> {
    let path = record_key.strip_prefix(BODIES).or_else(|| record_key.strip_prefix(COPIES))?;
    let (revision, rest) = path.split_once('/')?.1.split_once('-')?;
    let (nonce, index) = rest.split_once('-')?;
    Some((revision.parse().ok()?, nonce, index.parse().ok()?))
}
