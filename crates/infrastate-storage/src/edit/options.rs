//! How to edit, and having an edit looked over before it is stored.

use std::fmt::{self, Debug};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use crate::{GuardOptions, Result};

/// How to [edit](super).
#[derive(Clone, Debug, Default)]
pub struct EditOptions {
    pub(super) is_dry_run: bool,
    pub(super) allows_clear: bool,
    pub(super) operator: Option<String>,
    pub(super) guard: GuardOptions,
    pub(super) reviews: Vec<Arc<dyn Review>>,
}

impl EditOptions {
    /// A real edit that does not wait for a busy lock.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only reports what would be done. It takes no lock and writes nothing.
    #[must_use]
    pub fn with_dry_run(self, is_dry_run: bool) -> Self {
        Self { is_dry_run, ..self }
    }

    /// Lets objects move from an encrypted or sealed state to one that is stored in clear.
    #[must_use]
    pub fn with_allow_clear(self, allows_clear: bool) -> Self {
        Self { allows_clear, ..self }
    }

    /// Sets who holds the locks, and whom the history records.
    #[must_use]
    pub fn with_operator(self, operator: impl Into<String>) -> Self {
        Self { operator: Some(operator.into()), ..self }
    }

    /// Sets how to take each lock, such as how long to wait for it.
    #[must_use]
    pub fn with_guard_options(self, guard: GuardOptions) -> Self {
        Self { guard, ..self }
    }

    /// Adds a review. Reviews run in the order in which they were added.
    #[must_use]
    pub fn with_review(mut self, review: impl Review + 'static) -> Self {
        self.reviews.push(Arc::new(review));
        self
    }
}

/// Looks over an edit under its locks and before its first write. A dry run is reviewed too, but a
/// migration that has been applied is not.
#[async_trait]
pub trait Review: Debug + Send + Sync {
    /// An error refuses the edit and goes to its caller.
    async fn review(&self, states: &[Proposed]) -> Result<()>;
}

/// A state as it will be once the edit is stored.
#[derive(Clone)]
pub struct Proposed {
    pub(super) name: String,
    pub(super) bytes: Option<Bytes>,
    pub(super) is_changed: bool,
}

impl Proposed {
    /// The [name](super::Site::with_name) of its site.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What will be stored, encrypted if the state is. `None` if there will be no state.
    pub fn bytes(&self) -> Option<&Bytes> {
        self.bytes.as_ref()
    }

    /// Whether the edit writes it.
    pub fn is_changed(&self) -> bool {
        self.is_changed
    }
}

impl Debug for Proposed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Proposed").field("name", &self.name).finish_non_exhaustive()
    }
}
