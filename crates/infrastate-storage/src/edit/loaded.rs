//! Reading one state of an edit, and writing it back.

use bytes::Bytes;
use infrastate_model::StateFormat;

use super::backup::Backup;
use super::{EditOptions, Site, Written};
use crate::encryption::{OpenState, StateKey};
use crate::error::FORCE_ADVICE;
use crate::{Error, ErrorKind, LockGuard, Precondition, Result, StateStorageExt};

/// A site, and what it holds.
pub(super) struct Loaded<'a> {
    pub(super) site: &'a Site,
    pub(super) stored: Option<Bytes>,
    pub(super) lineage: Option<String>,
    /// `None` if a crash tore the state, and `stored` is from its backup.
    pub(super) precondition: Option<Precondition>,
    /// Only for an encrypted state.
    opened: Option<OpenState>,
    /// `None` if the backend has a history.
    pub(super) backup: Option<Backup>,
    /// Whether the backup is of `stored`, and no write has been tried since it was made.
    pub(super) has_spare_backup: bool,
}

impl<'a> Loaded<'a> {
    pub(super) async fn read(site: &'a Site, tag: &str) -> Result<Self> {
        let Site { storage, key, encryption, .. } = site;
        let (backup, mut lineage) = (Backup::of(site, tag), None);
        storage.check_current(key).await?;
        let (stored, precondition, format) = match (storage.get(key).await, &backup) {
            (Err(error), Some(backup)) if error.kind() == ErrorKind::Damaged => {
                let error =
                    error.replace_advice(FORCE_ADVICE, "check that this is the state's name");
                let bytes = backup.left_behind().await.ok_or(error)?;
                (Some(bytes).filter(|bytes| !bytes.is_empty()), None, None)
            }
            (found, _) => {
                let found = found?;
                let unchanged = Precondition::unchanged(found.as_ref().map(|it| it.version()));
                lineage = found.as_ref().and_then(|it| it.revision().lineage()).map(str::to_owned);
                let format = found.as_ref().and_then(|it| it.revision().format());
                (found.map(|it| it.into_bytes()), Some(unchanged), format)
            }
        };
        let opened = match stored.clone() {
            // That saves a pass over the state.
            Some(_) if format == Some(StateFormat::Tofu) => {
                encryption.check_clear().await.map(|()| None)?
            }
            Some(bytes) => Some(encryption.open(bytes).await?),
            None => None,
        };
        Ok(Self { site, stored, lineage, precondition, opened, backup, has_spare_backup: false })
    }

    pub(super) fn clear(&self) -> Option<Bytes> {
        self.opened.as_ref().map(OpenState::bytes).or(self.stored.as_ref()).cloned()
    }

    pub(super) fn key(&self) -> Option<&StateKey> {
        self.opened.as_ref()?.key()
    }

    /// Returns `clear` itself if the state is not to be encrypted.
    pub(super) async fn encrypt(
        &self,
        clear: Bytes,
        inherited: Option<&StateKey>,
    ) -> Result<Bytes> {
        let encryption = &self.site.encryption;
        match inherited.filter(|_| self.stored.is_none() && self.site.inherits_key) {
            Some(key) => encryption.new_key().await?.as_ref().unwrap_or(key).encrypt(clear).await,
            None => encryption.encrypt(clear, self.opened.as_ref()).await,
        }
    }

    pub(super) async fn back_up(&self) -> Result<()> {
        match &self.backup {
            Some(backup) if self.precondition.is_some() => {
                backup.begin(self.stored.clone()).await.map_err(|error| self.site.about(error))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn write(
        &mut self,
        bytes: Bytes,
        guard: Option<&LockGuard>,
        edit: &EditOptions,
    ) -> Result<Written> {
        if !std::mem::take(&mut self.has_spare_backup) {
            self.back_up().await?;
        }
        let mut options = self.site.write.clone();
        options = guard.iter().fold(options, |options, guard| options.with_lock_id(guard.id()));
        options = edit.operator.iter().fold(options, |options, who| options.with_operator(who));
        options = match self.precondition.clone() {
            Some(unchanged) => options.with_precondition(unchanged),
            None => options.with_force(true),
        };
        let was_locked = options.lock_id().is_some();
        let revision = self.site.storage.write(&self.site.key, bytes.clone(), options).await;
        // A write that was refused outright has left the state as it was.
        let is_refusal = |error: &Error| error.kind() != ErrorKind::OutcomeUnknown;
        self.has_spare_backup =
            self.precondition.is_some() && revision.as_ref().is_err_and(is_refusal);
        let revision = revision?;

        self.lineage = revision.lineage().map(str::to_owned);
        let is_new = self.stored.replace(bytes).is_none();
        self.precondition = Some(Precondition::Version(revision.version().clone()));
        let backup = match &self.backup {
            Some(backup) => backup.finish().await.map_err(|it| it.with_context("it is stored"))?,
            None => None,
        };
        Ok(Written { state: self.site.name.clone(), revision, backup, is_new, was_locked })
    }
}
