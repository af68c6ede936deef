//! Finding damage, repairing it, and erasing old revisions.
//!
//! [`StateStorage::check`] reads everything. [`StateStorage::repair`] and [`StateStorage::prune`] act
//! on one document, and [`repair`] and [`prune`] on a state together with the records that operations
//! and instances keep beside it.
//!
//! ```
//! use futures_util::TryStreamExt;
//! use infrastate_model::{State, StateQuery};
//! use infrastate_storage::record::{PageRequest, RecordStore};
//! use infrastate_storage::upkeep::{self, CheckOptions, RepairOptions};
//! use infrastate_storage::{Engine, MemoryStore, StateStorage};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> infrastate_storage::Result<()> {
//! let (store, query) = (MemoryStore::new(), StateQuery::new("shop", "prod")?);
//! let storage = Engine::new(store.clone());
//! storage.apply(&State::new(&query)).await?;
//! let heads = store.list(&PageRequest::new("h/")).await?;
//! store.delete(&heads.entries()[0].0).await?;
//!
//! let found: Vec<_> = storage.check(CheckOptions::new()).try_collect().await?;
//! assert!(found[0].is_damaged());
//! assert_eq!(found[0].whole_revisions(), [1]);
//!
//! upkeep::repair(&storage, &query, RepairOptions::new()).await?;
//! assert!(storage.get_latest_state(&query).await?.is_some());
//! # Ok(()) }
//! ```

mod options;
pub(crate) mod reading;
mod report;

use std::collections::BTreeSet;

use futures_util::StreamExt;
use infrastate_model::StateQuery;

pub use self::options::{CheckOptions, RepairOptions};
pub use self::report::{Caution, Fault, Health, Pruned, Repair};
use crate::{
    Capability, HistoryOptions, Key, Kind, ListOptions, PruneOptions, Result, StateStorage,
    StateStorageExt,
};

const UNIT: Kind = Kind::from_static("infrastate-unit");
const OPERATION: Kind = Kind::from_static("infrastate-operation");
const INSTANCE: Kind = Kind::from_static("infrastate-instance");

/// Repairs the state at `query`, and the documents of other kinds that belong to that name.
///
/// It returns what it did for each one that exists, the state first. The lock ID in `options` is the
/// state's. Fails as [`StateStorage::repair`] does, and can then be run again.
pub async fn repair<S: StateStorage + ?Sized>(
    storage: &S,
    query: &StateQuery,
    options: RepairOptions,
) -> Result<Vec<Repair>> {
    let state = Key::from(query);
    let mut repairs = vec![storage.repair(&state, options.clone()).await?];
    let scope = CheckOptions::new().with_tenant(query.tenant());
    let scope = scope.with_project(query.project()).with_stack(query.stack());
    let scope = query.cluster().into_iter().fold(scope, CheckOptions::with_cluster);
    let (mut others, mut checks) = (BTreeSet::new(), storage.check(scope));
    while let Some(checked) = checks.next().await {
        // An error with no key is about a document that may be anyone's.
        others.extend(checked.as_ref().map_or_else(|error| error.key(), Health::key).cloned());
    }
    for key in others.iter().filter(|it| **it != state && it.query().cluster() == query.cluster()) {
        repairs.push(storage.repair(key, options.clone().without_lock_id()).await?);
    }
    repairs.retain(|repair| {
        repair.health.is_damaged() || repair.current.is_some() || repair.later_write.is_some()
    });
    Ok(repairs)
}

/// Prunes the state at `query` as `options` say, and erases the old records that may repeat its values.
///
/// Those are all but the newest revision of its instance's record, and of the record of every unit
/// in its project, since a unit's record holds the outputs that it was given. It returns an item for
/// each of these documents that exists, the state first. Fails as [`StateStorage::prune`] does, and
/// can then be run again.
pub async fn prune<S: StateStorage + ?Sized>(
    storage: &S,
    query: &StateQuery,
    options: PruneOptions,
) -> Result<Vec<Pruned>> {
    if !storage.capabilities().has(Capability::History) {
        // The storage's own refusal says why.
        return storage.prune(&Key::from(query), options).await.map(|_| Vec::new());
    }
    let (newest, mut keys) = (HistoryOptions::new().with_limit(1), Vec::new());
    let kinds = if storage.capabilities().has(Capability::OtherKinds) { 3 } else { 1 };
    for kind in [Kind::STATE, UNIT, INSTANCE].into_iter().take(kinds) {
        let key = Key::new(query.clone(), kind);
        if !storage.history(&key, newest.clone()).await?.is_empty() {
            keys.push(key);
        }
    }
    if keys.is_empty() {
        // A first write that was cut off leaves a body and no revision.
        return storage.prune(&Key::from(query), options).await.map(|_| Vec::new());
    }
    if kinds > 1 {
        let units = ListOptions::new().with_kind(UNIT).with_removed(true);
        let units = units.with_tenant(query.tenant()).with_project(query.project());
        let units = storage.list_all(units).await?.into_iter().map(|it| it.key().clone());
        keys.extend(
            units.filter(|it| it.query().cluster() == query.cluster() && it.query() != query),
        );
    }
    let (count, mut pruned) = (keys.len(), Vec::new());
    for (key, nth) in keys.into_iter().zip(1..) {
        let own = if key.is_state() { options.clone() } else { PruneOptions::new(1) };
        let own = own.with_erase_journal(options.erases_journal() && nth == count);
        pruned.push(Pruned { revisions: storage.prune(&key, own).await?, key });
    }
    Ok(pruned)
}
