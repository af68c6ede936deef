//! Deciding what a copy has to write. It reads both sides and changes nothing.

use bytes::Bytes;

use super::task::Side;
use super::{Copier, CopyOutcome};
use crate::rules::conflict;
use crate::{
    Capability, Document, Error, ErrorKind, HistoryOptions, Key, Precondition, ReadOptions, Result,
    Revision, StateStorageExt,
};

/// The operator of the write that makes a destination current when the copy of its history fails.
/// The next copy looks past that write, and goes on from the revision before it.
pub(super) const STAND_IN: &str = "infrastate-copy";

pub(super) struct Plan {
    pub(super) outcome: CopyOutcome,
    /// The source's revisions to write, oldest first.
    pub(super) steps: Vec<Revision>,
    /// The source as it was planned for. `None` if it ends in a removal.
    pub(super) latest: Option<Document>,
    /// What the first step replaces. `None` if that is too damaged to have a version.
    pub(super) precondition: Option<Precondition>,
    /// The numbers of the source's revisions that damage keeps from being copied.
    pub(super) lost: Vec<u64>,
    /// The highest serial that the source has had, which a restore in the destination must pass.
    pub(super) highest_serial: Option<u64>,
}

impl Plan {
    /// Returns `None` if the source has nothing to copy.
    pub(super) async fn new(
        copier: &Copier,
        source: Side<'_>,
        target: Side<'_>,
    ) -> Result<Option<Self>> {
        let latest = source.read(ReadOptions::new()).await?;
        let format = latest.as_ref().and_then(|latest| latest.revision().format());
        crate::rules::refuse_pulumi(format).map_err(|error| error.with_key(source.key))?;
        let (found, is_damaged) = match target.read(ReadOptions::new()).await {
            Err(error) if error.kind() == ErrorKind::Damaged && copier.force => (None, true),
            found => (found?, false),
        };
        let (mut ours, mut theirs, mut lost) = (Vec::new(), Vec::new(), Vec::new());
        let mut highest_serial = None;
        if copier.both_have(Capability::History) {
            let history =
                source.storage.readable_history(source.key, HistoryOptions::new()).await?;
            lost.extend(history.lost().iter().filter(|_| copier.history));
            highest_serial = history.revisions().iter().filter_map(Revision::highest_serial).max();
            ours = changes(history.into_revisions());
            let history =
                target.storage.readable_history(target.key, HistoryOptions::new()).await?;
            theirs = history.into_revisions();
            theirs.retain(|revision| revision.operator() != Some(STAND_IN));
            theirs = changes(theirs);
        }
        if latest.is_none() && (ours.is_empty() || !copier.history) {
            return Ok(None);
        }

        let is_same = match (&latest, &found) {
            (Some(latest), Some(found)) => is_faithful(source.key, latest.bytes(), found.bytes()),
            (None, None) => !theirs.is_empty() && !is_damaged,
            _ => false,
        };
        let behind = copied_before(&ours, &theirs).filter(|done| *done < ours.len() && !is_damaged);
        let (outcome, done) = match (behind, &found) {
            // A source is often removed because the destination has taken its place.
            (_, Some(found)) if latest.is_none() && !copier.force => {
                return Err(differs(target.key, None, found.revision()));
            }
            // Equal bytes may only mean that the history returns to them later.
            (Some(done), _) if !is_same || (copier.history && done + 1 < ours.len()) => {
                (CopyOutcome::Continued, done)
            }
            _ if is_same => (CopyOutcome::Unchanged, 0),
            (_, None) if !is_damaged => (CopyOutcome::Created, 0),
            (_, Some(found)) if !copier.force => {
                return Err(differs(target.key, latest.as_ref(), found.revision()));
            }
            _ => (CopyOutcome::Replaced, 0),
        };
        let steps = match outcome {
            CopyOutcome::Unchanged => Vec::new(),
            _ if copier.history && !ours.is_empty() => ours[done..].to_vec(),
            _ => latest.iter().map(|latest| latest.revision().clone()).collect(),
        };
        for step in &steps {
            let limits = target.storage.limits();
            limits.check_document_size(step.size()).map_err(|error| error.with_key(target.key))?;
        }
        let version = found.as_ref().map(Document::version);
        let precondition = (!is_damaged).then(|| Precondition::unchanged(version));
        Ok(Some(Self { outcome, steps, latest, precondition, lost, highest_serial }))
    }

    /// The bytes of the source as it was planned for, or `None` if it ends in a removal.
    pub(super) fn latest_bytes(&self) -> Option<Bytes> {
        self.latest.as_ref().map(|latest| latest.bytes().clone())
    }

    /// The bytes of `step`, or `None` for a removal.
    pub(super) async fn bytes(&self, source: Side<'_>, step: &Revision) -> Result<Option<Bytes>> {
        let document = match (&self.latest, step.number()) {
            _ if step.is_removal() => None,
            (Some(latest), _) if is_same_content(latest.revision(), step) => Some(latest.clone()),
            (_, number) => {
                let options =
                    number.into_iter().fold(ReadOptions::new(), ReadOptions::with_revision);
                let lost = Error::new(ErrorKind::Damaged, "a revision in the source has no bytes");
                Some(source.read(options).await?.ok_or_else(|| lost.with_key(source.key))?)
            }
        };
        Ok(document.map(Document::into_bytes))
    }
}

pub(super) async fn was_ever_written(source: Side<'_>) -> Result<bool> {
    if !source.has(Capability::History) {
        return Ok(source.read(ReadOptions::new()).await?.is_some());
    }
    Ok(!source.storage.history(source.key, HistoryOptions::new().with_limit(1)).await?.is_empty())
}

/// Whether `copy` is `original`, or the plain UTF-8 that every storage turns such a state into.
pub(super) fn is_faithful(key: &Key, original: &Bytes, copy: &Bytes) -> bool {
    let as_stored = || infrastate_model::to_utf8(original.clone());
    original == copy || (key.is_state() && as_stored().is_ok_and(|stored| stored == copy))
}

/// The history without what no write can repeat: a first removal, or the same bytes twice in a row.
fn changes(mut history: Vec<Revision>) -> Vec<Revision> {
    history.dedup_by(|a, b| is_same_content(a, b));
    history.drain(..history.iter().take_while(|revision| revision.is_removal()).count());
    history
}

fn is_same_content(a: &Revision, b: &Revision) -> bool {
    a.version() == b.version() || (a.checksum().is_some() && a.checksum() == b.checksum())
}

/// How many of `ours` were copied already, if `theirs` ends in a copy of one of them.
///
/// A copy keeps the time of each revision, which tells it from the same bytes written anew.
fn copied_before(ours: &[Revision], theirs: &[Revision]) -> Option<usize> {
    let is_copy = |(a, b): &(&Revision, &Revision)| {
        a.time().is_some()
            && (a.time(), a.is_removal(), a.checksum()) == (b.time(), b.is_removal(), b.checksum())
    };
    let overlap = |done: &usize| {
        ours[..*done].iter().rev().zip(theirs.iter().rev()).take_while(is_copy).count()
    };
    // Of equal overlaps this takes the earliest, so that no revision is passed over.
    (1..=ours.len()).rev().max_by_key(overlap).filter(|done| overlap(done) > 0)
}

fn differs(key: &Key, latest: Option<&Document>, found: &Revision) -> Error {
    let describe = |revision: &Revision| match (revision.serial(), revision.lineage()) {
        (Some(serial), Some(lineage)) => format!("serial {serial} of lineage {lineage:?}"),
        (Some(serial), None) => format!("serial {serial}"),
        (None, _) => format!("{} bytes", revision.size()),
    };
    let theirs = describe(found);
    let message = match latest.map(|latest| describe(latest.revision())) {
        Some(ours) => format!(
            "the destination holds something else ({theirs}, where the source has {ours}); force \
             the copy to replace it"
        ),
        None => format!(
            "the source has been removed, and the destination holds {theirs}; force the copy to \
             remove it there too"
        ),
    };
    conflict(key, message, Some(found))
}
