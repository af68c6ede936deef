//! Listings, histories and holders.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use infrastate_storage::{HistoryOptions, ListOptions};
use serde::Serialize;

use super::caller::Caller;
use super::dispatch::Call;
use super::rows::StateRow;
use crate::wire::address::Parameters;
use crate::wire::refusal::{Refusal, lock_of};
use crate::wire::reply;

/// How many revisions a history has unless the caller says.
const DEFAULT_HISTORY: u64 = 1000;

#[derive(Serialize)]
struct Listing<'a> {
    states: Vec<StateRow<'a>>,
    /// How many entries are damaged, sealed with an unknown key, or of a later format.
    unreadable: u64,
}

pub(super) async fn list(
    caller: &Caller<'_>,
    parameters: &Parameters,
) -> Result<Response, Refusal> {
    let tenant = parameters.get("tenant");
    let options = ListOptions::new().with_tenant(tenant);
    let options = parameters.get("project").into_iter().fold(options, ListOptions::with_project);
    let options = parameters.get("cluster").into_iter().fold(options, ListOptions::with_cluster);
    let (found, reservation) = caller.list_reserved(options).await?;
    let states = found.entries.iter().map(StateRow::new).collect();
    let listing = Listing { states, unreadable: found.unreadable.len() as u64 + found.unnamed };
    caller.send_json(reply::to_json(&listing)?, reservation).await
}

impl Call<'_> {
    pub(super) async fn history(&self) -> Result<Response, Refusal> {
        let limit = self.parameters.typed("limit", "a number")?.unwrap_or(DEFAULT_HISTORY);
        let mut options = HistoryOptions::new().with_limit(limit);
        if let Some(number) = self.parameters.typed("before", "a number")? {
            options = options.with_before(number);
        }
        let (caller, key) = (self.caller, &self.permit.key);
        let reservation = caller.reserve_report(key.query().tenant()).await?;
        let revisions = caller.api.storage.history(key, options).await?;
        caller.send_json(reply::to_json(&revisions)?, reservation).await
    }

    pub(super) async fn holder(&self) -> Result<Response, Refusal> {
        Ok(match self.caller.api.storage.holder(&self.permit.key).await? {
            Some(holder) => reply::raw_json(StatusCode::OK, lock_of(&holder).to_json()),
            None => StatusCode::NO_CONTENT.into_response(),
        })
    }
}
