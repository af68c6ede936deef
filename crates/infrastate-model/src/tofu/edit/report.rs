//! What an edit did. It names addresses, and holds no value from a state.

use serde::Serialize;

use crate::tofu::Address;

/// What an edit did or, in a dry run, would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    pub(super) progress: Progress,
    pub(super) changes: Vec<Change>,
    pub(super) missing: Vec<String>,
    pub(super) warnings: Vec<String>,
    pub(super) crossings: Vec<Crossing>,
}

impl Report {
    /// How far an earlier run had got.
    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// One entry for each instance that a step changed, in the order of the steps.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The addresses that selected nothing, where that is no error.
    pub fn missing(&self) -> &[String] {
        &self.missing
    }

    /// A sentence on each other step that found nothing to change, such as a misspelt provider.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The dependencies whose two ends are now in different states.
    pub fn crossings(&self) -> &[Crossing] {
        &self.crossings
    }
}

/// How much of a migration the states showed before this run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Progress {
    /// None of it.
    #[default]
    NotStarted,
    /// Some states had been written. This run writes the rest.
    Interrupted,
    /// All of it, so this run changes nothing.
    AlreadyApplied,
}

/// What happened to one instance, with its deposed objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    #[serde(rename = "action")]
    pub(super) kind: ChangeKind,
    pub(super) state: String,
    pub(super) address: Address,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) to_state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) to: Option<Address>,
}

impl Change {
    pub(super) fn new(kind: ChangeKind, state: &str, address: Address) -> Self {
        Self { kind, state: state.to_owned(), address, to_state: None, to: None }
    }

    /// What was done.
    pub fn kind(&self) -> ChangeKind {
        self.kind
    }

    /// The name of the state that held the instance.
    pub fn state(&self) -> &str {
        &self.state
    }

    /// The address that the instance had.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The name of the other state that it moved to.
    pub fn to_state(&self) -> Option<&str> {
        self.to_state.as_deref()
    }

    /// The address that it moved to.
    pub fn to(&self) -> Option<&Address> {
        self.to.as_ref()
    }
}

/// The things that can happen to an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It has another address, or is in another state.
    Move,
    /// The state has forgotten it.
    Remove,
    /// It has another provider.
    ReplaceProvider,
    /// The next apply will replace it.
    Taint,
    /// It is no longer tainted.
    Untaint,
}

/// A resource that depends on one in another state. Tofu no longer orders the two.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Crossing {
    pub(super) state: String,
    pub(super) resource: Address,
    pub(super) dependency_state: String,
    pub(super) dependency: Address,
}

impl Crossing {
    /// The name of the state that holds the resource.
    pub fn state(&self) -> &str {
        &self.state
    }

    /// The [block](Address::block) that has the dependency.
    pub fn resource(&self) -> &Address {
        &self.resource
    }

    /// The name of the state that holds what it depends on.
    pub fn dependency_state(&self) -> &str {
        &self.dependency_state
    }

    /// The block that it depends on, under its address in that state.
    pub fn dependency(&self) -> &Address {
        &self.dependency
    }
}
