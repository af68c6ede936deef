//! The pause that a busy API server asks for.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use tokio::time::Instant;

/// A longer pause would look like a hang.
const LONGEST: Duration = Duration::from_secs(300);

/// When the next request may be sent. Clones share it, since the server means the whole client.
#[derive(Clone, Default)]
pub(super) struct Throttle(Arc<Mutex<Option<Instant>>>);

impl Throttle {
    /// Takes note of an answer's `Retry-After`, which an API server gives in seconds.
    pub(super) fn note(&self, status: StatusCode, headers: &HeaderMap) {
        let is_busy = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
        let asked = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        if let Some(seconds) = asked.filter(|_| is_busy) {
            let mut end = self.end();
            *end = (*end).max(Some(Instant::now() + Duration::from_secs(seconds).min(LONGEST)));
        }
    }

    pub(super) async fn wait(&self) {
        let end = *self.end();
        if let Some(end) = end.filter(|end| *end > Instant::now()) {
            tokio::time::sleep_until(end).await;
        }
    }

    fn end(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
