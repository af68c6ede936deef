//! The routes over one storage.

mod caller;
mod changes;
mod dispatch;
pub(crate) mod family;
mod health;
mod listing;
mod metrics;
mod native;
mod outputs;
#[cfg_attr(not(feature = "axum-08"), allow(dead_code, unreachable_pub))]
pub(crate) mod own_routes;
mod pages;
mod protocol;
mod reads;
mod reports;
mod routes;
pub(crate) mod rows;
mod workspaces;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use infrastate_storage::{Capability, StateStorage};

use self::family::Mount;
use self::metrics::Metrics;
use self::reads::Readers;
use crate::bounds::guesses::Guesses;
use crate::bounds::read_memory;
use crate::bounds::uploads::{self, Uploads};
use crate::{Authorizer, Error, ErrorKind, Result};

const LONGEST_LOCK_TTL: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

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
    lock_ttl: Option<Duration>,
    uploads: Arc<Uploads>,
    readers: Arc<Readers>,
    pub(crate) guesses: Arc<Guesses>,
    metrics: Arc<Metrics>,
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
            lock_ttl: None,
            readers: Arc::new(Readers::new(read_memory::USUAL_BUDGET)),
            guesses: Arc::default(),
            metrics: Arc::new(Metrics::new()),
            body_timeout: Duration::from_secs(30),
            health: Arc::default(),
        }
    }

    /// Refuses every write and removal that is not made under a lock, with 428. Off by default.
    #[must_use]
    pub fn with_require_lock(self, require_lock: bool) -> Self {
        Self { require_lock, ..self }
    }

    /// Lets others take a lock over once its holder has neither locked nor written for `ttl`.
    ///
    /// The former holder's writes are refused from then on. Until someone takes the lock over, it
    /// stays held however long that is. A lock that was taken with no end, as before this setting,
    /// gets one when it first keeps someone from locking.
    ///
    /// Fails with [`ErrorKind::InvalidSetting`] if the storage has no
    /// [leases](Capability::Leases), or if `ttl` is zero or over 100 years.
    pub fn with_lock_ttl(self, ttl: Duration) -> Result<Self> {
        let capabilities = self.storage.capabilities();
        let fault = if ttl.is_zero() || ttl > LONGEST_LOCK_TTL {
            "a lock's time to live must be above 0 and within 100 years"
        } else if !capabilities.has(Capability::Leases) || !capabilities.has(Capability::Fencing) {
            "locks cannot expire on this backend, which lacks leases or fencing"
        } else {
            return Ok(Self { lock_ttl: Some(ttl), ..self });
        };
        Err(Error::new(ErrorKind::InvalidSetting, fault))
    }

    /// Sets how many bytes all readers together hold at once: 256 MiB by default.
    ///
    /// A read waits for its part while the queue moves, and gets 503 once that has stood still for
    /// the [body timeout](Self::with_body_timeout). A state that does not fit is still served, to one
    /// reader of a tenant at a time and to two tenants at once. So the peak is `bytes` and two such
    /// reads, and one tenant's readers never hold up another's.
    #[must_use]
    pub fn with_read_memory(self, bytes: u64) -> Self {
        Self { readers: Arc::new(Readers::new(bytes)), ..self }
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

    /// Shares the bounds of `other`, so that both count against one budget for readers, one set of
    /// turns to upload and one queue of wrong tokens, and show in the same metrics.
    #[must_use]
    pub fn with_bounds_of(self, other: &Self) -> Self {
        let Self { uploads, readers, guesses, metrics, body_timeout, .. } = other.clone();
        Self { uploads, readers, guesses, metrics, body_timeout, ..self }
    }

    /// The method and the path of every route, such as `GET` and `/states/{project}/{stack}`.
    pub fn routes() -> impl Iterator<Item = (&'static str, &'static str)> {
        family::families().into_iter().flat_map(|(_, family)| family.routes())
    }

    pub(crate) fn is_protected(&self) -> bool {
        self.authorizer.is_some()
    }

    /// The routes, to `nest` or `merge` in an axum service. They take `/health`, `/states`,
    /// `/infrastate/v1` and all below those two.
    ///
    /// Request bodies stay bounded. Connections and headers are then your server's to bound.
    #[cfg(feature = "axum-08")]
    pub fn into_router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        self.router(&[Mount::Firmly, Mount::Always])
    }

    /// [`into_router`](Self::into_router) and all else that a [`Server`](crate::Server) serves:
    /// `/metrics`, the pages below `/ui`, and `/.well-known/terraform.json` with `/api/v2` for the
    /// `remote` and `cloud` blocks.
    #[cfg(feature = "axum-08")]
    pub fn into_full_router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        self.router(&[Mount::Firmly, Mount::Always, Mount::WithEverything])
    }

    pub(crate) fn router<S: Clone + Send + Sync + 'static>(&self, mounts: &[Mount]) -> Router<S> {
        family::router(self, mounts)
    }
}

impl fmt::Debug for StateApi {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("StateApi")
            .field("storage", &self.storage)
            .field("is_protected", &self.is_protected())
            .field("require_lock", &self.require_lock)
            .field("lock_ttl", &self.lock_ttl)
            .field("tenant", &self.tenant)
            .field("cluster", &self.cluster)
            .finish_non_exhaustive()
    }
}
