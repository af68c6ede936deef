//! Entries for bodies of format 1, which have no label.
//!
//! The release that wrote them chose each delta's bases by a fixed rule, so the bodies alone give the
//! documents. No checksum is left to confirm one, so this gives up wherever a base is in doubt.

use bytes::Bytes;
use serde::de::IgnoredAny;

use super::labels::{self, Candidates};
use super::trace::Line;
use super::{Probe, Surveyor};
use crate::engine::entry::{Body, Entry};
use crate::engine::envelope::Header;
use crate::engine::{delta, frame, layout};
use crate::task::compute;
use crate::{Key, Result, Revision, Version};

impl Surveyor<'_> {
    /// Adds a candidate for each body of format 1 whose revision has no entry.
    pub(super) async fn salvage(&self, line: &Line, candidates: &mut Candidates) -> Result<()> {
        let bodies = labels::bodies_in(self.listed);
        let mut previous: Option<Entry> = None;
        for (&(revision, nonce), (_, last_index)) in &bodies {
            let known = || line.get(&revision).into_iter().chain(candidates.at(revision));
            let is_own = |entry: &&Entry| entry.chain.last().is_some_and(|it| it.nonce == nonce);
            if let Some(own) = known().find(is_own) {
                previous = Some(own.clone());
                continue;
            }
            if known().any(|it| !it.gone && (it.parent.is_none() || line.contains_key(&revision))) {
                continue;
            }
            let parts = last_index.saturating_add(1);
            let body =
                Body { revision, nonce: nonce.into(), parts, stored: 0, size: 0, has_copy: false };
            let entry = self.reconstruct(previous.as_ref(), body).await?;
            let rivals = bodies.range((revision, "")..(revision.saturating_add(1), "")).count() - 1;
            if rivals == 0 || candidates.proven.contains(nonce) {
                entry.iter().for_each(|entry| candidates.add_proven(entry.clone()));
                previous = entry;
            } else if entry.is_none_or(|entry| self.is_base(&entry)) {
                previous = None;
            }
        }
        Ok(())
    }

    fn is_base(&self, entry: &Entry) -> bool {
        self.engine.bases(entry, entry.revision + 1).len() == entry.chain.len()
    }

    /// The entry that `body` had, if it is of format 1 and gives a whole document.
    async fn reconstruct(&self, previous: Option<&Entry>, mut body: Body) -> Result<Option<Entry>> {
        let Some(frame) = self.read_format_1(&body).await? else { return Ok(None) };
        let (key, limit) = (self.key.clone(), self.engine.limits.document_size());
        body.stored = frame.len() as u64;
        let open = move || Ok(frame::decompress(&frame, limit)?.map(|it| (is_full(&key, &it), it)));
        let Some((is_full, content)) = compute(u64::MAX, open).await? else { return Ok(None) };

        let mut chain = if is_full { Vec::new() } else { self.sure_bases(previous, body.revision) };
        let size = match chain.last() {
            None => is_full.then_some(content.len() as u64),
            Some(base) => delta::size_of_result(&content, base.size),
        };
        let Some(size) = size else { return Ok(None) };
        let (revision, nonce) = (body.revision, body.nonce.clone());
        chain.push(Body { size, ..body });
        let fetched = self.engine.fetch_chain(self.key, &chain).await;
        let Probe::Whole(document) = Probe::of(fetched.map(|it| it.ok()))? else { return Ok(None) };

        let key = self.key.clone();
        let described = compute(size, move || Ok(describe(&key, &document))).await?;
        let (content, time) = (described.content().cloned(), self.engine.tuning.now());
        let entry = Entry { revision, nonce, time, content, chain, ..Entry::default() };
        Ok(Some(entry)
            .filter(|it| it.is_sound() && described.format().is_some() == self.key.is_state()))
    }

    /// The bases of a delta at `revision`, or none if a body that is gone may have been one.
    fn sure_bases(&self, previous: Option<&Entry>, revision: u64) -> Vec<Body> {
        let Some(previous) = previous else { return Vec::new() };
        let (bases, interval) =
            (self.engine.bases(previous, revision), self.engine.tuning.checkpoint_interval);
        // A prune of format 1 leaves gaps, but only after bodies that it keeps as bases.
        let follows = previous.revision + 1 == revision || self.is_base(previous);
        let has_checkpoint = revision.is_multiple_of(interval)
            || bases.last().is_some_and(|base| base.revision >= revision - revision % interval);
        if follows && has_checkpoint { bases.to_vec() } else { Vec::new() }
    }

    async fn read_format_1(&self, body: &Body) -> Result<Option<Bytes>> {
        let (records, mut frame) = (&self.engine.records, Vec::new());
        for record_key in (0..body.parts).map(|index| layout::part(self.key, body, index)) {
            let Probe::Whole(record) = Probe::of(records.get(&record_key).await)? else {
                return Ok(None);
            };
            match Probe::of(records.open(&record_key, record.value()).map(Some))? {
                Probe::Whole(part) if Header::read(&record_key, record.value())?.version == 1 => {
                    frame.extend_from_slice(&part);
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(frame.into()))
    }
}

fn describe(key: &Key, document: &[u8]) -> Revision {
    Revision::describe(key, Version::new(""), document)
}

/// Whether `content` is a document, and not the instructions of a delta.
fn is_full(key: &Key, content: &[u8]) -> bool {
    if key.is_state() {
        return describe(key, content).format().is_some();
    }
    let mut values = serde_json::Deserializer::from_slice(content).into_iter::<IgnoredAny>();
    let is_json = content.starts_with(b"{") && values.next().is_some_and(|first| first.is_ok());
    is_json || delta::size_of_result(content, u64::MAX).is_none()
}
