//! Which Deployments to create, scale and delete.

use std::collections::BTreeMap;

use super::{Action, Plan, Situation, Wait, later};
use crate::temporal::{
    BaseWorkerDeploymentVersion, DeprecatedWorkerDeploymentVersion, VersionStatus,
};

/// What becomes of an old version's Deployment.
enum Fate {
    Keep,
    Scale(u32),
    Delete,
}

pub(super) fn plan(at: &Situation<'_>, plan: &mut Plan) {
    create_target(at, plan);

    let mut scales = BTreeMap::new();
    let current = at.status.current_version.as_ref().map(|current| &current.base);
    let target = &at.status.target_version.base;
    for version in current.into_iter().chain([target]) {
        let Some(running) = running(at, version) else { continue };
        // An autoscaler leaves a Deployment at zero alone, and a version with no pods never registers.
        let is_candidate = !at.status.is_current(&version.build_id);
        let wanted = at.replicas.or((is_candidate && running == 0).then_some(1));
        scales.extend(wanted.filter(|&wanted| wanted != running).map(|n| (&*version.build_id, n)));
    }

    for (build_id, entries) in old_versions(at) {
        let Some(running) = entries.iter().find_map(|old| running(at, &old.base)) else { continue };
        let (fate, wait) = match entries[..] {
            [version] => retire(at, version, running),
            _ => (Fate::Keep, Some(Wait::UnclearStatus { build_id: build_id.to_owned() })),
        };
        plan.waiting.extend(wait);
        match fate {
            Fate::Scale(wanted) if wanted != running => scales.extend([(build_id, wanted)]),
            Fate::Scale(_) | Fate::Keep => {}
            Fate::Delete => plan.actions.push(Action::Delete { build_id: build_id.to_owned() }),
        }
    }

    for (build_id, replicas) in scales {
        plan.actions.push(Action::Scale { build_id: build_id.to_owned(), replicas });
    }
}

fn create_target(at: &Situation<'_>, plan: &mut Plan) {
    if at.status.target_version.base.deployment.is_some() {
        return;
    }
    let limit = at.planner.version_limit;
    let old = at.status.deprecated_versions.iter().flatten();
    let in_use = old.filter(|version| version.eligible_for_deletion != Some(true)).count();
    if in_use < limit {
        let replicas = at.replicas.unwrap_or(1);
        plan.actions.push(Action::Create { build_id: at.target_id(), replicas });
    } else {
        plan.waiting.push(Wait::VersionLimit { in_use, limit });
    }
}

/// The replicas of the version's Deployment, if it has one.
fn running(at: &Situation<'_>, version: &BaseWorkerDeploymentVersion) -> Option<u32> {
    version.deployment.as_ref().and(at.observed.replicas.get(&version.build_id).copied())
}

/// What the status says of each deprecated version. One that is also the target or current is not old.
fn old_versions<'a>(
    at: &Situation<'a>,
) -> BTreeMap<&'a str, Vec<&'a DeprecatedWorkerDeploymentVersion>> {
    let mut versions = BTreeMap::<_, Vec<_>>::new();
    for version in at.status.deprecated_versions.iter().flatten() {
        let build_id = &*version.base.build_id;
        if build_id != at.status.target_version.base.build_id && !at.status.is_current(build_id) {
            versions.entry(build_id).or_default().push(version);
        }
    }
    versions
}

fn retire(
    at: &Situation<'_>,
    version: &DeprecatedWorkerDeploymentVersion,
    running: u32,
) -> (Fate, Option<Wait>) {
    let build_id = version.base.build_id.clone();
    match (&version.base.status, version.drained_since) {
        (VersionStatus::Ramping | VersionStatus::Current, _) => {
            (at.replicas.map_or(Fate::Keep, Fate::Scale), Some(Wait::Draining { build_id }))
        }
        // Pinned workflows end only on this version's workers, so with none it would never drain.
        (VersionStatus::Draining, _) if running == 0 => {
            (Fate::Scale(at.replicas.unwrap_or(1).max(1)), Some(Wait::Draining { build_id }))
        }
        (VersionStatus::Draining, _) => (Fate::Keep, Some(Wait::Draining { build_id })),
        (VersionStatus::Inactive, _) => (Fate::Scale(0), None),
        // If Temporal lists nothing at all, the fault may be in the lookup.
        (VersionStatus::NotRegistered, _) if at.status.version_count > Some(0) => {
            (Fate::Delete, None)
        }
        (VersionStatus::Drained, Some(drained_since)) => {
            let scaledown = later(
                drained_since.to_utc(),
                at.spec.sunset.scaledown_delay_or_default().to_time_delta(),
            );
            let delete = later(scaledown, at.spec.sunset.delete_delay_or_default().to_time_delta());
            match running {
                0 if at.now > delete => (Fate::Delete, None),
                0 => (Fate::Keep, Some(Wait::DeleteDelay { build_id, until: delete })),
                _ if at.now > scaledown => (Fate::Scale(0), None),
                _ => (Fate::Keep, Some(Wait::ScaledownDelay { build_id, until: scaledown })),
            }
        }
        _ => (Fate::Keep, Some(Wait::UnclearStatus { build_id })),
    }
}
