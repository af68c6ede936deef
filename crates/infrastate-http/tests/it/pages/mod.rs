//! The pages under `/ui/`.

mod access;
mod browser;
mod content;
mod secrets;
mod webdriver;

use std::collections::BTreeMap;

use infrastate_http::StateApi;
use infrastate_storage::{Engine, Key, StateStorage, WriteOptions};
use serde_json::{Value, json};

use crate::harness::Caller;

const NAMES: &str = "project=shop&stack=prod";

/// One resource of the type `disk`, whose attributes in `marked` are sensitive.
fn disk(name: &str, attributes: Value, marked: &[&str]) -> Value {
    let marked: Vec<_> =
        marked.iter().map(|it| json!([{"type": "get_attr", "value": it}])).collect();
    json!({
        "mode": "managed", "type": "disk", "name": name, "provider": "provider[\"example.com/a/disk\"]",
        "instances": [{"attributes": attributes, "sensitive_attributes": marked}],
    })
}

fn output(text: &str, is_sensitive: bool) -> Value {
    json!({"value": text, "type": "string", "sensitive": is_sensitive})
}

/// Stores the next revision of a state.
async fn store(storage: &Engine, key: &Key, resources: Value, outputs: Value) {
    let latest = storage.read(key, Default::default()).await.unwrap();
    let serial = latest.and_then(|it| it.revision().serial()).unwrap_or_default() + 1;
    let state = json!({
        "version": 4, "serial": serial, "lineage": "one", "resources": resources, "outputs": outputs,
    });
    store_bytes(storage, key, state.to_string()).await;
}

async fn store_bytes(storage: &Engine, key: &Key, bytes: impl Into<bytes::Bytes>) {
    storage.write(key, bytes.into(), WriteOptions::new().with_operator("alice")).await.unwrap();
}

/// The content of the page at `address`, which must answer with `status`.
async fn page(caller: &Caller, address: &str, status: u16) -> String {
    let answer = caller.get(address).await;
    assert_eq!(answer.status, status, "{address}: {}", answer.text());
    answer.text().split_once("<body>").expect(address).1.to_owned()
}

/// What a person reads there, with a space in place of each run of tags.
async fn text(caller: &Caller, address: &str, status: u16) -> String {
    let html = page(caller, address, status).await;
    let pieces = html.split('<').filter_map(|piece| Some(piece.split_once('>')?.1.trim()));
    unescape(&pieces.filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" "))
}

fn unescape(html: &str) -> String {
    html.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

/// Every page that links lead to from the list in `folder`, by its link. Each must answer 200.
async fn crawl(caller: &Caller, folder: &str) -> BTreeMap<String, String> {
    let (mut pages, mut waiting) = (BTreeMap::new(), vec![String::new()]);
    while let Some(link) = waiting.pop() {
        if pages.contains_key(&link) {
            continue;
        }
        let html = page(caller, &format!("{folder}{link}"), 200).await;
        let links = html.split(" href=\"").skip(1).map(|it| it.split_once('"').unwrap().0);
        let links = links.filter(|link| !link.starts_with('#'));
        waiting.extend(links.map(|link| unescape(link.trim_start_matches("./"))));
        pages.insert(link, html);
    }
    pages
}

#[track_caller]
fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is not in: {text}");
    }
}

fn router(api: StateApi) -> Caller {
    Caller::of_router(api.into_full_router())
}

fn open(storage: &Engine) -> Caller {
    router(StateApi::unprotected(storage.clone()))
}
