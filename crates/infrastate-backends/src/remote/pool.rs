//! A pool of connections, with a time limit on every request.
//!
//! A connection goes back only after a request that ran to its end and succeeded. So whatever an
//! error, a timeout or a dropped future leaves half done is closed, and the server rolls it back.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use infrastate_storage::{Error, ErrorKind, Result};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::sql::{ServerConfig, timed_out};

/// Firewalls forget idle connections without telling either end.
pub(crate) const LONGEST_IDLE: Duration = Duration::from_secs(60);

/// Makes the connections of a [`Pool`].
pub(crate) trait Connect: Send + Sync {
    type Connection: Send;
    type Error;

    /// What errors call the server.
    fn server(&self) -> &str;

    /// Logs in, within the connect timeout.
    fn connect(&self) -> impl Future<Output = Result<Self::Connection>> + Send;

    fn is_closed(connection: &Self::Connection) -> bool;

    /// Our error for a request that failed with `cause`.
    fn failure(&self, cause: Self::Error) -> Error;

    /// Disposes of a connection whose request timed out.
    fn abandon(&self, _connection: Self::Connection) {}
}

pub(crate) struct Pool<C: Connect> {
    connector: C,
    request_timeout: Duration,
    permits: Semaphore,
    /// Each with the time of its last use, the latest last.
    idle: Mutex<Vec<(C::Connection, Instant)>>,
}

impl<C: Connect> Pool<C> {
    pub(crate) fn new(connector: C, config: &ServerConfig) -> Self {
        Self {
            connector,
            request_timeout: config.timeouts.request(),
            permits: Semaphore::new(config.max_connections()),
            idle: Mutex::default(),
        }
    }

    pub(crate) fn connector(&self) -> &C {
        &self.connector
    }

    /// Runs `request` on a connection. What it borrows goes through `input`.
    pub(crate) async fn run<I: Sync + ?Sized, T>(
        &self,
        input: &I,
        request: impl for<'a> FnOnce(&'a mut C::Connection, &'a I) -> BoxFuture<'a, Result<T, C::Error>>,
    ) -> Result<T> {
        let (server, limit) = (self.connector.server(), self.request_timeout);
        let _permit = (timeout(limit, self.permits.acquire()).await)
            .map_err(|_| timed_out(server, "free a connection", limit))?;
        let mut connection = match self.take_idle() {
            Some(connection) => connection,
            None => self.connector.connect().await?,
        };
        let error = match timeout(limit, request(&mut connection, input)).await {
            Ok(Ok(output)) => {
                self.idle().push((connection, Instant::now()));
                return Ok(output);
            }
            Ok(Err(cause)) => self.connector.failure(cause),
            Err(_) => {
                self.connector.abandon(connection);
                timed_out(server, "answer", limit)
            }
        };
        // After a restart or a failover the others are dead too, and each would use up a retry.
        if error.kind() == ErrorKind::Unavailable {
            self.idle().clear();
        }
        Err(error)
    }

    fn take_idle(&self) -> Option<C::Connection> {
        let mut idle = self.idle();
        idle.retain(|(each, since)| since.elapsed() < LONGEST_IDLE && !C::is_closed(each));
        idle.pop().map(|(connection, _)| connection)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(C::Connection, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
