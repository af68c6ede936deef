//! Each backend beside the real OpenTofu and Terraform.

use infrastate_storage::{ErrorKind, ListOptions};
use infrastate_test_support::tofu::Client;

use super::harness::Harness;
use super::sites::{Bucket, Database};
use super::{key, listing, lock, open, read, refused, unlock};

/// Runs the harness, and checks that `url` leads to the states that the directory does.
async fn share(harness: &Harness, url: &str, project: &str) {
    harness.check().await;
    let expected = [format!("{project} default"), format!("{project} green")];
    assert_eq!(listing(&open(url).await, ListOptions::new()).await, expected);
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu and terraform"]
async fn local_is_shared_with_both_clients() {
    for client in Client::BOTH {
        let harness = Harness::new(client, "", &[]);
        let root = harness.module.path().parent().unwrap();
        share(&harness, &format!("tofu+local://{}", root.display()), "module").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and MinIO"]
async fn s3_is_shared_with_both_clients() {
    for client in Client::BOTH {
        let bucket = Bucket::new();
        let harness = Harness::new(client, &bucket.block("team/app.tfstate", ""), &[]);
        share(&harness, &bucket.url("use_lockfile=true"), "team/app.tfstate").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and PostgreSQL"]
async fn pg_is_shared_with_both_clients() {
    for client in Client::BOTH {
        let database = Database::new().await;
        share(&Harness::new(client, &database.block("App"), &[]), &database.url(), "App").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and PostgreSQL"]
async fn a_first_apply_on_pg_stops_us_and_a_table_of_ours_suits_the_clients() {
    for client in Client::BOTH {
        let database = Database::new().await;
        let (storage, default) = (open(&database.url()).await, key("app", "default"));
        super::write(&storage, &key("app", "other"), 1).await;
        let module = Harness::new(client, &database.block("app"), &[]).module;

        let apply = module.hold_lock();
        for key in [&default, &key("app", "other")] {
            let error = refused(lock(&storage, key).await, ErrorKind::Locked, "creation key");
            assert!(error.is_retryable() && error.holder().unwrap().lock().is_none());
        }
        apply.finish().assert_success();
        assert!(read(&storage, &default).await.unwrap().is_some());
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu and MinIO"]
async fn the_s3_lock_of_a_killed_client_can_be_read_and_broken() {
    let bucket = Bucket::new();
    let block = bucket.block("app", "workspace_key_prefix = \"\"");
    let harness = Harness::new(Client::Tofu, &block, &[]);
    harness.module.ok(&["workspace", "new", "blue"]);
    drop(harness.module.hold_lock());

    let (storage, key) = harness.open().await;
    assert_eq!(bucket.keys(), ["blue/app", "blue/app.tflock"]);
    assert_eq!(listing(&storage, ListOptions::new()).await, ["app blue (locked)"]);
    let holder = storage.holder(&key).await.unwrap().unwrap();
    assert!(holder.lock().unwrap().created().is_some());
    refused(storage.unlock(&key, "another").await, ErrorKind::Locked, holder.id().unwrap());
    assert!(storage.unlock(&key, holder.id().unwrap()).await.unwrap());
}

/// It has the empty file open while it waits, so that file must outlast our lock.
#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu and terraform"]
async fn a_client_that_waits_for_our_lock_keeps_its_first_local_state() {
    for client in Client::BOTH {
        let block = "backend \"local\" { path = \"../elsewhere.tfstate\" }";
        let harness = Harness::new(client, block, &[]);
        let module = &harness.module;
        let (storage, key) = harness.open().await;
        let held = lock(&storage, &key).await.unwrap();
        let mut apply = module.spawn(&["apply", "-auto-approve", "-lock-timeout=60s"]);
        apply.wait_for_output("Acquiring state lock");
        unlock(&storage, &key, &held).await;
        apply.wait().assert_success();
        let stored = std::fs::read(module.path().join("../elsewhere.tfstate")).unwrap();
        assert_eq!(read(&storage, &key).await.unwrap(), Some(stored.into()));
    }
}
