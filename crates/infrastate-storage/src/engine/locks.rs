//! Taking, renewing and releasing locks.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use infrastate_model::Lock;

use super::Engine;
use super::commit::{Step, Transaction};
use super::head::{Head, Held, LaterFields};
use crate::rules::check_holder;
use crate::{Error, ErrorKind, Key, Result};

impl Engine {
    pub(super) async fn take_lock(
        &self,
        key: &Key,
        lock: &Lock,
        lease: Option<Duration>,
    ) -> Result<()> {
        let lease_end = lease.map(|lease| self.lease_end(lease)).transpose()?;
        self.commit(key, |mut head: Head| {
            if head.has_released_lock(lock) {
                let message =
                    format!("the lock {:.255} has been released; make a new lock", lock.id());
                return Err(Error::new(ErrorKind::LockNotHeld, message));
            }
            if head.held_by(lock.id()).is_some() {
                return Ok(set_lease_end(head, lease_end));
            }
            head.evict_expired(Some(lock.id()), self.tuning.now());
            check_holder(key, None, head.holder().as_ref())?;
            let (lock, later) = (lock.clone(), LaterFields::new());
            head.holder = Some(Held { lock, lease_end, has_written: false, later });
            Ok(Step::put(head, ()))
        })
        .await
    }

    pub(super) async fn renew_lock(&self, key: &Key, lock_id: &str, lease: Duration) -> Result<()> {
        let lease_end = self.lease_end(lease)?;
        self.commit(key, |head: Head| {
            check_holder(key, Some(lock_id), head.holder().as_ref())?;
            Ok(set_lease_end(head, Some(lease_end)))
        })
        .await
    }

    pub(super) async fn release_lock(&self, key: &Key, lock_id: &str) -> Result<bool> {
        self.commit(key, Release { key, lock_id, was_held: false }).await
    }

    fn lease_end(&self, lease: Duration) -> Result<DateTime<Utc>> {
        match TimeDelta::from_std(lease) {
            Ok(lease) if !lease.is_zero() && lease <= TimeDelta::days(36_525) => {
                Ok(self.tuning.now() + lease)
            }
            _ => {
                let message = format!("a lease of {lease:?} is not above 0 and within 100 years");
                Err(Error::new(ErrorKind::InvalidInput, message))
            }
        }
    }
}

struct Release<'a> {
    key: &'a Key,
    lock_id: &'a str,
    was_held: bool,
}

impl Transaction for Release<'_> {
    type Output = bool;

    async fn step(&mut self, mut head: Head) -> Result<Step<bool>> {
        if head.held_by(self.lock_id).is_some() {
            self.was_held = true;
            head.release();
            return Ok(Step::put(head, true));
        }
        if !self.was_held && !head.has_released_id(self.lock_id) {
            check_holder(self.key, None, head.holder().as_ref())?;
        }
        Ok(Step::Done(self.was_held))
    }

    fn lock_id(&self) -> Option<&str> {
        Some(self.lock_id)
    }

    /// The lock may have been broken since, and its holder must learn that.
    async fn doubt_guess(&mut self, _: bool) {
        self.was_held = false;
    }
}

fn set_lease_end(mut head: Head, lease_end: Option<DateTime<Utc>>) -> Step<()> {
    match &mut head.holder {
        Some(held) if held.lease_end != lease_end => {
            held.lease_end = lease_end;
            Step::put(head, ())
        }
        _ => Step::Done(()),
    }
}
