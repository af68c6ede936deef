//! What a store must tell an [`InPlace`](super::InPlace).

use std::fmt::{self, Debug};
use std::pin::Pin;

use async_trait::async_trait;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures_core::Stream;
use infrastate_model::Lock;

use crate::{Capabilities, Capability, Error, Holder, Key, ListOptions, Result};

/// What [`Layout::discover`] finds. An error stands for one entry, and more may follow it.
pub type Candidates<'a> = Pin<Box<dyn Stream<Item = Result<Candidate>> + Send + 'a>>;

/// The native objects and the native lock of one kind of store.
///
/// Each method makes one attempt and applies no rule. Keys have passed
/// [`check_names`](Self::check_names), and calls that change one key never overlap.
#[async_trait]
pub trait Layout: Debug + Send + Sync + 'static {
    /// What keeps a lock alive, such as a descriptor or a connection. `()` for a durable lock.
    type Grip: Send + 'static;

    /// What it can do. Never history, leases, other kinds or tenants.
    fn capabilities(&self) -> Capabilities;

    /// Why `capability` is missing, if the configuration is the cause.
    fn why_not(&self, _capability: Capability) -> Option<&str> {
        None
    }

    /// Fails with [`InvalidInput`](crate::ErrorKind::InvalidInput) if there is no place for `key`
    /// that is its alone.
    fn check_names(&self, key: &Key) -> Result<()>;

    /// The state, or `None` where the clients see none. It creates and changes nothing.
    ///
    /// `claim` is given before a change under a lock, and not for a plain read.
    async fn load(&self, key: &Key, claim: Option<Claim<'_, Self::Grip>>)
    -> Result<Option<Stored>>;

    /// Puts `bytes` in the place of `old`, or removes `old` for `None`.
    ///
    /// Returns false, having changed nothing, if the store can tell that `old` is out of date. A
    /// failure after the request was sent is [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown).
    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        claim: Option<Claim<'_, Self::Grip>>,
    ) -> Result<bool>;

    /// Takes the native lock. Fails with [`Error::locked`] if it is held, even under this ID.
    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<Self::Grip>;

    /// Releases the lock `lock_id`, and returns whether it was still held. Fails with
    /// [`Error::locked`] if another is held.
    ///
    /// Only a durable lock comes without a `grip`.
    async fn release(&self, key: &Key, lock_id: &str, grip: Option<Self::Grip>) -> Result<bool>;

    /// Who holds the native lock. It creates and changes nothing. A store that cannot be asked
    /// fails with [`Unsupported`](crate::ErrorKind::Unsupported).
    async fn holder(&self, key: &Key) -> Result<Option<Holder>>;

    /// Whether `claim` is true. A store that cannot be asked says yes, and checks it on writing.
    async fn confirm(&self, key: &Key, claim: Claim<'_, Self::Grip>) -> Result<bool> {
        Ok(self.holder(key).await?.is_some_and(|holder| holder.id() == Some(claim.lock_id)))
    }

    /// The places that may hold a state. `options` is a hint, since the result is filtered.
    fn discover(&self, options: &ListOptions) -> Candidates<'_>;
}

/// A caller's claim to hold a lock.
#[derive(Debug)]
#[non_exhaustive]
pub struct Claim<'a, G> {
    /// The lock's ID.
    pub lock_id: &'a str,
    /// `None` only for a durable lock.
    pub grip: Option<&'a mut G>,
}

/// What is at a state's place.
#[derive(Clone)]
#[non_exhaustive]
pub struct Stored {
    /// The state, decompressed and whole.
    pub bytes: Bytes,
    /// The store's token for a conditional write, such as an ETag.
    pub tag: Option<String>,
    /// When it was written.
    pub time: Option<DateTime<Utc>>,
    /// Why it cannot be used. Reads fail with this, and only a forced write replaces it.
    pub damage: Option<Error>,
    /// What to do if the bytes turn out to be no whole state.
    pub advice: Option<String>,
}

impl Stored {
    /// `bytes`, of which nothing else is known.
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, tag: None, time: None, damage: None, advice: None }
    }
}

impl Debug for Stored {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Stored").field("size", &self.bytes.len()).finish_non_exhaustive()
    }
}

/// A place that may hold a state.
#[derive(Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// Its key.
    pub key: Key,
    /// About how many bytes loading it takes.
    pub size: u64,
    /// Whether other documents may be here too. If so, those are passed over without an error.
    pub is_guess: bool,
    /// Its content, if discovery has that already.
    pub stored: Option<Stored>,
    /// Its lock's holder or the lack of one, if discovery knows that already.
    pub holder: Option<Option<Holder>>,
}

impl Candidate {
    /// The state at `key`, of about `size` bytes.
    pub fn new(key: Key, size: u64) -> Self {
        Self { key, size, is_guess: false, stored: None, holder: None }
    }
}
