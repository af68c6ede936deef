//! The routes over one storage.

mod caller;
mod dispatch;
mod health;
mod outputs;
#[cfg_attr(not(feature = "axum-08"), allow(dead_code, unreachable_pub))]
pub(crate) mod own_routes;
mod protocol;
mod reports;
mod routes;
pub(crate) mod rows;
mod uploads;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::routing::any;
use infrastate_storage::StateStorage;

use self::uploads::Uploads;
use crate::Authorizer;

/// The `http` backend protocol over one storage, with routes for listing, history, outputs and health.
///
/// A state is at `/states/{project}/{stack}`, and the parameters `tenant` and `cluster` complete its
/// name. The storage's [limits](StateStorage::limits) bound each request's body.
#[derive(Clone)]
pub struct StateApi {
    storage: Arc<dyn StateStorage>,
    authorizer: Option<Arc<dyn Authorizer>>,
    require_lock: bool,
    tenant: Option<String>,
    cluster: Option<String>,
    uploads: Arc<Uploads>,
    pub(crate) body_timeout: Duration,
    health: Arc<health::Probe>,
}

impl StateApi {
    /// Routes that do what `authorizer` allows.
    pub fn new(
        storage: impl StateStorage + 'static,
        authorizer: impl Authorizer + 'static,
    ) -> Self {
        Self { authorizer: Some(Arc::new(authorizer)), ..Self::unprotected(storage) }
    }

    /// Routes that ask for no credentials, so **every user of this machine** can use them.
    ///
    /// They refuse a request whose `Host` is not loopback or that comes from a web page of another
    /// origin, and a [`Server`](crate::Server) serves them on loopback only.
    pub fn unprotected(storage: impl StateStorage + 'static) -> Self {
        Self {
            storage: Arc::new(storage),
            authorizer: None,
            require_lock: false,
            tenant: None,
            cluster: None,
            uploads: Arc::new(Uploads::new(uploads::USUAL_LIMIT)),
            body_timeout: Duration::from_secs(30),
            health: Arc::default(),
        }
    }

    /// Refuses every write and removal that is not made under a lock, with 428. Off by default.
    #[must_use]
    pub fn with_require_lock(self, require_lock: bool) -> Self {
        Self { require_lock, ..self }
    }

    /// Serves only `tenant`, which addresses then need not name.
    #[must_use]
    pub fn with_tenant(self, tenant: impl Into<String>) -> Self {
        Self { tenant: Some(tenant.into()), ..self }
    }

    /// Serves only `cluster`, which addresses then need not name.
    #[must_use]
    pub fn with_cluster(self, cluster: impl Into<String>) -> Self {
        Self { cluster: Some(cluster.into()), ..self }
    }

    /// Sets how many states of one tenant are received and stored at once: 8 by default, and at
    /// least 1.
    ///
    /// Tenants share all of those turns but their first. As many tenants as the limit, and at least
    /// 8, can each have a first turn at once, so one tenant's uploads never hold up another's.
    /// Further writes wait as long as the [body timeout](Self::with_body_timeout), and then get 503.
    /// Reads and locks never wait for writes.
    #[must_use]
    pub fn with_max_uploads(self, uploads: usize) -> Self {
        Self { uploads: Arc::new(Uploads::new(uploads)), ..self }
    }

    /// Sets how long a body may stall, or lag behind 16 KiB a second: 30 seconds by default.
    ///
    /// A [`Server`](crate::Server) holds whoever reads an answer to the same pace.
    #[must_use]
    pub fn with_body_timeout(self, body_timeout: Duration) -> Self {
        Self { body_timeout, ..self }
    }

    /// The method and the path of every route, such as `GET` and `/states/{project}/{stack}`.
    pub fn routes() -> impl Iterator<Item = (&'static str, &'static str)> {
        routes::all().map(|(method, path, _)| (method, path))
    }

    pub(crate) fn is_protected(&self) -> bool {
        self.authorizer.is_some()
    }

    /// The routes, to `nest` or `merge` in an axum service. They take `/states`, all below it, and
    /// `/health`.
    ///
    /// Request bodies stay bounded. Connections and headers are then your server's to bound.
    #[cfg(feature = "axum-08")]
    pub fn into_router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        self.router()
    }

    pub(crate) fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let answer = |State(api): State<Self>, request: Request| async move {
            dispatch::answer(&api, dispatch::Scope::AllStates, request).await
        };
        ["/health", "/states", "/states/", "/states/{*rest}"]
            .into_iter()
            .fold(Router::new(), |router, path| router.route(path, any(answer)))
            .with_state(self)
    }
}

impl fmt::Debug for StateApi {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("StateApi")
            .field("storage", &self.storage)
            .field("is_protected", &self.is_protected())
            .field("require_lock", &self.require_lock)
            .field("tenant", &self.tenant)
            .field("cluster", &self.cluster)
            .finish_non_exhaustive()
    }
}
