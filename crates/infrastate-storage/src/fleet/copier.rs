//! Copying documents from one storage to another.

use std::fmt;
use std::future::ready;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::task::Task;
use super::{Copied, CopyProgress, Results};
use crate::{Capability, Error, ErrorKind, Key, ListOptions, Result, StateStorage};

pub(super) type Observer = dyn Fn(CopyProgress<'_>) -> ControlFlow<()> + Send + Sync;

/// Copies documents from one storage to another, byte for byte.
///
/// Each copy holds the lock on both sides and reads back all that it writes. Where both sides keep
/// history, every revision is copied with its time and operator. The source is never changed.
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

    /// Calls `observer` before each document and before each revision.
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

    /// Copies the document at `from` in the source to `to` in the destination.
    ///
    /// Fails with [`ErrorKind::NotFound`] if there is none, with [`ErrorKind::Conflict`] if the
    /// destination holds something else, with [`ErrorKind::Locked`] if a side is busy, and with
    /// [`ErrorKind::Damaged`] if what was written reads back differently. After any other failure the
    /// destination may be at an old revision: do not use it until a copy has succeeded.
    pub async fn copy(&self, from: &Key, to: &Key) -> Result<Copied> {
        let copied = Task::new(self, from, to, (0, 1), &AtomicBool::new(false)).run().await?;
        copied.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "the source has no such document").with_key(from)
        })
    }

    /// [Copies](Self::copy) every document that `options` list, one at a time in the order of their
    /// keys, which they keep. A failure does not end the stream.
    ///
    /// Removed documents come along if `options` list them and their history can.
    pub fn copy_all(&self, options: ListOptions) -> Results<'_, Copied> {
        let removed = options.includes_removed() && self.history && self.both_keep_history();
        let copies = async move {
            let listing = self.source.list(options.with_removed(removed));
            let mut keys: Vec<Result<Key>> =
                listing.map(|entry| Ok(entry?.key().clone())).collect().await;
            keys.sort_by(|a, b| a.as_ref().ok().cmp(&b.as_ref().ok()));
            let (count, is_stopped) = (keys.len() as u64, Arc::new(AtomicBool::new(false)));
            let stop = is_stopped.clone();
            stream::iter((0..count).zip(keys))
                .take_while(move |_| ready(!stop.load(Ordering::Relaxed)))
                .then(move |(index, key)| {
                    let is_stopped = is_stopped.clone();
                    async move {
                        let key = key?;
                        Task::new(self, &key, &key, (index, count), &is_stopped).run().await
                    }
                })
                .filter_map(|result| ready(result.transpose()))
        };
        Box::pin(stream::once(copies).flatten())
    }

    pub(super) fn both_keep_history(&self) -> bool {
        [&self.source, &self.destination]
            .iter()
            .all(|it| it.capabilities().has(Capability::History))
    }
}

impl fmt::Debug for Copier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Copier"))
            .field("source", &self.source)
            .field("destination", &self.destination)
            .finish_non_exhaustive()
    }
}
