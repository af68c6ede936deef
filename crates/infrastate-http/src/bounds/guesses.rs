//! Slows the answers to wrong tokens.
//!
//! Only a refusal waits, so a right token never does. All guesses share one queue whatever their
//! address: that needs no memory for each peer, and more addresses buy no more guesses.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use axum::http::header::{CONNECTION, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use tokio::time::{Instant, sleep_until};

use super::connections::{self, Seats};
use super::locked;

/// How many wrong tokens are refused at once after a quiet spell.
const FREE: u32 = 5;
const SPACING: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// Guesses that wait hold at most one in so many of a server's connections.
const SHARE: usize = 8;

/// In a response's extensions: it refuses a secret that came in no `Authorization` header.
#[derive(Clone, Copy)]
pub(crate) struct WrongSecret;

#[derive(Default)]
pub(crate) struct Guesses {
    queue: Mutex<Queue>,
    count: AtomicU64,
}

#[derive(Default)]
struct Queue {
    /// When the guesses so far would all be answered, with none free.
    end: Option<Instant>,
    /// When each guess that waits is answered.
    waiting: Vec<Instant>,
}

impl Guesses {
    /// Holds `response` back if it refuses a guess. With too many held, it becomes a 429.
    pub(crate) async fn slow(
        &self,
        had_credentials: bool,
        seats: Option<&Seats>,
        mut response: Response,
    ) -> Response {
        let is_wrong_token = had_credentials && response.status() == StatusCode::UNAUTHORIZED;
        if !is_wrong_token && response.extensions().get::<WrongSecret>().is_none() {
            return response;
        }
        self.count.fetch_add(1, Relaxed);
        let room = seats.map_or(connections::USUAL_LIMIT, Seats::limit) / SHARE;
        let turn = locked(&self.queue).join(Instant::now(), room);
        match (turn, seats) {
            (Some(turn), Some(seats)) => tokio::select! {
                () = sleep_until(turn) => {}
                () = seats.stopping() => {}
            },
            (Some(turn), None) => sleep_until(turn).await,
            (None, _) => {
                *response.status_mut() = StatusCode::TOO_MANY_REQUESTS;
                let headers = response.headers_mut();
                headers.insert(RETRY_AFTER, LONGEST_DELAY.as_secs().into());
                // The next guess then costs a handshake.
                headers.insert(CONNECTION, HeaderValue::from_static("close"));
            }
        }
        response
    }

    pub(crate) fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }
}

impl Queue {
    /// When to answer a guess, or `None` if it would have to wait and there is no `room`.
    fn join(&mut self, now: Instant, room: usize) -> Option<Instant> {
        let debt = self.end.map_or(Duration::ZERO, |end| end.saturating_duration_since(now));
        let delay = (debt + SPACING).saturating_sub(SPACING * FREE).min(LONGEST_DELAY);
        self.end = Some(now + (debt + SPACING).min(SPACING * FREE + LONGEST_DELAY));
        if delay.is_zero() {
            return Some(now);
        }
        self.waiting.retain(|turn| *turn > now);
        (self.waiting.len() < room).then(|| {
            self.waiting.push(now + delay);
            now + delay
        })
    }
}
