//! No single record is fatal. Damage is found, never read as something else, and mended.

use futures_util::{StreamExt, TryStreamExt};
use infrastate_model::StateQuery;
use infrastate_test_support::seeded;
use proptest::prelude::*;
use proptest::sample::Index;

use super::disk::Disk;
use super::scripted::Scripted;
use super::{filled, key, sealed_if, small_engine, state};
use crate::engine::layout;
use crate::engine::tuning::Tuning;
use crate::upkeep::{CheckOptions, Health, RepairOptions};
use crate::{
    Engine, ErrorKind, Key, ListOptions, ReadOptions, StateStorage, StateStorageExt, WriteOptions,
};

#[derive(Clone, Debug)]
enum Harm {
    Flip(Index, u8),
    FlipInHeader(usize, u8),
    Cut(Index),
    Delete,
    CopyOver(Index),
}

fn harm() -> impl Strategy<Value = Harm> {
    prop_oneof![
        (any::<Index>(), 0..8u8).prop_map(|(byte, bit)| Harm::Flip(byte, bit)),
        (0..14usize, 0..8u8).prop_map(|(byte, bit)| Harm::FlipInHeader(byte, bit)),
        any::<Index>().prop_map(Harm::Cut),
        Just(Harm::Delete),
        any::<Index>().prop_map(Harm::CopyOver),
    ]
}

pub(super) async fn check(engine: &Engine) -> Vec<Health> {
    engine.check(CheckOptions::new()).try_collect().await.unwrap()
}

pub(super) async fn is_healthy(engine: &Engine) -> bool {
    !check(engine).await.iter().any(Health::is_damaged)
}

/// Holds a disk with `revisions`, of which the record `victim` was harmed, to all that is promised.
async fn assert_survives(disk: &Disk, engine: &Engine, victim: &str, revisions: &[bytes::Bytes]) {
    let read = async |number: usize| {
        let read = engine.read(&key(), ReadOptions::new().with_revision(number as u64)).await;
        read.map(|document| document.unwrap().into_bytes())
    };
    let harmed = disk.records();
    // A body can affect its own revision and those that build on it.
    let own = layout::body_of_part(victim).map(|(revision, ..)| revision as usize);
    let is_near = |number| own.is_none_or(|own| [own, own + 1, revisions.len()].contains(&number));
    for (expected, number) in revisions.iter().zip(1..).filter(|(_, number)| is_near(*number)) {
        match read(number).await {
            Ok(bytes) => assert_eq!(bytes, expected, "{victim}"),
            Err(error) => {
                assert_eq!((error.kind(), error.key()), (ErrorKind::Damaged, Some(&key())));
                let text = error.to_string();
                assert!(text.contains(victim) && text.contains("infrastate repair"), "{text}");
                assert!(victim.starts_with(['h', 'p']), "{text}");
            }
        }
    }
    // Those reads all succeeded. Mending is the same for most bodies, and slow in a long history.
    if revisions.len() > 20 && own.is_some_and(|own| ![1, 10, 60].contains(&own)) {
        return;
    }
    let found = check(engine).await;
    let faults: Vec<_> = found.iter().flat_map(Health::faults).map(|it| it.record()).collect();
    assert_eq!(faults, [Some(victim)]);
    let own = found.iter().find(|health| health.key() == Some(&key())).unwrap();
    assert!(own.whole_revisions().iter().copied().eq(1..=revisions.len() as u64), "{own:?}");
    assert!(disk.records() == harmed, "{victim}: something was changed");

    let repair = engine.repair(&key(), RepairOptions::new()).await.unwrap();
    assert_eq!((repair.health.lost_revisions(), repair.new_revision), (&[][..], None));
    let kept = harmed.get(victim).is_some_and(|bytes| !bytes.is_empty());
    assert_eq!(disk.keys("x/").len(), usize::from(kept), "{victim}");
    let [health] = &check(engine).await[..] else { panic!("{victim}") };
    assert!(!health.is_damaged() && health.whole_revisions() == own.whole_revisions());
    for number in [1, revisions.len()] {
        assert_eq!(read(number).await.unwrap(), revisions[number - 1], "{victim}");
    }
    engine.write(&key(), state(1000, ""), WriteOptions::new()).await.unwrap();
}

/// With the real page length and checkpoints. Only the sizes are small, so that it is quick.
async fn survives_each_record_of_60_revisions(is_sealed: bool) {
    let engine_on = |disk: &Disk| {
        let tuning = Tuning { smallest_delta: 0, longest_inline_outputs: 0, ..Tuning::default() };
        sealed_if(is_sealed, Engine { tuning, ..Engine::new(disk.clone()) })
    };
    let pristine = Disk::default();
    let (writer, revisions) =
        (engine_on(&pristine), Vec::from_iter((1..=60).map(|it| state(it, ""))));
    for bytes in &revisions {
        writer.write(&key(), bytes.clone(), WriteOptions::new()).await.unwrap();
    }
    let counts = ["v/", "h/", "n/", "p/", "b/", "c/", "o/"].map(|it| pristine.keys(it).len());
    assert_eq!(counts, [1, 1, 1, 3, 60, 60, 1]);
    assert!(
        writer.load_head(&key()).await.unwrap().head.entries.iter().any(|it| it.chain.len() == 3)
    );

    for (victim, value) in pristine.records() {
        let mut flipped = value.to_vec();
        flipped[value.len() / 2] ^= 1;
        for replacement in [Some(flipped), None] {
            let disk = pristine.snapshot();
            match replacement {
                Some(bytes) => disk.set(&victim, bytes),
                None => assert!(disk.unset(&victim)),
            }
            assert_survives(&disk, &engine_on(&disk), &victim, &revisions).await;
        }
    }
}

#[tokio::test]
async fn a_plain_store_survives_damage_to_each_record_and_its_loss() {
    survives_each_record_of_60_revisions(false).await;
}

#[tokio::test]
async fn a_sealed_store_survives_damage_to_each_record_and_its_loss() {
    survives_each_record_of_60_revisions(true).await;
}

#[tokio::main(flavor = "current_thread")]
async fn survives(is_sealed: bool, count: u64, victim: Index, harm: Harm) {
    let (disk, engine) = filled(is_sealed, count).await;
    let mut others = disk.keys("");
    let victim = others.remove(victim.index(others.len()));
    let mut bytes = disk.value(&victim).unwrap().to_vec();
    match harm {
        Harm::Flip(byte, bit) => *byte.get_mut(&mut bytes) ^= 1 << bit,
        Harm::FlipInHeader(byte, bit) => bytes[byte] ^= 1 << bit,
        Harm::Cut(length) => bytes.truncate(length.index(bytes.len())),
        Harm::CopyOver(source) => {
            bytes = disk.value(source.get::<String>(&others)).unwrap().to_vec()
        }
        Harm::Delete => {}
    }
    match harm {
        Harm::Delete => assert!(disk.unset(&victim)),
        _ => disk.set(&victim, bytes),
    }
    let revisions = Vec::from_iter((1..=count).map(|serial| state(serial, "")));
    assert_survives(&disk, &engine, &victim, &revisions).await;
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_harm_to_any_record_is_mended(is_sealed: bool, count in 1..6u64, victim: Index, harm in harm()) {
        survives(is_sealed, count, victim, harm);
    }
}

#[tokio::test]
async fn a_lost_head_is_not_written_over() {
    let (disk, engine) = filled(false, 5).await;
    disk.unset(&disk.keys("h/")[0]);
    let before = disk.keys("");
    let forced = engine.write(&key(), state(1, ""), WriteOptions::new().with_force(true)).await;
    assert_eq!(forced.unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(disk.keys(""), before);
}

#[tokio::test]
async fn a_damaged_or_lost_head_is_named_by_each_listing_that_would_have_shown_it() {
    for (is_sealed, is_lost) in [(false, false), (false, true), (true, false), (true, true)] {
        let (disk, engine) = filled(is_sealed, 2).await;
        let head = disk.keys("h/").remove(0);
        let other = Key::state(StateQuery::new("other", "prod").unwrap());
        engine.write(&other, state(1, ""), WriteOptions::new()).await.unwrap();
        if is_lost {
            assert!(disk.unset(&head))
        } else {
            disk.set(&head, "rot")
        }

        for options in [ListOptions::new(), ListOptions::new().with_tenant(None)] {
            let mut listing: Vec<_> = engine.list(options).collect().await;
            listing.sort_by_key(Result::is_err);
            let [Ok(listed), Err(error)] = &listing[..] else { panic!("{listing:?}") };
            assert_eq!(listed.key(), &other);
            assert_eq!((error.kind(), error.key()), (ErrorKind::Damaged, Some(&key())));
            assert!(error.to_string().contains(&head), "{error}");
        }
        assert_eq!(engine.delete(key().id()).await.unwrap_err().kind(), ErrorKind::Damaged);
        let elsewhere = engine.list_all(ListOptions::new().with_project("other")).await;
        assert_eq!(elsewhere.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_name_record_or_a_body_alone_proves_a_lost_head() {
    for also_lost in ["n/", "b/"] {
        let (disk, engine) = filled(false, 5).await;
        for record_key in [disk.keys("h/"), disk.keys(also_lost)].concat() {
            disk.unset(&record_key);
        }
        assert_eq!(engine.get(&key()).await.unwrap_err().kind(), ErrorKind::Damaged);
        assert!(!is_healthy(&engine).await);
        let by_name = CheckOptions::new().with_project("shop").with_stack("prod");
        let found: Vec<_> = engine.check(by_name).try_collect().await.unwrap();
        assert_eq!((found[0].key(), found[0].whole_revisions().len()), (Some(&key()), 5));
        engine.repair(&key(), RepairOptions::new()).await.unwrap();
        assert_eq!(super::kept_serials(&engine).await, [1, 2, 3, 4, 5]);
    }
}

#[tokio::test]
async fn a_document_that_is_created_during_a_listing_is_not_lost() {
    for request in ["list n/", "list h/"] {
        let store = Scripted::default();
        let rival = small_engine(store.disk.clone(), 0);
        store.before(request, async move {
            rival.write(&key(), state(1, ""), WriteOptions::new()).await.unwrap();
        });
        let listed = small_engine(store.clone(), 0).list_all(ListOptions::new()).await;
        assert!(listed.unwrap().len() == 1 && store.is_played_out());
    }
}

#[tokio::test]
async fn a_listing_of_one_project_gets_no_head_of_another() {
    let store = Scripted::default();
    let engine = small_engine(store.clone(), 0);
    engine.write(&key(), state(1, ""), WriteOptions::new()).await.unwrap();
    store.before("get h/", async {});
    assert!(engine.list_all(ListOptions::new().with_project("other")).await.unwrap().is_empty());
    assert!(!store.is_played_out());
}

#[tokio::test]
async fn a_sealed_store_stays_sealed_when_its_marker_is_lost_or_damaged() {
    let new = Key::state(StateQuery::new("new", "prod").unwrap());
    for is_lost in [true, false] {
        let (disk, engine) = filled(true, 1).await;
        disk.unset(layout::MARKER);
        let keyless = small_engine(disk.clone(), 0);
        let refusal = if is_lost {
            keyless.write(&new, state(1, ""), WriteOptions::new()).await.unwrap_err()
        } else {
            disk.set(layout::MARKER, "rot");
            keyless.repair(&new, RepairOptions::new()).await.unwrap_err()
        };
        assert_eq!(refusal.kind(), ErrorKind::MissingKey);
        engine.repair(&new, RepairOptions::new()).await.unwrap();
        engine.write(&new, state(1, ""), WriteOptions::new()).await.unwrap();
        assert!(disk.records().values().all(|record| record.starts_with(b"IFST\x02\x01")));
        assert!(is_healthy(&engine).await);
    }
}

#[tokio::test]
async fn a_copy_of_the_whole_store_reports_a_document_that_has_lost_its_name() {
    let (disk, engine) = filled(false, 2).await;
    for record_key in [disk.keys("h/"), disk.keys("n/")].concat() {
        disk.unset(&record_key);
    }
    let copier = crate::fleet::Copier::new(engine, small_engine(Disk::default(), 0));
    let results: Vec<_> = copier.copy_all(ListOptions::new()).collect().await;
    let [Err(error)] = &results[..] else { panic!("{results:?}") };
    assert!(error.to_string().contains("head and name are lost"), "{error}");
}
