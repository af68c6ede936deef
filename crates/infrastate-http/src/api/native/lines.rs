//! Answers that come in lines, for work that may take long.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream;
use infrastate_storage::wire::{Line, Message};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tracing::Instrument;

use super::{Detached, answers};
use crate::api::caller::Caller;
use crate::wire::refusal::Refusal;

/// After this long without a line, an empty one keeps the client and any proxy from giving up.
const HEARTBEAT: Duration = Duration::from_secs(5);

const LINES_AT_ONCE: usize = 256;

pub(super) struct Lines<T> {
    sender: mpsc::Sender<Bytes>,
    item: PhantomData<fn(T)>,
}

impl<T> Lines<T>
where
    Line<T>: Message,
{
    pub(super) async fn send(&self, item: Result<T, Refusal>) -> Result<(), Refusal> {
        let line = answers::encode(&Line::Item(item.map_err(|it| answers::error_of(&it))))?;
        // If the client has gone, the work is about to be dropped.
        let _ = self.sender.send(line).await;
        Ok(())
    }

    /// A report is left out if the client is behind.
    pub(super) fn reporter(&self) -> impl Fn(u64, u64) + Send + Sync + use<T> {
        let sender = self.sender.clone();
        move |done, total| {
            let _ = Line::<T>::Progress(done, total).encode().map(|line| sender.try_send(line));
        }
    }
}

/// Answers with what `work` sends, and then with its failure. It is dropped if the client hangs up.
pub(super) fn respond<T, F>(
    caller: &Caller<'_>,
    work: impl FnOnce(Detached, Lines<T>) -> F,
) -> Response
where
    T: Send + 'static,
    Line<T>: Message,
    F: Future<Output = Result<(), Refusal>> + Send + 'static,
{
    let (sender, receiver) = mpsc::channel(LINES_AT_ONCE);
    let lines = Lines { sender: sender.clone(), item: PhantomData };
    let work = work(Detached::new(caller), Lines { sender, item: PhantomData });
    let task = async move {
        let outcome = tokio::select! {
            outcome = work => outcome,
            () = lines.sender.closed() => return Ok(()),
        };
        if let Err(refusal) = outcome {
            lines.send(Err(refusal)).await?;
        }
        let end = answers::encode(&Line::<T>::End)?;
        let _ = lines.sender.send(end).await;
        Ok::<_, Refusal>(())
    };
    tokio::spawn(task.in_current_span());

    let chunks = stream::unfold(receiver, |mut receiver| async move {
        let mut ready = Vec::new();
        if timeout(HEARTBEAT, receiver.recv_many(&mut ready, LINES_AT_ONCE)).await == Ok(0) {
            return None;
        }
        let mut chunk = ready.join(&b'\n');
        chunk.push(b'\n');
        Some((Ok::<_, Infallible>(chunk), receiver))
    });
    let headers = [
        (CONTENT_TYPE, "application/x-ndjson"),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // nginx would hold the lines back.
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(chunks)).into_response()
}
