//! One edit from its locks to its last write.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::{join, join_all};
use infrastate_model::tofu::edit::{Evidence, Prepared, Progress};
use infrastate_model::{StateFormat, StateHeader};

use super::loaded::Loaded;
use super::trail::Trail;
use super::{EditOptions, Edited, Proposed, Site, Written, locks, same_state};
use crate::document::checksum;
use crate::task::compute;
use crate::{Capability, Error, ErrorKind, LockGuard, Result, StateStorageExt};

/// Works out the edit from each state's name and its content in clear.
pub(super) trait Prepare:
    Fn(Vec<(String, Option<Bytes>)>, Evidence) -> Result<Prepared> + Send + Sync + 'static
{
}

impl<F> Prepare for F where
    F: Fn(Vec<(String, Option<Bytes>)>, Evidence) -> Result<Prepared> + Send + Sync + 'static
{
}

/// `description` tells this edit from any other on the same sites. Only a migration has a `trail`.
pub(super) async fn run(
    sites: &[Site],
    description: &str,
    trail: Option<&Trail>,
    prepare: impl Prepare,
    options: &EditOptions,
) -> Result<Edited> {
    let names: Vec<_> = sites.iter().map(|site| (&site.name, site.key.to_string())).collect();
    let tag = &checksum(format!("{names:?} {description}").as_bytes())[..12];
    let session = Session { sites, tag, trail, prepare: Arc::new(prepare), options };
    if options.is_dry_run {
        let loaded = session.load().await?;
        let (prepared, writes) = session.work_out(&loaded).await?;
        session.review(&loaded, &prepared, &writes).await?;
        let (report, new_states) = (prepared.report().clone(), new_states(&loaded, &writes));
        return Ok(Edited { report, written: Vec::new(), new_states });
    }
    for site in sites {
        site.storage.capabilities().require(Capability::Write).map_err(|it| site.about(it))?;
    }
    // To lock a state that does not exist can leave an empty file, which a refused edit must not.
    // So such a state is locked last, just before the first write.
    let (mut existing, mut missing) = (Vec::new(), Vec::new());
    for (number, site) in sites.iter().enumerate() {
        match sites.len() > 1 && matches!(site.storage.get(&site.key).await, Ok(None)) {
            true => missing.push(number),
            false => existing.push(number),
        }
    }

    let mut guards = Vec::new();
    let mut result = match locks::take(sites, existing, tag, trail, options, &mut guards).await {
        Ok(()) => session.edit(missing, &mut guards).await,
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
    trail: Option<&'a Trail>,
    prepare: Arc<P>,
    options: &'a EditOptions,
}

/// The number of a site, and what to store there.
type Write = (usize, Bytes);

impl<'a, P: Prepare> Session<'a, P> {
    /// The sites numbered `unlocked` have yet to be locked.
    async fn edit(
        &self,
        mut unlocked: Vec<usize>,
        guards: &mut Vec<(usize, LockGuard)>,
    ) -> Result<Edited> {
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
            self.review(&loaded, &prepared, &writes).await?;
            unlocked.retain(|number| writes.iter().any(|(at, _)| at == number));
            locks::take(self.sites, unlocked, self.tag, self.trail, self.options, guards).await?;
            let (report, new_states) = (prepared.report().clone(), new_states(&loaded, &writes));
            if let Some(trail) = self.trail {
                let changed: BTreeSet<usize> = writes.iter().map(|(at, _)| *at).collect();
                for number in changed {
                    trail.begin(&loaded[number], report.progress()).await?;
                }
            }
            let written = self.write_all(&mut loaded, writes, guards).await?;
            if let Some(trail) = self.trail {
                trail.finish(&loaded).await?;
            }
            Ok(Edited { report, written, new_states })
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

    async fn prepare(&self, loaded: &[Loaded<'_>], evidence: Evidence) -> Result<Prepared> {
        let states: Vec<_> = loaded.iter().map(|it| (it.site.name.clone(), it.clear())).collect();
        let size = states.iter().flat_map(|(_, bytes)| bytes).map(|it| it.len() as u64).sum();
        let prepare = self.prepare.clone();
        compute(size, move || prepare(states, evidence)).await
    }

    async fn prepare_rest(&self, loaded: &[Loaded<'_>]) -> Result<Prepared> {
        let Some(trail) = self.trail else { return self.prepare(loaded, Evidence::Nothing).await };
        let evidence = trail.evidence(loaded).await?;
        let prepared = self.prepare(loaded, evidence).await;
        if prepared.is_err() && evidence == Evidence::Nothing && trail.had_sources(loaded).await {
            return self.prepare(loaded, Evidence::Begun).await;
        }
        prepared
    }

    async fn work_out(&self, loaded: &[Loaded<'_>]) -> Result<(Prepared, Vec<Write>)> {
        let prepared = self.prepare_rest(loaded).await?;

        let number =
            |name: &str| self.sites.iter().position(|it| it.name == name).unwrap_or_default();
        let changes = prepared.report().changes().iter();
        let flows: BTreeSet<_> =
            changes.filter_map(|it| Some((it.state(), it.to_state()?))).collect();
        let flows: Vec<_> =
            flows.into_iter().map(|(from, to)| (number(from), number(to))).collect();

        let mut writes = Vec::new();
        for (name, clear) in prepared.writes() {
            let (at, state) = (number(name), &loaded[number(name)]);
            let mut sources = flows.iter().filter(|(_, to)| *to == at);
            let inherited = sources.find_map(|(from, _)| loaded[*from].key());
            let bytes = state.encrypt(clear.clone(), inherited).await;
            let bytes = bytes.map_err(|error| state.site.about(error))?;
            state.site.storage.limits().check_document_size(bytes.len() as u64)?;
            writes.push((at, bytes));
        }
        for (from, to) in flows.into_iter().filter(|_| !self.options.allows_clear) {
            let written = writes.iter().find(|(at, _)| *at == to).map(|(_, bytes)| bytes);
            check_protection(&loaded[from], &loaded[to], written).await?;
        }
        Ok((prepared, writes))
    }

    async fn review(
        &self,
        loaded: &[Loaded<'_>],
        prepared: &Prepared,
        writes: &[Write],
    ) -> Result<()> {
        if prepared.report().progress() == Progress::AlreadyApplied {
            return Ok(());
        }
        let proposed = loaded.iter().enumerate().map(|(number, state)| {
            let last = writes.iter().rfind(|(at, _)| *at == number).map(|(_, bytes)| bytes);
            let bytes = last.or(state.stored.as_ref()).cloned();
            Proposed { name: state.site.name.clone(), bytes, is_changed: last.is_some() }
        });
        let proposed: Vec<_> = proposed.collect();
        for review in &self.options.reviews {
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

fn new_states(loaded: &[Loaded<'_>], writes: &[Write]) -> Vec<String> {
    let is_written = |number: usize| writes.iter().any(|(at, _)| *at == number);
    let new = loaded.iter().enumerate().filter(|(at, it)| it.stored.is_none() && is_written(*at));
    new.map(|(_, state)| state.site.name.clone()).collect()
}

/// Fails if what moves from `source` would be less well kept in `destination`, once that holds
/// `written`.
async fn check_protection(
    source: &Loaded<'_>,
    destination: &Loaded<'_>,
    written: Option<&Bytes>,
) -> Result<()> {
    let protection = match source.key() {
        Some(_) => "encrypted",
        None if source.site.is_sealed && !destination.site.is_sealed => "sealed",
        None => return Ok(()),
    };
    let bytes = written.or(destination.stored.as_ref()).cloned().unwrap_or_default();
    let format = compute(bytes.len() as u64, move || Ok(StateHeader::from_bytes(&bytes)?.format()));
    if format.await.is_ok_and(|format| format == StateFormat::Encrypted) {
        return Ok(());
    }
    let message = format!(
        "{} is {protection} and {} is not, so the secrets of what moves would be stored in clear",
        source.site.name, destination.site.name
    );
    Err(Error::new(ErrorKind::WouldExpose, message))
}
