//! What each caller reaches. The tests walk the table of routes, so a new route is covered too.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use axum::{Extension, Router};
use infrastate_http::{
    AccessRequest, Action, Authorizer, Decision, Grant, Role, StateApi, TokenTable, async_trait,
};
use infrastate_storage::Engine;
use serde_json::json;

use crate::harness::{Answer, Caller, PROD, basic, lock, memory, role_tokens, state, state_with};
use crate::troubled::Troubled;

/// A request that succeeds on what [`stock`] stores, for a caller who is allowed.
#[derive(Debug)]
struct Probe {
    method: &'static str,
    route: &'static str,
    parameter: &'static str,
    body: String,
}

fn probes() -> Vec<Probe> {
    let mut probes = Vec::new();
    for (method, route) in
        infrastate_http::StateApi::routes().filter(|(_, route)| route.starts_with("/states"))
    {
        let mut add = |parameter, body| probes.push(Probe { method, route, parameter, body });
        match (method, route.ends_with("/lock")) {
            ("LOCK", _) | ("POST", true) => add("", lock("held")),
            ("UNLOCK", _) | ("DELETE", true) => {
                add("", lock("held"));
                add("", String::new());
            }
            ("GET", _) if route.contains("outputs") => {
                add("", String::new());
                add("sensitive=true", String::new());
            }
            ("GET", _) => add("", String::new()),
            _ => add("ID=held", state(2)),
        }
    }
    probes
}

impl Probe {
    async fn send(&self, caller: &Caller, scope: &str) -> Answer {
        let path = self.route.replace("{project}/{stack}", "shop/prod").replace("{revision}", "1");
        caller
            .send(self.method, &format!("{path}?{scope}&{}", self.parameter), self.body.clone())
            .await
    }
}

/// A locked `shop/prod` in each scope, and another beside it, all of which tell their scope.
async fn stock(storage: &Engine, scopes: &[&str]) {
    let caller = Caller::open(storage.clone());
    for scope in scopes {
        let text = format!("of <{scope}>");
        caller.post(&format!("{PROD}?{scope}"), state_with(1, &text)).await.is(200);
        caller.post(&format!("/states/blog/prod?{scope}"), state_with(1, &text)).await.is(200);
        caller.send("LOCK", &format!("{PROD}?{scope}"), lock("held")).await.is(200);
    }
}

#[tokio::test]
async fn a_tenants_token_reaches_nothing_of_another_tenant_on_any_route() {
    let others =
        ["tenant=globex", "", "tenant=ACME", "tenant=acme%20", "tenant=acme%2F..%2Fglobex"];
    let grants = [Grant::new(Role::Admin).with_tenant("acme")];
    let tokens = TokenTable::new().with_token("acme", "acme-token", grants).unwrap();
    for probe in probes() {
        let (store, storage) = Troubled::new();
        stock(&storage, &others).await;
        stock(&storage, &["tenant=acme"]).await;
        let caller = Caller::new(StateApi::new(storage.clone(), tokens.clone()));
        let (open, acme) = (Caller::open(storage), caller.with_token("acme-token"));

        // A store that is down would turn any use of it into a 503.
        store.is_down.store(true, SeqCst);
        for scope in others.into_iter().chain(["tenant=nobody"]) {
            probe.send(&acme, scope).await.refuses(403, "forbidden");
        }
        probe.send(&acme, "tenant=acme&tenant=globex").await.is(400);
        probe.send(&caller, "tenant=acme").await.refuses(401, "unauthenticated");
        probe.send(&caller.with_token("wrong"), "tenant=acme").await.is(401);
        store.is_down.store(false, SeqCst);

        let own = probe.send(&acme, "tenant=acme").await.is(200).text();
        assert_eq!(own.matches("of <").count(), own.matches("of <tenant=acme>").count());
        assert_eq!(own.matches(r#""tenant":"#).count(), own.matches(r#""tenant":"acme""#).count());
        for scope in others {
            let listing = open.get(&format!("/states?project=shop&{scope}")).await.json();
            let row = &listing["states"][0];
            assert_eq!(
                (&row["revision"], &row["lock"]["ID"]),
                (&json!(1), &json!("held")),
                "{probe:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_projects_token_reaches_nothing_of_another_project() {
    let grants = [Grant::new(Role::Admin).with_project("blog")];
    let tokens = TokenTable::new().with_token("blog", "blog-token", grants).unwrap();
    let storage = memory();
    stock(&storage, &["", "tenant=acme"]).await;
    let caller = Caller::new(StateApi::new(storage, tokens)).with_token("blog-token");
    for probe in probes().iter().filter(|probe| probe.route != "/states") {
        probe.send(&caller, "").await.is(403);
    }
    caller.get("/states/blog/prod").await.is(200);
    caller.get("/states/blog/prod?tenant=acme").await.is(403);
    let listing = caller.get("/states").await.is(200).text();
    assert!(listing.contains("blog") && !listing.contains("shop"), "{listing}");
    assert_eq!(caller.get("/states?project=shop").await.json()["states"], json!([]));
}

#[tokio::test]
async fn each_route_needs_its_role() {
    let mut table = Vec::new();
    for probe in probes() {
        let mut allowed = Vec::new();
        for role in ["outputs", "read", "write", "admin"] {
            let storage = memory();
            stock(&storage, &[""]).await;
            let caller = Caller::new(StateApi::new(storage, role_tokens()));
            let answer = probe.send(&caller.with_token(&format!("{role}-token")), "").await;
            assert!(role != "outputs" || !answer.text().contains("hidden"), "{probe:?}");
            match answer.status {
                200 => allowed.push(role),
                _ => drop(answer.refuses(403, "forbidden")),
            }
        }
        let Probe { method, route, parameter, body } = probe;
        let body = if body.is_empty() { "" } else { "body" };
        table.push(format!("{method:6} {route:44} {parameter:14} {body:4} {}", allowed.join(" ")));
    }
    insta::assert_snapshot!(table.join("\n"));
}

#[tokio::test]
async fn no_credential_or_state_reaches_an_answer_or_the_log() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let writer = std::sync::Mutex::new(file.reopen().unwrap());
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(writer);
    // For the whole process, since one thread's subscriber misses events that others saw first.
    tracing::subscriber::set_global_default(log.finish()).unwrap();

    let tokens =
        TokenTable::new().with_shared_token("right-s3cret", [Grant::new(Role::Admin)]).unwrap();
    let headers = [
        basic("carol", "right-s3cret"),
        basic("right-s3cret", "right-s3cret"),
        basic("right-s3cret", ""),
        basic("carol", "wrong-s3cret"),
        "Bearer right-s3cret".to_owned(),
        "Basic right-s3cret".to_owned(),
        "right-s3cret".to_owned(),
    ];
    let mut seen = format!("{:?}", StateApi::new(memory(), tokens.clone()));
    for probe in probes() {
        let storage = memory();
        stock(&storage, &[""]).await;
        let caller = Caller::new(StateApi::new(storage.clone(), tokens.clone()));
        for header in &headers {
            for scope in ["", "token=right-s3cret", "right-s3cret"] {
                let answer = probe.send(&caller.with("authorization", header), scope).await;
                assert!(answer.status == 200 || !answer.text().contains("hunter2"));
                seen += &format!("{:?}{}", answer.headers, answer.text());
            }
        }
        seen += &Caller::open(storage).get(&format!("{PROD}/history")).await.text();
    }

    let logged = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned();
    assert!(logged.contains(r#"key=shop/prod operator="carol""#), "{logged}");
    assert!(!logged.contains("hunter2"));
    for secret in ["s3cret", &headers[0][6..], &headers[3][6..]] {
        assert!(!logged.contains(secret) && !seen.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn with_no_token_a_web_page_reaches_nothing() {
    let storage = memory();
    stock(&storage, &[""]).await;
    let caller = Caller::open(storage);
    let local = caller.with("host", "localhost:8080");
    for foreign in [
        caller.with("host", "rebound.example:8080"),
        caller.with("host", "localhost.example"),
        caller.with("host", "127.0.0.1.example"),
        caller.with("host", "0.0.0.0:8080"),
        local.with("host", "rebound.example"),
        local.with("origin", "https://page.example"),
        local.with("origin", "http://localhost:3000"),
        local.with("origin", "null"),
        local.with("sec-fetch-site", "cross-site"),
    ] {
        for probe in probes() {
            probe.send(&foreign, "").await.refuses(403, "foreign-origin");
        }
    }
    for host in ["localhost", "LOCALHOST:1", "127.0.0.1:8080", "127.9.9.9", "[::1]:8080"] {
        let own = caller.with("host", host).with("origin", &format!("http://{host}"));
        own.with("sec-fetch-site", "same-origin").get(PROD).await.is(200);
    }
}

#[tokio::test]
async fn a_web_page_cannot_use_the_password_that_a_browser_remembers() {
    let caller = Caller::new(StateApi::new(memory(), role_tokens())).with("host", "state.example");
    let page = caller.with("sec-fetch-site", "cross-site");
    page.with("authorization", &basic("a", "write-token")).post(PROD, state(1)).await.is(403);
    page.with_token("write-token").post(PROD, state(1)).await.is(200);
}

#[tokio::test]
async fn an_authorizer_sees_what_a_middleware_found() {
    #[derive(Clone)]
    struct User(&'static str);
    struct Custom;

    #[async_trait]
    impl Authorizer for Custom {
        async fn authorize(&self, request: &AccessRequest<'_>) -> Decision {
            match (request.action(), request.header("x-outage")) {
                (Action::Read, Some(_)) => Decision::Unavailable,
                _ => Decision::AllowAs(request.extension::<User>().unwrap().0.to_owned()),
            }
        }
    }

    let authorizer: Arc<dyn Authorizer> = Arc::new(Custom);
    let router: Router = StateApi::new(memory(), authorizer).into_router();
    let caller = Caller::of_router(router.layer(Extension(User("dana"))));
    caller.post(PROD, state(1)).await.is(200);
    assert_eq!(caller.get("/states").await.json()["states"][0]["operator"], "dana");
    // A listing is never cut short in silence.
    caller.with("x-outage", "1").get("/states").await.refuses(503, "unavailable");
}
