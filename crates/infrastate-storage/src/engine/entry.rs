//! What is kept about one revision. Its JSON is part of the stored format.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::envelope;
use super::head::LaterFields;
use crate::document::Content;
use crate::{Key, Result, Revision, Version};

/// No revision or counter is higher, so that the engine's arithmetic cannot overflow.
pub(super) const HIGHEST_NUMBER: u64 = 1 << 62;

const LONGEST_CHAIN: usize = 3;
const NONCE_BYTES: usize = 16;

/// One revision.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Entry {
    pub(super) revision: u64,
    /// Tells a writer its own entry from a rival's with the same number and content.
    pub(super) nonce: String,
    /// The nonce of the revision before it. The first has none, nor has any of format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) parent: Option<String>,
    pub(super) time: DateTime<Utc>,
    /// Its place in the order of writes, where `time` does not give that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stored_at: Option<DateTime<Utc>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) operator: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) lock_id: Option<String>,
    /// Absent for a removal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) content: Option<Content>,
    /// The highest serial of an earlier revision, unless this one's is as high.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) highest_serial: Option<u64>,
    /// A full body, and then each delta on the body before it.
    pub(super) chain: Vec<Body>,
    /// The stored size of all checkpoint deltas since the chain's full body.
    pub(super) checkpoint_bytes: u64,
    /// It was pruned or lost, and only holds its number's place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) gone: bool,
    #[serde(flatten)]
    pub(super) later: LaterFields,
}

/// One zstd frame, cut into parts.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Body {
    pub(super) revision: u64,
    pub(super) nonce: String,
    pub(super) parts: u32,
    /// Bytes in the frame.
    pub(super) stored: u64,
    /// Bytes in the document that the frame gives.
    pub(super) size: u64,
    /// Whether it has a label and each part is stored twice, which holds for all but format 1.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_copy: bool,
}

impl Entry {
    /// The revision after `previous`, as yet with no chain. It shows `time`, or else `now`.
    pub(super) fn after(
        previous: Option<&Self>,
        content: Option<Content>,
        time: Option<DateTime<Utc>>,
        now: DateTime<Utc>,
    ) -> Result<Self> {
        // Clocks differ, and a revision must still come after its parent.
        let earliest =
            previous.and_then(|it| it.stored_at().checked_add_signed(TimeDelta::nanoseconds(1)));
        let (time, stored_at) = (time.unwrap_or(now), now.max(earliest.unwrap_or(now)));
        let serial = content.as_ref().and_then(|it| it.state.as_ref()).map(|state| state.serial);
        let highest_serial = previous.and_then(Self::highest_serial);
        Ok(Self {
            revision: previous.map_or(0, |it| it.revision) + 1,
            nonce: new_nonce()?,
            parent: previous.map(|it| it.nonce.clone()),
            time,
            stored_at: Some(stored_at).filter(|stored_at| *stored_at != time),
            content,
            highest_serial: highest_serial.filter(|highest| Some(*highest) > serial),
            ..Self::default()
        })
    }

    /// The stand-in for a revision of which only the number is known.
    pub(super) fn unknown(revision: u64) -> Self {
        Self { revision, gone: true, ..Self::default() }
    }

    /// What stays of a revision that is pruned or lost. Its checksum would confirm a guess at a
    /// secret, and its nonce lets a slow writer learn whether its put landed.
    pub(super) fn to_gone(&self) -> Self {
        Self {
            nonce: self.nonce.clone(),
            time: self.stored_at(),
            highest_serial: self.highest_serial(),
            ..Self::unknown(self.revision)
        }
    }

    pub(super) fn stored_at(&self) -> DateTime<Utc> {
        self.stored_at.unwrap_or(self.time)
    }

    /// Whether a repair stored it in the place of a state that it could not bring back. Any other
    /// removal follows a revision that has a nonce.
    pub(super) fn is_loss(&self, key: &Key) -> bool {
        key.is_state() && self.content.is_none() && self.parent.as_deref() == Some("")
    }

    /// Notes that the state has had `serial`, and tells whether that is news.
    pub(super) fn note_serial(&mut self, serial: Option<u64>) -> bool {
        let is_news = serial > self.highest_serial();
        if is_news {
            self.highest_serial = serial;
        }
        is_news
    }

    pub(super) fn highest_serial(&self) -> Option<u64> {
        let state = self.content.as_ref().and_then(|content| content.state.as_ref());
        state.map(|state| state.serial).max(self.highest_serial)
    }

    /// The bodies that it needs. A removal has one with nothing but a label, except in format 1.
    pub(super) fn bodies(&self) -> Vec<Body> {
        if self.content.is_some() || self.parent.is_none() || self.gone {
            return self.chain.clone();
        }
        let (revision, nonce) = (self.revision, self.nonce.clone());
        vec![Body { revision, nonce, parts: 1, stored: 0, size: 0, has_copy: true }]
    }

    /// A checksum does not vouch for this, since anyone who can write to the store can make one.
    pub(super) fn is_sound(&self) -> bool {
        let is_sound = |body: &Body| {
            body.revision <= self.revision
                && is_hex(&body.nonce, NONCE_BYTES)
                && (1..=u32::from(u16::MAX)).contains(&body.parts)
        };
        (1..=HIGHEST_NUMBER).contains(&self.revision)
            && self.content.is_none() == self.chain.is_empty()
            && !(self.gone && self.content.is_some())
            && self.chain.len() <= LONGEST_CHAIN
            && self.bodies().iter().all(is_sound)
    }

    pub(super) fn to_revision(&self) -> Revision {
        let version = Version::new(format!("{}-{}", self.revision, self.nonce));
        let mut revision = Revision::from_content(version, self.content.clone())
            .with_number(self.revision)
            .with_time(self.time);
        revision.earlier_serial = self.highest_serial;
        if let Some(operator) = &self.operator {
            revision = revision.with_operator(operator);
        }
        if let Some(lock_id) = &self.lock_id {
            revision = revision.with_lock_id(lock_id);
        }
        revision
    }
}

pub(super) fn new_nonce() -> Result<String> {
    envelope::nonce::<NONCE_BYTES>()
}

/// Whether `entries` are numbered from `first` on, and each can be followed safely.
pub(super) fn are_sound(entries: &[Entry], first: u64) -> bool {
    entries.iter().zip(first..).all(|(entry, number)| entry.revision == number && entry.is_sound())
}

/// A nonce becomes part of a record key, which a store may use as a path.
pub(super) fn is_hex(nonce: &str, bytes: usize) -> bool {
    nonce.len() == 2 * bytes
        && nonce.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}
