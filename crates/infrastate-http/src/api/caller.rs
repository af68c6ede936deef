//! Puts a request before the authorizer.

use std::sync::{Arc, OnceLock};

use axum::extract::NestedPath;
use axum::http::StatusCode;
use axum::http::request::Parts;
use infrastate_model::StateQuery;
use infrastate_storage::Key;
use tracing::Span;
use tracing::field::display;

use super::StateApi;
use super::own_routes::{self, INSTANCES_PROJECT};
use crate::access::browser;
use crate::bounds::connections::{Party, Visit};
use crate::server::OverTls;
use crate::wire::address::{Parameters, pinned};
use crate::wire::refusal::Refusal;
use crate::wire::table::{Matched, RouteTable};
use crate::{AccessRequest, Action, Authorizer, Credentials, Decision, Role};

/// Whoever sent a request.
pub(crate) struct Caller<'a> {
    pub(crate) api: &'a StateApi,
    pub(crate) head: &'a Parts,
    authorizer: Option<&'a dyn Authorizer>,
    credentials: Option<Credentials>,
    route: OnceLock<&'static str>,
}

/// The authorizer's leave to act on a key.
#[derive(Clone, Debug)]
pub(crate) struct Permit {
    pub(crate) key: Key,
    pub(crate) operator: Option<String>,
}

impl<'a> Caller<'a> {
    /// Refuses a request that a web page of another origin made a browser send.
    pub(crate) fn new(api: &'a StateApi, head: &'a Parts) -> Result<Self, Refusal> {
        Self::judged_by(api.authorizer.as_deref(), api, head, false)
    }

    /// With no `authorizer`, anyone on this machine may do anything.
    pub(super) fn judged_by(
        authorizer: Option<&'a dyn Authorizer>,
        api: &'a StateApi,
        head: &'a Parts,
        admits_links: bool,
    ) -> Result<Self, Refusal> {
        let credentials = Credentials::from_headers(&head.headers);
        if authorizer.is_none() {
            browser::check_local(head)?;
        }
        let is_unasked =
            authorizer.is_none() || credentials.as_ref().is_some_and(|sent| sent.user().is_some());
        if is_unasked && !(admits_links && browser::is_link(head)) {
            browser::check_site(head)?;
        }
        Ok(Self { api, head, authorizer, credentials, route: OnceLock::new() })
    }

    /// The same caller, as if its token were the Basic password of `name`.
    pub(crate) fn calling_itself(&self, name: &str) -> Self {
        let credentials =
            self.credentials.as_ref().map(|sent| Credentials::basic(name, sent.secret()));
        Self { credentials, route: self.route.clone(), ..*self }
    }

    /// The tenants that a caller who names none may mean, for the project of `key` if there is one.
    pub(crate) async fn tenants(&self, key: Option<&Key>) -> Vec<Option<String>> {
        let (None, Some(authorizer)) = (&self.api.tenant, self.authorizer) else {
            return vec![self.api.tenant.clone()];
        };
        let request =
            key.map_or(AccessRequest::listing(None), |key| AccessRequest::new(Action::Read, key));
        authorizer.tenants(&request.sent_with(self.head, self.credentials.as_ref())).await
    }

    /// Whether the request came over TLS to a [`Server`](crate::Server).
    pub(crate) fn is_tls(&self) -> bool {
        self.head.extensions.get::<OverTls>().is_some()
    }

    /// The request's route in `table`, which the log and the metrics then name.
    pub(crate) fn route<T: Copy>(
        &self,
        table: &RouteTable<T>,
    ) -> Result<Option<Matched<T>>, Refusal> {
        self.route_at(table, self.head.uri.path())
    }

    pub(super) fn route_at<T: Copy>(
        &self,
        table: &RouteTable<T>,
        path: &str,
    ) -> Result<Option<Matched<T>>, Refusal> {
        let (method, found) = (&self.head.method, table.find(&self.head.method, path)?);
        if let Some(found) = found.as_ref().filter(|found| self.route.set(found.path).is_ok()) {
            Span::current().record("route", display(format_args!("{method} {}", found.path)));
        }
        Ok(found)
    }

    pub(super) fn route_taken(&self) -> Option<&'static str> {
        self.route.get().copied()
    }

    pub(crate) fn parameters(&self, known: &[&'static str]) -> Result<Parameters, Refusal> {
        own_routes::parameters(self.api, self.head, known)
    }

    /// A state's key. Where only one tenant or cluster is served, it need not be named.
    pub(crate) fn key(
        &self,
        project: &str,
        stack: &str,
        tenant: Option<&str>,
        cluster: Option<&str>,
    ) -> Result<Key, Refusal> {
        let mut query = StateQuery::new(project, stack);
        if let Some(tenant) = pinned("tenant", tenant, self.api.tenant.as_deref())? {
            query = query.and_then(|query| query.with_tenant(tenant));
        }
        if let Some(cluster) = pinned("cluster", cluster, self.api.cluster.as_deref())? {
            query = query.and_then(|query| query.with_cluster(cluster));
        }
        query.map(Key::state).map_err(|error| Refusal::bad_request(error.to_string()))
    }

    /// The part of the path under which the routes are nested, which `head.uri` lacks.
    pub(crate) fn prefix(&self) -> &str {
        let nested = self.head.extensions.get::<NestedPath>();
        nested.map_or("", |path| path.as_str().trim_end_matches('/'))
    }

    /// Completes when the server stops, and never in a service of someone else's.
    pub(crate) fn stopping(&self) -> impl Future<Output = ()> + Send + use<> {
        let stopping = self.visit().map(|visit| visit.seats().stopping());
        async move {
            match stopping {
                Some(stopping) => stopping.await,
                None => std::future::pending().await,
            }
        }
    }

    pub(super) fn visit(&self) -> Option<&Arc<Visit>> {
        self.head.extensions.get()
    }

    /// Refuses the request unless the caller may do `action` to `key`.
    pub(crate) async fn authorize(&self, action: Action, key: &Key) -> Result<Permit, Refusal> {
        Span::current().record("key", display(key.query()));
        let operator = self.judge(action, key).await?;
        self.admit(key, operator)
    }

    /// [`authorize`](Self::authorize) for a key that the embedder chose, and whose rules are theirs.
    pub(super) async fn authorize_chosen(
        &self,
        action: Action,
        key: &Key,
    ) -> Result<Permit, Refusal> {
        Span::current().record("key", display(key.query()));
        let operator = self.ask(AccessRequest::new(action, key)).await?;
        self.admit(key, operator)
    }

    /// Whether [`authorize`](Self::authorize) would pass. An authorizer that cannot tell is an error.
    pub(crate) async fn may(&self, action: Action, key: &Key) -> Result<bool, Refusal> {
        is_allowed(self.judge(action, key).await)
    }

    /// Each entry must still pass [`may`](Self::may).
    pub(crate) async fn authorize_listing(&self, tenant: Option<&str>) -> Result<(), Refusal> {
        let tenant = pinned("tenant", tenant, self.api.tenant.as_deref())?;
        self.ask(AccessRequest::listing(tenant)).await?;
        self.charge(Party::Tenant(tenant.map(str::to_owned)))
    }

    /// Refuses the request unless the caller is known, whatever they may do.
    pub(crate) async fn authenticate(&self) -> Result<(), Refusal> {
        is_allowed(self.ask(AccessRequest::listing(self.api.tenant.as_deref())).await)?;
        let secret = self.credentials.as_ref().map_or("", Credentials::secret);
        self.charge(Party::Token(blake3::hash(secret.as_bytes())))
    }

    async fn judge(&self, action: Action, key: &Key) -> Result<Option<String>, Refusal> {
        let operator = self.ask(AccessRequest::new(action, key)).await?;
        let query = key.query();
        for (name, named, only) in [
            ("tenant", query.tenant(), &self.api.tenant),
            ("cluster", query.cluster(), &self.api.cluster),
        ] {
            pinned(name, Some(named.unwrap_or_default()), only.as_deref())?;
        }
        // An instance's state has its secrets, and names the providers that its manager will run.
        if query.project() == INSTANCES_PROJECT && action != Action::ReadOutputs {
            self.ask(AccessRequest::new(Action::Run, key)).await?;
        }
        Ok(operator)
    }

    fn admit(&self, key: &Key, operator: Option<String>) -> Result<Permit, Refusal> {
        Span::current().record("operator", operator.as_deref());
        self.charge(Party::Tenant(key.query().tenant().map(str::to_owned)))?;
        Ok(Permit { key: key.clone(), operator })
    }

    pub(super) fn charge(&self, party: Party) -> Result<(), Refusal> {
        self.visit().map_or(Ok(()), |visit| visit.charge(party))
    }

    /// The operator's name, if the authorizer alone has nothing against `request`.
    pub(super) async fn ask(&self, request: AccessRequest<'_>) -> Result<Option<String>, Refusal> {
        let Some(authorizer) = self.authorizer else { return Ok(None) };
        let request = request.sent_with(self.head, self.credentials.as_ref());
        match authorizer.authorize(&request).await {
            Decision::Allow => Ok(None),
            Decision::AllowAs(name) => Ok(Some(name)),
            Decision::Unauthenticated => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "unauthenticated",
                "send a valid token, as a Bearer token or as a Basic password",
            )),
            Decision::Forbidden => Err(forbidden(&request)),
            Decision::Unavailable => Err(Refusal::unavailable("credentials cannot be checked now")),
        }
    }
}

pub(super) fn is_allowed(outcome: Result<Option<String>, Refusal>) -> Result<bool, Refusal> {
    match outcome {
        Ok(_) => Ok(true),
        Err(refusal) if refusal.status() == StatusCode::FORBIDDEN => Ok(false),
        Err(refusal) => Err(refusal),
    }
}

fn forbidden(request: &AccessRequest<'_>) -> Refusal {
    let target = match (request.key(), request.tenant()) {
        _ if request.action() == Action::ReadMetrics => "this server".to_owned(),
        (Some(key), _) => key.to_string(),
        (None, Some(tenant)) => format!("the tenant {tenant:?}"),
        (None, None) => "what has no tenant; name yours in the parameter `tenant`".to_owned(),
    };
    let (action, role) = (request.action(), Role::least_for(request.action()));
    Refusal::forbidden(format!(
        "the caller may not {action} {target}; a token needs the role {role} there"
    ))
}
