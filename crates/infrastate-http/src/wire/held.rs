//! Keeping something for as long as an answer is on its way.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use axum::response::Response;
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};

type Guard = Arc<dyn Send + Sync>;

/// `response`, which keeps `guard` until its last byte is written or it is dropped.
pub(crate) fn hold(response: Response, guard: Guard) -> Response {
    response.map(|inner| Body::new(Holding { inner, guard }))
}

/// `bytes`, which keep `guard` until they and their clones are dropped.
pub(crate) fn hold_bytes(bytes: Bytes, guard: Guard) -> Bytes {
    Bytes::from_owner(Holding { inner: bytes, guard })
}

struct Holding<T> {
    inner: T,
    guard: Guard,
}

impl AsRef<[u8]> for Holding<Bytes> {
    fn as_ref(&self) -> &[u8] {
        &self.inner
    }
}

impl HttpBody for Holding<Body> {
    type Data = Bytes;
    type Error = axum::Error;

    // hyper drops a body as soon as it has queued the last chunk, so the chunks hold the guard too.
    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = Pin::new(&mut self.inner).poll_frame(context);
        frame.map_ok(|frame| frame.map_data(|chunk| hold_bytes(chunk, self.guard.clone())))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
