//! What to check, and how to repair.

use std::fmt;
use std::sync::Arc;

use infrastate_model::StateQuery;

use super::{INSTANCE, OPERATION, UNIT};
use crate::{Key, Kind, ListOptions};

/// What to [check](crate::StateStorage::check).
#[derive(Clone, Default)]
pub struct CheckOptions {
    pub(crate) states: ListOptions,
    pub(crate) stack: Option<String>,
    progress: Option<Arc<dyn Fn(u64, u64) + Send + Sync>>,
}

impl CheckOptions {
    /// Every document, of every kind and tenant.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks only what belongs to `tenant` or, for `None`, to no tenant.
    #[must_use]
    pub fn with_tenant(mut self, tenant: Option<&str>) -> Self {
        self.states = self.states.with_tenant(tenant);
        self
    }

    /// Checks only `project`.
    #[must_use]
    pub fn with_project(mut self, project: impl Into<String>) -> Self {
        self.states = self.states.with_project(project);
        self
    }

    /// Checks only `stack`. For a managed instance, that includes its logs and plans.
    #[must_use]
    pub fn with_stack(mut self, stack: impl Into<String>) -> Self {
        self.stack = Some(stack.into());
        self
    }

    /// Checks only `cluster`.
    #[must_use]
    pub fn with_cluster(mut self, cluster: impl Into<String>) -> Self {
        self.states = self.states.with_cluster(cluster);
        self
    }

    /// Calls `progress` after each document, with how many are done and how many there are.
    #[must_use]
    pub fn with_progress(mut self, progress: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        self.progress = Some(Arc::new(progress));
        self
    }

    /// The argument of [`with_tenant`](Self::with_tenant), or `None` for every tenant.
    pub fn tenant(&self) -> Option<Option<&str>> {
        self.states.tenant()
    }

    /// The only project to check.
    pub fn project(&self) -> Option<&str> {
        self.states.project()
    }

    /// Whether `key` passes every filter.
    pub fn matches(&self, key: &Key) -> bool {
        self.states.matches(&Key::from(key.query()))
            && self.stack.as_ref().is_none_or(|stack| key.rest_of_stack(stack).is_some())
    }

    /// Tells the caller that `done` of `total` documents have been looked at.
    pub fn report(&self, done: u64, total: u64) {
        self.progress.iter().for_each(|progress| progress(done, total));
    }

    pub(crate) fn covers_all(&self) -> bool {
        self.states.tenant().is_none() && self.project().or(self.states.cluster()).is_none()
    }

    /// The keys that the filters spell, if they name a project and a stack.
    pub(crate) fn likely_keys(&self) -> Vec<Key> {
        let query = self.project().zip(self.stack.as_ref()).and_then(|(project, stack)| {
            let (tenant, cluster) = (self.states.tenant().flatten(), self.states.cluster());
            let query = StateQuery::new(project, stack).ok()?;
            let query = tenant.into_iter().try_fold(query, StateQuery::with_tenant).ok()?;
            cluster.into_iter().try_fold(query, StateQuery::with_cluster).ok()
        });
        let kinds = [Kind::STATE, UNIT, OPERATION, INSTANCE].into_iter();
        kinds.filter_map(|kind| Some(Key::new(query.clone()?, kind))).collect()
    }
}

impl fmt::Debug for CheckOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("CheckOptions"))
            .field("tenant", &self.states.tenant())
            .field("project", &self.project())
            .field("stack", &self.stack)
            .field("cluster", &self.states.cluster())
            .finish_non_exhaustive()
    }
}

/// How to [repair](crate::StateStorage::repair).
#[derive(Clone, Debug, Default)]
pub struct RepairOptions {
    takes_later_write: bool,
    is_dry_run: bool,
    lock_id: Option<String>,
    operator: Option<String>,
}

impl RepairOptions {
    /// A repair by someone who holds no lock.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a [later write](super::Repair::later_write) the newest revision. Use it if the head was
    /// put back from a backup, and nobody is writing.
    #[must_use]
    pub fn with_later_write(mut self, takes_it: bool) -> Self {
        self.takes_later_write = takes_it;
        self
    }

    /// Whether a later write is made the newest revision.
    pub fn takes_later_write(&self) -> bool {
        self.takes_later_write
    }

    /// Only says what a repair would do.
    #[must_use]
    pub fn with_dry_run(mut self, is_dry_run: bool) -> Self {
        self.is_dry_run = is_dry_run;
        self
    }

    /// Repairs as the holder of the lock with this ID. A lock stands in the way only of a repair that
    /// makes another revision the newest.
    #[must_use]
    pub fn with_lock_id(mut self, lock_id: impl Into<String>) -> Self {
        self.lock_id = Some(lock_id.into());
        self
    }

    /// Records who is repairing, if the repair adds a revision.
    #[must_use]
    pub fn with_operator(mut self, operator: impl Into<String>) -> Self {
        self.operator = Some(operator.into());
        self
    }

    /// Forgets the operator, as a server does that takes no client's word for it.
    #[must_use]
    pub fn without_attribution(self) -> Self {
        Self { operator: None, ..self }
    }

    /// Whether nothing is to be changed.
    pub fn is_dry_run(&self) -> bool {
        self.is_dry_run
    }

    /// The ID of the lock that the caller claims to hold.
    pub fn lock_id(&self) -> Option<&str> {
        self.lock_id.as_deref()
    }

    /// Who is repairing.
    pub fn operator(&self) -> Option<&str> {
        self.operator.as_deref()
    }

    pub(super) fn without_lock_id(self) -> Self {
        Self { lock_id: None, ..self }
    }
}
