//! A whole state of OpenTofu or Terraform.

use std::fmt;
use std::ops::Range;

use bytes::Bytes;
use infrastate_cty::Value;

use super::{Address, Instance, Mode, Output, Outputs, legacy, version4};
use crate::json::{self, Fields, Layout, Members};
use crate::{Error, ErrorKind, Result, StateDocument, StateHeader};

/// A state of OpenTofu or Terraform: version 4, which can be edited and written, or one of the
/// older versions, which can only be read.
///
/// Attributes stay slices of the input until they are asked for, and whatever is not edited is
/// written back as it was read, unknown fields and long numbers included.
///
/// ```
/// # use infrastate_model::tofu::{Instance, TofuState};
/// let provider = r#"provider["terraform.io/builtin/terraform"]"#;
/// let mut state = TofuState::new();
/// state.set_output("region", "eu-west-1")?;
/// state.insert(
///     Instance::new("terraform_data.marker".parse()?, provider).with_attribute("id", "m-1")?,
/// )?;
/// state.bump_serial()?;
///
/// let read = TofuState::from_bytes(state.to_json()?)?;
/// assert_eq!(read.serial(), 1);
/// assert_eq!(read.addresses().next().unwrap().to_string(), "terraform_data.marker");
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone)]
pub struct TofuState {
    version: u64,
    terraform_version: Option<String>,
    pub(super) serial: u64,
    lineage: Option<String>,
    pub(super) outputs: Outputs,
    /// Sorted by address, with the current object before the deposed ones.
    pub(super) instances: Vec<Instance>,
    /// `check_results`, and top-level members that this release does not know.
    pub(super) other: Fields,
    layout: Layout,
}

impl TofuState {
    /// An empty state at serial 0, with a fresh lineage.
    #[expect(clippy::new_without_default, reason = "no two of them are equal")]
    pub fn new() -> Self {
        Self {
            version: 4,
            terraform_version: None,
            serial: 0,
            lineage: Some(uuid::Uuid::new_v4().to_string()),
            outputs: Outputs::default(),
            instances: Vec::new(),
            other: Fields::default(),
            layout: Layout::Compact,
        }
    }

    /// Sets the lineage. Storages refuse to replace a state by one of another lineage.
    #[must_use]
    pub fn with_lineage(self, lineage: impl Into<String>) -> Self {
        Self { lineage: Some(lineage.into()).filter(|lineage| !lineage.is_empty()), ..self }
    }

    /// Reads a state without copying its attributes.
    ///
    /// Fails like [`StateDocument::from_bytes`], and if the state is encrypted or Kusion's.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self> {
        match StateDocument::from_bytes(bytes)? {
            StateDocument::Tofu(state) => Ok(state),
            StateDocument::Encrypted(_) => Err(super::encrypted::refusal()),
            #[cfg(feature = "pulumi")]
            StateDocument::Pulumi(_) => {
                Err(Error::new(ErrorKind::Foreign, "this state is Pulumi's, not tofu's"))
            }
            StateDocument::Kusion(_) => {
                Err(Error::new(ErrorKind::Foreign, "this state is Kusion's, not tofu's"))
            }
        }
    }

    pub(crate) fn from_version4(
        source: &Bytes,
        text: &str,
        top: &Members<'_>,
        instances: Vec<Instance>,
    ) -> Result<Self> {
        let state = Self::assemble(text, top, Outputs::from_version4(text, top)?, instances)?;
        let is_indented = text.trim_start().starts_with("{\n") || text.starts_with("{\r");
        Ok(Self {
            other: Fields::share(source, top, &version4::KNOWN),
            layout: if is_indented { Layout::Indented } else { Layout::Compact },
            ..state
        })
    }

    pub(crate) fn from_legacy(text: &str, top: &Members<'_>) -> Result<Self> {
        let modules = legacy::Modules::read(text, top)?;
        let state = Self::assemble(text, top, modules.outputs(text)?, modules.instances(text)?)?;
        Ok(Self { version: modules.version, ..state })
    }

    fn assemble(
        text: &str,
        top: &Members<'_>,
        outputs: Outputs,
        mut instances: Vec<Instance>,
    ) -> Result<Self> {
        instances.sort_by(Instance::order);
        if let Some([_, repeated]) = instances.array_windows().find(|[a, b]| a.order(b).is_eq()) {
            return Err(Error::invalid(format_args!("{} occurs twice", repeated.label())));
        }
        let StateHeader { serial, lineage, .. } = StateHeader::of_tofu(text, top)?;
        Ok(Self {
            version: 4,
            terraform_version: top.read(text, "terraform_version")?,
            serial,
            lineage,
            outputs,
            instances,
            other: Fields::default(),
            layout: Layout::Compact,
        })
    }

    /// The version of the format, from 1 to 4.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The version of the client that wrote the state. It does not tell which client that was.
    pub fn terraform_version(&self) -> Option<&str> {
        self.terraform_version.as_deref()
    }

    /// The number that rises with each change.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// The name that all revisions of this state share.
    pub fn lineage(&self) -> Option<&str> {
        self.lineage.as_deref()
    }

    /// The outputs of the root module.
    pub fn outputs(&self) -> &Outputs {
        &self.outputs
    }

    /// The lines of `tofu state list`: each address once, in its order.
    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.by_address().map(|objects| &objects[0].address)
    }

    pub(crate) fn by_address(&self) -> impl Iterator<Item = &[Instance]> {
        self.instances.chunk_by(|a, b| a.address == b.address)
    }

    /// Every object in address order. The deposed ones of an address follow its current one.
    pub fn instances(&self) -> &[Instance] {
        &self.instances
    }

    /// The current object at an address.
    pub fn instance(&self, address: &Address) -> Option<&Instance> {
        self.instances[self.range(address)].first().filter(|first| first.deposed.is_none())
    }

    fn range(&self, address: &Address) -> Range<usize> {
        let start = self.instances.partition_point(|instance| instance.address < *address);
        start..self.instances.partition_point(|instance| instance.address <= *address)
    }

    /// Sets the serial.
    pub fn set_serial(&mut self, serial: u64) {
        self.serial = serial;
    }

    /// Adds 1 to the serial, which a storage expects of a changed state. Fails at `u64::MAX`.
    pub fn bump_serial(&mut self) -> Result<()> {
        let next = self.serial.checked_add(1);
        self.serial = next.ok_or_else(|| Error::invalid("the serial cannot rise any further"))?;
        Ok(())
    }

    /// Adds or replaces an output. A sensitive mark anywhere in `value` makes all of it sensitive.
    ///
    /// Fails if any part of the value is unknown.
    pub fn set_output(&mut self, name: impl Into<String>, value: impl Into<Value>) -> Result<()> {
        self.outputs.set(name.into(), value.into())
    }

    /// Removes an output, and returns it if it was there.
    pub fn remove_output(&mut self, name: &str) -> Option<Output> {
        self.outputs.0.remove(name)
    }

    /// Adds an object, or replaces and returns the one with the same address and deposed key.
    ///
    /// Fails if the address is an ephemeral one, which no state may hold, or if other instances of
    /// the resource have another provider.
    pub fn insert(&mut self, mut instance: Instance) -> Result<Option<Instance>> {
        if instance.address.mode() == Mode::Ephemeral {
            return Err(
                Error::invalid("a state holds no ephemeral resources").about(instance.label())
            );
        }
        let place = self.instances.binary_search_by(|other| other.order(&instance));
        let (before, after) = match place {
            Ok(at) => (at.checked_sub(1), at + 1),
            Err(at) => (at.checked_sub(1), at),
        };
        let mut neighbours =
            before.into_iter().chain([after]).filter_map(|at| self.instances.get(at));
        if let Some(sibling) =
            neighbours.find(|other| other.address.resource == instance.address.resource)
        {
            instance.join(sibling)?;
        }
        Ok(match place {
            Ok(at) => Some(std::mem::replace(&mut self.instances[at], instance)),
            Err(at) => {
                self.instances.insert(at, instance);
                None
            }
        })
    }

    /// Removes and returns the objects at exactly this address, deposed ones included.
    pub fn remove(&mut self, address: &Address) -> Vec<Instance> {
        self.instances.drain(self.range(address)).collect()
    }

    /// Keeps only the objects that `keep` accepts: the way to remove a whole resource or module.
    pub fn retain(&mut self, keep: impl FnMut(&Instance) -> bool) {
        self.instances.retain(keep);
    }

    /// The state file: on one line like tofu's, or indented if it was read so.
    ///
    /// Fails for versions 1 to 3, which only a client can upgrade.
    pub fn to_json(&self) -> Result<String> {
        if self.version != 4 {
            let message = format!(
                "state version {} is read-only: let tofu or Terraform upgrade it first",
                self.version
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(json::lay_out(&version4::write(self), self.layout))
    }
}

impl fmt::Debug for TofuState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TofuState")
            .field("version", &self.version)
            .field("serial", &self.serial)
            .field("lineage", &self.lineage)
            .field("outputs", &self.outputs.0.len())
            .field("instances", &self.instances.len())
            .finish_non_exhaustive()
    }
}
