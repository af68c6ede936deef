//! The heads that this engine has just put under a lock.
//!
//! The holder's next change need not get the head again. Such a head is only a guess: nothing is
//! answered or refused by it, and a change that is built on it counts only if the conditional put
//! finds the same version in the store.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use super::head::Head;
use crate::{Key, Version};

const MOST_HEADS: usize = 256;

/// Some stores take a conditional put on a record that is gone, so a guess must not be much older
/// than a head that was just read. After a longer pause, one more request costs nobody anything.
pub(super) const LIFETIME: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub(super) struct RecentHeads(Arc<Mutex<HashMap<Key, Recent>>>);

struct Recent {
    head: Head,
    version: Version,
    sent: Instant,
}

impl RecentHeads {
    /// Keeps `head` if it is locked. The put that gave it `version` was `sent` then.
    pub(super) fn keep(&self, key: &Key, head: Head, version: Option<Version>, sent: Instant) {
        let Some(version) = version.filter(|_| head.holder.is_some()) else { return };
        let mut heads = self.heads();
        heads.retain(|_, recent| recent.sent.elapsed() < LIFETIME);
        if heads.len() < MOST_HEADS {
            heads.insert(key.clone(), Recent { head, version, sent });
        }
    }

    /// Forgets the head of `key`, and returns it if it is held by `lock_id`.
    pub(super) fn take(&self, key: &Key, lock_id: Option<&str>) -> Option<(Head, Version)> {
        let Recent { mut head, version, sent } = self.heads().remove(key)?;
        (sent.elapsed() < LIFETIME && head.held_by(lock_id?).is_some()).then_some((head, version))
    }

    fn heads(&self) -> MutexGuard<'_, HashMap<Key, Recent>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for RecentHeads {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RecentHeads").finish_non_exhaustive()
    }
}
