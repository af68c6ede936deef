//! The whole storage, for the `infrastate+https` backend. Its messages are in
//! [`infrastate_storage::wire`].

mod answers;
mod lines;
mod notices;
mod reading;
mod removal;
mod repeats;
mod rights;
mod surveys;
mod upkeep;
mod writing;

use std::sync::LazyLock;

use async_trait::async_trait;
use axum::body::Body;
use axum::http::request::Parts;
use axum::response::Response;
use infrastate_model::StateQuery;
use infrastate_storage::wire::{self, Greeting, Message, Route};
use infrastate_storage::{Error, Key, Kind};

use self::notices::Notices;
use self::repeats::Repeats;
use super::StateApi;
use super::caller::Caller;
use super::family::Family;
use crate::wire::address::Parameters;
use crate::wire::refusal::Refusal;
use crate::wire::table::RouteTable;

static TABLE: LazyLock<RouteTable<Route>> =
    LazyLock::new(|| RouteTable::new(Route::all().map(|it| (it.method(), it.path(), it))));

const KEY: &[&str] = &["project", "stack", "kind", "tenant", "cluster"];
const CHANGE: &[&str] =
    &["project", "stack", "kind", "tenant", "cluster", "request", "repeat", "extend"];

#[derive(Default)]
pub(super) struct Native {
    notices: Notices,
    repeats: Repeats,
}

#[async_trait]
impl Family for Native {
    fn paths(&self) -> &'static [&'static str] {
        &["/infrastate/v1/{*rest}"]
    }

    fn routes(&self) -> Vec<(&'static str, &'static str)> {
        Route::all().map(|route| (route.method(), route.path())).collect()
    }

    async fn answer(&self, caller: &Caller<'_>, body: Body) -> Result<Response, Refusal> {
        use Route::*;
        let route = caller.route(&TABLE)?.ok_or_else(unknown_route)?.value;
        let known = match route {
            Greet | List | Check | Changes | Reseal => &[],
            Write | Remove | Lock | Renew | Unlock => CHANGE,
            _ => KEY,
        };
        // No pinned tenant is filled in, since two keys must never name one document.
        let parameters = Parameters::parse(&caller.head.uri, known)?;
        match route {
            Greet => self.greet(caller).await,
            List => surveys::list(caller, body).await,
            Check => surveys::check(caller, body).await,
            Changes => self.notices.follow(caller, body).await,
            Reseal => upkeep::reseal(caller, body).await,
            Prune => upkeep::prune(caller, &key(&parameters)?, body).await,
            Repair => upkeep::repair(caller, &key(&parameters)?, body).await,
            Read => reading::document(caller, &key(&parameters)?, body).await,
            Outputs => reading::outputs(caller, &key(&parameters)?, body).await,
            History => reading::history(caller, &key(&parameters)?, body).await,
            Holder => reading::holder(caller, &key(&parameters)?, body).await,
            CheckCurrent => reading::check_current(caller, &key(&parameters)?, body).await,
            _ => writing::answer(caller, &self.repeats, route, &parameters, body).await,
        }
    }

    fn refuse(&self, _: &Parts, refusal: Refusal) -> Response {
        let (status, body) = answers::failure(&refusal);
        let mut response = crate::wire::reply::raw_json(status, body);
        response.headers_mut().extend(refusal.headers());
        response
    }
}

impl Native {
    async fn greet(&self, caller: &Caller<'_>) -> Result<Response, Refusal> {
        caller.authenticate().await?;
        let (storage, mut greeting) = (&caller.api.storage, Greeting::default());
        greeting.capabilities = storage.capabilities();
        greeting.limits = storage.limits();
        greeting.tenant = rights::sole_tenant(caller).await;
        greeting.cluster.clone_from(&caller.api.cluster);
        greeting.notifies = self.notices.exist(&**storage);
        greeting.is_sealed = storage.is_sealed();
        greeting.lock_ttl = caller.api.lock_ttl;
        answers::message(&greeting)
    }
}

fn unknown_route() -> Refusal {
    let message = "the server has no such route; its release may be older than the client's";
    Error::new(infrastate_storage::ErrorKind::Unsupported, message).into()
}

fn key(parameters: &Parameters) -> Result<Key, Refusal> {
    let name = |name| parameters.get(name).unwrap_or_default();
    let query = StateQuery::new(name("project"), name("stack")).and_then(|query| {
        let query =
            parameters.get("tenant").into_iter().try_fold(query, StateQuery::with_tenant)?;
        parameters.get("cluster").into_iter().try_fold(query, StateQuery::with_cluster)
    });
    let kind = parameters.get("kind").map_or(Ok(Kind::STATE), Kind::new)?;
    Ok(Key::new(query.map_err(Error::from)?, kind))
}

/// The message of a request that holds no document. Authorize the caller first.
async fn receive<T: Message>(caller: &Caller<'_>, body: Body) -> Result<T, Refusal> {
    let limit = wire::request_limit(caller.api.storage.limits());
    Ok(T::decode(caller.small_body(body, limit).await?)?)
}

/// What work needs of a request that it outlasts.
struct Detached {
    api: StateApi,
    head: Parts,
}

impl Detached {
    fn new(caller: &Caller<'_>) -> Self {
        Self { api: caller.api.clone(), head: caller.head.clone() }
    }

    fn caller(&self) -> Result<Caller<'_>, Refusal> {
        Caller::new(&self.api, &self.head)
    }
}
