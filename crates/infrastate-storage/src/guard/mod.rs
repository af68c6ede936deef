//! A held lock that renews and releases itself.

mod lease;
mod options;
mod set;
mod with_lock;

use std::sync::Arc;
use std::time::Duration;

use infrastate_model::Lock;
use tokio::time::{Instant, timeout_at};

use self::lease::{Lease, Moment};
pub use self::options::GuardOptions;
pub use self::set::LockSet;
pub use self::with_lock::WithLock;
use crate::task::Backoff;
use crate::{Error, ErrorKind, Key, LockOptions, Result, StateStorage, WriteOptions};

/// A held lock, from [`acquire`](crate::StateStorageExt::acquire).
///
/// Call [`release`](Self::release) when done. Dropping the guard releases the lock in a background
/// task, which a runtime that is shutting down may never run: a `?` in `main` can leave the lock held.
/// [`with_lock`](crate::StateStorageExt::with_lock) has no such gap.
#[derive(Debug)]
#[must_use = "dropping the guard releases the lock"]
pub struct LockGuard {
    storage: Arc<dyn StateStorage>,
    key: Key,
    lock: Lock,
    lease: Option<Lease>,
    may_be_held: bool,
}

impl LockGuard {
    pub(crate) async fn acquire(
        storage: Arc<dyn StateStorage>,
        key: Key,
        lock: Lock,
        options: GuardOptions,
    ) -> Result<Self> {
        // The guard exists before the lock does, so that a dropped future leaves no lock behind.
        let mut guard = Self { storage, key, lock, lease: None, may_be_held: false };
        let lock_options = match options.lease {
            Some(lease) => LockOptions::new().with_lease(lease),
            None => LockOptions::new(),
        };
        let deadline = Instant::now() + options.wait;
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1), u32::MAX);
        loop {
            let sent = Moment::now();
            guard.may_be_held = true;
            let Err(error) =
                guard.storage.lock(&guard.key, &guard.lock, lock_options.clone()).await
            else {
                guard.lease = options.lease.map(|length| Lease::keep(&guard, length, sent));
                return Ok(guard);
            };
            guard.may_be_held = error.kind() == ErrorKind::OutcomeUnknown;
            if !error.is_retryable() || Instant::now() >= deadline {
                return Err(error);
            }
            // A pause that the deadline cuts short is followed by one last try.
            let _ = timeout_at(deadline, backoff.pause()).await;
            if options.gives_up(&error).await {
                return Err(error);
            }
        }
    }

    /// The locked key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The lock document.
    pub fn lock(&self) -> &Lock {
        &self.lock
    }

    /// The lock's ID.
    pub fn id(&self) -> &str {
        self.lock.id()
    }

    /// Options for a write or removal under this lock. Their operator is the lock's `who`, if it has one.
    pub fn write_options(&self) -> WriteOptions {
        write_options(&self.lock)
    }

    /// Whether the lease is lost, so that [`lost`](Self::lost) would return at once.
    ///
    /// It compares the end of the lease with the clock, so it is right even after the process has
    /// stalled. Once true, it stays true. It is always false for a lock with no lease.
    pub fn is_lost(&self) -> bool {
        self.lease.as_ref().is_some_and(Lease::is_lost)
    }

    /// Waits until the lease is lost, and returns why: it was broken or taken over, or it ran out
    /// before a renewal got through.
    ///
    /// A lock with no lease is not watched, so this never returns for one. Its holder learns of a
    /// loss when a write is refused.
    pub async fn lost(&self) -> Error {
        match &self.lease {
            Some(lease) => lease.lost().await,
            None => std::future::pending().await,
        }
    }

    /// Releases the lock.
    ///
    /// Fails with [`ErrorKind::LockNotHeld`] if it had been broken or taken over.
    pub async fn release(mut self) -> Result<()> {
        self.lease = None;
        let released = self.storage.unlock(&self.key, self.id()).await;
        self.may_be_held = false;
        let lost = Error::new(ErrorKind::LockNotHeld, "the lock was lost before its release")
            .with_key(&self.key);
        match released {
            Ok(true) => Ok(()),
            Ok(false) => Err(lost),
            Err(error) => Err(match error.holder() {
                Some(holder) => lost.with_holder(holder.clone()),
                None => error.with_context(&format!("cannot release the lock {:.255}", self.id())),
            }),
        }
    }

    /// Whether the lock outlasts this guard, unless it is [released](Self::release).
    pub(crate) fn outlasts(&self) -> bool {
        !self.may_be_held
    }

    pub(crate) fn set_outlasts(&mut self, outlasts: bool) {
        self.may_be_held = !outlasts;
    }
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        self.lease = None;
        let (true, Ok(runtime)) = (self.may_be_held, tokio::runtime::Handle::try_current()) else {
            return;
        };
        let (storage, key, lock_id) =
            (self.storage.clone(), self.key.clone(), self.id().to_owned());
        runtime.spawn(async move {
            if let Err(error) = storage.unlock(&key, &lock_id).await {
                tracing::warn!(%error, "could not release the lock of a dropped guard");
            }
        });
    }
}

fn write_options(lock: &Lock) -> WriteOptions {
    let options = WriteOptions::new().with_lock_id(lock.id());
    match lock.who() {
        "" => options,
        who => options.with_operator(who),
    }
}
