//! How long a lock lasts, and how long to wait for it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::Error;

/// Longer than any process lives, and short enough to add to any instant.
const FOREVER: Duration = Duration::from_secs(30 * 365 * 24 * 3600);

/// How to [acquire](crate::StateStorageExt::acquire) a lock.
#[derive(Clone, Default)]
pub struct GuardOptions {
    pub(super) lease: Option<Duration>,
    pub(super) wait: Duration,
    give_up: Option<Arc<dyn Fn(Error) -> BoxFuture<'static, bool> + Send + Sync>>,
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

    /// Waits up to `wait` for a busy lock. The tries are at most a second apart.
    #[must_use]
    pub fn with_wait(mut self, wait: Duration) -> Self {
        self.wait = wait.min(FOREVER);
        self
    }

    /// Asks `give_up` before each new try, and passes it the last refusal. If it answers true, the
    /// wait ends with that refusal.
    ///
    /// Unlike dropping the future, this never interrupts a try, so no lock can be left behind.
    #[must_use]
    pub fn with_give_up<F>(mut self, give_up: impl Fn(Error) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.give_up = Some(Arc::new(move |refusal| Box::pin(give_up(refusal))));
        self
    }

    pub(super) async fn gives_up(&self, refusal: &Error) -> bool {
        let Some(give_up) = &self.give_up else { return false };
        give_up(refusal.clone()).await
    }
}

impl fmt::Debug for GuardOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("GuardOptions"))
            .field("lease", &self.lease)
            .field("wait", &self.wait)
            .finish_non_exhaustive()
    }
}
