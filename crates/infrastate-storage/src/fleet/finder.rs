//! Searching many states, and their histories, for a value.

use std::future::ready;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use infrastate_model::{Found, Search, StateFormat};

use super::{Results, scan};
use crate::encryption::{Encryption, Unsealed};
use crate::revisions::{self, Kept, Opened, in_clear};
use crate::task::blocking;
use crate::{Error, ErrorKind, Key, ListOptions, Result, Revision, StateStorage};

const HISTORIES_AT_ONCE: usize = 8;

/// Searches every state that `options` list, and yields each with the places that hold the value,
/// which for most is none.
///
/// It is a [`scan`](super::scan). A state that cannot be searched, such as an encrypted one, is an
/// [`InvalidState`](ErrorKind::InvalidState) error and never reads as "not found". A [`Finder`] can
/// also search encrypted states and old revisions.
pub fn find<S: StateStorage + Clone + 'static>(
    storage: &S,
    options: ListOptions,
    search: Search,
) -> Results<'_, (Key, Vec<Found>)> {
    scan::scan(storage, options, move |_, document| find_in(&search, document.into_bytes()))
}

/// [`find`], with keys for encrypted states and the choice to search old revisions.
#[derive(Clone, Debug)]
pub struct Finder {
    search: Search,
    encryption: Encryption,
    history: bool,
}

/// One revision that a [`Finder`] has searched.
#[derive(Clone, Debug)]
pub struct Searched {
    key: Key,
    revision: Revision,
    is_latest: bool,
    places: Vec<Found>,
    has_sealed: bool,
}

impl Finder {
    /// Searches the latest revision of each state.
    pub fn new(search: Search) -> Self {
        Self { search, encryption: Encryption::default(), history: false }
    }

    /// Opens encrypted states with `encryption`.
    #[must_use]
    pub fn with_encryption(self, encryption: Encryption) -> Self {
        Self { encryption, ..self }
    }

    /// Also searches every kept revision, those of removed states included. A backend with no
    /// history has only the latest, which has no [number](Revision::number).
    #[must_use]
    pub fn with_history(self, history: bool) -> Self {
        Self { history, ..self }
    }

    /// Searches the states that `options` list, and yields each revision that it searched, in no
    /// particular order and within the bounds of a [`scan`](super::scan).
    ///
    /// What cannot be searched is an error, which does not end the stream.
    pub fn find<S: StateStorage + Clone + 'static>(
        self,
        storage: &S,
        options: ListOptions,
    ) -> Results<'_, Searched> {
        if self.history && revisions::are_kept(storage) {
            return self.find_in_history(storage, options);
        }
        let finder = Arc::new(self);
        let examine = move |key: Key, document: crate::Document, ()| {
            let (finder, revision) = (finder.clone(), document.revision().clone());
            async move {
                let clear = in_clear(&finder.encryption, document, true).await;
                let clear = clear.map_err(|error| error.with_context(CANNOT_BE_SEARCHED))?;
                finder.search_in(Kept { key, revision, is_latest: true }, clear).await
            }
        };
        scan::visit(storage, options, |_| Some(()), examine)
    }

    async fn search_in(self: Arc<Self>, kept: Kept, clear: Bytes) -> Result<Searched> {
        let Kept { key, revision, is_latest } = kept;
        let Unsealed { bytes, why_not } = match revision.format() {
            Some(StateFormat::Pulumi) => (self.encryption.unseal(clear).await)
                .map_err(|error| error.with_context(CANNOT_BE_SEARCHED).with_key(&key))?,
            _ => Unsealed { bytes: clear, why_not: None },
        };
        let places = blocking(move || find_in(&self.search, bytes)).await;
        let places = places.map_err(|error| error.with_key(&key))?;
        Ok(Searched { key, revision, is_latest, places, has_sealed: why_not.is_some() })
    }

    fn find_in_history<S: StateStorage + Clone + 'static>(
        self,
        storage: &S,
        options: ListOptions,
    ) -> Results<'_, Searched> {
        // Reads wait for the listing's end: it may hold the only connection while it is not polled.
        let keys = storage.list(options.with_removed(true)).map_ok(|listed| listed.key().clone());
        let keys = stream::once(keys.collect::<Vec<_>>()).flat_map(stream::iter);
        let kept = keys.flat_map_unordered(HISTORIES_AT_ONCE, move |key| match key {
            Ok(key) => revisions::newest_first(storage.clone(), key, None),
            Err(error) => stream::iter([Err(error)]).boxed(),
        });
        let kept = kept.try_filter(|kept| ready(!kept.revision.is_removal()));
        let (finder, encryption) = (Arc::new(self.clone()), self.encryption.clone());
        let searched = revisions::read_each(storage.clone(), encryption, kept, move |opened| {
            if opened.kept.revision.format() == Some(StateFormat::Pulumi) {
                return Ok(Read::Checkpoint(opened));
            }
            let Opened { kept: Kept { key, revision, is_latest }, clear, .. } = opened;
            let places = clear.map(|clear| find_in(&self.search, clear)).transpose()?;
            let places = places.unwrap_or_default();
            Ok(Read::Done(Searched { key, revision, is_latest, places, has_sealed: false }))
        });
        let searched = searched.and_then(move |read| {
            let finder = finder.clone();
            async move {
                match read {
                    Read::Done(searched) => Ok(searched),
                    Read::Checkpoint(Opened { kept, clear, .. }) => {
                        finder.search_in(kept, clear.unwrap_or_default()).await
                    }
                }
            }
        });
        // A revision that was pruned meanwhile no longer holds the value.
        let is_pruned = |error: &Error| error.kind() == ErrorKind::Pruned;
        Box::pin(searched.filter(move |result| ready(!result.as_ref().is_err_and(is_pruned))))
    }
}

/// A revision that has been searched, or whose secrets have yet to be opened.
enum Read {
    Done(Searched),
    Checkpoint(Opened),
}

const CANNOT_BE_SEARCHED: &str = "cannot be searched";

fn find_in(search: &Search, clear: Bytes) -> Result<Vec<Found>> {
    let refusal =
        |cause| Error::new(ErrorKind::InvalidState, CANNOT_BE_SEARCHED).with_source(cause);
    search.find_in(clear).map_err(refusal)
}

impl Searched {
    /// The state's key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The revision.
    pub fn revision(&self) -> &Revision {
        &self.revision
    }

    /// Whether the revision is the state as it is now.
    pub fn is_latest(&self) -> bool {
        self.is_latest
    }

    /// The places that hold the value, which for most revisions is none.
    pub fn places(&self) -> &[Found] {
        &self.places
    }

    /// Whether it has secrets of Pulumi's that were not searched, since there is no key for them.
    pub fn has_sealed(&self) -> bool {
        self.has_sealed
    }
}
