//! Surveying many documents.

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, future, stream};
use tokio::sync::Semaphore;

use super::survey::{Cure, Flaw, Probe};
use super::{Engine, layout};
use crate::fleet::Results;
use crate::record::{PARALLEL_REQUESTS, PageRequest};
use crate::upkeep::{CheckOptions, Health};
use crate::{Error, ErrorKind, Key, Result};

const BYTES_AT_ONCE: u32 = 64 << 20;

/// The keys of one document's records.
#[derive(Default)]
struct Inventory {
    head: Option<String>,
    names: Vec<String>,
    /// Those of the names that the listing gave with their values, and that opened.
    whole_names: BTreeSet<String>,
    others: BTreeSet<String>,
}

impl Engine {
    pub(super) fn check_all(&self, options: CheckOptions) -> Results<'_, Health> {
        let checks = async move {
            let documents = self.take_inventory(&options).await?;
            let marker = self.marker_flaw(!documents.is_empty()).await?;
            let marker = marker.map(|it| Health::unnamed().with_fault(it.to_fault(layout::MARKER)));

            let (total, progress) = (documents.len() as u64, options.clone());
            let shared = Arc::new((options, Semaphore::new(BYTES_AT_ONCE as usize)));
            let check = move |inventory| {
                let shared = shared.clone();
                async move { self.check_document(inventory, &shared.0, &shared.1).await }
            };
            let results = stream::iter(documents).map(check).buffer_unordered(PARALLEL_REQUESTS);
            let results = results.zip(stream::iter(1..)).filter_map(move |(result, done)| {
                progress.report(done, total);
                future::ready(result.transpose())
            });
            Ok::<_, Error>(stream::iter(marker.map(Ok)).chain(results))
        };
        stream::once(checks).try_flatten().boxed()
    }

    /// What is wrong with the marker. Only a store that has a document needs one.
    pub(super) async fn marker_flaw(&self, has_documents: bool) -> Result<Option<Flaw>> {
        match self.records.probe(layout::MARKER).await {
            Ok(Probe::Missing) if !has_documents => Ok(None),
            Ok(found) => Ok(found.flaw(layout::MARKER, Cure::Write(Default::default()))),
            // Each document says for itself whether it needs that key.
            Err(error) if error.kind() == ErrorKind::MissingKey => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The documents that `options` may cover. If that is all, one listing of each folder serves them.
    async fn take_inventory(&self, options: &CheckOptions) -> Result<Vec<Inventory>> {
        let folders = if options.covers_all() { &layout::FOLDERS[..] } else { &[] };
        let mut documents = BTreeMap::<u128, Inventory>::new();
        for prefix in folders.iter().chain(&[layout::NAMES, layout::HEADS]) {
            let request = PageRequest::new(*prefix).with_values(*prefix == layout::NAMES);
            let mut records = self.records.list(request);
            while let Some((record_key, value)) = records.try_next().await? {
                let Some(owner) = layout::owner(&record_key) else { continue };
                let inventory = documents.entry(owner).or_default();
                match *prefix {
                    layout::HEADS => inventory.head = Some(record_key),
                    layout::NAMES => {
                        if value.is_some_and(|it| self.records.open(&record_key, &it).is_ok()) {
                            inventory.whole_names.insert(record_key.clone());
                        }
                        inventory.names.push(record_key);
                    }
                    _ => drop(inventory.others.insert(record_key)),
                }
            }
        }
        // A document that was asked for by name is found even if its head and its name are lost.
        for key in options.likely_keys() {
            if let btree_map::Entry::Vacant(place) = documents.entry(key.digest())
                && let others = self.records.keys_of(&key).await?
                && !others.is_empty()
            {
                place.insert(Inventory { others, ..Inventory::default() });
            }
        }
        if let Some(project) = options.project().map(layout::project_digest) {
            let is_other = |name_key: &String| layout::is_of_other_project(name_key, &project);
            documents.retain(|_, inventory| !inventory.names.iter().any(is_other));
        }
        Ok(documents.into_values().collect())
    }

    /// `None` for a document that `options` do not cover.
    async fn check_document(
        &self,
        mut inventory: Inventory,
        options: &CheckOptions,
        budget: &Semaphore,
    ) -> Result<Option<Health>> {
        let head = match &inventory.head {
            Some(head_key) => self.find_head(head_key).await.map(|found| found.head),
            None => Ok(Probe::Missing),
        };
        let mut key = head.as_ref().ok().and_then(|head| head.whole()?.checked_key());
        for name_key in &inventory.names {
            if key.is_none() {
                key = self.records.read_name(name_key).await.unwrap_or_default();
            }
        }
        let Some(key) = key.or_else(|| guess(&inventory, options)) else {
            return head.map(|head| unnamed(&inventory, &head));
        };
        if !options.matches(&key) {
            return Ok(None);
        }
        let check = async {
            let head = head?;
            let newest = head.whole().and_then(|head| head.newest()?.content.as_ref());
            let size = newest.map_or(0, |content| content.size).min(BYTES_AT_ONCE.into());
            let _permit = budget.acquire_many(size as u32).await;
            if options.covers_all() && head.whole().is_some() {
                inventory.others.extend(inventory.names);
                let Inventory { others, whole_names, .. } = inventory;
                let survey = self.survey_as_listed(&key, head, &others, whole_names).await?;
                if survey.flaws.is_empty() {
                    return Ok(Some(survey.to_health(&key)));
                }
            }
            Ok(Some(self.survey(&key).await?.to_health(&key)))
        };
        check.await.map_err(|error: Error| error.with_key(&key))
    }
}

/// The key of a document whose names are lost, if `options` spell it.
fn guess(inventory: &Inventory, options: &CheckOptions) -> Option<Key> {
    let owner = layout::owner(inventory.record_keys().next()?)?;
    options.likely_keys().into_iter().find(|key| key.digest() == owner)
}

fn unnamed(inventory: &Inventory, head: &Probe<super::head::Head>) -> Option<Health> {
    let record_key = inventory.record_keys().next()?;
    let damage = match head {
        Probe::Damaged(error) => error.clone(),
        _ => super::head::nameless(record_key),
    };
    Some(Health::unnamed().with_fault(Flaw::new(&damage, Cure::NewHead).to_fault(record_key)))
}

impl Inventory {
    fn record_keys(&self) -> impl Iterator<Item = &String> {
        self.head.iter().chain(&self.names).chain(&self.others)
    }
}
