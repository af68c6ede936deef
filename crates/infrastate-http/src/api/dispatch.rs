//! From a request to its route, its key, its authorization and its line in the log.

use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use infrastate_model::StateQuery;
use infrastate_storage::Key;
use tracing::field::{Empty, display};
use tracing::{Instrument, Span};

use super::caller::Caller;
use super::routes::{self, Operation, StateOperation, Target};
use super::{StateApi, own_routes, reports};
use crate::wire::address::{Parameters, decode};
use crate::wire::refusal::Refusal;
use crate::wire::table::Matched;
use crate::{AccessRequest, Action, Authorizer};

/// What a request can reach.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    /// Whatever its address names.
    AllStates,
    /// The protocol for this key, under an authorizer of its own.
    OneState(&'a Key, &'a dyn Authorizer),
}

/// A request on one state, which the authorizer has allowed.
pub(super) struct Call<'a> {
    pub(super) api: &'a StateApi,
    pub(super) caller: Caller<'a>,
    pub(super) head: &'a Parts,
    pub(super) parameters: Parameters,
    pub(super) key: Key,
    pub(super) operator: Option<String>,
}

pub(super) async fn answer(api: &StateApi, scope: Scope<'_>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    // The address as sent stays out of the log, in case it holds a token.
    let span = tracing::info_span!("request", route = Empty, key = Empty, operator = Empty);
    let outcome = route(api, scope, &head, body).instrument(span.clone()).await;
    let _entered = span.enter();
    match &outcome {
        Ok(response) if head.method.is_safe() => {
            tracing::debug!(status = response.status().as_u16(), "answered");
        }
        Ok(response) => tracing::info!(status = response.status().as_u16(), "answered"),
        Err(refusal) => tracing::info!(status = refusal.status().as_u16(), "refused: {refusal}"),
    }
    outcome.into_response()
}

async fn route(
    api: &StateApi,
    scope: Scope<'_>,
    head: &Parts,
    body: Body,
) -> Result<Response, Refusal> {
    let (path, authorizer) = match (scope, head.uri.path()) {
        (Scope::AllStates, path) => (path, api.authorizer.as_deref()),
        (Scope::OneState(_, own), path) if path.ends_with("/lock") => (routes::LOCK, Some(own)),
        (Scope::OneState(_, own), _) => (routes::STATE, Some(own)),
    };
    let caller = Caller::new(authorizer, head)?;
    // Not 404, which would tell a client with a mistyped address that it has no state yet.
    let route = routes::TABLE.find(&head.method, path)?.ok_or_else(|| {
        let state = routes::STATE;
        Refusal::bad_request(format!(
            "no such route; a state is at {state}, with `/` in a name as %2F"
        ))
    })?;
    let (operation, known) = route.value;
    Span::current().record("route", display(format_args!("{} {}", head.method, route.path)));

    let known = if matches!(scope, Scope::AllStates) { known } else { &["ID"] };
    let parameters = own_routes::parameters(api, head, known)?;
    let operation = match operation {
        Operation::Health => return api.health.answer(&*api.storage).await,
        Operation::List => return reports::list(api, &caller, head, &parameters).await,
        Operation::OnState(operation) => operation,
    };
    let key = match scope {
        Scope::AllStates => key(&route, &parameters)?,
        Scope::OneState(key, _) => key.clone(),
    };
    Span::current().record("key", display(key.query()));
    let action = action(operation, &parameters)?;
    let operator = caller.require(AccessRequest::new(action, &key)).await?;
    // An instance's state has its secrets, and names the providers that its manager will run.
    if key.query().project() == own_routes::INSTANCES_PROJECT
        && matches!(scope, Scope::AllStates)
        && action != Action::ReadOutputs
    {
        caller.require(AccessRequest::new(Action::Run, &key)).await?;
    }
    Span::current().record("operator", operator.as_deref());

    let call = Call { api, caller, head, parameters, key, operator };
    match operation {
        StateOperation::Read => call.read(None).await,
        StateOperation::Revision => call.read(Some(revision(&route)?)).await,
        StateOperation::Write => call.write(body).await,
        StateOperation::Remove => call.remove().await,
        StateOperation::Lock => call.lock(body).await,
        StateOperation::Unlock => call.unlock(body).await,
        StateOperation::Holder => call.holder().await,
        StateOperation::History => call.history().await,
        StateOperation::Outputs => call.outputs().await,
        StateOperation::OutputsAsState => call.outputs_as_state().await,
    }
}

fn action(operation: StateOperation, parameters: &Parameters) -> Result<Action, Refusal> {
    use StateOperation::*;
    Ok(match operation {
        Outputs | OutputsAsState if !parameters.flag("sensitive")? => Action::ReadOutputs,
        Outputs | OutputsAsState | Read | Revision | History | Holder => Action::Read,
        Write => Action::Write,
        Remove => Action::Remove,
        Lock | Unlock => Action::Lock,
    })
}

fn key(route: &Matched<Target>, parameters: &Parameters) -> Result<Key, Refusal> {
    let name = |name| decode(route.segment(name).unwrap_or_default());
    let mut query = StateQuery::new(name("project")?, name("stack")?);
    if let Some(tenant) = parameters.get("tenant") {
        query = query.and_then(|query| query.with_tenant(tenant));
    }
    if let Some(cluster) = parameters.get("cluster") {
        query = query.and_then(|query| query.with_cluster(cluster));
    }
    query.map(Key::state).map_err(|error| Refusal::bad_request(error.to_string()))
}

fn revision(route: &Matched<Target>) -> Result<u64, Refusal> {
    let number = route.segment("revision").and_then(|text| text.parse().ok());
    number.ok_or_else(|| Refusal::bad_request("a revision is a number, counted from 1"))
}
