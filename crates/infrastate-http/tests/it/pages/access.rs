//! Who sees which page.

use axum::body::Body;
use axum::http::Request;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use infrastate_http::{Grant, Role, StateApi, TokenTable};
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::{Key, LockOptions, StateStorage};
use serde_json::json;

use super::{NAMES, assert_has, crawl, disk, output, page, router, store, text};
use crate::harness::{basic, memory};

/// Two tenants with a state of the same name, in which every text starts with the tenant's.
async fn api() -> StateApi {
    let storage = memory();
    let mut tokens = TokenTable::new();
    for tenant in ["acme", "zeta"] {
        let key = Key::state(StateQuery::new("shop", "prod").unwrap().with_tenant(tenant).unwrap());
        for revision in 1..=2 {
            let id = format!("{tenant}-id-{revision}");
            let resources = json!([disk("main", json!({"id": id}), &[])]);
            let outputs = json!({"id": output(&id, false), "hush": output("hunter2", true)});
            store(&storage, &key, resources, outputs).await;
        }
        let lock = Lock::new("apply").with_who(format!("{tenant}-holder"));
        storage.lock(&key, &lock, LockOptions::new()).await.unwrap();
        tokens = tokens
            .with_token(tenant, tenant, [Grant::new(Role::Admin).with_tenant(tenant)])
            .unwrap();
    }
    let others = [
        ("admin", Grant::new(Role::Admin)),
        ("outputs", Grant::new(Role::ReadOutputs).with_tenant("acme")),
        ("blog", Grant::new(Role::Admin).with_tenant("acme").with_project("blog")),
    ];
    for (name, grant) in others {
        tokens = tokens.with_token(name, name, [grant]).unwrap();
    }
    StateApi::new(storage, tokens)
}

/// The address of every page, as it shows the state of `acme`.
fn addresses() -> Vec<String> {
    let paths = StateApi::routes().map(|(_, path)| path).filter(|path| path.starts_with("/ui/"));
    let addresses: Vec<_> = paths
        .map(|path| match path {
            "/ui/" => format!("{path}?tenant=acme"),
            "/ui/search" => format!("{path}?tenant=acme&value=-id-&inside=true"),
            "/ui/resource" | "/ui/blame" => format!("{path}?tenant=acme&{NAMES}&address=disk.main"),
            _ => format!("{path}?tenant=acme&{NAMES}"),
        })
        .collect();
    assert_eq!(addresses.len(), 8);
    addresses
}

#[tokio::test]
async fn no_page_shows_a_state_to_another_tenant_or_project() {
    let (caller, pinned) = (router(api().await), router(api().await.with_tenant("zeta")));
    for address in addresses() {
        assert_has(&page(&caller.with_token("acme"), &address, 200).await, &["acme-"]);
        for outsider in [caller.with_token("zeta"), pinned.with_token("admin")] {
            assert!(!page(&outsider, &address, 403).await.contains("acme-"), "{address}");
        }
        let unnamed = address.replace("tenant=acme", "");
        for (token, address) in [("blog", &address), ("blog", &unnamed), ("zeta", &unnamed)] {
            let answer = caller.with_token(token).get(address).await;
            assert!(!answer.text().contains("acme-"), "{token} {address}");
        }
    }
}

#[tokio::test]
async fn the_list_has_what_the_token_may_read() {
    let caller = router(api().await);
    let own = crawl(&caller.with_token("acme"), "/ui/").await;
    assert!(own.len() > 8 && own.values().all(|page| !page.contains("zeta")));
    let all = text(&caller.with_token("admin"), "/ui/", 200).await;
    assert_has(&all, &["2 states, 2 locked", "Locked by acme-holder", "Locked by zeta-holder"]);
}

#[tokio::test]
async fn a_token_for_outputs_sees_only_the_latest_open_outputs() {
    let caller = router(api().await).with_token("outputs");
    let outputs = format!("/ui/outputs?tenant=acme&{NAMES}");
    let shown = text(&caller, &outputs, 200).await;
    assert_has(&shown, &["id acme-id-2"]);
    assert!(["hush", "holder", "History", "Blame"].iter().all(|it| !shown.contains(it)), "{shown}");
    assert_has(&text(&caller, "/ui/", 403).await, &["Name one to see its outputs"]);

    let others = addresses().into_iter().filter(|address| *address != outputs);
    for address in others.chain([format!("{outputs}&revision=1"), outputs.replace("acme", "zeta")])
    {
        assert!(!page(&caller, &address, 403).await.contains("-id-"), "{address}");
    }
}

#[tokio::test]
async fn every_page_asks_for_a_token_and_is_confined() {
    let caller = router(api().await);
    for address in addresses().into_iter().chain(["/ui/no/page".into(), "/ui/state?x=%".into()]) {
        let refused = caller.get(&address).await.is(401);
        assert_eq!(refused.header("www-authenticate"), r#"Basic realm="infrastate""#);
        let answered = caller.with("authorization", &basic("", "acme")).get(&address).await;
        assert_ne!(answered.status, 401);
        for answer in [refused, answered] {
            let policy = answer.header("content-security-policy");
            assert_has(
                policy,
                &["default-src 'none'", "frame-ancestors 'none'", "base-uri 'none'"],
            );
            assert_eq!(answer.header("cache-control"), "no-store");
            assert_eq!(answer.header("content-type"), "text/html; charset=utf-8");
        }
    }
    caller.with_token("wrong").get("/ui/").await.is(401);
    assert_eq!(caller.with_token("admin").post("/ui/", "").await.is(405).header("allow"), "GET");
}

#[tokio::test]
async fn another_site_may_link_to_a_page_but_not_load_it_or_search() {
    let caller = router(api().await).with("authorization", &basic("ann", "acme"));
    let foreign = |mode, destination| {
        let caller = caller.with("sec-fetch-site", "cross-site");
        caller.with("sec-fetch-mode", mode).with("sec-fetch-dest", destination)
    };
    for address in addresses() {
        let linked = page(&foreign("navigate", "document"), &address, 200).await;
        assert_eq!(linked.contains("acme-"), !address.starts_with("/ui/search"), "{address}");
        for (mode, destination) in [("navigate", "iframe"), ("no-cors", "image"), ("cors", "empty")]
        {
            foreign(mode, destination).get(&address).await.is(403);
        }
    }
    foreign("navigate", "document").get("/states/shop/prod?tenant=acme").await.is(403);
}

#[tokio::test]
async fn the_folder_without_its_slash_redirects() {
    let service = TowerToHyperService::new(api().await.into_full_router::<()>());
    let answer = service.call(Request::get("/ui").body(Body::empty()).unwrap()).await.unwrap();
    assert_eq!(answer.status(), 302);
    assert_eq!(answer.headers()["location"], "ui/");
}
