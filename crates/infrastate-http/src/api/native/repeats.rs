//! The answers to recent changes, for a client that never got its own.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use bytes::Bytes;
use tokio::sync::watch;
use tracing::Instrument;

use crate::bounds::locked;

const MOST_BYTES: usize = 16 << 20;

/// About what an answer costs beside its body.
const OVERHEAD: usize = 512;

pub(super) type Answer = (StatusCode, Bytes);

#[derive(Default)]
pub(super) struct Repeats(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    /// `None` while the change is under way.
    answers: HashMap<blake3::Hash, watch::Receiver<Option<Answer>>>,
    /// The finished ones with their sizes, oldest first.
    finished: VecDeque<(blake3::Hash, usize)>,
    bytes: usize,
}

impl Repeats {
    /// The answer of the first `change` that came under `name`, which runs to its end whoever hangs
    /// up. `None` if it panicked.
    pub(super) async fn once(
        &self,
        name: blake3::Hash,
        change: impl Future<Output = Answer> + Send + 'static,
    ) -> Option<Answer> {
        let start = || {
            let ((sender, receiver), known) = (watch::channel(None), self.0.clone());
            let task = async move {
                let answer = change.await;
                locked(&known).finish(name, answer.1.len() + OVERHEAD);
                sender.send_replace(Some(answer));
            };
            tokio::spawn(task.in_current_span());
            receiver
        };
        let mut receiver = locked(&self.0).answers.entry(name).or_insert_with(start).clone();
        receiver.wait_for(Option::is_some).await.ok().and_then(|answer| answer.clone())
    }
}

impl Known {
    fn finish(&mut self, name: blake3::Hash, size: usize) {
        self.finished.push_back((name, size));
        self.bytes += size;
        while self.bytes > MOST_BYTES
            && let Some((oldest, size)) = self.finished.pop_front()
        {
            self.answers.remove(&oldest);
            self.bytes -= size;
        }
    }
}
