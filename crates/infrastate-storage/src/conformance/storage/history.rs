//! Reading, restoring and pruning earlier revisions.

use bytes::Bytes;
use chrono::{DateTime, TimeDelta};

use super::scratch::{Scratch, under};
use crate::ErrorKind::{Locked, NotFound, Pruned};
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, ensure, equal, present, refused, same_bytes};
use crate::conformance::samples::{sized_state, state};
use crate::{
    HistoryOptions, Key, PruneOptions, ReadOptions, Result, Revision, StateStorageExt, WriteOptions,
};

pub(super) const CASES: &[Case<Scratch>] = cases! { "history":
    starts_empty [History],
    keeps_every_revision [Write, History],
    pages_backwards [Write, History],
    records_who_and_when [Write, History, Locks],
    outlives_a_removal [Write, History],
    restore_adds_a_revision [Write, History],
    prune_keeps_the_newest [Write, History],
    prune_keeps_what_is_recent [Write, History],
    prune_needs_no_lock [Write, History, Locks],
};

/// Enough revisions, and large enough ones, for a backend to page them and store differences.
const MANY: u64 = 23;

/// These differ only in their serial, so a restored one is the next.
fn revision_bytes(number: u64) -> Bytes {
    sized_state(6_000, number)
}

async fn starts_empty(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    equal(
        numbers(&storage, &key, HistoryOptions::new()).await?,
        vec![],
        "an unused key's history",
    )?;
    refused(storage.read(&key, at(1)).await, &[NotFound], "reading revision 1 of nothing").map(drop)
}

async fn keeps_every_revision(storage: Scratch) -> Check {
    let (key, written) = with_revisions(&storage, MANY).await?;
    let other = storage.other_handle().await?;
    let history = other.history(&key, HistoryOptions::new()).await?;
    equal(history.len(), written.len(), "the length of the history")?;
    for (number, (kept, written)) in (1..).zip(history.iter().zip(&written)) {
        equal((kept.number(), written.number()), (Some(number), Some(number)), "the numbers")?;
        equal(kept.version(), written.version(), format!("the version of revision {number}"))?;
        reads_back(&other, &key, number).await?;
    }
    for number in [0, MANY + 1, u64::MAX] {
        refused(
            storage.read(&key, at(number)).await,
            &[NotFound],
            format!("reading revision {number}"),
        )?;
    }
    Ok(())
}

async fn pages_backwards(storage: Scratch) -> Check {
    let (key, _) = with_revisions(&storage, 5).await?;
    let all = HistoryOptions::new;
    for (options, expected) in [
        (all().with_limit(2), vec![4, 5]),
        (all().with_limit(2).with_before(4), vec![2, 3]),
        (all().with_limit(2).with_before(2), vec![1]),
        (all().with_before(1), vec![]),
        (all().with_limit(0), vec![]),
        (all().with_limit(u64::MAX).with_before(u64::MAX), vec![1, 2, 3, 4, 5]),
    ] {
        equal(numbers(&storage, &key, options.clone()).await?, expected, format!("{options:?}"))?;
    }
    Ok(())
}

async fn records_who_and_when(storage: Scratch) -> Check {
    let (key, time) = (storage.new_key()?, DateTime::UNIX_EPOCH + TimeDelta::days(20_000));
    let lock = storage.take_lock(&key).await?;
    storage.write(&key, state(1), under(&lock).with_operator("zoë").with_time(time)).await?;
    let kept = present(storage.history(&key, HistoryOptions::new()).await?.pop(), "revision 1")?;
    equal(kept.operator(), Some("zoë"), "the operator")?;
    equal(kept.time(), Some(time), "the time")?;
    equal(kept.lock_id(), Some(lock.id()), "the lock ID")
}

async fn outlives_a_removal(storage: Scratch) -> Check {
    let (key, _) = with_revisions(&storage, 1).await?;
    for _ in 0..2 {
        storage.remove(&key, WriteOptions::new()).await?;
    }
    let history = storage.history(&key, HistoryOptions::new()).await?;
    let removals: Vec<bool> = history.iter().map(Revision::is_removal).collect();
    equal(removals, vec![false, true], "which revisions are removals")?;
    ensure(storage.read(&key, at(2)).await?.is_none(), "a removal has bytes")?;
    reads_back(&storage, &key, 1).await?;

    let result = storage.restore(&key, 2, WriteOptions::new()).await;
    refused(result, &[NotFound], "restoring a removal")?;
    storage.restore(&key, 1, WriteOptions::new()).await?;
    storage.holds(&key, &revision_bytes(2), "restored after a removal").await
}

async fn restore_adds_a_revision(storage: Scratch) -> Check {
    let (key, _) = with_revisions(&storage, 3).await?;
    let restored = storage.restore(&key, 1, WriteOptions::new()).await?;
    equal(restored.number(), Some(4), "the number of a restored revision")?;
    reads_back(&storage, &key, 3).await?;
    storage.prune(&key, PruneOptions::new(1)).await?;
    storage.holds(&key, &revision_bytes(4), "restored from a revision that is now pruned").await
}

async fn prune_keeps_the_newest(storage: Scratch) -> Check {
    let (key, _) = with_revisions(&storage, MANY).await?;
    let (neighbour, _) = with_revisions(&storage, 2).await?;
    equal(storage.prune(&key, PruneOptions::new(100)).await?, 0, "pruning to more than are kept")?;
    equal(storage.prune(&key, PruneOptions::new(4)).await?, MANY - 4, "the number pruned")?;
    equal(storage.prune(&key, PruneOptions::new(4)).await?, 0, "the number pruned again")?;

    let kept: Vec<u64> = (MANY - 3..=MANY).collect();
    equal(&numbers(&storage, &key, HistoryOptions::new()).await?, &kept, "the kept revisions")?;
    for number in kept {
        reads_back(&storage, &key, number).await?;
    }
    for number in [1, MANY - 4] {
        refused(storage.read(&key, at(number)).await, &[Pruned], "reading a pruned revision")?;
    }
    let next = storage.save(&key, revision_bytes(MANY + 1)).await?;
    equal(next.number(), Some(MANY + 1), "the number after a prune")?;
    reads_back(&storage, &neighbour, 1).await
}

async fn prune_keeps_what_is_recent(storage: Scratch) -> Check {
    let (key, day) = (storage.new_key()?, |day| DateTime::UNIX_EPOCH + TimeDelta::days(day));
    // Writers' clocks differ, so times need not rise.
    for (serial, time) in (1..).zip([day(10), day(30), day(20), day(40)]) {
        storage.write(&key, state(serial), WriteOptions::new().with_time(time)).await?;
    }
    storage.prune(&key, PruneOptions::new(1).with_keep_since(day(30))).await?;
    equal(
        numbers(&storage, &key, HistoryOptions::new()).await?,
        vec![2, 3, 4],
        "the kept revisions",
    )
}

async fn prune_needs_no_lock(storage: Scratch) -> Check {
    let ((key, _), other) = (with_revisions(&storage, 3).await?, storage.other_handle().await?);
    storage.take_lock(&key).await?;
    let result = other.restore(&key, 1, WriteOptions::new()).await;
    refused(result, &[Locked], "restoring a locked state")?;
    equal(other.prune(&key, PruneOptions::new(1)).await?, 2, "the number pruned")?;
    other.is_locked(&key, "after a prune").await
}

fn at(number: u64) -> ReadOptions {
    ReadOptions::new().with_revision(number)
}

async fn with_revisions(storage: &Scratch, count: u64) -> Check<(Key, Vec<Revision>)> {
    let (key, mut revisions) = (storage.new_key()?, Vec::new());
    for number in 1..=count {
        revisions.push(storage.save(&key, revision_bytes(number)).await?);
    }
    Ok((key, revisions))
}

async fn numbers(storage: &Scratch, key: &Key, options: HistoryOptions) -> Result<Vec<u64>> {
    Ok(storage.history(key, options).await?.iter().filter_map(Revision::number).collect())
}

async fn reads_back(storage: &Scratch, key: &Key, number: u64) -> Check {
    let document = storage.read(key, at(number)).await?;
    let bytes = document.as_ref().map(|document| &document.bytes()[..]);
    same_bytes(bytes, Some(&revision_bytes(number)), format!("revision {number}"))
}
