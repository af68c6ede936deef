//! Each backend beside the real OpenTofu and Terraform.

use std::sync::Arc;

use infrastate_backends::directory::{self, DirectoryOptions};
use infrastate_model::tofu::TofuState;
use infrastate_storage::{Capability, ErrorKind, Key, ListOptions, StateStorage, WriteOptions};
use infrastate_test_support::tofu::{Client, Module};

use super::sites::{Bucket, Database};
use super::{key, listing, lock, open, read, refused, state, unlock};

const MAIN: &str = r#"output "answer" { value = "theirs" }"#;
const BLOCKED: &str = "Error acquiring the state lock";

fn module(client: Client, block: &str) -> Module {
    let module = Module::new(client).with_file("main.tf", MAIN).with_backend(block);
    module.init();
    module
}

async fn open_directory(module: &Module) -> (Arc<dyn StateStorage>, Key) {
    let registry = infrastate_backends::registry();
    directory::open(&registry, module.path(), DirectoryOptions::new()).await.unwrap()
}

/// Both directions of reading and of locking, in the default workspace and in a named one.
async fn share(module: &Module, url: &str, project: &str) {
    let storage = open(url).await;
    for workspace in ["default", "blue"] {
        let key = key(project, workspace);
        if workspace == "default" {
            // Our lock stops them before there is a state, and they take up a state that we created.
            assert_eq!(read(&storage, &key).await.unwrap(), None);
            let held = lock(&storage, &key).await.unwrap();
            module.run(&["apply", "-auto-approve"]).assert_failure(BLOCKED);
            storage.write(&key, state(1), held.clone()).await.unwrap();
            module.run(&["apply", "-auto-approve"]).assert_failure(BLOCKED);
            unlock(&storage, &key, &held).await;
            assert_eq!(module.ok(&["output", "-raw", "answer"]), "ours");
        } else {
            module.ok(&["workspace", "new", workspace]);
        }

        let apply = module.hold_lock();
        let error = refused(lock(&storage, &key).await, ErrorKind::Locked, "locked by");
        if storage.capabilities().has(Capability::LockHolder) {
            assert_eq!(error.holder().unwrap().lock().unwrap().operation(), "OperationTypeApply");
        }
        let forced = WriteOptions::new().with_force(true);
        refused(storage.write(&key, state(9), forced).await, ErrorKind::Locked, "locked by");
        assert!(storage.holder(&key).await.unwrap().is_some());
        apply.finish().assert_success();

        let theirs = read(&storage, &key).await.unwrap().unwrap();
        let (recorded, recorded_key) = open_directory(module).await;
        assert_eq!(recorded_key.query().stack(), workspace);
        assert_eq!(read(&recorded, &recorded_key).await.unwrap().as_ref(), Some(&theirs));

        let held = lock(&storage, &key).await.unwrap();
        let mut ours = TofuState::from_bytes(theirs).unwrap();
        ours.set_output("answer", workspace).unwrap();
        ours.bump_serial().unwrap();
        storage.write(&key, ours.to_json().unwrap().into(), held.clone()).await.unwrap();
        let blocked = module.run(&["plan"]).assert_failure(BLOCKED);
        if storage.capabilities().has(Capability::LockHolder) {
            blocked.assert_failure("us@here");
        }
        unlock(&storage, &key, &held).await;
        assert_eq!(module.ok(&["output", "-raw", "answer"]), workspace);
    }
    let expected = [format!("{project} blue"), format!("{project} default")];
    assert_eq!(listing(&storage, ListOptions::new()).await, expected);

    super::write(&storage, &key(project, "green"), 1).await;
    assert!(storage.remove(&key(project, "blue"), WriteOptions::new()).await.unwrap());
    module.ok(&["workspace", "select", "green"]);
    let workspaces = module.ok(&["workspace", "list"]);
    assert_eq!(workspaces.split_whitespace().collect::<Vec<_>>(), ["default", "*", "green"]);
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu and terraform"]
async fn local_is_shared_with_both_clients() {
    for client in Client::BOTH {
        let module = module(client, "");
        let root = module.path().parent().unwrap();
        share(&module, &format!("tofu+local://{}", root.display()), "module").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and MinIO"]
async fn s3_is_shared_with_both_clients() {
    for client in Client::BOTH {
        let bucket = Bucket::new();
        let module = module(client, &bucket.block("team/app.tfstate", ""));
        share(&module, &bucket.url("use_lockfile=true"), "team/app.tfstate").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and PostgreSQL"]
async fn pg_is_shared_with_both_clients() {
    for client in Client::BOTH {
        let database = Database::new().await;
        share(&module(client, &database.block("App")), &database.url(), "App").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu, terraform and PostgreSQL"]
async fn a_first_apply_on_pg_stops_us_and_a_table_of_ours_suits_the_clients() {
    for client in Client::BOTH {
        let database = Database::new().await;
        let (storage, default) = (open(&database.url()).await, key("app", "default"));
        super::write(&storage, &key("app", "other"), 1).await;
        let module = module(client, &database.block("app"));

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
    let module = module(Client::Tofu, &bucket.block("app", "workspace_key_prefix = \"\""));
    module.ok(&["workspace", "new", "blue"]);
    drop(module.hold_lock());

    let (storage, key) = open_directory(&module).await;
    assert_eq!(bucket.keys(), ["blue/app", "blue/app.tflock"]);
    assert_eq!(listing(&storage, ListOptions::new()).await, ["app blue (locked)"]);
    let holder = storage.holder(&key).await.unwrap().unwrap();
    assert!(holder.lock().unwrap().created().is_some());
    refused(storage.unlock(&key, "another").await, ErrorKind::Locked, holder.id().unwrap());
    assert!(storage.unlock(&key, holder.id().unwrap()).await.unwrap());

    // And they can break ours.
    let held = lock(&storage, &key).await.unwrap();
    module.ok(&["force-unlock", "-force", held.lock_id().unwrap()]);
    refused(storage.write(&key, state(5), held).await, ErrorKind::LockNotHeld, "not held");
}

/// It has the empty file open while it waits, so that file must outlast our lock.
#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu and terraform"]
async fn a_client_that_waits_for_our_lock_keeps_its_first_local_state() {
    for client in Client::BOTH {
        let block = "backend \"local\" { path = \"../elsewhere.tfstate\" }";
        let module = module(client, block);
        let (storage, key) = open_directory(&module).await;
        let held = lock(&storage, &key).await.unwrap();
        let mut apply = module.spawn(&["apply", "-auto-approve", "-lock-timeout=60s"]);
        apply.wait_for_output("Acquiring state lock");
        unlock(&storage, &key, &held).await;
        apply.wait().assert_success();
        let stored = std::fs::read(module.path().join("../elsewhere.tfstate")).unwrap();
        assert_eq!(read(&storage, &key).await.unwrap(), Some(stored.into()));
    }
}
