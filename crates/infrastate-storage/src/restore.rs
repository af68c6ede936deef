//! Bringing an earlier revision back under a serial that no plan has seen.
//!
//! Tofu applies a saved plan if the state has the lineage and the serial that the plan was made from.
//! If a restore wound the serial back, later applies would use serials again, and a plan from before
//! the restore could overwrite them.

use bytes::Bytes;
#[cfg(feature = "decrypt")]
use infrastate_model::StateDocument;
use infrastate_model::{StateFormat, StateHeader};

#[cfg(feature = "decrypt")]
use crate::backend::Secret;
use crate::task::Backoff;
use crate::task::blocking;
use crate::{
    Document, Error, ErrorKind, HistoryOptions, Key, Precondition, ReadOptions, Result, Revision,
    StateStorage, WriteOptions, history,
};

/// How to [restore](crate::StateStorageExt::restore_with) a revision.
#[derive(Clone, Debug, Default)]
pub struct RestoreOptions {
    write: WriteOptions,
    keeps_serial: bool,
    #[cfg(feature = "decrypt")]
    passphrase: Option<Secret>,
}

impl RestoreOptions {
    /// A restore by someone who holds no lock and has no passphrase.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes with `options`, such as the ID of a held lock.
    #[must_use]
    pub fn with_write_options(self, options: WriteOptions) -> Self {
        Self { write: options, ..self }
    }

    /// Writes the old bytes as they are, with their old serial.
    ///
    /// Serials are then used twice, so delete every saved plan of the state first.
    #[must_use]
    pub fn with_keep_serial(self, keeps_serial: bool) -> Self {
        Self { keeps_serial, ..self }
    }

    /// The passphrase of a revision that OpenTofu encrypted, whose serial is sealed inside it.
    #[cfg(feature = "decrypt")]
    #[must_use]
    pub fn with_passphrase(self, passphrase: impl Into<String>) -> Self {
        Self { passphrase: Some(Secret::new(passphrase)), ..self }
    }

    /// The state in `bytes` with `serial`, or `None` if that takes a key which we lack.
    fn give_serial(&self, bytes: Bytes, serial: u64) -> infrastate_model::Result<Option<Bytes>> {
        if StateHeader::from_bytes(&bytes)?.format() != StateFormat::Encrypted {
            return infrastate_model::with_serial(bytes, serial).map(Some);
        }
        #[cfg(feature = "decrypt")]
        if let Some(passphrase) = &self.passphrase
            && let StateDocument::Encrypted(state) = StateDocument::from_bytes(bytes)?
        {
            return state.with_serial(serial, passphrase.expose()).map(Some);
        }
        Ok(None)
    }
}

pub(crate) async fn restore<S: StateStorage + ?Sized>(
    storage: &S,
    key: &Key,
    number: u64,
    options: RestoreOptions,
) -> Result<Revision> {
    storage.check_current(key).await?;
    let Some(old) = storage.read(key, ReadOptions::new().with_revision(number)).await? else {
        let message = format!("revision {number} is a removal; restore an earlier one");
        return Err(Error::new(ErrorKind::NotFound, message).with_key(key));
    };
    let forced = options.write.clone().with_force(true);
    if options.keeps_serial || !key.is_state() {
        return storage.write(key, old.into_bytes(), forced).await;
    }
    let mut contention = Backoff::contention();
    loop {
        let kept = history::readable(storage, key, HistoryOptions::new()).await?.into_revisions();
        let bytes = raised(&old, &kept, &options).await.map_err(|error| {
            error.with_context(&format!("cannot restore revision {number}")).with_key(key)
        })?;
        if forced.precondition().is_some() {
            return storage.write(key, bytes, forced).await;
        }
        // A write that came in between may have used the same serial.
        let current = kept.last().filter(|newest| !newest.is_removal());
        let unchanged = Precondition::unchanged(current.map(Revision::version));
        match storage.write(key, bytes, forced.clone().with_precondition(unchanged)).await {
            Err(error) if error.kind() == ErrorKind::Conflict && contention.pause().await => {}
            result => return result,
        }
    }
}

/// The bytes of `old`, with a serial above all that the `kept` revisions know of.
async fn raised(old: &Document, kept: &[Revision], options: &RestoreOptions) -> Result<Bytes> {
    let invalid = |message: String| Error::new(ErrorKind::InvalidState, message);
    let highest = kept.iter().chain([old.revision()]).filter_map(Revision::highest_serial).max();
    let serial = (highest.unwrap_or_default().checked_add(1))
        .ok_or_else(|| invalid("the state has had the highest possible serial".to_owned()))?;
    let (bytes, options) = (old.bytes().clone(), options.clone());
    let changed = blocking(move || {
        let changed = options.give_serial(bytes, serial);
        changed
            .map_err(|cause| invalid("its serial cannot be raised".to_owned()).with_source(cause))
    });
    let old_serial = old.revision().serial();
    let is_rival = |other: &Revision| {
        other.serial() == old_serial && other.checksum() != old.revision().checksum()
    };
    let is_superseded = highest > old_serial || kept.iter().any(is_rival);
    match changed.await? {
        Some(bytes) => Ok(bytes),
        // As after a removal: no other content has had this serial or a later one.
        None if !is_superseded => Ok(old.bytes().clone()),
        None => Err(Error::new(
            ErrorKind::Encrypted,
            format!(
                "OpenTofu encrypted it, and its serial cannot be raised to {serial} without the \
                 passphrase"
            ),
        )),
    }
}
