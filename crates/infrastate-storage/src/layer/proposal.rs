//! A change that a layer is asked about.

use std::fmt;

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::Layer;
use crate::rules::check_precondition;
use crate::{Document, Error, ErrorKind, Key, Precondition, ReadOptions, Result, WriteOptions};

/// What a [`Proposal`] would do.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Store new bytes.
    Write,
    /// Remove the document.
    Remove,
    /// Mend the document, which can make another of its revisions the newest. The content of that
    /// revision cannot be read before the repair.
    Repair,
}

/// A change that has yet to be stored, as [`Layer::check_write`] sees it.
pub struct Proposal<'a> {
    layer: &'a dyn Layer,
    key: &'a Key,
    action: Action,
    new: Option<&'a Bytes>,
    options: &'a WriteOptions,
    old: OnceCell<Option<Document>>,
}

impl<'a> Proposal<'a> {
    pub(super) fn new(
        layer: &'a dyn Layer,
        key: &'a Key,
        action: Action,
        new: Option<&'a Bytes>,
        options: &'a WriteOptions,
    ) -> Self {
        Self { layer, key, action, new, options, old: OnceCell::new() }
    }

    /// The proposal to write `new`, or to remove the document for `None`.
    pub(crate) fn of_change(
        layer: &'a dyn Layer,
        key: &'a Key,
        new: Option<&'a Bytes>,
        options: &'a WriteOptions,
    ) -> Self {
        let action = if new.is_some() { Action::Write } else { Action::Remove };
        Self::new(layer, key, action, new, options)
    }

    /// Shows the hook `old`, which has yet to be stored, in place of the stored document.
    pub(crate) fn with_old(self, old: Option<Document>) -> Self {
        Self { old: OnceCell::new_with(Some(old)), ..self }
    }

    /// The document's key. Documents of every [`Kind`](crate::Kind) are proposed, not only states.
    pub fn key(&self) -> &Key {
        self.key
    }

    /// What would be done.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The caller's options, with the operator and the lock's ID.
    pub fn options(&self) -> &WriteOptions {
        self.options
    }

    /// The bytes of a write, or `None` for any other action. They may turn out to be no whole state.
    pub fn new_bytes(&self) -> Option<&Bytes> {
        self.new
    }

    /// The document that would be replaced, or `None` if there is none.
    ///
    /// The first call reads it through [`Layer::read`], and fails as that does. A hook that passes on
    /// an [`ErrorKind::Damaged`] also refuses the write or the repair that would mend the document.
    pub async fn old_document(&self) -> Result<Option<&Document>> {
        let read = || self.layer.read(self.key, ReadOptions::new());
        Ok(self.old.get_or_try_init(read).await?.as_ref())
    }

    /// The caller's options, which now also require that the document is still what the hook saw.
    pub(super) fn pinned_options(&self) -> Result<WriteOptions> {
        let options = self.options.clone();
        let Some(seen) = self.old.get() else { return Ok(options) };
        if let Some(callers) = options.precondition() {
            check_precondition(self.key, callers, seen.as_ref().map(Document::revision))?;
        }
        Ok(options.with_precondition(Precondition::unchanged(seen.as_ref().map(Document::version))))
    }

    /// Whether `error` says that the document is no longer what the hook saw.
    pub(super) fn is_outdated_by(&self, error: &Error) -> bool {
        let current = error.current().map(|current| current.version());
        error.kind() == ErrorKind::Conflict
            && self.options.precondition().is_none()
            && self.old.get().is_some_and(|seen| seen.as_ref().map(Document::version) != current)
    }
}

impl fmt::Debug for Proposal<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Proposal"))
            .field("key", self.key)
            .field("action", &self.action)
            .finish_non_exhaustive()
    }
}
