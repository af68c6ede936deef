//! Locks, and the rule that only their holder writes.

use std::time::Duration;

use futures_util::future::try_join;
use infrastate_model::Lock;

use super::scratch::{Scratch, forced, unchanged, under};
use crate::ErrorKind::{self, InvalidInput, LockNotHeld, Locked};
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, ensure, equal, present, refused};
use crate::conformance::samples::state;
use crate::{Capability, GuardOptions, Holder, LockOptions, StateStorageExt, WriteOptions};

pub(super) const CASES: &[Case<Scratch>] = cases! { "locks":
    exclude_each_other [Write, Locks],
    need_no_document [Write, Locks],
    cover_one_key [Write, Locks],
    holder_may_lock_again [Write, Locks],
    need_an_id [Write, Locks],
    only_the_holder_unlocks [Write, Locks],
    unlocking_again_is_harmless [Write, Locks],
    only_the_holder_writes [Write, Locks],
    released_lock_cannot_write [Write, Locks],
    survive_writes_and_removal [Write, Locks],
    leave_the_version_alone [Write, Locks],
    guard_waits_for_its_turn [Write, Locks],
    holder_is_named [Write, Locks, LockHolder],
    outlive_their_handle [Write, Locks, DurableLocks],
    can_be_broken [Write, Locks, LockHolder, DurableLocks],
};

async fn exclude_each_other(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let lock = storage.take_lock(&key).await?;
    other.is_locked(&key, "from another handle").await?;
    storage.is_locked(&key, "from the holder's handle").await?;
    other.holds(&key, &state(1), "while it is locked").await?;
    other.is_locked(&key, "after a read").await?;
    equal(storage.unlock(&key, lock.id()).await?, true, "unlocking a held lock")?;
    other.take_lock(&key).await?;
    storage.is_locked(&key, "after the lock changed hands").await
}

async fn need_no_document(storage: Scratch) -> Check {
    let (key, other) = (storage.new_key()?, storage.other_handle().await?);
    let lock = storage.take_lock(&key).await?;
    other.is_locked(&key, "on a key with no document").await?;
    other.holds_nothing(&key, "that was locked but never written").await?;
    storage.write(&key, state(1), unchanged(None).with_lock_id(lock.id())).await?;
    other.is_locked(&key, "after the holder created the document").await?;
    storage.unlock(&key, lock.id()).await?;
    other.holds(&key, &state(1), "that was created under a lock").await
}

async fn cover_one_key(storage: Scratch) -> Check {
    let (locked, free) = (storage.new_state().await?, storage.new_state().await?);
    let lock = storage.take_lock(&locked).await?;
    let result = storage.write(&free, state(2), under(&lock)).await;
    refused(result, not_held(&storage), "a write under the lock of another key")?;
    storage.save(&free, state(2)).await?;
    let second = storage.take_lock(&free).await?;
    storage.unlock(&free, second.id()).await?;
    storage.other_handle().await?.is_locked(&locked, "after another key was unlocked").await
}

async fn holder_may_lock_again(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let lock = storage.take_lock(&key).await?;
    storage.lock(&key, &lock, LockOptions::new()).await?;
    other.is_locked(&key, "after the holder locked again").await?;
    // Locks do not count: one unlock is enough.
    storage.unlock(&key, lock.id()).await?;
    Ok(other.take_lock(&key).await.map(drop)?)
}

async fn need_an_id(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    let lock = storage.adopt_lock(&key, Lock::new("apply").with_id(""));
    refused(
        storage.lock(&key, &lock, LockOptions::new()).await,
        &[InvalidInput],
        "a lock with no ID",
    )?;
    Ok(storage.take_lock(&key).await.map(drop)?)
}

async fn only_the_holder_unlocks(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    storage.take_lock(&key).await?;
    for handle in [&other, &storage] {
        match handle.unlock(&key, Lock::new("apply").id()).await {
            Ok(false) if !storage.has(Capability::LockHolder) => {}
            result => drop(refused(result, &[Locked], "unlocking with another ID")?),
        }
        other.is_locked(&key, "after an unlock with another ID").await?;
    }
    Ok(())
}

async fn unlocking_again_is_harmless(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let lock = storage.take_lock(&key).await?;
    storage.unlock(&key, lock.id()).await?;
    let was_held = storage.unlock(&key, lock.id()).await?;
    let can_tell = storage.has(Capability::LockHolder);
    ensure(!(was_held && can_tell), "a second unlock said that the lock was still held")?;

    other.take_lock(&key).await?;
    match storage.unlock(&key, lock.id()).await {
        Ok(false) => {}
        result => drop(refused(result, &[Locked], "a late unlock beside a new holder")?),
    }
    storage.is_locked(&key, "after a late unlock by the holder before").await
}

async fn only_the_holder_writes(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let lock = storage.take_lock(&key).await?;
    let wrong_id = forced().with_lock_id(Lock::new("apply").id());
    for handle in [&other, &storage] {
        for (options, kinds, how) in [
            (forced(), &[Locked][..], "with no lock ID"),
            (wrong_id.clone(), not_held(&storage), "with another lock ID"),
        ] {
            let result = handle.write(&key, state(2), options.clone()).await;
            refused(result, kinds, format!("a write of a locked state {how}"))?;
            let result = handle.write(&key, state(1), options.clone()).await;
            refused(result, kinds, format!("a write of a locked state's own bytes {how}"))?;
            let result = handle.remove(&key, options).await;
            refused(result, kinds, format!("a removal of a locked state {how}"))?;
        }
    }
    storage.holds(&key, &state(1), "after refused writes").await?;
    storage.write(&key, state(2), under(&lock)).await?;
    other.holds(&key, &state(2), "after the holder's write").await
}

async fn released_lock_cannot_write(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let lock = storage.take_lock(&key).await?;
    storage.unlock(&key, lock.id()).await?;
    let result = storage.write(&key, state(2), under(&lock)).await;
    refused(result, &[LockNotHeld], "a write under a released lock")?;
    let result = storage.remove(&key, under(&lock)).await;
    refused(result, &[LockNotHeld], "a removal under a released lock")?;
    other.take_lock(&key).await?;
    let result = storage.write(&key, state(2), under(&lock)).await;
    refused(result, not_held(&storage), "a write by the holder before")?;
    storage.holds(&key, &state(1), "after refused writes").await
}

/// Replacing or deleting a file, for one, voids a lock on it.
async fn survive_writes_and_removal(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let lock = storage.take_lock(&key).await?;
    storage.write(&key, state(2), under(&lock)).await?;
    storage.holds(&key, &state(2), "after the holder's write").await?;
    other.is_locked(&key, "after the holder wrote and read").await?;
    equal(storage.remove(&key, under(&lock)).await?, true, "a removal by the holder")?;
    other.holds_nothing(&key, "that its holder removed").await?;
    other.is_locked(&key, "after the holder removed the document").await?;
    storage.write(&key, state(3), under(&lock)).await?;
    other.is_locked(&key, "after the holder wrote the document anew").await?;
    equal(storage.unlock(&key, lock.id()).await?, true, "unlocking after a removal")?;
    other.holds(&key, &state(3), "after its lock was released").await
}

async fn leave_the_version_alone(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    let first = storage.save(&key, state(1)).await?;
    let lock = storage.take_lock(&key).await?;
    let second =
        storage.write(&key, state(2), unchanged(Some(&first)).with_lock_id(lock.id())).await?;
    storage.unlock(&key, lock.id()).await?;
    let read = present(storage.get(&key).await?, "a state that was unlocked")?;
    equal(read.version(), second.version(), "the version after an unlock")
}

async fn guard_waits_for_its_turn(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let first = storage.acquire(&key, storage.new_lock(&key), GuardOptions::new()).await?;
    let hold = async {
        tokio::time::sleep(Duration::from_millis(30)).await;
        storage.write(&key, state(2), first.write_options()).await?;
        Ok(first.release().await?)
    };
    let wait = async {
        let patience = GuardOptions::new().with_wait(storage.kit.runner.timeout);
        let second = other.acquire(&key, other.new_lock(&key), patience).await?;
        other.holds(&key, &state(2), "that the holder before left").await?;
        Check::Ok(second.release().await?)
    };
    try_join(hold, wait).await.map(drop)
}

async fn holder_is_named(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    equal(other.holder(&key).await?, None, "the holder of a free lock")?;
    let lock =
        Lock::new("state-mv").with_who("zoë@host").with_info("a \"b\"\n<c>").with_version("1.10.0");
    let lock = storage.adopt_lock(&key, lock.with_id("no uuid: a&b=c/é"));
    storage.lock(&key, &lock, LockOptions::new()).await?;

    let holder = present(other.holder(&key).await?, "the holder of a held lock")?;
    // A backend may fill in the path, as tofu's do.
    let found = holder.lock().map(|found| found.clone().with_path(""));
    equal(found.as_ref(), Some(&lock), "the holder's lock")?;
    equal(holder.lease_end(), None, "the end of a lock that is no lease")?;
    let refusals = [
        refused(other.take_lock(&key).await, &[Locked], "a second lock")?,
        refused(other.save(&key, state(2)).await, &[Locked], "a write beside a lock")?,
    ];
    for refusal in refusals {
        equal(refusal.holder().and_then(Holder::id), Some(lock.id()), "the error's holder")?;
    }
    storage.write(&key, state(2), under(&lock)).await?;
    storage.unlock(&key, lock.id()).await?;
    equal(other.holder(&key).await?, None, "the holder after an unlock")
}

async fn outlive_their_handle(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    let (lock, passing) = (storage.new_lock(&key), storage.other_handle().await?);
    passing.lock(&key, &lock, LockOptions::new()).await?;
    drop(passing);
    storage.is_locked(&key, "after the holder's handle was dropped").await?;
    storage.lock(&key, &lock, LockOptions::new()).await?;
    storage.write(&key, state(2), under(&lock)).await?;
    equal(storage.unlock(&key, lock.id()).await?, true, "unlocking through another handle")?;
    Ok(storage.take_lock(&key).await.map(drop)?)
}

async fn can_be_broken(storage: Scratch) -> Check {
    let (key, admin) = (storage.new_state().await?, storage.other_handle().await?);
    equal(admin.force_unlock(&key).await?, None, "breaking a free lock")?;
    let lock = storage.take_lock(&key).await?;
    let broken = admin.force_unlock(&key).await?;
    equal(broken.as_ref().and_then(Holder::id), Some(lock.id()), "the lock that was broken")?;
    let result = storage.write(&key, state(2), under(&lock)).await;
    refused(result, &[LockNotHeld], "a write under a broken lock")?;
    admin.write(&key, state(3), WriteOptions::new()).await?;
    storage.holds(&key, &state(3), "after its lock was broken").await
}

/// A backend that cannot look up the holder may only know that it is someone else.
fn not_held(storage: &Scratch) -> &'static [ErrorKind] {
    if storage.has(Capability::LockHolder) { &[LockNotHeld] } else { &[LockNotHeld, Locked] }
}
