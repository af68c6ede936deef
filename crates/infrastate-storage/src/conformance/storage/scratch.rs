//! One case's own part of a storage.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures_util::StreamExt;
use infrastate_model::{Lock, StateQuery};

use super::StorageKit;
use crate::conformance::case::Sandbox;
use crate::conformance::expect::{Check, Failure, refused, same_bytes};
use crate::conformance::samples::state;
use crate::{
    Capability, ErrorKind, Key, ListOptions, Listed, LockOptions, PruneOptions, Result, Revision,
    StateStorage, StateStorageExt, WriteOptions,
};

/// A handle on the storage. Its clones share a note of what there is to clean up.
#[derive(Clone)]
pub(crate) struct Scratch {
    pub(super) kit: StorageKit,
    run: String,
    case: String,
    used: Arc<Mutex<Used>>,
}

#[derive(Default)]
struct Used {
    names: usize,
    keys: Vec<Key>,
    /// With the handle that took each, since no other may be able to release it.
    locks: Vec<(Arc<dyn StateStorage>, Key, String)>,
}

impl Deref for Scratch {
    type Target = Arc<dyn StateStorage>;

    fn deref(&self) -> &Self::Target {
        &self.kit.storage
    }
}

impl Scratch {
    pub(crate) fn new(kit: StorageKit, run: &str, case: String) -> Self {
        Self { kit, run: run.to_owned(), case, used: Arc::default() }
    }

    pub(crate) fn has(&self, capability: Capability) -> bool {
        self.capabilities().has(capability)
    }

    pub(crate) async fn other_handle(&self) -> Result<Self> {
        let mut other = self.clone();
        if let Some(open) = &self.kit.opener {
            other.kit.storage = open().await?;
        }
        Ok(other)
    }

    pub(crate) fn new_name(&self) -> String {
        let mut used = self.used();
        used.names += 1;
        format!("{}n{}", self.case, used.names)
    }

    pub(crate) fn key_named(&self, name: &str) -> infrastate_model::Result<Key> {
        let query = match &self.kit.queries {
            Some(query) => query(name),
            None => StateQuery::new(&self.run, name),
        };
        Ok(self.adopt(Key::state(query?)))
    }

    pub(crate) fn new_key(&self) -> infrastate_model::Result<Key> {
        self.key_named(&self.new_name())
    }

    /// Notes a `key` that was made from one of this case's.
    pub(crate) fn adopt(&self, key: Key) -> Key {
        self.used().keys.push(key.clone());
        key
    }

    /// A new key that holds the state of serial 1.
    pub(crate) async fn new_state(&self) -> Check<Key> {
        let key = self.new_key()?;
        self.save(&key, state(1)).await?;
        Ok(key)
    }

    /// A write with no options.
    pub(crate) async fn save(&self, key: &Key, bytes: Bytes) -> Result<Revision> {
        self.write(key, bytes, WriteOptions::new()).await
    }

    pub(crate) async fn holds(&self, key: &Key, bytes: &[u8], when: impl Display) -> Check {
        self.compare(key, Some(bytes), format!("the document {when}")).await
    }

    pub(crate) async fn holds_nothing(&self, key: &Key, when: impl Display) -> Check {
        self.compare(key, None, format!("the document {when}")).await
    }

    async fn compare(&self, key: &Key, expected: Option<&[u8]>, what: String) -> Check {
        let document = self.get(key).await?;
        same_bytes(document.as_ref().map(|document| &document.bytes()[..]), expected, what)
            .map_err(Failure::without_location)
    }

    /// A lock that is released through this handle when the case ends, if it is held then.
    pub(crate) fn new_lock(&self, key: &Key) -> Lock {
        self.adopt_lock(key, Lock::new("OperationTypeApply").with_who("conformance"))
    }

    pub(crate) fn adopt_lock(&self, key: &Key, lock: Lock) -> Lock {
        self.used().locks.push((self.kit.storage.clone(), key.clone(), lock.id().to_owned()));
        lock
    }

    pub(crate) async fn take_lock(&self, key: &Key) -> Result<Lock> {
        self.take_lock_with(key, LockOptions::new()).await
    }

    pub(crate) async fn take_lock_with(&self, key: &Key, options: LockOptions) -> Result<Lock> {
        let lock = self.new_lock(key);
        self.lock(key, &lock, options).await.map(|()| lock)
    }

    /// Finds out by locking, which every backend with locks can do.
    pub(crate) async fn is_locked(&self, key: &Key, when: &str) -> Check {
        let call = format!("a second lock {when}");
        let refusal = refused(self.take_lock(key).await, &[ErrorKind::Locked], call);
        refusal.map(drop).map_err(Failure::without_location)
    }

    /// This case's entries of a listing, sorted by key, and the listing's first error. That may
    /// stand for someone else's document, so it matters only when one of ours is missing.
    async fn own_entries(&self, options: ListOptions) -> (Vec<Listed>, Option<crate::Error>) {
        let (mut own, mut first_error) = (Vec::new(), None);
        let mut entries = self.list(options);
        while let Some(entry) = entries.next().await {
            match entry {
                Ok(entry) if self.used().keys.contains(entry.key()) => own.push(entry),
                Ok(_) => {}
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        own.sort_by(|a, b| a.key().cmp(b.key()));
        (own, first_error)
    }

    /// The entries of `expected`, which must be all that a listing has of this case's keys.
    pub(crate) async fn lists(
        &self,
        options: ListOptions,
        expected: &[&Key],
        what: &str,
    ) -> Check<Vec<Listed>> {
        let (own, error) = self.own_entries(options).await;
        let count = |key: &Key| own.iter().filter(|entry| entry.key() == key).count();
        let fault = if let Some(key) = expected.iter().find(|key| count(key) != 1) {
            let cause = error.map(|error| format!(", and gave {error:?}")).unwrap_or_default();
            format!("has the {key} {} times{cause}", count(key))
        } else if let Some(extra) = own.iter().find(|entry| !expected.contains(&entry.key())) {
            format!("should not have the {}", extra.key())
        } else {
            return Ok(own);
        };
        Err(Failure::plain(format!("a listing {what} {fault}")))
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sandbox for Scratch {
    async fn clean_up(self) {
        let Used { keys, locks, .. } = std::mem::take(&mut *self.used());
        for (handle, key, lock_id) in locks {
            let _ = handle.unlock(&key, &lock_id).await;
        }
        for key in keys {
            let _ = self.remove(&key, WriteOptions::new()).await;
            if self.has(Capability::History) {
                let _ = self.prune(&key, PruneOptions::new(1).with_erase_journal(false)).await;
            }
        }
    }
}

pub(crate) fn under(lock: &Lock) -> WriteOptions {
    WriteOptions::new().with_lock_id(lock.id())
}

pub(crate) fn forced() -> WriteOptions {
    WriteOptions::new().with_force(true)
}

/// Only if `key` is still as it was in `revision`, or absent.
pub(crate) fn unchanged(revision: Option<&Revision>) -> WriteOptions {
    let precondition = crate::Precondition::unchanged(revision.map(Revision::version));
    WriteOptions::new().with_precondition(precondition)
}
