//! States that need more than one Secret.

use infrastate_model::Lock;
use infrastate_storage::{ErrorKind, LockOptions, ReadOptions, WriteOptions};
use infrastate_test_support::tofu::{Client, Module};
use serde_json::json;

use crate::cluster::{Namespace, key, noise, read, state};

const HEAD: &str = "tfstate-default-app";
const MIB: usize = 1 << 20;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs terraform and kube-apiserver"]
async fn terraform_and_we_read_each_others_parts() {
    let (namespace, key) = (Namespace::new(), key("app", "default"));
    let theirs = noise("theirs", MIB + 1000);
    let module = Module::new(Client::Terraform)
        .with_backend(&namespace.block("labels = { team = \"red\" }"))
        .with_file("text", &theirs)
        .with_file("main.tf", "output \"text\" {\nvalue = file(\"text\")\nsensitive = true\n}");
    module.init();
    module.apply();
    let before = namespace.names("secrets");
    assert_eq!(before, [HEAD.to_owned(), format!("{HEAD}-part-1")]);

    let plain = namespace.open("").await;
    let stored = read(&plain, &key).await.unwrap();
    assert!(str::from_utf8(&stored).unwrap().contains(&theirs));

    let (ours, forced) = (noise("ours", 2 * MIB + 1000), WriteOptions::new().with_force(true));
    let refusal = plain.write(&key, state(7, &ours), forced.clone()).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::TooLarge);
    assert!(refusal.to_string().contains("split_secrets"), "{refusal}");
    assert_eq!(namespace.names("secrets"), before);
    assert!(read(&plain, &key).await == Some(stored));

    // The new part needs the label that only the client's configuration has.
    let splitting = namespace.open("&split_secrets=true").await;
    splitting.write(&key, state(7, &ours), forced.clone()).await.unwrap();
    assert_eq!(namespace.names("secrets").len(), 3);
    assert!(module.ok(&["output", "-raw", "text"]) == ours);

    plain.write(&key, state(8, "small"), forced).await.unwrap();
    assert_eq!(namespace.names("secrets"), [HEAD]);
    assert_eq!(module.ok(&["output", "-raw", "text"]), "small");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_write_that_stops_between_secrets_loses_no_state() {
    let (namespace, key) = (Namespace::new(), key("app", "default"));
    let storage = namespace.open("&split_secrets=true").await;
    let [old, new] = [1, 2].map(|serial| state(serial, &noise(&serial.to_string(), MIB + 1000)));
    storage.write(&key, old.clone(), WriteOptions::new()).await.unwrap();
    let lock = Lock::new("test");
    storage.lock(&key, &lock, LockOptions::new()).await.unwrap();
    let locked = WriteOptions::new().with_lock_id(lock.id());
    let part = format!("{HEAD}-part-1");
    let freeze = |name| {
        namespace.kubectl(&["patch", "secret", name, "-p", &json!({"immutable": true}).to_string()])
    };

    // The head is written and the part is not.
    freeze(&part);
    storage.write(&key, new.clone(), locked.clone()).await.unwrap();
    assert!(read(&namespace.open("").await, &key).await == Some(new.clone()));
    let refusal = storage.unlock(&key, lock.id()).await.unwrap_err();
    assert!(refusal.to_string().contains("immutable"), "{refusal}");

    // The parts are staged and the head is not written.
    freeze(HEAD);
    storage.write(&key, state(3, &noise("3", MIB + 1000)), locked).await.unwrap_err();
    assert_eq!(namespace.names("secrets").len(), 4);
    assert!(read(&storage, &key).await == Some(new.clone()));

    // Whoever releases the lock finishes the one write and drops the other.
    namespace.kubectl(&["delete", "secret", &part]);
    assert!(namespace.open("").await.unlock(&key, lock.id()).await.unwrap());
    assert_eq!(namespace.names("secrets"), [HEAD, &part]);
    assert!(read(&storage, &key).await == Some(new));

    namespace.kubectl(&["delete", "secret", &part]);
    let damage = storage.read(&key, ReadOptions::new()).await.unwrap_err();
    assert_eq!(damage.kind(), ErrorKind::Damaged);
}
