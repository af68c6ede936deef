//! What a watch reports.

use std::ops::RangeInclusive;

use chrono::{DateTime, Utc};
use serde::{Serialize, Serializer};

use super::position::lock_id_of;
use crate::{Holder, Key, Revision};

/// What has happened to a document.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EventKind {
    /// A revision was written.
    Written,
    /// The document was removed.
    Removed,
    /// Its lock was taken.
    Locked,
    /// Its lock was released or broken.
    Unlocked,
    /// Revisions were pruned or lost before the watch saw them. [`Event::missed`] has their numbers.
    Gap,
    /// Its history no longer has the revision that was reported last, as after a backup was put
    /// back. The event has the newest revision, and the watch goes on from there.
    Rewound,
}

/// One change to one document. It holds nothing of the document's content.
///
/// It serializes as an object with `event`, `tenant`, `project`, `stack`, `cluster`, `revision` (its
/// [number](Self::number)), `serial`, `time`, `operator` and `lock_id`. What is not known is null. A
/// gap also has `first_missed`, and a document that is no state has `kind`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Event {
    kind: EventKind,
    key: Key,
    number: Option<u64>,
    revision: Option<Revision>,
    holder: Option<Holder>,
    /// Empty for a lock whose holder is not known.
    lock_id: Option<String>,
    first_missed: Option<u64>,
}

impl Event {
    pub(super) fn new(kind: EventKind, key: &Key, number: Option<u64>) -> Self {
        let (revision, holder, lock_id, first_missed) = Default::default();
        Self { kind, key: key.clone(), number, revision, holder, lock_id, first_missed }
    }

    pub(super) fn of_revision(key: &Key, revision: Revision) -> Self {
        let kind = if revision.is_removal() { EventKind::Removed } else { EventKind::Written };
        let (lock_id, number) = (revision.lock_id().map(str::to_owned), revision.number());
        Self { lock_id, revision: Some(revision), ..Self::new(kind, key, number) }
    }

    pub(super) fn locked(key: &Key, number: Option<u64>, holder: Holder) -> Self {
        let lock_id = Some(lock_id_of(&holder));
        Self { lock_id, holder: Some(holder), ..Self::new(EventKind::Locked, key, number) }
    }

    pub(super) fn unlocked(key: &Key, number: Option<u64>, lock_id: String) -> Self {
        Self { lock_id: Some(lock_id), ..Self::new(EventKind::Unlocked, key, number) }
    }

    pub(super) fn gap(key: &Key, first: u64, last: u64) -> Self {
        Self { first_missed: Some(first), ..Self::new(EventKind::Gap, key, Some(last)) }
    }

    pub(super) fn with_kind(self, kind: EventKind) -> Self {
        Self { kind, ..self }
    }

    /// What has happened.
    pub fn kind(&self) -> EventKind {
        self.kind
    }

    /// The document that it has happened to.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The number of the revision that the document has reached with this event. `None` on a backend
    /// without history, and before the first write.
    pub fn number(&self) -> Option<u64> {
        self.number
    }

    /// The new revision. `None` for a lock, a gap, and a removal that left no revision.
    pub fn revision(&self) -> Option<&Revision> {
        self.revision.as_ref()
    }

    /// Who has taken the lock, for [`EventKind::Locked`].
    pub fn holder(&self) -> Option<&Holder> {
        self.holder.as_ref()
    }

    /// The ID of the lock that was taken or released, or that the revision was written under.
    pub fn lock_id(&self) -> Option<&str> {
        self.lock_id.as_deref().filter(|id| !id.is_empty())
    }

    /// The numbers that were passed over, for [`EventKind::Gap`].
    ///
    /// With [`NativeHistory`](crate::Capability::NativeHistory), not every number had a revision,
    /// and perhaps none had.
    pub fn missed(&self) -> Option<RangeInclusive<u64>> {
        Some(self.first_missed?..=self.number?)
    }
}

#[derive(Serialize)]
#[serde(rename = "Event")]
struct Fields<'a> {
    event: EventKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'a str>,
    tenant: Option<&'a str>,
    project: &'a str,
    stack: &'a str,
    cluster: Option<&'a str>,
    revision: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_missed: Option<u64>,
    serial: Option<u64>,
    time: Option<DateTime<Utc>>,
    operator: Option<&'a str>,
    lock_id: Option<&'a str>,
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (query, revision) = (self.key.query(), self.revision());
        let fields = Fields {
            event: self.kind,
            kind: (!self.key.is_state()).then(|| self.key.kind().as_str()),
            tenant: query.tenant(),
            project: query.project(),
            stack: query.stack(),
            cluster: query.cluster(),
            revision: self.number,
            first_missed: self.first_missed,
            serial: revision.and_then(Revision::serial),
            time: revision.and_then(Revision::time),
            operator: revision.and_then(Revision::operator).or_else(|| self.holder()?.who()),
            lock_id: self.lock_id(),
        };
        fields.serialize(serializer)
    }
}
