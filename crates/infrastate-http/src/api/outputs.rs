//! A state's outputs, without the rest of it.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use axum::response::Response;
use infrastate_model::{ErrorKind, StateHeader, StateSummary};
use infrastate_storage::Key;
use infrastate_storage::task::compute;
use serde::Serialize;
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
    resources: [(); 0],
}

impl Call<'_> {
    pub(super) async fn outputs(&self) -> Result<Response, Refusal> {
        self.send_outputs(|_, outputs| {
            serde_json::to_vec_pretty(outputs).map_err(Refusal::internal)
        })
        .await
    }

    pub(super) async fn outputs_as_state(&self) -> Result<Response, Refusal> {
        self.send_outputs(|header, outputs| {
            as_state(header.serial(), header.lineage().unwrap_or_default(), outputs)
        })
        .await
    }

    async fn send_outputs(
        &self,
        render: fn(&StateHeader, &Shown) -> Result<Vec<u8>, Refusal>,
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
        render: impl FnOnce(&StateHeader, &Shown) -> Result<Vec<u8>, Refusal> + Send + 'static,
    ) -> Result<Option<Response>, Refusal> {
        let Some((document, reservation)) = self.read(key, None, 2).await? else { return Ok(None) };
        let bytes = document.into_bytes();
        let size = bytes.len() as u64;
        let extract = move || {
            let summary = StateSummary::from_bytes(&bytes).map_err(unreadable)?;
            let outputs = summary.outputs();
            let mut shown: Shown =
                serde_json::from_str(&outputs.to_json()).map_err(Refusal::internal)?;
            shown.retain(|name, _| {
                with_sensitive || outputs.get(name).is_some_and(|output| !output.is_sensitive())
            });
            render(summary.header(), &shown)
        };
        let body = compute(size, move || Ok(extract())).await??;
        self.send_json(body.into(), reservation).await.map(Some)
    }
}

pub(super) fn as_state(serial: u64, lineage: &str, outputs: &Shown) -> Result<Vec<u8>, Refusal> {
    let state = OutputsState {
        version: 4,
        // The first release that wrote version 4, so that no client finds it too new.
        terraform_version: "0.12.0",
        serial,
        lineage,
        outputs,
        resources: [],
    };
    serde_json::to_vec(&state).map_err(Refusal::internal)
}

/// The cause can name a part of a sensitive output, so only the log has it.
fn unreadable(error: infrastate_model::Error) -> Refusal {
    let (code, message) = if error.kind() == ErrorKind::Encrypted {
        ("encrypted", "the state is encrypted, so its outputs cannot be read here")
    } else {
        tracing::warn!("{error}");
        ("invalid-state", "the state's outputs cannot be read; see the server's log")
    };
    Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, code, message)
}
