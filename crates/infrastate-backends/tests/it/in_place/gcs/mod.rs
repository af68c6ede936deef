//! The backend `tofu-gcs`, on our stand-in for Cloud Storage and beside the real clients.

mod credentials;

use infrastate_storage::{
    ErrorKind, HistoryOptions, ListOptions, StateStorage, StateStorageExt, WriteOptions,
};
use infrastate_test_support::clouds::{self, TOKEN};
use infrastate_test_support::services;
use infrastate_test_support::tofu::Client;

use super::harness::Harness;
use super::scripted::curl;
use super::{check_conformance, key, listing, lock, open, read, refused, state, write};

const CUSTOMER_KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

/// A bucket that one test has to itself. The start of its name tells the stand-in how to behave.
struct Bucket(String);

impl Bucket {
    fn new(kind: &str) -> Self {
        Self(services::unique(kind))
    }

    fn url(&self, attributes: &str) -> String {
        let (name, server) = (&self.0, clouds::gcs());
        format!(
            "tofu+gcs://{name}?storage_custom_endpoint={server}&access_token={TOKEN}&{attributes}"
        )
    }

    fn block(&self, more: &str) -> String {
        let (name, server) = (&self.0, clouds::gcs());
        format!(
            "backend \"gcs\" {{\nbucket = {name:?}\n\
             storage_custom_endpoint = \"{server}/storage/v1/\"\n{more}\n}}"
        )
    }

    fn put(&self, name: &str, body: &[u8]) {
        let url = format!("{}/{}/{name}", clouds::gcs(), self.0);
        curl(None, &["-X", "PUT", "-d", str::from_utf8(body).unwrap(), &url]);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the stand-in for Cloud Storage"]
async fn conforms() {
    let url = Bucket::new("versioned-").url("");
    crate::docs::check_capabilities("tofu+gcs", &*open(&url).await);
    check_conformance(url).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and the stand-in for Cloud Storage"]
async fn is_shared_with_both_clients() {
    for client in Client::BOTH {
        let block = Bucket::new("plain-").block("prefix = \"/team/app/\"");
        let harness = Harness::new(client, &block, &clouds::gcs_env());
        assert_eq!(harness.attributes_unknown_to("tofu+gcs"), [""; 0]);
        harness.check().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and the stand-in for Cloud Storage"]
async fn the_clients_generations_under_a_customers_key_are_a_history() {
    for client in Client::BOTH {
        let bucket = Bucket::new("versioned-");
        let block = bucket.block(&format!("encryption_key = {CUSTOMER_KEY:?}"));
        let harness = Harness::new(client, &block, &clouds::gcs_env());
        harness.module.ok(&["apply", "-auto-approve"]);
        let (storage, key) = harness.open().await;
        assert_eq!(key.query().project(), ".");
        let history = storage.history(&key, HistoryOptions::new()).await.unwrap();
        let applied = history.last().unwrap().number().unwrap();

        storage.remove(&key, WriteOptions::new()).await.unwrap();
        storage.restore(&key, applied, WriteOptions::new()).await.unwrap();
        assert_eq!(harness.module.ok(&["output", "-raw", "answer"]), "theirs");
        let keyless = open(&bucket.url("")).await;
        refused(read(&keyless, &key).await, ErrorKind::MissingKey, "set encryption_key");
    }
}

#[tokio::test]
#[ignore = "needs the stand-in for Cloud Storage"]
async fn a_kms_key_is_named_on_writes() {
    let bucket = Bucket::new("plain-");
    write(&open(&bucket.url("kms_encryption_key=keys/a")).await, &key("app", "default"), 1).await;
    let listed = curl(None, &[&format!("{}/storage/v1/b/{}/o", clouds::gcs(), bucket.0)]);
    assert!(listed.contains(r#""kmsKeyName": "keys/a""#), "{listed}");
}

#[tokio::test]
#[ignore = "needs the stand-in for Cloud Storage"]
async fn a_lock_with_no_document_is_named_and_can_be_broken() {
    let (bucket, key) = (Bucket::new("plain-"), key("app", "default"));
    let storage = open(&bucket.url("")).await;
    for body in ["", "no JSON", &"x".repeat(100_000)] {
        bucket.put("app/default.tflock", body.as_bytes());
        let error = refused(lock(&storage, &key).await, ErrorKind::Locked, "no lock document");
        assert_eq!(storage.force_unlock(&key).await.unwrap().as_ref(), error.holder());
    }
    write(&storage, &key, 1).await;
}

#[tokio::test]
#[ignore = "needs the stand-in for Cloud Storage"]
async fn a_listing_follows_pages_and_skips_other_objects() {
    let bucket = Bucket::new("versioned-paged-");
    for name in ["a/x.tfstate", "a/b/y.tfstate", "z.tfstate", "a/notes", "a/.terraform/t.tfstate"] {
        bucket.put(name, &state(1));
    }
    bucket.put("a//odd.tfstate", &state(1));
    let storage = open(&bucket.url("")).await;
    lock(&storage, &key("a", "x")).await.unwrap();
    let mut all = listing(&storage, ListOptions::new()).await;
    assert!(all.pop().unwrap().contains("a//odd.tfstate cannot be named"));
    assert_eq!(all, [". z", "a x (locked)", "a/b y"]);
    assert_eq!(listing(&storage, ListOptions::new().with_project("a")).await, ["a x (locked)"]);

    let paged = key(".", "z");
    for serial in 2..=5 {
        write(&storage, &paged, serial).await;
    }
    assert_eq!(storage.history(&paged, HistoryOptions::new()).await.unwrap().len(), 5);
}
