#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;

use proptest::prelude::*;
use uuid::Uuid;

use super::*;

const KINDS: [TaskKind; 4] =
    [TaskKind::Plan, TaskKind::Apply, TaskKind::Destroy, TaskKind::DriftCheck];

fn created() -> Record {
    let summary = InstanceSummary::new(Uuid::nil(), DateTime::UNIX_EPOCH);
    Record::new(summary, Value::empty_object(), None)
}

/// Takes a task through `steps` of its three steps, and then stops it in the way that `how` picks.
fn run(record: &mut Record, kind: TaskKind, steps: u8, how: u8) {
    let now = DateTime::UNIX_EPOCH;
    let task_id = record.accept(&kind.into(), Some("alice"), "lease", now).task.id;
    if steps >= 1 {
        record.start(now);
    }
    if steps >= 2 && matches!(kind, TaskKind::Apply | TaskKind::Destroy) {
        record.begin_changes(now);
    }
    let slot = record.free_plan_slot();
    let outcome = match (steps, kind, how) {
        (3, TaskKind::Plan, _) => {
            Outcome::Planned(PlanBinding { task_id, slot, state_version: None })
        }
        (3, TaskKind::DriftCheck, _) => Outcome::Checked(vec!["a.b".into(); usize::from(how) * 99]),
        (3, ..) => Outcome::Changed,
        (_, _, 0) => Outcome::Failed("é".repeat(LONGEST_ERROR)),
        (_, _, 1) => Outcome::Cancelled("cancelled".into()),
        _ => Outcome::Interrupted,
    };
    record.finish(outcome, now);
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(48))]

    #[test]
    fn any_series_of_tasks_leaves_a_bounded_and_consistent_record(
        tasks in prop::collection::vec((prop::sample::select(&KINDS[..]), 0..6_u8, 0..3_u8), 1..200),
    ) {
        let mut record = created();
        for (number, (kind, steps, how)) in (1..).zip(tasks) {
            let before = record.summary.status;
            run(&mut record, kind, steps.min(3), how);

            prop_assert!(record.unfinished().is_none() && !record.summary.status.is_changing());
            prop_assert_eq!(record.last_task_id(), number);
            let slots: BTreeSet<_> = record.tasks.iter().map(|entry| entry.log_slot).collect();
            prop_assert!(slots.into_iter().eq(0..KEPT_TASKS.min(number as usize)));
            let slots: BTreeSet<_> = record.plans.iter().map(|plan| plan.slot).collect();
            prop_assert!(slots.len() == record.plans.len() && slots.iter().all(|it| *it <= KEPT_PLANS));
            prop_assert!(record.plans.iter().all(|plan| record.approvable(plan.task_id, None).is_ok()));

            let changes = &record.status_changes;
            prop_assert!(changes.len() <= KEPT_STATUS_CHANGES);
            prop_assert!(changes.windows(2).all(|pair| pair[0].new_status == pair[1].old_status));
            if record.summary.status != before {
                let last = changes.last().unwrap();
                prop_assert_eq!((last.instance_task_id, last.new_status), (number, record.summary.status));
            }
        }
        prop_assert!(record.to_bytes().unwrap().len() < 300_000);
    }
}

#[test]
fn checks_do_not_push_out_a_plan_that_waits() {
    let mut record = created();
    run(&mut record, TaskKind::Plan, 3, 0);
    (0..100).for_each(|_| run(&mut record, TaskKind::DriftCheck, 3, 0));
    assert!(record.approvable(1, None).is_ok());
}

#[test]
fn the_oldest_task_stays_while_its_plan_is_applied() {
    let mut record = created();
    run(&mut record, TaskKind::Plan, 3, 0);
    (1..KEPT_TASKS).for_each(|_| run(&mut record, TaskKind::Plan, 1, 0));
    record.accept(&TaskCreate::approve(1), None, "lease", DateTime::UNIX_EPOCH);
    assert!(record.approvable(1, None).is_ok());
}
