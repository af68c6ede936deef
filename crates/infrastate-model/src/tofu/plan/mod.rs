//! The JSON that `tofu show -json` prints for a saved plan.

mod change;
mod read;
mod redact;

use std::collections::BTreeMap;
use std::fmt;

pub use change::{Action, Change, ResourceChange};
use serde::{Deserialize, Serialize};

use super::Mode;

/// What a client means to do, and what it found changed behind its back.
///
/// Values carry the plan's sensitive and unknown flags as marks, and unmarked copies of a secret
/// are marked as in [`diff`](crate::diff()). `Debug` shows no values.
///
/// ```
/// # use infrastate_model::tofu::{Action, Plan};
/// let plan = Plan::from_bytes(br#"{"format_version":"1.2","resource_changes":[{
///     "address":"aws_instance.web",
///     "change":{"actions":["delete","create"],"after":{},"after_unknown":{"id":true}}}]}"#)?;
/// assert_eq!(plan.counts().to_string(), "1 to add, 0 to change, 1 to destroy");
///
/// let change = plan.resource_changes()[0].change();
/// assert_eq!(change.action(), Action::DeleteThenCreate);
/// assert!(change.after().get("id").unwrap().is_unknown());
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    format_version: String,
    terraform_version: Option<String>,
    timestamp: Option<String>,
    errored: bool,
    resource_changes: Vec<ResourceChange>,
    resource_drift: Vec<ResourceChange>,
    output_changes: BTreeMap<String, Change>,
}

/// The numbers of a plan's summary line. A replacement counts as one add and one destroy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PlanCounts {
    /// Objects to create.
    pub add: usize,
    /// Objects to update in place.
    pub change: usize,
    /// Objects to destroy.
    pub destroy: usize,
    /// Objects to bring into the state.
    pub import: usize,
    /// Objects to drop from the state and leave standing.
    pub forget: usize,
}

impl Plan {
    /// The version of the client that made the plan.
    pub fn terraform_version(&self) -> Option<&str> {
        self.terraform_version.as_deref()
    }

    /// Whether planning failed partway, so that the plan is incomplete and cannot be applied.
    pub fn is_errored(&self) -> bool {
        self.errored
    }

    /// An entry for every resource instance, those with nothing to do included.
    pub fn resource_changes(&self) -> &[ResourceChange] {
        &self.resource_changes
    }

    /// Each root output with its change.
    pub fn output_changes(&self) -> impl ExactSizeIterator<Item = (&str, &Change)> {
        self.output_changes.iter().map(|(name, change)| (name.as_str(), change))
    }

    /// The objects that changed or vanished outside the client since the last apply.
    ///
    /// The clients list a moved resource as drift too. That is left out here.
    pub fn drift(&self) -> impl Iterator<Item = &ResourceChange> {
        self.resource_drift.iter().filter(|drift| drift.change.action() != Action::NoOp)
    }

    /// Whether an apply would do anything, if only move an address or change an output.
    pub fn has_changes(&self) -> bool {
        let mut lasting =
            self.resource_changes.iter().filter(|each| each.address.mode() != Mode::Ephemeral);
        let acts = |change: &Change| change.action() != Action::NoOp || change.is_import();
        lasting.any(|each| acts(&each.change) || each.previous_address.is_some())
            || self.output_changes.values().any(acts)
    }

    /// The numbers that the client prints in its summary.
    pub fn counts(&self) -> PlanCounts {
        let managed =
            self.resource_changes.iter().filter(|each| each.address.mode() == Mode::Managed);
        let changes = managed.map(ResourceChange::change);
        let count = |action: &str| {
            changes
                .clone()
                .filter(|change| change.actions.iter().any(|each| each == action))
                .count()
        };
        PlanCounts {
            add: count("create"),
            change: count("update"),
            destroy: count("delete"),
            forget: count("forget"),
            import: changes.clone().filter(|change| change.is_import()).count(),
        }
    }
}

/// Tofu's summary line, without its `Plan: ` and its full stop.
impl fmt::Display for PlanCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.import > 0 {
            write!(f, "{} to import, ", self.import)?;
        }
        write!(f, "{} to add, {} to change, {} to destroy", self.add, self.change, self.destroy)?;
        if self.forget > 0 {
            write!(f, ", {} to forget", self.forget)?;
        }
        Ok(())
    }
}
