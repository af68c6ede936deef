//! Taking and releasing the native lock, so that either can be repeated.

use chrono::{TimeDelta, Utc};
use infrastate_model::Lock;

use super::slots::Held;
use super::{Layout, Shared};
use crate::task::Backoff;
use crate::{Capability, Error, ErrorKind, Holder, Key, Result};

/// The `Operation` of the lock around an unlocked write. Others wait for it instead of failing.
pub const BRIEF_OPERATION: &str = "infrastate-write";

/// A brief lock that is older than this was left by a crash.
const LONGEST_BRIEF: TimeDelta = TimeDelta::minutes(1);

impl<L: Layout> Shared<L> {
    pub(super) async fn lock(&self, key: &Key, lock: Lock) -> Result<()> {
        let mut slot = self.slots.enter(key).await;
        let is_same = |old: &Lock| {
            old.id() == lock.id() && old.created().is_some() && old.created() == lock.created()
        };
        if self.slots.has_released(key, is_same) {
            let message = format!("the lock {:.255} has been released; make a new lock", lock.id());
            return Err(Error::new(ErrorKind::LockNotHeld, message));
        }
        if let Some(held) = self.still_held(key, &mut slot).await?
            && !self.has(Capability::DurableLocks)
        {
            let is_holder = held.id() == lock.id();
            return if is_holder { Ok(()) } else { Err(Error::locked(key, Holder::new(held))) };
        }
        // A durable lock may have been broken since, which only the store can tell.
        let handle = self.acquire(key, &lock).await?;
        if slot.as_ref().is_none_or(|held| held.lock.id() != lock.id()) {
            *slot = Some(Held::new(lock, handle));
        }
        Ok(())
    }

    pub(super) async fn unlock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        let mut slot = self.slots.enter(key).await;
        let (lock, handle) = match slot.take_if(|held| held.lock.id() == lock_id) {
            Some(held) => (Some(held.lock), held.handle),
            None => (None, None),
        };
        let result = if handle.is_some() || self.has(Capability::DurableLocks) {
            self.release(key, lock_id, handle).await
        } else {
            match self.holder_in(key, &mut slot).await? {
                Some(holder) => Err(bound_to_its_process(key, holder)),
                None => Ok(false),
            }
        };
        match result {
            // Such a server answers a repeated unlock as it did the first.
            Ok(_)
                if lock.is_none()
                    && self.cannot_be_asked()
                    && self.slots.has_released(key, |old| old.id() == lock_id) =>
            {
                Ok(false)
            }
            Ok(was_held) => {
                if was_held || lock.is_some() {
                    let lock = lock.unwrap_or_else(|| Lock::new("").with_id(lock_id));
                    self.slots.note_release(key, lock);
                }
                Ok(was_held)
            }
            Err(error)
                if error.kind() == ErrorKind::Locked
                    && self.slots.has_released(key, |old| old.id() == lock_id) =>
            {
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        self.holder_in(key, &mut *self.slots.enter(key).await).await
    }

    pub(super) async fn holder_in(
        &self,
        key: &Key,
        slot: &mut Option<Held<L::LockHandle>>,
    ) -> Result<Option<Holder>> {
        if !self.has(Capability::DurableLocks)
            && let Some(lock) = self.still_held(key, slot).await?
        {
            return Ok(Some(Holder::new(lock)));
        }
        self.native_holder(key).await
    }

    pub(super) async fn native_holder(&self, key: &Key) -> Result<Option<Holder>> {
        let mut outage = Backoff::outage();
        loop {
            match self.layout.holder(key).await {
                Err(error) if error.kind() == ErrorKind::Unavailable && outage.pause().await => {}
                result => return result,
            }
        }
    }

    /// The lock in `slot`, which is forgotten if it has been lost.
    pub(super) async fn still_held(
        &self,
        key: &Key,
        slot: &mut Option<Held<L::LockHandle>>,
    ) -> Result<Option<Lock>> {
        if let Some(held) = slot
            && self.layout.confirm(key, held.claim()).await?
        {
            return Ok(Some(held.lock.clone()));
        }
        *slot = None;
        Ok(None)
    }

    /// Takes the native lock. There is no handle if the lock was there already under this ID.
    pub(super) async fn acquire(&self, key: &Key, lock: &Lock) -> Result<Option<L::LockHandle>> {
        let (mut contention, mut outage) = (Backoff::contention(), Backoff::outage());
        loop {
            let error = match self.layout.acquire(key, lock).await {
                Ok(handle) => return Ok(Some(handle)),
                Err(error) => error,
            };
            let tries_again = match error.holder().and_then(Holder::lock) {
                Some(held) if held.id() == lock.id() && self.has(Capability::DurableLocks) => {
                    return Ok(None);
                }
                Some(held) => is_brief(held) && contention.pause().await,
                None => is_transient(&error) && outage.pause().await,
            };
            if !tries_again {
                return Err(error);
            }
        }
    }

    pub(super) async fn release(
        &self,
        key: &Key,
        lock_id: &str,
        mut handle: Option<L::LockHandle>,
    ) -> Result<bool> {
        let mut outage = Backoff::outage();
        let mut may_have_released = false;
        loop {
            match self.layout.release(key, lock_id, handle.take()).await {
                Err(error)
                    if is_transient(&error)
                        && self.has(Capability::DurableLocks)
                        && outage.pause().await =>
                {
                    may_have_released |= error.kind() == ErrorKind::OutcomeUnknown;
                }
                Err(error) if error.kind() == ErrorKind::Locked && may_have_released => {
                    return Ok(true);
                }
                result => return result.map(|was_held| was_held || may_have_released),
            }
        }
    }
}

pub(super) fn brief_lock() -> Lock {
    Lock::new(BRIEF_OPERATION).with_who(format!("infrastate process {}", std::process::id()))
}

fn is_brief(lock: &Lock) -> bool {
    lock.operation() == BRIEF_OPERATION
        && lock.created().is_none_or(|created| Utc::now() - created < LONGEST_BRIEF)
}

fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown)
}

fn bound_to_its_process(key: &Key, holder: Holder) -> Error {
    Error::locked(key, holder).with_source("only the process that took this lock can end it")
}
