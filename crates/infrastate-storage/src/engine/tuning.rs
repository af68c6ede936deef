//! Choices that the stored format leaves open.

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};

/// A record holds up to 8 MiB, and the last part of a body needs room for its label.
pub(super) const LARGEST_PART: usize = (8 << 20) - (64 << 10);

/// Tests shrink these, to reach pages, parts and deltas with a few small writes.
#[derive(Clone)]
pub(super) struct Tuning {
    /// Entries in a page, for a new head.
    pub(super) page_length: u64,
    /// The most bytes of a frame in one record.
    pub(super) part_size: usize,
    /// Revisions whose number is a multiple of this are the bases of those that follow.
    pub(super) checkpoint_interval: u64,
    /// A smaller document is stored whole, which saves fetching its bases.
    pub(super) smallest_delta: u64,
    /// Longer outputs get a record of their own.
    pub(super) longest_inline_outputs: usize,
    pub(super) clock: Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>,
}

impl Tuning {
    pub(super) fn now(&self) -> DateTime<Utc> {
        (self.clock)()
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            page_length: 16,
            part_size: LARGEST_PART,
            longest_inline_outputs: 4 << 10,
            checkpoint_interval: 10,
            smallest_delta: 4 << 10,
            clock: Arc::new(Utc::now),
        }
    }
}

impl fmt::Debug for Tuning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tuning").finish_non_exhaustive()
    }
}
