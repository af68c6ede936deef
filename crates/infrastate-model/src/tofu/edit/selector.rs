//! Finding what an address or a pattern stands for.

use std::collections::BTreeSet;
use std::fmt;

use infrastate_cty::text::nearest;

use super::Glob;
use super::index::Index;
use super::object::has_id;
use crate::tofu::address_target::covers_module;
use crate::tofu::{Address, ModuleAddress, Target, TofuState};
use crate::{Error, ErrorKind, Result};

/// An address or a pattern, which selects the instances that a step works on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selector {
    /// What the address [covers](Target::covers).
    Target(Target),
    /// What the pattern matches.
    Glob(Glob),
}

impl Selector {
    /// Reads `text` as a pattern if `is_glob`, and otherwise as an address.
    pub fn parse(text: &str, is_glob: bool) -> Result<Self> {
        if is_glob { text.parse().map(Self::Glob) } else { text.parse().map(Self::Target) }
    }

    /// Whether it selects the instance at `address`.
    pub fn covers(&self, address: &Address) -> bool {
        match self {
            Self::Target(target) => target.covers(address),
            Self::Glob(glob) => matched(glob, address).is_some(),
        }
    }

    /// The instances that it selects, in the order of `tofu state list`.
    pub(super) fn select(&self, index: &Index) -> Vec<Address> {
        let mut found: Vec<Address> = match self {
            Self::Target(Target::Resource(address)) if address.key.is_some() => {
                index.objects(address).first().map(|_| address.clone()).into_iter().collect()
            }
            Self::Target(Target::Resource(address)) => {
                index.resource(address).into_iter().flat_map(|it| it.addresses()).collect()
            }
            Self::Target(Target::Module(target)) => (index.called(target.steps()))
                .filter(|(module, _)| covers_module(target.steps(), module.steps()))
                .flat_map(|(_, resources)| resources.values().flat_map(|it| it.addresses()))
                .collect(),
            Self::Glob(_) => index.addresses().filter(|address| self.covers(address)).collect(),
        };
        found.sort();
        found
    }

    /// The error for selecting none of `existing`, with the nearest address among them.
    pub(crate) fn not_found(&self, existing: impl Iterator<Item = Address>) -> Error {
        let wanted = self.to_string();
        let mut names = BTreeSet::new();
        for address in existing {
            match self {
                Self::Target(Target::Module(_)) => {
                    names.extend(modules(&address).map(|module| module.to_string()));
                }
                _ => names.extend([address.without_key().to_string(), address.to_string()]),
            }
        }
        let what = match self {
            Self::Target(Target::Module(_)) => format!("there is no module {wanted:.300}"),
            Self::Target(_) => format!("there is no {wanted:.300}"),
            Self::Glob(_) => format!("the pattern {wanted:.300} matches nothing"),
        };
        // The resource of a missing instance is close to it in spelling, but no help.
        let is_help = |name: &&str| {
            wanted.strip_prefix(*name).is_none_or(|rest| rest.starts_with(|c| c != '['))
        };
        let candidates = || names.iter().map(String::as_str).filter(|name| **name != wanted);
        let with_key = format!("{wanted}[");
        let closest = candidates()
            .find(|name| name.starts_with(&with_key))
            .or_else(|| nearest(&wanted, candidates().filter(is_help)))
            .or_else(|| nearest(&wanted, candidates()));
        let hint = closest.map(|name| format!("; the nearest address is {name}"));
        Error::new(ErrorKind::NotFound, what + &hint.unwrap_or_default())
    }
}

/// The modules around `address`, from the outside in.
fn modules(address: &Address) -> impl Iterator<Item = ModuleAddress> {
    (1..=address.module().len()).map(|depth| ModuleAddress(address.module()[..depth].into()))
}

/// The widest part of `address` that `glob` matches: a module, the resource or the instance.
pub(super) fn matched(glob: &Glob, address: &Address) -> Option<Target> {
    let text = address.to_string();
    if !text.starts_with(glob.prefix()) {
        return None;
    }
    let modules = modules(address).filter(|_| glob.prefix().starts_with("module."));
    let mut parts = (modules.map(Target::Module))
        .chain([address.without_key(), address.clone()].map(Target::Resource));
    parts.find(|part| glob.captures(&part.to_string()).is_some())
}

/// The addresses that `tofu state list` prints: what each of `selectors` selects in turn, or all
/// if there is none. With `id`, only those whose current object has that `id` attribute.
///
/// Fails with [`ErrorKind::NotFound`] if a selector selects nothing.
pub fn list(state: &TofuState, selectors: &[Selector], id: Option<&str>) -> Result<Vec<Address>> {
    let mut found: Vec<Address> = Vec::new();
    if selectors.is_empty() {
        found.extend(state.addresses().cloned());
    }
    for selector in selectors {
        let before = found.len();
        found.extend(state.addresses().filter(|address| selector.covers(address)).cloned());
        if found.len() == before {
            return Err(selector.not_found(state.addresses().cloned()));
        }
    }
    if let Some(id) = id {
        found.retain(|address| {
            state.instance(address).is_some_and(|current| has_id(current.attributes_json(), id))
        });
    }
    Ok(found)
}

impl From<Target> for Selector {
    fn from(target: Target) -> Self {
        Self::Target(target)
    }
}

impl From<Address> for Selector {
    fn from(address: Address) -> Self {
        Self::Target(address.into())
    }
}

impl From<Glob> for Selector {
    fn from(glob: Glob) -> Self {
        Self::Glob(glob)
    }
}

impl std::str::FromStr for Selector {
    type Err = Error;

    /// Reads an address. A pattern must be asked for, since a key may hold a `*`.
    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, false)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Target(target) => target.fmt(f),
            Self::Glob(glob) => glob.fmt(f),
        }
    }
}
