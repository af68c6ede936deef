//! From what a look found of one document to the events that led there.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::position::{Seen, lock_id_of, version_of};
use super::{Event, EventKind, Position};
use crate::record::PARALLEL_REQUESTS;
use crate::{
    Capability, Error, ErrorKind, HistoryOptions, Holder, Key, Listed, Result, Revision,
    StateStorage, StateStorageExt, Version,
};

#[derive(Default)]
pub(super) struct Found {
    pub(super) newest: Option<Revision>,
    pub(super) holder: Option<Holder>,
}

/// It differs if anything has happened. The time shows a state that has returned to its old bytes.
pub(super) type Stamp = (Option<(Version, Option<DateTime<Utc>>)>, Option<String>);

impl Found {
    pub(super) fn of(listed: &Listed) -> Self {
        // A document that is locked and was never written is listed as a removal with no number.
        let newest = Some(listed.revision()).filter(|it| !it.is_removal() || it.number().is_some());
        Self { newest: newest.cloned(), holder: listed.holder().cloned() }
    }

    pub(super) fn stamp(&self) -> Stamp {
        let newest = self.newest.as_ref().map(|it| (it.version().clone(), it.time()));
        (newest, self.holder.as_ref().map(lock_id_of))
    }
}

/// The position from which nothing that was `found` is news.
pub(super) async fn present(
    storage: &dyn StateStorage,
    found: BTreeMap<Key, Found>,
) -> Result<Position> {
    let mut looks = Vec::new();
    for (key, Found { newest, holder }) in found {
        looks.push(async move {
            let newest = native_history(storage, &key, 1).await?.pop().or(newest);
            Ok::<_, Error>((key, Seen::new(newest.as_ref(), holder.as_ref())))
        });
    }
    let seen = stream::iter(looks).buffer_unordered(PARALLEL_REQUESTS).try_collect().await?;
    Ok(Position(seen))
}

pub(super) async fn since(
    storage: &dyn StateStorage,
    key: &Key,
    seen: Seen,
    found: &Found,
) -> Result<Vec<Event>> {
    // A server leaves out of its listing what the caller may no longer read.
    if found.stamp() == (None, None)
        && (seen.version.is_some() || seen.lock_id.is_some())
        && let Err(error) = storage.holder(key).await
        && error.kind() == ErrorKind::PermissionDenied
    {
        return Err(error);
    }
    let mut events = match found.newest.as_ref().filter(|it| it.number().is_some()) {
        Some(newest) => numbered(storage, key, &seen, newest).await?,
        None => unnumbered(storage, key, &seen, found.newest.as_ref()).await?,
    };
    let lock_id = found.holder.as_ref().map(lock_id_of);
    if lock_id != seen.lock_id {
        // The new lock was taken before the revisions that were written under it.
        let is_under_it = |it: &Event| it.lock_id().is_some() && it.lock_id() == lock_id.as_deref();
        let place = events.iter().position(is_under_it).unwrap_or(events.len());
        let number = events[..place].last().map_or(seen.revision, Event::number);
        let unlocked = seen.lock_id.map(|id| Event::unlocked(key, number, id));
        let locked = found.holder.clone().map(|holder| Event::locked(key, number, holder));
        events.splice(place..place, unlocked.into_iter().chain(locked));
    }
    Ok(events)
}

/// Numbers are consecutive here, so one that is missing was pruned or lost.
async fn numbered(
    storage: &dyn StateStorage,
    key: &Key,
    seen: &Seen,
    newest: &Revision,
) -> Result<Vec<Event>> {
    let (last, end) = (seen.revision.unwrap_or(0), newest.number().unwrap_or(0));
    let is_other = |it: &Revision| it.number() == Some(last) && version_of(it) != seen.version;
    let rewound = || vec![Event::of_revision(key, newest.clone()).with_kind(EventKind::Rewound)];
    if end <= last {
        return Ok(if end < last || is_other(newest) { rewound() } else { Vec::new() });
    }
    let wanted = HistoryOptions::new().with_before(end.saturating_add(1));
    let history = storage.readable_history(key, wanted.with_limit((end - last).saturating_add(1)));
    let history = history.await?.into_revisions();
    if seen.version.is_some() && history.iter().any(is_other) {
        return Ok(rewound());
    }
    // The newest may have been pruned since it was found.
    let older =
        history.into_iter().filter(|it| it.number() > Some(last) && it.number() < Some(end));
    let (mut events, mut next) = (Vec::new(), last + 1);
    for revision in older.chain([newest.clone()]) {
        let number = revision.number().unwrap_or(next);
        events.extend((number > next).then(|| Event::gap(key, next, number - 1)));
        events.push(Event::of_revision(key, revision));
        next = number.saturating_add(1);
    }
    Ok(events)
}

async fn unnumbered(
    storage: &dyn StateStorage,
    key: &Key,
    seen: &Seen,
    newest: Option<&Revision>,
) -> Result<Vec<Event>> {
    let mut limit = 2;
    let history = loop {
        let history = native_history(storage, key, limit).await?;
        if (history.len() as u64) < limit || history[0].number() <= seen.revision {
            break history;
        }
        limit = limit.saturating_mul(8);
    };
    let fresh = history.iter().filter(|it| it.number() > seen.revision);
    let mut events: Vec<_> = fresh.map(|it| Event::of_revision(key, it.clone())).collect();
    // The store's numbers have gaps anyway, so only the loss of the last one seen shows an expiry.
    // A store that has a single version is taken to keep no history.
    if let (Some(last), Some(oldest)) = (seen.revision, history.first().and_then(Revision::number))
        && history.len() > 1
        && oldest > last.saturating_add(1)
    {
        events.insert(0, Event::gap(key, last + 1, oldest - 1));
    }
    let newest = history.last().or(newest);
    if events.is_empty() && newest.and_then(version_of) != seen.version {
        events.push(match newest {
            Some(revision) => Event::of_revision(key, revision.clone()),
            None => Event::new(EventKind::Removed, key, None),
        });
    }
    Ok(events)
}

/// The newest versions that the store keeps by itself. None if it keeps or shows none.
async fn native_history(
    storage: &dyn StateStorage,
    key: &Key,
    limit: u64,
) -> Result<Vec<Revision>> {
    if !storage.capabilities().has(Capability::NativeHistory) {
        return Ok(Vec::new());
    }
    match storage.history(key, HistoryOptions::new().with_limit(limit)).await {
        Err(it) if matches!(it.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied) => {
            Ok(Vec::new())
        }
        history => history,
    }
}
