//! States and other documents, with their histories.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use infrastate::cty::Value;
use infrastate::model::{StateFormat, StateSummary};
use infrastate::prelude::*;
use infrastate::storage::{
    Bytes, ErrorKind, HistoryOptions, Kind, ListOptions, PruneOptions, ReadOptions, WriteOptions,
};
use infrastate::{Key, Resource, State, StateQuery};
use infrastate_test_support::data;

use crate::site::Storage;

const OPERATOR: &str = "zoë@example";

struct History {
    key: Key,
    format: Option<StateFormat>,
    /// From revision 1 on. `None` is a removal.
    revisions: Vec<Option<Bytes>>,
    oldest_kept: u64,
}

pub(crate) fn key(project: &str, stack: &str) -> Key {
    Key::state(StateQuery::new(project, stack).unwrap())
}

pub(crate) fn small_state(serial: u64) -> Bytes {
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "one"}}"#).into()
}

/// Large and irregular enough for deltas. Each serial changes an output, adds one, and moves some
/// to the end, so that a delta copies from ahead and from behind.
pub(crate) fn large_state(serial: u64) -> Bytes {
    let count = 70 + serial;
    let outputs = (0..count).map(|place| (place + 3 * serial) % count).map(|nth| {
        let seed = nth + if nth == serial { 1000 } else { 1 };
        let noise = u128::from(seed).wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645);
        format!(r#""output_{nth}": {{"type": "string", "value": "{noise:032x}"}}"#)
    });
    let outputs = outputs.collect::<Vec<_>>().join(",\n");
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "one", "outputs": {{{outputs}}}}}"#)
        .into()
}

fn histories() -> Vec<History> {
    let tofu = |key, revisions| History {
        key,
        format: Some(StateFormat::Tofu),
        revisions,
        oldest_kept: 1,
    };
    let large = |count| (1..=count).map(|serial| Some(large_state(serial))).collect();
    let sample = |name| vec![Some(Bytes::from(data::read(name)))];
    let odd = StateQuery::new("../a b/é\u{1f980}", "CON:\"*\\\0\n").unwrap();
    let odd = odd.with_tenant("t".repeat(255)).unwrap().with_cluster("eu/West 1").unwrap();
    let note = Key::new(key("shop", "prod").query().clone(), Kind::new("my.note_1").unwrap());
    vec![
        // A page, a checkpoint, and deltas on both the checkpoint and the full body.
        tofu(key("shop", "prod"), large(18)),
        // Its first page is gone. In format 1 its newest revisions build on bodies of pruned ones.
        History { oldest_kept: 18, ..tofu(key("shop", "pruned"), large(19)) },
        tofu(key("shop", "removed"), vec![Some(small_state(1)), None]),
        tofu(key("shop", "Prod"), vec![Some(small_state(7)), None, Some(small_state(1))]),
        tofu(odd.into(), vec![Some(small_state(u64::MAX))]),
        tofu(key("shop", "types"), sample("states/tofu-output-types.tfstate")),
        History {
            format: Some(StateFormat::Encrypted),
            ..tofu(key("shop", "encrypted"), sample("states/tofu-encrypted.tfstate"))
        },
        History {
            format: Some(StateFormat::Kusion),
            ..tofu(key("shop", "dev"), sample("kusion/local-kubernetes.yaml"))
        },
        History { format: None, ..tofu(note, vec![Some(Bytes::new()), Some((0..=255).collect())]) },
    ]
}

fn time_of(revision: u64) -> DateTime<Utc> {
    let first: DateTime<Utc> = "2026-01-02T03:04:05.123456789Z".parse().unwrap();
    first + TimeDelta::minutes(revision.cast_signed())
}

fn typed_state() -> State {
    let mut resource = Resource::new("v1:Secret:db", "Kubernetes").with_extension("uid", "1");
    let exact = Value::from_json("12345678901234567890123.5").unwrap();
    let data = Value::object([("password", Value::from("hunter2").sensitive()), ("size", exact)]);
    resource.attributes.insert("data".into(), data);
    let mut state = State::new(key("shop", "typed").query());
    state.resources = [resource].into_iter().collect();
    state
}

async fn change(storage: &Storage, key: &Key, number: u64, bytes: Option<Bytes>) {
    let options = WriteOptions::new().with_operator(OPERATOR).with_time(time_of(number));
    match bytes {
        Some(bytes) => drop(storage.write(key, bytes, options).await.unwrap()),
        None => assert!(storage.remove(key, options).await.unwrap()),
    }
}

#[cfg(unix)]
pub(crate) async fn write(storage: &Storage) {
    for History { key, revisions, oldest_kept, .. } in histories() {
        let kept = revisions.len() as u64 + 1 - oldest_kept;
        for (number, bytes) in (1..).zip(revisions) {
            change(storage, &key, number, bytes).await;
        }
        storage.prune(&key, PruneOptions::new(kept)).await.unwrap();
    }
    storage.apply(&typed_state()).await.unwrap();
}

pub(crate) async fn check(storage: &Storage) {
    let typed = key("shop", "typed");
    let mut expected = BTreeSet::from([typed.clone()]);
    for history in histories() {
        check_history(storage, &history).await;
        expected.extend(Some(history.key).filter(Key::is_state));
    }
    let state = storage.get_latest_state(typed.query()).await.unwrap().unwrap();
    assert_eq!((state.serial, state.resources), (1, typed_state().resources));

    let listed = storage.list_all(ListOptions::new().with_removed(true)).await.unwrap();
    let of_other_modules = ["locks", "orders", "repaired", "infrastate-instances"];
    let listed = listed.iter().map(|listed| listed.key().clone());
    let listed = listed.filter(|key| !of_other_modules.contains(&key.query().project()));
    assert_eq!(listed.collect::<BTreeSet<_>>(), expected);
    let of_tenant = ListOptions::new().with_tenant(Some(&"t".repeat(255)));
    assert_eq!(storage.list_all(of_tenant).await.unwrap().len(), 1);
}

async fn check_history(storage: &Storage, history: &History) {
    let History { key, format, revisions, oldest_kept } = history;
    let mut entries = storage.history(key, HistoryOptions::new()).await.unwrap().into_iter();
    for (number, bytes) in (1..).zip(revisions) {
        let read = storage.read(key, ReadOptions::new().with_revision(number)).await;
        if number < *oldest_kept {
            assert_eq!(read.unwrap_err().kind(), ErrorKind::Pruned, "{key}: {number}");
            continue;
        }
        assert_eq!(&read.unwrap().map(|read| read.into_bytes()), bytes, "{key}: {number}");
        let entry = entries.next().unwrap();
        assert_eq!(
            (entry.number(), entry.time(), entry.operator(), entry.format()),
            (Some(number), Some(time_of(number)), Some(OPERATOR), bytes.as_ref().and(*format)),
        );
        if let (Some(bytes), Some(StateFormat::Tofu)) = (bytes, format) {
            let state: serde_json::Value = serde_json::from_slice(bytes).unwrap();
            assert_eq!(
                (entry.size(), entry.serial(), entry.lineage()),
                (bytes.len() as u64, state["serial"].as_u64(), state["lineage"].as_str()),
            );
        }
    }
    assert_eq!(entries.next(), None);
    let latest = storage.get(key).await.unwrap().map(|latest| latest.into_bytes());
    assert_eq!(Some(&latest), revisions.last());
    if let (Some(latest), Some(StateFormat::Tofu)) = (latest, format) {
        let kept = storage.read_outputs(key).await.unwrap().unwrap();
        let summary = StateSummary::from_bytes(latest).unwrap();
        assert_eq!(kept.outputs().to_json(), summary.outputs().to_json(), "{key}");
    }
}

/// The earlier revisions of these are read by nothing else.
pub(crate) async fn check_the_rest_is_readable(storage: &Storage) {
    for kind in ["unit", "instance", "instance-log", "instance-plan", "instance-plan-file"] {
        let kind = Kind::new(format!("infrastate-{kind}")).unwrap();
        let listed = storage.list_all(ListOptions::new().with_kind(kind.clone())).await.unwrap();
        assert!(!listed.is_empty(), "{kind}");
        for key in listed.iter().map(|listed| listed.key()) {
            for entry in storage.history(key, HistoryOptions::new()).await.unwrap() {
                let options = ReadOptions::new().with_revision(entry.number().unwrap());
                let read = storage.read(key, options).await.unwrap();
                assert_eq!(read.is_none(), entry.is_removal());
            }
        }
    }
}

/// Builds on the stored bodies, up to a new page, and then prunes them.
pub(crate) async fn go_on(storage: &Storage) {
    let mut histories = histories();
    for (history, count) in histories.iter_mut().zip([15, 2, 1]) {
        for _ in 0..count {
            let number = history.revisions.len() as u64 + 1;
            change(storage, &history.key, number, Some(large_state(number))).await;
            history.revisions.push(Some(large_state(number)));
        }
    }
    for history in &mut histories {
        check_history(storage, history).await;
        storage.prune(&history.key, PruneOptions::new(1)).await.unwrap();
        history.oldest_kept = history.revisions.len() as u64;
        check_history(storage, history).await;
    }
}
