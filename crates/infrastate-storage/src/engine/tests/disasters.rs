//! What the simulation does to a store between two rounds: it harms the head or a page, or puts an
//! old head back. A repair then runs over the faulty store.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::{sleep, timeout};

use super::faulty::{Faulty, QUIET};
use super::referee::Referee;
use super::variants::Variant;
use super::{key, state};
use crate::engine::layout;
use crate::upkeep::{Repair, RepairOptions};
use crate::{Engine, StateStorage, StateStorageExt, WriteOptions};

/// Flips a bit of the record, or deletes it.
pub(super) fn harm(store: &Faulty, record_key: &str) {
    let (disk, dice) = (&store.referee.disk, &store.dice);
    let Some(mut bytes) = disk.value(record_key).map(Vec::from) else { return };
    if store.variant == Some(Variant::NoCopies) && layout::body_of_part(record_key).is_some() {
        let original = layout::original_of(record_key);
        disk.unset(&layout::copy_of(&original));
        disk.unset(&original);
    } else if dice.percent(50) {
        disk.unset(record_key);
    } else {
        let place = dice.below(bytes.len() as u64) as usize;
        bytes[place] ^= 1 << dice.below(8);
        disk.set(record_key, bytes);
    }
}

/// Makes a few attempts through `faulty`, which may each crash halfway.
pub(super) async fn try_to_repair(faulty: &Engine, referee: &Referee) {
    for _ in 0..3 {
        let key = key();
        let repair = timeout(Duration::from_secs(60), faulty.repair(&key, RepairOptions::new()));
        if let Ok(Ok(repair)) = repair.await {
            referee.count("repairs");
            return referee.expect(
                repair.health.lost_revisions().is_empty() || !referee.is_watching(),
                "a repair lost a revision",
            );
        }
    }
}

/// `faulty` runs on `store`, and `steady` on its variant of the disk alone. `backup` is an earlier
/// head, with the number of its newest revision.
pub(super) async fn strike(
    store: &Faulty,
    [faulty, steady]: [&Engine; 2],
    backup: Option<(Bytes, u64)>,
) {
    let (referee, dice, head_key) = (&*store.referee, &store.dice, layout::head(&key()));
    let (mut written, mut must_stay) = (referee.written(), referee.kept());
    let pages = referee.disk.keys(layout::PAGES);
    match (dice.below(4), backup) {
        (0, _) if !pages.is_empty() => {
            referee.count("harmed pages");
            harm(store, &pages[dice.below(pages.len() as u64) as usize]);
        }
        (1, Some((backup, newest))) => {
            referee.count("old heads");
            referee.disk.set(&head_key, backup);
            // One revision beyond a head looks like a write that failed.
            must_stay.end -= u64::from(must_stay.end == newest + 2);
        }
        (2, Some((backup, newest))) => {
            referee.count("writes on old heads");
            referee.disk.set(&head_key, backup);
            steady.force_unlock(&key()).await.unwrap();
            written.truncate(newest as usize);
            for serial in 1..=5 {
                let (bytes, forced) =
                    (state(serial, "after"), WriteOptions::new().with_force(true));
                steady.write(&key(), bytes.clone(), forced).await.unwrap();
                written.push(Some(bytes));
            }
            must_stay = newest + 1..newest + 6;
            for number in must_stay.clone() {
                let is_own = referee.try_read(number) == written.get(number as usize - 1).cloned();
                referee.expect(is_own, "a write on an old head does not read back");
            }
        }
        _ => {
            referee.count("harmed heads");
            harm(store, &head_key);
        }
    }
    let plan = steady.repair(&key(), RepairOptions::new().with_dry_run(true)).await;
    let Ok(Repair { current, rival_writes, new_revision, .. }) = plan else {
        return referee.expect(false, &format!("no repair can be planned: {plan:?}"));
    };
    let _ = steady.force_unlock(&key()).await;
    try_to_repair(faulty, referee).await;
    sleep(QUIET).await;
    let repaired = steady.repair(&key(), RepairOptions::new()).await;
    referee.expect(repaired.is_ok(), &format!("the repair failed: {repaired:?}"));

    // With no head, a write that crashed can pass for the last one. The repair says so.
    let current = current.and_then(|it| it.number()).unwrap_or(0);
    let doubtful = if rival_writes > 0 { current } else { written.len() as u64 + 1 };
    referee.expect(current + 20 > written.len() as u64, "too much is lost");
    for (bytes, number) in written.iter().zip(1..doubtful) {
        match referee.try_read(number) {
            Some(read) => referee.expect(
                read == *bytes || Some(number) == new_revision,
                "a repair changed a revision",
            ),
            None => referee.expect(!must_stay.contains(&number), "a repair lost a revision"),
        }
    }
}
