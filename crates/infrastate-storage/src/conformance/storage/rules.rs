//! The write rules, but for the holder's, which is among the locks.

use bytes::Bytes;
use infrastate_model::Lock;

use super::scratch::{Scratch, forced, unchanged, under};
use crate::ErrorKind::{Conflict, InvalidState};
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, ensure, equal, present, refused};
use crate::conformance::samples::{empty_state, state, state_with};
use crate::{Revision, StateStorageExt};

pub(super) const CASES: &[Case<Scratch>] = cases! { "rules":
    only_whole_states_are_stored [Write],
    absent_precondition [Write],
    version_precondition [Write],
    preconditions_guard_removal [Write],
    same_bytes_change_nothing [Write],
    preconditions_come_before_same_bytes [Write],
    serial_rises_and_lineage_stays [Write],
    only_force_allows_any_state [Write],
    anything_replaces_an_empty_state [Write],
    a_lock_allows_no_other_lineage [Write, Locks],
    only_the_first_write_can_be_exempt [Write, Locks],
    late_write_does_not_undo_a_destroy [Write, Locks],
};

async fn only_whole_states_are_stored(storage: Scratch) -> Check {
    let (stored, unused, next) = (storage.new_state().await?, storage.new_key()?, state(2));
    let samples: [(Bytes, &str); 5] = [
        (Bytes::new(), "no bytes"),
        (next.slice(..next.len() - 4), "a cut-off state"),
        ([&next[..], &next[..]].concat().into(), "two states in a row"),
        (r#"{"name": "something else"}"#.into(), "foreign JSON"),
        ("<html>502 Bad Gateway</html>".into(), "an error page"),
    ];
    for (bytes, what) in samples {
        for key in [&stored, &unused] {
            let result = storage.write(key, bytes.clone(), forced()).await;
            refused(result, &[InvalidState], format!("a forced write of {what}"))?;
        }
    }
    storage.holds(&stored, &state(1), "after refused writes").await?;
    storage.holds_nothing(&unused, "that only refused writes named").await
}

async fn absent_precondition(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    let first = storage.write(&key, state(1), unchanged(None)).await?;
    let result = storage.write(&key, state(2), unchanged(None).with_force(true)).await;
    let refusal = refused(result, &[Conflict], "creating a document that exists")?;
    equal(
        refusal.current().map(Revision::version),
        Some(first.version()),
        "the error's `current`",
    )?;
    storage.holds(&key, &state(1), "after a refused write").await?;

    storage.remove(&key, unchanged(Some(&first))).await?;
    storage.write(&key, state(3), unchanged(None)).await?;
    storage.holds(&key, &state(3), "created after a removal").await
}

async fn version_precondition(storage: Scratch) -> Check {
    let (key, other) = (storage.new_key()?, storage.other_handle().await?);
    let first = storage.save(&key, state(1)).await?;
    let second = other.write(&key, state(2), unchanged(Some(&first))).await?;
    let result = storage.write(&key, state(3), unchanged(Some(&first)).with_force(true)).await;
    let refusal = refused(result, &[Conflict], "a write that expects an old version")?;
    equal(
        refusal.current().map(Revision::version),
        Some(second.version()),
        "the error's `current`",
    )?;
    storage.holds(&key, &state(2), "after a refused write").await?;

    other.remove(&key, forced()).await?;
    let result = storage.write(&key, state(3), unchanged(Some(&second))).await;
    refused(result, &[Conflict], "a write that expects a removed version")?;
    storage.holds_nothing(&key, "after a removal and a refused write").await
}

async fn preconditions_guard_removal(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    let first = storage.save(&key, state(1)).await?;
    let second = storage.save(&key, state(2)).await?;
    for stale in [None, Some(&first)] {
        let result = storage.remove(&key, unchanged(stale)).await;
        refused(result, &[Conflict], "a removal whose precondition does not hold")?;
    }
    storage.holds(&key, &state(2), "after refused removals").await?;
    equal(storage.remove(&key, unchanged(Some(&second))).await?, true, "removing what was read")
}

async fn same_bytes_change_nothing(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    let first = storage.save(&key, state(1)).await?;
    let again = storage.save(&key, state(1)).await?;
    let read = present(storage.get(&key).await?, "a document that was written twice")?;
    for revision in [&again, read.revision()] {
        equal(revision.version(), first.version(), "the version after the same bytes again")?;
        equal(revision.number(), first.number(), "the number after the same bytes again")?;
    }
    Ok(())
}

/// Otherwise two callers who make the same change would both be told that it was theirs.
async fn preconditions_come_before_same_bytes(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    let first = storage.save(&key, state(1)).await?;
    storage.save(&key, state(2)).await?;
    for stale in [None, Some(&first)] {
        let result = storage.write(&key, state(2), unchanged(stale)).await;
        refused(result, &[Conflict], "the stored bytes with a precondition that does not hold")?;
    }
    Ok(())
}

async fn serial_rises_and_lineage_stays(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    storage.save(&key, state(5)).await?;
    let samples = [
        (state(4), "a lower serial"),
        (state_with("first", 5, "changed"), "other bytes with the same serial"),
        (state_with("second", 6, ""), "another lineage"),
    ];
    for (bytes, what) in samples {
        refused(storage.save(&key, bytes).await, &[Conflict], format!("a write of {what}"))?;
        storage.holds(&key, &state(5), format!("after a refused write of {what}")).await?;
    }
    storage.save(&key, state(50)).await?;
    storage.holds(&key, &state(50), "after a write that skips serials").await
}

async fn only_force_allows_any_state(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    storage.save(&key, state(5)).await?;
    let second = storage.write(&key, state_with("second", 2, ""), forced()).await?;
    storage.holds(&key, &state_with("second", 2, ""), "after a forced write").await?;
    for (bytes, what) in
        [(state(9), "another lineage"), (state_with("second", 1, ""), "a lower serial")]
    {
        let result = storage.write(&key, bytes, unchanged(Some(&second))).await;
        refused(result, &[Conflict], format!("a write of {what} with a precondition that holds"))?;
    }
    storage.write(&key, state(1), unchanged(Some(&second)).with_force(true)).await?;
    storage.holds(&key, &state(1), "after a forced write with a precondition").await
}

async fn anything_replaces_an_empty_state(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    storage.save(&key, empty_state("second", 9)).await?;
    storage.save(&key, state(1)).await?;
    storage.holds(&key, &state(1), "written over an empty state").await
}

async fn a_lock_allows_no_other_lineage(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    let lock = storage.take_lock(&key).await?;
    let result = storage.write(&key, state_with("second", 2, ""), under(&lock)).await;
    refused(result, &[Conflict], "the holder's write of another lineage")?;
    storage.write(&key, state(2), under(&lock)).await?;
    storage.holds(&key, &state(2), "after the holder's write").await
}

async fn only_the_first_write_can_be_exempt(storage: Scratch) -> Check {
    let exempt = |lock: &Lock| under(lock).with_first_write_exempt(true);
    let key = storage.new_key()?;
    storage.save(&key, state_with("second", 9, "")).await?;
    let lock = storage.take_lock(&key).await?;
    let first = storage.write(&key, state(2), exempt(&lock)).await;
    ensure(
        !first.as_ref().is_err_and(|error| error.kind() == Conflict),
        "an exempt first write was refused; see Situation::with_holder_has_written",
    )?;
    first?;
    storage.write(&key, state(3), exempt(&lock)).await?;
    let result = storage.write(&key, state(2), exempt(&lock)).await;
    refused(result, &[Conflict], "a late copy of the holder's first write")?;
    storage.holds(&key, &state(3), "after a refused write").await?;

    storage.unlock(&key, lock.id()).await?;
    let next = storage.take_lock(&key).await?;
    storage.write(&key, state(1), exempt(&next)).await?;
    storage.holds(&key, &state(1), "after the next holder's first write").await
}

async fn late_write_does_not_undo_a_destroy(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    let lock = storage.take_lock(&key).await?;
    storage.write(&key, state(2), under(&lock)).await?;
    storage.write(&key, empty_state("first", 3), under(&lock)).await?;
    let result = storage.write(&key, state(2), under(&lock)).await;
    refused(result, &[Conflict], "a late copy of the write before a destroy").map(drop)
}
