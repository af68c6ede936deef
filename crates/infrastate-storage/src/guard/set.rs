//! One lock on several keys.

use std::sync::Arc;

use futures_util::future::select_all;
use infrastate_model::Lock;
use tokio::time::Instant;

use super::{GuardOptions, LockGuard};
use crate::{Error, Key, Result, StateStorage, WriteOptions};

/// The held locks of several keys, from [`acquire_all`](crate::StateStorageExt::acquire_all).
///
/// Call [`release`](Self::release) when done. Dropping it is like dropping each [`LockGuard`].
#[derive(Debug)]
#[must_use = "dropping the set releases the locks"]
pub struct LockSet {
    lock: Lock,
    guards: Vec<LockGuard>,
}

impl LockSet {
    pub(crate) async fn acquire(
        storage: Arc<dyn StateStorage>,
        mut keys: Vec<Key>,
        lock: Lock,
        options: GuardOptions,
    ) -> Result<Self> {
        keys.sort();
        keys.dedup();
        let (mut set, start) = (Self { lock, guards: Vec::new() }, Instant::now());
        for key in keys {
            let options = options.clone().with_wait(options.wait.saturating_sub(start.elapsed()));
            match LockGuard::acquire(storage.clone(), key, set.lock.clone(), options).await {
                Ok(guard) => set.guards.push(guard),
                Err(error) => return first_failure(Err(error), set.release().await),
            }
        }
        Ok(set)
    }

    /// The guard of each key, sorted by key.
    pub fn guards(&self) -> &[LockGuard] {
        &self.guards
    }

    /// Options for a write or removal at any of the keys. Their operator is the lock's `who`.
    pub fn write_options(&self) -> WriteOptions {
        super::write_options(&self.lock)
    }

    /// Whether any of the leases [is lost](LockGuard::is_lost).
    pub fn is_lost(&self) -> bool {
        self.guards.iter().any(LockGuard::is_lost)
    }

    /// Waits until any of the leases is [lost](LockGuard::lost), and returns why.
    pub async fn lost(&self) -> Error {
        if self.guards.is_empty() {
            return std::future::pending().await;
        }
        select_all(self.guards.iter().map(|guard| Box::pin(guard.lost()))).await.0
    }

    /// Releases every lock, even if one fails. Returns the first failure of
    /// [`LockGuard::release`].
    pub async fn release(mut self) -> Result<()> {
        let mut result = Ok(());
        while let Some(guard) = self.guards.pop() {
            result = first_failure(result, guard.release().await);
        }
        result
    }
}

/// `result`, unless it is a success and the release that followed it failed.
pub(super) fn first_failure<T, E: From<Error>>(
    result: Result<T, E>,
    released: Result<()>,
) -> Result<T, E> {
    match (result, released) {
        (result, Ok(())) => result,
        (Ok(_), Err(error)) => Err(error.into()),
        (Err(first), Err(error)) => {
            tracing::warn!(%error, "could not release a lock after a failure");
            Err(first)
        }
    }
}
