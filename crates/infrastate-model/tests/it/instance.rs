use std::collections::HashSet;

use chrono::{DateTime, Utc};
use infrastate_cty::Value;
use infrastate_cty::document::to_json_pretty;
use infrastate_model::Lock;
use infrastate_model::instance::InstanceStatus::*;
use infrastate_model::instance::*;
use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

const STATUSES: [InstanceStatus; 9] =
    [Created, Planned, Applying, Applied, Drifted, Destroying, Destroyed, Failed, Interrupted];
const EVENTS: [TaskEvent; 8] = [
    TaskEvent::Planned,
    TaskEvent::ApplyBegan,
    TaskEvent::DestroyBegan,
    TaskEvent::Succeeded,
    TaskEvent::Failed,
    TaskEvent::Interrupted,
    TaskEvent::DriftFound,
    TaskEvent::NoDriftFound,
];

#[test]
fn the_transition_table() {
    let row = |status: InstanceStatus| {
        let steps = EVENTS.iter().filter_map(|event| {
            let next = status.after(*event).filter(|next| *next != status)?;
            Some(format!("{event:?} -> {next:?}"))
        });
        format!("{status:?}: {}", steps.collect::<Vec<_>>().join(", "))
    };
    insta::assert_snapshot!(STATUSES.map(row).join("\n"));
}

#[test]
fn every_status_is_reached_and_none_is_a_dead_end() {
    for start in STATUSES {
        let mut reached = HashSet::from([start, Created]);
        for _ in STATUSES {
            let from = reached.iter().filter(|status| **status != Created || start == Created);
            let next = from.flat_map(|status| EVENTS.map(|event| status.after(event)));
            reached.extend(next.flatten().collect::<Vec<_>>());
        }
        assert_eq!(reached.len(), STATUSES.len(), "from {start:?}");
    }
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(256))]

    /// Holds the table against the history of events, which it does not see.
    #[test]
    fn the_status_tells_the_truth_about_any_history(
        events in prop::collection::vec(prop::sample::select(&EVENTS[..]), 0..60),
    ) {
        let mut status = Created;
        let (mut begun, mut last_change, mut has_drift) = (None, None, false);
        for event in events {
            let ends = matches!(event, TaskEvent::Succeeded | TaskEvent::Failed | TaskEvent::Interrupted);
            prop_assert_eq!(status.after(event).is_some(), ends == begun.is_some());
            let Some(next) = status.after(event) else { continue };
            status = next;
            match event {
                TaskEvent::ApplyBegan | TaskEvent::DestroyBegan => begun = Some(event),
                TaskEvent::DriftFound | TaskEvent::NoDriftFound => has_drift = event == TaskEvent::DriftFound,
                _ if ends => (last_change, has_drift) = (begun.take().zip(Some(event)), false),
                _ => {}
            }
            let truthful: &[InstanceStatus] = match (begun, last_change) {
                (Some(TaskEvent::ApplyBegan), _) => &[Applying],
                (Some(_), _) => &[Destroying],
                (_, Some((_, TaskEvent::Failed))) => &[Failed],
                (_, Some((_, TaskEvent::Interrupted))) => &[Interrupted],
                _ if has_drift => &[Drifted],
                (_, Some((TaskEvent::ApplyBegan, _))) => &[Applied],
                (_, Some(_)) if ends => &[Destroyed],
                (_, Some(_)) => &[Destroyed, Planned, Applied],
                (_, None) => &[Created, Planned, Applied],
            };
            prop_assert!(truthful.contains(&status), "{status:?} after {event:?}");
            prop_assert_eq!(status.is_changing(), begun.is_some());
        }
    }
}

/// The record's JSON, once it is known to read back as the same record.
fn json<T: Serialize + DeserializeOwned + PartialEq>(record: &T) -> String {
    let text = to_json_pretty(record).unwrap();
    assert!(Value::from_json(&text).unwrap().deserialize_into::<T>().unwrap() == *record, "{text}");
    text
}

#[test]
fn the_records_as_json() {
    let time: DateTime<Utc> = "2026-01-02T03:04:05Z".parse().unwrap();
    let configuration = r#"{"output": {"n": {"value": 12345678901234567890123.5}}}"#;
    let configuration = Value::from_json(configuration).unwrap();
    let summary = InstanceSummary::new(Uuid::from_u128(7), time);
    let mut page = InstancePage::default();
    page.instances.push(summary.clone());
    let mut detail = InstanceDetail::new(summary, configuration.clone());
    detail.state_lock = Some(Lock::new("OperationTypeApply").with_id("1").with_created(time));
    detail.tasks.push(Task::new(1, TaskKind::DriftCheck, time));
    detail.status_changes.push(StatusChange::new(1, time, Applied, Drifted));
    let create = InstanceCreate::new(configuration).with_password("hunter2");
    let update = InstanceUpdate::new().with_password("hunter2");

    let debugged = format!("{create:?} {update:?} {detail:?}");
    assert!(!debugged.contains("hunter2") && !debugged.contains("12345"), "{debugged}");
    let all = [
        json(&page),
        json(&detail),
        json(&create),
        json(&update),
        json(&TaskCreate::approve(1)),
        json(&Unlock::new("1")),
        json(&TaskLog::default()),
    ];
    insta::assert_snapshot!(all.join("\n"));
}
