//! Locks, and the writes that they allow.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use infrastate_model::Lock;
use infrastate_storage::{
    HistoryOptions, Key, Kind, ListOptions, LockOptions, StateStorage, StateStorageExt,
};
use serde_json::json;

use super::{PROD, Site, refusal, text};
use crate::harness::{lock, prod, state, state_with};

async fn with_state() -> Site {
    let site = Site::new().await;
    site.put(&prod(), state(1)).await;
    site
}

#[tokio::test]
async fn an_upload_url_stores_its_own_state_once() {
    let site = with_state().await;
    let (run, nobody) = (site.tofu("write"), site.nobody());
    let workspace = run.begin().await;
    let version =
        run.announce(&workspace, &state(2), json!({})).await.is(201).json()["data"].take();
    let url = text(&version["attributes"]["hosted-state-upload-url"]);
    let copy = text(&version["attributes"]["hosted-json-state-upload-url"]);
    let address = format!("state-versions/{}", text(&version["id"]));
    assert!(url.starts_with("https://127.0.0.1:"), "{url}");
    assert_eq!(run.data(&address).await["attributes"]["status"], "pending");

    refusal(nobody.send("PUT", &format!("{url}0"), &state(2)).await, 404);
    assert!(refusal(nobody.send("PUT", &url, &state(3)).await, 422).contains("md5"));
    nobody.send("PUT", &url, &state(2)).await.is(200);
    refusal(nobody.send("PUT", &url, &state(2)).await, 404);
    nobody.send("PUT", &copy, "{}").await.is(200);

    let stored = run.data(&address).await["attributes"].take();
    assert_eq!((&stored["status"], &stored["serial"]), (&json!("finalized"), &json!(2)));
    assert_eq!(run.get(&text(&stored["hosted-state-download-url"])).await.text(), state(2));
    let document = site.storage.get(&prod()).await.unwrap().unwrap();
    assert_eq!(document.revision().operator(), Some("write"));
    run.act(&workspace, "unlock").await.is(200);
    refusal(nobody.send("PUT", &copy, "{}").await, 404);

    let everything = ListOptions::new().with_every_kind().with_removed(true);
    assert_eq!(site.storage.list_all(everything).await.unwrap().len(), 1);
}

#[tokio::test]
async fn an_upload_url_ends_with_the_next_one_and_with_time() {
    let site = with_state().await;
    let run = site.tofu("write");
    let workspace = run.begin().await;
    let first = run.upload_url(&workspace, &state(2)).await;
    let second = run.upload_url(&workspace, &state(2)).await;
    refusal(site.nobody().send("PUT", &first, &state(2)).await, 404);

    let key = Key::new(prod().query().clone(), Kind::new("infrastate-upload").unwrap());
    let ticket = site.storage.force_unlock(&key).await.unwrap().unwrap().lock().unwrap().clone();
    assert!(!ticket.to_json().contains(second.rsplit('.').next().unwrap()));
    for (age, status) in [(6, 404), (4, 200)] {
        let aged = ticket.clone().with_created(Utc::now() - TimeDelta::minutes(age));
        site.storage.force_unlock(&key).await.unwrap();
        site.storage.lock(&key, &aged, LockOptions::new()).await.unwrap();
        site.nobody().send("PUT", &second, &state(2)).await.is(status);
    }
}

#[tokio::test]
async fn a_forced_run_cannot_write_or_unlock_whoever_locks_next() {
    let site = with_state().await;
    let (forced, admin) = (site.tofu("write"), site.tofu("admin"));
    for next in [None, Some(site.tofu("write")), Some(site.user("write")), Some(site.tofu("admin"))]
    {
        let workspace = forced.begin().await;
        let url = forced.upload_url(&workspace, &state(2)).await;
        admin.act(&admin.open().await, "force-unlock").await.is(200);
        if let Some(next) = &next {
            next.begin().await;
        }
        refusal(site.nobody().send("PUT", &url, &state(2)).await, 409);
        refusal(forced.announce(&workspace, &state(2), json!({"force": true})).await, 409);
        refusal(forced.write_inline(&workspace, &state(2)).await, 409);
        refusal(forced.act(&workspace, "unlock").await, 409);
        assert_eq!(site.storage.force_unlock(&prod()).await.unwrap().is_some(), next.is_some());
    }
    assert_eq!(site.stored(&prod()).await, Some(state(1)));
}

#[tokio::test]
async fn a_lock_past_its_time_is_taken_over_and_its_run_fenced() {
    let site = Site::with(|api| api.with_lock_ttl(Duration::from_millis(1)).unwrap()).await;
    site.put(&prod(), state(1)).await;
    let run = site.tofu("write");
    let dead = run.begin().await;
    tokio::time::sleep(Duration::from_millis(20)).await;
    assert_eq!(run.data(PROD).await["attributes"]["locked"], false);
    let alive = run.begin().await;
    refusal(run.write_inline(&dead, &state(2)).await, 409);
    run.write_inline(&alive, &state(2)).await.is(201);
}

#[tokio::test]
async fn locks_of_either_protocol_exclude_each_other() {
    let site = with_state().await;
    let run = site.tofu("write");
    let workspace = run.begin().await;
    run.act(&workspace, "lock").await.is(200);
    refusal(run.act(&run.open().await, "lock").await, 409);
    assert_eq!(
        run.send("LOCK", "/states/shop/prod", &lock("a")).await.is(423).json()["Who"],
        "write"
    );
    run.act(&workspace, "unlock").await.is(200);

    run.send("LOCK", "/states/shop/prod", &lock("a")).await.is(200);
    refusal(run.act(&workspace, "lock").await, 409);
    assert!(refusal(run.act(&workspace, "unlock").await, 409).contains("is locked by User a@host"));
    let reason = text(&run.data(PROD).await["attributes"]["locked-reason"]);
    assert_eq!(Lock::from_bytes(reason).unwrap().id(), "a");
    let shown = site.user("outputs").get(PROD).await.is(200).text();
    assert!(shown.contains(r#""locked":true"#) && !shown.contains("a@host"), "{shown}");
}

#[tokio::test]
async fn a_script_has_one_id_and_its_lock_belongs_to_its_token() {
    let site = with_state().await;
    let script = site.user("write");
    let workspace = script.begin().await;
    assert_eq!(script.open().await, workspace);
    refusal(script.act(&workspace, "lock").await, 409);
    refusal(site.user("admin").write_inline(&workspace, &state(2)).await, 409);
    script.write_inline(&workspace, &state(2)).await.is(201);
}

#[tokio::test]
async fn a_write_follows_the_stored_state_unless_it_is_forced() {
    let site = with_state().await;
    let run = site.tofu("write");
    let (workspace, stale) = (run.begin().await, state_with(1, "other"));
    assert!(refusal(run.write_inline(&workspace, &stale).await, 409).contains("serial 1"));
    refusal(run.write_inline(&workspace, r#"{"serial": 2}"#).await, 400);
    let version = run.announce(&workspace, &stale, json!({"force": true})).await.is(201).json();
    let url = text(&version["data"]["attributes"]["hosted-state-upload-url"]);
    site.nobody().send("PUT", &url, &stale).await.is(200);

    let query = "filter%5Borganization%5D%5Bname%5D=shop&filter%5Bworkspace%5D%5Bname%5D=prod";
    let versions = run.data(&format!("state-versions?{query}")).await;
    for (version, expected) in [(&versions[0], stale), (&versions[1], state(1))] {
        let version = run.data(&format!("state-versions/{}", text(&version["id"]))).await;
        let url = text(&version["attributes"]["hosted-state-download-url"]);
        assert_eq!(run.get(&url).await.text(), expected);
    }
    assert_eq!(site.storage.history(&prod(), HistoryOptions::new()).await.unwrap().len(), 2);
}

#[tokio::test]
async fn no_address_is_guessed_behind_a_proxy() {
    let site = with_state().await;
    let run = site.tofu("write").with("X-Forwarded-For: 127.0.0.2");
    let workspace = run.begin().await;
    let message = refusal(run.announce(&workspace, &state(2), json!({})).await, 422);
    assert_eq!(message, "param is missing or the value is empty: state");
    let version = run.write_inline(&workspace, &state(2)).await.is(201).json();
    let url = text(&version["data"]["attributes"]["hosted-state-download-url"]);
    assert!(url.starts_with("state-versions/"), "{url}");
}

#[tokio::test]
async fn a_bad_request_is_never_no_state_and_is_not_quoted() {
    let site = with_state().await;
    let run = site.tofu("write");
    refusal(run.get("workspaces/ws-typo/current-state-version").await, 400);
    let workspace = run.begin().await;
    for attributes in [json!({"serial": "hunter2"}), json!({"state": "hunter2!"})] {
        let answer = run.announce(&workspace, &state(2), attributes).await;
        assert!(matches!(answer.status, 400 | 422) && !answer.text().contains("hunter2"));
    }
}
