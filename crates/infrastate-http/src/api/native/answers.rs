//! Answers of one message, and what a client is told of a failure.

use axum::http::StatusCode;
use axum::response::Response;
use bytes::Bytes;
use infrastate_storage::wire::Message;
use infrastate_storage::{Error, ErrorKind};

use crate::wire::refusal::Refusal;
use crate::wire::reply::raw_json;

pub(super) fn message(message: &impl Message) -> Result<Response, Refusal> {
    Ok(raw_json(StatusCode::OK, encode(message)?))
}

pub(super) fn encode(message: &impl Message) -> Result<Bytes, Refusal> {
    message.encode().map_err(Refusal::internal)
}

pub(super) fn failure(refusal: &Refusal) -> (StatusCode, Bytes) {
    (refusal.status(), error_of(refusal).encode().unwrap_or_default())
}

/// The error for the client. It keeps the storage's kind, but not a text that could name the store's
/// hosts, users or paths.
pub(super) fn error_of(refusal: &Refusal) -> Error {
    use ErrorKind::*;
    let Some(cause) = refusal.cause() else {
        let kind = match refusal.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => PermissionDenied,
            StatusCode::PAYLOAD_TOO_LARGE => TooLarge,
            StatusCode::PRECONDITION_REQUIRED => {
                let message = "this server changes a state only under a lock; take one first, as \
                               `infrastate lock PROJECT STACK -- COMMAND` does";
                return Error::new(LockNotHeld, message);
            }
            StatusCode::REQUEST_TIMEOUT | StatusCode::SERVICE_UNAVAILABLE => Unavailable,
            status if status.is_client_error() => InvalidInput,
            _ => Other,
        };
        return Error::new(kind, refusal.message());
    };
    let message = match cause.kind() {
        Locked | LockNotHeld | Conflict | NotFound | Pruned | InvalidInput | InvalidState
        | TooLarge | ReadOnly | Unsupported => return cause.clone(),
        Damaged => "what is stored is damaged; `infrastate check` and the server's log say more",
        MissingKey => "the server lacks a key that this needs; see its log and its --keyring-file",
        NewerFormat => "what is stored needs a later release of the server",
        Unavailable | OutcomeUnknown => refusal.message(),
        _ => "the server's storage has failed; see its log",
    };
    cause.key().into_iter().fold(Error::new(cause.kind(), message), Error::with_key)
}
