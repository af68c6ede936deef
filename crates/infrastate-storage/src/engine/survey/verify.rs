//! Reading each kept revision from both copies of its bodies.

use std::collections::HashMap;

use futures_util::future;

use super::{Cure, Flaw, Probe, Surveyor};
use crate::Result;
use crate::engine::body::{document_of, frame_of};
use crate::engine::delta::Frame;
use crate::engine::entry::{Body, Entry};
use crate::engine::{label, layout};

/// The bodies of the last chain, most of which the next one shares. `None` is one that is lost.
type Frames = HashMap<Body, Option<Frame>>;

impl Surveyor<'_> {
    pub(super) async fn verify_revisions(&mut self) -> Result<()> {
        let (mut entries, mut frames) = (std::mem::take(&mut self.survey.entries), Frames::new());
        for entry in entries.iter_mut().filter(|entry| !entry.gone) {
            if entry.content.is_none() {
                self.verify_removal(entry).await?;
            } else if !self.is_whole(entry, &mut frames).await? {
                self.survey.lost.insert(entry.revision);
                *entry = entry.to_gone();
            }
        }
        self.survey.entries = entries;
        Ok(())
    }

    /// A removal's body holds only its entry, so it can always be made again.
    async fn verify_removal(&mut self, entry: &Entry) -> Result<()> {
        for body in entry.bodies() {
            for record_key in layout::records_of(self.key, &body) {
                let found = self.engine.records.probe(&record_key).await?;
                let cure = Cure::Write(label::write(entry)?.into());
                self.note(&record_key, found.flaw(&record_key, cure));
            }
        }
        Ok(())
    }

    async fn is_whole(&mut self, entry: &Entry, frames: &mut Frames) -> Result<bool> {
        frames.retain(|body, _| entry.chain.contains(body));
        for body in &entry.chain {
            self.engine.limits.check_document_size(body.size)?;
            if !frames.contains_key(body) {
                frames.insert(body.clone(), self.read_body(body).await?);
            }
        }
        let chain = entry.chain.iter().map(|body| frames.get(body).cloned().flatten());
        let Some(chain) = chain.collect() else { return Ok(false) };
        let document = Probe::of(document_of(self.key, entry, chain).await.map(Some))?;
        if let Probe::Damaged(error) = &document {
            self.note(&layout::head(self.key), Flaw::new(error, Cure::NewHead));
        }
        Ok(document.whole().is_some())
    }

    async fn read_body(&mut self, body: &Body) -> Result<Option<Frame>> {
        let (records, mut parts) = (&self.engine.records, Vec::new());
        for part_key in (0..body.parts).map(|index| layout::part(self.key, body, index)) {
            let twins = [body.has_copy.then(|| layout::copy_of(&part_key)), Some(part_key)];
            let twins: Vec<String> = twins.into_iter().flatten().collect();
            let found = future::try_join_all(twins.iter().map(|it| records.probe(it))).await?;
            let whole = twins.iter().zip(&found).find_map(|(key, it)| Some((key, it.whole()?)));
            for (record_key, found) in twins.iter().zip(&found) {
                let cure =
                    whole.map_or(Cure::NewHead, |(source, _)| Cure::CopyFrom(source.clone()));
                self.note(record_key, found.flaw(record_key, cure));
            }
            let Some((_, payload)) = whole else { return Ok(None) };
            parts.push(payload.clone());
        }
        Ok(Some(frame_of(body, parts)))
    }
}
