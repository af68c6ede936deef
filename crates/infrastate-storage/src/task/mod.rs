//! Helpers for a backend's async code: blocking work, and pauses between attempts.
//!
//! A backend runs on its caller's runtime, so it must not block the thread. Use [`blocking()`] for a
//! call that waits for the operating system, and [`compute`] for work on a document's bytes.
//!
//! ```
//! use infrastate_storage::task::{self, Backoff};
//! use infrastate_storage::{Error, Result};
//!
//! async fn read(path: &'static str) -> Result<Vec<u8>> {
//!     let mut outage = Backoff::outage();
//!     loop {
//!         let work = move || std::fs::read(path).map_err(|cause| Error::io("cannot read", cause));
//!         match task::blocking(work).await {
//!             Err(error) if error.is_retryable() && outage.pause().await => {}
//!             result => return result,
//!         }
//!     }
//! }
//! ```

mod backoff;
mod blocking;

pub use backoff::Backoff;
pub(crate) use blocking::joined;
pub use blocking::{blocking, compute};
