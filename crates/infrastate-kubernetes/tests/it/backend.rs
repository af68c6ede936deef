//! The backend on a real API server.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::StreamExt;
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::conformance::StorageKit;
use infrastate_storage::{ErrorKind, ListOptions, LockOptions, ReadOptions, WriteOptions};
use serde_json::{Value, json};

use crate::cluster::{Namespace, key, open, read, state};

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The first Secret of the suffix `app`, as a client would make it.
pub(crate) fn secret(workspace: &str, data: &[u8]) -> Value {
    let labels =
        json!({"tfstate": "true", "tfstateSecretSuffix": "app", "tfstateWorkspace": workspace});
    json!({
        "apiVersion": "v1", "kind": "Secret", "data": {"tfstate": STANDARD.encode(data)},
        "metadata": {"name": format!("tfstate-{workspace}-app"), "labels": labels},
    })
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kube-apiserver"]
async fn passes_the_conformance_kit() {
    let url = Namespace::new().url("&split_secrets=true");
    let report = StorageKit::new(open(url.clone()).await.unwrap())
        .with_opener(move || open(url.clone()))
        .with_queries(|name| StateQuery::new("app", name))
        .with_large_state(3_000_000)
        .run()
        .await;
    println!("{report}");
    report.assert_passed();
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn reading_creates_nothing_and_removing_leaves_nothing() {
    let (namespace, key) = (Namespace::new(), key("app", "default"));
    let storage = namespace.open("").await;
    assert_eq!(read(&storage, &key).await, None);
    assert!(storage.holder(&key).await.unwrap().is_none());
    assert_eq!(storage.list(ListOptions::new()).count().await, 0);
    assert_eq!(namespace.names("secrets,leases"), [""; 0]);

    storage.write(&key, state(1, "a"), WriteOptions::new()).await.unwrap();
    assert_eq!(
        namespace.names("secrets,leases"),
        ["tfstate-default-app", "lock-tfstate-default-app"]
    );
    assert!(storage.remove(&key, WriteOptions::new().with_force(true)).await.unwrap());
    assert_eq!(namespace.names("secrets,leases"), [""; 0]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_write_fills_an_empty_secret_and_keeps_what_others_put_on_it() {
    let (namespace, key) = (Namespace::new(), key("app", "default"));
    let mut empty = secret("default", b"");
    empty["data"] = json!({"other": "eA=="});
    empty["metadata"]["labels"]["team"] = "red".into();
    namespace.create(&empty);
    let storage = namespace.open("").await;
    assert_eq!(read(&storage, &key).await, None);

    storage.write(&key, state(1, "a"), WriteOptions::new()).await.unwrap();
    let found = namespace.get("secret/tfstate-default-app");
    assert_eq!(found["metadata"]["labels"]["team"], "red");
    assert_eq!(found["data"]["other"], "eA==");
    let document = storage.read(&key, ReadOptions::new()).await.unwrap().unwrap();
    assert!(document.revision().time().is_some());
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn names_that_share_a_secret_or_fit_none_are_refused() {
    let storage = Namespace::new().open("").await;
    storage.write(&key("c", "a-b"), state(1, "first"), WriteOptions::new()).await.unwrap();
    for (suffix, workspace, reason) in [
        ("b-c", "a", "belongs to suffix \"c\" and workspace \"a-b\""),
        ("c-part-1", "a-b", "a part of another state"),
        ("App", "default", "cannot name a Secret"),
        ("app", "../x", "cannot name a Secret"),
    ] {
        let forced = WriteOptions::new().with_force(true);
        let refusal =
            storage.write(&key(suffix, workspace), state(2, "x"), forced).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::InvalidInput);
        assert!(refusal.to_string().contains(reason), "{refusal}");
    }
    assert_eq!(read(&storage, &key("c", "a-b")).await, Some(state(1, "first")));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_lease_with_any_identity_is_held() {
    let namespace = Namespace::new();
    let storage = namespace.open("").await;
    for (workspace, identity, id) in [("empty", "", None), ("bare", "by-hand", Some("by-hand"))] {
        namespace.create(&json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"holderIdentity": identity},
            "metadata": {"name": format!("lock-tfstate-{workspace}-app")},
        }));
        let (key, lock) = (key("app", workspace), Lock::new("test"));
        let refusal = storage.lock(&key, &lock, LockOptions::new()).await.unwrap_err();
        assert_eq!(refusal.holder().unwrap().id(), id);
    }
    assert!(storage.unlock(&key("app", "bare"), "by-hand").await.unwrap());
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_listing_crosses_pages_and_outlives_bad_entries() {
    let namespace = Namespace::new();
    let whole = gzip(&state(1, "a"));
    let mut secrets: Vec<_> = (0..210).map(|n| secret(&format!("w{n}"), &whole)).collect();
    secrets.push(secret("cut", &whole[..whole.len() - 3]));
    secrets.push(secret("huge", &gzip(&state(1, &"x".repeat(200_000)))));
    secrets.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "unrelated"}}));
    namespace.create(&json!({"apiVersion": "v1", "kind": "List", "items": secrets}));

    let storage = namespace.open("&max_document_size=100000&read_only=true").await;
    let entries: Vec<_> = storage.list(ListOptions::new()).collect().await;
    let errors = entries.iter().filter_map(|entry| entry.as_ref().err());
    let mut errors: Vec<_> = errors.map(|e| (e.key().unwrap().query().stack(), e.kind())).collect();
    errors.sort_by_key(|(workspace, _)| *workspace);
    assert_eq!(errors, [("cut", ErrorKind::Damaged), ("huge", ErrorKind::TooLarge)]);
    assert_eq!(entries.len(), 212);
    assert_eq!(storage.list(ListOptions::new().with_project("other")).count().await, 0);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_missing_namespace_and_a_wrong_token_are_named() {
    let storage = Namespace("nowhere".to_owned()).open("").await;
    let error = storage.write(&key("app", "default"), state(1, "a"), WriteOptions::new()).await;
    assert!(error.unwrap_err().to_string().contains("namespaces \"nowhere\" not found"));

    let error = open(Namespace("default".to_owned()).url("&token=hunter2")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    assert!(!format!("{error} {error:?}").contains("hunter2"));
}
