//! Repairs after more than one record has failed, and after an old head was put back.

use infrastate_model::Lock;

use super::damage::{check, is_healthy};
use super::disk::Disk;
use super::{filled, kept_serials, key, small_engine, state};
use crate::engine::layout;
use crate::upkeep::{Caution, Repair, RepairOptions};
use crate::{
    Engine, ErrorKind, HistoryOptions, ListOptions, LockOptions, PruneOptions, ReadOptions,
    ResealOptions, StateStorage, StateStorageExt, WriteOptions,
};

/// Spoils both copies of the body of `revision`.
pub(super) fn destroy(disk: &Disk, revision: u64) {
    let is_own = |it: &String| layout::body_of_part(it).is_some_and(|body| body.0 == revision);
    disk.keys("").into_iter().filter(is_own).for_each(|record_key| disk.set(&record_key, "rot"));
}

pub(super) async fn write(engine: &Engine, serials: std::ops::RangeInclusive<u64>, mark: &str) {
    for serial in serials {
        engine.write(&key(), state(serial, mark), WriteOptions::new()).await.unwrap();
    }
}

/// A dry run changes nothing, and says what the repair then does.
async fn repair(disk: &Disk, engine: &Engine) -> Repair {
    let before = disk.records();
    let planned = engine.repair(&key(), RepairOptions::new().with_dry_run(true)).await.unwrap();
    assert!(disk.records() == before && planned.health.is_damaged());
    assert_eq!(engine.repair(&key(), RepairOptions::new()).await.unwrap(), planned);
    assert!(is_healthy(engine).await);
    planned
}

#[tokio::test(start_paused = true)]
async fn the_newest_whole_revision_becomes_current_and_the_lost_ones_are_named() {
    let (disk, engine) = filled(false, 8).await;
    destroy(&disk, 6);
    let pruned = engine.prune(&key(), PruneOptions::new(1)).await;
    assert_eq!(pruned.unwrap_err().kind(), ErrorKind::Damaged);

    let repair = repair(&disk, &engine).await;
    assert_eq!(repair.health.lost_revisions(), [6, 7, 8]);
    assert_eq!((repair.current.unwrap().number(), repair.new_revision), (Some(5), Some(9)));
    assert_eq!(kept_serials(&engine).await, [1, 2, 3, 4, 5, 5]);
    let newest = engine.history(&key(), HistoryOptions::new().with_limit(2)).await.unwrap();
    assert!(newest.iter().map(|it| it.number().unwrap()).eq([5, 9]));
    assert_eq!(newest[1].highest_serial(), Some(8));
    let lost = engine.read(&key(), ReadOptions::new().with_revision(7)).await.unwrap_err();
    assert_eq!(lost.to_string(), "state shop/prod: revision 7 was lost to damage");

    assert!(!disk.keys("x/").is_empty());
    engine.prune(&key(), PruneOptions::new(2)).await.unwrap();
    assert_eq!((disk.keys("x/").len(), disk.bodies()), (0, vec![5, 9]));
}

#[tokio::test(start_paused = true)]
async fn a_good_copy_mends_the_newest_revision() {
    let (disk, engine) = filled(false, 5).await;
    destroy(&disk, 1);
    write(&engine, 5..=5, "").await;
    engine.prune(&key(), PruneOptions::new(1)).await.unwrap();
    assert_eq!(kept_serials(&engine).await, [5]);
    assert!(is_healthy(&engine).await);
}

#[tokio::test(start_paused = true)]
async fn with_no_whole_revision_the_state_is_unreadable_until_it_is_written_or_removed() {
    for (loses_head, removes) in [(false, false), (false, true), (true, false), (true, true)] {
        let (disk, engine) = filled(true, 2).await;
        destroy(&disk, 1);
        if loses_head {
            disk.unset(&layout::head(&key()));
        }
        let repair = repair(&disk, &engine).await;
        assert_eq!((repair.current, repair.new_revision), (None, Some(3)));
        // The loss outlasts its own head.
        disk.unset(&layout::head(&key()));
        engine.repair(&key(), RepairOptions::new()).await.unwrap();
        assert_eq!(check(&engine).await[0].caution(), Some(Caution::ContentLost));
        for refusal in [
            engine.get(&key()).await.unwrap_err(),
            engine.read_outputs(&key()).await.unwrap_err(),
            engine.list_all(ListOptions::new()).await.unwrap_err(),
        ] {
            assert_eq!(refusal.kind(), ErrorKind::Damaged);
            assert!(refusal.to_string().ends_with("`infrastate remove shop prod`"), "{refusal}");
        }
        if removes {
            assert!(engine.remove(&key(), WriteOptions::new()).await.unwrap());
            assert!(engine.get(&key()).await.unwrap().is_none());
        }
        write(&engine, 1..=1, "").await;
        assert_eq!(engine.get(&key()).await.unwrap().unwrap().into_bytes(), state(1, ""));
    }
}

#[tokio::test(start_paused = true)]
async fn a_lock_stops_only_a_repair_that_changes_the_newest_revision() {
    let ((disk, engine), lock) = (filled(false, 5).await, Lock::new("apply"));
    engine.lock(&key(), &lock, LockOptions::new()).await.unwrap();
    disk.set(&disk.keys("p/")[0], "rot");
    assert!(repair(&disk, &engine).await.rebuilds_head);

    destroy(&disk, 5);
    let refusal = engine.repair(&key(), RepairOptions::new()).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Locked);
    engine.repair(&key(), RepairOptions::new().with_lock_id(lock.id())).await.unwrap();
    assert_eq!(engine.holder(&key()).await.unwrap().unwrap().id(), Some(lock.id()));
    assert_eq!(kept_serials(&engine).await, [1, 2, 3, 4, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_rebuilt_head_knows_of_a_removal_and_of_a_prune() {
    let (disk, engine) = filled(false, 7).await;
    engine.prune(&key(), PruneOptions::new(4)).await.unwrap();
    engine.remove(&key(), WriteOptions::new()).await.unwrap();
    let history = engine.history(&key(), HistoryOptions::new()).await.unwrap();
    disk.unset(&layout::head(&key()));
    let repair = repair(&disk, &engine).await;
    assert!(repair.forgets_lock && repair.health.lost_revisions().is_empty());
    assert_eq!(engine.history(&key(), HistoryOptions::new()).await.unwrap(), history);
}

#[tokio::test(start_paused = true)]
async fn an_old_head_is_found_and_brought_forward() {
    for keep in [100, 2] {
        let ((disk, engine), head_key) = (filled(false, 3).await, layout::head(&key()));
        let backup = disk.value(&head_key).unwrap();
        write(&engine, 4..=9, "later").await;
        engine.prune(&key(), PruneOptions::new(keep)).await.unwrap();
        let serials = kept_serials(&engine).await;
        disk.set(&head_key, backup);

        let pruned = engine.prune(&key(), PruneOptions::new(1)).await;
        assert_eq!(pruned.unwrap_err().kind(), ErrorKind::Damaged);
        let fault = check(&engine).await[0].faults()[0].to_string();
        assert!(
            fault.ends_with("is an old one: it ends at revision 3, and 9 was written"),
            "{fault}"
        );
        assert_eq!(repair(&disk, &engine).await.health.lost_revisions(), [0; 0]);
        assert_eq!(kept_serials(&engine).await, serials);
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_head_that_ends_in_a_pruned_removal_is_brought_forward() {
    let ((disk, engine), head_key) = (filled(false, 1).await, layout::head(&key()));
    engine.remove(&key(), WriteOptions::new()).await.unwrap();
    let backup = disk.value(&head_key).unwrap();
    write(&engine, 3..=6, "").await;
    engine.prune(&key(), PruneOptions::new(2)).await.unwrap();
    disk.set(&head_key, backup);
    repair(&disk, &engine).await;
    assert_eq!(kept_serials(&engine).await, [5, 6]);
}

#[tokio::test(start_paused = true)]
async fn writes_on_an_old_head_never_mix_with_the_abandoned_ones() {
    for newest in [4, 7, 12] {
        let ((disk, engine), head_key) = (filled(false, 3).await, layout::head(&key()));
        let backup = disk.value(&head_key).unwrap();
        write(&engine, 4..=9, "abandoned").await;
        disk.set(&head_key, backup);
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        write(&engine, 4..=newest, "new").await;
        assert!(is_healthy(&engine).await);

        for victims in ["x/", "p/", "h/"] {
            disk.keys(victims).iter().for_each(|record_key| assert!(disk.unset(record_key)));
            engine.repair(&key(), RepairOptions::new()).await.unwrap();
            assert!(kept_serials(&engine).await.into_iter().eq(1..=newest));
            for number in 1..=newest {
                let read = engine.read(&key(), ReadOptions::new().with_revision(number)).await;
                let mark = if number > 3 { "new" } else { "" };
                assert_eq!(read.unwrap().unwrap().into_bytes(), state(number, mark));
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_needs_another_key_is_never_repaired() {
    let (disk, _) = filled(true, 2).await;
    disk.set(&layout::head(&key()), "rot");
    let before = disk.records();
    let refusal = small_engine(disk.clone(), 0).repair(&key(), RepairOptions::new()).await;
    assert_eq!(refusal.unwrap_err().kind(), ErrorKind::MissingKey);
    assert!(disk.records() == before);
}

#[tokio::test(start_paused = true)]
async fn resealing_names_a_damaged_state_and_after_its_repair_leaves_nothing_in_clear() {
    let (disk, plain) = filled(false, 3).await;
    let victim = &disk.keys("b/")[0];
    disk.set(victim, disk.value(victim).unwrap().slice(..100));
    let keyring = crate::Keyring::new(&[7; 32]).with_accept_unsealed(true);
    let engine = plain.with_keyring(keyring);
    let refusal = engine.reseal(ResealOptions::new()).await.unwrap_err();
    assert_eq!((refusal.kind(), refusal.key()), (ErrorKind::Damaged, Some(&key())));
    repair(&disk, &engine).await;
    engine.reseal(ResealOptions::new()).await.unwrap();
    assert!(disk.records().values().all(|record| record.starts_with(b"IFST\x02\x01")));
}

#[tokio::test(start_paused = true)]
async fn a_state_of_which_only_the_name_is_left_is_lost_and_not_absent() {
    let (disk, engine) = filled(false, 5).await;
    for record_key in [disk.keys("h/"), disk.keys("b/"), disk.keys("c/")].concat() {
        disk.unset(&record_key);
    }
    repair(&disk, &engine).await;
    assert_eq!(engine.get(&key()).await.unwrap_err().kind(), ErrorKind::Damaged);
    write(&engine, 5..=5, "").await;
    assert_eq!(kept_serials(&engine).await, [0, 5]);
}
