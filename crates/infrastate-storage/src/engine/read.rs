//! Reading documents and their history.

use std::ops::RangeInclusive;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::head::{Entry, Head, are_sound};
use super::{Engine, envelope, layout};
use crate::record::PARALLEL_REQUESTS;
use crate::{Document, Error, ErrorKind, HistoryOptions, Key, Result, Revision};

/// The key of a record that a head named and the store lacks: pruned since, or lost.
pub(super) struct Missing(pub(super) String);

pub(super) type Fetched<T> = std::result::Result<T, Missing>;

impl Engine {
    pub(super) async fn read_document(
        &self,
        key: &Key,
        wanted: Option<u64>,
    ) -> Result<Option<Document>> {
        let mut head = self.load_head(key).await?.head;
        loop {
            let number = match wanted {
                Some(number) => check_kept(&head, number)?,
                None if head.newest().is_none() => return Ok(None),
                None => head.newest_number(),
            };
            let missing = match self.fetch_entry(key, &head, number).await? {
                Ok(entry) if entry.content.is_none() => return Ok(None),
                Ok(entry) => match self.fetch_document(key, &entry).await? {
                    Ok(bytes) => return Ok(Some(Document::new(bytes, entry.to_revision()))),
                    Err(missing) => missing,
                },
                Err(missing) => missing,
            };
            head = self.head_after_prune(key, number, missing).await?;
        }
    }

    pub(super) async fn read_history(
        &self,
        key: &Key,
        options: &HistoryOptions,
    ) -> Result<Vec<Revision>> {
        let head = self.load_head(key).await?.head;
        let (_, entries) = self.kept_entries(key, head, options).await?;
        Ok(entries.iter().map(Entry::to_revision).collect())
    }

    /// The kept entries that `options` ask for, and the head that keeps them: `head` or a later one.
    pub(super) async fn kept_entries(
        &self,
        key: &Key,
        mut head: Head,
        options: &HistoryOptions,
    ) -> Result<(Head, Vec<Entry>)> {
        loop {
            let end = (head.newest_number() + 1).min(options.before().unwrap_or(u64::MAX));
            let first = end.saturating_sub(options.limit().unwrap_or(u64::MAX)).max(head.floor);
            if first >= end {
                return Ok((head, Vec::new()));
            }
            match self.fetch_entries(key, &head, first..=end - 1).await? {
                Ok(entries) => return Ok((head, entries)),
                Err(missing) => head = self.head_after_prune(key, first, missing).await?,
            }
        }
    }

    /// The entry of revision `number`, which is between 1 and the newest.
    pub(super) async fn fetch_entry(
        &self,
        key: &Key,
        head: &Head,
        number: u64,
    ) -> Result<Fetched<Entry>> {
        let entries = self.fetch_entries(key, head, number..=number).await?;
        Ok(entries.and_then(|mut entries| entries.pop().ok_or_else(|| Missing(layout::head(key)))))
    }

    async fn fetch_entries(
        &self,
        key: &Key,
        head: &Head,
        numbers: RangeInclusive<u64>,
    ) -> Result<Fetched<Vec<Entry>>> {
        let end_page = (head.page_of(*numbers.end()) + 1).min(head.page_of(head.first_inline()));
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

    async fn fetch_page(&self, key: &Key, head: &Head, index: u64) -> Result<Fetched<Vec<Entry>>> {
        let record_key = layout::page(key, index);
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

    /// A fresh head, if a prune of revision `number` explains the `missing` record.
    async fn head_after_prune(&self, key: &Key, number: u64, missing: Missing) -> Result<Head> {
        let head = self.load_head(key).await?.head;
        if number < head.floor {
            Ok(head)
        } else {
            Err(envelope::damaged(&missing.0, "is missing"))
        }
    }
}

fn check_kept(head: &Head, number: u64) -> Result<u64> {
    let (floor, newest) = (head.floor, head.newest_number());
    let (kind, fault) = match number {
        _ if newest == 0 => {
            let message = format!("there is no revision {number}: nothing was ever stored here");
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        _ if number == 0 || number > newest => (ErrorKind::NotFound, "does not exist"),
        _ if number < floor => (ErrorKind::Pruned, "has been pruned"),
        _ => return Ok(number),
    };
    Err(Error::new(kind, format!("revision {number} {fault}; {floor} to {newest} are kept")))
}
