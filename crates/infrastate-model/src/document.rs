//! A state of any format.

use bytes::Bytes;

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
            Skim::NotJson => kusion::from_yaml(text).map(Self::Kusion),
        }
    }

    /// The kind of document.
    pub fn format(&self) -> StateFormat {
        match self {
            Self::Kusion(_) => StateFormat::Kusion,
            Self::Tofu(_) => StateFormat::Tofu,
            Self::Encrypted(_) => StateFormat::Encrypted,
        }
    }

    /// The number that rises with each change.
    pub fn serial(&self) -> u64 {
        match self {
            Self::Kusion(state) => state.serial,
            Self::Tofu(state) => state.serial(),
            Self::Encrypted(state) => state.serial(),
        }
    }

    /// The name that all revisions of a tofu state share. Kusion's format has none.
    pub fn lineage(&self) -> Option<&str> {
        match self {
            Self::Kusion(_) => None,
            Self::Tofu(state) => state.lineage(),
            Self::Encrypted(state) => state.lineage(),
        }
    }

    /// The outputs, of which Kusion's format has none. Fails if the state is encrypted.
    pub fn outputs(&self) -> Result<&Outputs> {
        match self {
            Self::Kusion(_) => Ok(Outputs::none()),
            Self::Tofu(state) => Ok(state.outputs()),
            Self::Encrypted(_) => Err(encrypted::refusal()),
        }
    }

    /// The lines of `tofu state list`, or Kusion's ids in file order, which may hold any text.
    ///
    /// Fails if the state is encrypted.
    pub fn resource_names(&self) -> Result<Vec<String>> {
        match self {
            Self::Kusion(state) => Ok(state.resources.iter().map(|each| each.id.clone()).collect()),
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
    /// Fails if the state is encrypted, or like [`Instance::attributes`](crate::tofu::Instance::attributes).
    pub fn to_state(&self, query: &StateQuery) -> Result<State> {
        let named = State::new(query);
        match self {
            Self::Kusion(state) => {
                let State { tenant, project, stack, cluster, .. } = named;
                Ok(State { tenant, project, stack, cluster, ..state.clone() })
            }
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
