//! Writing and removing under the native lock.

use super::locks::brief_lock;
use super::read::Examined;
use super::slots::Held;
use super::{Layout, Shared};
use crate::rules::{self, Change, Situation};
use crate::task::Backoff;
use crate::{Capability, Error, ErrorKind, Holder, Key, Result, WriteOptions};

impl<L: Layout> Shared<L> {
    /// Returns whether anything was changed.
    pub(super) async fn change(
        &self,
        key: &Key,
        change: Change<'_>,
        options: WriteOptions,
    ) -> Result<bool> {
        let mut slot = self.slots.enter(key).await;
        let is_durable = self.has(Capability::DurableLocks);
        if let Some(lock_id) = options.lock_id() {
            // Anyone may use a durable lock by its ID.
            let mut adopted = None;
            let is_known = slot.as_ref().is_some_and(|held| held.lock.id() == lock_id);
            if !is_known && is_durable {
                adopted = Some(Held::new(brief_lock().with_id(lock_id), None));
            }
            let Some(held) = adopted.as_mut().or(slot.as_mut().filter(|_| is_known)) else {
                let holder = self.holder_in(key, &mut slot).await?;
                return Err(not_held(key, lock_id, holder));
            };
            let result = self.store(key, change, &options, Some(held)).await;
            if adopted.as_ref().is_some_and(|held| held.has_written) {
                *slot = adopted;
            }
            return result;
        }
        if !self.has(Capability::Locks) {
            return self.store(key, change, &options, None).await;
        }
        if !is_durable && let Some(lock) = self.still_held(key, &mut slot).await? {
            return Err(Error::locked(key, Holder::new(lock)));
        }
        let lock = brief_lock();
        let handle = self.acquire(key, &lock).await?;
        *slot = None;
        let mut held = Held::new(lock, handle);
        let result = self.store(key, change, &options, Some(&mut held)).await;
        // What became of the change matters more, and a lock that stays names itself to the next.
        if let Err(error) = self.release(key, held.lock.id(), held.handle).await {
            tracing::warn!(%key, lock = held.lock.id(), %error, "cannot release a write's lock");
        }
        result
    }

    async fn store(
        &self,
        key: &Key,
        change: Change<'_>,
        options: &WriteOptions,
        mut held: Option<&mut Held<L::LockHandle>>,
    ) -> Result<bool> {
        let draft = match change {
            Change::Write(draft) => Some(draft),
            Change::Remove => None,
        };
        let (mut contention, mut outage) = (Backoff::contention(), Backoff::outage());
        let mut has_tried = false;
        loop {
            let found = self.look(key, held.as_deref_mut()).await?;
            // Damage with no bytes, such as a digest without its state, is no state to a restore.
            let is_restoring = draft.is_some() && options.is_forced();
            let present = found.as_ref().filter(|it| !(is_restoring && it.stored.bytes.is_empty()));
            let revision = present.map(|found| &found.revision);
            // A store's own client may repeat a request, which then loses to its first copy.
            let is_stored = revision.and_then(|stored| stored.checksum())
                == draft.map(|draft| draft.checksum());
            if let Some(held) = held.as_mut().filter(|_| has_tried && is_stored) {
                held.has_written = true;
                return Ok(true);
            }

            // To the rules, a write under a brief lock is one under no lock.
            let named = held.as_ref().filter(|_| options.lock_id().is_some());
            let holder = named.map(|held| Holder::new(held.lock.clone()));
            let situation = Situation::new(revision, holder.as_ref())
                .with_holder_has_written(named.is_some_and(|held| held.has_written));
            let verdict =
                rules::check(key, change, options, situation).map_err(|error| {
                    match found.as_ref().and_then(|found| found.stored.damage.as_ref()) {
                        Some(damage) if error.kind() == ErrorKind::Damaged => damage.clone(),
                        _ => error,
                    }
                })?;
            // The same bytes are sent again if that is the only way to have the lock checked.
            let needs_check = holder.is_some() && draft.is_some() && self.cannot_be_asked();
            // They are also sent to mend what is wrong beside them, such as a stale digest.
            let mends =
                options.is_forced() && found.as_ref().is_some_and(|it| it.stored.damage.is_some());
            if !verdict.changes_something() && !needs_check && !mends {
                return Ok(false);
            }

            let old = found.as_ref().map(|found| &found.stored);
            let bytes = draft.map(|draft| draft.bytes().clone());
            let claim = held.as_deref_mut().map(Held::claim);
            match self.layout.replace(key, old, bytes, claim).await {
                Ok(true) => {}
                Ok(false) if contention.pause().await => {
                    has_tried = true;
                    continue;
                }
                Ok(false) => {
                    return Err(Error::new(ErrorKind::Unavailable, "other writers keep winning"));
                }
                Err(error) if error.kind() == ErrorKind::Unavailable && outage.pause().await => {
                    continue;
                }
                // Sending it again could undo what a later writer has stored.
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                    match self.load(key).await {
                        Ok(now)
                            if now.as_ref().map(|now| &now.bytes) == draft.map(|d| d.bytes()) => {}
                        _ => return Err(error),
                    }
                }
                Err(error) => return Err(error),
            }
            if let Some(held) = held {
                held.has_written = true;
            }
            return Ok(true);
        }
    }

    /// Loads the state and only then checks the lock, to leave the least time for losing it.
    async fn look(
        &self,
        key: &Key,
        held: Option<&mut Held<L::LockHandle>>,
    ) -> Result<Option<Examined>> {
        let Some(held) = held else {
            let found = Examined::of(key, self.load(key).await?).await?;
            if self.has(Capability::LockHolder) {
                rules::check_holder(key, None, self.native_holder(key).await?.as_ref())?;
            }
            return Ok(found);
        };
        let mut outage = Backoff::outage();
        loop {
            let found = match self.layout.load(key, Some(held.claim())).await {
                Ok(stored) => Examined::of(key, stored).await,
                Err(error) => Err(error),
            };
            let found = match self.layout.confirm(key, held.claim()).await {
                Ok(true) => found,
                Ok(false) => {
                    let holder = self.layout.holder(key).await.unwrap_or_default();
                    return Err(not_held(key, held.lock.id(), holder));
                }
                Err(error) => Err(error),
            };
            match found {
                Err(error) if error.kind() == ErrorKind::Unavailable && outage.pause().await => {}
                found => return found,
            }
        }
    }
}

fn not_held(key: &Key, lock_id: &str, holder: Option<Holder>) -> Error {
    rules::check_holder(key, Some(lock_id), holder.as_ref()).err().unwrap_or_else(|| {
        let message = format!("the lock {lock_id:.255} serves only the handle that took it");
        Error::new(ErrorKind::LockNotHeld, message)
    })
}
