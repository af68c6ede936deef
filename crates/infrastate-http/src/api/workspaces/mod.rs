//! The part of the Terraform Enterprise API that the `remote` and `cloud` blocks use when they run
//! locally. An organization is a project, and a workspace is a stack.

mod deletion;
mod document;
mod ids;
mod listing;
mod locks;
mod organizations;
mod outputs;
mod routes;
pub(super) mod settings;
mod uploads;
mod versions;
mod workspace;

use async_trait::async_trait;
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{self, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use self::ids::Id;
use self::routes::{Operation, WorkspaceOperation};
use self::workspace::Workspace;
use super::caller::Caller;
use super::family::Family;
use crate::Action;
use crate::wire::address::decode;
use crate::wire::refusal::Refusal;
use crate::wire::table::Matched;
use crate::wire::{only_header, reply};

pub(super) struct Workspaces;

#[async_trait]
impl Family for Workspaces {
    fn paths(&self) -> &'static [&'static str] {
        &[routes::DISCOVERY, "/api/v2/{*rest}"]
    }

    fn routes(&self) -> Vec<(&'static str, &'static str)> {
        routes::ALL.iter().map(|&(method, path, _)| (method, path)).collect()
    }

    async fn answer(&self, caller: &Caller<'_>, body: Body) -> Result<Response, Refusal> {
        let route = caller.route(&routes::TABLE)?.ok_or_else(|| {
            Refusal::not_found("no such route; this server keeps state and starts no runs")
        })?;
        let organization = || segment(&route, "organization");
        match route.value {
            Operation::Discovery => discovery(caller),
            // The clients ignore its status, and would take a refusal for an old server.
            Operation::Ping => {
                let version = [("tfp-api-version", HeaderValue::from_static("2.6"))];
                Ok((StatusCode::NO_CONTENT, version).into_response())
            }
            Operation::Organizations => organizations::list(caller).await,
            Operation::Entitlements => organizations::entitlements(caller, &organization()?).await,
            Operation::Projects => organizations::projects(caller, &organization()?).await,
            Operation::List => listing::list(caller, &organization()?).await,
            Operation::Create => workspace::create(caller, &organization()?, body).await,
            Operation::Versions => versions::list(caller).await,
            Operation::Upload => uploads::receive(caller, &segment(&route, "id")?, body).await,
            Operation::UploadCopy => uploads::discard(caller, &segment(&route, "id")?, body).await,
            Operation::On(operation) => on_workspace(caller, operation, &route, body).await,
        }
    }

    fn refuse(&self, _head: &Parts, refusal: Refusal) -> Response {
        document::refusal(&refusal)
    }
}

async fn on_workspace(
    caller: &Caller<'_>,
    operation: WorkspaceOperation,
    route: &Matched<Operation>,
    body: Body,
) -> Result<Response, Refusal> {
    use WorkspaceOperation::*;
    let action = match operation {
        Read | Bindings | Outputs | Output => Action::ReadOutputs,
        // This is how `terraform_remote_state` reads outputs.
        CurrentVersion | Download if is_tofu(caller) => Action::ReadOutputs,
        CurrentVersion | Download | Version => Action::Read,
        Update | AddTags | RemoveTags | AddBindings | CreateVersion => Action::Write,
        Lock | Unlock => Action::Lock,
        ForceUnlock => Action::ForceUnlock,
        Delete | SafeDelete => Action::Remove,
    };
    let id = match route.segment("id") {
        Some(id) => Id::parse(caller, operation.id_prefix(), id)?,
        None => {
            let (organization, name) = (segment(route, "organization")?, segment(route, "name")?);
            Id::of_workspace(caller, organizations::key(caller, &organization, &name).await?)
        }
    };
    let permit = caller.authorize(action, &id.key).await?;
    let workspace = Workspace { caller, permit, detail: id.detail };
    match operation {
        Read => workspace.show(StatusCode::OK).await,
        Update => workspace.update(body).await,
        Delete => workspace.delete(false).await,
        SafeDelete => workspace.delete(true).await,
        AddTags => workspace.add_tags(body).await,
        RemoveTags => workspace.remove_tags(body).await,
        Bindings => workspace.bindings().await,
        AddBindings => workspace.add_bindings(body).await,
        Lock => workspace.lock(body).await,
        Unlock => workspace.unlock().await,
        ForceUnlock => workspace.force_unlock().await,
        CurrentVersion => workspace.current_version().await,
        CreateVersion => workspace.create_version(body).await,
        Version => workspace.version().await,
        Download => workspace.download().await,
        Outputs => workspace.outputs().await,
        Output => workspace.output().await,
    }
}

fn discovery(caller: &Caller<'_>) -> Result<Response, Refusal> {
    let base = format!("{}/api/v2/", caller.prefix());
    // `remote` asks for `state.v2` under TF_FORCE_LOCAL_BACKEND.
    reply::json(StatusCode::OK, &json!({"state.v2": base, "tfe.v2": base, "tfe.v2.1": base}))
}

fn segment(route: &Matched<Operation>, name: &str) -> Result<String, Refusal> {
    decode(route.segment(name).unwrap_or_default())
}

/// The version of the caller, if it is OpenTofu or Terraform. Both send this header.
fn client_version<'a>(caller: &Caller<'a>) -> Option<&'a str> {
    only_header(&caller.head.headers, "terraform-version")
}

/// Whether the caller is OpenTofu or Terraform.
fn is_tofu(caller: &Caller<'_>) -> bool {
    client_version(caller).is_some()
}

/// The address of the API, if it is sure to be the one by which the caller came.
///
/// A proxy may change the host, the port and the path without saying so. A wrong guess would show
/// only when an apply has changed resources and cannot save, so nothing is guessed.
fn own_address(caller: &Caller<'_>) -> Option<String> {
    let head = caller.head;
    let is_from_proxy = head.version != http::Version::HTTP_11
        || head.headers.keys().map(|name| name.as_str()).any(|name| {
            matches!(name, "forwarded" | "via" | "x-real-ip") || name.starts_with("x-forwarded-")
        });
    let host: Authority = only_header(&head.headers, "host")?.parse().ok()?;
    (caller.is_tls() && !is_from_proxy)
        .then(|| format!("https://{host}{}/api/v2/", caller.prefix()))
}
