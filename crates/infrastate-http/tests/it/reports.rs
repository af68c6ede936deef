//! Listing, history and outputs.

use std::sync::atomic::Ordering::SeqCst;

use infrastate_http::StateApi;
use infrastate_model::StateSummary;
use infrastate_storage::{Keyring, PruneOptions, StateStorage};
use infrastate_test_support::data;
use serde_json::{Value, json};

use crate::harness::{Caller, PROD, lock, memory, prod, role_tokens, state};
use crate::troubled::Troubled;

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[tokio::test]
async fn a_listing_is_sorted_filtered_and_shows_holders() {
    let caller = Caller::new(StateApi::new(memory(), role_tokens())).with_token("write-token");
    for address in
        [PROD, "/states/shop/dev?cluster=eu", "/states/blog/live", "/states/a/b?tenant=t"]
    {
        caller.post(address, state(7)).await.is(200);
    }
    caller.send("LOCK", PROD, lock("a")).await.is(200);
    for (query, stacks) in [
        ("", json!(["live", "dev", "prod"])),
        ("?project=shop", json!(["dev", "prod"])),
        ("?cluster=eu", json!(["dev"])),
        ("?tenant=t", json!(["b"])),
    ] {
        let listing = caller.get(&format!("/states{query}")).await.json();
        assert_eq!(column(&listing["states"], "stack"), stacks);
    }
    let mut row = caller.get("/states").await.json()["states"][2].clone();
    assert!(row["time"].take().is_string());
    row.sort_all_objects();
    insta::assert_snapshot!(format!("{row:#}"));
}

#[tokio::test]
async fn a_listing_counts_what_it_cannot_read() {
    let storage = memory();
    let sealed = |key| Caller::open(storage.clone().with_keyring(Keyring::new(&[key; 32])));
    sealed(2).post("/states/shop/dev", state(1)).await.is(200);
    let rotated = storage.clone().with_keyring(Keyring::new(&[1; 32]).with_old_key(&[2; 32]));
    Caller::open(rotated).post(PROD, state(1)).await.is(200);
    let listing = sealed(2).get("/states").await.is(200).json();
    assert_eq!(column(&listing["states"], "stack"), json!(["dev"]));
    assert_eq!(listing["unreadable"], 1);
    sealed(2).get(PROD).await.refuses(500, "unreadable");
    // Without the key of the store itself, no entry is to blame.
    sealed(3).get("/states").await.refuses(500, "unreadable");
}

#[tokio::test]
async fn a_store_that_is_gone_is_not_listed_as_empty() {
    let (store, storage) = Troubled::new();
    let caller = Caller::open(storage);
    caller.post(PROD, state(1)).await.is(200);
    store.is_gone.store(true, SeqCst);
    caller.get("/states").await.refuses(500, "unreadable");
}

#[tokio::test]
async fn a_history_pages_and_gives_each_revision() {
    let storage = memory();
    let caller = Caller::open(storage.clone());
    for serial in 11..=14 {
        caller.post(PROD, state(serial)).await.is(200);
    }
    caller.send("DELETE", PROD, "").await.is(200);
    storage.prune(&prod(), PruneOptions::new(4)).await.unwrap();

    let history = async |rest: &str| caller.get(&format!("{PROD}/history{rest}")).await;
    assert_eq!(column(&history("").await.json(), "serial"), json!([12, 13, 14, null]));
    assert_eq!(column(&history("?limit=2&before=5").await.json(), "revision"), json!([3, 4]));
    assert_eq!(history("/2").await.is(200).text(), state(12));
    history("/1").await.refuses(410, "pruned");
    for number in ["/0", "/5", "/6"] {
        history(number).await.refuses(404, "not-found");
    }
}

#[tokio::test]
async fn outputs_are_exact_and_leave_out_sensitive_ones_unless_asked() {
    let caller = Caller::open(memory());
    for name in ["tofu-output-types", "tofu-numbers", "terraform-sensitive", "tofu-destroyed"] {
        let (address, bytes) =
            (format!("/states/p/{name}"), data::read(&format!("states/{name}.tfstate")));
        caller.post(&address, bytes.clone()).await.is(200);
        let stored = StateSummary::from_bytes(&bytes).unwrap();
        for sensitive in [false, true] {
            let answer =
                caller.get(&format!("{address}/outputs.tfstate?sensitive={sensitive}")).await;
            let served = StateSummary::from_bytes(&answer.body).unwrap();
            assert!(answer.text().contains(r#""terraform_version":"0.12.0""#));
            assert_eq!(served.header().lineage(), stored.header().lineage());
            for (name, output) in stored.outputs().iter() {
                let expected = (sensitive || !output.is_sensitive()).then(|| output.value());
                assert_eq!(served.outputs().get(name).map(|output| output.value()), expected);
            }
        }
        let all = caller.get(&format!("{address}/outputs?sensitive=true")).await;
        assert_eq!(all.text(), stored.outputs().to_json().trim_end());
    }
    assert_eq!(
        caller.get("/states/p/terraform-sensitive/outputs").await.json(),
        json!({"user": {"sensitive": false, "type": "string", "value": "app"}})
    );
}

#[tokio::test]
async fn an_encrypted_or_missing_state_has_no_outputs() {
    let caller = Caller::open(memory());
    caller.get(&format!("{PROD}/outputs")).await.refuses(404, "not-found");
    caller.post(PROD, data::read("states/tofu-encrypted.tfstate")).await.is(200);
    caller.get(&format!("{PROD}/outputs")).await.refuses(422, "encrypted");
}

#[test]
fn the_manual_has_every_route() {
    let manual = String::from_utf8(data::read("../../docs/reference/http-api.md")).unwrap();
    for (method, path) in infrastate_http::StateApi::routes().filter(|(_, path)| {
        ["/states", "/health", "/metrics"].iter().any(|start| path.starts_with(start))
    }) {
        let path = format!("`{}`", path.replace("/states/{project}/{stack}", "STATE"));
        let has_route = |row: &str| {
            let cells: Vec<&str> = row.split('|').map(str::trim).collect();
            cells.get(2) == Some(&path.as_str()) && cells[1].split(", ").any(|name| name == method)
        };
        assert!(manual.lines().any(has_route), "{method} {path}");
    }
}
