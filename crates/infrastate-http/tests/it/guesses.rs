//! Wrong tokens, on a paused clock.

use std::time::Duration;

use futures_util::future::join_all;
use infrastate_http::StateApi;
use tokio::time::{Instant, sleep};

use crate::harness::{Caller, memory, role_tokens};

fn caller() -> Caller {
    Caller::new(StateApi::new(memory(), role_tokens()))
}

/// The status, and the milliseconds until it came.
async fn timed(caller: &Caller) -> (u16, u128) {
    let start = Instant::now();
    (caller.get("/states").await.status, start.elapsed().as_millis())
}

#[tokio::test(start_paused = true)]
async fn a_few_slips_are_free_and_more_are_slowed_until_they_stop() {
    let wrong = caller().with_token("wrong");
    for expected in [0, 0, 0, 0, 0, 250, 250, 250] {
        assert_eq!(timed(&wrong).await, (401, expected));
    }
    sleep(Duration::from_secs(2)).await;
    assert_eq!(timed(&wrong).await, (401, 0));
}

#[tokio::test(start_paused = true)]
async fn parallel_guesses_queue_and_hold_up_no_one_else() {
    let caller = caller();
    let wrong = caller.with_token("wrong");
    let others = async {
        sleep(Duration::from_millis(1)).await;
        assert_eq!(timed(&caller.with_token("read-token")).await, (200, 0));
        assert_eq!(timed(&caller.with_token("outputs-token")).await, (403, 0));
        assert_eq!(timed(&caller).await, (401, 0));
    };
    let (guesses, ()) = tokio::join!(join_all((0..200).map(|_| timed(&wrong))), others);
    let count = |outcome| guesses.iter().filter(|each| **each == outcome).count();
    let outcomes = [(401, 0), (401, 250), (401, 4750), (401, 5000), (429, 0)];
    assert_eq!(outcomes.map(count), [5, 1, 1, 45, 131]);
}

#[tokio::test(start_paused = true)]
async fn a_request_with_no_credentials_is_no_guess() {
    let caller = caller();
    for _ in 0..20 {
        assert_eq!(timed(&caller).await, (401, 0));
    }
    assert_eq!(timed(&caller.with_token("wrong")).await, (401, 0));
}
