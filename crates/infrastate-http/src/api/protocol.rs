//! What the clients use: reading, writing, locking and unlocking. Success is always 200.

use std::sync::Arc;

use axum::body::Body;
use axum::http::header::{ETAG, IF_MATCH, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::{
    Document, Error, ErrorKind, Key, LockOptions, Precondition, ReadOptions, StateStorage,
    StateStorageExt, Version, WriteOptions,
};
use tokio::time::timeout;
use tracing::Instrument;

use super::dispatch::Call;
use crate::wire::body::Upload;
use crate::wire::refusal::Refusal;
use crate::wire::{only_header, reply};
use crate::{AccessRequest, Action};

impl Call<'_> {
    pub(super) async fn read(&self, revision: Option<u64>) -> Result<Response, Refusal> {
        let document = self.document(revision).await?;
        let tag = entity_tag(document.version());
        let response = reply::compressed(&self.head.headers, document.into_bytes()).await?;
        Ok((tag, response).into_response())
    }

    pub(super) async fn document(&self, revision: Option<u64>) -> Result<Document, Refusal> {
        let (options, absence) = match revision {
            Some(number) => {
                (ReadOptions::new().with_revision(number), "that revision is a removal")
            }
            None => (ReadOptions::new(), "nothing is stored"),
        };
        let document = self.api.storage.read(&self.key, options).await?;
        document.ok_or_else(|| Refusal::not_found(format!("{}: {absence}", self.key)))
    }

    pub(super) async fn write(&self, body: Body) -> Result<Response, Refusal> {
        let options = self.write_options()?;
        let upload =
            Upload::new(&self.head.headers, body, self.api.storage.limits().document_size())?;
        let turn = self.api.uploads.turn(self.key.query().tenant());
        let Ok(Ok(turn)) = timeout(self.api.body_timeout, turn).await else {
            return Err(Refusal::unavailable("too many states are being uploaded"));
        };
        let bytes = upload.receive(self.api.body_timeout).await?;
        let written = self.change(|storage, key| async move {
            let _turn = turn;
            check_current_if_unlocked(&*storage, &key, &options).await?;
            storage.write(&key, bytes, options).await
        });
        let revision = written.await.map_err(|error| self.refuse_write(error))?;
        Ok((entity_tag(revision.version()), ()).into_response())
    }

    pub(super) async fn remove(&self) -> Result<Response, Refusal> {
        let options = self.write_options()?;
        let is_fenced = options.lock_id().is_some() || options.precondition().is_some();
        let removed = self.change(|storage, key| async move {
            check_current_if_unlocked(&*storage, &key, &options).await?;
            storage.remove(&key, options).await
        });
        match removed.await {
            Ok(_) => Ok(().into_response()),
            Err(error) if is_fenced => Err(self.refuse_write(error)),
            Err(error) => Err(forbid_repeat(error)),
        }
    }

    pub(super) async fn lock(&self, body: Body) -> Result<Response, Refusal> {
        let lock = parse_lock(&self.lock_body(body).await?)?;
        // An apply on an old head must be stopped before it changes any resource.
        self.api.storage.check_current(&self.key).await?;
        self.change(
            |storage, key| async move { storage.lock(&key, &lock, LockOptions::new()).await },
        )
        .await?;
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
            (Some(id), _) | (None, Some(id)) => id.to_owned(),
        };
        self.change(|storage, key| async move { storage.unlock(&key, &id).await }).await?;
        Ok(().into_response())
    }

    /// Terraform's `force-unlock` sends an empty body, whatever ID it was given.
    async fn force_unlock(&self) -> Result<Response, Refusal> {
        self.caller.require(AccessRequest::new(Action::ForceUnlock, &self.key)).await?;
        let broken = self.change(|storage, key| async move { storage.force_unlock(&key).await });
        if let Some(holder) = broken.await.map_err(forbid_repeat)? {
            tracing::warn!(operator = self.operator, "{}: broke the lock {holder}", self.key);
        }
        Ok(().into_response())
    }

    async fn lock_body(&self, body: Body) -> Result<Bytes, Refusal> {
        let upload = Upload::new(&self.head.headers, body, self.api.storage.limits().lock_size())?;
        upload.receive(self.api.body_timeout).await
    }

    fn write_options(&self) -> Result<WriteOptions, Refusal> {
        let mut options = WriteOptions::new();
        if let Some(id) = self.parameters.get("ID").filter(|id| !id.is_empty()) {
            // There is no telling `state push -force` from any other write.
            options = options.with_lock_id(id).with_first_write_exempt(true);
        } else if self.api.require_lock {
            let message = "this server changes a state only under a lock; set lock_address and \
                           unlock_address, and leave out -lock=false";
            return Err(Refusal::new(StatusCode::PRECONDITION_REQUIRED, "lock-required", message));
        }
        if let Some(precondition) = precondition(&self.head.headers)? {
            let is_forced = only_header(&self.head.headers, "infrastate-force") == Some("true");
            options = options.with_precondition(precondition).with_force(is_forced);
        }
        Ok(match &self.operator {
            Some(operator) => options.with_operator(operator),
            None => options,
        })
    }

    fn refuse_write(&self, error: Error) -> Refusal {
        let found = Precondition::unchanged(error.current().map(|current| current.version()));
        let is_stale = matches!(precondition(&self.head.headers), Ok(Some(it)) if it != found);
        match error.kind() {
            ErrorKind::Conflict if is_stale => {
                Refusal::from(error).with_status(StatusCode::PRECONDITION_FAILED)
            }
            _ => error.into(),
        }
    }

    /// Runs a change to its end, even if the client hangs up and this request is dropped.
    async fn change<T, F>(
        &self,
        start: impl FnOnce(Arc<dyn StateStorage>, Key) -> F,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let change = start(self.api.storage.clone(), self.key.clone()).in_current_span();
        tokio::spawn(change).await.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::OutcomeUnknown, "the task that made the change did not end"))
        })
    }
}

/// Under a lock, the head was checked when that lock was granted.
async fn check_current_if_unlocked(
    storage: &dyn StateStorage,
    key: &Key,
    options: &WriteOptions,
) -> Result<(), Error> {
    if options.lock_id().is_some() { Ok(()) } else { storage.check_current(key).await }
}

/// For a change that names no lock or version, whose repetition could hit the next user's.
fn forbid_repeat(error: Error) -> Refusal {
    match error.kind() {
        ErrorKind::OutcomeUnknown => Refusal::from(error).with_status(StatusCode::CONFLICT),
        _ => error.into(),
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
