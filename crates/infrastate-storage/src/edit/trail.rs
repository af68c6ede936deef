//! Leaving and finding the evidence that a migration has run.
//!
//! A history records the ID of each writer's lock, so there the ID ends in a digest of the steps.
//! Any other state gets a receipt. Nothing goes into a state itself, where a client would drop it.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use infrastate_model::tofu::edit::{Evidence, Migration, Progress};

use super::loaded::Loaded;
use super::receipt::Receipt;
use super::{Site, refusal};
use crate::document::checksum;
use crate::task::compute;
use crate::{Capability, HistoryOptions, ReadOptions, Result, Revision};

/// How many earlier revisions of a state are searched for a missing source, and their total size.
const SEARCHED_REVISIONS: u64 = 200;
const SEARCHED_BYTES: u64 = 512 << 20;

pub(super) struct Trail {
    migration: Arc<Migration>,
    steps: String,
    /// Whether a finished run rules out another.
    is_once: bool,
}

impl Trail {
    pub(super) fn new(migration: &Migration, is_once: bool) -> Self {
        let steps: Vec<String> = migration.steps().iter().map(ToString::to_string).collect();
        let steps = checksum(steps.join("\n").as_bytes());
        Self { migration: Arc::new(migration.clone()), steps, is_once }
    }

    fn digest(&self, site: &Site) -> String {
        checksum(format!("{} {}", self.steps, site.name).as_bytes())[..16].to_owned()
    }

    /// What the ID of the lock on `site` ends in, if its history will record that.
    pub(super) fn lock_mark(&self, site: &Site) -> Option<String> {
        let has_history = site.storage.capabilities().has(Capability::History);
        has_history.then(|| format!("-{}", self.digest(site)))
    }

    fn receipt_path(&self, site: &Site) -> PathBuf {
        site.backup.with_added_extension(format!("{}.receipt", self.digest(site)))
    }

    async fn receipt(&self, state: &Loaded<'_>) -> Option<Receipt> {
        if self.lock_mark(state.site).is_some() {
            return None;
        }
        Receipt::read(self.receipt_path(state.site), state.lineage.as_deref()).await
    }

    /// Notes that every step has found its source, before `state` is written.
    pub(super) async fn begin(&self, state: &Loaded<'_>, progress: Progress) -> Result<()> {
        let is_noted = progress != Progress::NotStarted && self.receipt(state).await.is_some();
        if is_noted || self.lock_mark(state.site).is_some() {
            return Ok(());
        }
        let before = fingerprint(state.clear()).await?;
        let receipt = Receipt { lineage: state.lineage.clone(), before, finished: false };
        receipt.write(self.receipt_path(state.site)).await.map_err(|it| state.site.about(it))
    }

    /// Notes that the last write has been made.
    pub(super) async fn finish(&self, states: &[Loaded<'_>]) -> Result<()> {
        for state in states {
            if let Some(receipt) = self.receipt(state).await.filter(|it| !it.finished) {
                let receipt = Receipt { lineage: state.lineage.clone(), finished: true, ..receipt };
                let written = receipt.write(self.receipt_path(state.site)).await;
                written.map_err(|it| state.site.about(it.with_context("the edit is stored")))?;
            }
        }
        Ok(())
    }

    /// What the receipts and the marks of `states` show.
    pub(super) async fn evidence(&self, states: &[Loaded<'_>]) -> Result<Evidence> {
        let names: Vec<String> = states.iter().map(|it| it.site.name.clone()).collect();
        let most_writes = self.migration.most_writes(&names).map_err(refusal)?;
        let (mut has_begun, mut is_finished) = (false, self.is_once);
        for (state, writes) in states.iter().zip(most_writes) {
            if writes == 0 {
                continue;
            }
            let receipt = match self.lock_mark(state.site) {
                Some(mark) => from_history(state, &mark, writes).await?,
                None => self.receipt(state).await,
            };
            has_begun |= receipt.is_some();
            is_finished = match receipt {
                // A state that is back as the migration found it has been restored.
                Some(Receipt { finished: true, before, .. }) if is_finished => {
                    state.stored.is_some() && before != fingerprint(state.clear()).await?
                }
                _ => false,
            };
        }
        Ok(match (has_begun, is_finished) {
            (false, _) => Evidence::Nothing,
            (true, false) => Evidence::Begun,
            (true, true) => Evidence::Finished,
        })
    }

    /// Whether some sources are missing, and earlier revisions hold all of those.
    pub(super) async fn had_sources(&self, states: &[Loaded<'_>]) -> bool {
        let mut is_explained = false;
        for state in states {
            if self.finds_sources(state, state.clear()).await {
                continue;
            }
            if !self.search(state).await {
                return false;
            }
            is_explained = true;
        }
        is_explained
    }

    async fn search(&self, state: &Loaded<'_>) -> bool {
        let Site { storage, key, .. } = state.site;
        // A history that is missing or cannot be read shows nothing, and the step's error stands.
        let history = storage.history(key, HistoryOptions::new().with_limit(SEARCHED_REVISIONS));
        let mut size = 0;
        for revision in history.await.unwrap_or_default().into_iter().rev() {
            size += revision.size();
            if size > SEARCHED_BYTES {
                break;
            }
            if let Some(bytes) = read(state.site, revision.number()).await
                && self.finds_sources(state, Some(bytes)).await
            {
                return true;
            }
        }
        false
    }

    async fn finds_sources(&self, state: &Loaded<'_>, bytes: Option<Bytes>) -> bool {
        let (migration, name) = (self.migration.clone(), state.site.name.clone());
        let size = bytes.as_ref().map_or(0, Bytes::len) as u64;
        compute(size, move || Ok(migration.finds_sources(&name, bytes)?)).await.unwrap_or(false)
    }
}

/// What the revisions that have `mark` amount to, where a whole run makes `writes` of them.
async fn from_history(state: &Loaded<'_>, mark: &str, writes: usize) -> Result<Option<Receipt>> {
    let Site { storage, key, .. } = state.site;
    if state.stored.is_none() {
        return Ok(None);
    }
    let history = storage.history(key, HistoryOptions::new()).await;
    let mut marked = history.map_err(|error| state.site.about(error))?;
    marked.retain(|it| {
        it.lock_id().is_some_and(|id| id.ends_with(mark))
            && it.lineage() == state.lineage.as_deref()
    });
    let Some(first) = marked.get(marked.len().saturating_sub(writes)) else { return Ok(None) };
    let earlier = read(state.site, before(first)).await;
    let (before, finished) = (fingerprint(earlier).await?, marked.len() >= writes);
    Ok(Some(Receipt { lineage: state.lineage.clone(), before, finished }))
}

fn before(revision: &Revision) -> Option<u64> {
    revision.number()?.checked_sub(1)
}

/// The revision that has `number`, in clear, if it can still be read.
async fn read(site: &Site, number: Option<u64>) -> Option<Bytes> {
    let options = ReadOptions::new().with_revision(number?);
    let document = site.storage.read(&site.key, options).await.ok().flatten()?;
    Some(site.encryption.open(document.into_bytes()).await.ok()?.bytes().clone())
}

/// A hash of a state from its resources on. That leaves out the serial, which a restore raises.
async fn fingerprint(clear: Option<Bytes>) -> Result<Option<String>> {
    const START: &[u8] = b"\"resources\"";
    let Some(bytes) = clear else { return Ok(None) };
    compute(bytes.len() as u64, move || {
        let start = bytes.windows(START.len()).position(|text| text == START);
        Ok(Some(checksum(&bytes[start.unwrap_or_default()..])))
    })
    .await
}
