//! Keeps slow work off the executor.

use crate::{Error, ErrorKind, Result};

/// Below this many bytes, handing work to another thread costs more than doing it.
const LARGEST_INLINE: u64 = 64 << 10;

/// Runs `work`, which waits for the operating system, on the runtime's blocking pool.
///
/// `work` runs to its end even if the future is dropped. If it panics, so does the caller.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    joined(tokio::task::spawn_blocking(work)).await
}

/// What `task` returns. Its panic is passed on.
pub(crate) async fn joined<T>(task: tokio::task::JoinHandle<Result<T>>) -> Result<T> {
    match task.await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => Err(Error::new(ErrorKind::Other, "the runtime is shutting down")),
    }
}

/// Runs `work`, which takes time in proportion to `size` bytes, where it delays no other task.
///
/// Up to 64 KiB it runs at once on this thread, and above that as [`blocking`] runs it.
pub async fn compute<T: Send + 'static>(
    size: u64,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if size <= LARGEST_INLINE { work() } else { blocking(work).await }
}
