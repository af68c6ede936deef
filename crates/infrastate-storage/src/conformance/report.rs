//! What a run found.

use std::fmt;

use crate::Capability;

/// The outcome of every case that a run selected. It prints as one line for each.
#[derive(Clone, Debug)]
#[must_use = "a run does not panic when a case fails; call `assert_passed`"]
pub struct Report {
    pub(super) scratch: String,
    pub(super) cases: Vec<CaseReport>,
}

/// One case and its outcome.
#[derive(Clone, Debug)]
pub struct CaseReport {
    pub(super) name: &'static str,
    pub(super) outcome: Outcome,
}

/// How a case ended.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// The backend did what its trait promises.
    Passed,
    /// It did not, and this says how.
    Failed(String),
    /// The case did not run.
    Skipped(SkipReason),
}

/// Why a case did not run.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum SkipReason {
    /// The backend does not declare this capability.
    Lacks(Capability),
    /// The case runs only when this method of the kit has been called.
    NotRequested(&'static str),
    /// The caller left it out, for this reason.
    Excused(String),
}

impl Report {
    /// The random text that is part of every name or key that the run used.
    pub fn scratch(&self) -> &str {
        &self.scratch
    }

    /// Every selected case, in the order of the run.
    pub fn cases(&self) -> &[CaseReport] {
        &self.cases
    }

    /// The outcome of the case called `name`, if the run selected it.
    pub fn outcome(&self, name: &str) -> Option<&Outcome> {
        self.cases.iter().find(|case| case.name == name).map(CaseReport::outcome)
    }

    /// The cases that passed.
    pub fn passed(&self) -> impl Iterator<Item = &CaseReport> {
        self.cases.iter().filter(|case| case.outcome == Outcome::Passed)
    }

    /// The cases that failed.
    pub fn failed(&self) -> impl Iterator<Item = &CaseReport> {
        self.cases.iter().filter(|case| matches!(case.outcome, Outcome::Failed(_)))
    }

    /// The cases that did not run.
    pub fn skipped(&self) -> impl Iterator<Item = &CaseReport> {
        self.cases.iter().filter(|case| matches!(case.outcome, Outcome::Skipped(_)))
    }

    /// Whether a case passed and none failed. A run of nothing proves nothing.
    pub fn is_success(&self) -> bool {
        self.passed().next().is_some() && self.failed().next().is_none()
    }

    /// For tests.
    ///
    /// # Panics
    ///
    /// Panics with the failed cases unless the run [is a success](Self::is_success).
    #[track_caller]
    pub fn assert_passed(&self) {
        let failures: String = self.failed().map(|case| format!("\n{case}")).collect();
        assert!(self.is_success(), "the backend did not pass: {}{failures}", self.totals());
    }

    fn totals(&self) -> String {
        let (passed, failed) = (self.passed().count(), self.failed().count());
        format!("{passed} passed, {failed} failed, {} skipped", self.skipped().count())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cases.iter().try_for_each(|case| writeln!(formatter, "{case}"))?;
        formatter.write_str(&self.totals())
    }
}

impl CaseReport {
    /// The case's name, such as `locks::exclude_each_other`.
    pub fn name(&self) -> &str {
        self.name
    }

    /// How it ended.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }
}

impl fmt::Display for CaseReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.outcome {
            Outcome::Passed => write!(formatter, "passed  {}", self.name),
            Outcome::Failed(message) => write!(formatter, "FAILED  {}: {message}", self.name),
            Outcome::Skipped(reason) => write!(formatter, "skipped {}: {reason}", self.name),
        }
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lacks(capability) => write!(formatter, "the backend lacks {capability}"),
            Self::NotRequested(method) => write!(formatter, "it runs only after {method}"),
            Self::Excused(reason) => write!(formatter, "left out: {reason}"),
        }
    }
}
