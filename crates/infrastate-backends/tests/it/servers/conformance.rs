//! The conformance kit and the property tests on real servers.

use std::sync::Arc;

use infrastate_backends::objects::ObjectRecords;
use infrastate_storage::conformance::{StorageKit, StoreKit};
use infrastate_storage::{Bytes, Engine, Kind, WriteOptions, strategies};
use infrastate_test_support::seeded;
use object_store::memory::InMemory;
use proptest::test_runner::TestRunner;

use super::database::{Database, Product};
use super::{bucket_url, key, noise, on_both_databases, open, read};
use crate::docs::check_capabilities;

on_both_databases!(store_kit, storage_kit, properties);

async fn store_kit(product: Product) {
    let database = Database::new(product).await;
    let url = database.url("");
    let kit = StoreKit::new(product.store(&url).await.unwrap()).with_opener(move || {
        let url = url.clone();
        async move { product.store(&url).await }
    });
    kit.run().await.assert_passed();
}

async fn storage_kit(product: Product) {
    check_storage(Database::new(product).await.url("")).await;
}

async fn properties(product: Product) {
    check_properties(&Database::new(product).await.url("")).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO"]
async fn properties_on_s3() {
    check_properties(&bucket_url()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO"]
async fn store_kit_on_s3() {
    let store = infrastate_backends::s3::S3Store::open(&bucket_url()).await.unwrap();
    StoreKit::new(store).run().await.assert_passed();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO"]
async fn storage_kit_on_s3() {
    check_storage(bucket_url()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn kits_on_any_object_store() {
    let store = ObjectRecords::open(Arc::new(InMemory::new()), "a prefix/ü").await.unwrap();
    StoreKit::new(store.clone()).run().await.assert_passed();
    StorageKit::new(Engine::new(store)).with_filter("listing::").run().await.assert_passed();
}

async fn kit(url: &str) -> StorageKit {
    let (storage, url) = (open(url).await, url.to_owned());
    StorageKit::new(storage).with_opener(move || {
        let url = url.clone();
        async move { infrastate_backends::registry().open(&url).await }
    })
}

/// Random operations must get the answers of the reference model.
async fn check_properties(url: &str) {
    let (kit, runtime) = (kit(url).await, tokio::runtime::Handle::current());
    tokio::task::block_in_place(|| {
        let check = |operations: Vec<_>| Ok(runtime.block_on(kit.check(&operations))?);
        TestRunner::new(seeded(16)).run(&strategies::operations(), check).unwrap();
    });
}

async fn check_storage(url: String) {
    let storage = open(&url).await;
    check_capabilities(url.split_once(':').unwrap().0, &*storage);
    let report = kit(&url).await.with_large_state(100_000_000).run().await;
    println!("{report}");
    report.assert_passed();
    // With no `with_skip`, the only cases left out are the refusals of what the backend can do.
    assert!(report.skipped().all(|case| case.name().starts_with("refusals::")), "{report}");

    // A state compresses into one record. This takes three.
    let key =
        infrastate_storage::Key::new(key("parts").query().clone(), Kind::new("blob").unwrap());
    let blob = Bytes::from(noise(17 << 20));
    storage.write(&key, blob.clone(), WriteOptions::new()).await.unwrap();
    assert!(read(&*storage, &key).await == Some(blob));
}
