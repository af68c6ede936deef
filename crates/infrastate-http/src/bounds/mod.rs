//! What callers share, and of which none can take all.

pub(crate) mod connections;
pub(crate) mod guesses;
pub(crate) mod read_memory;
pub(crate) mod uploads;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No holder of these mutexes leaves a change half made.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
