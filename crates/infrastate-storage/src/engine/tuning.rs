//! Choices that the stored format leaves open.

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::record::{DEFAULT_MAX_VALUE_SIZE, LEAST_MAX_VALUE_SIZE};

/// Room in a record for its envelope and, in the last part of a body, for its label.
const OVERHEAD: usize = 65 << 10;

/// Tests shrink these, to reach pages, parts and deltas with a few small writes.
#[derive(Clone)]
pub(super) struct Tuning {
    /// Entries in a page, for a new head.
    pub(super) page_length: u64,
    /// The most bytes that fit in one of the store's records.
    pub(super) largest_payload: usize,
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
    /// For a store whose values have up to `max_value_size` bytes.
    pub(super) fn new(max_value_size: usize) -> Self {
        let largest_payload =
            max_value_size.clamp(LEAST_MAX_VALUE_SIZE, DEFAULT_MAX_VALUE_SIZE) - OVERHEAD;
        Self {
            page_length: 16,
            largest_payload,
            part_size: largest_payload,
            longest_inline_outputs: 4 << 10,
            checkpoint_interval: 10,
            smallest_delta: 4 << 10,
            clock: Arc::new(Utc::now),
        }
    }

    pub(super) fn now(&self) -> DateTime<Utc> {
        (self.clock)()
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self::new(DEFAULT_MAX_VALUE_SIZE)
    }
}

impl fmt::Debug for Tuning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tuning").finish_non_exhaustive()
    }
}
