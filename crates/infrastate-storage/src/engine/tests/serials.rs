//! A restore uses no serial twice, whatever has become of the history.

use super::disk::Disk;
use super::repairs::destroy;
use super::{filled, key, small_engine, state};
use crate::engine::{envelope, layout};
use crate::fleet::Copier;
use crate::upkeep::RepairOptions;
use crate::{Engine, HistoryOptions, PruneOptions, StateStorage, StateStorageExt, WriteOptions};

/// The serials 1 to 6, and then 1 to 3 again.
async fn wound_back() -> (Disk, Engine) {
    let (disk, engine) = filled(false, 6).await;
    for serial in 1..=3 {
        engine
            .write(&key(), state(serial, ""), WriteOptions::new().with_force(true))
            .await
            .unwrap();
    }
    (disk, engine)
}

async fn restored_serial(engine: &Engine) -> u64 {
    let history = engine.history(&key(), HistoryOptions::new()).await.unwrap();
    let number = history.last().unwrap().number().unwrap();
    engine.restore(&key(), number, WriteOptions::new()).await.unwrap().serial().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_prune_keeps_the_highest_serial_of_entries_that_do_not_carry_it() {
    for (keep, loses_head) in [(1, false), (1, true), (3, false), (3, true)] {
        let (disk, engine) = wound_back().await;
        // As in format 1.
        for record_key in [disk.keys("h/"), disk.keys("p/")].concat() {
            let json =
                envelope::open(&record_key, &disk.value(&record_key).unwrap(), None).unwrap();
            let json = str::from_utf8(&json).unwrap().replace(r#""highest_serial":6,"#, "");
            disk.set(&record_key, envelope::wrap(&record_key, json.as_bytes(), None).unwrap());
        }
        assert_eq!(engine.get(&key()).await.unwrap().unwrap().revision().highest_serial(), Some(3));
        engine.prune(&key(), PruneOptions::new(keep)).await.unwrap();
        if loses_head {
            disk.unset(&layout::head(&key()));
            engine.repair(&key(), RepairOptions::new()).await.unwrap();
        }
        assert_eq!(restored_serial(&engine).await, 7);
    }
}

#[tokio::test(start_paused = true)]
async fn a_copy_takes_the_highest_serial_along() {
    for (keep, with_history) in [(100, false), (1, true), (3, true)] {
        let ((_, source), destination) = (wound_back().await, small_engine(Disk::default(), 0));
        source.prune(&key(), PruneOptions::new(keep)).await.unwrap();
        let copier = Copier::new(source, destination.clone()).with_history(with_history);
        copier.copy(&key(), &key()).await.unwrap();
        assert_eq!(restored_serial(&destination).await, 7);
    }
}

#[tokio::test(start_paused = true)]
async fn a_serial_that_was_lost_with_the_head_is_passed() {
    let (disk, engine) = filled(false, 5).await;
    destroy(&disk, 5);
    disk.set(&layout::head(&key()), "rot");
    engine.repair(&key(), RepairOptions::new()).await.unwrap();
    assert!(restored_serial(&engine).await > 5);
}
