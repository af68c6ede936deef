//! Reading documents within the readers' memory budget, for every family of routes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use axum::response::Response;
use bytes::Bytes;
use infrastate_storage::{
    Capability, Document, ErrorKind, HistoryOptions, Key, ReadOptions, Revision,
};

use super::caller::Caller;
use crate::bounds::locked;
use crate::bounds::read_memory::{ReadMemory, Reservation};
use crate::wire::held::hold_bytes;
use crate::wire::refusal::Refusal;
use crate::wire::reply::{self, Encoded};

const MOST_SIZES: usize = 10_000;

/// What the readers of one API share.
pub(super) struct Readers {
    pub(super) memory: ReadMemory,
    /// For a backend that cannot tell a size without reading: each document's at its last read.
    sizes: Mutex<HashMap<Key, u64>>,
    on_their_way: Mutex<HashMap<CopyName, Weak<SharedCopy>>>,
}

/// A key, a version, and whether the reader takes gzip.
type CopyName = (Key, String, bool);

/// A document as it is sent, to however many readers.
struct SharedCopy {
    body: Encoded,
    _reservation: Reservation,
}

impl Readers {
    pub(super) fn new(budget: u64) -> Self {
        let memory = ReadMemory::new(budget);
        Self { memory, sizes: Mutex::default(), on_their_way: Mutex::default() }
    }

    fn remember_size(&self, key: &Key, size: u64) {
        let mut sizes = locked(&self.sizes);
        if sizes.len() >= MOST_SIZES {
            sizes.clear();
        }
        sizes.insert(key.clone(), size);
    }

    fn copy(&self, name: &CopyName) -> Option<Arc<SharedCopy>> {
        locked(&self.on_their_way).get(name)?.upgrade()
    }

    /// Of two readers who made a copy at the same time, the second takes the first one's.
    fn share(&self, name: CopyName, copy: SharedCopy) -> Arc<SharedCopy> {
        let mut copies = locked(&self.on_their_way);
        copies.retain(|_, copy| copy.strong_count() > 0);
        let known = copies.entry(name).or_default();
        let copy = known.upgrade().unwrap_or_else(|| Arc::new(copy));
        *known = Arc::downgrade(&copy);
        copy
    }
}

impl SharedCopy {
    fn response(self: Arc<Self>) -> Response {
        let Encoded { bytes, is_gzip } = self.body.clone();
        Encoded { bytes: hold_bytes(bytes, self), is_gzip }.into_json()
    }
}

impl Caller<'_> {
    /// Waits for `bytes` of the budget. Whoever waits while holding a reservation can wait in vain.
    pub(crate) async fn reserve(
        &self,
        tenant: Option<&str>,
        bytes: u64,
    ) -> Result<Reservation, Refusal> {
        self.api.readers.memory.reserve(tenant, bytes, self.api.body_timeout).await
    }

    /// A reservation for an answer whose size shows only once it is made, such as a listing.
    pub(crate) async fn reserve_report(
        &self,
        tenant: Option<&str>,
    ) -> Result<Reservation, Refusal> {
        self.reserve(tenant, self.api.readers.memory.largest_small()).await
    }

    /// The document's size without reading it. On a backend with no history it is a guess.
    pub(crate) async fn size_of(&self, key: &Key, revision: Option<u64>) -> Result<u64, Refusal> {
        Ok(self.look_up(key, revision).await?.0)
    }

    /// Makes the next guess at the size of the latest document `size`.
    pub(crate) fn note_size(&self, key: &Key, size: u64) {
        if !self.has_history() {
            self.api.readers.remember_size(key, size);
        }
    }

    /// The document, and a reservation of `copies` times its size.
    pub(crate) async fn read(
        &self,
        key: &Key,
        revision: Option<u64>,
        copies: u64,
    ) -> Result<Option<(Document, Reservation)>, Refusal> {
        let size = self.size_of(key, revision).await?;
        let reservation = self.reserve(key.query().tenant(), size.saturating_mul(copies)).await?;
        self.read_within(reservation, key, revision, copies).await
    }

    /// The document as an answer. All who read one version at the same time share one copy.
    pub(crate) async fn send_document(
        &self,
        key: &Key,
        revision: Option<u64>,
    ) -> Result<Option<(Revision, Response)>, Refusal> {
        let (readers, takes_gzip) = (&self.api.readers, reply::accepts_gzip(&self.head.headers));
        let name = |of: &Revision| (key.clone(), of.version().as_str().to_owned(), takes_gzip);
        let (size, expected) = self.look_up(key, revision).await?;
        let shared = || {
            let expected = expected.as_ref()?;
            Some((expected.clone(), readers.copy(&name(expected))?.response()))
        };
        if let Some(answer) = shared() {
            return Ok(Some(answer));
        }
        // The second copy is what it is rebuilt from, and then what it is compressed to.
        let reservation = self.reserve(key.query().tenant(), size.saturating_mul(2)).await?;
        // A reader who was ahead in the queue may have made the copy by now.
        if let Some(answer) = shared() {
            return Ok(Some(answer));
        }
        let read = self.read_within(reservation, key, revision, 2).await?;
        let Some((document, reservation)) = read else { return Ok(None) };
        let found = document.revision().clone();
        if let Some(copy) = readers.copy(&name(&found)) {
            return Ok(Some((found, copy.response())));
        }
        let body = Encoded::new(document.into_bytes(), takes_gzip).await?;
        reservation.resize(body.bytes.len() as u64);
        let copy = readers.share(name(&found), SharedCopy { body, _reservation: reservation });
        Ok(Some((found, copy.response())))
    }

    /// `json` as an answer, compressed if the caller takes that, which holds `reservation`.
    pub(crate) async fn send_json(
        &self,
        json: Bytes,
        reservation: Reservation,
    ) -> Result<Response, Refusal> {
        Ok(reservation.attach(reply::compressed(&self.head.headers, json).await?))
    }

    async fn read_within(
        &self,
        reservation: Reservation,
        key: &Key,
        revision: Option<u64>,
        copies: u64,
    ) -> Result<Option<(Document, Reservation)>, Refusal> {
        let options = revision.into_iter().fold(ReadOptions::new(), ReadOptions::with_revision);
        let document = self.api.storage.read(key, options).await?;
        let size = document.as_ref().map_or(0, |document| document.bytes().len() as u64);
        if revision.is_none() {
            self.note_size(key, size);
        }
        reservation.resize(size.saturating_mul(copies));
        Ok(document.map(|document| (document, reservation)))
    }

    /// The size to expect, and the revision if the backend can tell it without reading.
    async fn look_up(
        &self,
        key: &Key,
        revision: Option<u64>,
    ) -> Result<(u64, Option<Revision>), Refusal> {
        let readers = &self.api.readers;
        let unknown = readers.memory.budget() / 16;
        if !self.has_history() {
            let last = locked(&readers.sizes).get(key).copied();
            return Ok((last.filter(|_| revision.is_none()).unwrap_or(unknown), None));
        }
        let before = revision.map(|number| number.saturating_add(1));
        let newest = HistoryOptions::new().with_limit(1);
        let options = before.into_iter().fold(newest, HistoryOptions::with_before);
        match self.api.storage.history(key, options).await {
            Ok(mut found) => {
                let found = found.pop().filter(|it| revision.is_none() || it.number() == revision);
                Ok((found.as_ref().map_or(0, Revision::size), found))
            }
            Err(error) if error.kind() == ErrorKind::Unavailable => Err(error.into()),
            // The read says best what is wrong, and may even succeed.
            Err(_) => Ok((unknown, None)),
        }
    }

    fn has_history(&self) -> bool {
        self.api.storage.capabilities().has(Capability::History)
    }
}
