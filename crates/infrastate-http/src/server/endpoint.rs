//! A private server for one run of a client.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::routing::any;
use infrastate_storage::backend::Secret;
use infrastate_storage::{Key, StateStorage};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::Server;
use crate::api::embed::serve_state;
use crate::{Error, ErrorKind, Grant, Result, Role, StateApi, TokenTable};

/// Serves one state on a free loopback port, under a random token that ends with it.
///
/// Every write needs the lock. Dropping it stops the server, which finishes its requests first.
#[derive(Debug)]
pub struct Endpoint {
    address: String,
    token: Secret,
    stop: oneshot::Sender<()>,
    server: JoinHandle<Result<()>>,
}

impl Endpoint {
    /// Starts serving `key` to a client that has `role`, and whose writes are `operator`'s.
    pub async fn start(
        storage: Arc<dyn StateStorage>,
        key: Key,
        role: Role,
        operator: &str,
    ) -> Result<Self> {
        let mut random = [0; 32];
        getrandom::fill(&mut random)
            .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot make a token: {cause}")))?;
        let token = Secret::new(hex::encode(random));
        let tokens = TokenTable::new().with_token(operator, token.expose(), [Grant::new(role)])?;

        let api = StateApi::new(storage, TokenTable::new()).with_require_lock(true);
        let body_timeout = api.body_timeout;
        let answer =
            move |request: Request| async move { serve_state(&api, &key, &tokens, request).await };
        let router = Router::new().route("/state", any(answer));
        let server =
            Server::bind_router((Ipv4Addr::LOCALHOST, 0).into(), router, body_timeout).await?;

        let address = format!("{}/state", server.url());
        let (stop, stopped) = oneshot::channel();
        let server =
            tokio::spawn(server.run(async { stopped.await.unwrap_or(()) }).in_current_span());
        Ok(Self { address, token, stop, server })
    }

    /// The state's address, which is also where to lock and unlock.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The password, for any user name.
    pub fn token(&self) -> &str {
        self.token.expose()
    }

    /// The variables that point an empty `backend "http" {}` here.
    pub fn environment(&self) -> [(&'static str, &str); 5] {
        [
            ("TF_HTTP_ADDRESS", self.address()),
            ("TF_HTTP_LOCK_ADDRESS", self.address()),
            ("TF_HTTP_UNLOCK_ADDRESS", self.address()),
            ("TF_HTTP_USERNAME", "infrastate"),
            ("TF_HTTP_PASSWORD", self.token()),
        ]
    }

    /// Stops, and waits for the requests in progress.
    pub async fn stop(self) -> Result<()> {
        drop(self.stop);
        self.server.await.unwrap_or_else(|cause| Err(Error::new(ErrorKind::Io, cause.to_string())))
    }
}
