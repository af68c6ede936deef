//! The write rules, which every backend shares.
//!
//! 1. Bytes that are no whole state are refused, even when forced ([`Draft::new`]). So is a
//!    Pulumi checkpoint.
//! 2. A write or removal carries the holder's ID, or none if nobody holds the lock.
//! 3. A precondition must hold.
//! 4. Writing the stored bytes again, or removing nothing, succeeds and changes nothing.
//! 5. Unless the write is forced, a state keeps its lineage and raises its serial. A write
//!    over a state with no resources and no outputs is exempt, unless it would take back the holder's
//!    own last write. So is the first write under a lock, if its options
//!    [ask for that](WriteOptions::with_first_write_exempt).
//!
//! A lease that has ended is still held until someone else locks, writes or removes. That call takes
//! the lease away ([`evicts`]), and its old holder is refused from then on.
//!
//! Rules 1 and 5 apply to the kind `state` only. An implementation of
//! [`StateStorage`](crate::StateStorage) calls [`check`] on every attempt to store a change, and
//! [`check_lock`] before it takes a lock.
//!
//! ```
//! use infrastate_model::StateQuery;
//! use infrastate_storage::rules::{self, Change, Draft, Situation};
//! use infrastate_storage::{Key, Limits, WriteOptions};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> infrastate_storage::Result<()> {
//! let key = Key::state(StateQuery::new("shop", "prod")?);
//! let bytes = r#"{"version": 4, "serial": 1, "lineage": "a"}"#.into();
//! let draft = Draft::new(&key, bytes, Limits::new()).await?;
//!
//! let nothing_stored = Situation::new(None, None);
//! let verdict = rules::check(&key, Change::Write(&draft), &WriteOptions::new(), nothing_stored)?;
//! assert!(verdict.changes_something());
//! # Ok(()) }
//! ```

use std::fmt;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use infrastate_model::{Lock, StateFormat, StateHeader};

use crate::document::{Content, StateFacts};
use crate::task::compute;
use crate::{
    Error, ErrorKind, Holder, Key, Limits, Precondition, Result, Revision, Version, WriteOptions,
};

/// Bytes that are fit to be stored.
#[derive(Clone)]
pub struct Draft {
    bytes: Bytes,
    content: Content,
}

impl Draft {
    /// Checks `bytes` for storing at `key`, and turns a state's text into plain UTF-8.
    ///
    /// Fails with [`ErrorKind::TooLarge`] or [`ErrorKind::InvalidState`].
    pub async fn new(key: &Key, bytes: Bytes, limits: Limits) -> Result<Self> {
        let is_state = key.is_state();
        compute(bytes.len() as u64, move || {
            limits.check_document_size(bytes.len() as u64)?;
            if !is_state {
                return Ok(Self { content: Content::new(&bytes, None), bytes });
            }
            let refusal = |cause: infrastate_model::Error| {
                Error::new(ErrorKind::InvalidState, "refused to store what is no whole state")
                    .with_source(cause)
            };
            let bytes = infrastate_model::to_utf8(bytes).map_err(refusal)?;
            // UTF-8 can be half as long again as UTF-16.
            limits.check_document_size(bytes.len() as u64)?;
            let header = StateHeader::from_bytes(&bytes).map_err(refusal)?;
            refuse_pulumi(Some(header.format()))?;
            Ok(Self { content: Content::new(&bytes, Some(&header)), bytes })
        })
        .await
        .map_err(|error| error.with_key(key))
    }

    /// The bytes to store.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The revision that these bytes are, once stored as `version`.
    pub fn revision(&self, version: Version) -> Revision {
        Revision::from_content(version, Some(self.content.clone()))
    }

    pub(crate) fn checksum(&self) -> &str {
        self.content.checksum.as_deref().unwrap_or_default()
    }

    pub(crate) fn content(&self) -> &Content {
        &self.content
    }
}

impl fmt::Debug for Draft {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Draft").field("size", &self.bytes.len()).finish_non_exhaustive()
    }
}

/// What a caller wants to do.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Change<'a> {
    /// Store these bytes.
    Write(&'a Draft),
    /// Remove the document.
    Remove,
}

/// What a backend found at a key.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    stored: Option<&'a Revision>,
    holder: Option<&'a Holder>,
    holder_has_written: bool,
}

impl<'a> Situation<'a> {
    /// The `stored` revision, from [`Revision::describe`] or [`Draft::revision`], and the lock's
    /// `holder`.
    pub fn new(stored: Option<&'a Revision>, holder: Option<&'a Holder>) -> Self {
        let stored = stored.filter(|revision| !revision.is_removal());
        Self { stored, holder, holder_has_written: true }
    }

    /// Says whether the holder has changed the document since it took the lock.
    ///
    /// Until this says otherwise it is taken to have, which is safe but refuses `tofu state push
    /// -force`. So keep a flag with the lock: clear when it is taken, and set by each change.
    #[must_use]
    pub fn with_holder_has_written(mut self, has_written: bool) -> Self {
        self.holder_has_written = has_written;
        self
    }
}

/// What to do with a change that the rules allow.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[must_use]
pub struct Verdict {
    changes_something: bool,
}

impl Verdict {
    /// Whether to store the change. If not, report success and leave everything as it is.
    pub fn changes_something(self) -> bool {
        self.changes_something
    }
}

/// Applies the write rules to `change`.
///
/// Fails with [`ErrorKind::Locked`], [`ErrorKind::LockNotHeld`] or [`ErrorKind::Conflict`], or with
/// [`ErrorKind::Damaged`] if the write would replace what is not a readable state.
pub fn check(
    key: &Key,
    change: Change<'_>,
    options: &WriteOptions,
    situation: Situation<'_>,
) -> Result<Verdict> {
    check_holder(key, options.lock_id(), situation.holder)?;
    if let Some(precondition) = options.precondition() {
        check_precondition(key, precondition, situation.stored)?;
    }
    let (Change::Write(draft), Some(stored)) = (change, situation.stored) else {
        let removes_nothing = matches!(change, Change::Remove) && situation.stored.is_none();
        return Ok(Verdict { changes_something: !removes_nothing });
    };
    refuse_pulumi(stored.format()).map_err(|error| error.with_key(key))?;
    if stored.checksum() == draft.content.checksum.as_deref() {
        return Ok(Verdict { changes_something: false });
    }
    let is_encrypted = |state: &StateFacts| state.format == StateFormat::Encrypted;
    if options.keeps_encryption
        && !options.replaces_encrypted
        && stored.state().is_some_and(is_encrypted)
        && !draft.content.state.as_ref().is_some_and(is_encrypted)
    {
        let message = "the stored state is encrypted and this one is not, so its secrets would be \
                       stored in clear; give the stored state's key";
        return Err(conflict(key, message, Some(stored)));
    }
    if let Some(state) = &draft.content.state
        && !options.is_forced()
    {
        check_succession(state, stored, options, situation)
            .map_err(|error| error.with_key(key).with_current(stored.clone()))?;
    }
    Ok(Verdict { changes_something: true })
}

/// Tofu would take a checkpoint for an empty state, and Pulumi's own store has no conditional write.
pub(crate) fn refuse_pulumi(format: Option<StateFormat>) -> Result<()> {
    if format != Some(StateFormat::Pulumi) {
        return Ok(());
    }
    let message = "a Pulumi checkpoint is only read here, and never stored or replaced; move one \
                   with `pulumi stack export` and `pulumi stack import`";
    Err(Error::new(ErrorKind::InvalidState, message))
}

/// Checks that `lock` can be stored and released again.
///
/// Fails with [`ErrorKind::InvalidInput`] if it has no ID, or with [`ErrorKind::TooLarge`].
pub fn check_lock(key: &Key, lock: &Lock, limits: Limits) -> Result<()> {
    if lock.id().is_empty() {
        return Err(Error::new(ErrorKind::InvalidInput, "a lock needs an ID").with_key(key));
    }
    limits.check_lock_size(lock.to_json().len() as u64).map_err(|error| error.with_key(key))
}

/// Whether a lock, a write or a removal that names `lock_id` takes the lock away from `holder`.
///
/// It does if the lock is a lease that has ended by `now`, and is not the caller's own. The backend
/// then goes on as if nobody held the lock, and clears it in the same step as the change.
pub fn evicts(holder: &Holder, lock_id: Option<&str>, now: DateTime<Utc>) -> bool {
    let is_callers = lock_id.is_some() && lock_id == holder.id();
    !is_callers && holder.lease_end().is_some_and(|end| end <= now)
}

pub(crate) fn check_holder(
    key: &Key,
    lock_id: Option<&str>,
    holder: Option<&Holder>,
) -> Result<()> {
    let not_held = |lock_id: &str, reason: String| {
        let message = format!("the lock {lock_id:.255} is not held: {reason}");
        Error::new(ErrorKind::LockNotHeld, message).with_key(key)
    };
    match (lock_id, holder) {
        (None, None) => Ok(()),
        (None, Some(holder)) => Err(Error::locked(key, holder.clone())),
        (Some(id), None) => Err(not_held(id, "it was released, broken or never taken".to_owned())),
        (Some(id), Some(holder)) if holder.id() == Some(id) => Ok(()),
        (Some(id), Some(holder)) => {
            Err(not_held(id, format!("the holder is {holder}")).with_holder(holder.clone()))
        }
    }
}

pub(crate) fn check_precondition(
    key: &Key,
    precondition: &Precondition,
    stored: Option<&Revision>,
) -> Result<()> {
    let message = match (precondition, stored) {
        (Precondition::Absent, None) => return Ok(()),
        (Precondition::Version(wanted), Some(stored)) if wanted == stored.version() => {
            return Ok(());
        }
        (Precondition::Absent, Some(_)) => "it exists already; read it and build on that",
        (Precondition::Version(_), Some(_)) => "it has changed since it was read; read it again",
        (Precondition::Version(_), None) => "it has been removed since it was read",
    };
    Err(conflict(key, message, stored))
}

pub(crate) fn conflict(key: &Key, message: impl Into<String>, stored: Option<&Revision>) -> Error {
    let error = Error::new(ErrorKind::Conflict, message).with_key(key);
    match stored {
        Some(stored) => error.with_current(stored.clone()),
        None => error,
    }
}

fn check_succession(
    new: &StateFacts,
    stored: &Revision,
    options: &WriteOptions,
    situation: Situation<'_>,
) -> Result<()> {
    let Some(old) = stored.state() else {
        let message = "what is stored is not a readable state; force the write to replace it";
        return Err(Error::new(ErrorKind::Damaged, message));
    };
    let is_holder = situation.holder.is_some();
    let has_written = is_holder && situation.holder_has_written;
    let same_lineage = new.lineage == old.lineage;

    let is_exempt = is_holder && !has_written && options.is_first_write_exempt();
    // A late copy of a holder's earlier write must not undo its destroy.
    let replaces_nothing = old.empty && !(has_written && same_lineage);
    if is_exempt || replaces_nothing || (same_lineage && new.serial > old.serial) {
        return Ok(());
    }
    let message = if same_lineage {
        format!(
            "serial {} does not follow the stored serial {}; build on the stored state, or force \
             the write",
            new.serial, old.serial
        )
    } else {
        format!(
            "{} is unrelated to the stored state, {}; force the write to replace it",
            ancestry(new),
            ancestry(old)
        )
    };
    Err(Error::new(ErrorKind::Conflict, message))
}

fn ancestry(state: &StateFacts) -> String {
    match &state.lineage {
        Some(lineage) => format!("a state of lineage {lineage:?}"),
        None => format!("a {} state with no lineage", state.format),
    }
}
