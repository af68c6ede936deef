//! From a document to the bodies that store it, and back.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::delta::{self, Frame};
use super::entry::{Body, Entry};
use super::read::{Fetched, Missing};
use super::records::Records;
use super::{Engine, envelope, frame, label, layout};
use crate::document::checksum;
use crate::record::PARALLEL_REQUESTS;
use crate::task::compute;
use crate::{ErrorKind, Key, Result};

/// An entry with its chain, and the records that must exist before a head names it.
#[derive(Clone)]
pub(super) struct Encoded {
    pub(super) entry: Entry,
    pub(super) records: Vec<(String, Bytes)>,
}

impl Engine {
    /// The document of `entry`, checked against its checksum.
    pub(super) async fn fetch_document(&self, key: &Key, entry: &Entry) -> Result<Fetched<Bytes>> {
        match self.fetch_frames(key, &entry.chain).await? {
            Ok(frames) => document_of(key, entry, frames).await.map(Ok),
            Err(missing) => Ok(Err(missing)),
        }
    }

    /// Encodes `document` as a body called `nonce` for `entry`, as a delta where that pays.
    ///
    /// The format fixes one thing: the bases are a leading part of the `previous` entry's chain.
    pub(super) async fn encode(
        &self,
        key: &Key,
        previous: Option<&Entry>,
        mut entry: Entry,
        nonce: String,
        document: &Bytes,
    ) -> Result<Encoded> {
        let (revision, size) = (entry.revision, document.len() as u64);
        let is_checkpoint = revision.is_multiple_of(self.tuning.checkpoint_interval);
        // A base of format 1 has no copy, so one damaged record would take this revision with it.
        let previous = previous.filter(|previous| {
            size >= self.tuning.smallest_delta && previous.chain.iter().all(|body| body.has_copy)
        });
        let mut chain = previous.map_or(&[][..], |it| self.bases(it, revision)).to_vec();
        let base = self.fetch_base(key, &chain).await?;
        let work = size + base.as_ref().map_or(0, |base| base.len() as u64);
        let mut checkpoint_bytes = previous.map_or(0, |previous| previous.checkpoint_bytes);

        let (records, key, document) = (self.records.clone(), key.clone(), document.clone());
        let part_size = self.tuning.part_size;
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
            let (parts, stored) = (frame.len().div_ceil(part_size) as u32, frame.len() as u64);
            chain.push(Body { revision, nonce, parts, stored, size, has_copy: true });
            (entry.chain, entry.checkpoint_bytes) = (chain, checkpoint_bytes);
            wrap_parts(&records, &key, entry, &frame.chunks(part_size).collect::<Vec<_>>())
        })
        .await
    }

    pub(super) fn encode_removal(&self, key: &Key, entry: Entry) -> Result<Encoded> {
        wrap_parts(&self.records, key, entry, &[&[]])
    }

    /// A checkpoint builds on the full body, and any other revision on the last checkpoint, so that a
    /// read takes at most three bodies.
    pub(super) fn bases<'a>(&self, previous: &'a Entry, revision: u64) -> &'a [Body] {
        let is_checkpoint = |number: u64| number.is_multiple_of(self.tuning.checkpoint_interval);
        match previous.chain.as_slice() {
            [_, second, ..] if !is_checkpoint(revision) && is_checkpoint(second.revision) => {
                &previous.chain[..2]
            }
            [_, ..] => &previous.chain[..1],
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

    pub(super) async fn fetch_chain(&self, key: &Key, chain: &[Body]) -> Result<Fetched<Bytes>> {
        let frames = match self.fetch_frames(key, chain).await? {
            Ok(frames) => frames,
            Err(missing) => return Ok(Err(missing)),
        };
        let (key, chain) = (key.clone(), chain.to_vec());
        compute(work_of(&chain), move || rebuild(&key, &chain, &frames).map(Ok)).await
    }

    async fn fetch_frames(&self, key: &Key, chain: &[Body]) -> Result<Fetched<Vec<Frame>>> {
        chain.iter().try_for_each(|body| self.limits.check_document_size(body.size))?;
        let parts_of = |body: Body| {
            (0..body.parts).map(move |index| (layout::part(key, &body, index), body.has_copy))
        };
        let mut fetches = stream::iter(Vec::from(chain).into_iter().flat_map(parts_of))
            .map(|(record_key, has_copy)| self.fetch_part(record_key, has_copy))
            .buffered(PARALLEL_REQUESTS)
            .boxed();
        let mut parts = Vec::new();
        while let Some(fetched) = fetches.try_next().await? {
            match fetched {
                Ok(part) => parts.push(part),
                Err(missing) => return Ok(Err(missing)),
            }
        }
        let mut parts = parts.into_iter();
        let frame = |body| frame_of(body, parts.by_ref().take(body.parts as usize).collect());
        Ok(Ok(chain.iter().map(frame).collect()))
    }

    /// The payload of a part or, failing that, of its copy.
    pub(super) async fn fetch_part(
        &self,
        record_key: String,
        has_copy: bool,
    ) -> Result<Fetched<Bytes>> {
        let first = self.records.payload(&record_key).await;
        let needs_copy = match &first {
            Ok(payload) => payload.is_none(),
            // A failing disk gives an error in place of the bytes.
            Err(error) => matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Other),
        };
        if has_copy && needs_copy {
            let copy_key = layout::copy_of(&record_key);
            match self.records.payload(&copy_key).await {
                Ok(Some(copy)) => {
                    tracing::warn!("the record {record_key} cannot be read, so its copy is");
                    return Ok(Ok(copy));
                }
                // A prune may have deleted it, and then the damage no longer matters.
                Ok(None) if first.as_ref().is_err_and(|it| it.kind() == ErrorKind::Damaged) => {
                    return Ok(Err(Missing(copy_key)));
                }
                Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
                _ => {}
            }
        }
        Ok(first?.ok_or(Missing(record_key)))
    }
}

/// The frame in the payloads of a body's `parts`, without the label.
pub(super) fn frame_of(body: &Body, parts: Vec<Bytes>) -> Frame {
    let mut bytes = match parts.as_slice() {
        [only] => only.clone(),
        several => several.concat().into(),
    };
    bytes.truncate(usize::try_from(body.stored).unwrap_or(usize::MAX));
    Frame { bytes, size: body.size }
}

/// The document that the `frames` of the chain of `entry` give, checked against its checksum.
pub(super) async fn document_of(key: &Key, entry: &Entry, frames: Vec<Frame>) -> Result<Bytes> {
    let expected = entry.content.as_ref().and_then(|content| content.checksum.clone());
    let (key, chain, revision) = (key.clone(), entry.chain.clone(), entry.revision);
    compute(work_of(&chain), move || {
        let document = rebuild(&key, &chain, &frames)?;
        if expected == Some(checksum(&document)) {
            return Ok(document);
        }
        let fault = format!("gives a checksum that revision {revision} does not have");
        Err(super::head::damaged(&key, &fault))
    })
    .await
}

fn work_of(chain: &[Body]) -> u64 {
    chain.iter().fold(0, |sum: u64, body| sum.saturating_add(body.size))
}

fn rebuild(key: &Key, chain: &[Body], frames: &[Frame]) -> Result<Bytes> {
    delta::rebuild(frames)?.map_err(|damaged| {
        envelope::damaged(&layout::part(key, &chain[damaged], 0), "does not decompress")
    })
}

/// Makes two records of each part of the last body of `entry`. The last part gets the label.
fn wrap_parts(records: &Records, key: &Key, entry: Entry, parts: &[&[u8]]) -> Result<Encoded> {
    let mut wrapped = Vec::new();
    if let (Some(body), Some((last, others))) = (entry.bodies().last(), parts.split_last()) {
        let last = [*last, &label::write(&entry)?].concat();
        for (payload, index) in others.iter().copied().chain([&last[..]]).zip(0..) {
            let part_key = layout::part(key, body, index);
            let copy_key = layout::copy_of(&part_key);
            for record_key in [part_key, copy_key] {
                let record = records.wrap(&record_key, payload)?;
                wrapped.push((record_key, record));
            }
        }
    }
    Ok(Encoded { entry, records: wrapped })
}
