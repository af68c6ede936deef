//! Organizations, which are projects, and the tenant that a caller's organization belongs to.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use axum::response::Response;
use infrastate_storage::{Key, ListOptions};
use serde_json::json;

use super::document::{self, Query};
use super::{ids, listing};
use crate::api::caller::Caller;
use crate::wire::refusal::Refusal;

/// Stands for any workspace where only the organization matters.
const ANY_WORKSPACE: &str = "default";

/// The key of a workspace's state. The clients cannot name a tenant, so the token must.
pub(super) async fn key(
    caller: &Caller<'_>,
    organization: &str,
    name: &str,
) -> Result<Key, Refusal> {
    caller.authenticate().await?;
    let tenants = caller.tenants(Some(&caller.key(organization, name, None, None)?)).await;
    match tenants.as_slice() {
        [tenant] => caller.key(organization, name, tenant.as_deref(), None),
        [] => Err(Refusal::forbidden(format!(
            "no grant of this token reaches the project {organization:?}"
        ))),
        several => {
            let name = |tenant: &Option<String>| match tenant {
                Some(tenant) => format!("the tenant {tenant:?}"),
                None => "no tenant".to_owned(),
            };
            let names: Vec<_> = several.iter().map(name).collect();
            let message = format!(
                "by this token's grants, {organization:?} could be the project of {}; use a token \
                 for one of them, or start the server with --tenant",
                names.join(" or of ")
            );
            Err(Refusal::new(StatusCode::FORBIDDEN, "ambiguous-tenant", message))
        }
    }
}

/// A key in the organization, for its tenant.
pub(super) async fn any_key(caller: &Caller<'_>, organization: &str) -> Result<Key, Refusal> {
    key(caller, organization, ANY_WORKSPACE).await
}

/// Without `operations`, the clients plan and apply on their own machine.
pub(super) async fn entitlements(
    caller: &Caller<'_>,
    organization: &str,
) -> Result<Response, Refusal> {
    any_key(caller, organization).await?;
    let id = format!("org-{}", ids::encode(organization));
    let attributes = json!({"operations": false, "state-storage": true});
    let set = json!({"type": "entitlement-sets", "id": id, "attributes": attributes});
    document::reply(StatusCode::OK, set)
}

pub(super) async fn list(caller: &Caller<'_>) -> Result<Response, Refusal> {
    caller.authenticate().await?;
    let page = Query::of(caller).into_page()?;
    let mut names = BTreeSet::new();
    for tenant in caller.tenants(None).await {
        let options = ListOptions::new().with_tenant(tenant.as_deref());
        match listing::entries(caller, options).await {
            Ok(found) => names.extend(found.keys().map(|query| query.project().to_owned())),
            // One grant may be for outputs alone.
            Err(refusal) if refusal.status() == StatusCode::FORBIDDEN => {}
            Err(refusal) => return Err(refusal),
        }
    }
    let show = |name| json!({"type": "organizations", "id": name, "attributes": {"name": name}});
    Ok(page.reply_from(names.iter().map(show).collect()))
}

/// The API's own projects only label workspaces, so every name is found and none is created.
pub(super) async fn projects(caller: &Caller<'_>, organization: &str) -> Result<Response, Refusal> {
    any_key(caller, organization).await?;
    let mut query = Query::of(caller);
    let name = query.require("filter[names]")?;
    let id = ids::of_project(&name);
    let project = json!({"type": "projects", "id": id, "attributes": {"name": name}});
    Ok(query.into_page()?.reply_from(vec![project]))
}
