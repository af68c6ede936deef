//! The entries that the labels of bodies tell of. Some were never committed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use futures_util::TryStreamExt;

use super::Probe;
use crate::engine::entry::Entry;
use crate::engine::head::{self, Head};
use crate::engine::{Engine, label, layout};
use crate::{Error, Key, Result};

/// The listed bodies, by revision and nonce, with the key and the index of their last listed part.
pub(super) type Bodies<'a> = BTreeMap<(u64, &'a str), (String, u32)>;

/// Entries that may be part of the document's history.
#[derive(Default)]
pub(super) struct Candidates {
    pub(super) by_revision: BTreeMap<u64, Vec<Entry>>,
    /// The nonces of those that are known to have been committed.
    pub(super) proven: HashSet<String>,
}

pub(super) fn bodies_in(listed: &BTreeSet<String>) -> Bodies<'_> {
    let mut bodies = Bodies::new();
    for record_key in listed {
        let Some((revision, nonce, index)) = layout::body_of_part(record_key) else { continue };
        let last = bodies.entry((revision, nonce)).or_default();
        if last.0.is_empty() || index > last.1 {
            *last = (layout::original_of(record_key), index);
        }
    }
    bodies
}

/// Whether each part that `entry` needs is listed at least once.
pub(super) fn is_listed(key: &Key, entry: &Entry, listed: &BTreeSet<String>) -> bool {
    let has_part =
        |part: String| listed.contains(&part) || listed.contains(&layout::copy_of(&part));
    entry
        .bodies()
        .iter()
        .all(|body| (0..body.parts).all(|nth| has_part(layout::part(key, body, nth))))
}

/// Whether a body is too far ahead of `head` to be of a write that is under way or has failed.
pub(super) fn has_later_bodies(head: &Head, listed: &BTreeSet<String>) -> bool {
    let mut bodies = listed.iter().filter_map(|record_key| layout::body_of_part(record_key));
    bodies.any(|(revision, ..)| revision > head.newest_number() + 1)
}

pub(super) fn behind(key: &Key, head: &Head, tip: &Entry) -> Error {
    let (newest, later) = (head.newest_number(), tip.revision);
    head::damaged(
        key,
        &format!("is an old one: it ends at revision {newest}, and {later} was written"),
    )
}

impl Candidates {
    pub(super) fn add(&mut self, entry: Entry) {
        // Nobody builds on a revision that was not committed.
        self.proven.extend(entry.parent.clone());
        self.by_revision.entry(entry.revision).or_default().push(entry);
    }

    pub(super) fn add_proven(&mut self, entry: Entry) {
        if !entry.gone {
            self.proven.insert(entry.nonce.clone());
            self.add(entry);
        }
    }

    pub(super) fn at(&self, revision: u64) -> &[Entry] {
        self.by_revision.get(&revision).map_or(&[], Vec::as_slice)
    }

    /// The one that was written last. That need not have the highest number, since a head that was
    /// put back from a backup starts a second line of history.
    pub(super) fn tip(&self) -> Option<&Entry> {
        // Entries of format 1 have no parent and come first, in the order of their numbers.
        let order =
            |it: &&Entry| (it.parent.as_ref().map(|_| it.stored_at()), it.revision, it.stored_at());
        self.by_revision.values().flatten().max_by_key(order)
    }

    /// The tip, if it shows that `head` was put back from a backup and has taken no write since.
    pub(super) fn tip_beyond(
        &self,
        key: &Key,
        head: &Head,
        listed: &BTreeSet<String>,
    ) -> Option<&Entry> {
        let tip =
            self.tip().filter(|it| it.parent.is_some() && it.revision > head.newest_number())?;
        let Some(newest) = head.newest() else { return Some(tip) };
        let mut line = std::iter::successors(Some(tip), |child| {
            self.at(child.revision - 1).iter().find(|it| Some(&it.nonce) == child.parent.as_ref())
        });
        // A tip just above the head may be a write that is under way or has failed.
        let follows = tip.revision > newest.revision + 1
            && line.any(|entry| entry.parent.as_ref() == Some(&newest.nonce));
        let was_pruned = !is_listed(key, newest, listed) && tip.stored_at() > newest.stored_at();
        (follows || was_pruned).then_some(tip)
    }
}

impl Engine {
    /// The labels of the `listed` bodies from revision `first` on.
    pub(super) async fn read_labels(
        &self,
        listed: &BTreeSet<String>,
        first: u64,
    ) -> Result<Candidates> {
        let mut candidates = Candidates::default();
        for ((revision, nonce), (last_part, _)) in bodies_in(listed).split_off(&(first, "")) {
            for record_key in [layout::copy_of(&last_part), last_part] {
                let Probe::Whole(payload) = self.records.probe(&record_key).await? else {
                    continue;
                };
                let is_own = |entry: &Entry| {
                    entry.revision == revision
                        && entry.bodies().pop().is_some_and(|it| it.nonce == nonce)
                };
                if let Probe::Whole(entry) = Probe::of(label::read(&record_key, &payload))?
                    && is_own(&entry)
                {
                    candidates.add(entry);
                }
                break;
            }
        }
        Ok(candidates)
    }

    /// Fails if the head of `key` is an old one. One listing settles that for nearly every document.
    pub(in crate::engine) async fn look_for_later_bodies(&self, key: &Key) -> Result<()> {
        let bodies = self.records.keys(layout::folder(layout::BODIES, key));
        let bodies: BTreeSet<String> = bodies.try_collect().await?;
        if bodies.is_empty() || !has_later_bodies(&self.load_head(key).await?.head, &bodies) {
            return Ok(());
        }
        let listed = self.records.keys_of(key).await?;
        self.check_head_is_current(key, &self.load_head(key).await?.head, &listed).await
    }

    /// The last whole write that was made on `head` and is not in it.
    pub(super) async fn later_write(
        &self,
        key: &Key,
        head: &Head,
        listed: &BTreeSet<String>,
    ) -> Result<Option<Entry>> {
        let (number, parent) = (head.newest_number() + 1, head.newest().map(|it| &it.nonce));
        let is_next = |it: &&String| layout::body_of_part(it).is_some_and(|body| body.0 == number);
        let next: BTreeSet<String> = listed.iter().filter(is_next).cloned().collect();
        let candidates = self.read_labels(&next, number).await?;
        let children = candidates.at(number).iter().filter(|it| it.parent.as_ref() == parent);
        let Some(last) = children.max_by_key(|it| it.stored_at()) else { return Ok(None) };
        let is_whole = last.content.is_none()
            || Probe::of(self.fetch_document(key, last).await.map(|it| it.ok()))?.whole().is_some();
        Ok(is_whole.then(|| last.clone()))
    }

    /// Fails if `head`, which was loaded after the records were `listed`, is an old one. A prune
    /// would take the later revisions for the leavings of failed writes.
    pub(in crate::engine) async fn check_head_is_current(
        &self,
        key: &Key,
        head: &Head,
        listed: &BTreeSet<String>,
    ) -> Result<()> {
        if !has_later_bodies(head, listed) {
            return Ok(());
        }
        let candidates = self.read_labels(listed, head.newest_number()).await?;
        candidates.tip_beyond(key, head, listed).map_or(Ok(()), |tip| Err(behind(key, head, tip)))
    }
}
