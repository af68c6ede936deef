//! The one record that speaks for the whole store. Its payload is empty.
//!
//! A head tells which format and which key its document needs. For a document that has none, only
//! the marker's envelope can tell that the store is a later release's, or is sealed with a key that
//! this process lacks.

use futures_util::{StreamExt, TryStreamExt};

use super::layout;
use super::records::{Records, retry};
use crate::{ErrorKind, Result};

impl Records {
    /// Fails if a later release keeps documents where this one does not look.
    pub(super) async fn check_layout(&self) -> Result<()> {
        let Some(marker) = self.get(layout::MARKER).await? else { return Ok(()) };
        match self.open(layout::MARKER, marker.value()) {
            Err(error) if error.kind() == ErrorKind::NewerFormat => Err(error),
            _ => Ok(()),
        }
    }

    /// Whether the store has a marker. Fails if it does not open.
    pub(super) async fn is_marked(&self) -> Result<bool> {
        match self.get(layout::MARKER).await? {
            Some(marker) => self.open(layout::MARKER, marker.value()).map(|_| true),
            None => Ok(false),
        }
    }

    /// Whether the store has a document that opens. With no marker to say so, this fails if the first
    /// whole one needs other keys.
    pub(super) async fn opens_a_document(&self) -> Result<bool> {
        let mut record_keys = self.keys(layout::HEADS).chain(self.keys(layout::NAMES));
        while let Some(record_key) = record_keys.try_next().await? {
            if self.probe(&record_key).await?.whole().is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Creates the marker. Fails if a rival with other keys was first, or if a marker was lost from a
    /// store that has other keys.
    pub(super) async fn mark(&self) -> Result<()> {
        self.opens_a_document().await?;
        let marker = self.wrap(layout::MARKER, &[])?;
        if !retry(|| self.store.put(layout::MARKER, marker.clone(), None)).await? {
            self.is_marked().await?;
        }
        Ok(())
    }
}
