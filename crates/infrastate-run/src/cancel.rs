//! Asking a run to stop.

use tokio::sync::watch;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
enum Level {
    #[default]
    Running,
    Cancelled,
    Forced,
}

/// A request to stop, shared by its clones.
///
/// [`cancel`](Self::cancel) asks runners to stop at the next safe point. [`force`](Self::force)
/// asks them to stop now, even if that loses track of what they were making.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(watch::Sender<Level>);

impl Cancellation {
    /// One that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks for an orderly stop. Asking again changes nothing.
    pub fn cancel(&self) {
        self.raise(Level::Cancelled);
    }

    /// Asks for a stop at any cost. It cancels too.
    pub fn force(&self) {
        self.raise(Level::Forced);
    }

    /// Whether a stop was asked for.
    pub fn is_cancelled(&self) -> bool {
        *self.0.borrow() >= Level::Cancelled
    }

    /// Fails with [`Error::cancelled`] if a stop was asked for.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Waits until a stop is asked for.
    pub async fn cancelled(&self) {
        self.reached(Level::Cancelled).await;
    }

    /// Waits until a stop is [forced](Self::force).
    pub async fn forced(&self) {
        self.reached(Level::Forced).await;
    }

    fn raise(&self, level: Level) {
        self.0.send_modify(|current| *current = level.max(*current));
    }

    async fn reached(&self, level: Level) {
        // The sender is ours, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|current| *current >= level).await;
    }
}
