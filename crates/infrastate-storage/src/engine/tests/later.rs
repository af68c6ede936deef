//! What a later release wrote is kept or refused, and never dropped.

use std::time::Duration;

use infrastate_model::Lock;
use serde_json::{Value, json};

use super::disk::Disk;
use super::scripted::Scripted;
use super::{key, small_engine, state};
use crate::engine::{envelope, layout};
use crate::upkeep::RepairOptions;
use crate::{
    Engine, ErrorKind, ListOptions, LockOptions, RenewOptions, StateStorage, StateStorageExt,
    WriteOptions,
};

const NEWER_MARKER: &[u8] = b"IFST\x03\0\0\0\0\0\0\0\0\0";

async fn written() -> (Disk, Engine) {
    let disk = Disk::default();
    let engine = small_engine(disk.clone(), 0);
    engine.write(&key(), state(1, ""), WriteOptions::new()).await.unwrap();
    (disk, engine)
}

fn payload(disk: &Disk, record_key: &str) -> Value {
    let payload = envelope::open(record_key, &disk.value(record_key).unwrap(), None);
    serde_json::from_slice(&payload.unwrap()).unwrap()
}

fn add_field(disk: &Disk, object: &str, value: &Value) {
    let head_key = layout::head(&key());
    let mut head = payload(disk, &head_key);
    head.pointer_mut(object).unwrap()["added"] = value.clone();
    disk.set(&head_key, envelope::wrap(&head_key, head.to_string().as_bytes(), None).unwrap());
}

#[tokio::test]
async fn a_newer_record_is_refused_by_name() {
    let (disk, engine) = written().await;
    let head = &disk.keys("h/")[0];
    disk.set(head, envelope::wrap_as(3, head, b"{}", None).unwrap());
    insta::assert_snapshot!(engine.get(&key()).await.unwrap_err(), @"state shop/prod: the record h/f4ecbce79d3bc1b2/8998b4514b81ab3792b03041a586046d has format version 3, and this release reads up to 2; upgrade infrastate");
}

#[tokio::test]
async fn a_newer_layout_never_reads_as_an_empty_store() {
    let disk = Disk::default();
    disk.set("v/layout", NEWER_MARKER);
    let engine = small_engine(disk.clone(), 0);
    for refusal in [
        engine.get(&key()).await.unwrap_err(),
        engine.list_all(ListOptions::new()).await.unwrap_err(),
        engine.write(&key(), state(1, ""), WriteOptions::new()).await.unwrap_err(),
    ] {
        assert_eq!(refusal.kind(), ErrorKind::NewerFormat, "{refusal}");
    }
    assert_eq!(disk.keys(""), ["v/layout"]);
}

#[tokio::test]
async fn a_marker_that_a_rival_creates_first_is_obeyed() {
    let store = Scripted::default();
    let disk = store.disk.clone();
    store.before("list b/", async move { disk.set("v/layout", NEWER_MARKER) });
    let engine = small_engine(store.clone(), 0);
    let refusal = engine.write(&key(), state(1, ""), WriteOptions::new()).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::NewerFormat, "{refusal}");
    assert_eq!(store.disk.keys(""), ["v/layout"]);
}

#[tokio::test]
async fn fields_added_to_a_head_its_holder_and_its_entries_are_kept() {
    let ((disk, engine), lock) = (written().await, Lock::new("apply"));
    engine.lock(&key(), &lock, LockOptions::new()).await.unwrap();
    let added = json!({"count": u64::MAX, "list": [-1, "é", null]});
    for object in ["", "/holder", "/entries/0"] {
        add_field(&disk, object, &added);
    }

    engine.renew(&key(), lock.id(), RenewOptions::new(Duration::from_secs(60))).await.unwrap();
    for serial in 2..=3 {
        let options = WriteOptions::new().with_lock_id(lock.id());
        engine.write(&key(), state(serial, ""), options).await.unwrap();
    }
    let (head, page) = (payload(&disk, &layout::head(&key())), payload(&disk, &disk.keys("p/")[0]));
    assert_eq!([&head["added"], &head["holder"]["added"], &page[0]["added"]], [&added; 3]);
    assert_eq!(page[1].get("added"), None);
}

#[tokio::test]
async fn a_field_added_anywhere_else_is_a_newer_format_and_no_damage() {
    for object in
        ["/entries/0/content", "/entries/0/content/state", "/entries/0/chain/0", "/released/0"]
    {
        let ((disk, engine), lock) = (written().await, Lock::new("apply"));
        engine.lock(&key(), &lock, LockOptions::new()).await.unwrap();
        engine.unlock(&key(), lock.id()).await.unwrap();
        add_field(&disk, object, &json!(1));
        let refusal = engine.write(&key(), state(2, ""), WriteOptions::new()).await.unwrap_err();
        let before = disk.keys("");
        let repair = engine.repair(&key(), RepairOptions::new()).await.unwrap_err();
        assert_eq!([refusal.kind(), repair.kind()], [ErrorKind::NewerFormat; 2], "{object}");
        assert_eq!(disk.keys(""), before);
    }
}
