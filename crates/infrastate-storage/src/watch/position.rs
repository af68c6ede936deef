//! How far a watch has come.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Event, EventKind};
use crate::{Holder, Key, Revision, Version};

/// The last revision and the lock that were reported for each document.
///
/// Save it with serde, and [resume](super::WatchOptions::with_position) from it on the same storage.
/// It holds names, versions and lock IDs, and nothing of any document's content.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Position(pub(super) BTreeMap<Key, Seen>);

#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub(super) struct Seen {
    pub(super) revision: Option<u64>,
    /// `None` if there is no document.
    pub(super) version: Option<Version>,
    pub(super) lock_id: Option<String>,
}

impl Position {
    /// The position before anything was stored. A watch from here reports every kept revision.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves past `event`. Pass the events of a watch in their order.
    pub fn advance(&mut self, event: &Event) {
        let seen = self.0.entry(event.key().clone()).or_default();
        match event.kind() {
            EventKind::Locked => seen.lock_id = event.holder().map(lock_id_of),
            EventKind::Unlocked => seen.lock_id = None,
            EventKind::Written | EventKind::Removed | EventKind::Gap | EventKind::Rewound => {
                seen.revision = event.number();
                seen.version = event.revision().and_then(version_of);
            }
        }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.0.keys()
    }

    pub(super) fn of(&self, key: &Key) -> Seen {
        self.0.get(key).cloned().unwrap_or_default()
    }
}

impl Seen {
    pub(super) fn new(newest: Option<&Revision>, holder: Option<&Holder>) -> Self {
        Self {
            revision: newest.and_then(Revision::number),
            version: newest.and_then(version_of),
            lock_id: holder.map(lock_id_of),
        }
    }
}

pub(super) fn version_of(revision: &Revision) -> Option<Version> {
    (!revision.is_removal()).then(|| revision.version().clone())
}

/// Empty if the backend does not tell who holds the lock.
pub(super) fn lock_id_of(holder: &Holder) -> String {
    holder.id().or(holder.store_id()).unwrap_or_default().to_owned()
}

#[derive(Deserialize, Serialize)]
#[serde(rename = "Position")]
struct Saved {
    documents: Vec<(Key, Seen)>,
}

impl Serialize for Position {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Saved { documents: self.0.clone().into_iter().collect() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Position {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Saved::deserialize(deserializer).map(|saved| Self(saved.documents.into_iter().collect()))
    }
}
