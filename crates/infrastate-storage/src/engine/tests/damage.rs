//! Damage is named, changes nothing, and never reads as "no state".

use futures_util::StreamExt;
use infrastate_model::StateQuery;
use infrastate_test_support::seeded;
use proptest::prelude::*;
use proptest::sample::Index;

use super::disk::Disk;
use super::scripted::Scripted;
use super::{kept_serials, key, small_engine, state};
use crate::{
    Engine, ErrorKind, Key, Keyring, ListOptions, PruneOptions, ReadOptions, StateStorage,
    StateStorageExt, WriteOptions,
};

const REVISIONS: u64 = 5;

#[derive(Clone, Debug)]
enum Harm {
    Flip(Index, u8),
    Cut(Index),
    Delete,
    CopyOver(Index),
}

fn harm() -> impl Strategy<Value = Harm> {
    prop_oneof![
        (any::<Index>(), 0..8u8).prop_map(|(byte, bit)| Harm::Flip(byte, bit)),
        any::<Index>().prop_map(Harm::Cut),
        Just(Harm::Delete),
        any::<Index>().prop_map(Harm::CopyOver),
    ]
}

async fn filled(is_sealed: bool) -> (Disk, Engine) {
    let disk = Disk::default();
    let mut engine = small_engine(disk.clone(), 0);
    if is_sealed {
        engine = engine.with_keyring(Keyring::new(&[7; 32]));
    }
    for serial in 1..=REVISIONS {
        engine.write(&key(), state(serial, ""), WriteOptions::new()).await.unwrap();
    }
    (disk, engine)
}

#[tokio::main(flavor = "current_thread")]
async fn check_harm(is_sealed: bool, victim: Index, harm: Harm) {
    let (disk, engine) = filled(is_sealed).await;
    // A name record is read only once its head is lost.
    let mut others = ["b/", "h/", "p/"].map(|prefix| disk.keys(prefix)).concat();
    let victim = others.remove(victim.index(others.len()));
    let mut bytes = disk.value(&victim).unwrap().to_vec();
    match harm {
        Harm::Flip(byte, bit) => *byte.get_mut(&mut bytes) ^= 1 << bit,
        Harm::Cut(length) => bytes.truncate(length.index(bytes.len())),
        Harm::CopyOver(source) => {
            bytes = disk.value(&others[source.index(others.len())]).unwrap().to_vec()
        }
        Harm::Delete => {}
    }
    match harm {
        Harm::Delete => assert!(disk.unset(&victim)),
        _ => disk.set(&victim, bytes),
    }

    let mut refusals = 0;
    for number in 1..=REVISIONS {
        match engine.read(&key(), ReadOptions::new().with_revision(number)).await {
            Ok(document) => assert_eq!(document.unwrap().into_bytes(), state(number, "")),
            Err(error) => {
                use ErrorKind::{Damaged, MissingKey, NewerFormat};
                assert!(matches!(error.kind(), Damaged | MissingKey | NewerFormat), "{error}");
                assert!(error.to_string().contains(&victim), "{error}");
                refusals += 1;
            }
        }
    }
    assert!(refusals > 0, "the harm went unnoticed");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_harm_to_any_record_is_reported(is_sealed: bool, victim: Index, harm in harm()) {
        check_harm(is_sealed, victim, harm);
    }
}

#[tokio::test]
async fn a_lost_head_is_not_written_over() {
    let (disk, engine) = filled(false).await;
    disk.unset(&disk.keys("h/")[0]);
    let before = disk.keys("");
    let forced = engine.write(&key(), state(1, ""), WriteOptions::new().with_force(true)).await;
    assert_eq!(forced.unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(disk.keys(""), before);
}

#[tokio::test]
async fn a_damaged_latest_revision_stops_a_prune_and_is_mended_by_a_good_copy() {
    let (disk, engine) = filled(false).await;
    disk.set(&disk.keys("b/")[0], "rot");
    let pruned = engine.prune(&key(), PruneOptions::new(1)).await;
    assert_eq!(pruned.unwrap_err().kind(), ErrorKind::Damaged);

    engine.write(&key(), state(REVISIONS, ""), WriteOptions::new()).await.unwrap();
    engine.prune(&key(), PruneOptions::new(1)).await.unwrap();
    assert_eq!(kept_serials(&engine).await, [REVISIONS]);
}

#[tokio::test]
async fn a_lost_head_is_named_by_each_listing_that_would_have_shown_it() {
    for is_sealed in [false, true] {
        let (disk, engine) = filled(is_sealed).await;
        let lost = disk.keys("h/").remove(0);
        let other = Key::state(StateQuery::new("other", "prod").unwrap());
        engine.write(&other, state(1, ""), WriteOptions::new()).await.unwrap();
        disk.unset(&lost);

        for options in [ListOptions::new(), ListOptions::new().with_tenant(None)] {
            let listing: Vec<_> = engine.list(options).collect().await;
            let [Ok(listed), Err(error)] = &listing[..] else { panic!("{listing:?}") };
            assert_eq!(listed.key(), &other);
            assert_eq!((error.kind(), error.key()), (ErrorKind::Damaged, Some(&key())));
            assert!(error.to_string().contains(&lost), "{error}");
        }
        assert_eq!(engine.delete(key().id()).await.unwrap_err().kind(), ErrorKind::Damaged);
        let elsewhere = engine.list_all(ListOptions::new().with_project("other")).await;
        assert_eq!(elsewhere.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_name_record_or_a_body_alone_proves_a_lost_head() {
    for also_lost in ["n/", "b/"] {
        let (disk, engine) = filled(false).await;
        for record_key in [disk.keys("h/"), disk.keys(also_lost)].concat() {
            disk.unset(&record_key);
        }
        assert_eq!(engine.get(&key()).await.unwrap_err().kind(), ErrorKind::Damaged);
    }
}

#[tokio::test]
async fn a_document_that_is_created_during_a_listing_is_not_lost() {
    let store = Scripted::default();
    let rival = small_engine(store.disk.clone(), 0);
    store.before("list n/", async move {
        rival.write(&key(), state(1, ""), WriteOptions::new()).await.unwrap();
    });
    let listed = small_engine(store.clone(), 0).list_all(ListOptions::new()).await;
    assert!(listed.unwrap().is_empty() && store.is_played_out());
}
