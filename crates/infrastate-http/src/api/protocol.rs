//! What the clients use: reading, writing, locking and unlocking. Success is always 200.

use axum::body::Body;
use axum::http::header::{ETAG, IF_MATCH, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::{Error, ErrorKind, LockOptions, Precondition, Version, WriteOptions};

use super::dispatch::Call;
use crate::wire::only_header;
use crate::wire::refusal::Refusal;
use crate::{AccessRequest, Action};

impl Call<'_> {
    pub(super) async fn read(&self, revision: Option<u64>) -> Result<Response, Refusal> {
        let sent = self.caller.send_document(&self.permit.key, revision).await?;
        let (revision, response) = sent.ok_or_else(|| self.absent(revision))?;
        Ok((entity_tag(revision.version()), response).into_response())
    }

    pub(super) fn absent(&self, revision: Option<u64>) -> Refusal {
        let absence = revision.map_or("nothing is stored", |_| "that revision is a removal");
        Refusal::not_found(format!("{}: {absence}", self.permit.key))
    }

    pub(super) async fn write(&self, body: Body) -> Result<Response, Refusal> {
        let options = self.write_options()?;
        if let Some(lock_id) = options.lock_id() {
            self.caller.extend_lock(&self.permit, lock_id).await;
        }
        let written = self.caller.write(&self.permit, body, options).await;
        let revision = written.map_err(|refusal| self.refuse_write(refusal))?;
        Ok((entity_tag(revision.version()), ()).into_response())
    }

    pub(super) async fn remove(&self) -> Result<Response, Refusal> {
        let removed = self.caller.remove(&self.permit, self.write_options()?).await;
        removed.map(|_| ().into_response()).map_err(|refusal| self.refuse_write(refusal))
    }

    pub(super) async fn lock(&self, body: Body) -> Result<Response, Refusal> {
        let lock = parse_lock(&self.lock_body(body).await?)?;
        self.caller.lock(&self.permit, lock, LockOptions::new()).await?;
        Ok(().into_response())
    }

    pub(super) async fn unlock(&self, body: Body) -> Result<Response, Refusal> {
        let body = self.lock_body(body).await?;
        let lock = (!body.is_empty()).then(|| parse_lock(&body)).transpose()?;
        let id = match (lock.as_ref().map(Lock::id), self.parameters.get("ID")) {
            (None, None) => return self.force_unlock().await,
            (Some(id), Some(other)) if id != other => {
                return Err(Refusal::bad_request("the body and the query name different locks"));
            }
            (None, Some("")) => return Err(Refusal::bad_request("the parameter `ID` is empty")),
            (Some(id), _) | (None, Some(id)) => id,
        };
        self.caller.unlock(&self.permit, id).await?;
        Ok(().into_response())
    }

    /// Terraform's `force-unlock` sends an empty body, whatever ID it was given.
    async fn force_unlock(&self) -> Result<Response, Refusal> {
        self.caller.ask(AccessRequest::new(Action::ForceUnlock, &self.permit.key)).await?;
        self.caller.force_unlock(&self.permit).await?;
        Ok(().into_response())
    }

    async fn lock_body(&self, body: Body) -> Result<Bytes, Refusal> {
        self.caller.small_body(body, self.caller.api.storage.limits().lock_size()).await
    }

    fn write_options(&self) -> Result<WriteOptions, Refusal> {
        let (headers, mut options) = (&self.caller.head.headers, WriteOptions::new());
        if let Some(id) = self.parameters.get("ID").filter(|id| !id.is_empty()) {
            // There is no telling `state push -force` from any other write.
            options = options.with_lock_id(id).with_first_write_exempt(true);
        }
        if let Some(precondition) = precondition(headers)? {
            let is_forced = only_header(headers, "infrastate-force") == Some("true");
            options = options.with_precondition(precondition).with_force(is_forced);
        }
        Ok(options)
    }

    fn refuse_write(&self, refusal: Refusal) -> Refusal {
        let is_stale = |error: &Error| {
            let found = Precondition::unchanged(error.current().map(|current| current.version()));
            error.kind() == ErrorKind::Conflict
                && matches!(precondition(&self.caller.head.headers), Ok(Some(it)) if it != found)
        };
        match refusal.cause().is_some_and(is_stale) {
            true => refusal.with_status(StatusCode::PRECONDITION_FAILED),
            false => refusal,
        }
    }
}

fn parse_lock(body: &[u8]) -> Result<Lock, Refusal> {
    let refusal = |message| Refusal::new(StatusCode::BAD_REQUEST, "invalid-lock", message);
    match Lock::from_bytes(body) {
        Ok(lock) if lock.id().is_empty() => Err(refusal("the lock has no ID".to_owned())),
        Ok(lock) => Ok(lock),
        Err(error) => Err(refusal(error.to_string())),
    }
}

/// A version can be any text, and a tag cannot.
fn entity_tag(version: &Version) -> [(HeaderName, String); 1] {
    [(ETAG, format!("\"{}\"", BASE64_URL_SAFE_NO_PAD.encode(version.as_str())))]
}

fn precondition(headers: &HeaderMap) -> Result<Option<Precondition>, Refusal> {
    let version = || {
        let tag = only_header(headers, "if-match")?.strip_prefix('"')?.strip_suffix('"')?;
        String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(tag).ok()?).ok().map(Version::new)
    };
    let precondition = match (headers.contains_key(IF_MATCH), headers.contains_key(IF_NONE_MATCH)) {
        (false, false) => return Ok(None),
        (true, false) => version().map(Precondition::Version),
        (false, true) if only_header(headers, "if-none-match") == Some("*") => {
            Some(Precondition::Absent)
        }
        _ => None,
    };
    precondition.map(Some).ok_or_else(|| {
        Refusal::bad_request("send If-Match with one ETag of this server's, or If-None-Match: *")
    })
}
