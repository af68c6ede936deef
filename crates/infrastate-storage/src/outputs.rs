//! A state's outputs, read without its resources.

use bytes::Bytes;
use infrastate_model::StateSummary;
use infrastate_model::tofu::Outputs;

use crate::task::compute;
use crate::{Document, Error, ErrorKind, Key, Result, Revision};

/// The outputs of a state, and the revision that they belong to.
#[derive(Clone, Debug)]
pub struct StateOutputs {
    outputs: Outputs,
    revision: Revision,
}

impl StateOutputs {
    /// The `outputs` that a state has in `revision`.
    pub fn new(outputs: Outputs, revision: Revision) -> Self {
        Self { outputs, revision }
    }

    /// The outputs of the root module.
    pub fn outputs(&self) -> &Outputs {
        &self.outputs
    }

    /// What is known about the revision.
    pub fn revision(&self) -> &Revision {
        &self.revision
    }

    pub(crate) async fn of_document(key: &Key, document: Option<Document>) -> Result<Option<Self>> {
        let Some(document) = document else { return Ok(None) };
        let revision = document.revision().clone();
        Self::parse(key, document.into_bytes(), revision).await.map(Some)
    }

    pub(crate) async fn parse(key: &Key, state: Bytes, revision: Revision) -> Result<Self> {
        let summary = compute(state.len() as u64, move || {
            StateSummary::from_bytes(&state).map_err(|cause| {
                Error::new(ErrorKind::InvalidState, "cannot read the outputs").with_source(cause)
            })
        });
        let summary = summary.await.map_err(|error| error.with_key(key))?;
        Ok(Self::new(summary.outputs().clone(), revision))
    }
}
