//! Records with a valid checksum that no engine would write.

use serde_json::{Value, json};

use super::disk::Disk;
use super::{key, small_engine, state};
use crate::engine::{envelope, layout};
use crate::{Engine, ErrorKind, ListOptions, StateStorage, StateStorageExt, WriteOptions};

async fn with_head(forge: impl FnOnce(&Disk, &mut Value)) -> Engine {
    let (disk, head_key) = (Disk::default(), layout::head(&key()));
    let engine = small_engine(disk.clone(), 0);
    engine.write(&key(), state(1, ""), WriteOptions::new()).await.unwrap();
    let payload = envelope::open(&head_key, &disk.value(&head_key).unwrap(), None).unwrap();
    let mut head = serde_json::from_slice(&payload).unwrap();
    forge(&disk, &mut head);
    disk.set(&head_key, envelope::wrap(&head_key, head.to_string().as_bytes(), None).unwrap());
    engine
}

#[tokio::test]
async fn an_unsound_head_is_damage_to_a_read_and_to_a_listing() {
    let body = json!({"revision": 1, "nonce": "0".repeat(32), "parts": 1, "stored": 1, "size": 1});
    for (field, value) in [
        ("/stack", json!("another")),
        ("/entries/0/content", json!(null)),
        ("/entries/0/chain", json!([])),
        ("/entries/0/chain", json!(vec![body; 4])),
        ("/entries/0/chain/0/revision", json!(2)),
        ("/outputs/record/id", json!("/../../../../../")),
        ("/entries/0/chain/0/nonce", json!("/../../../../../../../../../../x")),
    ] {
        let engine = with_head(|_, head| *head.pointer_mut(field).unwrap() = value).await;
        let listing = engine.list_all(ListOptions::new()).await;
        for refusal in [engine.get(&key()).await.unwrap_err(), listing.unwrap_err()] {
            assert_eq!(refusal.kind(), ErrorKind::Damaged, "{field}: {refusal}");
        }
    }
}

#[tokio::test]
async fn a_body_gives_no_more_than_its_stated_size_which_is_within_the_limit() {
    let bomb = zstd::bulk::compress(&vec![0; 16 << 20], 1).unwrap();
    for (size, kind) in [(100, ErrorKind::Damaged), (u64::MAX, ErrorKind::TooLarge)] {
        let engine = with_head(|disk, head| {
            let part = &disk.keys("b/")[0];
            disk.set(part, envelope::wrap(part, &bomb, None).unwrap());
            let body = &mut head["entries"][0]["chain"][0];
            (body["parts"], body["stored"], body["size"]) =
                (1.into(), bomb.len().into(), size.into());
        });
        assert_eq!(engine.await.get(&key()).await.unwrap_err().kind(), kind);
    }
}
