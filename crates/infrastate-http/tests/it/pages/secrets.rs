//! No page shows a sensitive value. Here each of those has `hush` in it.

use infrastate_storage::Engine;
use serde_json::json;

use super::{NAMES, assert_has, crawl, disk, open, output, page, store, store_bytes, text};
use crate::harness::{memory, prod};

/// Five revisions, of which only the third has marks.
async fn history() -> Engine {
    let storage = memory();
    for revision in 1..=5 {
        let is_marked = revision == 3;
        let marked: &[&str] = if is_marked { &["master", "rotated", "map"] } else { &[] };
        let main = json!({
            "id": "d-1", "size": revision, "master": "hush-master", "password": "hush-named",
            "rotated": format!("hush-{revision}"), "map": {format!("hush-key-{revision}"): 1},
        });
        let copies = json!({
            "id": "d-2", "whole": "hush-master", "url": format!("db://hush-master@{revision}"),
            "keys": {"hush-master": revision}, "of_output": "hush-output",
        });
        let mut resources = vec![disk("main", main, marked), disk("copies", copies, &[])];
        resources.push(disk(
            &format!("only{revision}"),
            json!({"in": [{"a": "hush-master"}]}),
            &[],
        ));
        let outputs = json!({"marked": output("hush-output", is_marked), "copy": output("hush-named", false)});
        store(&storage, &prod(), resources.into(), outputs).await;
    }
    storage
}

#[tokio::test]
async fn no_link_leads_to_a_secret_of_any_revision() {
    let caller = open(&history().await);
    let pages = crawl(&caller, "/ui/").await;
    assert!(pages.len() > 60, "{}", pages.len());
    for (link, html) in &pages {
        assert!(!html.contains("hush"), "{link}: {html}");
    }
    assert!(!page(&caller, &format!("/ui/diff?{NAMES}&from=5&to=1"), 200).await.contains("hush"));
    let shown =
        text(&caller, &format!("/ui/resource?{NAMES}&revision=1&address=disk.main"), 200).await;
    assert_has(
        &shown,
        &["id d-1 map sensitive master sensitive password sensitive rotated sensitive size 1"],
    );
}

#[tokio::test]
async fn a_search_for_a_secret_answers_like_one_for_nothing() {
    let caller = open(&history().await);
    for inside in [false, true] {
        let search = async |value: &str| {
            page(&caller, &format!("/ui/search?value={value}&inside={inside}"), 200).await
        };
        let nothing = search("absent").await;
        for secret in ["hush", "hush-master", "hush-named", "hush-output", "hush-5", "db://"] {
            assert_eq!(search(secret).await, nothing, "{secret}");
        }
        assert_has(&search("d-2").await, &["disk.copies"]);
    }
}

#[tokio::test]
async fn blame_does_not_tell_whether_a_secret_has_a_key() {
    let caller = open(&history().await);
    let blame = async |key: &str| {
        page(&caller, &format!("/ui/blame?{NAMES}&address=disk.main.map.{key}"), 404).await
    };
    assert_eq!(blame("hush-key-5").await, blame("hush-key-6").await);
}

#[tokio::test]
async fn the_latest_revision_hides_its_secrets_however_far_back() {
    let storage = memory();
    for revision in 1..=40 {
        let marked: &[&str] = if revision == 40 { &["master"] } else { &[] };
        let resources = json!([disk("main", json!({"master": "hush-master"}), marked)]);
        store(&storage, &prod(), resources, json!({})).await;
    }
    for address in ["resource?address=disk.main&revision=1", "diff?to=1"] {
        let shown = text(&open(&storage), &format!("/ui/{address}&{NAMES}"), 200).await;
        assert_has(&shown, &["master sensitive"]);
    }
}

#[tokio::test]
async fn flat_and_deposed_objects_are_searched_without_their_secrets() {
    let flat = json!({"version": 3, "serial": 1, "modules": [{"path": ["root"], "resources": {
        "disk.main": {"type": "disk", "primary": {"id": "d-1", "attributes": {
            "id": "d-1", "tags.%": "2", "tags.Team": "open-text", "tags.Token": "hush-text",
        }}},
    }}]});
    let mut main = disk("main", json!({"team": "open-text", "master": "hush-text"}), &["master"]);
    main["instances"][0]["deposed"] = "00000001".into();
    for state in [flat, json!({"version": 4, "serial": 1, "resources": [main]})] {
        let storage = memory();
        store_bytes(&storage, &prod(), state.to_string()).await;
        let found = text(&open(&storage), "/ui/search?value=-text&inside=true", 200).await;
        assert_has(&found, &["disk.main", "open-text"]);
        assert_eq!(found.matches("disk.main").count(), 1, "{found}");
    }
}
