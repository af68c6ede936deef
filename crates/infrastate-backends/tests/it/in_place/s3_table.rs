//! `tofu+s3` with a DynamoDB table, on moto.

use infrastate_model::Lock;
use infrastate_storage::{
    ErrorKind, HistoryOptions, LockOptions, StateStorage, StateStorageExt, WriteOptions,
};
use infrastate_test_support::clouds::{self, DYNAMODB_TABLE};
use infrastate_test_support::tofu::Client;

use super::harness::Harness;
use super::sites::Bucket;
use super::{check_conformance, key, lock, open, read, refused, state, unlock, write};

fn url(bucket: &Bucket, more: &str) -> String {
    bucket.url(&format!(
        "dynamodb_table={DYNAMODB_TABLE}&dynamodb_endpoint={}&{more}",
        clouds::moto()
    ))
}

fn harness(client: Client, bucket: &Bucket, more: &str) -> Harness {
    let block = format!(
        "backend \"s3\" {{\nbucket = {:?}\nkey = \"team/app.tfstate\"\nuse_path_style = true\n\
         dynamodb_table = {DYNAMODB_TABLE:?}\n{more}\n}}",
        bucket.name
    );
    Harness::new(client, &block, &clouds::moto_env())
}

/// The objects are on MinIO: moto does not make a conditional put one step.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO and moto"]
async fn conforms_with_the_table_alone() {
    check_conformance(url(&Bucket::new().versioned(), "")).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO and moto"]
async fn conforms_with_both_locks() {
    check_conformance(url(&Bucket::new(), "use_lockfile=true")).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu and moto"]
async fn the_table_is_shared_with_tofu() {
    let role = "assume_role = { role_arn = \"arn:aws:iam::123456789012:role/deploy\" }\n\
                allowed_account_ids = [\"123456789012\"]";
    let harness = harness(Client::Tofu, &Bucket::on(clouds::moto()), role);
    harness.check().await;

    // Tofu forces only a lock that is spelt as it would spell it.
    let (storage, key) = harness.open().await;
    let odd =
        r#"{"ID": "odd", "Who": "<é\u2028>", "Created": "2030-01-01T00:00:00.120+00:00", "X": 1}"#;
    storage.lock(&key, &Lock::from_bytes(odd).unwrap(), LockOptions::new()).await.unwrap();
    harness.module.ok(&["force-unlock", "-force", "odd"]);
    assert_eq!(storage.holder(&key).await.unwrap(), None);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs terraform and moto"]
async fn both_locks_are_shared_with_terraform() {
    harness(Client::Terraform, &Bucket::on(clouds::moto()), "use_lockfile = true").check().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO and moto"]
async fn a_refused_item_takes_the_lock_file_back() {
    let (bucket, key) = (Bucket::new(), key("app", "default"));
    let (alone, both) = (open(&url(&bucket, "")).await, open(&url(&bucket, "use_lockfile")).await);
    let held = lock(&alone, &key).await.unwrap();
    refused(lock(&both, &key).await, ErrorKind::Locked, "us@here");
    assert_eq!(bucket.keys(), [""; 0]);
    unlock(&both, &key, &held).await;

    let missing = open(&url(&bucket, "use_lockfile").replace(DYNAMODB_TABLE, "missing")).await;
    refused(lock(&missing, &key).await, ErrorKind::Config, "cannot use the table missing");
    assert_eq!(bucket.keys(), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO and moto"]
async fn a_stale_digest_is_named_and_a_restore_mends_it() {
    for (bucket, is_versioned) in [(Bucket::new().versioned(), true), (Bucket::new(), false)] {
        let (storage, key) = (open(&url(&bucket, "")).await, key("app", "default"));
        let restore = async || {
            let history = storage.history(&key, HistoryOptions::new()).await.unwrap();
            let last = history.iter().rfind(|it| !it.is_removal()).unwrap().number().unwrap();
            storage.restore(&key, last, WriteOptions::new()).await.unwrap();
        };
        write(&storage, &key, 1).await;
        bucket.put("app", state(2));
        refused(read(&storage, &key).await, ErrorKind::Damaged, "app-md5 of the table locks");
        let unforced = storage.write(&key, state(3), WriteOptions::new()).await;
        refused(unforced, ErrorKind::Damaged, "infrastate restore");
        restore().await;
        assert_eq!(read(&storage, &key).await.unwrap(), Some(state(3)));

        // The stored bytes themselves mend it too, if they are forced.
        bucket.put("app", state(4));
        storage.write(&key, state(4), WriteOptions::new().with_force(true)).await.unwrap();
        assert_eq!(read(&storage, &key).await.unwrap(), Some(state(4)));

        bucket.delete("app");
        refused(read(&storage, &key).await, ErrorKind::Damaged, "missing but has a digest");
        if is_versioned {
            restore().await;
            assert_eq!(read(&storage, &key).await.unwrap(), Some(state(5)));
        }
    }
}
