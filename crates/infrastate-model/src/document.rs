//! A state of any format.

use std::fmt;

use bytes::Bytes;

#[cfg(feature = "pulumi")]
use crate::pulumi::Checkpoint;
use crate::skim::{Skim, skim};
use crate::tofu::version4::{Collector, Keep};
use crate::tofu::{EncryptedState, Outputs, TofuState, encrypted};
use crate::{Error, ErrorKind, Result, State, StateFormat, StateQuery, kusion, text};

/// A state of any format, read in full.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StateDocument {
    /// Kusion's JSON or YAML.
    Kusion(State),
    /// The state of OpenTofu or Terraform.
    Tofu(TofuState),
    /// A state that OpenTofu encrypted.
    Encrypted(EncryptedState),
    /// Pulumi's checkpoint or export.
    #[cfg(feature = "pulumi")]
    Pulumi(Checkpoint),
}

impl StateDocument {
    /// Tells the format and reads the state. A tofu state keeps slices of `bytes`, and copies no
    /// attributes.
    ///
    /// Fails like [`StateHeader::from_bytes`](crate::StateHeader::from_bytes), and if an address
    /// is malformed or occurs twice, or an output does not fit its type.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self> {
        Self::decode(&bytes.into(), Keep::Everything)
    }

    pub(crate) fn decode(bytes: &Bytes, keep: Keep) -> Result<Self> {
        let text = match text::decode(bytes)? {
            std::borrow::Cow::Borrowed(text) => text,
            // Slices need the decoded text to be what is kept.
            std::borrow::Cow::Owned(text) => return Self::from_utf8(&text.into(), keep),
        };
        Self::read(bytes, text, keep)
    }

    fn from_utf8(bytes: &Bytes, keep: Keep) -> Result<Self> {
        Self::read(
            bytes,
            str::from_utf8(bytes).map_err(|error| Error::new(ErrorKind::Syntax, error))?,
            keep,
        )
    }

    fn read(source: &Bytes, text: &str, keep: Keep) -> Result<Self> {
        let mut collector = Collector::new(source, text, keep);
        match skim(text, &mut |entry| collector.take(&entry))? {
            Skim::Version4(top) => {
                TofuState::from_version4(source, text, &top, collector.finish()?).map(Self::Tofu)
            }
            Skim::Legacy(top) => TofuState::from_legacy(text, &top).map(Self::Tofu),
            Skim::Encrypted(top) => EncryptedState::read(source, text, &top).map(Self::Encrypted),
            Skim::KusionJson(top) => kusion::from_json(text, &top).map(Self::Kusion),
            #[cfg(feature = "pulumi")]
            Skim::Pulumi(outline) => Checkpoint::read(source, text, &outline).map(Self::Pulumi),
            Skim::NotJson => kusion::from_yaml(text).map(Self::Kusion),
        }
    }

    /// The kind of document.
    pub fn format(&self) -> StateFormat {
        match self {
            Self::Kusion(_) => StateFormat::Kusion,
            Self::Tofu(_) => StateFormat::Tofu,
            Self::Encrypted(_) => StateFormat::Encrypted,
            #[cfg(feature = "pulumi")]
            Self::Pulumi(_) => StateFormat::Pulumi,
        }
    }

    /// The number that rises with each change. Pulumi has none, and gives 0.
    pub fn serial(&self) -> u64 {
        match self {
            Self::Kusion(state) => state.serial,
            Self::Tofu(state) => state.serial(),
            Self::Encrypted(state) => state.serial(),
            #[cfg(feature = "pulumi")]
            Self::Pulumi(_) => 0,
        }
    }

    /// The name that all revisions of a tofu state share. Kusion's format has none.
    pub fn lineage(&self) -> Option<&str> {
        match self {
            Self::Kusion(_) => None,
            Self::Tofu(state) => state.lineage(),
            Self::Encrypted(state) => state.lineage(),
            #[cfg(feature = "pulumi")]
            Self::Pulumi(_) => None,
        }
    }

    /// The outputs, of which Kusion's format has none. Fails if the state is encrypted, or if an
    /// output holds a secret that Pulumi sealed.
    pub fn outputs(&self) -> Result<&Outputs> {
        #[cfg(feature = "pulumi")]
        if let Self::Pulumi(checkpoint) = self {
            return checkpoint.outputs();
        }
        self.readable_outputs()
    }

    /// The error for needing `what`, which is sealed.
    #[cfg_attr(not(feature = "pulumi"), expect(unused_variables))]
    pub(crate) fn why_sealed(&self, what: impl fmt::Display) -> Error {
        #[cfg(feature = "pulumi")]
        if let Self::Pulumi(checkpoint) = self {
            return checkpoint.why_sealed(what);
        }
        encrypted::refusal()
    }

    /// The outputs, of which some may be sealed.
    pub(crate) fn readable_outputs(&self) -> Result<&Outputs> {
        match self {
            #[cfg(feature = "pulumi")]
            Self::Pulumi(checkpoint) => Ok(checkpoint.readable_outputs()),
            Self::Kusion(_) => Ok(Outputs::none()),
            Self::Tofu(state) => Ok(state.outputs()),
            Self::Encrypted(_) => Err(encrypted::refusal()),
        }
    }

    /// The lines of `tofu state list`, or in file order Kusion's ids or Pulumi's URNs, which may
    /// hold any text.
    ///
    /// Fails if the state is encrypted.
    pub fn resource_names(&self) -> Result<Vec<String>> {
        match self {
            Self::Kusion(state) => Ok(state.resources.iter().map(|each| each.id.clone()).collect()),
            #[cfg(feature = "pulumi")]
            Self::Pulumi(checkpoint) => {
                Ok(crate::entries::by_urn(checkpoint).map(|(it, _)| it.urn().to_string()).collect())
            }
            Self::Tofu(state) => Ok(state.addresses().map(ToString::to_string).collect()),
            Self::Encrypted(_) => Err(encrypted::refusal()),
        }
    }

    /// The document as a [`State`] with the names of `query`, whatever names it had.
    ///
    /// A tofu state gives one `Terraform` resource for each address, with the address as its id,
    /// marked attributes, and the dependencies as tofu records them, without keys. The extensions
    /// are `resourceType`, `mode`, `provider` and, where they apply, `status` and `deposed`.
    ///
    /// Fails if the state is encrypted or Pulumi's, or like
    /// [`Instance::attributes`](crate::tofu::Instance::attributes).
    pub fn to_state(&self, query: &StateQuery) -> Result<State> {
        let named = State::new(query);
        match self {
            Self::Kusion(state) => {
                let State { tenant, project, stack, cluster, .. } = named;
                Ok(State { tenant, project, stack, cluster, ..state.clone() })
            }
            #[cfg(feature = "pulumi")]
            Self::Pulumi(_) => Err(crate::pulumi::refusal()),
            Self::Tofu(state) => {
                let resources = state.by_address().map(|objects| objects[0].to_resource());
                Ok(State {
                    serial: state.serial(),
                    resources: resources.collect::<Result<_>>()?,
                    ..named
                })
            }
            Self::Encrypted(_) => Err(encrypted::refusal()),
        }
    }
}

/// The lines of `tofu state list` for the state in `bytes`, or the ids of a Kusion state.
///
/// This gives the same as [`StateDocument::resource_names`], and keeps less of a large state in
/// memory. Fails if the bytes are no state, or an encrypted one.
pub fn resource_names(bytes: &Bytes) -> Result<Vec<String>> {
    StateDocument::decode(bytes, Keep::Addresses)?.resource_names()
}

impl From<State> for StateDocument {
    fn from(state: State) -> Self {
        Self::Kusion(state)
    }
}

impl From<TofuState> for StateDocument {
    fn from(state: TofuState) -> Self {
        Self::Tofu(state)
    }
}
