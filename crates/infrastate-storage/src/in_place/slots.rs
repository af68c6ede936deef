//! What one storage remembers about locks.

use std::collections::{HashMap, VecDeque};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use infrastate_model::Lock;
use tokio::sync::OwnedMutexGuard;

use super::Claim;
use crate::Key;

const REMEMBERED_RELEASES: usize = 256;

/// A lock that was taken or used through this storage.
pub(super) struct Held<G> {
    pub(super) lock: Lock,
    pub(super) handle: Option<G>,
    pub(super) has_written: bool,
}

impl<G> Held<G> {
    pub(super) fn new(lock: Lock, handle: Option<G>) -> Self {
        Self { lock, handle, has_written: false }
    }

    pub(super) fn claim(&mut self) -> Claim<'_, G> {
        Claim { lock_id: self.lock.id(), handle: self.handle.as_mut() }
    }
}

type Cell<G> = Arc<tokio::sync::Mutex<Option<Held<G>>>>;

pub(super) struct Slots<G> {
    cells: Mutex<HashMap<Key, Cell<G>>>,
    released: Mutex<VecDeque<(Key, Lock)>>,
}

/// The sole right to change one key or its lock.
pub(super) struct Slot<'a, G> {
    slots: &'a Slots<G>,
    key: &'a Key,
    held: OwnedMutexGuard<Option<Held<G>>>,
}

impl<G> Slots<G> {
    pub(super) fn new() -> Self {
        Self { cells: Mutex::default(), released: Mutex::default() }
    }

    pub(super) async fn enter<'a>(&'a self, key: &'a Key) -> Slot<'a, G> {
        let cell = open(&self.cells).entry(key.clone()).or_default().clone();
        Slot { slots: self, key, held: cell.lock_owned().await }
    }

    pub(super) fn is_in_use(&self, key: &Key) -> bool {
        open(&self.cells).contains_key(key)
    }

    pub(super) fn note_release(&self, key: &Key, lock: Lock) {
        let mut released = open(&self.released);
        released.truncate(REMEMBERED_RELEASES - 1);
        released.push_front((key.clone(), lock));
    }

    pub(super) fn has_released(&self, key: &Key, matches: impl Fn(&Lock) -> bool) -> bool {
        open(&self.released).iter().any(|(each, lock)| each == key && matches(lock))
    }
}

fn open<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<G> Deref for Slot<'_, G> {
    type Target = Option<Held<G>>;

    fn deref(&self) -> &Self::Target {
        &self.held
    }
}

impl<G> DerefMut for Slot<'_, G> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.held
    }
}

impl<G> Drop for Slot<'_, G> {
    fn drop(&mut self) {
        let mut cells = open(&self.slots.cells);
        // The map and this guard are the two references that show nobody to be waiting.
        if self.held.is_none() && Arc::strong_count(OwnedMutexGuard::mutex(&self.held)) == 2 {
            cells.remove(self.key);
        }
    }
}
