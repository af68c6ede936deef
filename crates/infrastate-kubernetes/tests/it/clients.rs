//! Beside real OpenTofu and Terraform.

use infrastate_model::Lock;
use infrastate_storage::{ErrorKind, LockOptions, WriteOptions};
use infrastate_test_support::tofu::{Client, Module};
use serde_json::Value;

use crate::cluster::{Namespace, key, read, state};

async fn shares_states_and_locks(client: Client) {
    let namespace = Namespace::new();
    let storage = namespace.open("").await;
    let module = Module::new(client)
        .with_backend(&namespace.block(""))
        .with_file("main.tf", "output \"text\" { value = \"theirs-${terraform.workspace}\" }");
    module.init();
    for workspace in ["default", "blue"] {
        let key = key("app", workspace);
        if workspace != "default" {
            module.ok(&["workspace", "new", workspace]);
        }

        // Their lock stops us.
        let held = module.hold_lock();
        let refusal = storage.lock(&key, &Lock::new("test"), LockOptions::new()).await.unwrap_err();
        assert_eq!(refusal.holder().unwrap().lock().unwrap().operation(), "OperationTypeApply");
        let forced = WriteOptions::new().with_force(true);
        let refusal = storage.write(&key, state(9, "ours"), forced).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Locked);
        held.finish().assert_success();

        // We read what they wrote, and they what we write.
        let mut found: Value =
            serde_json::from_slice(&read(&storage, &key).await.unwrap()).unwrap();
        assert_eq!(found["outputs"]["text"]["value"], format!("theirs-{workspace}"));
        found["outputs"]["text"]["value"] = "ours".into();
        found["serial"] = (found["serial"].as_u64().unwrap() + 1).into();
        let lock = Lock::new("surgery").with_who("ana@desk");
        storage.lock(&key, &lock, LockOptions::new()).await.unwrap();
        let options = WriteOptions::new().with_lock_id(lock.id());
        storage.write(&key, found.to_string().into(), options).await.unwrap();
        assert_eq!(module.ok(&["output", "-raw", "text"]), "ours");

        // Our lock stops them, until they break it.
        module.run(&["plan"]).assert_failure("ana@desk").assert_failure(lock.id());
        module.ok(&["force-unlock", "-force", lock.id()]);
        let options = WriteOptions::new().with_lock_id(lock.id()).with_force(true);
        let refusal = storage.write(&key, state(99, "late"), options).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::LockNotHeld);
    }

    // A workspace that we made, and a lock that we released.
    storage.write(&key("app", "green"), state(1, "made"), WriteOptions::new()).await.unwrap();
    module.ok(&["workspace", "select", "green"]);
    assert_eq!(module.ok(&["output", "-raw", "text"]), "made");

    // A killed client's lock stays, and can be broken by its ID.
    drop(module.hold_lock());
    let holder = storage.holder(&key("app", "green")).await.unwrap().unwrap();
    assert!(storage.unlock(&key("app", "green"), holder.id().unwrap()).await.unwrap());
    module.apply();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs tofu and kube-apiserver"]
async fn tofu_shares_states_and_locks() {
    shares_states_and_locks(Client::Tofu).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs terraform and kube-apiserver"]
async fn terraform_shares_states_and_locks() {
    shares_states_and_locks(Client::Terraform).await;
}
