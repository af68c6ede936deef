//! How to run one operation.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use super::consent::{Approver, Proposal};
use crate::{Cancellation, ProjectPlan, RunOptions};

/// How to run one operation.
#[derive(Clone, Debug)]
pub struct OperationOptions {
    pub(super) id: Option<String>,
    pub(super) only: Option<Vec<String>>,
    pub(super) force: bool,
    pub(super) destroys_removed: bool,
    pub(super) concurrency: usize,
    pub(super) lease: Duration,
    pub(super) lock_wait: Duration,
    pub(super) cancellation: Cancellation,
    pub(super) run: RunOptions,
    pub(super) approver: Option<Approver>,
    pub(super) is_changed_only: bool,
    pub(super) is_saving: bool,
    pub(super) forgets: bool,
    pub(super) plan: Option<ProjectPlan>,
    /// The arguments of an exec.
    pub(super) command: Vec<OsString>,
}

impl OperationOptions {
    /// Every unit of the project, eight at a time, with no waiting for the lock.
    pub fn new() -> Self {
        Self {
            id: None,
            only: None,
            force: false,
            destroys_removed: false,
            concurrency: 8,
            lease: Duration::from_secs(60),
            lock_wait: Duration::ZERO,
            cancellation: Cancellation::new(),
            run: RunOptions::new(),
            approver: None,
            is_changed_only: false,
            is_saving: false,
            forgets: false,
            plan: None,
            command: Vec::new(),
        }
    }

    /// Sets the operation's ID, so that its logs can be subscribed to first. The default is a UUID.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Selects just these units, or none if there are none. A composite stands for all within it.
    ///
    /// Their other dependencies do not run, and give the outputs of their last run.
    #[must_use]
    pub fn with_only(mut self, units: impl IntoIterator<Item: Into<String>>) -> Self {
        self.only = Some(units.into_iter().map(Into::into).collect());
        self
    }

    /// Plans only the units whose source, values or stored state have changed since their last run.
    /// It is fast, and sees neither drift nor a data source's new result.
    #[must_use]
    pub fn with_changed_only(mut self, is_changed_only: bool) -> Self {
        self.is_changed_only = is_changed_only;
        self
    }

    /// Makes a preview keep its plans, for [`Report::plan`](crate::Report::plan).
    #[must_use]
    pub fn with_saving(mut self, is_saving: bool) -> Self {
        self.is_saving = is_saving;
        self
    }

    /// Makes an update apply exactly `plan`. The units that it deferred stay deferred.
    #[must_use]
    pub fn with_plan(mut self, plan: ProjectPlan) -> Self {
        self.plan = Some(plan);
        self
    }

    /// Runs units even if nothing changed and their runner plans nothing. Destroys them even if others still use them.
    #[must_use]
    pub fn with_force(mut self, force: bool) -> Self {
        self.force = force;
        self
    }

    /// Makes an update or a destroy also destroy the units that have left the project.
    #[must_use]
    pub fn with_destroy_removed(mut self, destroys_removed: bool) -> Self {
        self.destroys_removed = destroys_removed;
        self
    }

    /// Makes a destroy leave the resources alone, and remove only the units' records and their states
    /// in the store. Each such unit ends as [abandoned](crate::Outcome::Abandoned).
    #[must_use]
    pub fn with_forget(mut self, forgets: bool) -> Self {
        self.forgets = forgets;
        self
    }

    /// Sets who is asked before anything is deleted or replaced, one question at a time.
    ///
    /// With no approver, an update refuses a unit whose plan deletes or replaces anything, and a
    /// destroy goes ahead.
    ///
    /// ```
    /// # use infrastate_run::{OperationOptions, Proposal};
    /// let options = OperationOptions::new().with_approver(|proposal: Proposal| async move {
    ///     proposal.units().iter().all(|unit| unit != "database")
    /// });
    /// ```
    #[must_use]
    pub fn with_approver<F>(
        mut self,
        approve: impl Fn(Proposal) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.approver = Some(Approver(Arc::new(move |proposal| Box::pin(approve(proposal)))));
        self
    }

    /// Sets how many units may run at once: at least 1.
    #[must_use]
    pub fn with_concurrency(mut self, concurrency: usize) -> Self {
        self.concurrency = concurrency.max(1);
        self
    }

    /// Sets how long the project stays locked after a crash. The default is a minute.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// Waits up to `wait` for another operation to end.
    #[must_use]
    pub fn with_lock_wait(mut self, wait: Duration) -> Self {
        self.lock_wait = wait;
        self
    }

    /// Stops the operation when `cancellation` says so. The operation never cancels it itself.
    #[must_use]
    pub fn with_cancellation(mut self, cancellation: Cancellation) -> Self {
        self.cancellation = cancellation;
        self
    }

    /// Sets what is asked of the runners.
    #[must_use]
    pub fn with_run_options(mut self, options: RunOptions) -> Self {
        self.run = options;
        self
    }
}

impl Default for OperationOptions {
    fn default() -> Self {
        Self::new()
    }
}
