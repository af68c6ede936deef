//! `tofu+s3` in buckets that encrypt, throttle, or allow little.

use infrastate_cty::Value;
use infrastate_storage::backend::OpenOptions;
use infrastate_storage::{ErrorKind, ListOptions, WriteOptions};

use super::s3::{LOCKING, mock_url};
use super::{key, listing, lock, open, read, refused, state, unlock, write};
use crate::servers::mock_s3::{Fault, MockS3};

/// The head of the last put to `object`.
fn last_put(requests: &[String], object: &str) -> String {
    let line = format!("PUT /states/{object} ");
    requests.iter().rfind(|it| it.starts_with(&line)).unwrap().clone()
}

#[tokio::test]
async fn a_write_has_the_key_the_access_list_and_the_tags_that_it_is_given() {
    let (mock, key) = (MockS3::new(), key("app", "default"));
    let url = mock_url(&mock, "use_lockfile&kms_key_id=alias/states&acl=bucket-owner-full-control");
    let options = OpenOptions::new()
        .with_attribute("state_tags", Value::object([("team", "a b")]))
        .with_attribute("lock_tags", Value::object([("kind", "lock")]));
    write(&infrastate_backends::registry().open_with(&url, options).await.unwrap(), &key, 1).await;
    let requests = mock.requests();
    for (object, tags) in [("app", "tagging: team=a%20b"), ("app.tflock", "tagging: kind=lock")] {
        let put = last_put(&requests, object);
        let headers =
            ["encryption: aws:kms", "key-id: alias/states", "acl: bucket-owner-full", tags];
        assert!(headers.iter().all(|header| put.contains(header)), "{put}");
        assert!(put.contains(";x-amz-acl;"), "it is not signed: {put}");
    }
    // AWS refuses a read that has them.
    assert!(requests.iter().all(|it| it.starts_with("PUT") || !it.contains("encryption")));
}

#[tokio::test]
async fn a_write_keeps_the_kms_key_of_the_object_that_it_replaces() {
    let (mock, key) = (MockS3::new(), key("app", "default"));
    write(&open(&mock_url(&mock, "use_lockfile=false&kms_key_id=theirs")).await, &key, 1).await;
    for (serial, attributes, expected) in
        [(2, "", "theirs"), (3, "encrypt=true", "theirs"), (4, "kms_key_id=ours", "ours")]
    {
        write(&open(&mock_url(&mock, &format!("{LOCKING}&{attributes}"))).await, &key, serial)
            .await;
        let put = last_put(&mock.requests(), "app");
        assert!(
            put.contains("encryption: aws:kms") && put.contains(&format!("key-id: {expected}"))
        );
    }
}

#[tokio::test]
async fn throttling_of_any_request_is_ridden_out() {
    let (mock, key) = (MockS3::new(), key("app", "default"));
    let storage = open(&mock_url(&mock, "use_lockfile=false")).await;
    for (serial, request) in (1..).zip(["PUT /states/app ", "PUT /states/app ", "app.tflock"]) {
        mock.set_fault(Fault::Throttles(request));
        write(&storage, &key, serial).await;
        assert!(mock.is_healthy());
        assert_eq!(read(&storage, &key).await.unwrap(), Some(state(serial)));
    }
    mock.set_fault(Fault::Throttles("DELETE"));
    assert!(storage.remove(&key, WriteOptions::new()).await.unwrap());
    assert!(mock.is_healthy() && mock.is_empty());
    mock.set_fault(Fault::Throttles("list-type"));
    assert_eq!(listing(&storage, ListOptions::new()).await, [""; 0]);
    assert!(mock.is_healthy());
}

#[tokio::test]
async fn an_existing_state_needs_no_permission_to_list() {
    let (mock, existing) = (MockS3::new(), key("app", "default"));
    write(&open(&mock_url(&mock, LOCKING)).await, &existing, 1).await;
    mock.set_fault(Fault::DeniesListing);
    let storage = open(&mock_url(&mock, LOCKING)).await;
    write(&storage, &existing, 2).await;
    let held = lock(&storage, &existing).await.unwrap();
    refused(
        lock(&open(&mock_url(&mock, LOCKING)).await, &existing).await,
        ErrorKind::Locked,
        "us@",
    );
    unlock(&storage, &existing, &held).await;
    assert_eq!(storage.holder(&existing).await.unwrap(), None);

    let new = key("new", "default");
    refused(read(&storage, &new).await, ErrorKind::PermissionDenied, "s3:ListBucket");
    refused(storage.holder(&new).await, ErrorKind::PermissionDenied, "s3:ListBucket");
}

#[tokio::test]
async fn a_full_bucket_leaves_no_lock() {
    for room in 0..4 {
        let (mock, key) = (MockS3::new(), key("app", "default"));
        mock.set_fault(Fault::FillsAfter(room));
        let storage = open(&mock_url(&mock, LOCKING)).await;
        refused(storage.write(&key, state(1), WriteOptions::new()).await, ErrorKind::Other, "507");
        assert!(mock.is_empty());
    }
}
