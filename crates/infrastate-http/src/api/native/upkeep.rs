//! What erases or rewrites history, and so needs an admin.

use axum::body::Body;
use axum::response::Response;
use infrastate_storage::upkeep::RepairOptions;
use infrastate_storage::{Key, PruneOptions, ResealOptions};

use super::{lines, receive, rights};
use crate::Action;
use crate::api::caller::Caller;
use crate::wire::refusal::Refusal;

pub(super) async fn prune(caller: &Caller<'_>, key: &Key, body: Body) -> Result<Response, Refusal> {
    rights::require_admin(caller, key, "erasing history").await?;
    let permit = rights::authorize(caller, Action::Remove, key).await?;
    let options: PruneOptions = receive(caller, body).await?;
    Ok(lines::respond(caller, |request, lines| async move {
        let caller = request.caller()?;
        let count = caller
            .change(&permit, |storage, key| async move { storage.prune(&key, options).await });
        let count = count.await?;
        tracing::info!("pruned {count} revisions");
        lines.send(Ok(count)).await
    }))
}

pub(super) async fn repair(
    caller: &Caller<'_>,
    key: &Key,
    body: Body,
) -> Result<Response, Refusal> {
    let permit = rights::authorize(caller, Action::Read, key).await?;
    let options: RepairOptions = receive(caller, body).await?;
    if !options.is_dry_run() {
        rights::require_admin(caller, key, "a repair").await?;
    }
    let operator = rights::operator(caller, &permit, Action::Read, options.operator()).await?;
    let options =
        operator.into_iter().fold(options.without_attribution(), RepairOptions::with_operator);
    let reservation = caller.reserve_report(key.query().tenant()).await?;
    Ok(lines::respond(caller, |request, lines| async move {
        let caller = request.caller()?;
        let repair = caller.change(&permit, |storage, key| async move {
            let _reservation = reservation;
            storage.repair(&key, options).await
        });
        lines.send(Ok(repair.await?)).await
    }))
}

/// The keys are the server's, and never leave it.
pub(super) async fn reseal(caller: &Caller<'_>, body: Body) -> Result<Response, Refusal> {
    caller.authenticate().await?;
    if !rights::may_everywhere(caller, Action::Remove).await? {
        let message =
            "resealing needs the role admin for every tenant, on a server that serves all";
        return Err(Refusal::forbidden(message));
    }
    let options: ResealOptions = receive(caller, body).await?;
    Ok(lines::respond(caller, |request, lines| async move {
        let count = request.api.storage.reseal(options).await?;
        tracing::info!("resealed {count} records");
        lines.send(Ok(count)).await
    }))
}
