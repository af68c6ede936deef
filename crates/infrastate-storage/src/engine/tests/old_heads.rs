//! A head that was put back from a backup is not built on.

use infrastate_model::{CheckedState, Lock};

use super::damage::is_healthy;
use super::disk::Disk;
use super::repairs::write;
use super::{filled, kept_serials, key, small_engine, state};
use crate::engine::layout;
use crate::fleet::Copier;
use crate::upkeep::RepairOptions;
use crate::{
    Engine, ErrorKind, LockOptions, ReadOnly, StateStorage, StateStorageExt, WriteOptions,
};

/// A head that ends at revision 2, in a store that has the revisions up to `newest`.
async fn behind(newest: u64) -> (Disk, Engine) {
    let ((disk, engine), head_key) = (filled(false, 2).await, layout::head(&key()));
    let backup = disk.value(&head_key).unwrap();
    write(&engine, 3..=newest, "later").await;
    disk.set(&head_key, backup);
    (disk, engine)
}

#[tokio::test(start_paused = true)]
async fn a_copy_a_push_and_a_restore_are_refused_until_the_repair() {
    let ((disk, engine), other) = (behind(4).await, Disk::default());
    let (before, destination) = (disk.records(), small_engine(other.clone(), 0));
    let copier = Copier::new(ReadOnly::new(engine.clone()), destination.clone());
    let file = CheckedState::from_bytes(state(9, "")).unwrap();
    for refusal in [
        copier.copy(&key(), &key()).await.unwrap_err(),
        Copier::new(destination, engine.clone()).copy(&key(), &key()).await.unwrap_err(),
        engine.push(&key(), file, WriteOptions::new()).await.unwrap_err(),
        engine.restore(&key(), 1, WriteOptions::new()).await.unwrap_err(),
    ] {
        assert_eq!(refusal.kind(), ErrorKind::Damaged);
        assert!(refusal.to_string().contains("is an old one"), "{refusal}");
    }
    assert!(disk.records() == before && other.records().is_empty());
    engine.repair(&key(), RepairOptions::new()).await.unwrap();
    assert_eq!(copier.copy(&key(), &key()).await.unwrap().revisions(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_write_just_beyond_the_head_is_named_and_can_be_taken() {
    let (_, engine) = behind(3).await;
    let repair = engine.repair(&key(), RepairOptions::new()).await.unwrap();
    assert_eq!(repair.later_write.unwrap().serial(), Some(3));
    assert_eq!(kept_serials(&engine).await, [1, 2]);

    let repair = engine.repair(&key(), RepairOptions::new().with_later_write(true)).await.unwrap();
    assert_eq!((repair.current.unwrap().number(), repair.later_write), (Some(3), None));
    assert_eq!(kept_serials(&engine).await, [1, 2, 3]);
    assert!(is_healthy(&engine).await);
}

#[tokio::test(start_paused = true)]
async fn a_lock_in_an_old_head_is_refused_with_the_way_past_it() {
    let (_, engine) = behind(5).await;
    engine.lock(&key(), &Lock::new("apply"), LockOptions::new()).await.unwrap();
    let refusal = engine.repair(&key(), RepairOptions::new()).await.unwrap_err();
    assert!(refusal.to_string().contains("`infrastate unlock --force shop prod`"), "{refusal}");
    engine.force_unlock(&key()).await.unwrap();
    engine.repair(&key(), RepairOptions::new()).await.unwrap();
    assert_eq!(kept_serials(&engine).await, [1, 2, 3, 4, 5]);
}
