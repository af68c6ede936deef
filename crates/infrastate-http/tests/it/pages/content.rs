//! What the pages say.

use std::sync::atomic::Ordering::SeqCst;

use axum::Router;
use infrastate_http::StateApi;
use infrastate_model::StateQuery;
use infrastate_storage::layer::{Layer, Layered};
use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::{
    Capabilities, Capability, Document, Engine, Key, PruneOptions, ReadOptions, Result, Revision,
    StateStorage, Version, WriteOptions, async_trait,
};
use infrastate_test_support::data;
use serde_json::json;

use super::{NAMES, assert_has, crawl, disk, open, output, page, router, store, store_bytes, text};
use crate::harness::{Caller, memory, prod};
use crate::troubled::Troubled;

const OF_CONTENT: [&str; 5] =
    ["state?", "resource?address=disk.main&", "outputs?", "diff?", "blame?address=disk.main&"];

async fn grow(storage: &Engine, sizes: impl IntoIterator<Item = u32>) {
    for size in sizes {
        let main = disk("main", json!({"id": "d-1", "size": size, "tags": {"Team": "core"}}), &[]);
        store(storage, &prod(), json!([main]), json!({"disk": output("d-1", false)})).await;
    }
}

async fn of_prod(caller: &Caller, page: &str, status: u16) -> String {
    text(caller, &format!("/ui/{page}{NAMES}"), status).await
}

#[tokio::test]
async fn each_page_says_what_its_verb_does() {
    let storage = memory();
    grow(&storage, [10, 20, 20]).await;
    let caller = open(&storage);
    for (page, pieces) in [
        ("state?", &["Resources 1 Revision 3 Serial 3", "disk.main"][..]),
        ("resource?address=disk.main&revision=1&", &["id d-1 size 10 tags.Team core"]),
        ("outputs?", &["disk d-1"]),
        ("history?", &["Revision 3", "alice 1"]),
        ("diff?", &["No resource or output differs"]),
        ("diff?from=1&", &["1 changed", "disk.main changed size 10 20"]),
        ("diff?to=1&", &["2 added", "output.disk added whole value d-1"]),
        ("blame?address=disk.main&", &["id d-1 Revision 1", "size 20 Revision 2"]),
        ("blame?address=output.disk&", &["d-1 Revision 1"]),
    ] {
        assert_has(&of_prod(&caller, page, 200).await, pieces);
    }
    let found = text(&caller, "/ui/search?value=+d-1+", 200).await;
    assert_has(&found, &["disk.main shop / prod id d-1 owner", "output.disk"]);
}

#[tokio::test]
async fn links_work_for_any_name_under_a_prefix() {
    let storage = memory();
    let names = ["a/b", "..", ".", "%2F %", "?x=1&y#z;+", "<b>\"'", "жук\u{202e}", "a\nb"];
    for name in names {
        let query =
            StateQuery::new(name, name).and_then(|it| it.with_tenant(name)?.with_cluster(name));
        let mut main = disk("main", json!({name: name}), &[]);
        main["instances"][0]["index_key"] = name.into();
        store(&storage, &Key::state(query.unwrap()), json!([main]), json!({})).await;
    }
    let nested = Router::new().nest("/in/here", StateApi::unprotected(storage).into_full_router());
    let pages = crawl(&Caller::of_router(nested), "/in/here/ui/").await;
    let blames =
        pages.keys().filter(|link| link.starts_with("blame?") && !link.contains("revision"));
    assert_eq!(blames.count(), names.len());
    assert!(pages.values().all(|html| !html.contains("<b>")));
    assert_has(&pages[""], &[r"жук\u{202e}"]);
}

#[tokio::test]
async fn every_page_of_real_states_opens() {
    for file in [
        "kusion/local-kubernetes.yaml",
        "kusion/local-destroyed.yaml",
        "states/terraform-sensitive.tfstate",
        "states/tofu-destroyed.tfstate",
        "states/tofu-encrypted.tfstate",
        "states/tofu-for-each-keys.tfstate",
        "states/tofu-output-types.tfstate",
        "states/tofu-tainted-deposed.tfstate",
    ] {
        let storage = memory();
        store_bytes(&storage, &prod(), data::read(file)).await;
        assert!(crawl(&open(&storage), "/ui/").await.len() > 5, "{file}");
    }
}

#[tokio::test]
async fn long_lists_are_paged_and_huge_values_cut() {
    let storage = memory();
    for index in 0..130 {
        let key = Key::state(StateQuery::new("many", format!("s{index:03}")).unwrap());
        store(&storage, &key, json!([]), json!({})).await;
    }
    grow(&storage, 1..130).await;
    let mut disks: Vec<_> =
        (0..129).map(|it| disk(&format!("n{it:03}"), json!({"id": "same"}), &[])).collect();
    let attributes = json!({"big": "<".repeat(1 << 16), "list": vec![7; 129]});
    disks.push(disk("z", attributes, &[]));
    store(&storage, &prod(), disks.into(), json!({})).await;

    let caller = open(&storage);
    for (address, pieces) in [
        ("?filter=MANY/&".to_owned(), ["1 to 100 of 130", "101 to 130 of 130"]),
        (
            format!("state?{NAMES}&"),
            ["disk.n099 disk 1 to 100 of 130", "disk.z disk 101 to 130 of 130"],
        ),
        (format!("resource?{NAMES}&address=disk.z&"), ["cut short", "list[128] 7 101 to 130"]),
        (format!("blame?{NAMES}&address=disk.z&"), ["1 to 100 of 130", "101 to 130 of 130"]),
        (format!("diff?{NAMES}&"), ["1 to 100 of", "cut short"]),
        ("search?value=same&".to_owned(), ["1 to 100 Next", "101 to 129 Previous"]),
    ] {
        for (number, piece) in [1, 2].into_iter().zip(pieces) {
            let shown = text(&caller, &format!("/ui/{address}page={number}"), 200).await;
            assert_has(&shown, &[piece]);
            assert!(shown.len() < 20_000, "{address}");
        }
    }
    assert_has(&of_prod(&caller, "state?page=18446744073709551615&", 200).await, &["101 to 130"]);
    let newest = page(&caller, &format!("/ui/history?{NAMES}"), 200).await;
    assert_has(&newest, &[">Revision 130<", ">Revision 31<", "before=31"]);
    let older = of_prod(&caller, "history?before=31&", 200).await;
    assert_eq!(older.matches("alice").count(), 30);
}

#[tokio::test]
async fn a_missing_pruned_or_removed_state_is_explained() {
    let storage = memory();
    let caller = open(&storage);
    for page in OF_CONTENT.into_iter().chain(["history?"]) {
        assert_has(&of_prod(&caller, page, 404).await, &["No such state"]);
    }
    grow(&storage, [1, 2, 3]).await;
    storage.prune(&prod(), PruneOptions::new(1)).await.unwrap();
    for page in ["state?revision=1&", "outputs?revision=1&", "diff?from=1&"] {
        assert_has(&of_prod(&caller, page, 410).await, &["That revision was pruned"]);
    }
    of_prod(&caller, "outputs?revision=18446744073709551615&", 404).await;
    assert_has(&of_prod(&caller, "state?revision=x&", 400).await, &["must be a whole number"]);
    assert_has(&of_prod(&caller, "resource?address=disk.no&", 404).await, &["No such address"]);
    assert_has(&of_prod(&caller, "blame?address=disk.main&", 200).await, &["3 or earlier"]);

    storage.remove(&prod(), WriteOptions::new()).await.unwrap();
    assert_has(&of_prod(&caller, "state?", 404).await, &["The state was removed"]);
    assert_has(&of_prod(&caller, "diff?", 200).await, &["disk.main removed"]);
    assert_has(&text(&caller, "/ui/?only=removed", 200).await, &["shop / prod removed"]);
}

#[tokio::test(start_paused = true)]
async fn an_encrypted_damaged_or_unreachable_state_is_explained() {
    let (store, storage) = Troubled::new();
    store_bytes(&storage, &prod(), data::read("states/tofu-encrypted.tfstate")).await;
    let caller = open(&storage);
    let explains = async |status: u16, title: &str| {
        for page in OF_CONTENT {
            assert_has(&of_prod(&caller, page, status).await, &["shop / prod", title]);
        }
    };
    explains(200, "The state is encrypted").await;
    let found = text(&caller, "/ui/search?value=x", 200).await;
    assert_has(&found, &["Not searched: 1 encrypted or damaged state"]);

    let head = store.list(&PageRequest::new("h/")).await.unwrap().entries()[0].0.clone();
    let sound = store.get(&head).await.unwrap().unwrap();
    store.put(&head, "garbage".into(), Some(sound.version())).await.unwrap();
    explains(422, "The state cannot be read").await;
    assert_has(&text(&caller, "/ui/", 200).await, &["cannot be read"]);

    store.is_down.store(true, SeqCst);
    explains(503, "Try again shortly").await;
}

/// Like Pulumi's own backends: no history, and a checkpoint in place of the state.
#[derive(Debug)]
struct Pulumi(Engine);

#[async_trait]
impl Layer for Pulumi {
    fn inner(&self) -> &dyn StateStorage {
        &self.0
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities().without(Capability::History)
    }

    async fn read(&self, key: &Key, _: ReadOptions) -> Result<Option<Document>> {
        let bytes = data::read("pulumi/states/secrets.json");
        let revision = Revision::describe(key, Version::of_content(&bytes), &bytes);
        Ok(Some(Document::new(bytes.into(), revision)))
    }
}

#[tokio::test]
async fn a_checkpoint_with_no_history_is_shown() {
    let storage = memory();
    grow(&storage, [1]).await;
    let caller = router(StateApi::unprotected(Layered::new(Pulumi(storage))));
    for page in ["history?", "diff?", "blame?address=disk.main&"] {
        assert_has(&of_prod(&caller, page, 200).await, &["This backend keeps no history"]);
    }
    assert_has(&of_prod(&caller, "outputs?", 200).await, &["db.example db.password sensitive"]);
    assert!(crawl(&caller, "/ui/").await.keys().any(|link| link.contains("address=urn")));
}
