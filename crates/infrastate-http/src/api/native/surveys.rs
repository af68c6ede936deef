//! Listings and checks, of which a caller gets only what it may read.

use axum::body::Body;
use axum::response::Response;
use futures_util::StreamExt;
use infrastate_storage::upkeep::{CheckOptions, Health};
use infrastate_storage::{Error, ErrorKind, ListOptions, Listed};

use super::lines::{self, Lines};
use super::{receive, rights};
use crate::Action;
use crate::api::caller::Caller;
use crate::wire::refusal::Refusal;

/// What a check counts for among the readers. It reads a few documents at a time.
const CHECK_MEMORY: u64 = 64 << 20;

pub(super) async fn list(caller: &Caller<'_>, body: Body) -> Result<Response, Refusal> {
    caller.authenticate().await?;
    let options = narrowed(caller, receive(caller, body).await?).await?;
    Ok(lines::respond(caller, |request, lines: Lines<Listed>| async move {
        let caller = request.caller()?;
        let (listing, _reservation) = caller.list_reserved(options).await?;
        for entry in listing.entries {
            if rights::may_read(&caller, entry.key()).await? {
                lines.send(Ok(entry)).await?;
            }
        }
        for error in listing.unreadable {
            if may_hear_of(&caller, &error).await? {
                lines.send(Err(error.into())).await?;
            }
        }
        if listing.unnamed > 0 { Err(nameless_damage()) } else { Ok(()) }
    }))
}

/// Refuses a caller who may not list, and spares the storage what that caller would not be shown.
pub(super) async fn narrowed(
    caller: &Caller<'_>,
    options: ListOptions,
) -> Result<ListOptions, Refusal> {
    let tenant = rights::authorize_survey(caller, options.tenant()).await?;
    let nameless =
        options.includes_nameless() && rights::may_everywhere(caller, Action::Read).await?;
    let options = options.with_nameless(nameless);
    Ok(tenant.iter().map(Option::as_deref).fold(options, ListOptions::with_tenant))
}

pub(super) async fn check(caller: &Caller<'_>, body: Body) -> Result<Response, Refusal> {
    caller.authenticate().await?;
    let options: CheckOptions = receive(caller, body).await?;
    let tenant = rights::authorize_survey(caller, options.tenant()).await?;
    let mut options = tenant.iter().map(Option::as_deref).fold(options, CheckOptions::with_tenant);
    let sees_all = rights::may_everywhere(caller, Action::Read).await?;
    let reservation = caller.reserve(tenant.flatten().as_deref(), CHECK_MEMORY).await?;
    Ok(lines::respond(caller, |request, lines: Lines<Health>| async move {
        let (caller, _reservation) = (request.caller()?, reservation);
        // The total counts everyone's documents.
        if sees_all {
            options = options.with_progress(lines.reporter());
        }
        let (mut checks, mut has_hidden_damage) = (caller.api.storage.check(options), false);
        while let Some(checked) = checks.next().await {
            let is_shown = match &checked {
                Ok(health) => match health.key() {
                    Some(key) => rights::may_read(&caller, key).await?,
                    None => {
                        has_hidden_damage |= !sees_all;
                        sees_all
                    }
                },
                Err(error) => may_hear_of(&caller, error).await?,
            };
            if is_shown {
                lines.send(checked.map_err(Refusal::from)).await?;
            }
        }
        if has_hidden_damage { Err(nameless_damage()) } else { Ok(()) }
    }))
}

async fn may_hear_of(caller: &Caller<'_>, error: &Error) -> Result<bool, Refusal> {
    match error.key() {
        Some(key) => rights::may_read(caller, key).await,
        None => Ok(true),
    }
}

/// It may be the caller's own document, so it is not passed over in silence.
fn nameless_damage() -> Refusal {
    Error::new(ErrorKind::Damaged, "something that has lost its name cannot be read").into()
}
