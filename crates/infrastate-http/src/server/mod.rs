//! Listening, and stopping.

mod connection;
#[cfg(feature = "tls")]
pub(crate) mod tls;

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use crate::api::family::Mount;
use crate::bounds::connections::{self, Seats};
use crate::wire::refusal::Refusal;
use crate::{Error, ErrorKind, Result, StateApi};
use connection::Connections;

/// In a request's extensions: it came over TLS.
#[derive(Clone, Copy)]
pub(crate) struct OverTls;

/// An HTTP/1.1 server for a [`StateApi`], bounded in connections and in its patience with each.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    connections: Connections,
    max_connections: usize,
    stop_timeout: Duration,
}

impl Server {
    /// Listens on `address`, where port 0 takes a free port. Requests wait until [`run`](Self::run).
    ///
    /// Fails if the address cannot be had, or if it is beyond loopback and `api` is
    /// [unprotected](StateApi::unprotected).
    pub async fn bind(address: SocketAddr, api: StateApi) -> Result<Self> {
        if !api.is_protected() && !address.ip().to_canonical().is_loopback() {
            let message =
                format!("refusing to listen on {address}, beyond loopback, with no token");
            return Err(Error::new(ErrorKind::Unprotected, message));
        }
        // Not 404, which would tell a client with a mistyped address that it has no state yet.
        let no_route = async || {
            Refusal::bad_request("no such route; states are below /states, and pages below /ui/")
        };
        let yielding: Router = api.router(&[Mount::Always, Mount::WithEverything]);
        let router = api.router(&[Mount::Firmly]).fallback_service(yielding.fallback(no_route));
        let failure =
            |cause| Error::new(ErrorKind::Io, format!("cannot listen on {address}: {cause}"));
        let listener = TcpListener::bind(address).await.map_err(failure)?;
        Ok(Self {
            address: listener.local_addr().map_err(failure)?,
            listener,
            connections: Connections::new(router, api),
            max_connections: connections::USUAL_LIMIT,
            stop_timeout: Duration::from_secs(25),
        })
    }

    /// Speaks HTTPS, and nothing else.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn with_tls(mut self, tls: tls::Tls) -> Self {
        self.connections.tls = Some(tls);
        self
    }

    /// Also serves `routes`, which do their own authorization. They take the place of the server's
    /// own at the same paths, such as `/metrics` or `/ui`. Their 401s are slowed like the server's.
    ///
    /// # Panics
    ///
    /// As axum's `merge` does: if `routes` has a fallback, takes `/health` or `/states`, or has a
    /// path that an earlier call added.
    #[cfg(feature = "axum-08")]
    #[must_use]
    pub fn with_routes(mut self, routes: Router) -> Self {
        self.connections.router = self.connections.router.merge(routes);
        self
    }

    /// Sets how many connections are served at once: 512 by default, and at least 1. More wait.
    ///
    /// One tenant's requests can hold three quarters of those that others leave, and get 503 beyond
    /// that. While all are taken, a connection is closed after its answer, or two seconds without a
    /// request.
    #[must_use]
    pub fn with_max_connections(self, connections: usize) -> Self {
        Self { max_connections: connections.max(1), ..self }
    }

    /// Sets how long a TLS handshake, a request's headers, or the silence between two requests may
    /// take: 10 seconds by default.
    #[must_use]
    pub fn with_header_timeout(mut self, header_timeout: Duration) -> Self {
        // hyper adds it to the present, which must not overflow.
        self.connections.header_timeout = header_timeout.min(Duration::from_secs(u32::MAX.into()));
        self
    }

    /// Sets how long stopping waits for requests in progress: 25 seconds by default.
    #[must_use]
    pub fn with_stop_timeout(self, stop_timeout: Duration) -> Self {
        Self { stop_timeout, ..self }
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The scheme and the address, such as `http://127.0.0.1:8080`.
    pub fn url(&self) -> String {
        format!("{}://{}", self.connections.scheme(), self.address)
    }

    /// Serves until `stop` completes, then stops listening and finishes the requests in progress.
    ///
    /// Locks stay as they are. Dropping the future closes every connection at once. Fails if requests
    /// outlast the [stop timeout](Self::with_stop_timeout).
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { listener, connections, max_connections, stop_timeout, .. } = self;
        let (running, stopping) = watch::channel(());
        let seats = Seats::new(max_connections, stopping);
        let (mut stop, mut tasks) = (pin!(stop), JoinSet::new());
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break,
                Some(_) = tasks.join_next() => {}
                (stream, peer) = accept(&listener), if tasks.len() < max_connections => {
                    let connection = connections.clone().serve(stream, seats.take());
                    tasks.spawn(connection.instrument(tracing::info_span!("connection", %peer)));
                }
            }
        }
        drop((listener, running));
        let finished = timeout(stop_timeout, async { while tasks.join_next().await.is_some() {} });
        finished.await.map_err(|_| {
            let message =
                format!("requests were still in progress {stop_timeout:?} after the stop");
            Error::new(ErrorKind::StopTimedOut, message)
        })
    }
}

async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            // Out of descriptors, most likely, which passes as connections end.
            Err(cause) => tracing::warn!("cannot accept a connection: {cause}"),
        }
        sleep(Duration::from_millis(100)).await;
    }
}
