//! What an operation did.

use std::collections::BTreeMap;
use std::fmt;

use infrastate_cty::text::printable;

use crate::{Change, ChangeKind, Error, ErrorKind, Outputs, ProjectPlan, Result};

/// What an operation, or a runner within it, does.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Says what an update would do.
    Preview,
    /// Deploys.
    Update,
    /// Reads what is deployed back into the state.
    Refresh,
    /// Deletes what is deployed.
    Destroy,
    /// Runs a command of the caller's choice in one unit.
    Exec,
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Preview => "preview",
            Self::Update => "update",
            Self::Refresh => "refresh",
            Self::Destroy => "destroy",
            Self::Exec => "exec",
        })
    }
}

/// Why a unit runs: the first of these that holds.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Reason {
    /// It has never run.
    New,
    /// Its last run failed, was interrupted or crashed.
    Unfinished,
    /// Its runner's settings or source changed.
    Source,
    /// The value of an input changed.
    Inputs,
    /// An argument changed.
    Arguments,
    /// It declares other outputs.
    Outputs,
    /// A refresh found that its resources had changed.
    Drift,
    /// Its state was written since.
    State,
    /// A secret from the environment changed.
    Secrets,
    /// The options ask for it.
    Forced,
    /// Only its plan shows a change, as after drift or a data source's new result.
    Plan,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::New => "new",
            Self::Unfinished => "its last run did not succeed",
            Self::Source => "its source changed",
            Self::Inputs => "its inputs changed",
            Self::Arguments => "its arguments changed",
            Self::Outputs => "its declared outputs changed",
            Self::Drift => "it has drifted",
            Self::State => "its state changed",
            Self::Secrets => "a secret changed",
            Self::Forced => "forced",
            Self::Plan => "its plan has changes",
        })
    }
}

/// What became of one unit. `changes` is `None` where the runner does not say.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum Outcome {
    /// There was nothing to do.
    Unchanged,
    /// An update would run it for `reason`, and make `changes`.
    #[non_exhaustive]
    Planned { reason: Reason, changes: Option<Vec<Change>> },
    /// It cannot be previewed until the `unknown` inputs have values.
    #[non_exhaustive]
    Deferred { unknown: Vec<String> },
    /// It ran for `reason`, and made `changes`.
    #[non_exhaustive]
    Updated { reason: Reason, changes: Option<Vec<Change>> },
    /// It would have deleted or replaced something, and had no consent. Nothing was changed.
    #[non_exhaustive]
    Refused { changes: Option<Vec<Change>> },
    /// A command ran in it, and ended with this exit `code`.
    #[non_exhaustive]
    Exited { code: i32 },
    /// It was refreshed, and these `changes` had been made behind its back.
    #[non_exhaustive]
    Refreshed { changes: Option<Vec<Change>> },
    /// Its resources and its state are gone.
    Destroyed,
    /// Its state was deleted as was asked, but its resources were not destroyed, for this reason.
    Abandoned(Error),
    /// It is not deployed, so there was nothing to refresh or destroy.
    Absent,
    /// It failed.
    Failed(Error),
    /// It did not run, because it waits for the unit `by`.
    #[non_exhaustive]
    Blocked { by: String },
    /// The operation was cancelled before it was done.
    Cancelled,
}

impl Outcome {
    /// Whether it is neither failed, refused, blocked nor cancelled.
    pub fn is_success(&self) -> bool {
        !matches!(
            self,
            Self::Failed(_) | Self::Refused { .. } | Self::Blocked { .. } | Self::Cancelled
        )
    }

    /// The variant's name in lower case, such as `unchanged`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Planned { .. } => "planned",
            Self::Deferred { .. } => "deferred",
            Self::Updated { .. } => "updated",
            Self::Refused { .. } => "refused",
            Self::Exited { .. } => "exited",
            Self::Refreshed { .. } => "refreshed",
            Self::Destroyed => "destroyed",
            Self::Abandoned(_) => "abandoned",
            Self::Absent => "absent",
            Self::Failed(_) => "failed",
            Self::Blocked { .. } => "blocked",
            Self::Cancelled => "cancelled",
        }
    }

    /// The changes that were planned, made or found, if the runner said.
    pub fn changes(&self) -> Option<&[Change]> {
        match self {
            Self::Planned { changes, .. }
            | Self::Updated { changes, .. }
            | Self::Refused { changes }
            | Self::Refreshed { changes } => changes.as_deref(),
            _ => None,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())?;
        match self {
            Self::Planned { reason, .. } | Self::Updated { reason, .. } => {
                write!(formatter, " ({reason})")?;
            }
            Self::Deferred { unknown } => {
                write!(formatter, " (unknown: {})", printable(&unknown.join(", ")))?;
            }
            Self::Refused { .. } => formatter.write_str(" (no consent)")?,
            Self::Exited { code } => write!(formatter, " with {code}")?,
            Self::Blocked { by } => write!(formatter, " by {}", printable(by))?,
            Self::Failed(error) | Self::Abandoned(error) => write!(formatter, ": {error}")?,
            _ => {}
        }
        let Some(changes) = self.changes() else { return Ok(()) };
        let mut counts = BTreeMap::<ChangeKind, usize>::new();
        changes.iter().for_each(|change| *counts.entry(change.kind()).or_default() += 1);
        let counts: Vec<_> = counts.iter().map(|(kind, count)| format!("{kind} {count}")).collect();
        match (self, counts.is_empty()) {
            (Self::Refreshed { .. }, true) => formatter.write_str(": no drift"),
            (Self::Refreshed { .. }, false) => write!(formatter, ": drift: {}", counts.join(", ")),
            (_, true) => formatter.write_str(": no changes"),
            (_, false) => write!(formatter, ": {}", counts.join(", ")),
        }
    }
}

/// What an operation did to each unit. It prints as a line for each.
#[derive(Clone)]
#[must_use = "a unit may have failed; `check()?` turns that into an error"]
pub struct Report {
    pub(crate) operation_id: String,
    pub(crate) outcomes: Vec<(String, Outcome)>,
    pub(crate) outputs: BTreeMap<String, Outputs>,
    pub(crate) removed: Vec<String>,
    pub(crate) plan: Option<ProjectPlan>,
}

impl Report {
    /// The operation's ID.
    pub fn operation_id(&self) -> &str {
        &self.operation_id
    }

    /// Each selected unit, after those that it had to wait for.
    pub fn outcomes(&self) -> impl ExactSizeIterator<Item = (&str, &Outcome)> {
        self.outcomes.iter().map(|(unit, outcome)| (unit.as_str(), outcome))
    }

    /// What became of `unit`, if it was selected.
    pub fn outcome(&self, unit: &str) -> Option<&Outcome> {
        self.outcomes().find(|(name, _)| *name == unit).map(|(_, outcome)| outcome)
    }

    /// The declared outputs of `unit`, with their marks. In a preview, parts may be unknown.
    pub fn outputs(&self, unit: &str) -> Option<&Outputs> {
        self.outputs.get(unit)
    }

    /// The units that have left the project and are still deployed.
    pub fn removed(&self) -> &[String] {
        &self.removed
    }

    /// The plans of a preview that [was to keep them](crate::OperationOptions::with_saving), unless a
    /// unit failed.
    pub fn plan(&self) -> Option<&ProjectPlan> {
        self.plan.as_ref()
    }

    /// Whether no unit failed, was refused, was blocked or was cancelled.
    pub fn is_success(&self) -> bool {
        self.outcomes().all(|(_, outcome)| outcome.is_success())
    }

    /// Fails unless it is a [success](Self::is_success).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Cancelled`] or [`ErrorKind::Failed`], with a line for each unit at fault.
    pub fn check(&self) -> Result<()> {
        let faults = self.outcomes().filter(|(_, outcome)| !outcome.is_success());
        let lines: Vec<_> = faults.map(|(unit, outcome)| format!("{unit}: {outcome}")).collect();
        match (lines.is_empty(), self.was_cancelled()) {
            (true, _) => Ok(()),
            (false, true) => Err(Error::new(ErrorKind::Cancelled, lines.join("\n"))),
            (false, false) => Err(Error::failed(lines.join("\n"))),
        }
    }

    /// [`check`](Self::check), for a caller that goes on to use the report.
    pub fn into_result(self) -> Result<Self> {
        self.check().map(|()| self)
    }

    pub(crate) fn was_cancelled(&self) -> bool {
        self.outcomes().any(|(_, outcome)| matches!(outcome, Outcome::Cancelled))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (unit, outcome) in self.outcomes() {
            writeln!(formatter, "{}: {outcome}", printable(unit))?;
        }
        self.removed.iter().try_for_each(|unit| {
            writeln!(formatter, "{}: removed from the project, and still deployed", printable(unit))
        })
    }
}

/// A program may have copied a secret into an output without its mark, so outputs are not shown.
impl fmt::Debug for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut report = formatter.debug_struct("Report");
        report.field("operation_id", &self.operation_id).field("outcomes", &self.outcomes);
        report.field("removed", &self.removed).finish_non_exhaustive()
    }
}
