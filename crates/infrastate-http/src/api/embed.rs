//! For routes of other infrastate crates that are mounted beside these.

use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::response::Response;
use bytes::Bytes;
use infrastate_storage::Key;

use super::StateApi;
use super::caller::Caller;
use super::dispatch::{self, Scope};
use crate::wire::address::Parameters;
use crate::wire::body::Upload;
use crate::wire::refusal::Refusal;
use crate::{AccessRequest, Action, Authorizer};

/// The project that holds the states of managed instances.
pub const INSTANCES_PROJECT: &str = "infrastate-instances";

/// Whether `api` has an authorizer. Without one, the checks here admit anyone on this machine.
pub fn is_protected(api: &StateApi) -> bool {
    api.authorizer.is_some()
}

/// The query's `known` parameters, with the `tenant` and `cluster` that `api` is confined to.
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

/// The operator's name, if whoever sent `head` may do `action` to `key`.
pub async fn authorize(
    api: &StateApi,
    head: &Parts,
    action: Action,
    key: &Key,
) -> Result<Option<String>, Refusal> {
    Caller::new(api.authorizer.as_deref(), head)?.require(AccessRequest::new(action, key)).await
}

/// Checks that whoever sent `head` may list `tenant`. Each entry must still pass [`may`].
pub async fn authorize_listing(
    api: &StateApi,
    head: &Parts,
    tenant: Option<&str>,
) -> Result<(), Refusal> {
    let caller = Caller::new(api.authorizer.as_deref(), head)?;
    caller.require(AccessRequest::listing(tenant)).await.map(drop)
}

/// As [`authorize`], but a caller who is known and not allowed is `false`.
pub async fn may(api: &StateApi, head: &Parts, action: Action, key: &Key) -> Result<bool, Refusal> {
    Caller::new(api.authorizer.as_deref(), head)?.may(action, key).await
}

/// A body of at most `limit` bytes, at the pace that `api` demands, checked and decompressed.
pub async fn read_body(
    api: &StateApi,
    head: &Parts,
    body: Body,
    limit: u64,
) -> Result<Bytes, Refusal> {
    Upload::new(&head.headers, body, limit)?.receive(api.body_timeout).await
}

/// Answers `request` as the protocol for `key` alone, asking `authorizer` in place of `api`'s own.
///
/// A path that ends in `/lock` is the lock route, and any other is the state's.
pub async fn serve_state(
    api: &StateApi,
    key: &Key,
    authorizer: &dyn Authorizer,
    request: Request,
) -> Response {
    dispatch::answer(api, Scope::OneState(key, authorizer), request).await
}
