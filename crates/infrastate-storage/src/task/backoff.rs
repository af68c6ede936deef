//! Pauses between attempts.

use std::time::Duration;

/// A bounded series of growing, jittered pauses.
#[derive(Clone, Debug)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
    remaining: u32,
}

impl Backoff {
    /// Up to `pauses` pauses that double from `first` to `longest`.
    pub fn new(first: Duration, longest: Duration, pauses: u32) -> Self {
        Self { next: first, longest, remaining: pauses }
    }

    /// For a store that is out of reach: about two seconds in all.
    pub fn outage() -> Self {
        Self::new(Duration::from_millis(50), Duration::from_secs(1), 6)
    }

    /// For a race with other writers, which someone wins each round.
    pub fn contention() -> Self {
        Self::new(Duration::from_millis(1), Duration::from_millis(100), 200)
    }

    /// Sleeps and returns true, or returns false at once when no pause is left.
    pub async fn pause(&mut self) -> bool {
        let Some(remaining) = self.remaining.checked_sub(1) else { return false };
        self.remaining = remaining;
        tokio::time::sleep(jittered(self.next)).await;
        self.next = self.next.saturating_mul(2).min(self.longest);
        true
    }
}

/// Between half of `pause` and all of it. Unit tests get all of it, so that they can be replayed.
fn jittered(pause: Duration) -> Duration {
    if cfg!(test) {
        return pause;
    }
    let fraction = f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX);
    pause.mul_f64(0.5 + fraction / 2.0)
}
