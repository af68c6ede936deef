//! The cheap check that bytes are one whole state.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::json::Members;
use crate::skim::{Skim, skim};
use crate::tofu::Outputs;
use crate::tofu::legacy::Modules;
use crate::{Result, kusion, text, tofu};

/// The kinds of document that hold a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StateFormat {
    /// A [`State`](crate::State), in Kusion's JSON or YAML.
    Kusion,
    /// The state of OpenTofu or Terraform, of version 1 to 4.
    Tofu,
    /// A state that OpenTofu encrypted.
    Encrypted,
    /// Pulumi's checkpoint or export. Only the feature `pulumi` reads it.
    Pulumi,
}

impl fmt::Display for StateFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a storage must know of a state to judge a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateHeader {
    pub(crate) format: StateFormat,
    pub(crate) serial: u64,
    pub(crate) lineage: Option<String>,
    pub(crate) is_empty: bool,
}

impl StateHeader {
    /// Checks that `bytes` are one whole state of any format, and reads its header.
    ///
    /// For JSON this is one pass that builds no values. It checks the syntax of everything, and
    /// the shape of resources and outputs. It leaves addresses and the types of outputs to
    /// [`StateDocument::from_bytes`](crate::StateDocument::from_bytes).
    ///
    /// Fails, naming the cause and the place, if the bytes are empty, cut off, damaged, followed
    /// by more text, of an unsupported version, or another kind of document.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::read(&text::decode(bytes.as_ref())?).map(|(header, _)| header)
    }

    fn read(text: &str) -> Result<(Self, Skim<'_>)> {
        let mut has_resources = false;
        let skim = skim(text, &mut |entry| has_resources |= !entry.instances.is_empty())?;
        let header = match &skim {
            Skim::Version4(top) => {
                let is_empty = tofu::output::skim(text, top)?.0.is_empty() && !has_resources;
                Self { is_empty, ..Self::of_tofu(text, top)? }
            }
            Skim::Legacy(top) => {
                Self { is_empty: Modules::read(text, top)?.is_empty(), ..Self::of_tofu(text, top)? }
            }
            Skim::Encrypted(top) => tofu::encrypted::header(text, top)?,
            Skim::KusionJson(top) => kusion::json_header(text, top)?,
            #[cfg(feature = "pulumi")]
            Skim::Pulumi(outline) => outline.header(),
            Skim::NotJson => kusion::from_yaml(text)?.header(),
        };
        Ok((header, skim))
    }

    pub(crate) fn of_tofu(text: &str, top: &Members<'_>) -> Result<Self> {
        Ok(Self {
            format: StateFormat::Tofu,
            serial: top.read(text, "serial")?.unwrap_or_default(),
            lineage: top.read(text, "lineage")?.filter(|lineage: &String| !lineage.is_empty()),
            is_empty: false,
        })
    }

    /// The kind of document.
    pub fn format(&self) -> StateFormat {
        self.format
    }

    /// The number that rises with each change. Pulumi has none, and gives 0.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// The name that all revisions of a tofu state share. Kusion's format has none.
    pub fn lineage(&self) -> Option<&str> {
        self.lineage.as_deref()
    }

    /// Whether the state has no resources and no outputs. An encrypted one never counts as empty.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }
}

/// The header and the outputs of a state, read in one pass that keeps nothing of its resources.
///
/// ```
/// # use infrastate_model::StateSummary;
/// let bytes = br#"{"version":4,"serial":7,"outputs":{"port":{"value":5432,"type":"number"}}}"#;
/// let summary = StateSummary::from_bytes(bytes)?;
/// assert_eq!(summary.header().serial(), 7);
/// assert_eq!(summary.outputs().get("port").unwrap().value().as_i64(), Some(5432));
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct StateSummary {
    header: StateHeader,
    outputs: Outputs,
}

impl StateSummary {
    /// Reads a state of any format. Kusion's has no outputs.
    ///
    /// Fails like [`StateHeader::from_bytes`], if the state is encrypted, if an output does
    /// not fit its type, and if one holds a secret that Pulumi sealed.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        let text = &*text::decode(bytes.as_ref())?;
        let (header, skim) = StateHeader::read(text)?;
        let outputs = match skim {
            Skim::Version4(top) => Outputs::from_version4(text, &top)?,
            Skim::Legacy(top) => Modules::read(text, &top)?.outputs(text)?,
            Skim::Encrypted(_) => return Err(tofu::encrypted::refusal()),
            #[cfg(feature = "pulumi")]
            Skim::Pulumi(outline) => outline.outputs(text)?,
            Skim::KusionJson(_) | Skim::NotJson => Outputs::default(),
        };
        Ok(Self { header, outputs })
    }

    /// The format, serial and lineage.
    pub fn header(&self) -> &StateHeader {
        &self.header
    }

    /// The outputs of the root module.
    pub fn outputs(&self) -> &Outputs {
        &self.outputs
    }
}
