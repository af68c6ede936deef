//! The REST routes over a manager.

mod call;
mod openapi;
mod state;
mod table;

use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::routing::any;
use infrastate_http::{Authorizer, Server, StateApi};

use crate::Manager;

/// The routes under `/instances`. There is no unprotected form, since a configuration runs code.
///
/// The authorizer is asked about the key of the instance's state: the project `infrastate-instances`,
/// the instance's ID as the stack, and the request's tenant. Looking takes
/// [`Action::Read`](infrastate_http::Action::Read). Any change, and seeing sensitive values, takes
/// [`Action::Run`](infrastate_http::Action::Run).
///
/// ```no_run
/// use infrastate_http::{Grant, Role, Server, StateApi, TokenTable};
/// use infrastate_instances::{InstanceApi, Manager, ManagerOptions};
/// use infrastate_run::tofu::Client;
///
/// # async fn serve(storage: std::sync::Arc<dyn infrastate_storage::StateStorage>, token: &str)
/// # -> Result<(), Box<dyn std::error::Error>> {
/// # let stop = async {};
/// let grant = Grant::new(Role::Run).with_tenant("acme");
/// let tokens = TokenTable::new().with_token("acme", token, [grant])?;
/// let manager = Manager::new(storage.clone(), Client::from_env(), ManagerOptions::new())?;
///
/// let server = Server::bind("127.0.0.1:8080".parse()?, StateApi::new(storage, tokens.clone())).await?;
/// InstanceApi::new(manager.clone(), tokens).add_to(server).run(stop).await?;
/// manager.shutdown().await;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct InstanceApi {
    manager: Manager,
    states: StateApi,
}

impl InstanceApi {
    /// Routes that do what `authorizer` allows. If `manager` has a tenant they serve only that one, and
    /// otherwise the one in each request's parameter `tenant`.
    pub fn new(manager: Manager, authorizer: impl Authorizer + 'static) -> Self {
        let states = StateApi::new(manager.shared.storage.clone(), authorizer);
        Self { states: manager.tenant.iter().fold(states, StateApi::with_tenant), manager }
    }

    /// Refuses every write to an instance's state that is not made under a lock. Off by default.
    #[must_use]
    pub fn with_require_lock(self, require_lock: bool) -> Self {
        Self { states: self.states.with_require_lock(require_lock), ..self }
    }

    /// Lets others take over a lock that an instance's owner left. It works and fails as
    /// [`StateApi::with_lock_ttl`] does.
    pub fn with_lock_ttl(self, ttl: Duration) -> infrastate_http::Result<Self> {
        Ok(Self { states: self.states.with_lock_ttl(ttl)?, ..self })
    }

    /// Reads and receives the instances' states within the [bounds](StateApi::with_bounds_of) of `api`.
    #[must_use]
    pub fn with_bounds_of(self, api: &StateApi) -> Self {
        Self { states: self.states.with_bounds_of(api), ..self }
    }

    /// `server`, which now serves these routes too.
    ///
    /// # Panics
    ///
    /// If it has routes under `/instances` already.
    #[must_use]
    pub fn add_to(self, server: Server) -> Server {
        server.with_routes(self.router())
    }

    /// The routes, to `nest` or `merge` in an axum service. They take `/instances` and all below it.
    #[cfg(feature = "axum-08")]
    pub fn into_router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        self.router()
    }

    /// The OpenAPI 3.1 document of the routes, which they serve at `/instances/openapi.json`.
    pub fn openapi() -> serde_json::Value {
        openapi::document()
    }

    fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let answer = any(move |request: Request| call::answer(self.clone(), request));
        Router::new().route("/instances", answer.clone()).route("/instances/{*rest}", answer)
    }
}
