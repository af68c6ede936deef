//! Reading one document, or what is known about it.

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use infrastate_storage::wire::REVISION_HEADER;
use infrastate_storage::{Error, ErrorKind, HistoryOptions, Key, ReadOptions, StateOutputs};

use super::{answers, receive, rights};
use crate::Action;
use crate::api::caller::Caller;
use crate::wire::refusal::Refusal;

pub(super) async fn document(
    caller: &Caller<'_>,
    key: &Key,
    body: Body,
) -> Result<Response, Refusal> {
    rights::authorize(caller, Action::Read, key).await?;
    let options: ReadOptions = receive(caller, body).await?;
    let Some((revision, response)) = caller.send_document(key, options.revision()).await? else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let header = [(REVISION_HEADER, BASE64_STANDARD.encode(answers::encode(&revision)?))];
    Ok((header, response).into_response())
}

pub(super) async fn outputs(
    caller: &Caller<'_>,
    key: &Key,
    body: Body,
) -> Result<Response, Refusal> {
    let action = if key.is_state() { Action::ReadOutputs } else { Action::Read };
    rights::authorize(caller, action, key).await?;
    receive::<()>(caller, body).await?;
    let may_see_all = caller.may(Action::Read, key).await?;
    let size = caller.size_of(key, None).await?;
    let reservation = caller.reserve(key.query().tenant(), size.saturating_mul(2)).await?;
    let mut found = caller.api.storage.read_outputs(key).await;
    if !may_see_all {
        found = found.and_then(|it| it.as_ref().map(StateOutputs::without_secrets).transpose());
        found = found.map_err(|error| without_content(error, key));
    }
    caller.send_json(answers::encode(&found?)?, reservation).await
}

/// The cause can name a part of a sensitive output.
fn without_content(error: Error, key: &Key) -> Error {
    if error.kind() != ErrorKind::InvalidState {
        return error;
    }
    let message = "the server cannot read the outputs, as when the state is encrypted";
    Error::new(ErrorKind::InvalidState, message).with_key(key)
}

pub(super) async fn history(
    caller: &Caller<'_>,
    key: &Key,
    body: Body,
) -> Result<Response, Refusal> {
    rights::authorize(caller, Action::Read, key).await?;
    let options: HistoryOptions = receive(caller, body).await?;
    let reservation = caller.reserve_report(key.query().tenant()).await?;
    let revisions = caller.api.storage.history(key, options).await?;
    caller.send_json(answers::encode(&revisions)?, reservation).await
}

pub(super) async fn holder(
    caller: &Caller<'_>,
    key: &Key,
    body: Body,
) -> Result<Response, Refusal> {
    rights::authorize(caller, Action::Read, key).await?;
    receive::<()>(caller, body).await?;
    answers::message(&caller.api.storage.holder(key).await?)
}

pub(super) async fn check_current(
    caller: &Caller<'_>,
    key: &Key,
    body: Body,
) -> Result<Response, Refusal> {
    rights::authorize(caller, Action::Read, key).await?;
    receive::<()>(caller, body).await?;
    caller.api.storage.check_current(key).await?;
    answers::message(&())
}
