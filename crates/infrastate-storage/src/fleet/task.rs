//! The copy of one document.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;

use super::approval::approve_history;
use super::hold::{Hold, release};
use super::plan::{Plan, STAND_IN, is_faithful, was_ever_written};
use super::{Copied, Copier, CopyOutcome, CopyProgress};
use crate::{
    Capability, Document, Error, ErrorKind, Key, LockGuard, Precondition, ReadOptions, Result,
    Revision, StateStorage, WriteOptions,
};

/// One end of a copy.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub(super) name: &'static str,
    pub(super) storage: &'a Arc<dyn StateStorage>,
    pub(super) key: &'a Key,
}

pub(super) struct Task<'a> {
    copier: &'a Copier,
    pub(super) source: Side<'a>,
    pub(super) target: Side<'a>,
    documents: (u64, u64),
    is_stopped: &'a AtomicBool,
}

impl Side<'_> {
    pub(super) fn has(self, capability: Capability) -> bool {
        self.storage.capabilities().has(capability)
    }

    pub(super) async fn read(self, options: ReadOptions) -> Result<Option<Document>> {
        self.storage.read(self.key, options).await.map_err(|cause| self.failure("read", cause))
    }

    async fn check_current(self) -> Result<()> {
        self.storage.check_current(self.key).await.map_err(|cause| self.failure("read", cause))
    }

    /// Both sides often have the same key, so a failure says which one it was.
    pub(super) fn failure(self, verb: &str, cause: Error) -> Error {
        cause.with_context(&format!("cannot {verb} the {}", self.name)).with_key(self.key)
    }
}

impl<'a> Task<'a> {
    pub(super) fn new(
        copier: &'a Copier,
        from: &'a Key,
        to: &'a Key,
        documents: (u64, u64),
        is_stopped: &'a AtomicBool,
    ) -> Self {
        let source = Side { name: "source", storage: &copier.source, key: from };
        let target = Side { name: "destination", storage: &copier.destination, key: to };
        Self { copier, source, target, documents, is_stopped }
    }

    /// Returns `None` if the source has nothing to copy.
    #[tracing::instrument(level = "debug", name = "copy", skip_all, fields(key = %self.source.key))]
    pub(super) async fn run(self) -> Result<Option<Copied>> {
        let Self { copier, source, target, .. } = self;
        self.report((0, 0))?;
        if source.key.kind() != target.key.kind() {
            let message = format!("a copy cannot change its kind to {}", target.key.kind());
            return Err(Error::new(ErrorKind::InvalidInput, message).with_key(source.key));
        }
        (target.storage.capabilities().require_key(target.key))
            .map_err(|cause| target.failure("use", cause))?;

        source.check_current().await?;
        if !copier.force {
            target.check_current().await?;
        }

        let who = copier.operator.as_deref().unwrap_or_default();
        let purpose = format!("a copy of {} to {}", source.key, target.key.query());
        let [from, to] = [source, target].map(|side| Hold::new(side, who, &purpose));
        let to = to.with_guards_replay(copier.copies_history());
        if copier.dry_run {
            let Some(plan) = Plan::new(copier, source, target).await? else { return Ok(None) };
            from.check_free().await?;
            if plan.outcome != CopyOutcome::Unchanged {
                to.check_free().await?;
            }
            return Ok(Some(self.summary(&plan)));
        }
        // A lock would leave a trace of a mistyped name.
        if !was_ever_written(source).await? {
            return Ok(None);
        }
        let guard = match from.take(copier.wait).await {
            // Whoever may only read can still make a backup, which fails if the source changes.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                from.check_free().await.map(|()| None)?
            }
            guard => guard?,
        };
        release(guard, self.with_source_locked(&to).await).await
    }

    async fn with_source_locked(&self, to: &Hold<'_>) -> Result<Option<Copied>> {
        let mut guard = match to.take(Duration::ZERO).await {
            Err(refusal) if refusal.kind() == ErrorKind::Locked => {
                // Two URLs can name one place, and then the lock in the way is this copy's own.
                match Plan::new(self.copier, self.source, self.target).await {
                    Ok(Some(plan)) if plan.outcome == CopyOutcome::Unchanged => {
                        return Ok(Some(self.summary(&plan)));
                    }
                    _ if self.copier.wait.is_zero() => return Err(refusal),
                    _ => to.take(self.copier.wait).await?,
                }
            }
            guard => guard?,
        };
        let result = self.with_both_locked(guard.as_mut()).await;
        release(guard, result).await
    }

    async fn with_both_locked(&self, mut guard: Option<&mut LockGuard>) -> Result<Option<Copied>> {
        let Some(mut plan) = Plan::new(self.copier, self.source, self.target).await? else {
            return Ok(None);
        };
        // Not the guard's own options, whose operator would be put on revisions that have none.
        let mut forced = WriteOptions::new().with_force(true);
        forced.earlier_serial = plan.highest_serial;
        let options = guard.iter().map(|it| it.id()).fold(forced, WriteOptions::with_lock_id);
        let of_step = |step: &Revision| self.attributed(options.clone(), step);
        approve_history(&plan, self.source, self.target, of_step).await?;
        let was_behind = guard.as_ref().is_some_and(|guard| guard.outlasts());
        let mut set_behind = |is_behind| guard.iter_mut().for_each(|it| it.set_outlasts(is_behind));

        let (count, mut done) = (plan.steps.len(), 0);
        set_behind(was_behind || count > 1);
        if let Err(error) = self.replay(&mut plan, &options, &mut done).await {
            if count == 1 || (done == 0 && self.is_untouched(&plan).await) {
                set_behind(was_behind);
                return Err(error);
            }
            // After a conflict, what the destination holds is not ours to replace.
            let settled = match error.kind() {
                ErrorKind::Conflict => None,
                _ => self.settle(&plan, options, done).await,
            };
            set_behind(settled.is_none());
            return Err(settled.iter().fold(error, |error, outcome| error.with_context(outcome)));
        }
        set_behind(false);
        // The source may have had no lock, or a client may have ignored it.
        let now = self.source.read(ReadOptions::new()).await?;
        if now.as_ref().map(Document::version) != plan.latest.as_ref().map(Document::version) {
            let message = "the source changed while it was copied; copy it again";
            return Err(Error::new(ErrorKind::Conflict, message).with_key(self.source.key));
        }
        Ok(Some(self.summary(&plan)))
    }

    async fn is_untouched(&self, plan: &Plan) -> bool {
        self.target.read(ReadOptions::new()).await.is_ok_and(|found| {
            Some(Precondition::unchanged(found.as_ref().map(Document::version)))
                == plan.precondition
        })
    }

    /// After a replay that got only as far as `done`, makes the destination current, or else empty
    /// again. It returns what to tell the caller, or `None` if an old revision may be left in place.
    async fn settle(&self, plan: &Plan, options: WriteOptions, done: usize) -> Option<String> {
        let stand_in = options.clone().with_operator(STAND_IN);
        let options = match &plan.steps[done..] {
            [last] => self.attributed(options, last),
            _ => stand_in.clone(),
        };
        if self.store(plan.latest_bytes(), options).await.is_ok() {
            if done == plan.steps.len() {
                return Some("the destination is current, but its history was not verified".into());
            }
            return Some(format!(
                "the destination is current, but has only {done} of {} revisions of the history \
                 until the copy is run again",
                plan.steps.len()
            ));
        }
        let was_empty = plan.precondition == Some(Precondition::Absent);
        (was_empty && self.store(None, stand_in).await.is_ok())
            .then(|| "the destination stays empty until the copy is run again".to_owned())
    }

    /// Writes or removes, reads back, and returns the precondition for the next step.
    pub(super) async fn store(
        &self,
        bytes: Option<Bytes>,
        options: WriteOptions,
    ) -> Result<Precondition> {
        let Side { storage, key, .. } = self.target;
        match &bytes {
            Some(bytes) => storage.write(key, bytes.clone(), options).await.map(drop),
            None => storage.remove(key, options).await.map(drop),
        }
        .map_err(|cause| self.target.failure("write", cause))?;
        let found = self.target.read(ReadOptions::new()).await?;
        self.check_copy(bytes.as_ref(), found.as_ref())?;
        Ok(Precondition::unchanged(found.as_ref().map(Document::version)))
    }

    pub(super) fn check_copy(
        &self,
        written: Option<&Bytes>,
        found: Option<&Document>,
    ) -> Result<()> {
        let key = self.target.key;
        match (written, found) {
            (None, None) => Ok(()),
            (Some(bytes), Some(copy)) if is_faithful(key, bytes, copy.bytes()) => Ok(()),
            _ => {
                let message = "the destination does not return what was written to it";
                Err(Error::new(ErrorKind::Damaged, message).with_key(key))
            }
        }
    }

    /// A revision of a history keeps its time and operator. Any other is this copy's own write.
    pub(super) fn attributed(&self, options: WriteOptions, step: &Revision) -> WriteOptions {
        let (time, operator) = match step.number() {
            Some(_) => (step.time(), step.operator()),
            None => (None, self.copier.operator.as_deref()),
        };
        let options = time.into_iter().fold(options, WriteOptions::with_time);
        operator.into_iter().fold(options, WriteOptions::with_operator)
    }

    pub(super) fn report(&self, revisions: (u64, u64)) -> Result<()> {
        let progress = CopyProgress { key: self.source.key, documents: self.documents, revisions };
        if self.copier.observer.as_ref().is_some_and(|observer| observer(progress).is_break()) {
            self.is_stopped.store(true, Ordering::Relaxed);
            return Err(Error::new(ErrorKind::Other, "the copy was stopped").with_key(progress.key));
        }
        Ok(())
    }

    fn summary(&self, plan: &Plan) -> Copied {
        Copied {
            from: self.source.key.clone(),
            to: self.target.key.clone(),
            outcome: plan.outcome,
            revisions: plan.steps.len() as u64,
            size: plan.steps.iter().map(Revision::size).sum(),
            lost: plan.lost.clone(),
        }
    }
}
