//! Locks that others may take over. Leases run on the wall clock, so these tests really wait.

use std::time::Duration;

use infrastate_http::{ErrorKind, StateApi};
use infrastate_storage::{Engine, ReadOnly, StateStorage};
use tokio::time::sleep;

use crate::harness::{Caller, PROD, lock, memory, prod, state};

const SHORT: Duration = Duration::from_millis(20);
const LONG: Duration = Duration::from_secs(3600);

/// Each call stands for another server on the same store.
fn server(storage: &Engine, ttl: Duration) -> Caller {
    Caller::new(StateApi::unprotected(storage.clone()).with_lock_ttl(ttl).unwrap())
}

fn under(lock_id: &str) -> String {
    format!("{PROD}?ID={lock_id}")
}

#[tokio::test]
async fn a_dead_jobs_lock_is_taken_over_and_its_holder_fenced() {
    let storage = memory();
    let (first, second) = (server(&storage, SHORT), server(&storage, LONG));
    first.send("LOCK", PROD, lock("dead")).await.is(200);
    sleep(SHORT * 2).await;
    second.send("LOCK", PROD, lock("next")).await.is(200);

    assert_eq!(first.post(&under("dead"), state(1)).await.is(409).json()["ID"], "next");
    assert_eq!(first.send("LOCK", PROD, lock("third")).await.is(423).json()["ID"], "next");
    second.post(&under("next"), state(2)).await.is(200);
    second.send("UNLOCK", PROD, lock("next")).await.is(200);
    first.post(&under("dead"), state(3)).await.refuses(409, "lock-not-held");
    assert_eq!(first.get(PROD).await.text(), state(2));
}

#[tokio::test]
async fn a_late_holder_with_no_contender_writes_and_gets_its_time_anew() {
    let storage = memory();
    server(&storage, SHORT).send("LOCK", PROD, lock("slow")).await.is(200);
    sleep(SHORT * 2).await;
    let caller = server(&storage, LONG);
    caller.post(&under("slow"), state(1)).await.is(200);
    caller.send("LOCK", PROD, lock("next")).await.is(423);
    caller.send("UNLOCK", PROD, lock("slow")).await.is(200);
}

#[tokio::test]
async fn a_lock_from_before_the_setting_ends_after_it_was_first_in_the_way() {
    let storage = memory();
    // Its own time is years ago, and must count for nothing.
    Caller::open(storage.clone()).send("LOCK", PROD, lock("old")).await.is(200);
    let lease_end = async || storage.holder(&prod()).await.unwrap().unwrap().lease_end();
    assert_eq!(lease_end().await, None);

    server(&storage, SHORT).send("LOCK", PROD, lock("next")).await.is(423);
    sleep(SHORT * 2).await;
    server(&storage, LONG).send("LOCK", PROD, lock("next")).await.is(200);

    let end = lease_end().await;
    server(&storage, SHORT).send("LOCK", PROD, lock("third")).await.is(423);
    assert_eq!(lease_end().await, end, "a contender moved the end of a lease");
}

#[test]
fn a_time_that_cannot_be_honored_is_refused() {
    let error = StateApi::unprotected(ReadOnly::new(memory())).with_lock_ttl(LONG).unwrap_err();
    assert!(error.to_string().contains("lacks leases"), "{error}");
    for ttl in [Duration::ZERO, Duration::MAX] {
        let error = StateApi::unprotected(memory()).with_lock_ttl(ttl).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidSetting);
    }
}
