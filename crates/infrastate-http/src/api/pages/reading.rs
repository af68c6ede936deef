//! The revisions that a page reads, within the server's budget for readers.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use infrastate_model::StateDocument;
use infrastate_model::tofu::TofuState;
use infrastate_storage::task::compute;
use infrastate_storage::{Document, HistoryOptions, Key, ReadOptions, Result, StateStorageExt};

use super::problem::Problem;
use super::visit::Visit;
use crate::bounds::read_memory::Reservation;

/// How many times its size a state takes in memory while it is examined.
pub(super) const COPIES: u64 = 8;
/// The same, if only its addresses are kept.
const COPIES_FOR_ADDRESSES: u64 = 3;

/// How many nearby revisions are asked for their secrets, and how large they may be together.
const NEARBY: u64 = 16;
const NEARBY_BYTES: u64 = 8 << 20;
const READS_AT_ONCE: usize = 4;

/// What `inspect::blame` holds at a time: so many revisions, and so many bytes at most.
const BLAME_WINDOW: (u64, u64) = (16, 64 << 20);

pub(super) struct Reading {
    /// `None` for a removal. There is at least one.
    shown: Vec<Option<Document>>,
    /// Revisions that are read only for what they hold secret.
    others: Vec<Bytes>,
    _reservation: Reservation,
}

impl Reading {
    /// For a page that shows no values.
    pub(super) async fn alone(
        visit: &Visit<'_>,
        key: &Key,
        revision: Option<u64>,
    ) -> Result<Self, Problem> {
        let size = visit.caller.size_of(key, revision).await?;
        let memory = |size| size * COPIES_FOR_ADDRESSES;
        Self::read(visit, key, &[revision], Vec::new(), size, memory).await
    }

    /// The revisions `shown`, where `None` is the latest, and the others that may know their secrets.
    pub(super) async fn with_others(
        visit: &Visit<'_>,
        key: &Key,
        shown: &[Option<u64>],
    ) -> Result<Self, Problem> {
        Self::with_room(visit, key, shown, |_| 0).await
    }

    /// The same, with room for the revisions that a blame goes through.
    pub(super) async fn for_blame(visit: &Visit<'_>, key: &Key, at: u64) -> Result<Self, Problem> {
        let room = |size: u64| (size * BLAME_WINDOW.0).min(BLAME_WINDOW.1);
        Self::with_room(visit, key, &[Some(at)], room).await
    }

    async fn with_room(
        visit: &Visit<'_>,
        key: &Key,
        shown: &[Option<u64>],
        room: fn(u64) -> u64,
    ) -> Result<Self, Problem> {
        let mut size = 0;
        for revision in shown {
            size += visit.caller.size_of(key, *revision).await?;
        }
        let (others, sizes): (_, Vec<u64>) = others(visit, key, shown).await?.into_iter().unzip();
        let of_others = sizes.iter().sum::<u64>();
        let memory = |size| (size + of_others) * COPIES + room(size);
        Self::read(visit, key, shown, others, size, memory).await
    }

    /// `memory` is what the page takes, given the size of the `wanted` revisions.
    async fn read(
        visit: &Visit<'_>,
        key: &Key,
        wanted: &[Option<u64>],
        others: Vec<u64>,
        expected_size: u64,
        memory: impl Fn(u64) -> u64,
    ) -> Result<Self, Problem> {
        let reservation = visit.caller.reserve(key.query().tenant(), memory(expected_size)).await?;
        let read = |revision: Option<u64>| {
            let options = revision.into_iter().fold(ReadOptions::new(), ReadOptions::with_revision);
            visit.api.storage.read(key, options)
        };
        let mut shown: Vec<Option<Document>> = Vec::new();
        for revision in wanted {
            shown.push(read(*revision).await?);
        }
        reservation.resize(memory(shown.iter().flatten().map(|it| it.bytes().len() as u64).sum()));
        if wanted == [None] && shown[0].is_none() && newest(visit, key, None).await?.is_none() {
            return Err(Problem::no_state());
        }
        let mut reads =
            stream::iter(others).map(|number| read(Some(number))).buffered(READS_AT_ONCE);
        let mut others = Vec::new();
        while let Some(other) = reads.next().await {
            others.extend(unless_lost(other)?.map(Document::into_bytes));
        }
        Ok(Self { shown, others, _reservation: reservation })
    }

    /// The first of the shown revisions.
    pub(super) fn document(&self) -> Result<&Document, Problem> {
        self.shown.first().and_then(Option::as_ref).ok_or_else(Problem::removed)
    }

    pub(super) fn parse(&self) -> Result<StateDocument, Problem> {
        Ok(StateDocument::from_bytes(self.document()?.bytes().clone())?)
    }

    /// The shown revision at `index`, or an empty state if there is none or it is a removal.
    pub(super) fn parse_or_empty(&self, index: usize) -> Result<StateDocument, Problem> {
        match self.shown.get(index) {
            Some(Some(document)) => Ok(StateDocument::from_bytes(document.bytes().clone())?),
            _ => Ok(TofuState::new().into()),
        }
    }

    pub(super) fn parse_others(&self) -> Vec<StateDocument> {
        self.others
            .iter()
            .filter_map(|bytes| StateDocument::from_bytes(bytes.clone()).ok())
            .collect()
    }

    /// Runs `work` off the async threads. The reservation lasts as long, even if the visitor leaves.
    pub(super) async fn examine<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let all = self.shown.iter().flatten().map(Document::bytes).chain(&self.others);
        let size = all.map(|bytes| bytes.len() as u64).sum();
        compute(size, move || Ok(work(&self))).await?
    }
}

/// The number of the newest revision, or of the newest one `before` a number.
pub(super) async fn newest(
    visit: &Visit<'_>,
    key: &Key,
    before: Option<u64>,
) -> Result<Option<u64>> {
    if !visit.has_history() {
        return Ok(None);
    }
    let revisions = visit.api.storage.history(key, window(before, 1)).await?;
    Ok(revisions.last().and_then(|revision| revision.number()))
}

pub(super) fn window(before: Option<u64>, limit: u64) -> HistoryOptions {
    before.into_iter().fold(HistoryOptions::new().with_limit(limit), HistoryOptions::with_before)
}

/// The number and the size of the newest revision that holds a state, and of those nearest to `shown`.
async fn others(visit: &Visit<'_>, key: &Key, shown: &[Option<u64>]) -> Result<Vec<(u64, u64)>> {
    if !visit.has_history() {
        return Ok(Vec::new());
    }
    let ends = shown.iter().flatten().map(|number| Some(number.saturating_add(NEARBY + 1)));
    let mut sizes = BTreeMap::new();
    for before in ends.chain([None]).collect::<Vec<_>>() {
        let history = visit.api.storage.readable_history(key, window(before, 2 * NEARBY + 1)).await;
        let revisions = unless_lost(history.map(|history| history.into_revisions()))?;
        let states = revisions.iter().filter(|revision| !revision.is_removal());
        sizes.extend(states.filter_map(|revision| Some((revision.number()?, revision.size()))));
    }
    let Some(latest) = sizes.pop_last() else { return Ok(Vec::new()) };
    let shown: Vec<u64> = shown.iter().map(|number| number.unwrap_or(latest.0)).collect();

    let mut nearby: Vec<_> = sizes.into_iter().filter(|(it, _)| !shown.contains(it)).collect();
    nearby.sort_by_key(|(number, _)| shown.iter().map(|it| it.abs_diff(*number)).min());
    let mut total = 0;
    let nearby = nearby.into_iter().take(NEARBY as usize).take_while(|(_, size)| {
        total += size;
        total <= NEARBY_BYTES
    });
    Ok(nearby.chain(Some(latest).filter(|(number, _)| !shown.contains(number))).collect())
}

/// What is pruned or damaged has no secrets to tell. A passing failure must not uncover any.
fn unless_lost<T: Default>(result: Result<T>) -> Result<T> {
    use infrastate_storage::ErrorKind::*;
    match result.as_ref().map_err(infrastate_storage::Error::kind) {
        Err(Unavailable | Other) | Ok(_) => result,
        Err(_) => Ok(T::default()),
    }
}
