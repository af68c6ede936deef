//! What a runner returns.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use infrastate_cty::Value;
use infrastate_storage::Bytes;

use crate::{Change, Outputs, Place, Secrets};

/// The result of an update, a preview or a refresh.
#[derive(Clone, Default)]
pub struct Completion {
    outputs: Option<Outputs>,
    changes: Option<Vec<Change>>,
    has_resource_hooks: bool,
    reads_other_states: bool,
    has_bookkeeping: bool,
    place: Option<Place>,
    saved_plan: Option<Bytes>,
    /// What a preview has open, and hands to the update that follows at once.
    #[cfg_attr(not(any(feature = "pulumi", feature = "tofu")), allow(dead_code))]
    pub(crate) open: Option<Arc<dyn Any + Send + Sync>>,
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

    /// Says where the unit is deployed. The record pins a preview's place before the update starts,
    /// and an update's place when it has ended.
    #[must_use]
    pub fn with_place(mut self, place: Place) -> Self {
        self.place = Some(place);
        self
    }

    /// Gives a preview the bytes from which an update can do exactly what was previewed, also in
    /// another process. They come back in [`Request::plan`](crate::Request::plan).
    #[must_use]
    pub fn with_saved_plan(mut self, saved_plan: impl Into<Bytes>) -> Self {
        self.saved_plan = Some(saved_plan.into());
        self
    }

    /// Says that a preview read other units' states by itself. Such a plan is not saved while a unit
    /// that it depends on has changes.
    #[must_use]
    pub fn with_reads_of_other_states(mut self, reads_other_states: bool) -> Self {
        self.reads_other_states = reads_other_states;
        self
    }

    /// Says that the update must run even if the preview has no changes, to bring the runner's own
    /// records or marks up to date. Such a unit is reported as unchanged.
    #[must_use]
    pub fn with_bookkeeping(mut self, has_bookkeeping: bool) -> Self {
        self.has_bookkeeping = has_bookkeeping;
        self
    }

    /// What [`with_bookkeeping`](Self::with_bookkeeping) set.
    pub fn has_bookkeeping(&self) -> bool {
        self.has_bookkeeping
    }

    /// What [`with_reads_of_other_states`](Self::with_reads_of_other_states) set.
    pub fn reads_other_states(&self) -> bool {
        self.reads_other_states
    }

    /// Where the unit is deployed, if it says.
    pub fn place(&self) -> Option<&Place> {
        self.place.as_ref()
    }

    /// What [`with_saved_plan`](Self::with_saved_plan) set. It may hold secrets.
    pub fn saved_plan(&self) -> Option<&Bytes> {
        self.saved_plan.as_ref()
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

    /// A hash of the changes with their attributes.
    pub(crate) fn digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for change in self.changes().unwrap_or_default() {
            hasher.update(format!("{:?} {:?}\n", change.kind(), change.resource()).as_bytes());
            for attribute in change.attributes() {
                let sides = [attribute.before(), attribute.after()];
                let sides = sides.map(|side| side.map(|value| value.revealed().to_string()));
                hasher.update(format!("{:?} {sides:?}\n", attribute.path()).as_bytes());
            }
        }
        hasher.finalize().to_string()
    }

    pub(crate) fn scrubbed_changes(&self, secrets: &Secrets) -> Option<Vec<Change>> {
        Some(self.changes()?.iter().map(|change| change.scrubbed(secrets)).collect())
    }
}

/// A program may have copied a secret into an output without its mark, so only names are shown.
impl fmt::Debug for Completion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outputs = self.outputs.as_ref().map(Outputs::keys);
        formatter.debug_struct("Completion").field("outputs", &outputs).finish_non_exhaustive()
    }
}
