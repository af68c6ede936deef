//! The stores that a release wrote open whole in every later one.
//!
//! Each module says what it put into the stores of `tests/data/stores`, and checks that
//! through the public API. Those stores never change, so neither does what is expected of them.
#![allow(clippy::unwrap_used)]

mod documents;
#[cfg(unix)]
mod erasing;
mod instance;
mod locks;
mod operation;
mod repaired;
mod repairing;
mod site;

use std::path::{Path, PathBuf};

use infrastate::StateStorage;
use infrastate::storage::{ErrorKind, ListOptions, ResealOptions, StateStorageExt};
use infrastate_test_support::data;

use crate::site::{NEWEST_KEY, OLDER_KEY, RETIRED_KEY, Site, Store};

const SQLITE: Store = Store { scheme: "sqlite", name: "plain.db", is_sealed: false };
const SEALED_SQLITE: Store = Store { scheme: "sqlite", name: "sealed.db", is_sealed: true };
const FILE: Store = Store { scheme: "file", name: "plain", is_sealed: false };
const SEALED_FILE: Store = Store { scheme: "file", name: "sealed", is_sealed: true };

fn samples(format: u8) -> PathBuf {
    data::path(&format!("stores/format-{format}"))
}

#[tokio::test]
async fn a_sqlite_store_of_format_1_opens_whole() {
    check(SQLITE, &samples(1)).await;
}

#[tokio::test]
async fn a_sealed_sqlite_store_of_format_1_opens_whole() {
    check(SEALED_SQLITE, &samples(1)).await;
}

#[tokio::test]
async fn a_file_store_of_format_1_opens_whole() {
    check(FILE, &samples(1)).await;
}

#[tokio::test]
async fn a_sealed_file_store_of_format_1_opens_whole() {
    check(SEALED_FILE, &samples(1)).await;
}

#[tokio::test]
async fn a_sqlite_store_of_format_2_opens_whole() {
    check(SQLITE, &samples(2)).await;
}

#[tokio::test]
async fn a_sealed_sqlite_store_of_format_2_opens_whole() {
    check(SEALED_SQLITE, &samples(2)).await;
}

#[tokio::test]
async fn a_file_store_of_format_2_opens_whole() {
    check(FILE, &samples(2)).await;
}

#[tokio::test]
async fn a_sealed_file_store_of_format_2_opens_whole() {
    check(SEALED_FILE, &samples(2)).await;
}

/// A table is created once and never altered, so each statement must go on fitting it.
#[test]
fn the_servers_get_the_tables_of_format_1() {
    use infrastate::backends::{mysql, postgres};

    let table = |schema: &str| {
        Vec::from_iter(schema.lines().take_while(|it| !it.is_empty()).map(String::from))
    };
    for (name, schema) in [("postgres.sql", postgres::SCHEMA), ("mysql.sql", mysql::SCHEMA)] {
        let released = std::fs::read_to_string(samples(1).join(name)).unwrap();
        assert_eq!(table(schema), table(&released), "{name}");
    }
}

/// Writes all four stores to the new directory that `INFRASTATE_NEW_STORES` names. Without it, one
/// is written and thrown away.
#[cfg(unix)]
#[tokio::test]
async fn this_release_writes_stores_that_open_whole() {
    let scratch = tempfile::tempdir().unwrap();
    let (directory, stores) = match std::env::var_os("INFRASTATE_NEW_STORES") {
        Some(directory) => (directory.into(), &[SQLITE, SEALED_SQLITE, FILE, SEALED_FILE][..]),
        None => (scratch.path().join("new"), &[SEALED_FILE][..]),
    };
    if let Err(cause) = std::fs::create_dir(&directory) {
        panic!("stores are written once, to a new directory: {}: {cause}", directory.display());
    }
    for store in stores {
        write(*store, &directory).await;
        check(*store, &directory).await;
    }
}

/// A sealed store has been through one whole rotation of its key, and is halfway through the next.
#[cfg(unix)]
async fn write(store: Store, directory: &Path) {
    let site = Site::new(store);
    repaired::write(&site, &site.open(&[RETIRED_KEY]).await).await;
    documents::write(&site.open(&[RETIRED_KEY]).await).await;
    if store.is_sealed {
        site.open(&[OLDER_KEY, RETIRED_KEY]).await.reseal(ResealOptions::new()).await.unwrap();
    }
    let storage = site.open(&[NEWEST_KEY, OLDER_KEY]).await;
    locks::write(&storage).await;
    operation::write(&site, &storage).await;
    instance::write(&site, &storage).await;
    site::close(storage).await;
    site.copy_to(directory);
}

async fn check(store: Store, directory: &Path) {
    let site = Site::copy_of(store, directory);
    let reader = site.open_read_only(&[NEWEST_KEY, OLDER_KEY]).await;
    documents::check(&reader).await;
    documents::check_the_rest_is_readable(&reader).await;
    assert_eq!(repairing::damaged(&reader).await, []);
    drop(reader);

    let mut storage = site.open(&[NEWEST_KEY, OLDER_KEY]).await;
    if store.is_sealed {
        for only in [NEWEST_KEY, OLDER_KEY] {
            let listed = site.open(&[only]).await.list_all(ListOptions::new()).await;
            assert_eq!(listed.unwrap_err().kind(), ErrorKind::MissingKey);
        }
        assert!(storage.reseal(ResealOptions::new()).await.unwrap() > 0);
        storage = site.open(&[NEWEST_KEY]).await;
    }
    if directory != samples(1) {
        repaired::check_and_go_on(&storage).await;
    }
    locks::check_and_go_on(&storage).await;
    operation::check_and_go_on(&site, &storage, directory == samples(1)).await;
    instance::check_and_go_on(&site, &storage).await;
    documents::go_on(&storage).await;
    assert_eq!(repairing::damaged(&storage).await, []);
}
