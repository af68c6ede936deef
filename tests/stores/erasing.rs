//! After a prune, no file of the store holds a pruned secret, as it is or compressed.

use std::fs;
use std::path::Path;

use infrastate::StateQuery;
use infrastate::cty::Value;
use infrastate::instances::{Manager, ManagerOptions};
use infrastate::model::instance::{InstanceCreate, InstanceUpdate};
use infrastate::prelude::*;
use infrastate::run::tofu::TofuRunner;
use infrastate::run::{OperationOptions, Operations, Project, StateReader};
use infrastate::storage::record::PageRequest;
use infrastate::storage::{Bytes, Key, PruneOptions, WriteOptions, upkeep};

use crate::documents::key;
use crate::site::{Site, Storage, Store};
use crate::{FILE, SQLITE};

const SECRET: &str = "LEAKED-98765";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

const PROJECT: &str = "
project: orders
units:
  vault: {state: vault.tfstate, outputs: {password: string}}
  app: {tofu: ./app, inputs: {password: vault.password}}
";

/// Large enough for deltas. `outputs` is how many there are, which decides where they are kept.
fn state(serial: u64, password: &str, outputs: u64) -> Bytes {
    let noise =
        |nth: u64| u128::from(nth + 1).wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645);
    let output = |nth| format!(r#""n{nth}": {{"type": "string", "value": "{:x}"}},"#, noise(nth));
    let outputs: String = (0..outputs).map(output).collect();
    let filler: String = (0..150).map(|nth| format!("{:x}", noise(nth))).collect();
    format!(
        r#"{{"version": 4, "serial": {serial}, "lineage": "one", "outputs": {{{outputs}
        "password": {{"type": "string", "value": "{password}", "sensitive": true}}}},
        "filler": "{filler}"}}"#
    )
    .into()
}

fn files(path: &Path) -> Vec<Vec<u8>> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => fs::read(path).into_iter().collect(),
    }
}

fn places<'a>(bytes: &'a [u8], part: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    (0..bytes.len()).filter(move |at| bytes[*at] == part[0] && bytes[*at..].starts_with(part))
}

fn holds_secret(bytes: &[u8]) -> bool {
    let has_it = |bytes: &[u8]| places(bytes, SECRET.as_bytes()).next().is_some();
    let decompress = |at: usize| {
        let (mut decoder, mut content) = (zstd::Decoder::new(&bytes[at..]).unwrap(), Vec::new());
        // What it gave before it met the end of the frame counts.
        let _ = std::io::Read::read_to_end(&mut decoder, &mut content);
        content
    };
    has_it(bytes) || places(bytes, ZSTD_MAGIC).any(|at| has_it(&decompress(at)))
}

/// SQLite cuts a long value into pages, so the records are also read one by one.
async fn records(site: &Site) -> Vec<Bytes> {
    let store = site.records().await;
    let mut records = Vec::new();
    for folder in 'a'..='z' {
        let page = store.list(&PageRequest::new(format!("{folder}/"))).await.unwrap();
        assert_eq!(page.cursor(), None);
        for (record_key, _) in page.entries() {
            records.push(store.get(record_key).await.unwrap().unwrap().value().clone());
        }
    }
    records
}

/// Prunes `query` to `keep` revisions, which must be what rids the store of the secret.
async fn assert_erases(
    site: &Site,
    store: Store,
    storage: &Storage,
    query: &StateQuery,
    keep: u64,
) {
    let mut tainted = records(site).await;
    tainted.retain(|record| holds_secret(record));
    assert!(!tainted.is_empty(), "{query}");
    if store.scheme == "file" {
        fs::write(site.path(store.name).join("_unfinished/of-a-killed-writer"), &tainted[0])
            .unwrap();
    }
    upkeep::prune(storage, query, PruneOptions::new(keep)).await.unwrap();

    let names = ["", "-wal", "-journal"].map(|suffix| format!("{}{suffix}", store.name));
    // Closing any handle of a database ends this process's locks on it, which no other process needs.
    let raw = names.map(|name| files(&site.path(&name))).concat();
    assert!(!raw.iter().any(|file| holds_secret(file)), "{query}");
    assert!(!records(site).await.iter().any(|record| holds_secret(record)), "{query}");
    for checksum in tainted.iter().map(|record| &record[record.len() - 16..]) {
        assert!(raw.iter().all(|file| places(file, checksum).next().is_none()), "{query}");
    }
}

async fn write(storage: &Storage, key: &Key, bytes: Bytes) {
    storage.write(key, bytes, WriteOptions::new()).await.unwrap();
}

async fn erases_states(site: &Site, store: Store, storage: &Storage) {
    for (stack, outputs, keep) in [("short", 1, 1), ("long", 100, 18)] {
        let key = key("shop", stack);
        for serial in 1..=30 {
            let password = if serial <= 12 { SECRET } else { "rotated" };
            write(storage, &key, state(serial, password, outputs)).await;
        }
        assert_erases(site, store, storage, key.query(), keep).await;
        assert_eq!(
            storage.get(&key).await.unwrap().unwrap().bytes(),
            &state(30, "rotated", outputs)
        );
    }
}

async fn erases_units(site: &Site, store: Store, storage: &Storage) {
    fs::create_dir(site.path("app")).unwrap();
    fs::write(site.path("app/main.tf"), "variable \"password\" { sensitive = true }\n").unwrap();
    let project = Project::builder()
        .with_runner(StateReader::new(infrastate::registry()))
        .with_runner(TofuRunner::new(site.client()))
        .parse(site.path("orders.yaml"), PROJECT);
    let (operations, app) =
        (Operations::new(project.unwrap(), storage.clone()), key("orders", "app"));
    let up = async |serial, password| {
        fs::write(site.path("vault.tfstate"), state(serial, password, 0)).unwrap();
        // The stand-in for tofu writes no state.
        write(storage, &app, state(serial, password, 0)).await;
        let report = operations.up(OperationOptions::new()).await.unwrap();
        assert_eq!(report.outcome("app").unwrap().name(), "updated", "{report}");
    };
    up(1, SECRET).await;
    up(2, "rotated").await;
    assert_erases(site, store, storage, app.query(), 1).await;

    up(3, SECRET).await;
    let report = operations.destroy(OperationOptions::new()).await.unwrap();
    assert_eq!(report.outcome("app").unwrap().name(), "destroyed", "{report}");
    write(storage, &app, crate::documents::small_state(4)).await;
    assert_erases(site, store, storage, app.query(), 1).await;
}

async fn erases_instances(site: &Site, store: Store, storage: &Storage) {
    let manager = Manager::new(storage.clone(), site.client(), ManagerOptions::new()).unwrap();
    let configuration = |password| {
        Value::object([("locals", Value::object([("password", Value::from(password))]))])
    };
    let id = manager.create(InstanceCreate::new(configuration(SECRET))).await.unwrap().id;
    manager
        .update(id, InstanceUpdate::new().with_configuration(configuration("rotated")))
        .await
        .unwrap();
    let instance = key("infrastate-instances", &id.to_string());
    assert_erases(site, store, storage, instance.query(), 1).await;
    assert_eq!(manager.get(id).await.unwrap().id, id);
    manager.shutdown().await;
}

async fn erases(store: Store) {
    let site = Site::new(store);
    let storage = site.open(&[]).await;
    erases_states(&site, store, &storage).await;
    erases_units(&site, store, &storage).await;
    erases_instances(&site, store, &storage).await;
}

#[tokio::test]
async fn a_sqlite_store_keeps_nothing_of_a_pruned_secret() {
    erases(SQLITE).await;
}

#[tokio::test]
async fn a_file_store_keeps_nothing_of_a_pruned_secret() {
    erases(FILE).await;
}
