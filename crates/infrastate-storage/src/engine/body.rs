//! From a document to the bodies that store it, and back.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::head::{Body, Entry};
use super::read::{Fetched, Missing};
use super::records::Records;
use super::{Engine, delta, envelope, frame, layout};
use crate::blocking::compute;
use crate::document::checksum;
use crate::record::PARALLEL_REQUESTS;
use crate::{ErrorKind, Key, Result};

pub(super) struct NewBody {
    pub(super) chain: Vec<Body>,
    pub(super) checkpoint_bytes: u64,
    pub(super) parts: Vec<(String, Bytes)>,
}

impl Engine {
    /// The document of `entry`, checked against its checksum.
    pub(super) async fn fetch_document(&self, key: &Key, entry: &Entry) -> Result<Fetched<Bytes>> {
        let document = match self.fetch_chain(key, &entry.chain).await? {
            Ok(document) => document,
            Err(missing) => return Ok(Err(missing)),
        };
        let expected = entry.content.as_ref().and_then(|content| content.checksum.clone());
        let (key, revision) = (key.clone(), entry.revision);
        compute(document.len() as u64, move || {
            if expected == Some(checksum(&document)) {
                return Ok(Ok(document));
            }
            let fault = format!("gives a checksum that revision {revision} does not have");
            Err(super::head::damaged(&key, &fault))
        })
        .await
    }

    /// Encodes `document` for `entry`, as a delta where that pays.
    ///
    /// The format fixes one thing: the bases are a leading part of the `newest` entry's chain, which
    /// no pruner deletes.
    pub(super) async fn new_body(
        &self,
        key: &Key,
        newest: Option<&Entry>,
        entry: &Entry,
        document: &Bytes,
    ) -> Result<NewBody> {
        let size = document.len() as u64;
        let is_checkpoint = entry.revision.is_multiple_of(self.tuning.checkpoint_interval);
        let mut chain = self.choose_bases(newest, is_checkpoint, size).to_vec();
        let base = self.fetch_base(key, &chain).await?;
        let work = size + base.as_ref().map_or(0, |base| base.len() as u64);
        let mut checkpoint_bytes = newest.map_or(0, |newest| newest.checkpoint_bytes);

        let (records, key, document) = (self.records.clone(), key.clone(), document.clone());
        let (revision, nonce, part_size) =
            (entry.revision, entry.nonce.clone(), self.tuning.part_size);
        compute(work, move || {
            let mut frame = None;
            if let (Some(base), Some(full)) = (base, chain.first()) {
                let delta = delta::encode(&base, &document)?;
                let stored = delta.len() as u64;
                checkpoint_bytes =
                    checkpoint_bytes.saturating_add(if is_checkpoint { stored } else { 0 });
                let pays = stored <= full.stored / 2 && checkpoint_bytes <= full.stored;
                frame = pays.then_some(delta);
            }
            let frame = match frame {
                Some(delta) => delta,
                None => {
                    (chain, checkpoint_bytes) = (Vec::new(), 0);
                    frame::compress(&document)?
                }
            };
            let parts = frame.len().div_ceil(part_size) as u32;
            let body = Body { revision, nonce, parts, stored: frame.len() as u64, size };
            let parts = (frame.chunks(part_size).zip(0..))
                .map(|(part, index)| {
                    let record_key = layout::part(&key, &body, index);
                    records.wrap(&record_key, part).map(|record| (record_key, record))
                })
                .collect::<Result<_>>()?;
            chain.push(body);
            Ok(NewBody { chain, checkpoint_bytes, parts })
        })
        .await
    }

    /// A checkpoint builds on the full body, and any other revision on the last checkpoint, so that a
    /// read takes at most three bodies.
    fn choose_bases<'a>(
        &self,
        newest: Option<&'a Entry>,
        is_checkpoint: bool,
        size: u64,
    ) -> &'a [Body] {
        let Some(newest) = newest.filter(|_| size >= self.tuning.smallest_delta) else {
            return &[];
        };
        let interval = self.tuning.checkpoint_interval;
        match newest.chain.as_slice() {
            [_, second, ..] if !is_checkpoint && second.revision.is_multiple_of(interval) => {
                &newest.chain[..2]
            }
            [_, ..] => &newest.chain[..1],
            [] => &[],
        }
    }

    /// `None` also for a base that cannot be read: a full body is how a write gets past damage.
    async fn fetch_base(&self, key: &Key, chain: &[Body]) -> Result<Option<Bytes>> {
        if chain.is_empty() {
            return Ok(None);
        }
        match self.fetch_chain(key, chain).await {
            Ok(fetched) => Ok(fetched.ok()),
            Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::TooLarge) => {
                tracing::warn!(%error, "storing a full body, since its base cannot be read");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    async fn fetch_chain(&self, key: &Key, chain: &[Body]) -> Result<Fetched<Bytes>> {
        chain.iter().try_for_each(|body| self.limits.check_document_size(body.size))?;
        let keys_of =
            |body: Body| (0..body.parts).map(move |index| layout::part(key, &body, index));
        let record_keys = Vec::from(chain).into_iter().flat_map(keys_of);
        let mut fetches = stream::iter(record_keys)
            .map(|record_key| self.fetch_part(record_key))
            .buffered(PARALLEL_REQUESTS)
            .boxed();
        let mut parts = Vec::new();
        while let Some(fetched) = fetches.try_next().await? {
            match fetched {
                Ok(part) => parts.push(part),
                Err(missing) => return Ok(Err(missing)),
            }
        }
        let work = chain.iter().fold(0, |sum: u64, body| sum.saturating_add(body.size));
        let (records, key, chain) = (self.records.clone(), key.clone(), chain.to_vec());
        compute(work, move || rebuild(&records, &key, &chain, parts).map(Ok)).await
    }

    async fn fetch_part(&self, record_key: String) -> Result<Fetched<(String, Bytes)>> {
        Ok(match self.records.get(&record_key).await? {
            Some(record) => Ok((record_key, record.value().clone())),
            None => Err(Missing(record_key)),
        })
    }
}

fn rebuild(
    records: &Records,
    key: &Key,
    chain: &[Body],
    parts: Vec<(String, Bytes)>,
) -> Result<Bytes> {
    let mut parts = parts.into_iter();
    let mut frames = Vec::new();
    for body in chain {
        let own = parts.by_ref().take(body.parts as usize);
        let opened = own.map(|(record_key, record)| records.open(&record_key, &record));
        let bytes = match opened.collect::<Result<Vec<_>>>()?.as_slice() {
            [only] => only.clone(),
            several => several.concat().into(),
        };
        frames.push(delta::Frame { bytes, size: body.size });
    }
    delta::rebuild(&frames)?.map_err(|damaged| {
        envelope::damaged(&layout::part(key, &chain[damaged], 0), "does not decompress")
    })
}
