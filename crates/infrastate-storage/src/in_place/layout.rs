//! What a store must tell an [`InPlace`](super::InPlace).

use std::fmt::{self, Debug};
use std::pin::Pin;

use async_trait::async_trait;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures_core::Stream;
use infrastate_model::Lock;

use super::KeptVersion;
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
    type LockHandle: Send + 'static;

    /// What it can do. Never [`History`](Capability::History), leases, other kinds or tenants.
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
    async fn load(
        &self,
        key: &Key,
        claim: Option<Claim<'_, Self::LockHandle>>,
    ) -> Result<Option<Stored>>;

    /// Puts `bytes` in the place of `old`, or removes `old` for `None`.
    ///
    /// Returns false, having changed nothing, if the store can tell that `old` is out of date. A
    /// failure after the request was sent is [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown).
    ///
    /// With [`Fencing`](Capability::Fencing), a `claim` whose lock is no longer held changes nothing.
    /// The call then returns false or fails with [`LockNotHeld`](crate::ErrorKind::LockNotHeld).
    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        claim: Option<Claim<'_, Self::LockHandle>>,
    ) -> Result<bool>;

    /// Takes the native lock. Fails with [`Error::locked`] if it is held, even under this ID.
    ///
    /// If the store chooses an ID of its own, the layout still keeps `lock`'s, reports both through
    /// [`Holder::with_store_id`], and takes either wherever it is given a lock's ID.
    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<Self::LockHandle>;

    /// Releases the lock `lock_id`, and returns whether it was still held. Fails with
    /// [`Error::locked`] if another is held.
    ///
    /// Only a durable lock comes without a `handle`.
    async fn release(
        &self,
        key: &Key,
        lock_id: &str,
        handle: Option<Self::LockHandle>,
    ) -> Result<bool>;

    /// Who holds the native lock. It creates and changes nothing. A store that cannot be asked
    /// fails with [`Unsupported`](crate::ErrorKind::Unsupported).
    async fn holder(&self, key: &Key) -> Result<Option<Holder>>;

    /// Whether `claim` is true. A store that cannot be asked says yes, and checks it on writing.
    async fn confirm(&self, key: &Key, claim: Claim<'_, Self::LockHandle>) -> Result<bool> {
        Ok(self.holder(key).await?.is_some_and(|holder| holder.has_id(claim.lock_id)))
    }

    /// The places that may hold a state. `options` is a hint, since the result is filtered.
    ///
    /// Only a layout that declares [`Capability::List`] needs to implement it.
    fn discover(&self, _options: &ListOptions) -> Candidates<'_> {
        Box::pin(futures_util::stream::iter([Err(Error::unsupported(Capability::List))]))
    }

    /// Every version that the store keeps of `key`, oldest first, for a layout that declares
    /// [`NativeHistory`](Capability::NativeHistory). It downloads none of them.
    ///
    /// The last is the current state, or a removal if there is none. A store that keeps no earlier
    /// versions gives the current one alone.
    async fn versions(&self, _key: &Key) -> Result<Vec<KeptVersion>> {
        Err(Error::unsupported(Capability::NativeHistory))
    }

    /// The state that was listed as `version`, or `None` if that has gone since.
    ///
    /// With `start`, that many bytes from the start are enough, though more do no harm. A version
    /// that exists but cannot be read, such as an archived one, is
    /// [`Damaged`](crate::ErrorKind::Damaged).
    async fn load_version(
        &self,
        _key: &Key,
        _version: &KeptVersion,
        _start: Option<u64>,
    ) -> Result<Option<Stored>> {
        Err(Error::unsupported(Capability::NativeHistory))
    }
}

/// A caller's claim to hold a lock.
#[derive(Debug)]
pub struct Claim<'a, H> {
    pub(super) lock_id: &'a str,
    pub(super) handle: Option<&'a mut H>,
}

impl<'a, H> Claim<'a, H> {
    #[cfg(feature = "conformance")]
    pub(crate) fn new(lock_id: &'a str, handle: &'a mut H) -> Self {
        Self { lock_id, handle: Some(handle) }
    }

    /// The lock's ID.
    pub fn lock_id(&self) -> &'a str {
        self.lock_id
    }

    /// What [`Layout::acquire`] returned, or `None` for a durable lock that was taken elsewhere.
    pub fn handle(self) -> Option<&'a mut H> {
        self.handle
    }
}

/// What is at a state's place.
#[derive(Clone)]
pub struct Stored {
    pub(super) bytes: Bytes,
    pub(super) tag: Option<String>,
    pub(super) time: Option<DateTime<Utc>>,
    pub(super) damage: Option<Error>,
    pub(super) advice: Option<String>,
}

impl Stored {
    /// The state `bytes`, decompressed and whole.
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, tag: None, time: None, damage: None, advice: None }
    }

    /// Sets the store's token for a conditional write, such as an ETag.
    #[must_use]
    pub fn with_tag(self, tag: impl Into<Option<String>>) -> Self {
        Self { tag: tag.into(), ..self }
    }

    /// Sets when the state was written.
    #[must_use]
    pub fn with_time(self, time: impl Into<Option<DateTime<Utc>>>) -> Self {
        Self { time: time.into(), ..self }
    }

    /// Marks the state as unusable. Reads fail with `damage`, and only a forced write replaces it.
    #[must_use]
    pub fn with_damage(self, damage: Error) -> Self {
        Self { damage: Some(damage), ..self }
    }

    /// Sets what to tell the user if the bytes turn out not to be a whole state.
    #[must_use]
    pub fn with_advice(self, advice: impl Into<Option<String>>) -> Self {
        Self { advice: advice.into(), ..self }
    }

    /// The state.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The store's token for a conditional write.
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// Why the state cannot be used.
    pub fn damage(&self) -> Option<&Error> {
        self.damage.as_ref()
    }
}

impl Debug for Stored {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Stored").field("size", &self.bytes.len()).finish_non_exhaustive()
    }
}

/// A place that may hold a state.
#[derive(Debug)]
pub struct Candidate {
    pub(super) key: Key,
    pub(super) size: u64,
    pub(super) is_guess: bool,
    pub(super) stored: Option<Stored>,
    pub(super) holder: Option<Option<Holder>>,
}

impl Candidate {
    /// The state at `key`, of about `size` bytes.
    ///
    /// A listing uses the size only to limit how much it loads at a time. Give 0 if it is unknown.
    pub fn new(key: Key, size: u64) -> Self {
        Self { key, size, is_guess: false, stored: None, holder: None }
    }

    /// Sets whether the place may hold some other document, which a listing then skips silently.
    #[must_use]
    pub fn with_guess(self, is_guess: bool) -> Self {
        Self { is_guess, ..self }
    }

    /// Gives the content, which spares a call of [`Layout::load`].
    #[must_use]
    pub fn with_stored(self, stored: Stored) -> Self {
        Self { stored: Some(stored), ..self }
    }

    /// Gives the lock's holder, or `None` for no lock, which spares a call of [`Layout::holder`].
    #[must_use]
    pub fn with_holder(self, holder: Option<Holder>) -> Self {
        Self { holder: Some(holder), ..self }
    }

    /// The state's key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Whether the place may hold some other document.
    pub fn is_guess(&self) -> bool {
        self.is_guess
    }
}
