//! Gates, and where new workflows go.

use std::collections::BTreeSet;

use super::{Action, Plan, Situation, Wait, later};
use crate::temporal::{
    DefaultVersionUpdateStrategy as Strategy, RolloutStep, VersionStatus, WorkflowExecutionStatus,
};

/// The Temporal server signs with this when it removes an old version to make room.
const SERVER_CLEANUP_IDENTITY: &str = "try-delete-for-add-version";

pub(super) fn plan(at: &Situation<'_>, plan: &mut Plan) {
    let gates = plan_gates(at, &mut plan.actions);
    match route(at, gates) {
        Ok(action) => plan.actions.extend(action),
        Err(waits) => plan.waiting.extend(waits),
    }
}

/// Starts the gates that have not run, and returns what keeps the target from passing them.
fn plan_gates(at: &Situation<'_>, actions: &mut Vec<Action>) -> Vec<Wait> {
    let target = &at.status.target_version;
    let Some(gate) = &at.spec.rollout.gate else { return Vec::new() };
    if at.status.is_current(&target.base.build_id) || !target.base.status.is_registered() {
        return Vec::new();
    }
    let queues = target.base.task_queues.iter().flatten();
    let mut not_started: BTreeSet<_> = queues.map(|queue| &queue.name).collect();
    if not_started.is_empty() {
        return vec![Wait::NoTaskQueues];
    }

    let mut runs: Vec<_> = target.test_workflows.iter().flatten().collect();
    runs.sort_by_key(|run| &run.task_queue);
    let mut waits = Vec::new();
    for run in runs {
        not_started.remove(&run.task_queue);
        let task_queue = run.task_queue.clone();
        if run.status.is_failure() {
            waits.push(Wait::GateFailed { task_queue, status: run.status.clone() });
        } else if run.status != WorkflowExecutionStatus::Completed {
            waits.push(Wait::GateRunning { task_queue });
        }
    }

    for task_queue in not_started {
        waits.push(Wait::GateRunning { task_queue: task_queue.clone() });
        actions.push(Action::StartGate {
            build_id: at.target_id(),
            task_queue: task_queue.clone(),
            workflow_type: gate.workflow_type.clone(),
            workflow_id: format!("test-{}:{}-{task_queue}", at.temporal_name, target.base.build_id),
        });
    }
    waits
}

/// The change of routing that is due, or all that stands in its way.
fn route(at: &Situation<'_>, gates: Vec<Wait>) -> Result<Option<Action>, Vec<Wait>> {
    let target = &at.status.target_version.base;
    let is_current = at.status.is_current(&target.build_id);
    let is_routed = is_current && !has_ramp(at);

    let mut waits = Vec::new();
    if !is_routed {
        if at.spec.rollout.strategy == Strategy::Manual {
            waits.push(Wait::Manual);
        } else if matches!(at.spec.rollout.strategy, Strategy::Other { .. }) {
            waits.push(Wait::InvalidSpec { field: "spec.rollout.strategy" });
        } else if let Some(identity) = other_manager(at) {
            waits.push(Wait::ManagedElsewhere { identity: identity.to_owned() });
        }
    }
    if target.healthy_since.is_none() {
        waits.push(Wait::Unhealthy);
    }
    if !target.status.is_registered() {
        waits.push(Wait::NotRegistered);
    }
    waits.extend(gates);
    if !waits.is_empty() {
        return Err(waits);
    }

    if is_current {
        return Ok((!is_routed).then_some(Action::ClearRamp));
    }
    // With no other workers to take the rest, a ramp would strand most new workflows.
    let is_alone = at.status.current_version.is_none()
        && target.status == VersionStatus::Inactive
        && !at.observed.unversioned_pollers;
    if is_alone || at.spec.rollout.strategy == Strategy::AllAtOnce {
        return Ok(Some(Action::SetCurrent { build_id: at.target_id() }));
    }
    next_step(at).map(Some).map_err(|wait| vec![wait])
}

fn has_ramp(at: &Situation<'_>) -> bool {
    let listed = || at.status.versions().any(|version| version.status == VersionStatus::Ramping);
    at.observed.ramping.unwrap_or_else(listed)
}

/// Who else controls the routing. Controllers before 1.4 claim no manager identity, and give way
/// to whoever made the last change.
fn other_manager<'a>(at: &Situation<'a>) -> Option<&'a str> {
    let named = |identity: &'a Option<String>| identity.as_deref().filter(|it| !it.is_empty());
    let last_modifier = named(&at.status.last_modifier_identity)
        .filter(|_| at.is_old_kind && !at.observed.ignore_last_modifier)
        .filter(|&identity| identity != SERVER_CLEANUP_IDENTITY);
    named(&at.status.manager_identity).or(last_modifier).filter(|&it| it != at.planner.identity)
}

fn next_step(at: &Situation<'_>) -> Result<Action, Wait> {
    let target = &at.status.target_version;
    let steps = at.spec.rollout.steps.as_deref().unwrap_or_default();
    let percentages =
        usable_percentages(steps).ok_or(Wait::InvalidSpec { field: "spec.rollout.steps" })?;
    let ramp = |percentage| Action::SetRamp { build_id: at.target_id(), percentage };

    let reached = |&step: &u8| target.ramp_percentage.is_some_and(|now| f32::from(step) <= now);
    let active = percentages.iter().rposition(reached).unwrap_or(0);
    let percentage = percentages[active];
    if target.ramp_percentage != Some(f32::from(percentage)) {
        return Ok(ramp(percentage));
    }
    let pause = steps[active].pause_duration.to_time_delta();
    match target.ramp_last_modified_at.map(|since| later(since.to_utc(), pause)) {
        Some(until) if at.now > until => Ok(match percentages.get(active + 1) {
            Some(&next) => ramp(next),
            None => Action::SetCurrent { build_id: at.target_id() },
        }),
        until => Err(Wait::Pause { percentage, until }),
    }
}

/// The steps' percentages, if there are some and they rise. Others would send a ramp in circles.
fn usable_percentages(steps: &[RolloutStep]) -> Option<Vec<u8>> {
    let percentages = steps
        .iter()
        .map(|step| u8::try_from(step.ramp_percentage).ok().filter(|it| (1..100).contains(it)))
        .collect::<Option<Vec<_>>>()?;
    (!percentages.is_empty() && percentages.is_sorted_by(|a, b| a < b)).then_some(percentages)
}
