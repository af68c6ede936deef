//! A held lock that renews and releases itself.

use std::sync::Arc;
use std::time::Duration;

use infrastate_model::Lock;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::task::Backoff;
use crate::{Error, ErrorKind, Key, LockOptions, RenewOptions, Result, StateStorage, WriteOptions};

/// Longer than any process lives, and short enough to add to any instant.
const FOREVER: Duration = Duration::from_secs(30 * 365 * 24 * 3600);

/// How to [acquire](crate::StateStorageExt::acquire) a lock.
#[derive(Clone, Debug, Default)]
pub struct GuardOptions {
    lease: Option<Duration>,
    wait: Duration,
}

impl GuardOptions {
    /// A lock that lasts until it is released, with no waiting.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes a lease, which the guard renews three times in each `lease`. If the process dies,
    /// others can take the lock that long afterwards.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.lease = Some(lease.min(FOREVER));
        self
    }

    /// Waits up to `wait` for a busy lock.
    #[must_use]
    pub fn with_wait(mut self, wait: Duration) -> Self {
        self.wait = wait.min(FOREVER);
        self
    }
}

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
    loss: watch::Sender<Option<Error>>,
    renewal: Option<JoinHandle<()>>,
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
        let loss = watch::Sender::new(None);
        let mut guard = Self { storage, key, lock, loss, renewal: None, may_be_held: false };
        let lock_options = match options.lease {
            Some(lease) => LockOptions::new().with_lease(lease),
            None => LockOptions::new(),
        };
        let deadline = Instant::now() + options.wait;
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1), u32::MAX);
        loop {
            let sent = Instant::now();
            guard.may_be_held = true;
            let Err(error) =
                guard.storage.lock(&guard.key, &guard.lock, lock_options.clone()).await
            else {
                guard.renewal = options.lease.map(|lease| guard.spawn_renewal(lease, sent));
                return Ok(guard);
            };
            guard.may_be_held = error.kind() == ErrorKind::OutcomeUnknown;
            if !error.is_retryable() || Instant::now() >= deadline {
                return Err(error);
            }
            // A pause that the deadline cuts short is followed by one last try.
            let _ = timeout_at(deadline, backoff.pause()).await;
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
        let options = WriteOptions::new().with_lock_id(self.id());
        match self.lock.who() {
            "" => options,
            who => options.with_operator(who),
        }
    }

    /// Whether [`lost`](Self::lost) would return at once.
    pub fn is_lost(&self) -> bool {
        self.loss.borrow().is_some()
    }

    /// Waits until the lease is lost, and returns why: it was broken or taken over, or it ran out
    /// before a renewal got through.
    ///
    /// A lock with no lease is not watched, so this never returns for one. Its holder learns of a
    /// loss when a write is refused.
    pub async fn lost(&self) -> Error {
        let mut loss = self.loss.subscribe();
        loop {
            if let Some(error) = loss.borrow_and_update().clone() {
                return error;
            }
            // The sender is ours, so the channel cannot close.
            let _ = loss.changed().await;
        }
    }

    /// Releases the lock.
    ///
    /// Fails with [`ErrorKind::LockNotHeld`] if it had been broken or taken over.
    pub async fn release(mut self) -> Result<()> {
        self.stop_renewing();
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

    fn spawn_renewal(&self, lease: Duration, sent: Instant) -> JoinHandle<()> {
        let (storage, key) = (self.storage.clone(), self.key.clone());
        let (lock_id, loss) = (self.id().to_owned(), self.loss.clone());
        tokio::spawn(async move {
            let error = renew_until_lost(&*storage, &key, &lock_id, lease, sent).await;
            tracing::warn!(%error, "lost a lease");
            loss.send_replace(Some(error));
        })
    }

    fn stop_renewing(&mut self) {
        if let Some(renewal) = self.renewal.take() {
            renewal.abort();
        }
    }
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        self.stop_renewing();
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

/// The lease is counted from before each request was sent, so we give up no later than the store
/// lets others in.
async fn renew_until_lost(
    storage: &dyn StateStorage,
    key: &Key,
    lock_id: &str,
    lease: Duration,
    sent: Instant,
) -> Error {
    let mut ran_out =
        Error::new(ErrorKind::LockNotHeld, "the lease ran out before it could be renewed")
            .with_key(key);
    let (mut next, mut end) = (sent + lease / 3, sent + lease);
    loop {
        sleep_until(next.min(end)).await;
        let sent = Instant::now();
        if sent >= end {
            return ran_out;
        }
        match timeout_at(end, storage.renew(key, lock_id, RenewOptions::new(lease))).await {
            Ok(Ok(())) => (next, end) = (sent + lease / 3, sent + lease),
            Ok(Err(error)) if error.kind() == ErrorKind::LockNotHeld => return error,
            Ok(Err(error)) => {
                ran_out = ran_out.with_source(error);
                next = Instant::now() + lease / 10;
            }
            Err(_) => return ran_out,
        }
    }
}
