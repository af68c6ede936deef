//! The keys of records. All of this is part of the stored format.

use infrastate_model::StateId;

use super::head::Body;
use crate::key::{digest_names, id_of_digest};
use crate::{Key, Kind};

pub(super) const HEADS: &str = "h/";
pub(super) const NAMES: &str = "n/";
pub(super) const PAGES: &str = "p/";
pub(super) const BODIES: &str = "b/";
pub(super) const MARKERS: &str = "v/";
pub(super) const MARKER: &str = "v/layout";

pub(super) fn heads_of(kind: &Kind, tenant: Option<&str>) -> String {
    format!("{HEADS}{:016x}/", digest_names(&[Some(kind.as_str()), tenant]) >> 64)
}

pub(super) fn head(key: &Key) -> String {
    format!("{}{:032x}", heads_of(key.kind(), key.query().tenant()), key.digest())
}

pub(super) fn name(key: &Key) -> String {
    names_of(&head(key))
}

/// The key of the name record of the head at `heads`, or the prefix of those under it.
pub(super) fn names_of(heads: &str) -> String {
    heads.replacen(HEADS, NAMES, 1)
}

pub(super) fn head_of_name(record_key: &str) -> String {
    record_key.replacen(NAMES, HEADS, 1)
}

pub(super) fn pages_of(key: &Key) -> String {
    format!("{PAGES}{:032x}/", key.digest())
}

pub(super) fn page(key: &Key, index: u64) -> String {
    format!("{}{index}", pages_of(key))
}

pub(super) fn bodies_of(key: &Key) -> String {
    format!("{BODIES}{:032x}/", key.digest())
}

pub(super) fn part(key: &Key, body: &Body, index: u32) -> String {
    format!("{}{}-{}-{index}", bodies_of(key), body.revision, body.nonce)
}

pub(super) fn id_of_head(record_key: &str) -> Option<StateId> {
    u128::from_str_radix(last_segment(record_key), 16).ok().map(id_of_digest)
}

pub(super) fn index_of_page(record_key: &str) -> Option<u64> {
    last_segment(record_key).parse().ok()
}

/// The revision and the nonce of the body that a part belongs to.
pub(super) fn body_of_part(record_key: &str) -> Option<(u64, &str)> {
    let (revision, rest) = last_segment(record_key).split_once('-')?;
    Some((revision.parse().ok()?, rest.split_once('-')?.0))
}

fn last_segment(record_key: &str) -> &str {
    record_key.rsplit('/').next().unwrap_or_default()
}
