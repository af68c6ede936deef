//! The lock that a copy holds on one side.
//!
//! A copy that was killed leaves its locks. The next run of the same copy knows them by operation,
//! operator, side and keys, and breaks them. Should the first still be running after all, it finds
//! its lock gone and fails.
//!
//! While a history is replayed, the destination holds old revisions that look like any other state.
//! Its lock is all that keeps clients from them, so that lock is no lease and outlasts a failure.

use std::time::Duration;

use infrastate_model::Lock;

use super::task::Side;
use crate::{
    Capability, Error, ErrorKind, GuardOptions, Holder, LockGuard, Result, StateStorageExt,
};

const OPERATION: &str = "infrastate-copy";

/// How long a killed copy blocks others, where there are leases.
const LEASE: Duration = Duration::from_secs(60);

pub(super) struct Hold<'a> {
    side: Side<'a>,
    who: &'a str,
    info: String,
    guards_replay: bool,
}

impl<'a> Hold<'a> {
    pub(super) fn new(side: Side<'a>, who: &'a str, purpose: &str) -> Self {
        Self { side, who, info: format!("the {} of {purpose}", side.name), guards_replay: false }
    }

    pub(super) fn with_guards_replay(self, guards_replay: bool) -> Self {
        Self { guards_replay, ..self }
    }

    /// Takes the lock. A side that has no locks gives `None`, unless it is known to be locked.
    pub(super) async fn take(&self, wait: Duration) -> Result<Option<LockGuard>> {
        if !self.side.has(Capability::Locks) {
            return self.check_free().await.map(|()| None);
        }
        let refusal = match self.acquire(Duration::ZERO).await {
            Err(refusal) if refusal.kind() == ErrorKind::Locked => refusal,
            result => return result.map(Some),
        };
        let earlier = refusal.holder().and_then(|holder| self.left_behind(holder));
        match earlier {
            Some(id) => {
                tracing::info!(key = %self.side.key, lock = id, "breaking an earlier copy's lock");
                self.side.storage.unlock(self.side.key, id).await?;
            }
            None if wait.is_zero() => return Err(refusal),
            None => {}
        }
        let mut guard = self.acquire(wait).await?;
        guard.set_outlasts(self.guards_replay && earlier.is_some());
        Ok(Some(guard))
    }

    /// Fails if someone else is known to hold the lock. It takes nothing.
    pub(super) async fn check_free(&self) -> Result<()> {
        let is_over = |holder: &Holder| crate::rules::evicts(holder, None, chrono::Utc::now());
        match self.side.storage.holder(self.side.key).await {
            Ok(Some(holder)) if !self.is_ours(&holder) && !is_over(&holder) => {
                Err(self.locked(holder))
            }
            Err(error) if error.kind() != ErrorKind::Unsupported => Err(error),
            _ => Ok(()),
        }
    }

    async fn acquire(&self, wait: Duration) -> Result<LockGuard> {
        let lock = Lock::new(OPERATION).with_who(self.who).with_info(&self.info);
        let mut options = GuardOptions::new().with_wait(wait);
        if self.side.has(Capability::Leases) && !self.guards_replay {
            options = options.with_lease(LEASE);
        }
        self.side.storage.acquire(self.side.key, lock, options).await.map_err(|error| {
            match error.holder().filter(|_| error.kind() == ErrorKind::Locked) {
                Some(holder) => self.locked(holder.clone()),
                None => error,
            }
        })
    }

    /// A lock that ends with its process is never left behind.
    fn left_behind<'h>(&self, holder: &'h Holder) -> Option<&'h str> {
        holder.id().filter(|_| self.side.has(Capability::DurableLocks) && self.is_ours(holder))
    }

    fn is_ours(&self, holder: &Holder) -> bool {
        holder.lock().is_some_and(|lock| {
            (lock.operation(), lock.who(), lock.info()) == (OPERATION, self.who, &self.info)
        })
    }

    fn locked(&self, holder: Holder) -> Error {
        Error::new(ErrorKind::Locked, format!("the {} is locked by {holder}", self.side.name))
            .with_key(self.side.key)
            .with_holder(holder)
    }
}

/// Releases `guard`, unless it is to outlast a failure. The first failure is the one to report.
pub(super) async fn release<T>(guard: Option<LockGuard>, result: Result<T>) -> Result<T> {
    let Some(guard) = guard else { return result };
    if guard.outlasts()
        && let Err(error) = result
    {
        let until = match error.kind() {
            ErrorKind::PermissionDenied => {
                "the copy is allowed and run again, or the lock is broken"
            }
            _ => "the copy is run again",
        };
        let context =
            format!("the destination may be at an old revision, and stays locked until {until}");
        return Err(error.with_context(&context));
    }
    let released = guard.release().await;
    result.and_then(|value| released.map(|()| value))
}
