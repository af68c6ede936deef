//! A storage in trouble, and a client that leaves.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::response::IntoResponse;
use infrastate_http::routes::Refusal;
use infrastate_model::Lock;
use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::upkeep::RepairOptions;
use infrastate_storage::{Error, Holder, StateStorage};
use tokio::time::sleep;

use crate::harness::{Caller, PROD, lock, prod, state};
use crate::troubled::Troubled;

#[tokio::test(start_paused = true)]
async fn an_outage_is_retried_and_never_looks_like_no_state() {
    let (store, storage) = Troubled::new();
    let caller = Caller::open(storage);
    store.is_down.store(true, SeqCst);
    for (method, address, body) in [
        ("GET", PROD, String::new()),
        ("GET", "/states", String::new()),
        ("GET", "/health", String::new()),
        ("POST", PROD, state(1)),
        ("LOCK", PROD, lock("a")),
        ("UNLOCK", PROD, lock("a")),
    ] {
        let message = caller.send(method, address, body).await.refuses(503, "unavailable");
        assert!(!message.contains("db.internal"), "{message}");
    }
    store.is_down.store(false, SeqCst);
    sleep(Duration::from_secs(2)).await;
    caller.get("/health").await.is(200);
}

#[tokio::test(start_paused = true)]
async fn health_checks_do_not_load_the_storage() {
    let (store, storage) = Troubled::new();
    let caller = Caller::open(storage);
    caller.get("/health").await.is(200);
    let after_one = store.gets.load(SeqCst);
    assert!(after_one > 0);
    for _ in 0..10 {
        caller.get("/health").await.is(200);
    }
    assert_eq!(store.gets.load(SeqCst), after_one);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_is_settled_by_the_clients_retry() {
    let (store, storage) = Troubled::new();
    let caller = Caller::open(storage);
    caller.post(PROD, state(1)).await.is(200);
    let locked = format!("{PROD}?ID=a");
    for (method, address, body) in
        [("LOCK", PROD, lock("a")), ("POST", &locked, state(2)), ("UNLOCK", PROD, lock("a"))]
    {
        store.dies_in_commit.store(true, SeqCst);
        caller.send(method, address, body.clone()).await.refuses(500, "outcome-unknown");
        store.is_down.store(false, SeqCst);
        caller.send(method, address, body).await.is(200);
    }
    assert_eq!(caller.get("/states").await.json()["states"][0]["revision"], 2);
    caller.get(&format!("{PROD}/holder")).await.is(204);
}

/// A retry could break the next holder's lock, or remove the next writer's state.
#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_that_is_unsafe_to_repeat_is_not_retried() {
    let (store, storage) = Troubled::new();
    let caller = Caller::open(storage);
    caller.post(PROD, state(1)).await.is(200);
    caller.send("LOCK", PROD, lock("a")).await.is(200);
    for method in ["UNLOCK", "DELETE"] {
        store.dies_in_commit.store(true, SeqCst);
        caller.send(method, PROD, "").await.refuses(409, "outcome-unknown");
        store.is_down.store(false, SeqCst);
    }
}

#[tokio::test(start_paused = true)]
async fn a_received_write_outlives_its_request() {
    let (store, storage) = Troubled::new();
    let caller = Caller::open(storage);
    let gate = store.gate.write().await;
    tokio::select! {
        answer = caller.post(PROD, state(1)) => panic!("{answer:?}"),
        () = store.at_gate.notified() => drop(gate),
    }
    sleep(Duration::from_secs(1)).await;
    assert_eq!(caller.get(PROD).await.text(), state(1));
}

/// With no ID in the answer, `-lock-timeout` does not wait.
#[tokio::test]
async fn a_holder_that_the_backend_cannot_name_still_has_an_id() {
    let response = Refusal::from(Error::locked(&prod(), Holder::unknown())).into_response();
    let body = axum::body::to_bytes(response.into_body(), 1_000).await.unwrap();
    assert_eq!(Lock::from_bytes(&body).unwrap().id(), "unknown");
}

#[tokio::test]
async fn a_head_from_a_backup_takes_no_lock_and_no_change_until_it_is_repaired() {
    let (store, storage) = Troubled::new();
    let caller = Caller::open(storage.clone());
    caller.post(PROD, state(1)).await.is(200);
    let head = store.list(&PageRequest::new("h/")).await.unwrap().entries()[0].0.clone();
    let backup = store.get(&head).await.unwrap().unwrap();
    for serial in 2..=4 {
        caller.post(PROD, state(serial)).await.is(200);
    }
    let newest = store.get(&head).await.unwrap().unwrap();
    assert!(store.put(&head, backup.value().clone(), Some(newest.version())).await.unwrap());

    for (method, body) in [("LOCK", lock("a")), ("POST", state(9)), ("DELETE", String::new())] {
        caller.send(method, PROD, body).await.refuses(500, "unreadable");
    }
    storage.repair(&prod(), RepairOptions::new()).await.unwrap();
    caller.send("LOCK", PROD, lock("a")).await.is(200);
    assert_eq!(caller.get(PROD).await.text(), state(4));
}
