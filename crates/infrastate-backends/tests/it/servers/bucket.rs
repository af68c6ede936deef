//! What is particular to S3.

use infrastate_storage::ErrorKind::{Config, Other, PermissionDenied, Unavailable, Unsupported};
use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::{HistoryOptions, Version};
use infrastate_test_support::services::{self, S3_SECRET_KEY};

use super::mock_s3::{Fault, MockS3};
use super::{bucket_url, key, open, read, refused, state, write};

#[tokio::test]
async fn a_store_that_ignores_conditions_is_refused() {
    for (header, text) in
        [("if-none-match", "ignores If-None-Match"), ("if-match", "ignores If-Match")]
    {
        let mock = MockS3::new();
        mock.set_fault(Fault::Ignores(header));
        refused(&mock.url(""), Unsupported, text).await;
        assert!(mock.is_empty());
    }
}

/// A bucket with Object Lock retention refuses a put without one.
#[tokio::test]
async fn every_put_has_a_checksum_unless_that_is_turned_off() {
    for (attributes, expected) in [("", true), ("skip_s3_checksum=true", false)] {
        let mock = MockS3::new();
        open(&mock.url(attributes)).await;
        let puts = mock.requests().into_iter().filter(|it| it.starts_with("PUT"));
        let mut checksums: Vec<_> = puts.map(|it| it.contains("x-amz-checksum-sha256")).collect();
        checksums.dedup();
        assert_eq!(checksums, [expected]);
    }
}

#[tokio::test]
async fn reading_sends_only_gets() {
    let mock = MockS3::new();
    assert_eq!(read(&*open(&mock.url("read_only")).await, &key("prod")).await, None);
    let requests = mock.requests();
    assert!(requests.len() > 1 && requests.iter().all(|it| it.starts_with("GET /states")));
}

#[tokio::test]
async fn each_refusal_has_its_kind_and_is_sent_once() {
    let mock = MockS3::new();
    let store = infrastate_backends::s3::S3Store::open(&mock.url("")).await.unwrap();
    store.put("key", "".into(), None).await.unwrap();
    let version = store.get("key").await.unwrap().unwrap().version().clone();
    for (status, code, kind) in [
        (301, "PermanentRedirect", Config),
        (400, "ExpiredToken", PermissionDenied),
        (400, "RequestTimeout", Unavailable),
        (400, "InvalidRequest", Other),
        (403, "SignatureDoesNotMatch", PermissionDenied),
        (404, "NoSuchBucket", Config),
        (404, "", Config),
        (409, "OperationAborted", Unavailable),
        (429, "", Unavailable),
        (500, "InternalError", Unavailable),
        (501, "NotImplemented", Unsupported),
        (503, "SlowDown", Unavailable),
        (504, "", Unavailable),
    ] {
        let body =
            format!("<Error><Code>{code}</Code><CanonicalRequest>hunter2</CanonicalRequest>");
        mock.set_fault(Fault::Answers(status, body));
        mock.requests();
        let errors = [
            store.get("key").await.unwrap_err(),
            store.put("key", "".into(), None).await.unwrap_err(),
            store.put("key", "".into(), Some(&version)).await.unwrap_err(),
            store.delete("key").await.unwrap_err(),
            store.list(&PageRequest::new("h/")).await.unwrap_err(),
        ];
        assert_eq!(mock.requests().len(), errors.len());
        for error in errors {
            let text = format!("{error:?}");
            assert_eq!(error.kind(), kind, "{text}");
            assert!(text.contains(code) && !text.contains("hunter2"), "{text}");
        }
    }
    let race = "<Error><Code>ConditionalRequestConflict</Code></Error>";
    mock.set_fault(Fault::Answers(409, race.into()));
    for expected in [None, Some(&version), Some(&Version::new("not\r\none of ours"))] {
        assert!(!store.put("key", "".into(), expected).await.unwrap());
    }
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_is_stored_once() {
    let (mock, key) = (MockS3::new(), key("prod"));
    let storage = open(&mock.url("")).await;
    write(&*storage, &key, 1).await;
    mock.set_fault(Fault::LosesAnAnswer);
    write(&*storage, &key, 2).await;
    assert!(mock.is_healthy());
    assert_eq!(read(&*storage, &key).await, Some(state(2)));
    assert_eq!(storage.history(&key, HistoryOptions::new()).await.unwrap().len(), 2);
}

#[tokio::test]
async fn the_instance_metadata_service_is_asked_only_on_request() {
    let (mock, metadata) = (MockS3::new(), MockS3::new());
    let service = format!("ec2_metadata_service_endpoint={}", metadata.endpoint);
    open(&mock.url(&service)).await;
    refused(&mock.url(&format!("{service}&use_instance_metadata")), Config, "not both").await;
    assert_eq!(metadata.requests(), [""; 0]);

    mock.requests();
    let url = format!("s3://states?endpoint={}&{service}&use_instance_metadata", mock.endpoint);
    let storage = open(&url).await;
    assert!(metadata.requests()[0].starts_with("PUT /latest/api/token"));
    let first = &mock.requests()[0];
    assert!(
        first.contains("Credential=instance-key/") && first.contains("instance-token"),
        "{first}"
    );
    assert!(!format!("{storage:?}").contains("instance-"), "{storage:?}");
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_missing_bucket_is_never_no_state() {
    let url = bucket_url().replace("s3://states", &services::unique("s3://missing-"));
    refused(&url, Config, "NoSuchBucket").await;
    refused(&format!("{url}&read_only"), Config, "NoSuchBucket").await;
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn keys_are_never_shown() {
    let storage = open(&bucket_url()).await;
    assert!(!format!("{storage:?}").contains(S3_SECRET_KEY), "{storage:?}");
    for url in [bucket_url().replace(S3_SECRET_KEY, "hunter2"), bucket_url() + "&token=hunter2"] {
        let error = refused(&url, PermissionDenied, "the server answered").await;
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    }
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_prefix_is_text_and_sees_no_other() {
    let stem = services::unique("prefix-");
    let url = |rest| services::s3_url(&services::s3_endpoint(), &format!("{stem}{rest}"));
    for (serial, rest) in (1..).zip(["", "x", "/a b+%25%3F#&ü<", "/A/"]) {
        let storage = open(&url(rest)).await;
        assert_eq!(read(&*storage, &key("prod")).await, None);
        write(&*storage, &key("prod"), serial).await;
        let listed =
            futures_util::StreamExt::collect::<Vec<_>>(storage.list(Default::default())).await;
        assert_eq!(listed.len(), 1, "{rest}");
        assert_eq!(listed[0].as_ref().unwrap().revision().serial(), Some(serial));
    }
}
