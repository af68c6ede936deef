//! Keeping a state encrypted through a push and a restore.

use infrastate_model::tofu::{AesGcm, EncryptedState, KeyMetadata, Pbkdf2};
use infrastate_model::{CheckedState, StateHeader};
use infrastate_storage::encryption::{Encryption, StateKey};
use infrastate_storage::{
    Bytes, Engine, ErrorKind, RestoreOptions, StateStorage, StateStorageExt, WriteOptions,
};
use proptest::prelude::*;

use crate::{key, memory};

const PASSPHRASE: &str = "a passphrase";

fn clear(serial: u64, lineage: &str, word: &str) -> Bytes {
    let outputs = format!(r#"{{"word": {{"value": "{word}", "type": "string"}}}}"#);
    format!(r#"{{"version": 4, "serial": {serial}, "lineage": "{lineage}", "outputs": {outputs}}}"#)
        .into()
}

/// The key of a chain of `pbkdf2` providers, each with a name and a key length.
fn chain(links: &[(String, u64)]) -> StateKey {
    let (mut secret, mut metadata) = (PASSPHRASE.as_bytes().to_vec(), KeyMetadata::new());
    for (name, length) in links {
        let link = Pbkdf2::new(name.as_bytes(), 2, "sha256", *length).unwrap();
        secret = link.derive(&secret);
        metadata.insert(name.clone(), link.to_json());
    }
    StateKey::new(metadata, AesGcm::new(&secret).unwrap())
}

async fn encrypted(clear: Bytes) -> Bytes {
    chain(&[("k".to_owned(), 32)]).encrypt(clear).await.unwrap()
}

async fn holding(states: &[Bytes]) -> Engine {
    let storage = memory();
    for state in states {
        storage.write(&key(), state.clone(), WriteOptions::new()).await.unwrap();
    }
    storage
}

/// The stored state, which must be encrypted.
async fn inside(storage: &Engine) -> Bytes {
    let stored = storage.get(&key()).await.unwrap().unwrap().into_bytes();
    let state = Encryption::passphrase(PASSPHRASE).open(stored).await.unwrap();
    assert!(state.key().is_some(), "it is stored in clear");
    state.into_bytes()
}

async fn push(
    storage: &Engine,
    passphrase: &str,
    state: Bytes,
    force: bool,
) -> Result<u64, ErrorKind> {
    let state = CheckedState::from_bytes(state).unwrap();
    let options = WriteOptions::new().with_force(force);
    let pushed = Encryption::passphrase(passphrase).push(storage, &key(), state, options).await;
    pushed.map(|revision| revision.number().unwrap()).map_err(|error| error.kind())
}

#[tokio::test]
async fn a_pushed_file_is_encrypted_with_the_stored_key_and_obeys_the_rules() {
    let storage = holding(&[encrypted(clear(1, "a", "old")).await]).await;
    let new = clear(2, "a", "new");
    assert_eq!(push(&storage, "wrong", new.clone(), true).await, Err(ErrorKind::InvalidState));
    assert_eq!(push(&storage, PASSPHRASE, new.clone(), false).await, Ok(2));
    assert_eq!(push(&storage, PASSPHRASE, new.clone(), false).await, Ok(2));
    for refused in [clear(2, "a", "rival"), clear(3, "b", "unrelated")] {
        assert_eq!(push(&storage, PASSPHRASE, refused, false).await, Err(ErrorKind::Conflict));
    }
    assert_eq!(inside(&storage).await, new);
}

#[tokio::test]
async fn any_state_may_replace_an_encrypted_one_that_is_empty() {
    let empty = r#"{"version": 4, "serial": 5, "lineage": "a"}"#;
    let storage = holding(&[encrypted(empty.into()).await]).await;
    assert_eq!(push(&storage, PASSPHRASE, clear(1, "b", "first"), false).await, Ok(2));
    assert_eq!(inside(&storage).await, clear(1, "b", "first"));
}

#[tokio::test]
async fn a_revision_from_before_encryption_comes_back_encrypted_or_not_at_all() {
    for (keeps_serial, serial) in [(false, 3), (true, 1)] {
        let storage = holding(&[clear(1, "a", "old"), encrypted(clear(2, "a", "new")).await]).await;
        let options = RestoreOptions::new().with_keep_serial(keeps_serial);
        let refusal = storage.restore_with(&key(), 1, options.clone()).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Conflict);
        storage.restore_with(&key(), 1, options.with_passphrase(PASSPHRASE)).await.unwrap();
        assert_eq!(inside(&storage).await, clear(serial, "a", "old"));
    }
}

#[tokio::test]
async fn debug_shows_no_passphrase_and_no_content() {
    let encryption = Encryption::passphrase(PASSPHRASE);
    let state = encryption.open(encrypted(clear(1, "a", "hush")).await).await.unwrap();
    let shown = format!("{encryption:?} {state:?}");
    assert!(!shown.contains(PASSPHRASE) && !shown.contains("hush"), "{shown}");
}

proptest! {
    #![proptest_config(infrastate_test_support::seeded(60))]

    #[test]
    fn a_passphrase_opens_a_chain_in_any_order_and_nothing_altered(
        links in prop::collection::btree_map("[a-z\"é]{1,4}", 16..80_u64, 1..=4)
            .prop_map(Vec::from_iter)
            .prop_shuffle(),
        length in prop::sample::select(vec![16_u64, 24, 32]),
        (serial, word) in (any::<u64>(), "[a-z]{0,40}"),
        altered in any::<prop::sample::Index>(),
    ) {
        let mut links = links;
        links.last_mut().unwrap().1 = length;
        let (clear, encryption) = (clear(serial, "a", &word), Encryption::passphrase(PASSPHRASE));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let stored = runtime.block_on(chain(&links).encrypt(clear.clone())).unwrap();
        let opened = runtime.block_on(encryption.open(stored.clone())).unwrap();
        prop_assert_eq!(opened.bytes(), &clear);

        let Ok(infrastate_model::StateDocument::Encrypted(state)) =
            infrastate_model::StateDocument::from_bytes(stored) else { panic!("not encrypted") };
        let mut ciphertext = state.ciphertext().unwrap().to_vec();
        *altered.get_mut(&mut ciphertext) ^= 1;
        let header = StateHeader::from_bytes(&clear).unwrap();
        let forged = EncryptedState::envelope(&header, &state.key_metadata().unwrap(), &ciphertext);
        let refusal = runtime.block_on(encryption.open(forged)).unwrap_err();
        prop_assert_eq!(refusal.kind(), ErrorKind::InvalidState);
    }
}
