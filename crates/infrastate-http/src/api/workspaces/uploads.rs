//! Writing a state: inside the request for a new version, or afterwards to an upload URL.
//!
//! An upload that is awaited is a *ticket*: a lock on a key of another kind, whose ID is the hash of
//! the URL's secret. A lock leaves no document and no history, and only one release of it succeeds.
//!
//! The clients also send the outputs and a JSON form of the state, in clear even if the state is
//! encrypted. Neither is ever parsed or stored.

use std::borrow::Cow;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use chrono::{TimeDelta, Utc};
use infrastate_model::Lock;
use infrastate_storage::task::compute;
use infrastate_storage::{
    Capability, Key, Limits, LockOptions, Revision, StateStorage, StateStorageExt, WriteOptions,
};
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use tracing::Span;
use tracing::field::display;

use super::document::{self, Document, invalid};
use super::ids::{self, Id};
use super::settings::beside;
use super::workspace::Workspace;
use super::{own_address, versions};
use crate::api::caller::{Caller, Permit};
use crate::api::changes::Received;
use crate::wire::refusal::Refusal;

const KIND: &str = "infrastate-upload";

/// How long after it was given out an upload may begin.
const LIFETIME: TimeDelta = TimeDelta::minutes(5);

/// After these very words, the clients ask again with the state inside the request.
const SEND_INLINE: &str = "param is missing or the value is empty: state";

#[derive(Deserialize)]
struct NewVersion<'a> {
    #[serde(borrow)]
    attributes: Attributes<'a>,
}

#[derive(Deserialize)]
struct Attributes<'a> {
    serial: u64,
    md5: String,
    force: Option<bool>,
    /// In base64.
    #[serde(borrow, default)]
    state: Cow<'a, str>,
}

/// The one write that was asked for.
#[derive(Deserialize, Serialize)]
struct Ticket {
    lock_id: String,
    operator: Option<String>,
    md5: String,
    is_forced: bool,
    /// The detail of the version's ID.
    version: String,
}

impl Workspace<'_> {
    pub(super) async fn create_version(&self, body: Body) -> Result<Response, Refusal> {
        // A refusal waits for the body, or the client would see only a broken connection.
        let limit = limit_with_copies(self.storage().limits());
        let mut received = self.caller.receive(&self.permit, body, limit).await?;
        let sent = std::mem::take(&mut received.bytes);
        let (serial, md5, is_forced, state) =
            compute(sent.len() as u64, move || Ok(read(&sent))).await??;

        let lock_id = self.require_lock().await?;
        let version = versions::awaited(self.newest().await?.as_ref(), serial);
        let operator = self.permit.operator.clone();
        let ticket = Ticket { lock_id, operator, md5, is_forced, version };
        if !state.is_empty() {
            received.bytes = state;
            let revision = ticket.store(self.caller, &self.permit, received).await?;
            return document::reply(StatusCode::CREATED, self.show_version(&revision));
        }
        drop(received);

        let can_await = [Capability::OtherKinds, Capability::History, Capability::DurableLocks]
            .into_iter()
            .all(|capability| self.storage().capabilities().has(capability));
        let base = own_address(self.caller).filter(|_| can_await);
        let base = base.ok_or_else(|| invalid(SEND_INLINE))?;
        let url = |secret: &str| {
            format!("{base}uploads/{}", ids::format(ids::UPLOAD, &self.permit.key, secret))
        };
        let mut shown = self.show_awaited(&ticket.version);
        let attributes = &mut shown["attributes"];
        attributes["serial"] = serial.into();
        attributes["hosted-state-upload-url"] = url(&self.issue(&ticket).await?).into();
        attributes["hosted-json-state-upload-url"] = (url(&hash(&ticket.lock_id)) + "/json").into();
        document::reply(StatusCode::CREATED, shown)
    }

    /// Stores `ticket` in place of any earlier one, and returns its secret.
    async fn issue(&self, ticket: &Ticket) -> Result<String, Refusal> {
        let (key, secret) = (beside(&self.permit.key, KIND)?, ids::random());
        let terms = serde_json::to_string(ticket).map_err(Refusal::internal)?;
        let lock = Lock::new("upload").with_id(hash(&secret)).with_info(terms);
        let issued = self.caller.change(&self.permit, |storage, _| async move {
            storage.force_unlock(&key).await?;
            storage.lock(&key, &lock, LockOptions::new()).await
        });
        issued.await?;
        Ok(secret)
    }

    /// Whether the version that this request names may yet be uploaded.
    pub(super) async fn is_awaited(&self) -> Result<bool, Refusal> {
        let open = Ticket::open(self.storage(), &self.permit.key).await?;
        Ok(open.is_some_and(|(_, ticket)| ticket.version == self.detail))
    }
}

impl Ticket {
    /// The state's ticket and the hash of its secret, unless it is used up or too old.
    async fn open(
        storage: &dyn StateStorage,
        state: &Key,
    ) -> Result<Option<(String, Self)>, Refusal> {
        if !storage.capabilities().has(Capability::OtherKinds) {
            return Ok(None);
        }
        let holder = storage.holder(&beside(state, KIND)?).await?;
        let is_fresh = |lock: &&Lock| lock.created().is_some_and(|it| Utc::now() < it + LIFETIME);
        let lock = holder.as_ref().and_then(|holder| holder.lock()).filter(is_fresh);
        Ok(lock
            .and_then(|lock| Some((lock.id().to_owned(), serde_json::from_str(lock.info()).ok()?))))
    }

    async fn store(
        &self,
        caller: &Caller<'_>,
        permit: &Permit,
        received: Received,
    ) -> Result<Revision, Refusal> {
        let bytes = received.bytes.clone();
        let md5 = compute(bytes.len() as u64, move || Ok(hex::encode(Md5::digest(&bytes)))).await?;
        if !md5.eq_ignore_ascii_case(&self.md5) {
            return Err(invalid("the state does not match the md5 of its version"));
        }
        caller.extend_lock(permit, &self.lock_id).await;
        let options = WriteOptions::new().with_lock_id(&self.lock_id).with_force(self.is_forced);
        caller.store(permit, received, options).await
    }
}

/// The clients send no token here. The ticket is used up last, so that a failure can be repeated.
pub(super) async fn receive(
    caller: &Caller<'_>,
    id: &str,
    body: Body,
) -> Result<Response, Refusal> {
    let Id { key, detail: secret } = Id::parse(caller, ids::UPLOAD, id)?;
    let storage = &*caller.api.storage;
    let open = Ticket::open(storage, &key).await?.filter(|(known, _)| *known == hash(&secret));
    let (ticket_id, ticket) = open.ok_or_else(no_upload)?;
    Span::current().record("key", display(key.query())).record("operator", &ticket.operator);

    let (ticket_key, operator) = (beside(&key, KIND)?, ticket.operator.clone());
    let permit = Permit { key, operator };
    let received = caller.receive(&permit, body, storage.limits().document_size()).await?;
    // A slow upload must not land on top of the one that replaced it.
    let holder = storage.holder(&ticket_key).await?;
    holder.filter(|holder| holder.has_id(&ticket_id)).ok_or_else(no_upload)?;
    ticket.store(caller, &permit, received).await?;
    let used = caller
        .change(&permit, |storage, _| async move { storage.unlock(&ticket_key, &ticket_id).await });
    if used.await? { Ok(StatusCode::OK.into_response()) } else { Err(no_upload()) }
}

/// Drops the JSON form of a state, without which `cloud` takes its write for failed.
///
/// It may arrive after the ticket is used up, so its URL lasts as long as the writer's lock.
pub(super) async fn discard(
    caller: &Caller<'_>,
    id: &str,
    body: Body,
) -> Result<Response, Refusal> {
    let Id { key, detail } = Id::parse(caller, ids::UPLOAD, id)?;
    let storage = &caller.api.storage;
    let holder = storage.holder(&key).await?;
    holder.filter(|it| it.id().is_some_and(|id| hash(id) == detail)).ok_or_else(no_upload)?;
    let permit = Permit { key, operator: None };
    caller.receive(&permit, body, limit_with_copies(storage.limits())).await?;
    Ok(StatusCode::OK.into_response())
}

/// The serial, the MD5, whether it is forced, and the state, which may be empty.
fn read(body: &[u8]) -> Result<(u64, String, bool, Bytes), Refusal> {
    let Attributes { serial, md5, force, state } =
        document::parse::<Document<NewVersion<'_>>>(body)?.data.attributes;
    if md5.len() != 32 {
        return Err(invalid("`md5` is not 32 hex digits"));
    }
    let state = BASE64_STANDARD.decode(&*state).map_err(|_| invalid("`state` is not base64"))?;
    Ok((serial, md5, force.unwrap_or_default(), state.into()))
}

/// The most bytes in a request that may hold a state and its copies, in base64. They get room
/// beyond a low limit, but no request is larger than any other route's by default.
fn limit_with_copies(limits: Limits) -> u64 {
    let size = limits.document_size();
    size.saturating_mul(5).min(size.max(Limits::new().document_size()))
}

fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_hex().to_string()
}

fn no_upload() -> Refusal {
    Refusal::not_found("this upload URL is used up, too old or unknown").for_wrong_secret()
}
