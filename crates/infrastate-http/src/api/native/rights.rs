//! What a caller needs for each kind of document, and for the store as a whole.

use axum::http::StatusCode;
use infrastate_model::StateQuery;
use infrastate_storage::{Error, Key};

use crate::api::caller::{Caller, Permit, is_allowed};
use crate::api::workspaces::settings;
use crate::wire::refusal::Refusal;
use crate::{AccessRequest, Action};

pub(super) const UNIT: &str = "infrastate-unit";

/// What `up` keeps for a project. Whoever may write its states may write and remove these.
const PROJECT_KINDS: [&str; 3] = [UNIT, "infrastate-operation", "infrastate-kubernetes"];

pub(super) fn is_of_a_project(key: &Key) -> bool {
    PROJECT_KINDS.contains(&key.kind().as_str())
}

/// The server acts on what these hold: it runs an instance's record, and trusts an upload's ticket.
/// A kind that a later release adds is one of them until it is named above.
fn is_the_servers_own(key: &Key) -> bool {
    let kind = key.kind().as_str();
    // The API for workspaces lets the same roles read and change their settings.
    kind.starts_with("infrastate-") && !is_of_a_project(key) && kind != settings::KIND
}

pub(super) async fn authorize(
    caller: &Caller<'_>,
    action: Action,
    key: &Key,
) -> Result<Permit, Refusal> {
    // The client puts the key before the message.
    let shorten = |refusal: Refusal| match refusal.status() {
        StatusCode::FORBIDDEN => {
            Refusal::forbidden(refusal.message().replace(&key.to_string(), "it"))
        }
        _ => refusal,
    };
    let permit = caller.authorize(action, key).await.map_err(shorten)?;
    if is_the_servers_own(key) {
        require_admin(caller, key, "a document of this kind").await?;
    }
    Ok(permit)
}

pub(super) async fn require_admin(
    caller: &Caller<'_>,
    key: &Key,
    what: &str,
) -> Result<(), Refusal> {
    let is_admin = caller.may(Action::Remove, key).await?;
    is_admin.then_some(()).ok_or_else(|| needs_admin(what))
}

pub(super) fn needs_admin(what: &str) -> Refusal {
    Refusal::forbidden(format!("{what} needs the role admin"))
}

pub(super) async fn may_read(caller: &Caller<'_>, key: &Key) -> Result<bool, Refusal> {
    Ok(caller.may(Action::Read, key).await?
        && (!is_the_servers_own(key) || caller.may(Action::Remove, key).await?))
}

/// Whether the caller may do `action` to every document, which shows in names that no grant can have.
pub(super) async fn may_everywhere(caller: &Caller<'_>, action: Action) -> Result<bool, Refusal> {
    let name = uuid::Uuid::new_v4().to_string();
    let without_tenant = StateQuery::new(&name, &name).map_err(Error::from)?;
    let with_tenant = without_tenant.clone().with_tenant(&name).map_err(Error::from)?;
    Ok(caller.may(action, &without_tenant.into()).await?
        && caller.may(action, &with_tenant.into()).await?)
}

pub(super) async fn sole_tenant(caller: &Caller<'_>) -> Option<String> {
    <[_; 1]>::try_from(caller.tenants(None).await).ok().and_then(|[tenant]| tenant)
}

/// Refuses a caller who may not list the `named` tenant or, if none is named, any. Returns the tenant
/// to look at, or `None` for all.
pub(super) async fn authorize_survey(
    caller: &Caller<'_>,
    named: Option<Option<&str>>,
) -> Result<Option<Option<String>>, Refusal> {
    let sole = sole_tenant(caller).await.map(Some);
    if let Some(tenant) = named.map(|tenant| tenant.map(str::to_owned)).or(sole) {
        caller.authorize_listing(tenant.as_deref()).await?;
        return Ok(Some(tenant));
    }
    for tenant in caller.tenants(None).await {
        if is_allowed(caller.ask(AccessRequest::listing(tenant.as_deref())).await)? {
            return Ok(None);
        }
    }
    let message = "the caller may not list states; it needs the role read, or must name a tenant";
    Err(Refusal::forbidden(message))
}

/// The name to record for a caller who calls itself `claimed`. It is the authorizer's, unless that
/// gives none and the caller is an admin.
pub(super) async fn operator(
    caller: &Caller<'_>,
    permit: &Permit,
    action: Action,
    claimed: Option<&str>,
) -> Result<Option<String>, Refusal> {
    let (Some(claimed), key) = (claimed, &permit.key) else { return Ok(permit.operator.clone()) };
    if permit.operator.is_none() {
        return Ok(caller.may(Action::Remove, key).await?.then(|| claimed.to_owned()));
    }
    // Only a token that a team shares takes the caller's word.
    let named = caller.calling_itself(claimed).ask(AccessRequest::new(action, key)).await;
    Ok(named.ok().flatten().or_else(|| permit.operator.clone()))
}
