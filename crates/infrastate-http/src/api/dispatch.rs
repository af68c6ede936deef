//! From a request of the `http` protocol to its route, its key and its authorization.

use async_trait::async_trait;
use axum::body::Body;
use axum::response::Response;
use infrastate_storage::Key;

use super::caller::{Caller, Permit};
use super::family::Family;
use super::reports;
use super::routes::{self, Operation, StateOperation, Target};
use crate::Action;
use crate::wire::address::{Parameters, decode};
use crate::wire::refusal::Refusal;
use crate::wire::table::Matched;

/// The protocol for whichever state an address names, with the listing and the health check.
pub(super) struct States;

/// The protocol for one key, at an address of the embedder's.
pub(super) struct OneState<'a>(pub(super) &'a Key);

/// A request on one state, which the authorizer has allowed.
pub(super) struct Call<'a> {
    pub(super) caller: &'a Caller<'a>,
    pub(super) parameters: Parameters,
    pub(super) permit: Permit,
}

#[async_trait]
impl Family for States {
    fn paths(&self) -> &'static [&'static str] {
        &["/health", "/states", "/states/", "/states/{*rest}"]
    }

    fn routes(&self) -> Vec<(&'static str, &'static str)> {
        routes::all().map(|(method, path, _)| (method, path)).collect()
    }

    async fn answer(&self, caller: &Caller<'_>, body: Body) -> Result<Response, Refusal> {
        let route = caller.route(&routes::TABLE)?.ok_or_else(no_route)?;
        let (operation, known) = route.value;
        let parameters = caller.parameters(known)?;
        let operation = match operation {
            Operation::Health => return caller.api.health.answer(&*caller.api.storage).await,
            Operation::List => return reports::list(caller, &parameters).await,
            Operation::OnState(operation) => operation,
        };
        let name = |name| decode(route.segment(name).unwrap_or_default());
        let (tenant, cluster) = (parameters.get("tenant"), parameters.get("cluster"));
        let key = caller.key(&name("project")?, &name("stack")?, tenant, cluster)?;
        let permit = caller.authorize(action(operation, &parameters)?, &key).await?;
        Call { caller, parameters, permit }.answer(operation, &route, body).await
    }
}

#[async_trait]
impl Family for OneState<'_> {
    fn paths(&self) -> &'static [&'static str] {
        &[]
    }

    fn routes(&self) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    async fn answer(&self, caller: &Caller<'_>, body: Body) -> Result<Response, Refusal> {
        let is_lock = caller.head.uri.path().ends_with("/lock");
        let path = if is_lock { routes::LOCK } else { routes::STATE };
        let route = caller.route_at(&routes::TABLE, path)?.ok_or_else(no_route)?;
        let (Operation::OnState(operation), _) = route.value else { return Err(no_route()) };
        let parameters = caller.parameters(&["ID"])?;
        let permit = caller.authorize_chosen(action(operation, &parameters)?, self.0).await?;
        Call { caller, parameters, permit }.answer(operation, &route, body).await
    }
}

impl Call<'_> {
    async fn answer(
        &self,
        operation: StateOperation,
        route: &Matched<Target>,
        body: Body,
    ) -> Result<Response, Refusal> {
        match operation {
            StateOperation::Read => self.read(None).await,
            StateOperation::Revision => self.read(Some(revision(route)?)).await,
            StateOperation::Write => self.write(body).await,
            StateOperation::Remove => self.remove().await,
            StateOperation::Lock => self.lock(body).await,
            StateOperation::Unlock => self.unlock(body).await,
            StateOperation::Holder => self.holder().await,
            StateOperation::History => self.history().await,
            StateOperation::Outputs => self.outputs().await,
            StateOperation::OutputsAsState => self.outputs_as_state().await,
        }
    }
}

/// Not 404, which would tell a client with a mistyped address that it has no state yet.
fn no_route() -> Refusal {
    let state = routes::STATE;
    Refusal::bad_request(format!("no such route; a state is at {state}, with `/` in a name as %2F"))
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

fn revision(route: &Matched<Target>) -> Result<u64, Refusal> {
    let number = route.segment("revision").and_then(|text| text.parse().ok());
    number.ok_or_else(|| Refusal::bad_request("a revision is a number, counted from 1"))
}
