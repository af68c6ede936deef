//! What heads and pages hold. Their JSON is part of the stored format.

use chrono::{DateTime, Utc};
use infrastate_model::Lock;
use serde::{Deserialize, Serialize};

use super::names::Names;
use super::{envelope, layout};
use crate::document::Content;
use crate::key::digest_names;
use crate::{Error, Holder, Key, Revision, Version};

const RELEASED_LOCKS_KEPT: usize = 8;
const LONGEST_CHAIN: usize = 3;
const NONCE_DIGITS: usize = 32;

/// The fields that a later release added, which are written back as they were read.
pub(super) type LaterFields = std::collections::BTreeMap<String, serde_json::Value>;

/// All that changes about a document. It is never deleted.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Head {
    #[serde(flatten)]
    names: Names,
    /// Raised by every put, so that a version made from content never comes back.
    pub(super) counter: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) holder: Option<Held>,
    released: Vec<Released>,
    /// The oldest kept revision.
    pub(super) floor: u64,
    pub(super) page_length: u64,
    /// The revisions after the last full page, oldest first.
    pub(super) entries: Vec<Entry>,
    #[serde(flatten)]
    later: LaterFields,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Held {
    #[serde(with = "lock_text")]
    pub(super) lock: Lock,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) lease_end: Option<DateTime<Utc>>,
    pub(super) has_written: bool,
    #[serde(flatten)]
    pub(super) later: LaterFields,
}

/// Digests of a lock's `ID` and `Created`, which can be of any length.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
struct Released {
    id: String,
    created: String,
}

/// One revision.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Entry {
    pub(super) revision: u64,
    /// Tells a writer its own entry from a rival's with the same number and content.
    pub(super) nonce: String,
    pub(super) time: DateTime<Utc>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) operator: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) lock_id: Option<String>,
    /// Absent for a removal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) content: Option<Content>,
    /// A full body, and then each delta on the body before it.
    pub(super) chain: Vec<Body>,
    /// The stored size of all checkpoint deltas since the chain's full body.
    pub(super) checkpoint_bytes: u64,
    #[serde(flatten)]
    pub(super) later: LaterFields,
}

/// One zstd frame, cut into parts.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Body {
    pub(super) revision: u64,
    pub(super) nonce: String,
    pub(super) parts: u32,
    /// Bytes in the frame.
    pub(super) stored: u64,
    /// Bytes in the document that the frame gives.
    pub(super) size: u64,
}

impl Head {
    /// The head of a document that has no record yet.
    pub(super) fn new(key: &Key, page_length: u64) -> Self {
        Self {
            names: Names::of(key),
            counter: 0,
            holder: None,
            released: Vec::new(),
            floor: 1,
            page_length,
            entries: Vec::new(),
            later: LaterFields::new(),
        }
    }

    /// The key that the head's names spell, if the head is sound.
    pub(super) fn checked_key(&self) -> Option<Key> {
        self.names.to_key().filter(|_| self.is_sound())
    }

    /// What the engine's arithmetic relies on.
    fn is_sound(&self) -> bool {
        const HIGHEST: u64 = 1 << 62;
        let first = self.first_inline();
        (1..=HIGHEST).contains(&first)
            && (1..=HIGHEST).contains(&self.page_length)
            && self.counter <= HIGHEST
            && (first - 1).is_multiple_of(self.page_length)
            && self.entries.len() as u64 <= self.page_length
            && are_sound(&self.entries, first)
            && (1..=self.newest_number().max(1)).contains(&self.floor)
    }

    pub(super) fn newest(&self) -> Option<&Entry> {
        self.entries.last()
    }

    /// 0 before the first write.
    pub(super) fn newest_number(&self) -> u64 {
        self.newest().map_or(0, |entry| entry.revision)
    }

    /// The oldest revision that is in no page.
    pub(super) fn first_inline(&self) -> u64 {
        self.entries.first().map_or(1, |entry| entry.revision)
    }

    /// The index of the page that holds `revision`, or will.
    pub(super) fn page_of(&self, revision: u64) -> u64 {
        (revision - 1) / self.page_length
    }

    pub(super) fn holder(&self) -> Option<Holder> {
        let held = self.holder.as_ref()?;
        let holder = Holder::new(held.lock.clone());
        Some(match held.lease_end {
            Some(end) => holder.with_lease_end(end),
            None => holder,
        })
    }

    pub(super) fn held_by(&mut self, lock_id: &str) -> Option<&mut Held> {
        self.holder.as_mut().filter(|held| held.lock.id() == lock_id)
    }

    /// Clears an ended lease, unless it is the caller's own.
    pub(super) fn evict_expired(&mut self, caller: Option<&str>, now: DateTime<Utc>) {
        let has_ended = |held: &Held| held.lease_end.is_some_and(|end| end <= now);
        if self
            .holder
            .as_ref()
            .is_some_and(|held| has_ended(held) && caller != Some(held.lock.id()))
        {
            self.release();
        }
    }

    /// Clears the lock and remembers it, so that a late request cannot bring it back.
    pub(super) fn release(&mut self) {
        self.released.extend(self.holder.take().map(|held| Released::of(&held.lock)));
        let forgotten = self.released.len().saturating_sub(RELEASED_LOCKS_KEPT);
        self.released.drain(..forgotten);
    }

    /// Without a creation time, a second use of an ID cannot be told from a late copy of the first.
    pub(super) fn has_released_lock(&self, lock: &Lock) -> bool {
        !lock.created_text().is_empty() && self.released.contains(&Released::of(lock))
    }

    pub(super) fn has_released_id(&self, lock_id: &str) -> bool {
        let id = digest(lock_id);
        self.released.iter().any(|released| released.id == id)
    }
}

impl Released {
    fn of(lock: &Lock) -> Self {
        Self { id: digest(lock.id()), created: digest(lock.created_text()) }
    }
}

impl Entry {
    /// A checksum does not vouch for this, since anyone who can write to the store can make one.
    fn is_sound(&self) -> bool {
        // A body's nonce becomes part of a record key, which a store may use as a path.
        let is_sound = |body: &Body| {
            body.revision <= self.revision
                && body.nonce.len() == NONCE_DIGITS
                && body.nonce.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
        };
        self.content.is_none() == self.chain.is_empty()
            && self.chain.len() <= LONGEST_CHAIN
            && self.chain.iter().all(is_sound)
    }

    pub(super) fn to_revision(&self) -> Revision {
        let version = Version::new(format!("{}-{}", self.revision, self.nonce));
        let mut revision = Revision::from_content(version, self.content.clone())
            .with_number(self.revision)
            .with_time(self.time);
        if let Some(operator) = &self.operator {
            revision = revision.with_operator(operator);
        }
        if let Some(lock_id) = &self.lock_id {
            revision = revision.with_lock_id(lock_id);
        }
        revision
    }
}

/// Whether `entries` are numbered from `first` on, and each can be followed safely.
pub(super) fn are_sound(entries: &[Entry], first: u64) -> bool {
    entries.iter().zip(first..).all(|(entry, number)| entry.revision == number && entry.is_sound())
}

pub(super) fn damaged(key: &Key, fault: &str) -> Error {
    envelope::damaged(&layout::head(key), fault).with_key(key)
}

pub(super) fn lost(key: &Key) -> Error {
    damaged(key, "is missing, though the document has been written")
}

fn digest(text: &str) -> String {
    format!("{:016x}", digest_names(&[Some(text)]) >> 64)
}

/// A lock is stored as the text of its document, so that whatever a client sent stays as it was.
mod lock_text {
    use infrastate_model::Lock;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(super) fn serialize<S: Serializer>(lock: &Lock, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&lock.to_json())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Lock, D::Error> {
        Lock::from_bytes(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
