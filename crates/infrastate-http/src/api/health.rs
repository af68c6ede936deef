//! Whether the storage answers.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::Response;
use infrastate_model::StateQuery;
use infrastate_storage::{ErrorKind, Key, StateStorage, StateStorageExt};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::wire::refusal::Refusal;
use crate::wire::reply;

/// Anyone may ask, so the storage is asked at most this often.
const FRESH_FOR: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(5);

/// The time and the result of the last look at the storage.
#[derive(Default)]
pub(super) struct Probe(Mutex<Option<(Instant, bool)>>);

impl Probe {
    pub(super) async fn answer(&self, storage: &dyn StateStorage) -> Result<Response, Refusal> {
        let mut last = self.0.lock().await;
        let is_healthy = match *last {
            Some((time, is_healthy)) if time.elapsed() < FRESH_FOR => is_healthy,
            _ => {
                let is_healthy = timeout(PATIENCE, answers(storage)).await.unwrap_or(false);
                *last = Some((Instant::now(), is_healthy));
                is_healthy
            }
        };
        if is_healthy {
            Ok(reply::raw_json(StatusCode::OK, r#"{"status":"ok"}"#))
        } else {
            Err(Refusal::unavailable("the storage does not answer"))
        }
    }
}

/// Reads a state that is not expected to exist. A backend that refuses its name is not ill.
pub(super) async fn answers(storage: &dyn StateStorage) -> bool {
    let Ok(query) = StateQuery::new("infrastate-health", "default") else { return false };
    match storage.get(&Key::state(query)).await {
        Err(error) if !matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            tracing::warn!("{error}");
            false
        }
        _ => true,
    }
}
