//! What a check, a repair and a prune report.

use std::fmt;

use crate::{Key, Revision};

/// What a check found in one document.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Health {
    key: Option<Key>,
    faults: Vec<Fault>,
    whole: Vec<u64>,
    lost: Vec<u64>,
    caution: Option<Caution>,
}

impl Health {
    /// The document at `key`, with no fault.
    pub fn new(key: Key) -> Self {
        Self { key: Some(key), ..Self::default() }
    }

    /// For faults that belong to the whole store, or to a document whose name is lost.
    pub fn unnamed() -> Self {
        Self::default()
    }

    /// Adds a fault.
    #[must_use]
    pub fn with_fault(mut self, fault: Fault) -> Self {
        self.faults.push(fault);
        self
    }

    /// Adds the numbers of revisions that are `whole` and of those that are `lost`, in rising order.
    #[must_use]
    pub fn with_revisions(
        mut self,
        whole: impl IntoIterator<Item = u64>,
        lost: impl IntoIterator<Item = u64>,
    ) -> Self {
        self.whole.extend(whole);
        self.lost.extend(lost);
        self
    }

    /// Sets what needs attention although it is no damage.
    #[must_use]
    pub fn with_caution(self, caution: Caution) -> Self {
        Self { caution: Some(caution), ..self }
    }

    /// What needs attention although it is no damage.
    pub fn caution(&self) -> Option<Caution> {
        self.caution
    }

    /// The document's key. `None` if it is [unnamed](Self::unnamed).
    pub fn key(&self) -> Option<&Key> {
        self.key.as_ref()
    }

    /// Whether it has a fault. That need not have cost a revision.
    pub fn is_damaged(&self) -> bool {
        !self.faults.is_empty()
    }

    /// What is wrong.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// The kept revisions that can be read, now or after a repair. Empty on a backend without history.
    pub fn whole_revisions(&self) -> &[u64] {
        &self.whole
    }

    /// The kept revisions that no repair can bring back.
    pub fn lost_revisions(&self) -> &[u64] {
        &self.lost
    }
}

/// Something about a document that no repair changes, and that its owner should act on.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Caution {
    /// Release 0.1 stored the newest revision once only. A write or a prune gives it a copy.
    NoSecondCopy,
    /// A repair found nothing to bring back. The state cannot be read until it is written or removed.
    ContentLost,
}

/// One thing that is wrong. Its text says what, and holds nothing of a document's content.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Fault {
    description: String,
    record: Option<String>,
}

impl Fault {
    /// A fault that is shown as `description`.
    pub fn new(description: impl Into<String>) -> Self {
        Self { description: description.into(), record: None }
    }

    /// Sets the key of the record that it is in.
    #[must_use]
    pub fn with_record(mut self, record_key: impl Into<String>) -> Self {
        self.record = Some(record_key.into());
        self
    }

    /// The key of the damaged or missing record, on a backend that has records.
    pub fn record(&self) -> Option<&str> {
        self.record.as_deref()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.description)
    }
}

/// What a repair did to one document, or would do.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Repair {
    /// What it found. If that is no damage, it did nothing.
    pub health: Health,
    /// Whether the head is written anew. If not, each fault is mended where it is.
    pub rebuilds_head: bool,
    /// Whether the old head could not be read, so that a lock in it is gone.
    pub forgets_lock: bool,
    /// The newest whole revision, whose content a read gives afterwards.
    pub current: Option<Revision>,
    /// The number under which that content is stored again, if the newest revision is lost. If no
    /// revision is whole, this one has no content: see [`Caution::ContentLost`].
    pub new_revision: Option<u64>,
    /// How many earlier writes had a number as high as the current revision's. Only the lost head
    /// could prove that they were refused or abandoned. They stay in the store until a prune.
    pub rival_writes: u64,
    /// A whole revision that follows the head's newest, and that the repair leaves out. Either its
    /// write failed or is under way, or the head is an old one. A repair
    /// [can take it](super::RepairOptions::with_later_write) until the next write or prune.
    pub later_write: Option<Revision>,
}

/// What a [prune](super::prune) deleted of one document.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Pruned {
    /// The document's key.
    pub key: Key,
    /// How many of its revisions.
    pub revisions: u64,
}
