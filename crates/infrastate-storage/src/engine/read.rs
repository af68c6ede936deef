//! Reading documents and their history.

use super::entry::Entry;
use super::head::Head;
use super::{Engine, envelope};
use crate::{Document, Error, ErrorKind, HistoryOptions, Key, Result, Revision};

/// The key of a record that a head named and the store lacks: pruned since, or lost.
pub(super) struct Missing(pub(super) String);

pub(super) type Fetched<T> = std::result::Result<T, Missing>;

impl Missing {
    pub(super) fn into_damage(self) -> Error {
        envelope::damaged(&self.0, "is missing")
    }
}

impl Engine {
    pub(super) async fn read_document(
        &self,
        key: &Key,
        wanted: Option<u64>,
    ) -> Result<Option<Document>> {
        self.read_from(key, self.load_head(key).await?.head, wanted).await
    }

    /// Reads by `head`, or by a later one if a prune overtakes it.
    pub(super) async fn read_from(
        &self,
        key: &Key,
        mut head: Head,
        wanted: Option<u64>,
    ) -> Result<Option<Document>> {
        loop {
            let number = match wanted {
                Some(number) => check_kept(&head, number)?,
                None if head.newest().is_none() => return Ok(None),
                None => head.newest_number(),
            };
            let entries = self.fetch_entries(key, &head, number..=number).await?;
            let missing = match entries.map(|mut entries| entries.pop().filter(|it| !it.gone)) {
                Ok(None) => {
                    let message = format!("revision {number} was lost to damage");
                    return Err(Error::new(ErrorKind::Pruned, message));
                }
                Ok(Some(entry)) if wanted.is_none() && entry.is_loss(key) => {
                    return Err(content_lost(key));
                }
                Ok(Some(entry)) if entry.content.is_none() => return Ok(None),
                Ok(Some(entry)) => match self.fetch_document(key, &entry).await? {
                    Ok(bytes) => return Ok(Some(Document::new(bytes, entry.to_revision()))),
                    Err(missing) => missing,
                },
                Err(missing) => missing,
            };
            head = self.head_after_prune(key, &head, missing).await?;
        }
    }

    pub(super) async fn read_history(
        &self,
        key: &Key,
        options: &HistoryOptions,
    ) -> Result<Vec<Revision>> {
        let head = self.load_head(key).await?.head;
        Ok(self.kept_entries(key, head, options).await?.iter().map(Entry::to_revision).collect())
    }

    /// The kept entries that `options` ask for, by `head` or a later one.
    pub(super) async fn kept_entries(
        &self,
        key: &Key,
        mut head: Head,
        options: &HistoryOptions,
    ) -> Result<Vec<Entry>> {
        let limit = options.limit().unwrap_or(u64::MAX);
        // More numbers than the limit are needed only where revisions were lost.
        let mut span = limit;
        loop {
            let end = (head.newest_number() + 1).min(options.before().unwrap_or(u64::MAX));
            let first = end.saturating_sub(span).max(head.floor);
            if first >= end {
                return Ok(Vec::new());
            }
            match self.fetch_entries(key, &head, first..=end - 1).await? {
                Ok(mut entries) => {
                    entries.retain(|entry| !entry.gone);
                    let count = entries.len() as u64;
                    if count >= limit || first == head.floor {
                        return Ok(entries.split_off(count.saturating_sub(limit) as usize));
                    }
                    span = span.saturating_mul(2);
                }
                Err(missing) => head = self.head_after_prune(key, &head, missing).await?,
            }
        }
    }

    /// A fresh head, if a prune or a repair since `old` may explain the `missing` record.
    pub(super) async fn head_after_prune(
        &self,
        key: &Key,
        old: &Head,
        missing: Missing,
    ) -> Result<Head> {
        let head = self.load_head(key).await?.head;
        let is_same = (&head.epoch, head.floor) == (&old.epoch, old.floor);
        if is_same { Err(missing.into_damage()) } else { Ok(head) }
    }
}

/// If this read as "no state", the next apply would create every resource again.
pub(super) fn content_lost(key: &Key) -> Error {
    let names = key.to_arguments();
    let message = format!(
        "its content was lost to damage; store a good copy with `infrastate push {names} FILE`, or \
         start from nothing with `infrastate remove {names}`"
    );
    Error::new(ErrorKind::Damaged, message).with_key(key)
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
