//! Leases. One that must last is an hour long, and one that must end is waited for, so a slow
//! machine fails nothing.

use std::time::Duration;

use infrastate_model::Lock;
use tokio::time::sleep;

use super::scratch::{Scratch, under};
use crate::ErrorKind::{LockNotHeld, Locked};
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, ensure, present, refused};
use crate::conformance::samples::state;
use crate::{GuardOptions, LockOptions, RenewOptions, Result, StateStorageExt};

pub(super) const CASES: &[Case<Scratch>] = cases! { "leases":
    exclude_until_they_end [Write, Locks, Leases],
    end_is_named [Write, Locks, Leases, LockHolder],
    can_be_taken_over_when_ended [Write, Locks, Leases],
    are_cleared_by_a_write_when_ended [Write, Locks, Leases],
    renewal_extends [Write, Locks, Leases],
    renewal_never_acquires [Write, Locks, Leases],
    guard_learns_of_a_loss [Write, Locks, Leases, DurableLocks],
};

const HOUR: Duration = Duration::from_secs(3600);

fn leased(lease: Duration) -> LockOptions {
    LockOptions::new().with_lease(lease)
}

async fn exclude_until_they_end(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let lock = storage.take_lock_with(&key, leased(HOUR)).await?;
    other.is_locked(&key, "during a lease").await?;
    refused(other.save(&key, state(2)).await, &[Locked], "a write during another's lease")?;
    storage.write(&key, state(2), under(&lock)).await?;
    storage.unlock(&key, lock.id()).await?;
    Ok(other.take_lock(&key).await.map(drop)?)
}

async fn end_is_named(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    let lock = storage.take_lock_with(&key, leased(HOUR)).await?;
    let first = present(storage.holder(&key).await?, "the holder")?.lease_end();
    ensure(first.is_some(), "the holder of a lease has no lease end")?;
    storage.renew(&key, lock.id(), RenewOptions::new(2 * HOUR)).await?;
    let second = present(storage.holder(&key).await?, "the holder")?.lease_end();
    ensure(second > first, "a renewal did not move the lease's end")
}

async fn can_be_taken_over_when_ended(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let old = storage.take_lock_with(&key, leased(storage.kit.lease)).await?;
    let new = once_unlocked(&storage, || other.take_lock(&key)).await?;
    let result = storage.write(&key, state(2), under(&old)).await;
    refused(result, &[LockNotHeld], "a write under a lease that was taken over")?;
    let result = storage.renew(&key, old.id(), RenewOptions::new(HOUR)).await;
    refused(result, &[LockNotHeld], "renewing a lease that was taken over")?;
    other.write(&key, state(3), under(&new)).await?;

    sleep(storage.kit.lease * 3 / 2).await;
    storage.is_locked(&key, "beside a plain lock that took over a lease").await
}

async fn are_cleared_by_a_write_when_ended(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let old = storage.take_lock_with(&key, leased(storage.kit.lease)).await?;
    once_unlocked(&storage, || other.save(&key, state(2))).await?;
    let result = storage.write(&key, state(3), under(&old)).await;
    refused(result, &[LockNotHeld], "a write under a lease that another write has passed")?;
    storage.holds(&key, &state(2), "after a refused write").await
}

/// A lease is held until someone takes it over, so the renewal cannot be too late.
async fn renewal_extends(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let lock = storage.take_lock_with(&key, leased(storage.kit.lease)).await?;
    storage.renew(&key, lock.id(), RenewOptions::new(HOUR)).await?;
    sleep(storage.kit.lease * 3 / 2).await;
    other.is_locked(&key, "after a renewal").await
}

async fn renewal_never_acquires(storage: Scratch) -> Check {
    let key = storage.new_state().await?;
    let unused = storage.adopt_lock(&key, Lock::new("apply"));
    refused(
        storage.renew(&key, unused.id(), RenewOptions::new(HOUR)).await,
        &[LockNotHeld],
        "renewing a free lock",
    )?;
    let lock = storage.take_lock_with(&key, leased(HOUR)).await?;
    let result = storage.renew(&key, unused.id(), RenewOptions::new(HOUR)).await;
    refused(result, &[LockNotHeld], "renewing with another ID")?;
    storage.unlock(&key, lock.id()).await?;
    refused(
        storage.renew(&key, lock.id(), RenewOptions::new(HOUR)).await,
        &[LockNotHeld],
        "renewing a released lock",
    )?;
    Ok(storage.take_lock(&key).await.map(drop)?)
}

async fn guard_learns_of_a_loss(storage: Scratch) -> Check {
    let (key, admin) = (storage.new_state().await?, storage.other_handle().await?);
    let options = GuardOptions::new().with_lease(storage.kit.lease);
    let guard = storage.acquire(&key, storage.new_lock(&key), options).await?;
    admin.unlock(&key, guard.id()).await?;
    refused::<()>(Err(guard.lost().await), &[LockNotHeld], "a guard whose lock was broken")?;
    refused(guard.release().await, &[LockNotHeld], "releasing a broken lock").map(drop)
}

/// Repeats `call` for ten leases and five seconds, which allows for a coarse or skewed clock.
async fn once_unlocked<T, F: Future<Output = Result<T>>>(
    storage: &Scratch,
    call: impl Fn() -> F,
) -> Check<T> {
    let (start, lease) = (tokio::time::Instant::now(), storage.kit.lease);
    loop {
        sleep(lease / 2).await;
        let is_overdue = start.elapsed() > lease * 10 + Duration::from_secs(5);
        match call().await {
            Err(error) if error.kind() == Locked => {
                ensure(!is_overdue, format!("a lease of {lease:?} did not end"))?;
            }
            result => return Ok(result?),
        }
    }
}
