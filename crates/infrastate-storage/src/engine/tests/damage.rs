//! Damage is named, changes nothing, and never reads as "no state".

use infrastate_test_support::seeded;
use proptest::prelude::*;
use proptest::sample::Index;

use super::disk::Disk;
use super::{kept_serials, key, small_engine, state};
use crate::{
    Engine, ErrorKind, Keyring, PruneOptions, ReadOptions, StateStorage, StateStorageExt,
    WriteOptions,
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
    let mut others = disk.keys("");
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
async fn a_newer_format_is_refused_by_name() {
    let (disk, engine) = filled(false).await;
    let head = &disk.keys("h/")[0];
    let mut bytes = disk.value(head).unwrap().to_vec();
    bytes[4] = 2;
    disk.set(head, bytes);
    insta::assert_snapshot!(engine.get(&key()).await.unwrap_err(), @"state shop/prod: the record h/f4ecbce79d3bc1b2/8998b4514b81ab3792b03041a586046d has format version 2, and this release reads up to 1; upgrade infrastate");
}
