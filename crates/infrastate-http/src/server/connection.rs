//! One connection, from its handshake to its close.

use std::convert::Infallible;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::body::HttpBody;
use axum::http::header::{AUTHORIZATION, CONNECTION};
use axum::http::{HeaderValue, Request};
use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::StateApi;
use crate::bounds::connections::Seat;
use crate::wire::held::hold;
use crate::wire::pace::{Pace, TooSlow};

/// An answer of this size stays unsent only if the peer has stopped reading altogether.
const SHORT_ANSWER: u64 = 4096;

/// How long a client may go on sending after its last answer.
const LINGER: Duration = Duration::from_secs(2);

/// How every connection is served.
#[derive(Clone, Debug)]
pub(super) struct Connections {
    pub(super) router: Router,
    pub(super) header_timeout: Duration,
    api: StateApi,
    #[cfg(feature = "tls")]
    pub(super) tls: Option<super::tls::Tls>,
}

impl Connections {
    pub(super) fn new(router: Router, api: StateApi) -> Self {
        Self {
            router,
            header_timeout: Duration::from_secs(10),
            api,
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

    pub(super) async fn serve(self, stream: TcpStream, seat: Arc<Seat>) {
        // Without it, answers are only slower.
        let _ = stream.set_nodelay(true);
        let mut stream = Paced { stream, pace: Pace::new(self.api.body_timeout) };
        let outcome = tokio::select! {
            biased;
            outcome = self.converse(&mut stream, &seat) => outcome,
            () = seat.wanted() => return tracing::debug!("closed an idle connection to make room"),
        };
        if let Err(cause) = outcome {
            tracing::debug!("the connection ended: {cause}");
        }
        // Closing with a refused body unread would reset the connection, and lose the refusal.
        let mut sink = tokio::io::sink();
        tokio::select! {
            _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut sink)) => {}
            () = seat.seats().stopping() => {}
        }
    }

    async fn converse(&self, stream: &mut Paced, seat: &Arc<Seat>) -> io::Result<()> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            let stream = tokio::select! {
                handshake = timeout(self.header_timeout, tls.acceptor().accept(stream)) => handshake??,
                () = seat.seats().stopping() => return Ok(()),
            };
            return self.speak_http(stream, seat).await;
        }
        self.speak_http(stream, seat).await
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        seat: &Arc<Seat>,
    ) -> io::Result<()> {
        let service = service_fn(|request| self.answer(request, seat));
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
            () = seat.seats().stopping() => connection.as_mut().graceful_shutdown(),
        }
        connection.await.map_err(io::Error::other)
    }

    fn answer(
        &self,
        mut request: Request<Incoming>,
        seat: &Arc<Seat>,
    ) -> impl Future<Output = Result<Response, Infallible>> + Send + use<> {
        let (visit, guesses) = (seat.visit(), self.api.guesses.clone());
        let had_credentials = request.headers().contains_key(AUTHORIZATION);
        request.extensions_mut().insert(visit.clone());
        if self.scheme() == "https" {
            request.extensions_mut().insert(super::OverTls);
        }
        let response = TowerToHyperService::new(self.router.clone()).call(request);
        async move {
            let response = response.await?;
            let mut response = guesses.slow(had_credentials, Some(visit.seats()), response).await;
            if visit.seats().is_full() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            let size = response.body().size_hint().upper();
            let is_short = size.is_some_and(|size| size <= SHORT_ANSWER);
            Ok(if is_short { response } else { hold(response, visit) })
        }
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
