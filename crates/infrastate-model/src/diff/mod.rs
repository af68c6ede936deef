//! What changed between two states.

mod compare;
mod render;

use std::fmt;

use infrastate_cty::{Path, Value};
use serde::{Deserialize, Serialize};

pub use compare::diff;

/// The differences between two states, by output, resource and attribute.
///
/// Its values carry sensitive marks, which `Display`, `Serialize` and [`to_json`](Self::to_json)
/// all honour. `Display` is safe for a terminal. `Debug` shows no values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StateDiff {
    outputs: Vec<EntryDiff>,
    resources: Vec<EntryDiff>,
}

/// An output or a resource that was added, removed or changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryDiff {
    name: String,
    kind: DiffKind,
    values: Vec<ValueDiff>,
    properties: Vec<ValueDiff>,
}

/// One place whose value differs.
#[derive(Clone, PartialEq, Eq)]
pub struct ValueDiff {
    path: Path,
    before: Option<Value>,
    after: Option<Value>,
}

/// How something differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DiffKind {
    /// Only the new state has it.
    Added,
    /// Only the old state has it.
    Removed,
    /// Both have it.
    Changed,
    /// Both have it, but Pulumi sealed it. Only the key can tell a new value from a new encryption.
    Unknown,
}

impl DiffKind {
    fn of<T>(before: Option<T>, after: Option<T>) -> Self {
        match (before, after) {
            (None, _) => Self::Added,
            (_, None) => Self::Removed,
            _ => Self::Changed,
        }
    }
}

impl StateDiff {
    /// Whether the states have the same outputs and resources. Serial and lineage do not count.
    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty() && self.resources.is_empty()
    }

    /// The outputs that differ, in order of name.
    pub fn outputs(&self) -> &[EntryDiff] {
        &self.outputs
    }

    /// The resources that differ: tofu's in the order of `state list`, Kusion's in order of id,
    /// and Pulumi's in order of URN.
    pub fn resources(&self) -> &[EntryDiff] {
        &self.resources
    }

    /// The same diff with no marks, so that it **shows secrets in clear**.
    #[must_use]
    pub fn revealed(mut self) -> Self {
        let entries = self.outputs.iter_mut().chain(&mut self.resources);
        for change in entries.flat_map(|entry| entry.values.iter_mut().chain(&mut entry.properties))
        {
            change.before = change.before.as_ref().map(Value::revealed);
            change.after = change.after.as_ref().map(Value::revealed);
        }
        self
    }
}

impl EntryDiff {
    /// The output's name, the address or the id. A deposed object has ` (deposed KEY)` after it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it was added, removed or changed.
    pub fn kind(&self) -> DiffKind {
        self.kind
    }

    /// The attributes, or the parts of an output, that differ.
    ///
    /// For an added or removed resource, these are its attributes that are not null.
    pub fn values(&self) -> &[ValueDiff] {
        &self.values
    }

    /// What else differs in something that both states have.
    ///
    /// For tofu that is `tainted`, `provider`, `dependencies` and `schema_version`; for Kusion
    /// `type`, `dependsOn` and `extensions`; for Pulumi `tainted`, `provider`, `dependencies`,
    /// `parent`, `protect` and `external`; for an output `sensitive` and `type`.
    pub fn properties(&self) -> &[ValueDiff] {
        &self.properties
    }
}

impl ValueDiff {
    /// The place. It never leads into a sensitive value, whose keys may be secret.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the value was added, removed or changed.
    pub fn kind(&self) -> DiffKind {
        let is_sealed = |side: &Value| side.is_sensitive() && side.contains_unknown();
        match (self.before(), self.after()) {
            (Some(before), Some(after)) if is_sealed(before) || is_sealed(after) => {
                DiffKind::Unknown
            }
            (before, after) => DiffKind::of(before, after),
        }
    }

    /// The old value, with marks.
    pub fn before(&self) -> Option<&Value> {
        self.before.as_ref()
    }

    /// The new value, with marks.
    pub fn after(&self) -> Option<&Value> {
        self.after.as_ref()
    }

    /// Whether any part of either value is hidden.
    pub fn is_sensitive(&self) -> bool {
        self.before.iter().chain(&self.after).any(Value::contains_sensitive)
    }
}

impl fmt::Debug for ValueDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ValueDiff")
            .field("path", &self.path)
            .field("kind", &self.kind())
            .finish_non_exhaustive()
    }
}
