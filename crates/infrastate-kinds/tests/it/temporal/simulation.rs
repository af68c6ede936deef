//! The planner driving a model of Kubernetes and Temporal through whole rollouts.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use infrastate_kinds::manifest::GoDuration;
use infrastate_kinds::temporal::*;
use infrastate_test_support::seeded;
use proptest::prelude::{Just, Strategy, any, prop, prop_oneof, proptest};

use crate::temporal::fixtures::{gate_run, spec, time};

const QUEUES: [&str; 2] = ["email", "main"];

#[derive(Clone, Debug)]
struct Version {
    /// `None` while it has no Deployment.
    replicas: Option<u32>,
    status: VersionStatus,
    /// Rounds of work that its pinned workflows still need.
    open_work: u8,
    drained_since: Option<DateTime<Utc>>,
    gates: BTreeMap<String, WorkflowExecutionStatus>,
}

impl Version {
    fn has_pods(&self) -> bool {
        self.replicas > Some(0)
    }
}

struct World {
    spec: WorkerDeploymentSpec,
    versions: BTreeMap<String, Version>,
    target: String,
    /// The share of the version that is `Ramping`, and when it was set.
    ramp: Option<(u8, DateTime<Utc>)>,
    /// The version whose gate ends badly on one queue, and how.
    faulty: Option<(String, WorkflowExecutionStatus)>,
    now: DateTime<Utc>,
}

impl World {
    fn new(spec: WorkerDeploymentSpec) -> Self {
        let (versions, target) = Default::default();
        Self { spec, versions, target, ramp: None, faulty: None, now: time(0) }
    }

    fn aim_at(&mut self, build_id: &str) {
        self.target = build_id.to_owned();
        self.versions.entry(self.target.clone()).or_insert(Version {
            replicas: None,
            status: VersionStatus::NotRegistered,
            open_work: 0,
            drained_since: None,
            gates: BTreeMap::new(),
        });
    }

    fn with_status(&self, status: &VersionStatus) -> Option<&str> {
        self.versions.iter().find(|(_, it)| it.status == *status).map(|(id, _)| id.as_str())
    }

    fn base(&self, build_id: &str) -> BaseWorkerDeploymentVersion {
        let version = &self.versions[build_id];
        let mut base = BaseWorkerDeploymentVersion::new(build_id, version.status.clone());
        base.deployment = version.replicas.map(|_| ObjectReference::new());
        base.healthy_since = version.has_pods().then(|| self.now.into());
        // As upstream, which looks up the queues of a target only until it is current.
        let is_candidate = build_id == self.target && version.status != VersionStatus::Current;
        if is_candidate && version.status.is_registered() {
            base.with_task_queues(QUEUES)
        } else {
            base
        }
    }

    fn status(&self) -> WorkerDeploymentStatus {
        let runs = self.versions[&self.target].gates.iter();
        let mut target = TargetWorkerDeploymentVersion::new(self.base(&self.target))
            .with_test_workflows(runs.map(|(queue, status)| gate_run(queue, status.clone())));
        if let Some((share, since)) =
            self.ramp.filter(|_| target.base.status == VersionStatus::Ramping)
        {
            target = target.with_ramp_percentage(share).with_ramp_last_modified_at(since);
        }
        let current = self.with_status(&VersionStatus::Current);
        let old =
            self.versions.iter().filter(|(id, _)| **id != self.target && Some(&***id) != current);
        let old = old.filter(|(_, it)| it.replicas.is_some()).map(|(build_id, version)| {
            let mut old = DeprecatedWorkerDeploymentVersion::new(self.base(build_id));
            old.drained_since = version.drained_since.map(Into::into);
            old
        });
        let registered = self.versions.values().filter(|it| it.status.is_registered()).count();
        let mut status = WorkerDeploymentStatus::new(target)
            .with_deprecated_versions(old)
            .with_version_count(registered as i32);
        status.current_version = current.map(|build_id| self.base(build_id).into());
        status
    }

    /// Plans, acts and lets time pass. Returns whether the rollout is settled.
    fn round(&mut self) -> bool {
        let orders =
            WorkerDeployment::new("orders").with_spec(self.spec.clone()).with_status(self.status());
        let observed =
            self.versions.iter().filter_map(|(id, it)| Some((id, it.replicas?))).collect();
        let plan_at = |now| Planner::new().plan(&orders, &observed, now);
        let plan = plan_at(self.now);
        assert_eq!(plan.look_again_at().is_none(), plan.is_settled());
        if let (Some(next), []) = (plan.look_again_at(), plan.actions()) {
            assert!(next > self.now);
            assert_eq!(plan_at(next - TimeDelta::seconds(1)).actions(), [], "looked too late");
        }
        plan.actions().iter().for_each(|action| self.apply(action));
        self.now = plan.look_again_at().unwrap_or(self.now);
        self.let_workers_work();
        plan.is_settled()
    }

    fn apply(&mut self, action: &Action) {
        match action {
            Action::Create { build_id, replicas, .. } => {
                assert_eq!(self.version(build_id).replicas.replace(*replicas), None);
            }
            Action::Scale { build_id, replicas, .. } => {
                assert!(*replicas > 0 || self.is_idle(build_id), "{action} stops work");
                assert!(self.version(build_id).replicas.replace(*replicas).is_some());
            }
            Action::Delete { build_id, .. } => {
                assert!(self.is_idle(build_id), "{action} loses work");
                if let Some(since) = self.versions.remove(build_id).unwrap().drained_since {
                    let sunset = &self.spec.sunset;
                    let delays =
                        [sunset.scaledown_delay_or_default(), sunset.delete_delay_or_default()];
                    assert!(self.now - since > delays.iter().map(GoDuration::to_time_delta).sum());
                }
            }
            Action::StartGate { build_id, task_queue, .. } => {
                let gates = &mut self.version(build_id).gates;
                assert_eq!(
                    gates.insert(task_queue.clone(), WorkflowExecutionStatus::Running),
                    None
                );
            }
            Action::SetRamp { build_id, percentage, .. } => {
                self.check_pause_is_over(build_id);
                assert_ne!(self.version(build_id).status, VersionStatus::Current);
                self.route(build_id, VersionStatus::Ramping);
                self.ramp = Some((*percentage, self.now));
            }
            Action::SetCurrent { build_id, .. } => {
                self.check_pause_is_over(build_id);
                self.route(build_id, VersionStatus::Current);
            }
            Action::ClearRamp => self.retire(&VersionStatus::Ramping),
            _ => unreachable!(),
        }
    }

    fn version(&mut self, build_id: &str) -> &mut Version {
        self.versions.get_mut(build_id).unwrap()
    }

    fn is_idle(&self, build_id: &str) -> bool {
        use VersionStatus::{Drained, Inactive, NotRegistered};
        build_id != self.target
            && matches!(self.versions[build_id].status, NotRegistered | Inactive | Drained)
    }

    fn check_pause_is_over(&self, build_id: &str) {
        let is_ramping = self.versions[build_id].status == VersionStatus::Ramping;
        if let Some((share, since)) = self.ramp.filter(|_| is_ramping) {
            let mut steps = self.spec.rollout.steps.iter().flatten();
            let step = steps.find(|step| step.ramp_percentage == i32::from(share)).unwrap();
            assert!(self.now - since > step.pause_duration.to_time_delta());
        }
    }

    fn route(&mut self, build_id: &str, status: VersionStatus) {
        assert_eq!(build_id, self.target);
        let is_gated = self.spec.rollout.gate.is_some();
        self.retire(&status);
        let version = self.version(build_id);
        let has_passed =
            |queue| version.gates.get(queue) == Some(&WorkflowExecutionStatus::Completed);
        assert!(!is_gated || QUEUES.into_iter().all(has_passed), "{build_id} skipped its gate");
        assert!(version.has_pods());
        (version.status, version.open_work, version.drained_since) = (status, 3, None);
    }

    fn retire(&mut self, status: &VersionStatus) {
        for version in self.versions.values_mut().filter(|version| version.status == *status) {
            version.status = VersionStatus::Draining;
        }
    }

    fn let_workers_work(&mut self) {
        for (build_id, version) in self.versions.iter_mut().filter(|(_, it)| it.has_pods()) {
            for (queue, status) in &mut version.gates {
                *status = match &self.faulty {
                    Some((faulty, end)) if faulty == build_id && queue == "main" => end.clone(),
                    _ => WorkflowExecutionStatus::Completed,
                };
            }
            match (&version.status, version.open_work) {
                (VersionStatus::NotRegistered, _) => version.status = VersionStatus::Inactive,
                (VersionStatus::Draining, 0) => {
                    version.status = VersionStatus::Drained;
                    version.drained_since = Some(self.now);
                }
                (VersionStatus::Draining, _) => version.open_work -= 1,
                _ => {}
            }
        }
    }

    /// Changes the target again and again, and lets something else stop draining workers.
    fn live_through(&mut self, history: &[Episode]) {
        for &Episode { target, rounds, stops_draining } in history {
            self.aim_at(&format!("v{target}"));
            for _ in 0..rounds {
                self.round();
            }
            let draining =
                self.versions.values_mut().filter(|it| it.status == VersionStatus::Draining);
            draining.filter(|_| stops_draining).for_each(|version| version.replicas = Some(0));
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Episode {
    target: u8,
    rounds: u8,
    stops_draining: bool,
}

fn history() -> impl Strategy<Value = Vec<Episode>> {
    let episode = (0..4_u8, 0..12_u8, any::<bool>())
        .prop_map(|(target, rounds, stops_draining)| Episode { target, rounds, stops_draining });
    prop::collection::vec(episode, 1..7)
}

fn automatic_spec() -> impl Strategy<Value = WorkerDeploymentSpec> {
    let seconds = |range: std::ops::Range<i64>| range.prop_map(GoDuration::from_secs);
    let steps = prop::collection::btree_map(1..100, seconds(30..4000), 1..5);
    let rollout = prop_oneof![
        Just(RolloutStrategy::all_at_once()),
        steps.prop_map(RolloutStrategy::progressive)
    ];
    let delays = (seconds(0..4000), seconds(0..90_000));
    (rollout, any::<bool>(), prop::option::of(1..4), delays).prop_map(
        |(rollout, is_gated, replicas, (scaledown, delete))| {
            let mut spec = spec(if is_gated { rollout.with_gate("Smoke") } else { rollout });
            spec.replicas = replicas;
            spec.sunset = spec.sunset.with_scaledown_delay(scaledown).with_delete_delay(delete);
            spec
        },
    )
}

// Every round also checks that no version in use is stopped or deleted, and that no gate, pause or
// delay is cut short.
proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn healthy_workers_end_up_current_and_the_rest_retire(
        spec in automatic_spec(),
        history in history(),
    ) {
        let mut world = World::new(spec);
        world.live_through(&history);
        assert!((0..100).any(|_| world.round()), "never settled: {:?}", world.versions);
        assert_eq!(world.with_status(&VersionStatus::Current), Some(&*world.target));
        for (build_id, version) in world.versions.iter().filter(|(id, _)| **id != world.target) {
            assert!(world.is_idle(build_id) && !version.has_pods() && version.drained_since.is_none());
        }
    }

    #[test]
    fn a_version_that_fails_its_gate_is_never_sent_workflows(
        mut spec in automatic_spec(),
        history in history(),
        end in prop::sample::select(&["Failed", "Canceled", "Terminated", "TimedOut", "Paused"][..]),
    ) {
        spec.rollout = spec.rollout.with_gate("Smoke");
        let mut world = World::new(spec);
        world.faulty = Some(("v0".to_owned(), end.into()));
        world.live_through(&history);
        world.live_through(&[Episode { target: 0, rounds: 20, stops_draining: false }]);
        assert_eq!(world.versions["v0"].gates["main"].as_str(), end);
        assert_eq!(world.versions["v0"].status, VersionStatus::Inactive);
    }
}
