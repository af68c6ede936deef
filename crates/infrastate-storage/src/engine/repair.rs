//! Acting on a survey, until the next one finds nothing.

use bytes::Bytes;

use super::body::Encoded;
use super::commit::is_transient;
use super::entry::Entry;
use super::head::Head;
use super::read::Missing;
use super::records::{contended, retry};
use super::survey::{Cure, Survey, stamp};
use super::{Engine, envelope, layout};
use crate::document::bounded;
use crate::rules::check_holder;
use crate::upkeep::{Health, Repair, RepairOptions};
use crate::{Error, Key, Result, Version};

const MOST_ROUNDS: usize = 8;

impl Engine {
    pub(super) async fn repair_document(
        &self,
        key: &Key,
        options: &RepairOptions,
    ) -> Result<Repair> {
        let mut done = None;
        for _ in 0..MOST_ROUNDS {
            let mut survey = self.survey(key).await?;
            if options.takes_later_write() {
                survey.take_later_write(key);
            }
            // A record of the document has opened, so this process has the store's keys.
            if survey.head.is_some() || survey.newest_whole().is_some() {
                let flaw = self.marker_flaw(true).await?;
                survey.flaws.extend(flaw.map(|it| (layout::MARKER.into(), it)));
            } else if survey.flaws.is_empty() && done.is_none() {
                return self.repair_marker_alone(key, options).await;
            }
            let plan = describe(key, &survey);
            if survey.flaws.is_empty() || options.is_dry_run() {
                return Ok(done.unwrap_or(plan));
            }
            if done.is_none() || survey.needs_new_head() {
                done = Some(plan);
            }
            self.cure(key, &survey, options).await?;
        }
        Err(contended())
    }

    /// For a name with no document, whose first write a damaged marker refuses.
    async fn repair_marker_alone(&self, key: &Key, options: &RepairOptions) -> Result<Repair> {
        let found = self.records.get(layout::MARKER).await?;
        let (Some(found), Some(flaw)) = (found, self.marker_flaw(false).await?) else {
            return Ok(Repair { health: Health::new(key.clone()), ..Repair::default() });
        };
        self.records.opens_a_document().await?;
        if !options.is_dry_run() {
            let (store, marker) = (&self.records.store, self.records.wrap(layout::MARKER, &[])?);
            retry(|| store.put(layout::MARKER, marker.clone(), Some(found.version()))).await?;
        }
        let health = Health::unnamed().with_fault(flaw.to_fault(layout::MARKER));
        Ok(Repair { health, ..Repair::default() })
    }

    /// Gives up without an error if the document changes meanwhile.
    async fn cure(&self, key: &Key, survey: &Survey, options: &RepairOptions) -> Result<()> {
        let head_key = layout::head(key);
        if let Some(mut head) = survey.head.clone().filter(|_| changes_newest(survey)) {
            head.evict_expired(options.lock_id(), self.tuning.now());
            check_holder(key, options.lock_id(), head.holder().as_ref())
                .map_err(|refusal| with_way_past_lock(refusal, key, survey))?;
        }
        let mut unneeded = Vec::new();
        for (record_key, flaw) in &survey.flaws {
            let version = self.set_aside(key, record_key).await?;
            let payload = match &flaw.cure {
                Cure::Write(payload) => Some(payload.clone()),
                Cure::CopyFrom(source) => self.records.payload(source).await?,
                Cure::Delete | Cure::NewHead => {
                    unneeded.extend(
                        version.as_ref().map(|_| record_key.clone()).filter(|it| *it != head_key),
                    );
                    None
                }
            };
            if let Some(payload) = payload {
                let (store, record) =
                    (&self.records.store, self.records.wrap(record_key, &payload)?);
                retry(|| store.put(record_key, record.clone(), version.as_ref())).await?;
            }
        }
        if !survey.needs_new_head() || self.commit_new_head(key, survey, options).await? {
            self.records.delete_all(unneeded.into_iter().collect()).await?;
        }
        Ok(())
    }

    /// Keeps the bytes at `record_key` until the next prune. Returns their version, if there are any.
    async fn set_aside(&self, key: &Key, record_key: &str) -> Result<Option<Version>> {
        let Some(record) = self.records.get(record_key).await? else { return Ok(None) };
        let (folder, id) = (layout::folder(layout::SET_ASIDE, key), envelope::nonce::<8>()?);
        let wrap = |(index, bytes): (usize, &[u8])| {
            let (aside_key, payload) =
                (format!("{folder}{id}-{index}"), [record_key.as_bytes(), b"\n", bytes]);
            self.records.wrap(&aside_key, &payload.concat()).map(|record| (aside_key, record))
        };
        let records = record.value().chunks(self.tuning.largest_payload).enumerate().map(wrap);
        self.records.create_all(records.collect::<Result<_>>()?).await?;
        Ok(Some(record.version().clone()))
    }

    /// Tells whether the head is known to be stored.
    async fn commit_new_head(
        &self,
        key: &Key,
        survey: &Survey,
        options: &RepairOptions,
    ) -> Result<bool> {
        let Some((entries, document)) = self.saved_entries(key, survey, options).await? else {
            return Ok(false);
        };
        let page_length = survey.head.as_ref().map_or(self.tuning.page_length, |it| it.page_length);
        let (mut head, mut records) = (Head::new(key, page_length), Vec::new());
        if let (Some(newest), Some(document)) = (entries.last(), &document) {
            let (outputs, record) = self.keep_outputs(key, newest, document, None).await?;
            head.outputs = outputs;
            records.extend(record);
        }
        head.floor = entries.iter().find(|entry| !entry.gone).map_or(1, |entry| entry.revision);
        let kept = entries.into_iter().filter(|entry| entry.revision >= head.floor).collect();
        records.extend(self.replace_entries(key, &mut head, kept)?);
        records.push(self.records.name_record(key)?);
        self.records.create_all(records).await?;

        // The survey took a while, in which the lock may have been taken, renewed or released.
        let head_key = layout::head(key);
        let found = self.find_head(&head_key).await?;
        if stamp(found.head.whole()) != stamp(survey.head.as_ref()) {
            return Ok(false);
        }
        if let Some(current) = found.head.whole() {
            head.succeed(current);
        }
        if changes_newest(survey) && survey.head.is_some() {
            head.evict_expired(options.lock_id(), self.tuning.now());
            check_holder(key, options.lock_id(), head.holder().as_ref())?;
        }
        (head.epoch, head.counter) = (Head::new_epoch()?, head.counter + 1);
        let value = self.records.wrap_json(&head_key, &head)?;
        match self.records.store.put(&head_key, value, found.version.as_ref()).await {
            Err(error) if is_transient(&error) => Ok(false),
            stored => stored,
        }
    }

    /// The entries of the new head and its newest document, or `None` if a prune came between.
    ///
    /// A lost revision's number is never used again, so if the newest is lost, the newest whole one
    /// is stored once more after it. If none is whole, that entry marks the loss.
    async fn saved_entries(
        &self,
        key: &Key,
        survey: &Survey,
        options: &RepairOptions,
    ) -> Result<Option<(Vec<Entry>, Option<Bytes>)>> {
        let mut entries = survey.entries.clone();
        let source = survey.newest_whole().filter(|entry| entry.content.is_some());
        let document = match source {
            None => None,
            Some(source) => match self.fetch_document(key, source).await? {
                Ok(document) => Some(document),
                Err(Missing(_)) => return Ok(None),
            },
        };
        if let Some(lost) = entries.last().filter(|newest| newest.gone) {
            let content = source.and_then(|source| source.content.clone());
            let mut entry = Entry::after(Some(lost), content, None, self.tuning.now())?;
            entry.note_serial(entries.iter().filter_map(Entry::highest_serial).max());
            if key.is_state() && entry.content.is_none() {
                entry.parent = Some(String::new());
            }
            entry.operator = options.operator().map(bounded);
            entry.lock_id = options.lock_id().map(bounded);
            let nonce = entry.nonce.clone();
            let Encoded { entry, records } = match &document {
                Some(document) => self.encode(key, None, entry, nonce, document).await?,
                None => self.encode_removal(key, entry)?,
            };
            self.records.create_all(records).await?;
            entries.push(entry);
        }
        Ok(Some((entries, document)))
    }
}

/// Whether a read gives another revision after the repair, so that a holder must not be surprised.
fn changes_newest(survey: &Survey) -> bool {
    survey.is_behind || survey.entries.last().is_some_and(|newest| newest.gone)
}

fn with_way_past_lock(refusal: Error, key: &Key, survey: &Survey) -> Error {
    let origin =
        if survey.is_behind { "the lock may have come back with the old head, so " } else { "" };
    let names = key.to_arguments();
    refusal.with_advice(&format!(
        "{origin}if its holder has stopped, run `infrastate unlock --force {names}` and repair again"
    ))
}

fn describe(key: &Key, survey: &Survey) -> Repair {
    let lost_newest = survey.entries.last().filter(|newest| newest.gone);
    Repair {
        health: survey.to_health(key),
        rebuilds_head: survey.needs_new_head(),
        forgets_lock: survey.needs_new_head() && survey.head.is_none(),
        current: survey.newest_whole().map(Entry::to_revision),
        new_revision: lost_newest.map(|lost| lost.revision + 1),
        rival_writes: survey.rivals,
        later_write: survey.later_write.as_ref().map(Entry::to_revision),
    }
}
