//! One connection, from its handshake to its close.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::wire::pace::{Pace, TooSlow};

/// How long a client may go on sending after its last answer.
const LINGER: Duration = Duration::from_secs(2);

/// How every connection is served.
#[derive(Clone, Debug)]
pub(super) struct Connections {
    pub(super) router: Router,
    pub(super) header_timeout: Duration,
    body_timeout: Duration,
    #[cfg(feature = "tls")]
    pub(super) tls: Option<super::tls::Tls>,
}

impl Connections {
    pub(super) fn new(router: Router, body_timeout: Duration) -> Self {
        Self {
            router,
            header_timeout: Duration::from_secs(10),
            body_timeout,
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    pub(super) fn scheme(&self) -> &'static str {
        #[cfg(feature = "tls")]
        if self.tls.is_some() {
            return "https";
        }
        "http"
    }

    /// Serves `stream`. The server is stopping once the sender of `stopping` is dropped.
    pub(super) async fn serve(self, stream: TcpStream, mut stopping: watch::Receiver<()>) {
        // Without it, answers are only slower.
        let _ = stream.set_nodelay(true);
        let mut stream = Paced { stream, pace: Pace::new(self.body_timeout) };
        if let Err(cause) = self.converse(&mut stream, &mut stopping).await {
            tracing::debug!("the connection ended: {cause}");
        }
        // Closing with a refused body unread would reset the connection, and lose the refusal.
        let mut sink = tokio::io::sink();
        tokio::select! {
            _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut sink)) => {}
            _ = stopping.changed() => {}
        }
    }

    async fn converse(
        &self,
        stream: &mut Paced,
        stopping: &mut watch::Receiver<()>,
    ) -> io::Result<()> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            let stream = tokio::select! {
                handshake = timeout(self.header_timeout, tls.acceptor.accept(stream)) => handshake??,
                _ = stopping.changed() => return Ok(()),
            };
            return self.speak_http(stream, stopping).await;
        }
        self.speak_http(stream, stopping).await
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        stopping: &mut watch::Receiver<()>,
    ) -> io::Result<()> {
        let service = TowerToHyperService::new(self.router.clone());
        // With half-close, a request outlives a client that hangs up, so a stop waits for its write.
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.header_timeout)
                .half_close(true)
                .serve_connection(TokioIo::new(stream), service)
        );
        tokio::select! {
            outcome = connection.as_mut() => return outcome.map_err(io::Error::other),
            _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
        }
        connection.await.map_err(io::Error::other)
    }
}

/// A stream whose writes fail when the peer reads too slowly.
struct Paced {
    stream: TcpStream,
    pace: Pace,
}

impl Paced {
    fn write_with(
        &mut self,
        context: &mut Context<'_>,
        write: impl FnOnce(Pin<&mut TcpStream>, &mut Context<'_>) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let step = write(Pin::new(&mut self.stream), context);
        let watched = self.pace.watch(context, step, |written| written.iter().sum());
        watched.map(|outcome| outcome.unwrap_or_else(|TooSlow| Err(io::ErrorKind::TimedOut.into())))
    }
}

impl AsyncRead for Paced {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Paced {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.write_with(context, |stream, context| stream.poll_write(context, bytes))
    }

    // Without these two, hyper copies each state into a buffer of its own.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.write_with(context, |stream, context| stream.poll_write_vectored(context, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
