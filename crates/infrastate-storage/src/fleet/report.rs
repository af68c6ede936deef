//! What a copy tells its caller.

use crate::Key;

/// What a copy did with one document, or in a dry run would do.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Copied {
    pub(super) from: Key,
    pub(super) to: Key,
    pub(super) outcome: CopyOutcome,
    pub(super) revisions: u64,
    pub(super) size: u64,
    pub(super) lost: Vec<u64>,
}

/// What the destination held before a copy.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum CopyOutcome {
    /// Nothing.
    Created,
    /// An earlier copy, which was interrupted or has fallen behind.
    Continued,
    /// Something else, and the copy was forced.
    Replaced,
    /// The same bytes, so nothing was written.
    Unchanged,
}

impl Copied {
    /// The key in the source.
    pub fn source_key(&self) -> &Key {
        &self.from
    }

    /// The key in the destination.
    pub fn destination_key(&self) -> &Key {
        &self.to
    }

    /// What the destination held before.
    pub fn outcome(&self) -> CopyOutcome {
        self.outcome
    }

    /// How many revisions were written, removals included.
    pub fn revisions(&self) -> u64 {
        self.revisions
    }

    /// The bytes in those revisions together.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The numbers of the source's old revisions that are damaged and were left out, in rising order.
    /// A dry run reads no old bytes, so it may name fewer.
    pub fn lost_revisions(&self) -> &[u64] {
        &self.lost
    }
}

/// How far a copy has come.
#[derive(Clone, Copy, Debug)]
pub struct CopyProgress<'a> {
    pub(super) key: &'a Key,
    pub(super) documents: (u64, u64),
    pub(super) revisions: (u64, u64),
}

impl CopyProgress<'_> {
    /// The document being copied, by its key in the source.
    pub fn key(&self) -> &Key {
        self.key
    }

    /// How many documents came before this one.
    pub fn documents_done(&self) -> u64 {
        self.documents.0
    }

    /// How many documents there are in all.
    pub fn documents_total(&self) -> u64 {
        self.documents.1
    }

    /// How many of this document's revisions are written.
    pub fn revisions_done(&self) -> u64 {
        self.revisions.0
    }

    /// How many of this document's revisions there are to write, or 0 until that is known.
    pub fn revisions_total(&self) -> u64 {
        self.revisions.1
    }
}
