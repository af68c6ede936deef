//! Writing the steps of a copy, a window at a time.
//!
//! The revisions of a window are read together, written in order, and read back together.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::plan::Plan;
use super::task::Task;
use crate::record::PARALLEL_REQUESTS;
use crate::{
    Capability, Error, ErrorKind, Precondition, ReadOptions, Result, Revision, WriteOptions,
};

const MOST_REVISIONS: usize = 128;

/// A window holds this many bytes, or one revision that is larger.
const MOST_BYTES: u64 = 16 << 20;

/// The bytes of a step, or `None` for a removal, and how to write them.
type Change = (Option<Bytes>, WriteOptions);

impl Task<'_> {
    /// Writes the steps of `plan`, and counts them in `done`. Those that are lost leave the plan.
    pub(super) async fn replay(
        &self,
        plan: &mut Plan,
        options: &WriteOptions,
        done: &mut usize,
    ) -> Result<()> {
        let (mut precondition, count) = (plan.precondition.clone(), plan.steps.len());
        while *done < plan.steps.len() {
            let mut window = self.read_window(plan, options, *done).await?;
            let (mut rest, mut written) = (&mut window[..], Vec::new());
            while let Some((_, first)) = rest.first_mut() {
                self.report(((count - plan.steps.len() + *done) as u64, count as u64))?;
                *first =
                    precondition.into_iter().fold(first.clone(), WriteOptions::with_precondition);
                let stored;
                (stored, precondition) = self.write_first(rest, &mut written).await?;
                (rest, *done) = (&mut rest[stored..], *done + stored);
            }
            let checks: Vec<_> = written.iter().map(|it| self.read_back(&it.0, &it.1)).collect();
            stream::iter(checks).buffer_unordered(PARALLEL_REQUESTS).try_collect::<()>().await?;
        }
        Ok(())
    }

    /// The next steps from `start` on, without the old ones that are damaged.
    async fn read_window(
        &self,
        plan: &mut Plan,
        options: &WriteOptions,
        start: usize,
    ) -> Result<Vec<Change>> {
        let (mut size, mut reads) = (0, Vec::new());
        for step in plan.steps[start..].iter().take(MOST_REVISIONS) {
            size = step.size().saturating_add(size);
            if size > MOST_BYTES && !reads.is_empty() {
                break;
            }
            reads.push(plan.bytes(self.source, step));
        }
        let read: Vec<_> = stream::iter(reads).buffered(PARALLEL_REQUESTS).collect().await;
        let mut window = Vec::new();
        for bytes in read {
            let place = start + window.len();
            let is_old = place + 1 < plan.steps.len();
            match bytes {
                Err(error) if is_old && error.kind() == ErrorKind::Damaged => {
                    tracing::debug!(%error, "leaving out a damaged revision");
                    plan.lost.extend(plan.steps.remove(place).number());
                    plan.lost.sort_unstable();
                }
                bytes => {
                    let mut options = self.attributed(options.clone(), &plan.steps[place]);
                    if is_old {
                        options.earlier_serial = plan.steps[place].highest_serial();
                    }
                    window.push((bytes?, options));
                }
            }
        }
        Ok(window)
    }

    /// Stores the first of `changes`, and those that the destination takes with it. Returns how many
    /// they are and the precondition for the next, and adds to `written` what has to be read back.
    async fn write_first(
        &self,
        changes: &[Change],
        written: &mut Vec<(Revision, Bytes)>,
    ) -> Result<(usize, Option<Precondition>)> {
        let writes =
            changes.iter().map_while(|(bytes, options)| Some((bytes.clone()?, options.clone())));
        let (writes, target) = (Vec::from_iter(writes), self.target);
        // Without a history, a revision can be read back only while it is the newest.
        if writes.is_empty() || !target.has(Capability::History) {
            let (bytes, options) = changes[0].clone();
            return Ok((1, Some(self.store(bytes, options).await?)));
        }
        let revisions = target.storage.write_series(target.key, &writes).await;
        let revisions = revisions.map_err(|cause| target.failure("write", cause))?;
        let Some(last) = revisions.last().filter(|_| revisions.len() <= writes.len()) else {
            let message = "the destination does not say what was written to it";
            return Err(Error::new(ErrorKind::Other, message).with_key(target.key));
        };
        let next = (revisions.len(), Some(Precondition::Version(last.version().clone())));
        written.extend(revisions.into_iter().zip(writes.into_iter().map(|(bytes, _)| bytes)));
        Ok(next)
    }

    async fn read_back(&self, revision: &Revision, bytes: &Bytes) -> Result<()> {
        let options =
            revision.number().into_iter().fold(ReadOptions::new(), ReadOptions::with_revision);
        match self.target.read(options).await {
            // A prune needs no lock.
            Err(error) if error.kind() == ErrorKind::Pruned => Ok(()),
            found => self.check_copy(Some(bytes), found?.as_ref()),
        }
    }
}
