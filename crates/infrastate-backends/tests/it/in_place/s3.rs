//! `tofu+s3`, on MinIO and on a mock that misbehaves.

use infrastate_storage::{
    ErrorKind, HistoryOptions, ListOptions, Precondition, ReadOptions, StateStorageExt,
    WriteOptions,
};

use super::scripted::{Scripted, message};
use super::sites::{Bucket, s3_url};
use super::{check_conformance, key, listing, lock, open, read, refused, state, unlock, write};
use crate::docs::check_capabilities;
use crate::servers::mock_s3::{Fault, MockS3};

pub(super) const LOCKING: &str = "use_lockfile=true";

pub(super) fn mock_url(mock: &MockS3, attributes: &str) -> String {
    s3_url(&mock.endpoint, "states", attributes)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO"]
async fn conforms() {
    for attributes in [LOCKING, "use_lockfile=false"] {
        check_conformance(Bucket::new().url(attributes)).await;
    }
}

/// MinIO refuses such keys, but the clients send them as they are.
#[tokio::test]
async fn a_state_that_cannot_be_reached_is_reported_by_a_listing() {
    let mock = MockS3::new();
    let storage = open(&mock_url(&mock, LOCKING)).await;
    let entries =
        ["./a.tfstate", "./a.tfstate.tflock", "./notes.txt", "b/../c.tfstate", "d//e.tfstate"].map(
            |key| {
                let time = "<LastModified>2031-05-04T03:02:01Z</LastModified>";
                format!("<Contents><Key>{key}</Key><Size>9</Size>{time}</Contents>")
            },
        );
    let page = format!("<ListBucketResult>{}</ListBucketResult>", entries.concat());
    mock.set_fault(Fault::Answers(200, page));
    let listed = listing(&storage, ListOptions::new()).await;
    assert_eq!(listed.len(), 3, "{listed:?}");
    for (line, key) in listed.iter().zip(["./a.tfstate", "b/../c.tfstate", "d//e.tfstate"]) {
        assert!(line.starts_with(&format!("the state at {key} cannot be named")), "{line}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO"]
async fn listing_tells_states_from_other_objects() {
    let bucket = Bucket::new();
    let large = [&*state(1), &b" ".repeat(50_000)].concat();
    for name in ["app.tfstate", "env:/blue/app.tfstate", "bare", "app.tfstate.backup"] {
        bucket.put(name, state(1));
    }
    bucket.put("team/large", &large);
    bucket.put("team/.terraform/terraform.tfstate", state(1));
    bucket.put("env:/blue/app.tfstate.tflock", r#"{"ID": "theirs"}"#);
    bucket.put("cut.tfstate", &state(1)[..30]);
    bucket.put("empty.tfstate", "");
    bucket.put("folder/", "");
    bucket.put("notes.txt", "a serial port");
    bucket.put("package.json", r#"{"version": 9, "serial": 1}"#);
    bucket.put("half.json", r#"{"name": "#);
    bucket.put("archive.zip", [0xff; 100_000]);
    let (storage, before) = (open(&bucket.url(LOCKING)).await, bucket.keys());

    let all = [
        "app.tfstate blue (locked)",
        "app.tfstate default",
        "bare default",
        "cut.tfstate default (Damaged)",
        "team/large default",
    ];
    assert_eq!(listing(&storage, ListOptions::new()).await, all);
    assert_eq!(listing(&storage, ListOptions::new().with_project("app.tfstate")).await, all[..2]);
    assert_eq!(bucket.keys(), before);

    // An empty object is no state, and does not stand in the way of one.
    let empty = key("empty.tfstate", "default");
    assert_eq!(read(&storage, &empty).await.unwrap(), None);
    write(&storage, &empty, 1).await;
    assert_eq!(bucket.get("empty.tfstate"), state(1));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO"]
async fn changes_behind_our_lock_are_noticed() {
    let bucket = Bucket::new();
    let (storage, key) = (open(&bucket.url(LOCKING)).await, key("app", "default"));
    write(&storage, &key, 1).await;
    let held = lock(&storage, &key).await.unwrap();
    let seen = storage.read(&key, ReadOptions::new()).await.unwrap().unwrap();

    // A client with -lock=false stores other bytes under the same serial.
    bucket.put("app", [&*state(1), b"\n"].concat());
    let unchanged = held.clone().with_precondition(Precondition::Version(seen.version().clone()));
    refused(storage.write(&key, state(2), unchanged).await, ErrorKind::Conflict, "has changed");

    bucket.put("app.tflock", r#"{"ID": "usurper"}"#);
    refused(storage.write(&key, state(2), held).await, ErrorKind::LockNotHeld, "usurper");

    bucket.put("app.tflock", "not JSON");
    refused(lock(&storage, &key).await, ErrorKind::Locked, "unlock by force");
    assert!(storage.force_unlock(&key).await.unwrap().is_some());
    assert_eq!(storage.holder(&key).await.unwrap(), None);
}

#[tokio::test]
async fn no_name_takes_anothers_place() {
    let mock = MockS3::new();
    let storage = open(&mock_url(&mock, LOCKING)).await;
    check_capabilities("tofu+s3", &storage);
    let projects = ["env:/blue/app", "app.tflock", "../app", "/app", "a//b", "app/"];
    let stacks = [("app", ".."), ("app", "a/b")];
    for (project, stack) in projects.map(|it| (it, "default")).into_iter().chain(stacks) {
        refused(read(&storage, &key(project, stack)).await, ErrorKind::InvalidInput, "");
    }
    assert_eq!(mock.requests(), [""; 0]);
}

#[tokio::test]
async fn the_proxy_is_kept_when_the_trusted_authorities_change() {
    let proxy = Scripted::start(|_, _| message(403, &[], b""));
    let attributes = [
        ("bucket", "states"),
        ("endpoint", "https://states.invalid"),
        ("region", "us-east-1"),
        ("access_key", "id"),
        ("secret_key", "secret"),
        ("insecure", "true"),
    ];
    let storage = proxy.open("tofu+s3", &attributes, &[]).await.unwrap();
    assert!(storage.get(&key("app", "default")).await.is_err());
    assert!(!proxy.take("states.invalid").is_empty());
}

#[tokio::test]
async fn it_does_not_pretend_to_lock() {
    let (mock, key) = (MockS3::new(), key("app", "default"));
    let silent = open(&mock_url(&mock, "")).await;
    let unsafe_write = silent.write(&key, state(1), WriteOptions::new()).await;
    refused(unsafe_write, ErrorKind::Unsupported, "use_lockfile=false if they use no lock");
    assert_eq!(read(&silent, &key).await.unwrap(), None);
    refused(silent.force_unlock(&key).await, ErrorKind::Unsupported, "dynamodb_table=NAME");

    let plain = open(&mock_url(&mock, "use_lockfile=false")).await;
    refused(lock(&plain, &key).await, ErrorKind::Unsupported, "use_lockfile is false");
    write(&plain, &key, 1).await;
    assert!(mock.requests().iter().all(|it| !it.starts_with("PUT /states/app.tflock")));

    // It still stands back from a lock that it can see.
    lock(&open(&mock_url(&mock, LOCKING)).await, &key).await.unwrap();
    refused(plain.write(&key, state(2), WriteOptions::new()).await, ErrorKind::Locked, "us@here");
}

#[tokio::test]
async fn a_write_is_conditional_and_has_the_clients_headers() {
    let (mock, key) = (MockS3::new(), key("app", "default"));
    let storage = open(&mock_url(&mock, "use_lockfile=false&encrypt=true")).await;
    for (serial, condition) in [(1, "if-none-match: *"), (2, "if-match: ")] {
        write(&storage, &key, serial).await;
        let put = mock.requests().pop().unwrap();
        let headers =
            ["content-type: application/json", "encryption: AES256", "x-amz-checksum-sha256"];
        assert!(headers.iter().chain([&condition]).all(|header| put.contains(header)), "{put}");
    }
}

#[tokio::test]
async fn a_store_that_ignores_a_condition_gives_no_lock() {
    for (header, name) in [("if-none-match", "If-None-Match"), ("if-match", "If-Match")] {
        let (mock, key) = (MockS3::new(), key("app", "default"));
        let (holder, late) =
            (open(&mock_url(&mock, LOCKING)).await, open(&mock_url(&mock, LOCKING)).await);
        let held = lock(&holder, &key).await.unwrap();
        mock.set_fault(Fault::Ignores(header));
        refused(lock(&late, &key).await, ErrorKind::Locked, held.lock_id().unwrap());
        unlock(&holder, &key, &held).await;
        refused(lock(&late, &key).await, ErrorKind::Unsupported, &format!("ignores {name}"));
        assert!(mock.is_empty());
    }
}

#[tokio::test]
async fn a_lock_that_neither_exists_nor_can_be_created_is_named() {
    let mock = MockS3::new();
    mock.set_fault(Fault::RefusesPuts);
    let storage = open(&mock_url(&mock, LOCKING)).await;
    refused(lock(&storage, &key("app", "default")).await, ErrorKind::Unavailable, "inconsistent");
}

#[tokio::test]
async fn lost_answers_leave_no_lock_behind() {
    let (mock, key) = (MockS3::new(), key("app", "default"));
    let storage = open(&mock_url(&mock, LOCKING)).await;
    mock.set_fault(Fault::LosesAnswerTo("PUT"));
    let held = lock(&storage, &key).await.unwrap();
    assert!(mock.is_healthy());
    mock.set_fault(Fault::LosesAnswerTo("PUT"));
    let create = held.clone().with_precondition(Precondition::Absent);
    storage.write(&key, state(1), create).await.unwrap();
    assert!(mock.is_healthy());
    mock.set_fault(Fault::LosesAnswerTo("DELETE"));
    unlock(&storage, &key, &held).await;
    assert!(mock.is_healthy());
    assert_eq!(storage.holder(&key).await.unwrap(), None);
    assert_eq!(read(&storage, &key).await.unwrap(), Some(state(1)));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO"]
async fn a_revision_keeps_its_number_when_older_versions_expire() {
    let (bucket, key) = (Bucket::new().versioned(), key("a b+c/é", "default"));
    let storage = open(&bucket.url(LOCKING)).await;
    for serial in 1..=3 {
        write(&storage, &key, serial).await;
    }
    let history = storage.history(&key, HistoryOptions::new()).await.unwrap();
    assert_eq!(history.iter().filter_map(|it| it.serial()).collect::<Vec<_>>(), [1, 2, 3]);

    let versions = bucket.get("?versions=");
    let ids = versions.split("<VersionId>").skip(1).map(|it| it.split('<').next().unwrap());
    bucket.delete(&format!("a%20b%2Bc/%C3%A9?versionId={}", ids.take(3).last().unwrap()));
    let at = |nth: usize| ReadOptions::new().with_revision(history[nth].number().unwrap());
    refused(storage.read(&key, at(0)).await, ErrorKind::NotFound, "keeps no revision");
    assert_eq!(storage.read(&key, at(1)).await.unwrap().unwrap().bytes(), &state(2));
}

#[tokio::test]
async fn a_project_is_listed_without_listing_the_others() {
    let mock = MockS3::new();
    let storage = open(&mock_url(&mock, LOCKING)).await;
    mock.put("/states/env%3A/blue/app", &state(1));
    for nth in 0..2_500 {
        mock.put(&format!("/states/env%3A/{}/other-{nth}", ["blue", "red"][nth % 2]), &state(1));
    }
    assert_eq!(listing(&storage, ListOptions::new().with_project("app")).await, ["app blue"]);
    let requests = mock.requests();
    assert!(requests.iter().all(|it| !it.contains("continuation") && !it.contains("other")));

    // The second page has this one. The others are not worth a look.
    let mock = MockS3::new();
    (0..1_500).for_each(|nth| mock.put(&format!("/states/{nth}.backup"), &state(1)));
    mock.put("/states/zone.tfstate", &state(1));
    let storage = open(&mock_url(&mock, LOCKING)).await;
    assert_eq!(listing(&storage, ListOptions::new()).await, ["zone.tfstate default"]);
}
