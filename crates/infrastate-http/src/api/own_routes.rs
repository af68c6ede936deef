//! The checks of a [`StateApi`], for other routes that are mounted beside it.

use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::response::Response;
use bytes::Bytes;
use infrastate_storage::Key;

use super::StateApi;
use super::caller::{Caller, is_allowed};
use super::dispatch::OneState;
use super::family;
use crate::bounds::connections::Party;
use crate::wire::address::Parameters;
use crate::wire::body::Upload;
use crate::wire::refusal::Refusal;
use crate::{AccessRequest, Action, Authorizer};

/// The project that holds the states of managed instances.
///
/// For anything but its outputs, a caller needs [`Action::Run`] on a state in this project.
pub const INSTANCES_PROJECT: &str = "infrastate-instances";

/// The parameters in the request's query. Refuses one that is repeated or not `known`.
///
/// If `api` serves only one tenant or cluster, `tenant` or `cluster` has that value, and any other
/// value is refused.
pub fn parameters(
    api: &StateApi,
    head: &Parts,
    known: &[&'static str],
) -> Result<Parameters, Refusal> {
    let mut parameters = Parameters::parse(&head.uri, known)?;
    parameters.pin("tenant", api.tenant.as_deref())?;
    parameters.pin("cluster", api.cluster.as_deref())?;
    Ok(parameters)
}

/// Refuses the request unless its caller may do `action` to `key`.
///
/// Returns the caller's name, if the authorizer gives one.
pub async fn authorize(
    api: &StateApi,
    head: &Parts,
    action: Action,
    key: &Key,
) -> Result<Option<String>, Refusal> {
    Ok(Caller::new(api, head)?.authorize_chosen(action, key).await?.operator)
}

/// Checks that whoever sent `head` may list `tenant`. Each entry must still pass [`may`].
pub async fn authorize_listing(
    api: &StateApi,
    head: &Parts,
    tenant: Option<&str>,
) -> Result<(), Refusal> {
    let caller = Caller::new(api, head)?;
    caller.ask(AccessRequest::listing(tenant)).await?;
    caller.charge(Party::Tenant(tenant.map(str::to_owned)))
}

/// Whether the caller may do `action` to `key`. Only a caller who is not known is refused.
pub async fn may(api: &StateApi, head: &Parts, action: Action, key: &Key) -> Result<bool, Refusal> {
    is_allowed(Caller::new(api, head)?.ask(AccessRequest::new(action, key)).await)
}

/// Reads and decompresses the request's body.
///
/// Refuses a body that is over `limit` bytes, does not match its checksum, or arrives more slowly
/// than [`StateApi::with_body_timeout`] allows.
pub async fn read_body(
    api: &StateApi,
    head: &Parts,
    body: Body,
    limit: u64,
) -> Result<Bytes, Refusal> {
    Upload::new(&head.headers, body, limit)?.receive(api.body_timeout).await
}

/// Answers `request` as the `http` backend of the one state `key`, at an address that you choose.
///
/// `authorizer` is asked in place of the one that `api` has.
///
/// A path that ends in `/lock` is the lock route, and any other is the state's.
pub async fn serve_state(
    api: &StateApi,
    key: &Key,
    authorizer: &dyn Authorizer,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let caller = Caller::judged_by(Some(authorizer), api, &head, false);
    family::answer(api, &OneState(key), &head, caller, body).await
}
