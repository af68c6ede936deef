//! The next steps of a rollout, as a pure function of spec, status, observed facts and time.

mod observed;
mod plan;
mod routing;
mod workers;

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

pub use self::observed::Observed;
pub use self::plan::{Action, Plan, Wait};
use crate::temporal::{AnyWorkerDeployment, WorkerDeploymentSpec, WorkerDeploymentStatus};

/// Decides what a rollout does next. It reads no clock and changes nothing.
///
/// ```
/// use infrastate_kinds::manifest::Container;
/// use infrastate_kinds::temporal::*;
///
/// let now = "2026-03-10T12:00:00Z".parse::<chrono::DateTime<chrono::Utc>>()?;
/// let running = |build_id, status| {
///     BaseWorkerDeploymentVersion::new(build_id, status)
///         .with_deployment(ObjectReference::new().with_name(format!("orders-{build_id}")))
///         .with_healthy_since(now)
/// };
/// let orders = WorkerDeployment::new("orders")
///     .with_spec(WorkerDeploymentSpec::new(
///         Container::new("worker").with_image("registry.example/orders:v2"),
///         WorkerOptions::new("main", "shop"),
///         RolloutStrategy::progressive([(10, std::time::Duration::from_secs(300))]),
///         SunsetStrategy::new(),
///     ))
///     .with_status(
///         WorkerDeploymentStatus::new(running("v2", VersionStatus::Inactive))
///             .with_current_version(running("v1", VersionStatus::Current)),
///     );
///
/// let observed = Observed::new().with_replicas("v1", 2).with_replicas("v2", 2);
/// let plan = Planner::new().plan(&orders, &observed, now);
/// assert!(matches!(plan.actions(), [Action::SetRamp { percentage: 10, .. }]));
/// # Ok::<(), chrono::ParseError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Planner {
    identity: String,
    version_limit: usize,
    poll_interval: Duration,
}

impl Default for Planner {
    fn default() -> Self {
        Self {
            identity: "temporal-worker-controller".to_owned(),
            version_limit: 75,
            poll_interval: Duration::from_secs(10),
        }
    }
}

impl Planner {
    /// A planner with the upstream controller's settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The identity under which you change routing in Temporal: `temporal-worker-controller` unless
    /// set. Routing that another identity controls is left alone.
    #[must_use]
    pub fn with_identity(mut self, identity: impl Into<String>) -> Self {
        self.identity = identity.into();
        self
    }

    /// How many old versions that are not eligible for deletion stop the creation of a new one: 75
    /// unless set.
    #[must_use]
    pub fn with_version_limit(mut self, limit: usize) -> Self {
        self.version_limit = limit;
        self
    }

    /// How soon to look again when a wait has no known end: 10 seconds unless set.
    #[must_use]
    pub fn with_poll_interval(mut self, interval: Duration) -> Self {
        self.poll_interval = interval;
        self
    }

    /// The plan for `deployment` at the time `now`. The target is the version that its status names.
    ///
    /// This cannot fail: what cannot be planned is explained in [`Plan::waiting`].
    pub fn plan(
        &self,
        deployment: &impl AnyWorkerDeployment,
        observed: &Observed,
        now: DateTime<Utc>,
    ) -> Plan {
        let mut plan = Plan::default();
        match Situation::new(self, deployment, observed, now) {
            Ok(situation) => {
                workers::plan(&situation, &mut plan);
                routing::plan(&situation, &mut plan);
            }
            Err(wait) => plan.waiting.push(wait),
        }
        plan.look_again_at = self.next_look(&plan, now);
        plan
    }

    fn next_look(&self, plan: &Plan, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let poll = later(now, TimeDelta::from_std(self.poll_interval).unwrap_or(TimeDelta::MAX));
        // A wait holds through its last moment, and Kubernetes counts time in whole seconds.
        let after = |end| later(end, TimeDelta::seconds(1));
        let waits = plan.waiting.iter().map(|wait| wait.until().map_or(poll, after));
        waits.chain(plan.actions.first().map(|_| poll)).min()
    }
}

/// Everything that one plan is made from.
struct Situation<'a> {
    planner: &'a Planner,
    temporal_name: String,
    is_old_kind: bool,
    spec: &'a WorkerDeploymentSpec,
    status: &'a WorkerDeploymentStatus,
    observed: &'a Observed,
    /// The pods of each version in use, unless an autoscaler decides.
    replicas: Option<u32>,
    now: DateTime<Utc>,
}

impl<'a> Situation<'a> {
    fn new<D: AnyWorkerDeployment>(
        planner: &'a Planner,
        deployment: &'a D,
        observed: &'a Observed,
        now: DateTime<Utc>,
    ) -> Result<Self, Wait> {
        let spec = deployment.spec().ok_or(Wait::InvalidSpec { field: "spec" })?;
        let status =
            deployment.status().filter(|status| !status.target_version.base.build_id.is_empty());
        let status = status.ok_or(Wait::NoTarget)?;
        let replicas = spec.replicas.or(D::IS_OLD_KIND.then_some(1)).map(u32::try_from);
        let replicas =
            replicas.transpose().map_err(|_| Wait::InvalidSpec { field: "spec.replicas" })?;
        let (temporal_name, is_old_kind) = (deployment.temporal_name(), D::IS_OLD_KIND);
        Ok(Self { planner, temporal_name, is_old_kind, spec, status, observed, replicas, now })
    }

    fn target_id(&self) -> String {
        self.status.target_version.base.build_id.clone()
    }
}

/// `time` moved by `delta`, as far as the calendar goes.
fn later(time: DateTime<Utc>, delta: TimeDelta) -> DateTime<Utc> {
    time.checked_add_signed(delta).unwrap_or(if delta < TimeDelta::zero() {
        DateTime::<Utc>::MIN_UTC
    } else {
        DateTime::<Utc>::MAX_UTC
    })
}
