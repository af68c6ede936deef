//! Bodies: checked, compressed, and bounded in size, number and time.

use std::io::{self, Read};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use infrastate_http::StateApi;
use infrastate_storage::Limits;
use tokio::time::{Instant, sleep};

use crate::harness::{Caller, PROD, gzip, lock, md5, memory, role_tokens, state, state_with};

/// `bytes` with no declared length, in chunks of `size` that each come after `pause`.
fn trickle(bytes: impl AsRef<[u8]>, size: usize, pause: Duration) -> Body {
    let chunks: Vec<_> = bytes.as_ref().chunks(size).map(Bytes::copy_from_slice).collect();
    Body::from_stream(stream::iter(chunks).then(move |chunk| async move {
        sleep(pause).await;
        io::Result::Ok(chunk)
    }))
}

fn padded(serial: u64, size: usize) -> String {
    state_with(serial, &"x".repeat(size - state_with(serial, "").len()))
}

#[tokio::test]
async fn a_digest_is_checked() {
    let caller = Caller::open(memory());
    caller
        .with("content-md5", &md5(state(2)))
        .post(PROD, state(1))
        .await
        .refuses(400, "bad-digest");
    for malformed in ["", "not base64", "YWJj"] {
        caller
            .with("content-md5", malformed)
            .post(PROD, state(1))
            .await
            .refuses(400, "bad-request");
    }
    caller.get(PROD).await.is(404);
}

#[tokio::test]
async fn gzip_is_taken_and_given() {
    let (caller, body) = (Caller::open(memory()), padded(1, 200_000));
    let zipping = caller.with("content-encoding", "gzip");
    for digest in [md5(gzip(&body)), md5(&body)] {
        zipping.with("content-md5", &digest).post(PROD, gzip(&body)).await.is(200);
    }
    let answer = caller.with("accept-encoding", "br, GZIP;q=0.5").get(PROD).await;
    assert_eq!(answer.header("content-encoding"), "gzip");
    let mut unzipped = String::new();
    flate2::read::GzDecoder::new(&answer.body[..]).read_to_string(&mut unzipped).unwrap();
    assert!(unzipped == body && answer.body.len() < 10_000);
    for refusing in ["identity", "br", "gzip;q=0", "gzip; q=0.0"] {
        assert!(caller.with("accept-encoding", refusing).get(PROD).await.body == body);
    }

    let whole = gzip(state(2));
    for broken in [&whole[..whole.len() - 1], &[&whole[..], b"more"].concat(), state(2).as_bytes()]
    {
        zipping.post(PROD, broken.to_vec()).await.refuses(400, "bad-request");
    }
    caller.with("content-encoding", "br").post(PROD, state(2)).await.is(415);
    zipping.with("content-encoding", "gzip").post(PROD, gzip(whole)).await.is(415);
}

#[tokio::test]
async fn the_limit_holds_however_a_body_is_sent() {
    let limits = Limits::new().with_document_size(20_000).with_lock_size(1_000);
    let caller = Caller::open(memory().with_limits(limits));
    let zipping = caller.with("content-encoding", "gzip");
    for (size, status) in [(20_001, 413), (20_000, 200)] {
        let body = padded(1, size);
        caller.post(PROD, trickle(&body, 7_000, Duration::ZERO)).await.is(status);
        zipping.post(PROD, gzip(&body)).await.is(status);
        caller.post(PROD, body).await.is(status);
    }

    let endless = || Body::from_stream(stream::repeat_with(|| io::Result::Ok("0123456789")));
    let bomb = gzip(vec![b' '; 500_000]);
    for (method, limit) in [("POST", 20_000), ("LOCK", 1_000), ("UNLOCK", 1_000)] {
        assert!(bomb.len() < limit);
        let expected = format!("the body is over the limit of {limit} bytes");
        assert_eq!(caller.send(method, PROD, endless()).await.refuses(413, "too-large"), expected);
        assert_eq!(
            zipping.send(method, PROD, bomb.clone()).await.refuses(413, "too-large"),
            expected
        );
    }
}

#[tokio::test]
async fn a_body_that_breaks_off_stores_nothing() {
    let caller = Caller::open(memory());
    caller.send("LOCK", PROD, lock("a")).await.is(200);
    for (method, start) in [("POST", state(1)), ("UNLOCK", String::new())] {
        let chunks = stream::iter([Ok(start), Err(io::Error::other("reset"))]);
        caller.send(method, &format!("{PROD}?ID=a"), Body::from_stream(chunks)).await.is(400);
    }
    caller.get(PROD).await.is(404);
    caller.get(&format!("{PROD}/holder")).await.is(200);
}

#[tokio::test]
async fn nothing_is_read_from_a_caller_who_may_not_write() {
    let caller = Caller::new(StateApi::new(memory(), role_tokens())).with_token("read-token");
    for method in ["POST", "LOCK", "UNLOCK"] {
        let unread = stream::repeat_with(|| -> io::Result<Bytes> { panic!("the body was read") });
        caller.send(method, PROD, Body::from_stream(unread)).await.is(403);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_body_is_cut_off_and_a_long_steady_one_is_not() {
    let (caller, second) = (Caller::open(memory()), Duration::from_secs(1));
    for (size, pause) in [(1, second), (100_000, 31 * second)] {
        let start = Instant::now();
        caller.post(PROD, trickle(state(1), size, pause)).await.refuses(408, "too-slow");
        assert_eq!(start.elapsed().as_secs(), 30);
    }
    caller.post(PROD, trickle(padded(1, 2 << 20), 16 << 10, second)).await.is(200);
}

#[tokio::test(start_paused = true)]
async fn uploads_take_turns_and_hold_up_nothing_else() {
    let caller = Caller::new(StateApi::unprotected(memory()).with_max_uploads(1));
    let (second, start) = (Duration::from_secs(1), Instant::now());
    let long = caller.post("/states/big/one", trickle(padded(1, 40 << 14), 16 << 10, second));
    let others = async {
        sleep(second).await;
        caller.send("LOCK", PROD, lock("a")).await.is(200);
        caller.get(PROD).await.is(404);
        caller.send("UNLOCK", PROD, lock("a")).await.is(200);
        assert_eq!(start.elapsed().as_secs(), 1);

        assert_eq!(caller.post(PROD, state(1)).await.is(503).header("retry-after"), "2");
        caller.post(PROD, state(1)).await.is(200);
        assert_eq!(start.elapsed().as_secs(), 40);
    };
    tokio::join!(long, others).0.is(200);
}

#[tokio::test(start_paused = true)]
async fn one_tenant_s_slow_uploads_hold_up_no_other_tenant() {
    let caller = Caller::new(StateApi::unprotected(memory()).with_max_uploads(2));
    let (second, start) = (Duration::from_secs(1), Instant::now());
    let slow = async |stack: &str| {
        let body = trickle(padded(1, 20 << 14), 16 << 10, second);
        caller.post(&format!("/states/big/{stack}?tenant=noisy"), body).await.is(200);
        start.elapsed().as_secs()
    };
    let quiet = async {
        sleep(second).await;
        caller.post(&format!("{PROD}?tenant=quiet"), state(1)).await.is(200);
        start.elapsed().as_secs()
    };
    assert_eq!(tokio::join!(slow("a"), slow("b"), slow("c"), quiet), (20, 20, 40, 1));
}
