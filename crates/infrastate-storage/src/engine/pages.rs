//! The entries of a document, whether its head holds them or a page.

use std::ops::RangeInclusive;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::entry::{Entry, are_sound};
use super::head::{Head, ID_BYTES};
use super::read::{Fetched, Missing};
use super::{Engine, envelope, layout};
use crate::record::PARALLEL_REQUESTS;
use crate::{Key, Result};

impl Engine {
    /// The ID and the record of a page for `entries`.
    ///
    /// The ID is random, so a head that is put back from a backup never names a later page.
    pub(super) fn new_page(
        &self,
        key: &Key,
        head: &Head,
        entries: &[Entry],
    ) -> Result<(String, (String, Bytes))> {
        let id = envelope::nonce::<ID_BYTES>()?;
        let index = head.page_of(entries.first().map_or(1, |entry| entry.revision));
        let record_key = layout::page(key, index, Some(&id));
        let record = self.records.wrap_json(&record_key, &entries)?;
        Ok((id, (record_key, record)))
    }

    /// Puts `entries` in the place of the oldest that `head` keeps, and returns the new pages.
    ///
    /// They start at the floor, and reach to the end of a page or else become all that the head has.
    pub(super) fn replace_entries(
        &self,
        key: &Key,
        head: &mut Head,
        mut entries: Vec<Entry>,
    ) -> Result<Vec<(String, Bytes)>> {
        let Some(first) = entries.first().map(|entry| entry.revision) else {
            return Ok(Vec::new());
        };
        entries.splice(..0, (head.start_of_page(first)..first).map(Entry::unknown));
        let last_page = head.page_of(entries.last().map_or(first, |entry| entry.revision));
        let mut pages: Vec<_> = entries.chunks(head.page_length as usize).collect();
        let later_pages = head.inline_page().saturating_sub(last_page + 1) as usize;
        head.pages.drain(..head.pages.len().saturating_sub(later_pages));
        if last_page >= head.inline_page() {
            head.entries = pages.pop().unwrap_or_default().to_vec();
        }
        let pages = pages.into_iter().map(|page| self.new_page(key, head, page));
        let (ids, records): (Vec<_>, Vec<_>) = pages.collect::<Result<_>>()?;
        head.pages.splice(..0, ids);
        Ok(records)
    }

    /// The entry of revision `number`, which may be below the floor, if `head` still leads to it.
    pub(super) async fn find_entry(
        &self,
        key: &Key,
        head: &Head,
        number: u64,
    ) -> Result<Option<Entry>> {
        let mut head = head.clone();
        while head.page_of(number) >= head.page_of(head.floor) {
            match self.fetch_entries(key, &head, number..=number).await? {
                Ok(mut entries) => return Ok(entries.pop()),
                Err(missing) => head = self.head_after_prune(key, &head, missing).await?,
            }
        }
        Ok(None)
    }

    pub(super) async fn fetch_entries(
        &self,
        key: &Key,
        head: &Head,
        numbers: RangeInclusive<u64>,
    ) -> Result<Fetched<Vec<Entry>>> {
        let end_page = (head.page_of(*numbers.end()) + 1).min(head.inline_page());
        let mut pages = stream::iter(head.page_of(*numbers.start())..end_page)
            .map(|index| self.fetch_page(key, head, index))
            .buffered(PARALLEL_REQUESTS)
            .boxed();
        let mut entries = Vec::new();
        while let Some(fetched) = pages.try_next().await? {
            match fetched {
                Ok(page) => entries.extend(page),
                Err(missing) => return Ok(Err(missing)),
            }
        }
        entries.retain(|entry| numbers.contains(&entry.revision));
        entries.extend(head.entries.iter().filter(|e| numbers.contains(&e.revision)).cloned());
        Ok(Ok(entries))
    }

    pub(super) async fn fetch_page(
        &self,
        key: &Key,
        head: &Head,
        index: u64,
    ) -> Result<Fetched<Vec<Entry>>> {
        let record_key = head.page_key(key, index);
        let Some(record) = self.records.get(&record_key).await? else {
            return Ok(Err(Missing(record_key)));
        };
        let entries: Vec<Entry> = self.records.open_json(&record_key, record.value())?;
        if entries.len() as u64 != head.page_length
            || !are_sound(&entries, index * head.page_length + 1)
        {
            return Err(envelope::damaged(&record_key, "holds the wrong revisions"));
        }
        Ok(Ok(entries))
    }
}
