//! `/metrics`, and which router has it.

use axum::Router;
use axum::routing::get;
use infrastate_http::{Grant, Role, StateApi, TokenTable};

use crate::harness::{Caller, lock, memory, state};

fn api() -> StateApi {
    let grant = Grant::new(Role::Write).with_tenant("named-tenant");
    let tokens = TokenTable::new().with_token("named-operator", "token", [grant]).unwrap();
    StateApi::new(memory(), tokens)
}

#[tokio::test]
async fn they_need_a_token_and_hold_nothing_that_a_caller_chose() {
    let anyone = Caller::of_router(Router::new().nest("/tofu", api().into_full_router()));
    anyone.get("/tofu/metrics").await.is(401);
    anyone.with_token("named-guess").get("/tofu/metrics").await.is(401);

    let caller = anyone.with_token("token");
    for number in 0..3 {
        let address = format!("/tofu/states/named-project/named-{number}?tenant=named-tenant");
        caller.post(&address, state(1)).await.is(200);
        caller.send("LOCK", &address, lock("named-lock")).await.is(200);
        caller.send(&format!("NAMED{number}"), &address, "").await.is(405);
        caller.get(&format!("/tofu/states/named-{number}")).await.is(400);
    }
    let answer = caller.get("/tofu/metrics").await.is(200);
    assert!(answer.header("content-type").starts_with("application/openmetrics-text"));
    let text = answer.text();
    assert!(!text.to_lowercase().contains("named"), "{text}");
    let mut lines: Vec<_> = text.lines().filter(|line| !line.contains("duration")).collect();
    lines.retain(|line| !line.starts_with('#'));
    lines.sort_unstable();
    insta::assert_snapshot!(lines.join("\n"));
    let count = r#"duration_seconds_count{method="POST",route="/states/{project}/{stack}"} 3"#;
    assert!(text.contains(count), "{text}");
}

#[tokio::test]
async fn the_plain_router_leaves_a_services_own_paths_alone() {
    let own = Router::new().route("/metrics", get(async || "mine")).route("/ui", get(async || ""));
    let caller = Caller::of_router(own.merge(api().into_router()));
    assert_eq!(caller.get("/metrics").await.text(), "mine");
    caller.get("/states").await.is(401);
}
