//! The readers' memory budget. An answer that a test keeps stands for a reader on a slow link.

use std::time::Duration;

use futures_util::future::join_all;
use infrastate_http::StateApi;
use tokio::time::{Instant, sleep};

use crate::harness::{Caller, memory, state, state_with};

const BUDGET: usize = 100_000;

fn caller() -> Caller {
    let api = StateApi::unprotected(memory()).with_read_memory(BUDGET as u64);
    Caller::of_router(api.into_full_router())
}

async fn store(caller: &Caller, address: &str, serial: u64, size: usize) -> String {
    let text = state_with(serial, &"x".repeat(size));
    caller.post(address, text.clone()).await.is(200);
    text
}

async fn reserved(caller: &Caller) -> usize {
    let text = caller.get("/metrics").await.text();
    let value = text.lines().find_map(|line| line.strip_prefix("infrastate_read_memory_bytes "));
    value.unwrap().parse().unwrap()
}

#[tokio::test]
async fn every_kind_of_answer_counts_until_it_is_sent() {
    let caller = caller();
    store(&caller, "/states/p/s", 1, 10_000).await;
    for reader in [caller.clone(), caller.with("accept-encoding", "gzip")] {
        for rest in ["", "/p/s", "/p/s/history", "/p/s/history/1", "/p/s/outputs"] {
            let answer = reader.get(&format!("/states{rest}")).await.is(200);
            assert_eq!(reserved(&caller).await, answer.body.len(), "{rest}");
            drop(answer);
            assert_eq!(reserved(&caller).await, 0);
        }
    }
}

#[tokio::test]
async fn readers_of_one_version_share_a_copy_and_never_get_an_old_one() {
    let caller = caller();
    let old = store(&caller, "/states/p/s", 1, 20_000).await;
    let answers = join_all((0..32).map(|_| caller.get("/states/p/s"))).await;
    assert!(answers.iter().all(|answer| answer.text() == old));
    assert_eq!(reserved(&caller).await, old.len());

    let zipped = caller.with("accept-encoding", "gzip").get("/states/p/s").await;
    assert_eq!(zipped.header("content-encoding"), "gzip");
    let new = store(&caller, "/states/p/s", 2, 20_000).await;
    assert_eq!(caller.get("/states/p/s").await.text(), new);
    caller.send("DELETE", "/states/p/s", "").await.is(200);
    caller.get("/states/p/s").await.is(404);
    caller.get("/states/p/s/history/9").await.is(404);
    assert_eq!(caller.get("/states/p/s/history/1").await.text(), old);
}

#[tokio::test(start_paused = true)]
async fn readers_wait_for_as_long_as_their_queue_moves() {
    let caller = caller();
    for serial in 1..=20 {
        store(&caller, "/states/p/s", serial, 20_000).await;
    }
    let read_slowly = async |number| {
        let _answer = caller.get(&format!("/states/p/s/history/{number}")).await.is(200);
        assert!(reserved(&caller).await <= BUDGET);
        sleep(Duration::from_secs(20)).await;
    };
    let start = Instant::now();
    join_all((1..=20).map(read_slowly)).await;
    assert!(start.elapsed() > Duration::from_secs(100));
}

#[tokio::test(start_paused = true)]
async fn a_state_over_the_budget_is_served_alone_and_stalls_no_other_tenant() {
    let caller = caller();
    let [first, second, other] =
        ["1?tenant=a", "2?tenant=a", "1?tenant=b"].map(|rest| format!("/states/p/{rest}"));
    for address in [&first, &second, &other] {
        store(&caller, address, 1, BUDGET * 2).await;
    }
    caller.post("/states/p/small?tenant=a", state(1)).await.is(200);

    let slow = caller.get(&first).await.is(200);
    caller.get(&other).await.is(200);
    caller.get("/states/p/small?tenant=a").await.is(200);
    let start = Instant::now();
    for answer in join_all((0..5).map(|_| caller.get(&second))).await {
        answer.refuses(503, "unavailable");
    }
    assert_eq!(start.elapsed(), Duration::from_secs(30));
    drop(slow);
    caller.get(&second).await.is(200);
}
