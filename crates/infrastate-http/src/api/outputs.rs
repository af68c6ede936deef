//! A state's outputs, without the rest of it.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use axum::response::Response;
use infrastate_storage::task::compute;
use infrastate_storage::{Error, ErrorKind, Key, Revision};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::caller::Caller;
use super::dispatch::Call;
use crate::wire::refusal::Refusal;

/// What `tofu output -json` prints, which the `outputs` of a state may hold too.
type Shown = BTreeMap<String, Box<RawValue>>;

/// The least that `terraform_remote_state` reads.
#[derive(Serialize)]
struct OutputsState<'a> {
    version: u8,
    /// OpenTofu tells a clear state from an encrypted one by this member.
    terraform_version: &'static str,
    serial: u64,
    lineage: &'a str,
    outputs: &'a Shown,
    resources: &'a [Value],
}

impl Call<'_> {
    pub(super) async fn outputs(&self) -> Result<Response, Refusal> {
        self.send_outputs(|_, outputs| {
            serde_json::to_vec_pretty(outputs).map_err(Refusal::internal)
        })
        .await
    }

    pub(super) async fn outputs_as_state(&self) -> Result<Response, Refusal> {
        self.send_outputs(|revision, outputs| {
            as_state(
                revision.serial().unwrap_or_default(),
                revision.lineage().unwrap_or_default(),
                outputs,
                &[],
            )
        })
        .await
    }

    async fn send_outputs(
        &self,
        render: fn(&Revision, &Shown) -> Result<Vec<u8>, Refusal>,
    ) -> Result<Response, Refusal> {
        let with_sensitive = self.parameters.flag("sensitive")?;
        let sent = self.caller.send_outputs(&self.permit.key, with_sensitive, render).await?;
        sent.ok_or_else(|| self.absent(None))
    }
}

impl Caller<'_> {
    /// What `render` makes of the outputs of the state at `key`, if there is one.
    pub(super) async fn send_outputs(
        &self,
        key: &Key,
        with_sensitive: bool,
        render: impl FnOnce(&Revision, &Shown) -> Result<Vec<u8>, Refusal> + Send + 'static,
    ) -> Result<Option<Response>, Refusal> {
        // Not every backend keeps the outputs apart, and they can be most of a state.
        let size = self.size_of(key, None).await?;
        let reservation = self.reserve(key.query().tenant(), size.saturating_mul(2)).await?;
        let found = self.api.storage.read_outputs(key).await.map_err(unreadable)?;
        let Some(found) = found else { return Ok(None) };
        let size = found.revision().size();
        self.note_size(key, size);
        let extract = move || {
            let outputs = found.outputs();
            let mut shown: Shown =
                serde_json::from_str(&outputs.to_json()).map_err(Refusal::internal)?;
            shown.retain(|name, _| {
                with_sensitive || outputs.get(name).is_some_and(|output| !output.is_sensitive())
            });
            render(found.revision(), &shown)
        };
        let body = compute(size, move || Ok(extract())).await??;
        self.send_json(body.into(), reservation).await.map(Some)
    }
}

pub(super) fn as_state(
    serial: u64,
    lineage: &str,
    outputs: &Shown,
    resources: &[Value],
) -> Result<Vec<u8>, Refusal> {
    let state = OutputsState {
        version: 4,
        // The first release that wrote version 4, so that no client finds it too new.
        terraform_version: "0.12.0",
        serial,
        lineage,
        outputs,
        resources,
    };
    serde_json::to_vec(&state).map_err(Refusal::internal)
}

/// The cause can name a part of a sensitive output, so only the log has it.
fn unreadable(error: Error) -> Refusal {
    if error.kind() != ErrorKind::InvalidState {
        return error.into();
    }
    let cause = error.cause().and_then(|cause| cause.downcast_ref::<infrastate_model::Error>());
    let is_encrypted = cause.is_some_and(|it| it.kind() == infrastate_model::ErrorKind::Encrypted);
    let (code, message) = if is_encrypted {
        ("encrypted", "the state is encrypted, so its outputs cannot be read here")
    } else {
        tracing::warn!("{error}");
        ("invalid-state", "the state's outputs cannot be read; see the server's log")
    };
    Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, code, message)
}
