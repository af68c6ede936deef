//! What the planner is told beside the resource.

use std::collections::BTreeMap;

/// Facts that a worker deployment's status does not hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Observed {
    pub(super) replicas: BTreeMap<String, u32>,
    pub(super) ramping: Option<bool>,
    pub(super) unversioned_pollers: bool,
    pub(super) ignore_last_modifier: bool,
}

impl Observed {
    /// No Deployment exists.
    pub fn new() -> Self {
        Self::default()
    }

    /// The version's Kubernetes Deployment exists and asks for this many pods.
    ///
    /// A version that is not listed here is never scaled or deleted.
    #[must_use]
    pub fn with_replicas(mut self, build_id: impl Into<String>, replicas: u32) -> Self {
        self.replicas.insert(build_id.into(), replicas);
        self
    }

    /// Whether Temporal has a ramping version.
    ///
    /// Unless this is set, it has one when the status lists a version as `Ramping`. The status
    /// misses a ramping version whose Deployment is gone.
    #[must_use]
    pub fn with_ramping_version(mut self, exists: bool) -> Self {
        self.ramping = Some(exists);
        self
    }

    /// Whether workers without a version poll every task queue of the target.
    ///
    /// If so, a first version takes over from them by the strategy's steps, not at once.
    #[must_use]
    pub fn with_unversioned_pollers(mut self, on_every_queue: bool) -> Self {
        self.unversioned_pollers = on_every_queue;
        self
    }

    /// Whether the current version's metadata sets `temporal.io/ignore-last-modifier`, which hands
    /// the routing of a `TemporalWorkerDeployment` back after a manual change.
    ///
    /// Remove that key once you have changed the routing, or it covers the next manual change too.
    #[must_use]
    pub fn with_ignore_last_modifier(mut self, is_set: bool) -> Self {
        self.ignore_last_modifier = is_set;
        self
    }
}

impl<B: Into<String>> FromIterator<(B, u32)> for Observed {
    /// Collects pairs of build ID and replicas.
    fn from_iter<I: IntoIterator<Item = (B, u32)>>(pairs: I) -> Self {
        let replicas = pairs.into_iter().map(|(build_id, count)| (build_id.into(), count));
        Self { replicas: replicas.collect(), ..Self::default() }
    }
}
