//! What a head holds. Its JSON is part of the stored format.

use chrono::{DateTime, Utc};
use infrastate_model::Lock;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, HIGHEST_NUMBER, are_sound, is_hex};
use super::names::Names;
use super::outputs::KeptOutputs;
use super::{envelope, layout};
use crate::key::digest_names;
use crate::{Error, Holder, Key, Result};

/// The random bytes in an epoch, and in the ID of a page or of a record of outputs.
pub(super) const ID_BYTES: usize = 8;

const RELEASED_LOCKS_KEPT: usize = 8;
const LONGEST_PAGE: u64 = 1 << 16;

/// The fields that a later release added, which are written back as they were read.
pub(super) type LaterFields = std::collections::BTreeMap<String, serde_json::Value>;

/// All that changes about a document. It is never deleted.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Head {
    #[serde(flatten)]
    names: Names,
    /// Raised by every put, so that a version made from content never comes back.
    pub(super) counter: u64,
    /// Replaced by every prune and repair. It is empty until the document has its name record.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) epoch: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) holder: Option<Held>,
    released: Vec<Released>,
    /// The oldest kept revision.
    pub(super) floor: u64,
    pub(super) page_length: u64,
    /// The IDs of the newest pages, oldest first. Any before them are of format 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) pages: Vec<String>,
    /// The revisions after the last full page, oldest first.
    pub(super) entries: Vec<Entry>,
    /// Those of the newest revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) outputs: Option<KeptOutputs>,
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

impl Head {
    /// The head of a document that has no record yet.
    pub(super) fn new(key: &Key, page_length: u64) -> Self {
        Self {
            names: Names::of(key),
            counter: 0,
            epoch: String::new(),
            pages: Vec::new(),
            outputs: None,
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
        let first = self.first_inline();
        (1..=HIGHEST_NUMBER).contains(&first)
            && (1..=LONGEST_PAGE).contains(&self.page_length)
            && self.counter <= HIGHEST_NUMBER
            && (first - 1).is_multiple_of(self.page_length)
            && self.entries.len() as u64 <= self.page_length
            && are_sound(&self.entries, first)
            && (1..=self.newest_number().max(1)).contains(&self.floor)
            && !self.newest().is_some_and(|newest| newest.gone)
            && self.pages.len() as u64 <= self.inline_page()
            && self.pages.iter().all(|id| is_hex(id, ID_BYTES))
            && self.outputs.iter().all(KeptOutputs::is_sound)
    }

    /// Takes from `old` all that is not about revisions.
    pub(super) fn succeed(&mut self, old: &Self) {
        let Self { counter, holder, released, later, .. } = old.clone();
        (self.counter, self.holder, self.released, self.later) = (counter, holder, released, later);
    }

    pub(super) fn new_epoch() -> Result<String> {
        envelope::nonce::<ID_BYTES>()
    }

    pub(super) fn newest(&self) -> Option<&Entry> {
        self.entries.last()
    }

    /// 0 before the first write.
    pub(super) fn newest_number(&self) -> u64 {
        self.newest().map_or(0, |entry| entry.revision)
    }

    /// The oldest revision that is in no page.
    fn first_inline(&self) -> u64 {
        self.entries.first().map_or(1, |entry| entry.revision)
    }

    /// The index of the page that holds `revision`, or will.
    pub(super) fn page_of(&self, revision: u64) -> u64 {
        (revision - 1) / self.page_length
    }

    /// The first revision of the page that holds `revision`.
    pub(super) fn start_of_page(&self, revision: u64) -> u64 {
        self.page_of(revision) * self.page_length + 1
    }

    /// The index of the page that the head's own entries will fill.
    pub(super) fn inline_page(&self) -> u64 {
        self.page_of(self.first_inline())
    }

    /// `index` is below the [inline page](Self::inline_page).
    pub(super) fn page_key(&self, key: &Key, index: u64) -> String {
        let place = index.checked_sub(self.inline_page() - self.pages.len() as u64);
        let id = place.and_then(|place| self.pages.get(place as usize));
        layout::page(key, index, id.map(String::as_str))
    }

    pub(super) fn names_all_pages(&self) -> bool {
        self.pages.len() as u64 >= self.kept_pages()
    }

    pub(super) fn forget_pruned_pages(&mut self) {
        self.pages.drain(..(self.pages.len() as u64).saturating_sub(self.kept_pages()) as usize);
    }

    fn kept_pages(&self) -> u64 {
        self.inline_page() - self.page_of(self.floor)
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
        if self.holder().is_some_and(|holder| crate::rules::evicts(&holder, caller, now)) {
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

pub(super) fn damaged(key: &Key, fault: &str) -> Error {
    envelope::damaged(&layout::head(key), fault)
}

pub(super) fn lost(head_key: &str) -> Error {
    envelope::damaged(head_key, "is missing, though other records of its document are there")
}

pub(super) fn nameless(record_key: &str) -> Error {
    envelope::damaged(record_key, "belongs to a document whose head and name are lost")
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
