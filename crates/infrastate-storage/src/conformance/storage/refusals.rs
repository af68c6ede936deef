//! What a backend does not declare it must refuse, and not quietly ignore.

use std::time::Duration;

use futures_util::StreamExt;
use infrastate_model::State;

use super::documents::of_other_kind;
use super::scratch::{Scratch, forced, under};
use crate::ErrorKind::{self, LockNotHeld, ReadOnly, Unsupported};
use crate::conformance::case::{Case, cases};
use crate::conformance::expect::{Check, ensure, refused};
use crate::conformance::samples::state;
use crate::{
    Capability, HistoryOptions, Key, ListOptions, LockOptions, PruneOptions, ReadOptions,
    RenewOptions, StateStorageExt,
};

pub(super) const CASES: &[Case<Scratch>] = cases! { "refusals":
    writing [] without Write,
    listing [] without List,
    locks [] without Locks,
    lock_holder [Write, Locks] without LockHolder,
    leases [Write, Locks] without Leases,
    history [] without History,
    other_kinds [] without OtherKinds,
    tenants [] without Tenants,
};

const CANNOT_CHANGE: &[ErrorKind] = &[Unsupported, ReadOnly];

async fn writing(storage: Scratch) -> Check {
    let key = storage.new_key()?;
    refused(storage.save(&key, state(1)).await, CANNOT_CHANGE, "a write")?;
    refused(storage.apply(&State::new(key.query())).await, CANNOT_CHANGE, "an apply")?;
    storage.holds_nothing(&key, "after refused writes").await?;
    refused(storage.remove(&key, forced()).await, CANNOT_CHANGE, "a removal")?;
    refused(storage.prune(&key, PruneOptions::new(1)).await, CANNOT_CHANGE, "a prune").map(drop)
}

async fn listing(storage: Scratch) -> Check {
    let first = storage.list(ListOptions::new()).next().await.transpose();
    refused(first, &[Unsupported], "a listing").map(drop)
}

async fn locks(storage: Scratch) -> Check {
    let key = state_if_writable(&storage).await?;
    let lock = storage.new_lock(&key);
    refused(storage.lock(&key, &lock, LockOptions::new()).await, CANNOT_CHANGE, "a lock")?;
    refused(storage.unlock(&key, lock.id()).await, CANNOT_CHANGE, "an unlock")?;
    let result = storage.write(&key, state(2), under(&lock)).await;
    refused(result, &[Unsupported, ReadOnly, LockNotHeld], "a write under a lock").map(drop)
}

/// It may refuse, or say that the holder is unknown, but not that there is none.
async fn lock_holder(storage: Scratch) -> Check {
    let (key, other) = (storage.new_state().await?, storage.other_handle().await?);
    let lock = storage.take_lock(&key).await?;
    match other.holder(&key).await {
        Ok(None) => ensure(false, "a held lock was reported as free"),
        Ok(Some(holder)) => {
            ensure(holder.id().is_none_or(|id| id == lock.id()), "the holder is wrong")
        }
        result => refused(result, &[Unsupported], "looking up the holder").map(drop),
    }
}

async fn leases(storage: Scratch) -> Check {
    let (key, lease) = (storage.new_state().await?, Duration::from_secs(60));
    let result = storage.take_lock_with(&key, LockOptions::new().with_lease(lease)).await;
    refused(result, &[Unsupported], "a lock with a lease")?;
    let lock = storage.take_lock(&key).await?;
    refused(
        storage.renew(&key, lock.id(), RenewOptions::new(lease)).await,
        &[Unsupported],
        "a renewal",
    )
    .map(drop)
}

async fn history(storage: Scratch) -> Check {
    if storage.has(Capability::NativeHistory) {
        return super::native_history::is_not_pruned(storage).await;
    }
    let key = state_if_writable(&storage).await?;
    refused(storage.history(&key, HistoryOptions::new()).await, &[Unsupported], "a history")?;
    let result = storage.read(&key, ReadOptions::new().with_revision(1)).await;
    refused(result, &[Unsupported], "reading a revision")?;
    refused(storage.prune(&key, PruneOptions::new(1)).await, CANNOT_CHANGE, "a prune").map(drop)
}

async fn other_kinds(storage: Scratch) -> Check {
    let key = state_if_writable(&storage).await?;
    let other = of_other_kind(&storage, &key)?;
    refuses_key(&storage, &other, "of another kind").await?;
    let options = ListOptions::new().with_kind(other.kind().clone());
    storage.lists(options, &[], "of another kind").await.map(drop)
}

async fn tenants(storage: Scratch) -> Check {
    let (key, name) = (state_if_writable(&storage).await?, storage.new_name());
    let tenant = storage.adopt(key.query().clone().with_tenant(&name)?.into());
    refuses_key(&storage, &tenant, "with a tenant").await?;
    let cluster = storage.adopt(key.query().clone().with_cluster(&name)?.into());
    refuses_key(&storage, &cluster, "with a cluster").await?;
    storage.lists(ListOptions::new().with_tenant(Some(&name)), &[], "of a tenant").await?;
    storage.lists(ListOptions::new().with_cluster(&name), &[], "of a cluster").await.map(drop)
}

async fn refuses_key(storage: &Scratch, key: &Key, what: &str) -> Check {
    refused(storage.get(key).await, &[Unsupported], format!("a read of a key {what}"))?;
    refused(storage.save(key, state(2)).await, CANNOT_CHANGE, format!("a write of a key {what}"))?;
    let result = storage.remove(key, forced()).await;
    refused(result, CANNOT_CHANGE, format!("a removal of a key {what}"))?;
    refused(storage.take_lock(key).await, CANNOT_CHANGE, format!("a lock of a key {what}"))
        .map(drop)
}

async fn state_if_writable(storage: &Scratch) -> Check<Key> {
    if storage.has(Capability::Write) { storage.new_state().await } else { Ok(storage.new_key()?) }
}
