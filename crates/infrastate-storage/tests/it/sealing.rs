//! Keyrings.

use infrastate_model::Lock;
use infrastate_storage::record::{PageRequest, RecordStore};
use infrastate_storage::{
    Engine, ErrorKind, Keyring, ListOptions, LockOptions, MemoryStore, ReadOptions, ResealOptions,
    StateStorage, StateStorageExt, WriteOptions,
};
use insta::assert_snapshot;

use crate::key;

const OLD: [u8; 32] = [1; 32];
const NEW: [u8; 32] = [2; 32];

fn state(serial: u64) -> String {
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "the-lineage"}}"#)
}

/// Enough revisions for a page, and a lock.
async fn fill(storage: &Engine) {
    for serial in 1..=20 {
        storage.write(&key(), state(serial).into(), WriteOptions::new()).await.unwrap();
    }
    storage.lock(&key(), &Lock::new("the-operation"), LockOptions::new()).await.unwrap();
}

async fn assert_whole(storage: &Engine) {
    for serial in 1..=20 {
        let read = storage.read(&key(), ReadOptions::new().with_revision(serial)).await.unwrap();
        assert_eq!(read.unwrap().into_bytes(), state(serial));
    }
    assert!(storage.list_all(ListOptions::new()).await.unwrap()[0].holder().is_some());
}

async fn shows_text(store: &MemoryStore) -> bool {
    let mut raw = String::new();
    for prefix in ["h/", "n/", "p/", "b/", "c/"] {
        for (_, value) in store.list(&PageRequest::new(prefix)).await.unwrap().entries() {
            raw.push_str(&String::from_utf8_lossy(value.as_ref().unwrap()));
        }
    }
    ["shop", "the-lineage", "the-operation"].iter().any(|text| raw.contains(text))
}

#[tokio::test]
async fn a_plain_store_is_sealed_and_its_key_rotated() {
    let store = MemoryStore::new();
    let with = |keyring: Keyring| Engine::new(store.clone()).with_keyring(keyring);
    fill(&Engine::new(store.clone())).await;
    assert!(shows_text(&store).await);
    assert_snapshot!(with(Keyring::new(&OLD)).get(&key()).await.unwrap_err(), @"state shop/prod: the record h/f4ecbce79d3bc1b2/8998b4514b81ab3792b03041a586046d is not sealed, but a keyring was given; reseal the storage, or set accept_unsealed");
    assert_whole(&with(Keyring::new(&OLD).with_accept_unsealed(true))).await;

    assert_eq!(with(Keyring::new(&OLD)).reseal(ResealOptions::new()).await.unwrap(), 44);
    assert!(!shows_text(&store).await);
    assert_snapshot!(Engine::new(store.clone()).get(&key()).await.unwrap_err(), @"state shop/prod: the record h/f4ecbce79d3bc1b2/8998b4514b81ab3792b03041a586046d is sealed with the key aabdd4a0e10f239d, and no keyring was given");
    assert_snapshot!(with(Keyring::new(&NEW)).get(&key()).await.unwrap_err(), @"state shop/prod: the record h/f4ecbce79d3bc1b2/8998b4514b81ab3792b03041a586046d is sealed with the key aabdd4a0e10f239d, and the keyring has only c7ac4974e996385f");
    let without_old_key = with(Keyring::new(&NEW)).reseal(ResealOptions::new()).await;
    assert_eq!(without_old_key.unwrap_err().kind(), ErrorKind::MissingKey);

    let both = with(Keyring::new(&NEW).with_old_key(&OLD));
    assert_whole(&both).await;
    assert_eq!(
        (
            both.reseal(ResealOptions::new()).await.unwrap(),
            both.reseal(ResealOptions::new()).await.unwrap()
        ),
        (44, 0)
    );
    assert_whole(&with(Keyring::new(&NEW))).await;
}

#[tokio::test]
async fn a_process_with_other_keys_cannot_add_a_new_name() {
    let with = |store: &MemoryStore, key: Option<[u8; 32]>| {
        key.iter().map(Keyring::new).fold(Engine::new(store.clone()), Engine::with_keyring)
    };
    let new = infrastate_model::StateQuery::new("shop", "new").unwrap().into();
    for (ours, theirs) in [(Some(OLD), None), (Some(OLD), Some(NEW)), (None, Some(NEW))] {
        let store = MemoryStore::new();
        let (owner, stranger) = (with(&store, ours), with(&store, theirs));
        owner.write(&key(), state(1).into(), WriteOptions::new()).await.unwrap();
        for refusal in [
            stranger.write(&new, state(1).into(), WriteOptions::new()).await.unwrap_err(),
            stranger.lock(&new, &Lock::new("apply"), LockOptions::new()).await.unwrap_err(),
        ] {
            assert_eq!(refusal.kind(), ErrorKind::MissingKey, "{refusal}");
        }
        assert_eq!(owner.list_all(ListOptions::new()).await.unwrap().len(), 1);

        let both = Keyring::new(&NEW).with_old_key(&OLD).with_accept_unsealed(ours.is_none());
        let moving = Engine::new(store.clone()).with_keyring(both);
        moving.write(&new, state(1).into(), WriteOptions::new()).await.unwrap();
        moving.reseal(ResealOptions::new()).await.unwrap();
        let last = infrastate_model::StateQuery::new("shop", "last").unwrap().into();
        let refusal = owner.write(&last, state(1).into(), WriteOptions::new()).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::MissingKey, "{refusal}");
        with(&store, Some(NEW)).write(&last, state(1).into(), WriteOptions::new()).await.unwrap();
    }
}

#[test]
fn a_keyring_is_read_from_text_and_never_shown() {
    let base64 = "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE=";
    let keyring: Keyring = format!("# ours\n{}, {base64}\n", "02".repeat(32)).parse().unwrap();
    assert_eq!(format!("{keyring:?}"), format!("{:?}", Keyring::new(&NEW).with_old_key(&OLD)));
    assert_snapshot!(format!("{keyring:?}"), @r#"Keyring { ids: ["c7ac4974e996385f", "aabdd4a0e10f239d"], .. }"#);
    let old_mac: Keyring = format!("{} # new\r{base64}\r", "02".repeat(32)).parse().unwrap();
    assert_eq!(format!("{old_mac:?}"), format!("{keyring:?}"));
    assert_snapshot!("# none".parse::<Keyring>().unwrap_err(), @"the keyring holds no key");
    assert_snapshot!(format!("{base64}\nhunter2").parse::<Keyring>().unwrap_err(), @"line 2 of the keyring holds what is not 32 bytes in hex or base64; `openssl rand -hex 32` makes a key");
}
