//! Who may remove what.
//!
//! Removing is for admins. But `up` and `destroy` need only a writer, and they remove a project's
//! own records, and the state of a unit that they have destroyed or renamed.

use futures_util::StreamExt;
use infrastate_model::StateFormat;
use infrastate_storage::{
    Capability, Error, HistoryOptions, Key, Kind, ListOptions, Precondition, Revision, WriteOptions,
};

use super::rights;
use crate::Action;
use crate::api::caller::{Caller, Permit};
use crate::wire::refusal::Refusal;

/// The caller must be allowed to write the document.
pub(super) async fn remove(
    caller: &Caller<'_>,
    permit: &Permit,
    options: WriteOptions,
) -> Result<bool, Refusal> {
    let key = &permit.key;
    let is_allowed = rights::is_of_a_project(key) || caller.may(Action::Remove, key).await?;
    // `destroy` takes no lock to remove the state, so the precondition stands in for one.
    if (!is_allowed || caller.api.require_lock)
        && let Some(unchanged) = as_left_by_a_unit(caller, key).await?
        && options.precondition().is_none_or(|own| *own == unchanged)
    {
        let options = options.with_precondition(unchanged);
        let removed = caller
            .change(permit, |storage, key| async move { storage.remove(&key, options).await });
        return Ok(removed.await?);
    }
    if !is_allowed {
        return Err(rights::needs_admin("removing it"));
    }
    caller.remove(permit, options).await
}

/// The precondition that `key` is as it is now, if it is a unit's state that tracks nothing any more.
async fn as_left_by_a_unit(
    caller: &Caller<'_>,
    key: &Key,
) -> Result<Option<Precondition>, Refusal> {
    let can = caller.api.storage.capabilities();
    if !key.is_state() || !can.has(Capability::History) || !can.has(Capability::OtherKinds) {
        return Ok(None);
    }
    let record = Key::new(key.query().clone(), Kind::new(rights::UNIT)?);
    if newest(caller, &record).await?.is_none() {
        return Ok(None);
    }
    let Some(state) = newest(caller, key).await? else { return Ok(Some(Precondition::Absent)) };
    // There is no telling whether an encrypted state is empty. Its history stays in any case.
    let is_left = state.is_empty_state()
        || state.format() == Some(StateFormat::Encrypted)
        || has_twin(caller, key, &state).await?;
    Ok(is_left.then(|| Precondition::unchanged(Some(state.version()))))
}

async fn newest(caller: &Caller<'_>, key: &Key) -> Result<Option<Revision>, Error> {
    let mut history = caller.api.storage.history(key, HistoryOptions::new().with_limit(1)).await?;
    Ok(history.pop().filter(|revision| !revision.is_removal()))
}

/// Whether another state of the tenant has the same bytes, as after a rename.
async fn has_twin(caller: &Caller<'_>, key: &Key, state: &Revision) -> Result<bool, Refusal> {
    let mut others = caller.api.storage.list(ListOptions::new().with_tenant(key.query().tenant()));
    while let Some(entry) = others.next().await {
        if let Ok(other) = entry
            && other.key() != key
            && state.checksum().is_some_and(|own| Some(own) == other.revision().checksum())
            && caller.may(Action::Write, other.key()).await?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
