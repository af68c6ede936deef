//! What a runner returns.

use std::fmt;

use infrastate_cty::Value;
use infrastate_cty::internal::printable;

use crate::{Outputs, Secrets};

/// The result of an update, a preview or a refresh.
#[derive(Clone, Default)]
pub struct Completion {
    outputs: Option<Outputs>,
    changes: Option<Vec<Change>>,
    has_resource_hooks: bool,
}

impl Completion {
    /// One that says nothing about outputs or changes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a raw output. Mark a secret one, or its secret parts, with [`Value::sensitive`].
    #[must_use]
    pub fn with_output(self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.with_outputs([(name.into(), value.into())])
    }

    /// Adds raw outputs. Those that the unit does not declare are not kept.
    #[must_use]
    pub fn with_outputs(mut self, outputs: impl IntoIterator<Item = (String, Value)>) -> Self {
        self.outputs.get_or_insert_default().extend(outputs);
        self
    }

    /// Adds changes. An empty list says that there are none.
    #[must_use]
    pub fn with_changes(mut self, changes: impl IntoIterator<Item = Change>) -> Self {
        self.changes.get_or_insert_default().extend(changes);
        self
    }

    /// Says that destroying the unit must run its program. It comes back in
    /// [`RunOptions::has_resource_hooks`](crate::RunOptions::has_resource_hooks).
    #[must_use]
    pub fn with_resource_hooks(mut self, has_resource_hooks: bool) -> Self {
        self.has_resource_hooks = has_resource_hooks;
        self
    }

    /// The raw outputs, if it has any.
    pub fn outputs(&self) -> Option<&Outputs> {
        self.outputs.as_ref()
    }

    /// The changes, if it says.
    pub fn changes(&self) -> Option<&[Change]> {
        self.changes.as_deref()
    }

    /// Whether destroying the unit must run its program.
    pub fn has_resource_hooks(&self) -> bool {
        self.has_resource_hooks
    }

    /// A resource's address can hold a secret, as the key of an instance.
    pub(crate) fn scrubbed_changes(&self, secrets: &Secrets) -> Option<Vec<Change>> {
        let scrubbed = |change: &Change| Change::new(change.kind, secrets.scrub(&change.resource));
        Some(self.changes()?.iter().map(scrubbed).collect())
    }
}

/// A program may have copied a secret into an output without its mark, so only names are shown.
impl fmt::Debug for Completion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outputs = self.outputs.as_ref().map(Outputs::keys);
        formatter.debug_struct("Completion").field("outputs", &outputs).finish_non_exhaustive()
    }
}

/// A change to one resource.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Change {
    kind: ChangeKind,
    resource: String,
}

impl Change {
    /// A change to the resource that its runner calls `resource`.
    pub fn new(kind: ChangeKind, resource: impl Into<String>) -> Self {
        Self { kind, resource: resource.into() }
    }

    /// What happens to the resource.
    pub fn kind(&self) -> ChangeKind {
        self.kind
    }

    /// The resource's name or address.
    pub fn resource(&self) -> &str {
        &self.resource
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, printable(&self.resource))
    }
}

/// What happens to a resource.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is made.
    Create,
    /// It is changed in place.
    Update,
    /// It is deleted and made again, in either order.
    Replace,
    /// It is deleted.
    Delete,
    /// It exists, and enters the state.
    Import,
    /// It leaves the state, and still exists.
    Forget,
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Import => "import",
            Self::Forget => "forget",
        })
    }
}
