//! Addresses as people type them: of a module, a resource or an instance.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::address_parser::{Parser, without_spaces};
use super::{Address, ModuleStep};
use crate::{Error, Result};

/// The address of a module instance, such as `module.shop["eu"].module.db`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleAddress(pub(super) Arc<[ModuleStep]>);

impl ModuleAddress {
    /// The module calls from the root down.
    pub fn steps(&self) -> &[ModuleStep] {
        &self.0
    }

    /// The `module` block that declares the instance: its address with no key at any step.
    pub(super) fn call(&self) -> Self {
        Self(self.0.iter().map(|step| ModuleStep { name: step.name.clone(), key: None }).collect())
    }
}

/// What an argument of `tofu state mv`, `rm` or `list` names.
///
/// Parsing follows tofu: spaces are allowed around dots and brackets, and a key is brought to
/// Unicode's form C. An error gives the position of the fault.
///
/// ```
/// # use infrastate_model::tofu::Target;
/// let module: Target = "module.shop".parse()?;
/// assert!(module.covers(&"module.shop[0].aws_vpc.main".parse()?));
/// assert!(!module.covers(&"aws_vpc.main".parse()?));
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// A module with all that is inside it.
    Module(ModuleAddress),
    /// One instance or, if the address has no key, a resource with all of its instances.
    Resource(Address),
}

impl Target {
    /// Whether `tofu state list` prints `address` for this target. The last step of a target may
    /// leave out its key, and then stands for every key.
    pub fn covers(&self, address: &Address) -> bool {
        match self {
            Self::Resource(ours) => {
                ours.resource == address.resource && (ours.key.is_none() || ours.key == address.key)
            }
            Self::Module(module) => covers_module(module.steps(), address.module()),
        }
    }
}

pub(super) fn covers_module(target: &[ModuleStep], module: &[ModuleStep]) -> bool {
    let Some((last, before)) = target.split_last() else { return true };
    let step = module.strip_prefix(before).and_then(<[_]>::first);
    step.is_some_and(|step| step.name == last.name && (last.key.is_none() || last.key == step.key))
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Parser::new(&without_spaces(text.trim())).target()
    }
}

impl From<Address> for Target {
    fn from(address: Address) -> Self {
        Self::Resource(address)
    }
}

impl From<ModuleAddress> for Target {
    fn from(module: ModuleAddress) -> Self {
        Self::Module(module)
    }
}

impl fmt::Display for ModuleAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps = self.0.iter().enumerate();
        steps.try_for_each(|(at, step)| write!(f, "{}{step}", if at == 0 { "" } else { "." }))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(module) => module.fmt(f),
            Self::Resource(address) => address.fmt(f),
        }
    }
}

impl fmt::Debug for ModuleAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
