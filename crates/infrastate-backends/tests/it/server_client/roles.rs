//! What each role can and cannot do.

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::TryStreamExt;
use infrastate_http::StateApi;
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::upkeep::{CheckOptions, RepairOptions};
use infrastate_storage::{
    ErrorKind, Key, Kind, ListOptions, LockOptions, PruneOptions, ResealOptions, Result,
    StateStorage, StateStorageExt, WriteOptions,
};

use super::{key, key_of, memory, open, serve, serve_with, state, tokens};

const EMPTY: &str = r#"{"version": 4, "serial": 9, "lineage": "a"}"#;

#[track_caller]
fn denied<T: std::fmt::Debug>(result: Result<T>) {
    assert_eq!(result.unwrap_err().kind(), ErrorKind::PermissionDenied);
}

fn of_kind(key: &Key, kind: &str) -> Key {
    Key::new(key.query().clone(), Kind::new(kind).unwrap())
}

#[tokio::test]
async fn a_token_for_outputs_gets_no_sensitive_one_and_nothing_else() {
    let (engine, prod) = (memory(), key("prod"));
    let url = serve(engine.clone()).await;
    let disguised = of_kind(&prod, "notes");
    for key in [&prod, &disguised] {
        engine.write(key, state(1), WriteOptions::new().with_operator("alice")).await.unwrap();
    }
    let narrow = open(&url, "outputs").await;
    let shown = narrow.read_outputs(&prod).await.unwrap().unwrap();
    assert_eq!(Vec::from_iter(shown.outputs().iter().map(|(name, _)| name)), ["size"]);
    let revision = shown.revision();
    assert_eq!(
        (revision.serial(), revision.operator(), revision.checksum()),
        (Some(1), None, None)
    );
    denied(narrow.get(&prod).await);
    denied(narrow.read_outputs(&disguised).await);
    denied(narrow.list_all(ListOptions::new()).await);

    let all = open(&url, "read").await.read_outputs(&prod).await.unwrap().unwrap();
    assert!(all.outputs().get("pin").unwrap().is_sensitive());
    assert_eq!(all.revision(), engine.get(&prod).await.unwrap().unwrap().revision());
}

#[tokio::test]
async fn only_an_admin_who_imports_a_revision_chooses_its_operator_and_time() {
    let (url, long_ago) = (serve(memory()).await, DateTime::UNIX_EPOCH);
    for (serial, (token, time, recorded)) in (1..).zip([
        ("write", None, "write"),
        ("write", Some(long_ago), "write"),
        ("team", None, "alice"),
        ("team", Some(long_ago), "token"),
        ("admin", None, "admin"),
        ("admin", Some(long_ago), "alice"),
    ]) {
        let options = WriteOptions::new().with_operator("alice");
        let options = time.into_iter().fold(options, WriteOptions::with_time);
        let storage = open(&url, token).await;
        let revision = storage.write(&key("prod"), state(serial), options).await.unwrap();
        assert_eq!(revision.operator(), Some(recorded), "{token} {time:?}");
        assert_eq!(revision.time() == Some(long_ago), token == "admin" && time.is_some());
    }
}

#[tokio::test]
async fn erasing_and_rewriting_need_an_admin() {
    let keyring = format!("memory:?keyring={}", "ab".repeat(32));
    let url = serve(infrastate_backends::registry().open(&keyring).await.unwrap()).await;
    let (writer, prod) = (open(&url, "run").await, key("prod"));
    for serial in [1, 2] {
        writer.write(&prod, state(serial), WriteOptions::new()).await.unwrap();
    }
    denied(writer.prune(&prod, PruneOptions::new(1)).await);
    denied(writer.prune(&of_kind(&prod, "infrastate-unit"), PruneOptions::new(1)).await);
    denied(writer.repair(&prod, RepairOptions::new()).await);
    writer.repair(&prod, RepairOptions::new().with_dry_run(true)).await.unwrap();
    for token in ["run", "acme", "shop"] {
        denied(open(&url, token).await.reseal(ResealOptions::new()).await);
    }
    let admin = open(&url, "admin").await;
    assert_eq!(admin.prune(&prod, PruneOptions::new(1)).await.unwrap(), 1);
    assert_eq!(admin.reseal(ResealOptions::new()).await.unwrap(), 0);
}

#[tokio::test]
async fn a_writer_removes_only_what_destroying_or_renaming_a_unit_leaves() {
    let engine = memory();
    let api = StateApi::new(engine.clone(), tokens()).with_require_lock(true);
    let writer = open(&serve_with(api, None).await, "write").await;
    let put = async |key: &Key, bytes| engine.write(key, bytes, WriteOptions::new()).await.unwrap();
    let remove = async |key: &Key| writer.remove(key, WriteOptions::new()).await;
    let (plain, destroyed, renamed) = (key("plain"), key("destroyed"), key("renamed"));
    put(&plain, EMPTY.into()).await;
    put(&destroyed, state(1)).await;
    put(&renamed, state(2)).await;
    put(&of_kind(&plain, "notes"), "text".into()).await;
    for unit in [&destroyed, &renamed] {
        let record = of_kind(unit, "infrastate-unit");
        writer.write(&record, "{}".into(), WriteOptions::new()).await.unwrap();
    }
    for key in [&plain, &destroyed, &renamed, &of_kind(&plain, "notes")] {
        denied(remove(key).await);
    }
    put(&destroyed, EMPTY.into()).await;
    put(&key("new-name"), state(2)).await;
    for key in [&destroyed, &renamed, &of_kind(&renamed, "infrastate-unit")] {
        assert!(remove(key).await.unwrap());
    }
}

#[tokio::test]
async fn what_the_server_acts_on_is_out_of_a_writers_reach() {
    let engine = memory();
    let url = serve(engine.clone()).await;
    let instance = Key::state(StateQuery::new("infrastate-instances", "web").unwrap());
    let servers_own = [
        of_kind(&instance, "infrastate-instance"),
        of_kind(&instance, "infrastate-instance-plan"),
        of_kind(&key("prod"), "infrastate-upload"),
        of_kind(&key("prod"), "infrastate-of-a-later-release"),
    ];
    for key in servers_own.iter().chain([&instance]) {
        engine.write(key, state(1), WriteOptions::new()).await.unwrap();
    }
    for (token, shown) in [("write", 0), ("run", 1), ("admin", 5)] {
        let storage = open(&url, token).await;
        let listed = storage.list_all(ListOptions::new().with_every_kind()).await.unwrap();
        let checked: Vec<_> = storage.check(CheckOptions::new()).try_collect().await.unwrap();
        assert_eq!((listed.len(), checked.len()), (shown, shown), "{token}");
        for key in [&instance].into_iter().chain(&servers_own).skip(shown) {
            denied(storage.get(key).await);
            denied(storage.write(key, state(2), WriteOptions::new()).await);
            denied(storage.remove(key, WriteOptions::new()).await);
            denied(storage.lock(key, &Lock::new("apply"), LockOptions::new()).await);
        }
    }
}

#[tokio::test]
async fn a_workspaces_tags_need_the_roles_of_its_state_and_stay_readable() {
    let (url, tags) = (serve(memory()).await, of_kind(&key("prod"), "infrastate-workspace"));
    let (writer, reader) = (open(&url, "write").await, open(&url, "read").await);
    let valid = r#"{"tags":{"app":""}}"#;
    writer.write(&tags, valid.into(), WriteOptions::new()).await.unwrap();
    let long = format!("{valid}{}", " ".repeat(1 << 20));
    for invalid in ["text", r#"{"tags":{"a,b":""}}"#, &long] {
        let refusal = writer.write(&tags, invalid.to_owned().into(), WriteOptions::new()).await;
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    denied(writer.remove(&tags, WriteOptions::new()).await);
    denied(reader.write(&tags, "{}".into(), WriteOptions::new()).await);
    assert_eq!(reader.get(&tags).await.unwrap().unwrap().bytes(), valid);
    assert_eq!(reader.list_all(ListOptions::new().with_every_kind()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_narrow_token_lists_its_own_without_naming_them() {
    let engine = memory();
    let url = serve(engine.clone()).await;
    let other_project = Key::state(StateQuery::new("bank", "prod").unwrap());
    for key in [key("prod"), key_of("acme", "prod"), key_of("zeta", "prod"), other_project] {
        engine.write(&key, state(1), WriteOptions::new()).await.unwrap();
    }
    for (token, own) in [("acme", key_of("acme", "prod")), ("shop", key("prod"))] {
        let storage = open(&url, token).await;
        let listed = storage.list_all(ListOptions::new()).await.unwrap();
        assert_eq!(Vec::from_iter(listed.iter().map(|it| it.key())), [&own]);
        assert_eq!(storage.complete_key(&key("prod")).unwrap(), own);
    }
}

#[tokio::test]
async fn a_write_restarts_the_servers_time_for_a_lock_but_leaves_a_lease_alone() {
    let (engine, hour) = (memory(), std::time::Duration::from_secs(3600));
    let api = StateApi::new(engine.clone(), tokens()).with_lock_ttl(hour).unwrap();
    let storage = open(&serve_with(api, None).await, "write").await;
    let end = async |key: &Key| engine.holder(key).await.unwrap().unwrap().lease_end().unwrap();
    for (key, options, is_extended) in [
        (key("plain"), LockOptions::new(), true),
        (key("leased"), LockOptions::new().with_lease(hour / 2), false),
    ] {
        let lock = Lock::new("apply");
        storage.lock(&key, &lock, options).await.unwrap();
        let before = end(&key).await;
        assert_eq!(before > Utc::now() + TimeDelta::minutes(45), is_extended);
        storage.write(&key, state(1), WriteOptions::new().with_lock_id(lock.id())).await.unwrap();
        assert_eq!(end(&key).await > before, is_extended);
    }
}

#[tokio::test]
async fn a_lock_outlasts_the_servers_time_only_while_its_handle_lives() {
    let (engine, ttl) = (memory(), std::time::Duration::from_millis(60));
    let api = StateApi::new(engine.clone(), tokens()).with_lock_ttl(ttl).unwrap();
    let storage = open(&serve_with(api, None).await, "write").await;
    storage.lock(&key("prod"), &Lock::new("apply"), LockOptions::new()).await.unwrap();
    let end = async || engine.holder(&key("prod")).await.unwrap().unwrap().lease_end().unwrap();
    let until = async |is_met: &dyn Fn(DateTime<Utc>) -> bool| {
        let waiting = async {
            while !is_met(end().await) {
                tokio::time::sleep(ttl / 6).await;
            }
        };
        tokio::time::timeout(ttl * 500, waiting).await.unwrap();
    };
    let first = end().await;
    until(&|end| end > first + ttl * 2).await;
    drop(storage);
    until(&|end| end + ttl * 3 < Utc::now()).await;
}
