//! Copying documents from one storage to another.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use infrastate_model::StateQuery;

use super::selection::{self, Selected};
use super::task::Task;
use super::{Copied, CopyProgress, Results};
use crate::{Capability, Error, ErrorKind, Key, ListOptions, Result, StateStorage};

pub(super) type Observer = dyn Fn(CopyProgress<'_>) -> ControlFlow<()> + Send + Sync;

/// Copies documents from one storage to another, byte for byte.
///
/// Each copy holds the lock on both sides and reads back all that it writes. Where both sides keep
/// history, every revision is copied with its time and operator. The source is never changed.
///
/// Old revisions that are damaged are [left out](Copied::lost_revisions). If a copy fails in the
/// middle of a history, it writes the latest revision so that the destination is current. Failing
/// that, it empties a destination that was empty. If it can do neither, or is killed, the
/// destination stays locked.
///
/// Before it writes a history, a copy asks the destination's [layers](crate::layer) about each
/// revision. If they refuse one, it writes nothing.
///
/// A copy that failed or was killed can be run again. It goes on from the last revision that arrived,
/// and breaks the locks that the same operator's copy of the same keys left behind.
///
/// A side without [`Capability::Locks`], such as a read-only source, is not locked. The copy then
/// fails if that side is known to be locked, or if the source changes meanwhile.
#[derive(Clone)]
pub struct Copier {
    pub(super) source: Arc<dyn StateStorage>,
    pub(super) destination: Arc<dyn StateStorage>,
    pub(super) force: bool,
    pub(super) history: bool,
    pub(super) dry_run: bool,
    pub(super) wait: Duration,
    pub(super) operator: Option<String>,
    pub(super) observer: Option<Arc<Observer>>,
}

impl Copier {
    /// Copies from `source` to `destination`, with history, and replaces nothing.
    pub fn new(
        source: impl StateStorage + 'static,
        destination: impl StateStorage + 'static,
    ) -> Self {
        Self {
            source: Arc::new(source),
            destination: Arc::new(destination),
            force: false,
            history: true,
            dry_run: false,
            wait: Duration::ZERO,
            operator: None,
            observer: None,
        }
    }

    /// Replaces a different or damaged document at the destination. It never overrides a lock.
    #[must_use]
    pub fn with_force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// With `false`, copies only the latest revision.
    #[must_use]
    pub fn with_history(self, history: bool) -> Self {
        Self { history, ..self }
    }

    /// Only tells what would be done or refused. It takes no lock and writes nothing, so both
    /// storages can be read-only.
    #[must_use]
    pub fn with_dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Waits up to `wait` for each busy lock.
    #[must_use]
    pub fn with_lock_wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Names who is copying, in the locks and in a revision that comes from a source with no history.
    #[must_use]
    pub fn with_operator(self, operator: impl Into<String>) -> Self {
        Self { operator: Some(operator.into()), ..self }
    }

    /// Calls `observer` before each document, and before each revision or each series of revisions
    /// that the destination commits at once.
    ///
    /// If it returns `Break`, the copy releases its locks and fails with [`ErrorKind::Other`], and
    /// [`copy_all`](Self::copy_all) ends there.
    #[must_use]
    pub fn with_progress(
        self,
        observer: impl Fn(CopyProgress<'_>) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Copies the document at `from` in the source to `to` in the destination. To take a state's
    /// unit or instance records along, use [`copy_stack`](Self::copy_stack).
    ///
    /// Fails with [`ErrorKind::NotFound`] if there is none, with [`ErrorKind::Conflict`] if the
    /// destination holds something else, with [`ErrorKind::Locked`] if a side is busy, and with
    /// [`ErrorKind::Damaged`] if what was written reads back differently.
    pub async fn copy(&self, from: &Key, to: &Key) -> Result<Copied> {
        let copied = Task::new(self, from, to, (0, 1), &AtomicBool::new(false)).run().await?;
        copied.ok_or_else(|| not_found(from))
    }

    /// [Copies](Self::copy) the state at `from`, and then the documents of every other kind that
    /// belong to it, such as a unit's record or an instance's record, logs and plans.
    ///
    /// If there is nothing at all, the one result is [`ErrorKind::NotFound`]. A record is not copied
    /// to another stack of a project that still has the original.
    pub fn copy_stack(&self, from: &StateQuery, to: &StateQuery) -> Results<'_, Copied> {
        let (from, to, missing) = (from.clone(), to.clone(), not_found(&from.into()));
        let copies = self.copy_each(async move { selection::of_stack(self, &from, &to).await });
        let or_missing = async move {
            let (first, rest) = copies.into_future().await;
            stream::iter([first.unwrap_or(Err(missing))]).chain(rest)
        };
        Box::pin(stream::once(or_missing).flatten())
    }

    /// [Copies](Self::copy) every document that `options` list, one at a time and under the same key.
    /// A failure does not end the stream, but the records of a state that failed are not copied.
    ///
    /// Unless `options` name a kind, documents of every kind are copied, if the destination can hold
    /// them. Removed documents come along if `options` list them and their history can. A key is
    /// [completed](crate::StateStorageExt::complete_key) for a destination that has only one tenant.
    pub fn copy_all(&self, options: ListOptions) -> Results<'_, Copied> {
        self.copy_each(selection::listed(self, options))
    }

    fn copy_each<'a>(
        &'a self,
        selected: impl Future<Output = Vec<Selected>> + Send + 'a,
    ) -> Results<'a, Copied> {
        let copies = async move {
            let selected = selected.await;
            let count = selected.len() as u64;
            let batch = Batch { copier: self, count, is_stopped: false.into(), failed: Vec::new() };
            stream::unfold((batch, (0..).zip(selected)), |(mut batch, mut rest)| async move {
                while !batch.is_stopped.load(Ordering::Relaxed) {
                    let (index, keys) = rest.next()?;
                    if let Some(result) = batch.copy(index, keys).await.transpose() {
                        return Some((result, (batch, rest)));
                    }
                }
                None
            })
        };
        Box::pin(stream::once(copies).flatten())
    }

    pub(super) fn both_have(&self, capability: Capability) -> bool {
        [&self.source, &self.destination].iter().all(|it| it.capabilities().has(capability))
    }

    pub(super) fn copies_history(&self) -> bool {
        self.history && self.both_have(Capability::History)
    }
}

/// A copy of several documents, as far as it has come.
struct Batch<'a> {
    copier: &'a Copier,
    count: u64,
    is_stopped: AtomicBool,
    /// The states that were not copied. Their records would describe something that is not there.
    failed: Vec<StateQuery>,
}

impl Batch<'_> {
    async fn copy(&mut self, index: u64, keys: Selected) -> Result<Option<Copied>> {
        let (from, to) = keys.inspect_err(|error| self.note_failure(error.key()))?;
        if self.failed.iter().any(|query| selection::belongs_to(&from, query)) {
            let message = "not copied, because its state was not";
            return Err(Error::new(ErrorKind::Other, message).with_key(&from));
        }
        let task = Task::new(self.copier, &from, &to, (index, self.count), &self.is_stopped);
        task.run().await.inspect_err(|_| self.note_failure(Some(&from)))
    }

    fn note_failure(&mut self, key: Option<&Key>) {
        self.failed.extend(key.filter(|key| key.is_state()).map(|key| key.query().clone()));
    }
}

fn not_found(key: &Key) -> Error {
    Error::new(ErrorKind::NotFound, "the source has no such document").with_key(key)
}

impl fmt::Debug for Copier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Copier"))
            .field("source", &self.source)
            .field("destination", &self.destination)
            .finish_non_exhaustive()
    }
}
