//! One test for each plausible simplification of the protocol that loses or invents a write.

use std::time::Duration;

use infrastate_model::{Lock, State};
use tokio::sync::oneshot;

use super::scripted::{Scripted, timeout};
use super::{kept_serials, key, small_engine, state};
use crate::upkeep::RepairOptions;
use crate::{
    Engine, Error, ErrorKind, LockOptions, Precondition, PruneOptions, ReadOptions, RenewOptions,
    Result, Revision, StateStorage, StateStorageExt, WriteOptions,
};

/// `ours` runs on the scripted store, and `rival` straight on its disk.
struct Stage {
    store: Scripted,
    ours: Engine,
    rival: Engine,
}

impl Drop for Stage {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.store.is_played_out(), "the trap was not sprung");
    }
}

async fn stage_with(revisions: u64) -> Stage {
    let store = Scripted::default();
    let (ours, rival) = (small_engine(store.clone(), 0), small_engine(store.disk.clone(), 0));
    for serial in 1..=revisions {
        write(&rival, serial, None).await.unwrap();
    }
    Stage { store, ours, rival }
}

async fn write(engine: &Engine, serial: u64, lock: Option<&Lock>) -> Result<Revision> {
    let options =
        lock.map(Lock::id).into_iter().fold(WriteOptions::new(), WriteOptions::with_lock_id);
    engine.write(&key(), state(serial, ""), options.with_first_write_exempt(true)).await
}

async fn lock(engine: &Engine) -> Lock {
    let lock = Lock::new("test");
    engine.lock(&key(), &lock, LockOptions::new()).await.unwrap();
    lock
}

async fn holder_id(engine: &Engine) -> Option<String> {
    engine.holder(&key()).await.unwrap().map(|holder| holder.id().unwrap().to_owned())
}

async fn prune(engine: &Engine, keep: u64) -> u64 {
    engine.prune(&key(), PruneOptions::new(keep)).await.unwrap()
}

fn kind<T: std::fmt::Debug>(result: Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

#[tokio::test(start_paused = true)]
async fn a_late_copy_of_a_holders_first_write_does_not_undo_its_second() {
    let Stage { ours, .. } = &stage_with(1).await;
    let held = lock(ours).await;
    write(ours, 2, Some(&held)).await.unwrap();
    write(ours, 3, Some(&held)).await.unwrap();
    assert_eq!(kind(write(ours, 2, Some(&held)).await), ErrorKind::Conflict);

    let destroyed = r#"{"version": 4, "serial": 4, "lineage": "one", "resources": []}"#;
    ours.write(&key(), destroyed.into(), WriteOptions::new().with_lock_id(held.id()))
        .await
        .unwrap();
    assert_eq!(kind(write(ours, 3, Some(&held)).await), ErrorKind::Conflict);
    assert_eq!(kept_serials(ours).await, [1, 2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_late_lock_does_not_bring_back_a_released_one() {
    let Stage { ours, .. } = &stage_with(0).await;
    let released = lock(ours).await;
    ours.unlock(&key(), released.id()).await.unwrap();
    let late = ours.lock(&key(), &released, LockOptions::new()).await;
    assert_eq!(kind(late), ErrorKind::LockNotHeld);
    assert_eq!(holder_id(ours).await, None);

    let next = lock(ours).await;
    assert!(!ours.unlock(&key(), released.id()).await.unwrap());
    assert_eq!(holder_id(ours).await.as_deref(), Some(next.id()));
}

#[tokio::test(start_paused = true)]
async fn of_two_equal_applies_only_one_succeeds() {
    let Stage { store, ours, rival } = &stage_with(0).await;
    let first = rival.apply(&State::new(key().query())).await.unwrap();
    let at_noon = WriteOptions::new().with_time(chrono::DateTime::UNIX_EPOCH);
    let (rival_copy, state, options) = (rival.clone(), first.clone(), at_noon.clone());
    store.on_commit(|put| async move {
        rival_copy.apply_with(&state, options).await.unwrap();
        Ok(put.land())
    });
    assert_eq!(kind(ours.apply_with(&first, at_noon).await), ErrorKind::Conflict);
    assert_eq!(kept_serials(rival).await, [1, 2]);

    let stored = rival.get(&key()).await.unwrap().unwrap().into_bytes();
    let if_absent = WriteOptions::new().with_precondition(Precondition::Absent);
    assert_eq!(kind(ours.write(&key(), stored, if_absent).await), ErrorKind::Conflict);
}

#[tokio::test(start_paused = true)]
async fn the_rules_apply_to_every_attempt() {
    let Stage { store, ours, rival } = &stage_with(1).await;
    let locker = rival.clone();
    store.on_commit(|put| async move {
        lock(&locker).await;
        Ok(put.land())
    });
    assert_eq!(kind(write(ours, 2, None).await), ErrorKind::Locked);
    assert_eq!(kept_serials(rival).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_write_past_an_ended_lease_clears_it() {
    let Stage { store, ours, .. } = &stage_with(1).await;
    let leased = Lock::new("test");
    let minute = Duration::from_secs(60);
    ours.lock(&key(), &leased, LockOptions::new().with_lease(minute)).await.unwrap();

    let ahead = small_engine(store.disk.clone(), 61);
    write(&ahead, 2, None).await.unwrap();
    assert_eq!(kind(write(ours, 3, Some(&leased)).await), ErrorKind::LockNotHeld);
    assert_eq!(
        kind(ours.renew(&key(), leased.id(), RenewOptions::new(minute)).await),
        ErrorKind::LockNotHeld
    );
    assert_eq!(kept_serials(ours).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_retried_force_unlock_spares_the_next_holder() {
    let Stage { store, ours, rival } = &stage_with(0).await;
    let broken = lock(rival).await;
    let (locker, (send, next)) = (rival.clone(), oneshot::channel());
    store.on_commit(|put| async move {
        put.land();
        send.send(lock(&locker).await).unwrap();
        Err(timeout())
    });
    assert_eq!(ours.force_unlock(&key()).await.unwrap().unwrap().id(), Some(broken.id()));
    assert_eq!(holder_id(rival).await.as_deref(), Some(next.await.unwrap().id()));
}

#[tokio::test(start_paused = true)]
async fn a_put_that_lands_and_reports_a_conflict_is_a_success() {
    let Stage { store, ours, rival } = &stage_with(1).await;
    let writer = rival.clone();
    store.on_commit(|put| async move {
        put.land();
        for serial in 3..=6 {
            write(&writer, serial, None).await.unwrap();
        }
        Ok(put.land())
    });
    assert_eq!(write(ours, 2, None).await.unwrap().number(), Some(2));
    assert_eq!(kept_serials(rival).await, [1, 2, 3, 4, 5, 6]);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_is_reported_and_not_retried() {
    let Stage { store, ours, rival } = &stage_with(1).await;
    let writer = rival.clone();
    store.on_commit(|put| async move {
        put.land();
        for serial in 3..=6 {
            write(&writer, serial, None).await.unwrap();
        }
        prune(&writer, 1).await;
        Err(timeout())
    });
    let forced = ours.write(&key(), state(2, ""), WriteOptions::new().with_force(true)).await;
    assert_eq!(kind(forced), ErrorKind::OutcomeUnknown);
    assert_eq!(kept_serials(rival).await, [6]);
}

#[tokio::test(start_paused = true)]
async fn a_put_that_may_still_land_is_never_reported_as_refused() {
    let Stage { store, ours, rival } = &stage_with(1).await;
    let (send, late) = oneshot::channel();
    store.on_commit(|put| async move { send.send(put).ok().map(|()| Err(timeout())).unwrap() });
    store.on_commit(|_| async { Err(Error::new(ErrorKind::PermissionDenied, "expired token")) });
    assert_eq!(kind(write(ours, 2, None).await), ErrorKind::OutcomeUnknown);
    assert!(late.await.unwrap().land());
    assert_eq!(kept_serials(rival).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_put_that_plainly_failed_reports_its_own_cause() {
    let Stage { store, ours, rival } = &stage_with(1).await;
    store.on_commit(|_| async { Err(Error::new(ErrorKind::Other, "the disk is full")) });
    let error = write(ours, 2, None).await.unwrap_err();
    assert_eq!(error.to_string(), "state shop/prod: the disk is full");
    assert_eq!(kept_serials(rival).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_body_outlives_the_conflict_that_its_put_reports() {
    let Stage { store, ours, rival } = &stage_with(1).await;
    store.on_commit(|put| async move { Ok(put.land() && put.land()) });
    write(ours, 2, None).await.unwrap();
    assert_eq!(kept_serials(rival).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn rivals_for_one_revision_keep_their_bodies_apart() {
    let Stage { store, ours, rival } = &stage_with(1).await;
    let writer = rival.clone();
    store.on_commit(|put| async move {
        write(&writer, 2, None).await.unwrap();
        Ok(put.land())
    });
    assert_eq!(write(ours, 3, None).await.unwrap().number(), Some(3));
    assert_eq!(kept_serials(rival).await, [1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_restore_survives_a_prune_of_its_source() {
    let Stage { store, ours, rival } = &stage_with(5).await;
    let pruner = rival.clone();
    store.on_commit(|put| async move {
        prune(&pruner, 1).await;
        Ok(put.land())
    });
    ours.restore(&key(), 2, WriteOptions::new()).await.unwrap();
    assert_eq!(kept_serials(rival).await, [5, 6]);
}

#[tokio::test(start_paused = true)]
async fn a_prune_leaves_no_base_of_a_pruned_revision() {
    let Stage { store, ours, .. } = &stage_with(5).await;
    assert_eq!(prune(ours, 1).await, 4);
    assert_eq!(kept_serials(ours).await, [5]);
    assert_eq!(store.disk.bodies(), [5]);
    assert_eq!(store.disk.keys("p/"), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_body_a_prune_deletes_makes_it_again() {
    let Stage { store, ours, rival } = &stage_with(2).await;
    let pruner = rival.clone();
    store.on_commit(|put| async move {
        prune(&pruner, 10).await;
        Ok(put.land())
    });
    write(ours, 3, None).await.unwrap();
    assert_eq!(kept_serials(rival).await, [1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_base_a_prune_replaces_builds_on_the_new_one() {
    let Stage { store, ours, rival } = &stage_with(4).await;
    let pruner = rival.clone();
    store.on_commit(|put| async move {
        prune(&pruner, 1).await;
        Ok(put.land())
    });
    write(ours, 5, None).await.unwrap();
    assert_eq!(kept_serials(rival).await, [4, 5]);
}

#[tokio::test(start_paused = true)]
async fn a_prune_rebases_a_write_that_overtakes_it() {
    let Stage { store, ours, rival } = &stage_with(4).await;
    let writer = rival.clone();
    store.on_commit(|put| async move {
        write(&writer, 5, None).await.unwrap();
        Ok(put.land())
    });
    assert_eq!(prune(ours, 1).await, 3);
    assert_eq!(kept_serials(rival).await, [4, 5]);
    assert_eq!(store.disk.bodies(), [4, 5]);
}

#[tokio::test(start_paused = true)]
async fn a_prune_whose_new_bodies_another_deletes_starts_again() {
    let Stage { store, ours, rival } = &stage_with(5).await;
    let pruner = rival.clone();
    store.on_commit(|put| async move {
        prune(&pruner, 4).await;
        Ok(put.land())
    });
    prune(ours, 2).await;
    assert_eq!(kept_serials(rival).await, [4, 5]);
    assert_eq!(store.disk.bodies(), [4, 5]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_write_is_not_brought_back_by_a_repair() {
    let Stage { store, ours, rival } = &stage_with(1).await;
    let locker = rival.clone();
    store.on_commit(|put| async move {
        lock(&locker).await;
        Ok(put.land())
    });
    assert_eq!(kind(write(ours, 2, None).await), ErrorKind::Locked);
    store.disk.unset(&store.disk.keys("h/")[0]);
    rival.repair(&key(), RepairOptions::new()).await.unwrap();
    assert_eq!(kept_serials(rival).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_head_never_returns_to_an_earlier_version() {
    let Stage { store, ours, rival } = &stage_with(1).await;
    // With no creation time, released locks look alike, and only the counter tells two heads apart.
    let timeless = Lock::from_bytes(br#"{"ID": "ci"}"#).unwrap();
    let (send, late) = oneshot::channel();
    let mut send = Some(send);
    for round in 0..12 {
        if let Some(send) = send.take_if(|_| round == 10) {
            store.on_commit(|put| async move { Ok(put.land() && send.send(put).is_ok()) });
        }
        ours.lock(&key(), &timeless, LockOptions::new()).await.unwrap();
        ours.unlock(&key(), "ci").await.unwrap();
    }
    assert!(!late.await.unwrap().land());
    assert_eq!(holder_id(rival).await, None);
}

#[tokio::test(start_paused = true)]
async fn pruning_a_removed_state_spares_a_new_write_and_lock() {
    let Stage { store, ours, rival } = &stage_with(3).await;
    ours.remove(&key(), WriteOptions::new()).await.unwrap();
    let writer = rival.clone();
    store.before("delete", async move {
        let held = lock(&writer).await;
        write(&writer, 9, Some(&held)).await.unwrap();
    });
    prune(ours, 1).await;
    assert_eq!(kept_serials(rival).await, [0, 9]);
    assert!(holder_id(rival).await.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_a_prune_overtakes_looks_again() {
    let Stage { store, ours, rival } = &stage_with(2).await;
    let overtake = |serial: u64| {
        let writer = rival.clone();
        store.before("get b/", async move {
            writer.remove(&key(), WriteOptions::new()).await.unwrap();
            write(&writer, serial, None).await.unwrap();
            prune(&writer, 1).await;
        });
    };
    overtake(7);
    assert_eq!(ours.get(&key()).await.unwrap().unwrap().into_bytes(), state(7, ""));
    overtake(8);
    assert_eq!(
        kind(ours.read(&key(), ReadOptions::new().with_revision(4)).await),
        ErrorKind::Pruned
    );
}

#[tokio::test(start_paused = true)]
async fn a_first_write_beside_a_reader_is_no_lost_head() {
    let Stage { store, ours, rival } = &stage_with(0).await;
    let writer = rival.clone();
    store.before("list b/", async move { write(&writer, 1, None).await.map(drop).unwrap() });
    assert_eq!(ours.get(&key()).await.unwrap().unwrap().into_bytes(), state(1, ""));
}
