//! Erasing old revisions, with no lock, clock or grace period.
//!
//! A prune lists the document's records, begins a new *epoch* in the head, and then deletes what it
//! listed and the head does not need. A writer whose records are from an earlier epoch makes them
//! again under new keys, so nothing that was listed can be committed later.

use std::collections::{BTreeSet, HashMap};

use futures_util::{StreamExt, stream};

use super::commit::{Step, Transaction};
use super::entry::{Entry, new_nonce};
use super::head::Head;
use super::records::contended;
use super::{Engine, layout};
use crate::record::PARALLEL_REQUESTS;
use crate::task::Backoff;
use crate::{ErrorKind, HistoryOptions, Key, PruneOptions, Result};

/// One attempt, which is valid for as long as the head stays in the epoch that it started in.
struct Prune<'a> {
    engine: &'a Engine,
    key: &'a Key,
    floor: u64,
    listed: BTreeSet<String>,
    old_epoch: String,
    new_epoch: String,
    /// The entries that have been given new bodies, by revision.
    rebased: HashMap<u64, Entry>,
    /// What can be deleted once the last put has landed.
    garbage: BTreeSet<String>,
    pruned: u64,
    /// The newest entry must carry this on, which one of format 1 does not do by itself.
    highest_serial: Option<u64>,
}

impl Engine {
    pub(super) async fn prune_history(&self, key: &Key, options: &PruneOptions) -> Result<u64> {
        let (mut pruned, mut contention) = (0, Backoff::contention());
        loop {
            let head = self.load_head(key).await?.head;
            // If the latest revision is damaged, the older ones are all that is left.
            self.read_from(key, head.clone(), None).await?;
            let floor = self.wanted_floor(key, &head, options).await?;
            let mut prune = Prune {
                engine: self,
                key,
                floor,
                highest_serial: self.highest_serial_in_pages(key, &head, floor).await?,
                listed: self.records.keys_of(key).await?,
                old_epoch: head.epoch,
                new_epoch: Head::new_epoch()?,
                rebased: HashMap::new(),
                garbage: BTreeSet::new(),
                pruned: 0,
            };
            let is_committed = self.commit(key, &mut prune).await?;
            pruned = pruned.max(prune.pruned);
            if is_committed {
                self.records.delete_all(prune.garbage).await?;
                break;
            }
            if !contention.pause().await {
                return Err(contended());
            }
        }
        if options.erases_journal() {
            self.records.erase_old_values().await?;
        }
        Ok(pruned)
    }

    /// The highest serial in the pages that a prune to `floor` drops, as far as they can be read.
    async fn highest_serial_in_pages(
        &self,
        key: &Key,
        head: &Head,
        floor: u64,
    ) -> Result<Option<u64>> {
        let mut pages =
            stream::iter(head.page_of(head.floor)..head.page_of(floor).min(head.inline_page()))
                .map(|index| self.fetch_page(key, head, index))
                .buffered(PARALLEL_REQUESTS)
                .boxed();
        let mut highest = None;
        while let Some(page) = pages.next().await {
            match page {
                Ok(Ok(page)) => {
                    highest = highest.max(page.iter().filter_map(Entry::highest_serial).max())
                }
                Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
                _ => {}
            }
        }
        Ok(highest)
    }

    /// Never past the newest revision.
    async fn wanted_floor(&self, key: &Key, head: &Head, options: &PruneOptions) -> Result<u64> {
        // Lost revisions leave gaps, so the floor is counted out in entries.
        let newest = HistoryOptions::new().with_limit(options.keep());
        let wanted = if options.keep_since().is_some() { HistoryOptions::new() } else { newest };
        let entries = self.kept_entries(key, head.clone(), &wanted).await?;
        let by_count = (entries.len() as u64).saturating_sub(options.keep()) as usize;
        let is_recent = |entry: &&Entry| options.keep_since().is_some_and(|it| entry.time >= it);
        let first = entries[..by_count].iter().find(is_recent).or(entries.get(by_count));
        Ok(first.map_or(1, |entry| entry.revision))
    }
}

impl Transaction for &mut Prune<'_> {
    /// Whether the garbage can be deleted. If not, the prune starts again.
    type Output = bool;

    async fn step(&mut self, mut head: Head) -> Result<Step<bool>> {
        let Prune { engine, key, .. } = **self;
        if head.epoch != self.old_epoch {
            return Ok(Step::Done(head.epoch == self.new_epoch));
        }
        engine.check_head_is_current(key, &head, &self.listed).await?;
        let floor = self.floor.max(head.floor);
        let numbers = head.start_of_page(floor)..=head.newest_number().max(1);
        let mut entries = match engine.fetch_entries(key, &head, numbers).await? {
            Ok(entries) => entries,
            Err(missing) => {
                return engine
                    .head_after_prune(key, &head, missing)
                    .await
                    .map(|_| Step::Done(false));
            }
        };
        let mut garbage = self.listed.clone();
        garbage.extend(head.records(key, floor, &entries));

        let highest = entries.iter().filter_map(Entry::highest_serial).max();
        self.highest_serial = self.highest_serial.max(highest);
        let Some(last_changed) = self.rewrite(&head, floor, &mut entries).await? else {
            return Ok(Step::Done(false));
        };
        (self.pruned, head.floor) = (floor - head.floor, floor);
        head.forget_pruned_pages();
        // A page of format 1 has no ID, and the head can list IDs only for its newest pages.
        let last_changed = if head.names_all_pages() { last_changed } else { head.newest_number() };
        let mut creates = Vec::new();
        if last_changed > 0 {
            let is_changed = |it: &&Entry| head.page_of(it.revision) <= head.page_of(last_changed);
            let changed = entries.iter().take_while(is_changed).cloned().collect();
            creates = engine.replace_entries(key, &mut head, changed)?;
        }
        for needed in head.records(key, floor, &entries) {
            garbage.remove(&needed);
        }
        self.garbage = garbage;
        if self.garbage.is_empty() && self.pruned == 0 && last_changed == 0 {
            return Ok(Step::Done(true));
        }
        head.epoch = self.new_epoch.clone();
        Ok(Step::Put { head: Box::new(head), creates, output: true })
    }
}

impl Prune<'_> {
    /// Empties the entries below `floor`, and gives new bodies to those that build on them.
    ///
    /// Returns the last revision that it changed, 0 for none, or `None` if another prune came first.
    async fn rewrite(
        &mut self,
        head: &Head,
        floor: u64,
        entries: &mut [Entry],
    ) -> Result<Option<u64>> {
        let Self { engine, key, .. } = *self;
        let (mut last_changed, mut previous) = (0, None);
        for entry in entries.iter_mut().filter(|entry| !entry.gone) {
            let is_newest = entry.revision == head.newest_number();
            let has_new_serial = is_newest && entry.note_serial(self.highest_serial);
            let needs_new_body = entry.chain.first().is_some_and(|full| {
                // The newest revision gets the copy and the label that format 1 did not give it.
                full.revision < floor || has_new_serial || (is_newest && !full.has_copy)
            });
            if entry.revision < floor {
                *entry = entry.to_gone();
            } else if !needs_new_body {
                if !has_new_serial {
                    continue;
                }
            } else if let Some(rebased) = self.rebased.get(&entry.revision) {
                *entry = rebased.clone();
            } else {
                let document = match engine.fetch_document(key, entry).await? {
                    Ok(document) => document,
                    Err(missing) => {
                        return engine.head_after_prune(key, head, missing).await.map(|_| None);
                    }
                };
                let new =
                    engine.encode(key, previous, entry.clone(), new_nonce()?, &document).await?;
                engine.records.create_all(new.records).await?;
                self.rebased.insert(entry.revision, new.entry.clone());
                *entry = new.entry;
            }
            (last_changed, previous) = (entry.revision, Some(&*entry));
        }
        Ok(Some(last_changed))
    }
}

impl Head {
    /// The keys of the records that the head needs from `floor` on, given those `entries`.
    fn records(&self, key: &Key, floor: u64, entries: &[Entry]) -> Vec<String> {
        let kept = entries.iter().filter(|entry| entry.revision >= floor);
        let bodies = kept.flat_map(Entry::bodies).flat_map(|body| layout::records_of(key, &body));
        let pages = (self.page_of(floor)..self.inline_page()).map(|it| self.page_key(key, it));
        bodies.chain(pages).chain(self.outputs.as_ref().and_then(|it| it.record_key(key))).collect()
    }
}
