//! What reads, writes and listings return.

use std::fmt;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use infrastate_model::{StateFormat, StateHeader};
use serde::{Deserialize, Serialize};

use crate::{Holder, Key};

/// An opaque token for one stored value. Compare it, or hand it back as a precondition.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Version(String);

impl Version {
    /// The version that a store calls `token`: an ETag or a row's counter, say.
    pub fn new(token: impl Into<String>) -> Self {
        Self(token.into())
    }

    /// A version for a store that has none of its own: a hash of `content`.
    pub fn of_content(content: &[u8]) -> Self {
        Self(checksum(content))
    }

    /// The token.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// What is known about one write or removal, without its bytes.
///
/// It serializes as an object with `revision` (its number), `removed`, `format`, `serial`, `lineage`,
/// `size`, `checksum`, `time`, `operator` and `lock_id`. What is not known is null.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Revision {
    version: Version,
    number: Option<u64>,
    /// `None` for a removal.
    content: Option<Content>,
    time: Option<DateTime<Utc>>,
    operator: Option<String>,
    lock_id: Option<String>,
    /// The highest serial before it, where that is known and above its own.
    pub(crate) earlier_serial: Option<u64>,
    /// The serial and the lineage of a state that was not read whole.
    outline: Option<(u64, Option<String>)>,
}

/// What can be told from a document's bytes. Part of the stored format.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Content {
    pub(crate) size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) checksum: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) state: Option<StateFacts>,
}

/// What the write rules need of a state. Part of the stored format.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StateFacts {
    pub(crate) format: StateFormat,
    pub(crate) serial: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lineage: Option<String>,
    pub(crate) empty: bool,
}

impl Content {
    pub(crate) fn new(bytes: &[u8], header: Option<&StateHeader>) -> Self {
        let state = header.map(|header| StateFacts {
            format: header.format(),
            serial: header.serial(),
            lineage: header.lineage().map(bounded),
            empty: header.is_empty(),
        });
        Self { size: bytes.len() as u64, checksum: Some(checksum(bytes)), state }
    }
}

impl Revision {
    /// A revision of which only the size is known, as in a cheap listing.
    pub fn new(version: Version, size: u64) -> Self {
        Self::from_content(version, Some(Content { size, checksum: None, state: None }))
    }

    /// The revision that holds `bytes` at `key`, with all that can be told from them.
    ///
    /// Bytes that are no whole state give a revision with no [format](Self::format). This takes one
    /// pass over the bytes, so keep large ones off the executor.
    pub fn describe(key: &Key, version: Version, bytes: &[u8]) -> Self {
        let header = key.is_state().then(|| StateHeader::from_bytes(bytes).ok()).flatten();
        Self::from_content(version, Some(Content::new(bytes, header.as_ref())))
    }

    /// The revision that records a removal.
    pub fn removal(version: Version) -> Self {
        Self::from_content(version, None)
    }

    pub(crate) fn from_content(version: Version, content: Option<Content>) -> Self {
        Self {
            version,
            number: None,
            content,
            time: None,
            operator: None,
            lock_id: None,
            earlier_serial: None,
            outline: None,
        }
    }

    pub(crate) fn with_outline(self, serial: u64, lineage: Option<String>) -> Self {
        Self { outline: Some((serial, lineage.as_deref().map(bounded))), ..self }
    }

    /// Sets its place in the history.
    #[must_use]
    pub fn with_number(mut self, number: u64) -> Self {
        self.number = Some(number);
        self
    }

    /// Sets when it was written.
    #[must_use]
    pub fn with_time(mut self, time: DateTime<Utc>) -> Self {
        self.time = Some(time);
        self
    }

    /// Sets who wrote it.
    #[must_use]
    pub fn with_operator(mut self, operator: impl Into<String>) -> Self {
        self.operator = Some(operator.into());
        self
    }

    /// Sets the lock that it was written under.
    #[must_use]
    pub fn with_lock_id(mut self, lock_id: impl Into<String>) -> Self {
        self.lock_id = Some(lock_id.into());
        self
    }

    /// The token to use as a precondition. Locking does not change it.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// Its place in the history, counted from 1. `None` on a backend without history.
    ///
    /// With [`NativeHistory`](crate::Capability::NativeHistory) the numbers have gaps, and only the
    /// revisions of a history have one.
    pub fn number(&self) -> Option<u64> {
        self.number
    }

    /// Whether it records a removal, and so has no bytes.
    pub fn is_removal(&self) -> bool {
        self.content.is_none()
    }

    /// The document's size in bytes, before compression. 0 for a removal.
    pub fn size(&self) -> u64 {
        self.content().map_or(0, |content| content.size)
    }

    /// The BLAKE3 hash of the document, in hex.
    pub fn checksum(&self) -> Option<&str> {
        self.content()?.checksum.as_deref()
    }

    /// The state's format.
    pub fn format(&self) -> Option<StateFormat> {
        self.state().map(|state| state.format)
    }

    /// Whether it is known to hold a state with no resources and no outputs.
    pub fn is_empty_state(&self) -> bool {
        self.state().is_some_and(|state| state.empty)
    }

    /// The state's serial. A Pulumi checkpoint has none.
    pub fn serial(&self) -> Option<u64> {
        let state = self.state().filter(|state| state.format != StateFormat::Pulumi);
        state.map(|state| state.serial).or_else(|| Some(self.outline.as_ref()?.0))
    }

    /// The highest serial that the state is known to have had up to this revision. On an
    /// [`Engine`](crate::Engine) that includes revisions which were pruned or lost.
    pub fn highest_serial(&self) -> Option<u64> {
        self.serial().max(self.earlier_serial)
    }

    /// The tofu state's lineage.
    pub fn lineage(&self) -> Option<&str> {
        self.state()
            .map(|state| &state.lineage)
            .or_else(|| Some(&self.outline.as_ref()?.1))?
            .as_deref()
    }

    /// When it was written, by the writer's clock.
    pub fn time(&self) -> Option<DateTime<Utc>> {
        self.time
    }

    /// Who wrote it, as the writer said.
    pub fn operator(&self) -> Option<&str> {
        self.operator.as_deref()
    }

    /// The ID of the lock that it was written under.
    pub fn lock_id(&self) -> Option<&str> {
        self.lock_id.as_deref()
    }

    pub(crate) fn content(&self) -> Option<&Content> {
        self.content.as_ref()
    }

    pub(crate) fn state(&self) -> Option<&StateFacts> {
        self.content()?.state.as_ref()
    }
}

/// A document's bytes and the revision that they belong to.
#[derive(Clone, Eq, PartialEq)]
pub struct Document {
    bytes: Bytes,
    revision: Revision,
}

impl Document {
    /// The document that holds `bytes` as `revision`.
    pub fn new(bytes: Bytes, revision: Revision) -> Self {
        Self { bytes, revision }
    }

    /// The bytes.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The bytes, owned.
    pub fn into_bytes(self) -> Bytes {
        self.bytes
    }

    /// What is known about this revision.
    pub fn revision(&self) -> &Revision {
        &self.revision
    }

    /// Short for `revision().version()`.
    pub fn version(&self) -> &Version {
        self.revision.version()
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Document").field("revision", &self.revision).finish_non_exhaustive()
    }
}

/// One entry of a listing. It serializes as its `key`, `revision` and `holder`.
#[derive(Clone, Debug, Eq, PartialEq, serde::Serialize)]
pub struct Listed {
    key: Key,
    revision: Revision,
    holder: Option<Holder>,
    /// Only for a scan, which would otherwise read it again.
    #[serde(skip)]
    pub(crate) document: Option<Document>,
}

impl Listed {
    /// The entry for `key`, whose newest revision is `revision`.
    pub fn new(key: Key, revision: Revision) -> Self {
        Self { key, revision, holder: None, document: None }
    }

    /// Sets who holds its lock.
    #[must_use]
    pub fn with_holder(mut self, holder: Holder) -> Self {
        self.holder = Some(holder);
        self
    }

    /// The document's key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Its newest revision.
    pub fn revision(&self) -> &Revision {
        &self.revision
    }

    /// Who holds its lock.
    pub fn holder(&self) -> Option<&Holder> {
        self.holder.as_ref()
    }
}

pub(crate) fn checksum(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}

/// `text`, cut to 255 bytes. A cut text ends in a hash of the whole, so distinct texts stay so.
pub(crate) fn bounded(text: &str) -> String {
    const LONGEST: usize = 255;
    if text.len() <= LONGEST {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(LONGEST - 35)];
    format!("{start}...{}", &checksum(text.as_bytes())[..32])
}
