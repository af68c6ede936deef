//! Listings, histories and holders.

use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use infrastate_storage::{ErrorKind, HistoryOptions, ListOptions};
use serde::Serialize;

use super::caller::Caller;
use super::dispatch::Call;
use super::rows::StateRow;
use super::{StateApi, health};
use crate::wire::address::Parameters;
use crate::wire::refusal::{Refusal, lock_of};
use crate::wire::reply;
use crate::{AccessRequest, Action};

/// How many revisions a history has unless the caller says.
const DEFAULT_HISTORY: u64 = 1000;

#[derive(Serialize)]
struct Listing<'a> {
    states: Vec<StateRow<'a>>,
    /// How many entries are damaged, sealed with an unknown key, or of a later format.
    unreadable: u64,
}

pub(super) async fn list(
    api: &StateApi,
    caller: &Caller<'_>,
    head: &Parts,
    parameters: &Parameters,
) -> Result<Response, Refusal> {
    let tenant = parameters.get("tenant");
    if tenant == Some("") {
        return Err(Refusal::bad_request("the tenant name is empty"));
    }
    caller.require(AccessRequest::listing(tenant)).await?;
    let mut options = ListOptions::new().with_tenant(tenant);
    if let Some(project) = parameters.get("project") {
        options = options.with_project(project);
    }
    if let Some(cluster) = parameters.get("cluster") {
        options = options.with_cluster(cluster);
    }

    let (mut entries, mut shown, mut unreadable) = (api.storage.list(options), Vec::new(), 0);
    let mut unnamed = None;
    while let Some(entry) = entries.next().await {
        match entry {
            Ok(listed) if caller.may(Action::Read, listed.key()).await? => shown.push(listed),
            Ok(_) => {}
            Err(error) if concerns_one_entry(error.kind()) => {
                tracing::error!("{error}");
                match error.key() {
                    Some(key) => unreadable += u64::from(caller.may(Action::Read, key).await?),
                    None => (unreadable, unnamed) = (unreadable + 1, Some(error)),
                }
            }
            Err(error) => return Err(error.into()),
        }
    }
    // A store that is gone as a whole fails as one damaged entry does, and must not look empty.
    if let Some(error) = unnamed
        && !health::answers(&*api.storage).await
    {
        return Err(error.into());
    }
    shown.sort_by(|a, b| a.key().cmp(b.key()));
    let listing = Listing { states: shown.iter().map(StateRow::new).collect(), unreadable };
    reply::compressed(&head.headers, reply::to_json(&listing)?).await
}

fn concerns_one_entry(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(kind, Damaged | InvalidInput | InvalidState | MissingKey | NewerFormat | TooLarge)
}

impl Call<'_> {
    pub(super) async fn history(&self) -> Result<Response, Refusal> {
        let limit = self.parameters.typed("limit", "a number")?.unwrap_or(DEFAULT_HISTORY);
        let mut options = HistoryOptions::new().with_limit(limit);
        if let Some(number) = self.parameters.typed("before", "a number")? {
            options = options.with_before(number);
        }
        let revisions = self.api.storage.history(&self.key, options).await?;
        reply::compressed(&self.head.headers, reply::to_json(&revisions)?).await
    }

    pub(super) async fn holder(&self) -> Result<Response, Refusal> {
        Ok(match self.api.storage.holder(&self.key).await? {
            Some(holder) => reply::raw_json(StatusCode::OK, lock_of(&holder).to_json()),
            None => StatusCode::NO_CONTENT.into_response(),
        })
    }
}
