//! How long a slow peer is waited for.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep};

/// The slowest transfer that can go on for ever.
const LEAST_BYTES_PER_SECOND: u32 = 16 << 10;

/// A budget of time that waiting spends and each byte moved earns back.
///
/// A plain timeout would either cut off a large state or let a byte a minute hold a slot for ever.
pub(crate) struct Pace {
    longest_wait: Duration,
    budget: Duration,
    wait: Option<Pin<Box<Sleep>>>,
}

/// The budget is spent.
pub(crate) struct TooSlow;

impl Pace {
    pub(crate) fn new(longest_wait: Duration) -> Self {
        Self { longest_wait, budget: longest_wait, wait: None }
    }

    /// Passes on `step`, one poll of a transfer, unless the budget runs out while it is pending.
    pub(crate) fn watch<T>(
        &mut self,
        context: &mut Context<'_>,
        step: Poll<T>,
        bytes_moved: impl FnOnce(&T) -> usize,
    ) -> Poll<Result<T, TooSlow>> {
        let Poll::Ready(outcome) = step else {
            let wait = self.wait.get_or_insert_with(|| Box::pin(sleep(self.budget)));
            return wait.as_mut().poll(context).map(|()| Err(TooSlow));
        };
        if let Some(wait) = self.wait.take() {
            self.budget = wait.deadline().saturating_duration_since(Instant::now());
        }
        let earned = Duration::from_secs(bytes_moved(&outcome) as u64) / LEAST_BYTES_PER_SECOND;
        self.budget = self.budget.saturating_add(earned).min(self.longest_wait);
        Poll::Ready(Ok(outcome))
    }
}
