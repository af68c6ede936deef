//! Resource addresses: their parts, their text and their order.

use std::cmp::Ordering;
use std::fmt::{self, Write};
use std::str::FromStr;
use std::sync::Arc;

use infrastate_cty::text::printable;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::ModuleAddress;
use super::address_parser::Parser;
use crate::{Error, Result};

/// The address of a resource instance, such as `module.db["eu"].aws_instance.main[0]`.
///
/// Addresses print and sort as in `tofu state list`.
///
/// ```
/// # use infrastate_model::tofu::{Address, InstanceKey};
/// let address: Address = r#"module.db["eu.west"].data.aws_ami.base[0]"#.parse()?;
/// assert_eq!(address.module()[0].key(), Some(&InstanceKey::from("eu.west")));
/// assert_eq!((address.resource_type(), address.name()), ("aws_ami", "base"));
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Address {
    /// Shared by all instances of one resource.
    pub(super) resource: Arc<ResourceName>,
    pub(super) key: Option<InstanceKey>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct ResourceName {
    pub(super) module: Arc<[ModuleStep]>,
    pub(super) mode: Mode,
    pub(super) resource_type: String,
    pub(super) name: String,
}

/// One call of a module on the way to a resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleStep {
    pub(super) name: String,
    pub(super) key: Option<InstanceKey>,
}

/// What tells the instances of one block apart. `0` and `"0"` are different keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum InstanceKey {
    /// From `count`.
    Index(i64),
    /// From `for_each`.
    Name(String),
}

/// Whether a configuration owns an object or only looks at it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// An `ephemeral` block.
    Ephemeral,
    /// A `data` block.
    Data,
    /// A `resource` block.
    Managed,
}

impl Mode {
    /// The `mode` that a state or a plan has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ephemeral => "ephemeral",
            Self::Data => "data",
            Self::Managed => "managed",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Address {
    /// The module calls from the root down. It is empty in the root module.
    pub fn module(&self) -> &[ModuleStep] {
        &self.resource.module
    }

    /// The kind of block.
    pub fn mode(&self) -> Mode {
        self.resource.mode
    }

    /// The type, such as `aws_instance`.
    pub fn resource_type(&self) -> &str {
        &self.resource.resource_type
    }

    /// The block's name.
    pub fn name(&self) -> &str {
        &self.resource.name
    }

    /// The key, if the block has `count` or `for_each`.
    pub fn key(&self) -> Option<&InstanceKey> {
        self.key.as_ref()
    }

    /// Another instance of the same resource.
    #[must_use]
    pub fn with_key(self, key: impl Into<InstanceKey>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    fn within_module(&self) -> (Mode, &str, &str, Option<&InstanceKey>) {
        (self.mode(), self.resource_type(), self.name(), self.key())
    }

    /// The module part alone, as a state's `module` field has it.
    pub(super) fn module_text(&self) -> String {
        ModuleAddress(self.resource.module.clone()).to_string()
    }

    /// The address of the resource that this is an instance of.
    #[must_use]
    pub fn without_key(&self) -> Self {
        Self { resource: self.resource.clone(), key: None }
    }

    /// The block that declares the instance: its address with no key at any step. This is the form
    /// in which a state lists dependencies.
    #[must_use]
    pub fn block(&self) -> Self {
        match self.module().iter().any(|step| step.key.is_some()) {
            true => self.in_module(ModuleAddress(self.resource.module.clone()).call().0),
            false => self.clone(),
        }
        .without_key()
    }

    pub(super) fn in_module(&self, module: Arc<[ModuleStep]>) -> Self {
        let (resource_type, name) = (self.resource_type().to_owned(), self.name().to_owned());
        let resource = ResourceName { module, mode: self.mode(), resource_type, name };
        Self { resource: resource.into(), key: self.key.clone() }
    }
}

impl ModuleStep {
    /// The name of the `module` block.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The key, if the block has `count` or `for_each`.
    pub fn key(&self) -> Option<&InstanceKey> {
        self.key.as_ref()
    }
}

impl From<i64> for InstanceKey {
    fn from(index: i64) -> Self {
        Self::Index(index)
    }
}

impl From<&str> for InstanceKey {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<String> for InstanceKey {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}

impl Ord for Address {
    fn cmp(&self, other: &Self) -> Ordering {
        // Shared names are not compared, or a long one would cost its length for each instance.
        if Arc::ptr_eq(&self.resource, &other.resource) {
            return self.key.cmp(&other.key);
        }
        let (ours, theirs) = (self.module(), other.module());
        // The resources of a module usually share it.
        let by_module = match std::ptr::eq(ours, theirs) {
            true => Ordering::Equal,
            false => (ours.len(), ours).cmp(&(theirs.len(), theirs)),
        };
        by_module.then_with(|| self.within_module().cmp(&other.within_module()))
    }
}

impl PartialOrd for Address {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Parser::new(text).address()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in self.module() {
            fmt::Display::fmt(step, f)?;
            f.write_char('.')?;
        }
        if self.mode() != Mode::Managed {
            write!(f, "{}.", self.mode())?;
        }
        f.write_str(&printable(self.resource_type()))?;
        f.write_char('.')?;
        f.write_str(&printable(self.name()))?;
        self.key.iter().try_for_each(|key| key.fmt(f))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for ModuleStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("module.")?;
        f.write_str(&printable(&self.name))?;
        self.key.iter().try_for_each(|key| key.fmt(f))
    }
}

/// `[0]`, or `["name"]` with HCL's escapes.
impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Index(index) => return write!(f, "[{index}]"),
            Self::Name(name) => name,
        };
        f.write_str("[\"")?;
        for (at, character) in name.char_indices() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => write!(f, "{}", character.escape_default())?,
                '$' | '%' if name[at + 1..].starts_with('{') => {
                    write!(f, "{character}{character}")?
                }
                _ if is_printable(character) => f.write_char(character)?,
                '\0'..='\u{ffff}' => write!(f, "\\u{:04x}", u32::from(character))?,
                _ => write!(f, "\\U{:08x}", u32::from(character))?,
            }
        }
        f.write_str("\"]")
    }
}

/// Go's `unicode.IsPrint`: letters, marks, numbers, punctuation, symbols and the ASCII space.
fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    // The standard library has the same table, and applies only that one past a string's start.
    String::from_iter(['a', character]).escape_debug().nth(1) == Some(character)
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
