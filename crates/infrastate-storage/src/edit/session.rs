//! One edit from its locks to its last write.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::{join, join_all};
use infrastate_model::StateFormat;
use infrastate_model::tofu::edit::Prepared;

use super::backup::Backup;
use super::{EditOptions, Edited, Proposed, Site, Written, locks, same_state};
use crate::document::checksum;
use crate::encryption::{OpenState, StateKey};
use crate::task::compute;
use crate::{Capability, Error, ErrorKind, LockGuard, Precondition, Result, StateStorageExt};

/// Works out the edit from each state's name and its content in clear.
pub(super) trait Prepare:
    Fn(Vec<(String, Option<Bytes>)>) -> Result<Prepared> + Send + Sync + 'static
{
}

impl<F> Prepare for F where
    F: Fn(Vec<(String, Option<Bytes>)>) -> Result<Prepared> + Send + Sync + 'static
{
}

/// A site, and what it holds.
struct Loaded<'a> {
    site: &'a Site,
    stored: Option<Bytes>,
    /// `None` if a crash tore the state, and `stored` is from its backup.
    precondition: Option<Precondition>,
    /// Only for an encrypted state.
    opened: Option<OpenState>,
    /// `None` if the backend has a history.
    backup: Option<Backup>,
    /// Whether the backup is of `stored`, and no write has been tried since it was made.
    has_spare_backup: bool,
}

/// `description` tells this edit from any other on the same sites.
pub(super) async fn run(
    sites: &[Site],
    description: &str,
    prepare: impl Prepare,
    options: &EditOptions,
) -> Result<Edited> {
    let names: Vec<_> = sites.iter().map(|site| (&site.name, site.key.to_string())).collect();
    let tag = &checksum(format!("{names:?} {description}").as_bytes())[..12];
    let session = Session { sites, tag, prepare: Arc::new(prepare), options };
    if options.is_dry_run {
        let loaded = session.load().await?;
        let (prepared, writes) = session.work_out(&loaded).await?;
        session.review(&loaded, &writes).await?;
        return Ok(Edited { report: prepared.report().clone(), written: Vec::new() });
    }
    for site in sites {
        site.storage.capabilities().require(Capability::Write).map_err(|it| site.about(it))?;
    }
    // Locking a state that does not exist can leave an empty file, which a refused edit must not.
    if sites.len() > 1
        && let Ok(loaded) = session.load().await
        && loaded.iter().any(|state| state.stored.is_none())
    {
        session.work_out(&loaded).await?;
    }

    let mut guards = Vec::new();
    let mut result = match locks::take_all(sites, tag, options, &mut guards).await {
        Ok(()) => session.edit(&guards).await,
        Err(error) => Err(error),
    };
    for (number, guard) in guards.into_iter().rev() {
        match (guard.release().await, &result) {
            (Ok(()), _) => {}
            (Err(error), Ok(_)) => {
                result = Err(sites[number].about(error.with_context("the edit is stored")));
            }
            (Err(error), Err(_)) => {
                tracing::warn!(%error, "could not release a lock after a failure")
            }
        }
    }
    result
}

struct Session<'a, P> {
    sites: &'a [Site],
    tag: &'a str,
    prepare: Arc<P>,
    options: &'a EditOptions,
}

/// The number of a site, and what to store there.
type Write = (usize, Bytes);

impl<'a, P: Prepare> Session<'a, P> {
    async fn edit(&self, guards: &[(usize, LockGuard)]) -> Result<Edited> {
        let mut loaded = self.load().await?;
        // The disk can work on the backups while the processor works on the edit.
        let backups = join_all(loaded.iter().map(Loaded::back_up));
        let (backups, worked_out) = join(backups, self.work_out(&loaded)).await;
        for (state, backup) in loaded.iter_mut().zip(&backups) {
            state.has_spare_backup = backup.is_ok() && state.precondition.is_some();
        }
        let result = async {
            let (prepared, writes) = worked_out?;
            writes.iter().try_for_each(|(number, _)| backups[*number].clone())?;
            self.review(&loaded, &writes).await?;
            let written = self.write_all(&mut loaded, writes, guards).await?;
            Ok(Edited { report: prepared.report().clone(), written })
        };
        let result = result.await;
        for state in loaded.iter().filter(|state| state.has_spare_backup) {
            if let Some(backup) = &state.backup {
                backup.abandon().await;
            }
        }
        result
    }

    async fn load(&self) -> Result<Vec<Loaded<'a>>> {
        let mut all: Vec<Loaded<'a>> = Vec::new();
        for (number, site) in self.sites.iter().enumerate() {
            let state = Loaded::read(site, &format!("{}{number}", self.tag)).await;
            let state = state.map_err(|error| site.about(error))?;
            // Without locks, only this shows that two names lead to one state.
            if let Some(twin) =
                all.iter().find(|it| it.stored.is_some() && it.stored == state.stored)
            {
                return Err(same_state(twin.site, site));
            }
            all.push(state);
        }
        Ok(all)
    }

    async fn work_out(&self, loaded: &[Loaded<'_>]) -> Result<(Prepared, Vec<Write>)> {
        let states: Vec<_> = loaded.iter().map(|it| (it.site.name.clone(), it.clear())).collect();
        let size = states.iter().flat_map(|(_, bytes)| bytes).map(|it| it.len() as u64).sum();
        let prepare = self.prepare.clone();
        let prepared = compute(size, move || prepare(states)).await?;

        let number =
            |name: &str| self.sites.iter().position(|it| it.name == name).unwrap_or_default();
        let changes = prepared.report().changes().iter();
        let flows: BTreeSet<_> =
            changes.filter_map(|it| Some((it.state(), it.to_state()?))).collect();
        let flows: Vec<_> =
            flows.into_iter().map(|(from, to)| (number(from), number(to))).collect();

        let mut is_encrypted: Vec<bool> = loaded.iter().map(|it| it.key().is_some()).collect();
        let mut writes = Vec::new();
        for (name, clear) in prepared.writes() {
            let (at, state) = (number(name), &loaded[number(name)]);
            let mut sources = flows.iter().filter(|(_, to)| *to == at);
            let inherited = sources.find_map(|(from, _)| loaded[*from].key());
            let bytes = state.encrypt(clear.clone(), inherited).await;
            let bytes = bytes.map_err(|error| state.site.about(error))?;
            is_encrypted[at] = bytes.as_ptr() != clear.as_ptr();
            state.site.storage.limits().check_document_size(bytes.len() as u64)?;
            writes.push((at, bytes));
        }
        for (from, to) in flows.into_iter().filter(|_| !self.options.allows_clear) {
            let (source, destination) = (&self.sites[from], &self.sites[to]);
            let protection = match () {
                () if is_encrypted[to] => continue,
                () if loaded[from].key().is_some() => "encrypted",
                () if source.is_sealed && !destination.is_sealed => "sealed",
                () => continue,
            };
            let message = format!(
                "{} is {protection} and {} is not, so the secrets of what moves would be stored in \
                 clear",
                source.name, destination.name
            );
            return Err(Error::new(ErrorKind::Encrypted, message));
        }
        Ok((prepared, writes))
    }

    async fn review(&self, loaded: &[Loaded<'_>], writes: &[Write]) -> Result<()> {
        let proposed = loaded.iter().enumerate().map(|(number, state)| {
            let last = writes.iter().rfind(|(at, _)| *at == number).map(|(_, bytes)| bytes);
            let bytes = last.or(state.stored.as_ref()).cloned();
            Proposed { name: state.site.name.clone(), bytes, is_changed: last.is_some() }
        });
        let proposed: Vec<_> = proposed.collect();
        for review in self.options.reviews.iter().filter(|_| !writes.is_empty()) {
            review.review(&proposed).await?;
        }
        Ok(())
    }

    async fn write_all(
        &self,
        loaded: &mut [Loaded<'_>],
        writes: Vec<Write>,
        guards: &[(usize, LockGuard)],
    ) -> Result<Vec<Written>> {
        let mut written = Vec::new();
        for (number, bytes) in writes {
            let guard = guards.iter().find(|(at, _)| *at == number).map(|(_, guard)| guard);
            let state = &mut loaded[number];
            match state.write(bytes, guard, self.options).await {
                Ok(write) => written.push(write),
                Err(error) if written.is_empty() => return Err(state.site.about(error)),
                Err(error) => {
                    let context = "the edit stopped halfway with no object lost, and running it \
                                   again finishes it";
                    return Err(state.site.about(error).with_context(context));
                }
            }
        }
        Ok(written)
    }
}

impl<'a> Loaded<'a> {
    async fn read(site: &'a Site, tag: &str) -> Result<Self> {
        let Site { storage, key, encryption, .. } = site;
        let has_history = storage.capabilities().has(Capability::History);
        let backup = (!has_history).then(|| Backup::new(&site.backup, tag));
        storage.check_current(key).await?;
        let (stored, precondition, format) = match (storage.get(key).await, &backup) {
            (Err(error), Some(backup)) if error.kind() == ErrorKind::Damaged => {
                let bytes = backup.left_behind().await.ok_or(error)?;
                (Some(bytes).filter(|bytes| !bytes.is_empty()), None, None)
            }
            (found, _) => {
                let found = found?;
                let unchanged = Precondition::unchanged(found.as_ref().map(|it| it.version()));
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
        Ok(Self { site, stored, precondition, opened, backup, has_spare_backup: false })
    }

    fn clear(&self) -> Option<Bytes> {
        self.opened.as_ref().map(OpenState::bytes).or(self.stored.as_ref()).cloned()
    }

    fn key(&self) -> Option<&StateKey> {
        self.opened.as_ref()?.key()
    }

    /// Returns `clear` itself if the state is not to be encrypted.
    async fn encrypt(&self, clear: Bytes, inherited: Option<&StateKey>) -> Result<Bytes> {
        let encryption = &self.site.encryption;
        match inherited.filter(|_| self.stored.is_none() && self.site.inherits_key) {
            Some(key) => encryption.new_key().await?.as_ref().unwrap_or(key).encrypt(clear).await,
            None => encryption.encrypt(clear, self.opened.as_ref()).await,
        }
    }

    async fn back_up(&self) -> Result<()> {
        match &self.backup {
            Some(backup) if self.precondition.is_some() => {
                backup.begin(self.stored.clone()).await.map_err(|error| self.site.about(error))
            }
            _ => Ok(()),
        }
    }

    async fn write(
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

        let is_new = self.stored.replace(bytes).is_none();
        self.precondition = Some(Precondition::Version(revision.version().clone()));
        let backup = match &self.backup {
            Some(backup) => backup.finish().await.map_err(|it| it.with_context("it is stored"))?,
            None => None,
        };
        Ok(Written { state: self.site.name.clone(), revision, backup, is_new, was_locked })
    }
}
