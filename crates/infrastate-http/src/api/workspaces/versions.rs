//! State versions, which are a state's revisions.

use axum::http::StatusCode;
use axum::response::Response;
use chrono::SecondsFormat;
use infrastate_storage::{Capability, HistoryOptions, Revision};
use serde_json::{Value, json};

use super::document::{self, Query};
use super::workspace::Workspace;
use super::{ids, organizations, own_address};
use crate::Action;
use crate::api::caller::Caller;
use crate::wire::refusal::Refusal;

/// The version of a state whose backend gives it no number.
const LATEST: &str = "latest";

/// How far back the revision that an upload made is looked for. Clients ask at once.
const RECENT: u64 = 16;

/// How many times its size a state takes to read.
const READ_COPIES: u64 = 2;

/// The detail of the ID of a version that is not yet uploaded, and so has no number.
pub(super) fn awaited(newest: Option<&Revision>, serial: u64) -> String {
    format!("{}-{serial}", newest.and_then(Revision::number).unwrap_or_default())
}

pub(super) async fn list(caller: &Caller<'_>) -> Result<Response, Refusal> {
    let mut query = Query::of(caller);
    let organization = query.require("filter[organization][name]")?;
    let name = query.require("filter[workspace][name]")?;
    let page = query.into_page()?;
    let key = organizations::key(caller, &organization, &name).await?;
    let permit = caller.authorize(Action::Read, &key).await?;
    let workspace = Workspace { caller, permit, detail: String::new() };
    workspace.require_settings().await?;

    let mut revisions = workspace.storage().history(&key, HistoryOptions::new()).await?;
    revisions.retain(|revision| !revision.is_removal());
    revisions.reverse();
    let total = revisions.len();
    Ok(page.reply(page.of(revisions).iter().map(|it| workspace.show_version(it)).collect(), total))
}

impl Workspace<'_> {
    /// The revision of the current state, if there is one.
    pub(super) async fn newest(&self) -> Result<Option<Revision>, Refusal> {
        if !self.storage().capabilities().has(Capability::History) {
            let read = self.caller.read(&self.permit.key, None, READ_COPIES).await?;
            return Ok(read.map(|(document, _)| document.revision().clone()));
        }
        Ok(self.history(HistoryOptions::new().with_limit(1)).await?.pop())
    }

    async fn history(&self, options: HistoryOptions) -> Result<Vec<Revision>, Refusal> {
        let mut revisions = self.storage().history(&self.permit.key, options).await?;
        revisions.retain(|revision| !revision.is_removal());
        Ok(revisions)
    }

    pub(super) async fn current_version(&self) -> Result<Response, Refusal> {
        let revision = self.newest().await?.ok_or_else(|| self.no_version())?;
        document::reply(StatusCode::OK, self.show_version(&revision))
    }

    pub(super) async fn version(&self) -> Result<Response, Refusal> {
        let revision = if let Some((after, serial)) = self.detail.split_once('-') {
            if self.is_awaited().await? {
                return document::reply(StatusCode::OK, self.show_awaited(&self.detail));
            }
            self.uploaded(number(after)?, number(serial)?).await?
        } else if let Some(number) = self.revision_number()? {
            let options = HistoryOptions::new().with_before(number.saturating_add(1));
            self.history(options.with_limit(1))
                .await?
                .pop()
                .filter(|it| it.number() == Some(number))
        } else {
            self.newest().await?
        };
        let revision = revision.ok_or_else(|| self.no_version())?;
        document::reply(StatusCode::OK, self.show_version(&revision))
    }

    /// The revision of an upload that was announced when `after` was the newest. That is `after`
    /// itself if the upload changed nothing.
    async fn uploaded(&self, after: u64, serial: u64) -> Result<Option<Revision>, Refusal> {
        let mut recent = self.history(HistoryOptions::new().with_limit(RECENT)).await?;
        recent.retain(|it| it.serial() == Some(serial) && it.number() >= Some(after));
        let later = recent.iter().find(|it| it.number() > Some(after));
        Ok(later.or(recent.first()).cloned())
    }

    pub(super) async fn download(&self) -> Result<Response, Refusal> {
        if !self.may(Action::Read).await? {
            return self.outputs_as_state().await;
        }
        let sent = self.caller.send_document(&self.permit.key, self.revision_number()?).await?;
        sent.map(|(_, response)| response).ok_or_else(|| self.no_version())
    }

    fn revision_number(&self) -> Result<Option<u64>, Refusal> {
        (self.detail != LATEST).then(|| number(&self.detail)).transpose()
    }

    pub(super) fn no_version(&self) -> Refusal {
        Refusal::not_found(format!("{}: there is no such version", self.permit.key))
    }

    pub(super) fn show_version(&self, revision: &Revision) -> Value {
        let detail = revision.number().map_or(LATEST.to_owned(), |number| number.to_string());
        let id = ids::format(ids::VERSION, &self.permit.key, &detail);
        // The clients resolve a relative address against that of the API.
        let base = own_address(self.caller).unwrap_or_default();
        let time = revision.time().map(|time| time.to_rfc3339_opts(SecondsFormat::Millis, true));
        let attributes = json!({
            "status": "finalized",
            "created-at": time,
            "serial": revision.serial(),
            "size": revision.size(),
            "resources-processed": true,
            "hosted-state-download-url": format!("{base}state-versions/{id}/download"),
        });
        json!({"type": "state-versions", "id": id, "attributes": attributes})
    }

    pub(super) fn show_awaited(&self, detail: &str) -> Value {
        let id = ids::format(ids::VERSION, &self.permit.key, detail);
        json!({"type": "state-versions", "id": id, "attributes": {"status": "pending"}})
    }
}

fn number(text: &str) -> Result<u64, Refusal> {
    text.parse().map_err(|_| Refusal::bad_request("this server gave out no such ID"))
}
