//! Finding the entries of a document: in its head and pages or, where those fail, in its labels.

use std::collections::BTreeMap;

use super::labels::{self, Candidates};
use super::{Cure, Flaw, Probe, Surveyor};
use crate::Result;
use crate::engine::entry::Entry;
use crate::engine::head::Head;
use crate::engine::layout;

/// Each missing number takes an entry, so whatever lies beyond a longer gap is given up.
const LONGEST_GAP: u64 = 1 << 16;

/// How far a lost revision is taken to have raised the serial, where nothing tells. Tofu raises it by
/// one for each write, and skipping serials does no harm.
const UNKNOWN_RISE: u64 = 1_000;

pub(super) type Line = BTreeMap<u64, Entry>;

impl Surveyor<'_> {
    pub(super) async fn trace_entries(&mut self) -> Result<()> {
        let (key, listed, head) = (self.key, self.listed, self.survey.head.clone());
        let mut line = Line::new();
        if let Some(head) = &head {
            let has_every_page = self.read_pages(head, &mut line).await?;
            let has_every_body = line.values().all(|entry| labels::is_listed(key, entry, listed));
            if has_every_page && has_every_body && !labels::has_later_bodies(head, listed) {
                self.survey.entries = line.into_values().collect();
                return Ok(());
            }
        }

        let mut candidates = self.engine.read_labels(listed, 0).await?;
        if let Some(head) = &head
            && let Some(tip) = candidates.tip_beyond(key, head, listed)
        {
            let flaw = Flaw::new(&labels::behind(key, head, tip), Cure::NewHead);
            // The pages that it names may have been pruned since, which is no further damage.
            self.survey.flaws.retain(|record_key, _| !record_key.starts_with(layout::PAGES));
            self.examined.retain(|record_key| !record_key.starts_with(layout::PAGES));
            self.note(&layout::head(key), flaw);
            self.survey.is_behind = true;
            std::mem::take(&mut line).into_values().for_each(|it| candidates.add_proven(it));
        }
        let floor = head.filter(|_| !self.survey.is_behind).map(|head| head.floor);
        if floor.is_none() {
            self.read_loose_pages(&mut candidates).await?;
        }
        self.salvage(&line, &mut candidates).await?;
        if floor.is_none() {
            self.choose_tip(&mut line, &candidates);
        }
        self.fill_in(&mut line, &candidates, floor.unwrap_or(1));
        if floor.is_none() {
            // Nothing says where the history began, and a page can outlast the bodies that it names.
            while let Some(oldest) = line.first_entry()
                && !labels::is_listed(key, oldest.get(), listed)
            {
                oldest.remove();
            }
        }
        // Nothing is left to prove that the state was only ever locked.
        if line.is_empty() && self.survey.head.is_none() && key.is_state() {
            line.insert(1, Entry::unknown(1));
        }
        self.close_gaps(line, floor);
        Ok(())
    }

    /// Adds the kept entries that `head` leads to, and tells whether those are all.
    async fn read_pages(&mut self, head: &Head, line: &mut Line) -> Result<bool> {
        let (mut entries, mut has_every_page) = (head.entries.clone(), true);
        let pages = head.page_of(head.floor)..head.inline_page();
        for index in pages.rev().take(self.listed.len() + LONGEST_GAP as usize) {
            let fetched = self.engine.fetch_page(self.key, head, index).await;
            let (page, record_key) =
                (Probe::of(fetched.map(|it| it.ok()))?, head.page_key(self.key, index));
            self.note(&record_key, page.flaw(&record_key, Cure::NewHead));
            match page {
                Probe::Whole(page) => entries.extend(page),
                _ => has_every_page = false,
            }
        }
        entries.retain(|entry| entry.revision >= head.floor);
        line.extend(entries.into_iter().map(|entry| (entry.revision, entry)));
        Ok(has_every_page)
    }

    async fn read_loose_pages(&self, candidates: &mut Candidates) -> Result<()> {
        let records = &self.engine.records;
        for record_key in self.listed.iter().filter(|it| it.starts_with(layout::PAGES)) {
            let page = records.get(record_key).await.and_then(|record| {
                record.map(|it| records.open_json::<Vec<Entry>>(record_key, it.value())).transpose()
            });
            if let Probe::Whole(page) = Probe::of(page)? {
                page.into_iter().filter(Entry::is_sound).for_each(|it| candidates.add_proven(it));
            }
        }
        Ok(())
    }

    /// Starts the line at the last write, and above it counts as lost each body that cannot be read.
    fn choose_tip(&mut self, line: &mut Line, candidates: &Candidates) {
        let tip = candidates.tip();
        let newest = tip.map_or(0, |tip| tip.revision);
        let mut rivals: Vec<&str> = (candidates.by_revision.range(newest..).flat_map(|(_, it)| it))
            .map(|entry| entry.nonce.as_str())
            .filter(|nonce| tip.is_some_and(|tip| tip.nonce != *nonce))
            .collect();
        rivals.dedup();
        self.survey.rivals = rivals.len() as u64;
        line.extend(tip.map(|tip| (newest, tip.clone())));

        let revisions = labels::bodies_in(self.listed).into_keys().map(|(revision, _)| revision);
        let above = newest + 1..newest + LONGEST_GAP;
        for revision in revisions.filter(|it| above.contains(it) && candidates.at(*it).is_empty()) {
            let mut after_tip = tip.map_or_else(Entry::default, Entry::to_gone);
            if self.key.is_state() {
                let known = after_tip.highest_serial.unwrap_or_default();
                let rise = UNKNOWN_RISE * (revision - newest);
                after_tip.highest_serial = Some(known.saturating_add(rise));
            }
            line.insert(
                revision,
                Entry { revision, nonce: String::new(), gone: true, ..after_tip },
            );
            self.survey.lost.insert(revision);
        }
    }

    /// Follows the parents down from each entry of `line`. A prune gives revisions new bodies, so of
    /// several accounts of one revision this takes one whose bodies are there.
    fn fill_in(&mut self, line: &mut Line, candidates: &Candidates, floor: u64) {
        let top = line.values().rfind(|it| !it.nonce.is_empty()).map_or(0, |it| it.revision);
        let is_listed = |entry: &&Entry| labels::is_listed(self.key, entry, self.listed);
        let numbers = candidates.by_revision.range(floor..).rev().filter(|it| *it.0 <= top);
        let mut has_changed = false;
        for (&revision, accounts) in numbers {
            let known = line.get(&revision);
            if known.is_some_and(|known| is_listed(&known)) {
                continue;
            }
            let parent = || line.get(&(revision + 1))?.parent.as_ref().filter(|it| !it.is_empty());
            let nonce = known.map(|known| &known.nonce).or_else(parent).or_else(|| {
                let nonces = accounts.iter().map(|entry| &entry.nonce);
                let mut proven = nonces.filter(|nonce| candidates.proven.contains(*nonce));
                proven.next().filter(|first| proven.all(|other| other == *first))
            });
            let accounts = || accounts.iter().filter(|entry| Some(&entry.nonce) == nonce);
            let found = accounts()
                .find(is_listed)
                .or_else(|| accounts().next().filter(|_| known.is_none()));
            if let Some(entry) = found.cloned() {
                has_changed |= line.insert(revision, entry).is_some();
            }
        }
        if has_changed {
            let damage = crate::engine::head::damaged(self.key, "names bodies that were replaced");
            self.note(&layout::head(self.key), Flaw::new(&damage, Cure::NewHead));
        }
    }

    /// Gives every number from the floor on an entry.
    fn close_gaps(&mut self, line: Line, floor: Option<u64>) {
        let entries = &mut self.survey.entries;
        let mut next = floor;
        for (revision, entry) in line {
            match next.map(|next| next..revision) {
                Some(gap) if gap.end - gap.start > LONGEST_GAP => entries.clear(),
                Some(gap) => {
                    self.survey.lost.extend(gap.clone());
                    entries.extend(gap.map(Entry::unknown));
                }
                None => {}
            }
            entries.push(entry);
            next = Some(revision + 1);
        }
    }
}
