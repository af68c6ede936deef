//! Who may do what.

pub(crate) mod browser;
mod credentials;
mod grant;
mod live_tokens;
mod token_file;
mod tokens;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use axum::http::request::Parts;
use infrastate_storage::Key;

pub use credentials::Credentials;
pub use grant::{Grant, Role};
pub use live_tokens::TokenFile;
pub use tokens::TokenTable;

/// Decides each request, before its body is read and before the storage is touched.
///
/// ```
/// use infrastate_http::{AccessRequest, Action, Authorizer, Decision, async_trait};
///
/// /// Trusts the name that a proxy in front has checked, and gives each user one tenant.
/// struct BehindProxy;
///
/// #[async_trait]
/// impl Authorizer for BehindProxy {
///     async fn authorize(&self, request: &AccessRequest<'_>) -> Decision {
///         match request.header("x-forwarded-user") {
///             None => Decision::Unauthenticated,
///             Some(user) if request.tenant() != Some(user) => Decision::Forbidden,
///             Some(_) if request.action() == Action::Remove => Decision::Forbidden,
///             Some(user) => Decision::AllowAs(user.to_owned()),
///         }
///     }
/// }
/// ```
#[async_trait]
pub trait Authorizer: Send + Sync {
    /// Whether `request` may go ahead.
    ///
    /// A listing asks once for [`Action::List`] and then for [`Action::Read`] of each entry, so cache
    /// a check of credentials that is slow.
    async fn authorize(&self, request: &AccessRequest<'_>) -> Decision;

    /// The tenants in which the caller has any rights, where `None` is no tenant. If `request` has a
    /// key, only those in which they have rights to its project.
    ///
    /// It chooses the tenant for a client that cannot name one, and allows nothing: the request is
    /// still [authorized](Self::authorize). By default such a client gets the states with no tenant.
    async fn tenants(&self, request: &AccessRequest<'_>) -> Vec<Option<String>> {
        let _ = request;
        vec![None]
    }
}

#[async_trait]
impl<A: Authorizer + ?Sized> Authorizer for Arc<A> {
    async fn authorize(&self, request: &AccessRequest<'_>) -> Decision {
        (**self).authorize(request).await
    }

    async fn tenants(&self, request: &AccessRequest<'_>) -> Vec<Option<String>> {
        (**self).tenants(request).await
    }
}

/// What a caller wants to do. Later releases may add actions, so refuse those you do not know.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Read the outputs that are not sensitive.
    ReadOutputs,
    /// Read a state, its sensitive outputs, its history or its lock.
    Read,
    /// List a tenant's states. The listing holds only those that the caller may read.
    List,
    /// Store a state.
    Write,
    /// Take a lock, or release one by its ID.
    Lock,
    /// Release a lock without naming it, as Terraform's `force-unlock` does.
    ForceUnlock,
    /// Remove a state.
    Remove,
    /// Change a managed instance, start its tasks or see its secrets. This runs code on the server.
    Run,
    /// Read the server's metrics, which name no tenant and no state.
    ReadMetrics,
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::ReadOutputs => "read the outputs of",
            Self::Read => "read",
            Self::List => "list",
            Self::Write => "write",
            Self::Lock => "lock or unlock",
            Self::ForceUnlock => "force-unlock",
            Self::Remove => "remove",
            Self::Run => "run code for",
            Self::ReadMetrics => "read the metrics of",
        })
    }
}

/// An [`Authorizer`]'s answer.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Decision {
    /// Go ahead, and record no operator.
    Allow,
    /// Go ahead, and record this name as the operator of a revision.
    AllowAs(String),
    /// The credentials are missing or wrong: 401.
    Unauthenticated,
    /// The caller is known and may not do this: 403.
    Forbidden,
    /// There is no telling just now: 503, which the clients retry.
    Unavailable,
}

/// The credentials, key and action of one request.
#[derive(Clone, Copy)]
pub struct AccessRequest<'a> {
    action: Action,
    tenant: Option<&'a str>,
    key: Option<&'a Key>,
    credentials: Option<&'a Credentials>,
    head: Option<&'a Parts>,
}

impl<'a> AccessRequest<'a> {
    /// A request to do `action` to `key`, with no credentials.
    pub fn new(action: Action, key: &'a Key) -> Self {
        Self { action, key: Some(key), ..Self::listing(key.query().tenant()) }
    }

    /// A request to list what belongs to `tenant` or, for `None`, to no tenant.
    pub fn listing(tenant: Option<&'a str>) -> Self {
        Self { action: Action::List, tenant, key: None, credentials: None, head: None }
    }

    /// A request to read the server's metrics, with no credentials.
    pub fn metrics() -> Self {
        Self { action: Action::ReadMetrics, ..Self::listing(None) }
    }

    /// Sets the caller's credentials.
    #[must_use]
    pub fn with_credentials(self, credentials: &'a Credentials) -> Self {
        Self { credentials: Some(credentials), ..self }
    }

    pub(crate) fn sent_with(self, head: &'a Parts, credentials: Option<&'a Credentials>) -> Self {
        Self { head: Some(head), credentials, ..self }
    }

    /// What the caller wants to do.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The key, for every action but [`Action::List`] and [`Action::ReadMetrics`].
    pub fn key(&self) -> Option<&'a Key> {
        self.key
    }

    /// The tenant of the key or the listing. `None` is no tenant, never every tenant.
    pub fn tenant(&self) -> Option<&'a str> {
        self.tenant
    }

    /// The request's Basic or Bearer credentials, if it has well-formed ones.
    pub fn credentials(&self) -> Option<&'a Credentials> {
        self.credentials
    }

    /// The header called `name`, if the request has exactly one and it is ASCII text.
    pub fn header(&self, name: &str) -> Option<&'a str> {
        crate::wire::only_header(&self.head?.headers, name)
    }

    /// The value of type `T` that a middleware of yours put in the request's extensions.
    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<&'a T> {
        self.head?.extensions.get()
    }
}

impl fmt::Debug for AccessRequest<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("AccessRequest")
            .field("action", &self.action)
            .field("tenant", &self.tenant)
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}
