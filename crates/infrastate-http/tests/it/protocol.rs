//! The http backend protocol.

use axum::Router;
use infrastate_http::StateApi;
use infrastate_model::Lock;
use infrastate_storage::ReadOnly;
use infrastate_test_support::data;

use crate::harness::{Caller, PROD, lock, md5, memory, state};

fn files(folder: &str, extension: &str) -> Vec<(String, Vec<u8>)> {
    let paths = std::fs::read_dir(data::path(folder)).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths
        .filter(|path| path.extension().unwrap() == extension)
        .map(|path| (path.file_stem().unwrap().display().to_string(), std::fs::read(path).unwrap()))
        .collect();
    assert!(files.len() > 10);
    files
}

#[tokio::test]
async fn every_recorded_state_comes_back_byte_for_byte() {
    let caller = Caller::open(memory());
    for (name, bytes) in files("states", "tfstate") {
        let address = format!("/states/recorded/{name}");
        caller.get(&address).await.refuses(404, "not-found");
        caller.with("content-md5", &md5(&bytes)).post(&address, bytes.clone()).await.is(200);
        let answer = caller.get(&address).await.is(200);
        assert_eq!(answer.body, bytes, "{name}");
        assert_eq!(answer.header("cache-control"), "no-store");
    }
}

#[tokio::test]
async fn every_recorded_lock_excludes_others_by_either_route() {
    let routes = [("LOCK", "UNLOCK", ""), ("POST", "DELETE", "/lock"), ("LOCK", "UNLOCK", "/lock")];
    for (name, body) in files("locks", "json") {
        for (take, release, suffix) in routes {
            let (caller, address) = (Caller::open(memory()), format!("{PROD}{suffix}"));
            let holder = caller.with("content-md5", &md5(&body));
            // Each request is sent twice, as after a lost answer.
            for _ in 0..2 {
                holder.send(take, &address, body.clone()).await.is(200);
            }
            assert_eq!(
                caller.send(take, &address, lock("rival")).await.is(423).body,
                body,
                "{name}"
            );
            assert_eq!(caller.send(release, &address, lock("rival")).await.is(423).body, body);
            let id = Lock::from_bytes(&body).unwrap().id().to_owned();
            for _ in 0..2 {
                caller.post(&format!("{PROD}?ID={id}"), state(1)).await.is(200);
            }
            for _ in 0..2 {
                holder.send(release, &address, body.clone()).await.is(200);
            }
            caller.send(take, &address, lock("rival")).await.is(200);
            assert_eq!(caller.get(&format!("{PROD}/history")).await.json()[0]["lock_id"], id);
        }
    }
}

#[tokio::test]
async fn only_the_holder_changes_a_locked_state() {
    let caller = Caller::open(memory());
    caller.post(PROD, state(1)).await.is(200);
    caller.send("LOCK", PROD, lock("a")).await.is(200);
    for method in ["POST", "PUT", "DELETE"] {
        for (query, status) in [("", 423), ("?ID=", 423), ("?ID=b", 409)] {
            let answer = caller.send(method, &format!("{PROD}{query}"), state(2)).await;
            assert_eq!(answer.is(status).json()["Who"], "a@host");
        }
    }
    assert_eq!(caller.get(PROD).await.text(), state(1));
    caller.send("PUT", &format!("{PROD}?ID=a"), state(2)).await.is(200);
    for _ in 0..2 {
        caller.send("DELETE", &format!("{PROD}?ID=a"), "").await.is(200);
    }
    caller.get(PROD).await.is(404);
}

#[tokio::test]
async fn each_form_of_force_unlock_fences_the_former_holder() {
    let as_tofu = data::read("locks/tofu-http-force-unlock.json");
    let id = Lock::from_bytes(&as_tofu).unwrap().id().to_owned();
    let named = format!("{PROD}?ID={id}");
    for (address, body) in [(PROD, as_tofu), (PROD, Vec::new()), (&named, Vec::new())] {
        let caller = Caller::open(memory());
        caller.send("LOCK", PROD, lock(&id)).await.is(200);
        caller.with("content-md5", &md5(&body)).send("UNLOCK", address, body).await.is(200);
        caller.post(&named, state(1)).await.refuses(409, "lock-not-held");
        caller.send("LOCK", PROD, lock(&id)).await.refuses(409, "lock-not-held");

        caller.send("LOCK", PROD, lock("next")).await.is(200);
        caller.send("UNLOCK", PROD, lock(&id)).await.is(200);
        assert_eq!(caller.get(&format!("{PROD}/holder")).await.json()["ID"], "next");
        caller.get(PROD).await.is(404);
    }
}

#[tokio::test]
async fn a_bad_lock_neither_locks_nor_passes_for_a_force_unlock() {
    let caller = Caller::open(memory());
    caller.send("LOCK", PROD, "").await.refuses(400, "invalid-lock");
    caller.send("LOCK", PROD, lock("a")).await.is(200);
    for body in [" ", "{}", "null", "[1]", r#"{"ID":""}"#, r#"{"ID":7}"#, r#"{"ID":"a""#] {
        caller.send("LOCK", PROD, body).await.refuses(400, "invalid-lock");
        caller.send("UNLOCK", PROD, body).await.refuses(400, "invalid-lock");
    }
    caller.send("UNLOCK", &format!("{PROD}?ID="), "").await.is(400);
    caller.send("UNLOCK", &format!("{PROD}?ID=b"), "").await.is(423);
    caller.send("UNLOCK", &format!("{PROD}?ID=b"), lock("a")).await.is(400);
    // As from a proxy that drops the body of a DELETE.
    let stripped = caller.with("content-md5", &md5(lock("b")));
    stripped.send("DELETE", &format!("{PROD}/lock"), "").await.refuses(400, "bad-digest");
    assert_eq!(caller.get(&format!("{PROD}/holder")).await.json()["ID"], "a");
}

#[tokio::test]
async fn what_is_no_whole_or_newer_state_is_refused() {
    let caller = Caller::open(memory());
    caller.post(PROD, state(2)).await.is(200);
    for body in ["", "{}", "null", "<html>", &lock("a"), &state(3)[..150]] {
        caller.post(PROD, body.to_owned()).await.refuses(400, "invalid-state");
    }
    let message = caller.post(PROD, state(1)).await.refuses(409, "conflict");
    assert!(message.contains("serial 1 does not follow the stored serial 2"), "{message}");
    assert_eq!(caller.get(PROD).await.text(), state(2));
}

#[tokio::test]
async fn a_lock_can_be_demanded() {
    let caller = Caller::new(StateApi::unprotected(memory()).with_require_lock(true));
    for method in ["POST", "PUT", "DELETE"] {
        caller.send(method, PROD, state(1)).await.refuses(428, "lock-required");
        caller.send(method, &format!("{PROD}?ID="), state(1)).await.is(428);
        caller.send(method, &format!("{PROD}?ID=made-up"), state(1)).await.is(409);
    }
    caller.send("LOCK", PROD, lock("a")).await.is(200);
    caller.post(&format!("{PROD}?ID=a"), state(1)).await.is(200);
}

#[tokio::test]
async fn a_write_can_be_conditional() {
    let caller = Caller::open(memory());
    let create = caller.with("if-none-match", "*");
    let first = create.post(PROD, state(1)).await.is(200);
    create.post(PROD, state(2)).await.refuses(412, "conflict");
    assert_eq!(caller.get(PROD).await.header("etag"), first.header("etag"));

    let update = caller.with("if-match", first.header("etag"));
    update.post(PROD, state(2)).await.is(200);
    update.post(PROD, state(3)).await.is(412);
    update.send("DELETE", PROD, "").await.is(412);
    for (name, value) in [("if-match", "*"), ("if-match", "W/\"YQ\""), ("if-none-match", "\"YQ\"")]
    {
        caller.with(name, value).post(PROD, state(3)).await.is(400);
    }
    assert_eq!(caller.get(PROD).await.text(), state(2));
}

#[tokio::test]
async fn a_conditional_write_keeps_to_lineage_and_serial_unless_it_is_forced() {
    let caller = Caller::open(memory());
    let first = caller.post(PROD, state(5)).await.is(200);
    let update = caller.with("if-match", first.header("etag"));
    update.post(PROD, state(4)).await.is(409);
    update.post(PROD, state(6).replace("one", "other")).await.is(409);
    caller.with("infrastate-force", "true").post(PROD, state(4)).await.is(409);
    update.with("infrastate-force", "true").post(PROD, state(4)).await.is(200);
    assert_eq!(caller.get(PROD).await.text(), state(4));
}

#[tokio::test]
async fn a_wrong_method_is_told_the_right_ones() {
    let caller = Caller::open(memory());
    let answer = caller.get(&format!("{PROD}/lock")).await.is(405);
    assert_eq!(answer.header("allow"), "POST, DELETE, LOCK, UNLOCK");
    caller.send("PATCH", PROD, state(1)).await.refuses(405, "wrong-method");
    caller.post(PROD, state(1)).await.is(200);
    assert_eq!(caller.send("HEAD", PROD, "").await.is(200).body, "");
}

#[tokio::test]
async fn a_read_only_storage_is_served_for_reading() {
    let storage = memory();
    Caller::open(storage.clone()).post(PROD, state(1)).await.is(200);
    let caller = Caller::open(ReadOnly::new(storage));
    caller.get(PROD).await.is(200);
    caller.post(PROD, state(2)).await.refuses(403, "read-only");
}

#[tokio::test]
async fn the_routes_work_nested_in_another_router() {
    let routes = StateApi::unprotected(memory()).into_router();
    let caller = Caller::of_router(Router::new().nest("/v1/{team}", routes));
    caller.post("/v1/x/states/a%2Fb/c?tenant=t", state(1)).await.is(200);
    assert_eq!(caller.get("/v1/x/states?tenant=t").await.json()["states"][0]["project"], "a/b");
}
