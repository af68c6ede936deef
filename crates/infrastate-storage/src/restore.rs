//! Bringing an earlier revision back under a serial that no plan has seen.
//!
//! Tofu applies a saved plan if the state has the lineage and the serial that the plan was made from.
//! If a restore wound the serial back, later applies would use serials again, and a plan from before
//! the restore could overwrite them.

use bytes::Bytes;
use infrastate_model::StateFormat;

use crate::encryption::{Encryption, OpenState, envelope};
use crate::task::Backoff;
use crate::task::compute;
use crate::{
    Document, Error, ErrorKind, HistoryOptions, Key, Precondition, ReadOptions, Result, Revision,
    StateStorage, WriteOptions, history,
};

/// How to [restore](crate::StateStorageExt::restore_with) a revision.
#[derive(Clone, Debug, Default)]
pub struct RestoreOptions {
    write: WriteOptions,
    keeps_serial: bool,
    encryption: Encryption,
}

impl RestoreOptions {
    /// A restore by someone who holds no lock and has no key.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes with `options`, such as the ID of a held lock.
    #[must_use]
    pub fn with_write_options(self, options: WriteOptions) -> Self {
        Self { write: options, ..self }
    }

    /// Writes the old state with its old serial.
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
        self.with_encryption(Encryption::passphrase(passphrase))
    }

    /// Opens an encrypted revision with `encryption`, and keeps the state encrypted.
    #[must_use]
    pub fn with_encryption(self, encryption: Encryption) -> Self {
        Self { encryption, ..self }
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
    if !key.is_state() {
        return storage.write(key, old.into_bytes(), forced).await;
    }
    let mut contention = Backoff::contention();
    loop {
        let kept = history::readable(storage, key, HistoryOptions::new()).await?.into_revisions();
        let bytes = successor(storage, key, &old, &kept, &options).await.map_err(|error| {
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

/// What to store for `old`, after the `kept` revisions.
async fn successor<S: StateStorage + ?Sized>(
    storage: &S,
    key: &Key,
    old: &Document,
    kept: &[Revision],
    options: &RestoreOptions,
) -> Result<Bytes> {
    let RestoreOptions { encryption, keeps_serial, .. } = options;
    let serial = if *keeps_serial { None } else { Some(next_serial(old.revision(), kept)?) };
    if envelope(old.bytes()).await?.is_some() {
        let Some(serial) = serial else { return Ok(old.bytes().clone()) };
        return match encryption.open(old.bytes().clone()).await {
            Ok(open) => {
                encryption.encrypt(with_serial(open.bytes(), serial).await?, Some(&open)).await
            }
            Err(error) if error.kind() != ErrorKind::Encrypted => Err(error),
            // As after a removal: no other content has had this serial or a later one.
            Err(_) if !is_superseded(old.revision(), kept) => Ok(old.bytes().clone()),
            Err(error) => Err(Error::new(
                error.kind(),
                format!(
                    "OpenTofu encrypted it, and its serial cannot be raised to {serial} without \
                     the passphrase"
                ),
            )),
        };
    }
    let clear = match serial {
        Some(serial) => with_serial(old.bytes(), serial).await?,
        None => old.bytes().clone(),
    };
    // A store's own history may not know the format of a revision.
    let current = match kept.last().filter(|newest| !newest.is_removal()).map(Revision::format) {
        Some(None | Some(StateFormat::Encrypted)) => open_current(storage, key, encryption).await?,
        _ => None,
    };
    encryption.encrypt(clear, current.as_ref()).await
}

/// The stored state, if it is encrypted. Its key also encrypts a revision that is in clear.
async fn open_current<S: StateStorage + ?Sized>(
    storage: &S,
    key: &Key,
    encryption: &Encryption,
) -> Result<Option<OpenState>> {
    let Some(current) = storage.read(key, ReadOptions::new()).await? else { return Ok(None) };
    if envelope(current.bytes()).await?.is_none() {
        return Ok(None);
    }
    encryption.open(current.into_bytes()).await.map(Some).map_err(|error| match error.kind() {
        ErrorKind::Encrypted => {
            let message = "it is in clear, and must not replace the stored state unencrypted";
            Error::new(ErrorKind::Conflict, message).with_source(error)
        }
        _ => error,
    })
}

fn highest_serial(old: &Revision, kept: &[Revision]) -> Option<u64> {
    kept.iter().chain([old]).filter_map(Revision::highest_serial).max()
}

fn next_serial(old: &Revision, kept: &[Revision]) -> Result<u64> {
    highest_serial(old, kept).unwrap_or_default().checked_add(1).ok_or_else(|| {
        Error::new(ErrorKind::InvalidState, "the state has had the highest possible serial")
    })
}

fn is_superseded(old: &Revision, kept: &[Revision]) -> bool {
    let is_rival =
        |other: &Revision| other.serial() == old.serial() && other.checksum() != old.checksum();
    highest_serial(old, kept) > old.serial() || kept.iter().any(is_rival)
}

async fn with_serial(clear: &Bytes, serial: u64) -> Result<Bytes> {
    let clear = clear.clone();
    compute(clear.len() as u64, move || {
        infrastate_model::with_serial(clear, serial).map_err(|cause| {
            Error::new(ErrorKind::InvalidState, "its serial cannot be raised").with_source(cause)
        })
    })
    .await
}
