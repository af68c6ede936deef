//! Renewing a lease, and knowing when it is lost.
//!
//! A lease is counted from before each request was sent, so we give up no later than the store lets
//! others in.

use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::LockGuard;
use crate::{Error, ErrorKind, Key, RenewOptions, StateStorage};

/// A time by two clocks, because the steady one stops while the machine is suspended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    steady: Instant,
    wall: SystemTime,
}

impl Moment {
    pub(super) fn now() -> Self {
        Self { steady: Instant::now(), wall: SystemTime::now() }
    }

    fn elapsed(self) -> Duration {
        self.steady.elapsed().max(self.wall.elapsed().unwrap_or_default())
    }
}

/// A lease that a task renews until this is dropped.
#[derive(Debug)]
pub(super) struct Lease {
    status: watch::Sender<Status>,
    renewal: JoinHandle<()>,
}

#[derive(Debug)]
struct Status {
    length: Duration,
    renewed: Moment,
    has_ended: bool,
    /// What to report once it is lost.
    reason: Error,
}

impl Status {
    /// Notes a loss for good, so that neither a late answer nor a clock that is set back undoes it.
    fn is_lost(&mut self) -> bool {
        self.has_ended |= self.renewed.elapsed() >= self.length;
        self.has_ended
    }
}

impl Lease {
    /// Keeps the lease of `guard`, which was asked for at `sent`.
    pub(super) fn keep(guard: &LockGuard, length: Duration, sent: Moment) -> Self {
        let (storage, key, lock_id) =
            (guard.storage.clone(), guard.key.clone(), guard.id().to_owned());
        let reason =
            Error::new(ErrorKind::LockNotHeld, "the lease ran out before it could be renewed")
                .with_key(&key);
        let status = watch::Sender::new(Status { length, renewed: sent, has_ended: false, reason });
        let shared = status.clone();
        let renewal = tokio::spawn(async move {
            renew_until_lost(&*storage, &key, &lock_id, &shared).await;
            shared.send_modify(|status| status.has_ended = true);
            tracing::warn!(error = %shared.borrow().reason, "lost a lease");
        });
        Self { status, renewal }
    }

    pub(super) fn is_lost(&self) -> bool {
        is_lost(&self.status)
    }

    pub(super) async fn lost(&self) -> Error {
        let mut changes = self.status.subscribe();
        while !self.is_lost() {
            // The sender is ours, so the channel cannot close.
            let _ = changes.changed().await;
        }
        self.status.borrow().reason.clone()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}

/// It wakes those who wait only if the lease is lost.
fn is_lost(status: &watch::Sender<Status>) -> bool {
    status.send_if_modified(Status::is_lost)
}

async fn renew_until_lost(
    storage: &dyn StateStorage,
    key: &Key,
    lock_id: &str,
    status: &watch::Sender<Status>,
) {
    let length = status.borrow().length;
    let mut next = status.borrow().renewed.steady + length / 3;
    loop {
        let end = status.borrow().renewed.steady + length;
        sleep_until(next.min(end)).await;
        let sent = Moment::now();
        if is_lost(status) {
            return;
        }
        match timeout_at(end, storage.renew(key, lock_id, RenewOptions::new(length))).await {
            Ok(Ok(())) => {
                status.send_modify(|status| {
                    if !status.is_lost() {
                        status.renewed = sent;
                    }
                });
                next = sent.steady + length / 3;
            }
            Ok(Err(error)) if error.kind() == ErrorKind::LockNotHeld => {
                return status.send_modify(|status| status.reason = error);
            }
            Ok(Err(error)) => {
                status.send_modify(|it| it.reason = it.reason.clone().with_source(error));
                next = Instant::now() + length / 10;
            }
            Err(_) => return,
        }
    }
}
