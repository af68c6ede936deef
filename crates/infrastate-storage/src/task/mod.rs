//! Helpers for a backend's async code: blocking work, and pauses between attempts.

mod backoff;
mod blocking;

pub use backoff::Backoff;
pub(crate) use blocking::joined;
pub use blocking::{blocking, compute};
