//! Committing several revisions with one put.
//!
//! The ordinary writes run against a stand-in for the store, and what they leave there is committed
//! at once. That needs a store which creates the records in the transaction of the put: bodies that
//! are seen more than one revision ahead of their head mean that the head is an old one.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;

use super::commit::{Step, Transaction, outcome_unknown};
use super::head::Head;
use super::recent::RecentHeads;
use super::{Engine, at, layout};
use crate::record::{Page, PageRequest, Record, RecordStore};
use crate::{Error, ErrorKind, Key, Result, Revision, StateStorage, Version, WriteOptions};

impl Engine {
    /// Commits a leading part of `writes`. If that is empty, the first must be written on its own.
    pub(super) async fn write_together(
        &self,
        key: &Key,
        writes: &[(Bytes, WriteOptions)],
    ) -> Result<Vec<Revision>> {
        let room = self.records.store.max_transaction_size();
        if room == 0 || writes.len() < 2 {
            return Ok(Vec::new());
        }
        let stage = Arc::new(Stage { store: self.records.store.clone(), staged: Mutex::default() });
        let mut rehearsal = Self { recent: RecentHeads::default(), ..self.clone() };
        rehearsal.records.store = stage.clone();
        let old = rehearsal.load_head(key).await.map_err(at(key))?.head;
        // The head, and then its name record, come with a document's first changes.
        if old.epoch.is_empty() {
            return Ok(Vec::new());
        }

        let mut revisions = Vec::new();
        for (bytes, options) in writes {
            let before = stage.staged().clone();
            let written = rehearsal.write(key, bytes.clone(), options.clone()).await;
            let mut staged = stage.staged();
            match written {
                Ok(revision) if staged.size() <= room => revisions.push(revision),
                // The caller meets a refusal when that write comes first.
                _ => {
                    *staged = before;
                    break;
                }
            }
        }
        let new = rehearsal.load_head(key).await.map_err(at(key))?.head;
        if new.newest_number() == old.newest_number() {
            return Ok(revisions);
        }
        let Staged { created, replaced, .. } = std::mem::take(&mut *stage.staged());
        let lock_id = writes[0].1.lock_id();
        let series = Series { engine: self, key, lock_id, old, new, created, was_put: false };
        if !self.commit(key, series).await.map_err(at(key))? {
            return Ok(Vec::new());
        }
        self.records.discard(replaced).await;
        Ok(revisions)
    }
}

struct Series<'a> {
    engine: &'a Engine,
    key: &'a Key,
    lock_id: Option<&'a str>,
    old: Head,
    new: Head,
    created: BTreeMap<String, Bytes>,
    was_put: bool,
}

impl Transaction for Series<'_> {
    /// Whether it was committed. If not, the head has changed since the writes were checked.
    type Output = bool;

    async fn step(&mut self, head: Head) -> Result<Step<bool>> {
        let nonce = |head: &Head| head.newest().map(|newest| newest.nonce.clone());
        let identity = |head: &Head| (head.counter, head.epoch.clone(), nonce(head));
        if identity(&head) == identity(&self.old) {
            self.was_put = true;
            let creates = self.created.clone().into_iter().collect();
            return Ok(Step::Put { head: Box::new(self.new.clone()), creates, output: true });
        }
        let number = self.new.newest_number();
        if !self.was_put || head.newest_number() < number {
            return Ok(Step::Done(false));
        }
        match self.engine.find_entry(self.key, &head, number).await.map_err(outcome_unknown)? {
            Some(entry) if !entry.nonce.is_empty() => {
                Ok(Step::Done(Some(entry.nonce) == nonce(&self.new)))
            }
            _ => {
                let message = format!("the entry of revision {number} is gone");
                Err(outcome_unknown(Error::new(ErrorKind::Pruned, message)))
            }
        }
    }

    fn lock_id(&self) -> Option<&str> {
        self.lock_id
    }
}

/// Reads each record of `store` once, and keeps every change to itself.
struct Stage {
    store: Arc<dyn RecordStore>,
    staged: Mutex<Staged>,
}

#[derive(Clone, Default)]
struct Staged {
    known: HashMap<String, Option<Record>>,
    created: BTreeMap<String, Bytes>,
    /// The store's records that nothing needs after the commit.
    replaced: Vec<String>,
}

impl Staged {
    fn size(&self) -> usize {
        self.created.values().map(Bytes::len).sum()
    }
}

impl Stage {
    fn staged(&self) -> MutexGuard<'_, Staged> {
        self.staged.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl RecordStore for Stage {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        if let Some(known) = self.staged().known.get(key) {
            return Ok(known.clone());
        }
        let record = self.store.get(key).await?;
        // A missing head is looked for twice, to tell a new document from a damaged one.
        if record.is_some() {
            self.staged().known.insert(key.to_owned(), record.clone());
        }
        Ok(record)
    }

    async fn put(&self, key: &str, value: Bytes, _: Option<&Version>) -> Result<bool> {
        let mut staged = self.staged();
        if !key.starts_with(layout::HEADS) {
            staged.created.insert(key.to_owned(), value.clone());
        }
        staged.known.insert(key.to_owned(), Some(Record::new(value, Version::new("staged"))));
        Ok(true)
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let mut staged = self.staged();
        if staged.created.remove(key).is_none() {
            staged.replaced.push(key.to_owned());
        }
        staged.known.insert(key.to_owned(), None);
        Ok(())
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        self.store.list(request).await
    }

    fn max_value_size(&self) -> usize {
        self.store.max_value_size()
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(formatter)
    }
}
