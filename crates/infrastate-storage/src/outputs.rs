//! A state's outputs, read without its resources.

use std::collections::BTreeMap;

use bytes::Bytes;
use infrastate_model::StateSummary;
use infrastate_model::tofu::Outputs;
use serde_json::value::RawValue;

use crate::task::compute;
use crate::{Document, Error, ErrorKind, Key, Result, Revision, Version};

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

    /// What someone may see who may read only outputs: those that are not sensitive, and of the
    /// revision its number, serial, lineage and time. The version is a hash of those outputs.
    ///
    /// Fails with [`ErrorKind::InvalidState`] if an output cannot be written.
    pub fn without_secrets(&self) -> Result<Self> {
        let unwritable = || Error::new(ErrorKind::InvalidState, "cannot write the outputs");
        let (all, whole) = (self.outputs.to_json(), &self.revision);
        let mut shown: BTreeMap<String, &RawValue> =
            serde_json::from_str(&all).map_err(|_| unwritable())?;
        shown.retain(|name, _| {
            self.outputs.get(name).is_some_and(|output| !output.value().contains_sensitive())
        });
        let json = serde_json::to_string(&shown).map_err(|_| unwritable())?;
        let mut revision = Revision::new(Version::of_content(json.as_bytes()), json.len() as u64);
        if let Some(serial) = whole.serial() {
            revision = revision.with_outline(serial, whole.lineage().map(Into::into));
        }
        revision = whole.number().into_iter().fold(revision, Revision::with_number);
        revision = whole.time().into_iter().fold(revision, Revision::with_time);
        Ok(Self::new(from_json(&json).map_err(|_| unwritable())?, revision))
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

/// The outputs in `json`, which is what `tofu output -json` prints.
pub(crate) fn from_json(json: &str) -> infrastate_model::Result<Outputs> {
    let state = format!(r#"{{"version": 4, "serial": 0, "outputs": {json}}}"#);
    StateSummary::from_bytes(state.as_bytes()).map(|summary| summary.outputs().clone())
}
