//! Listing documents.
//!
//! The name records are listed first. A head is created before its name record, so a name that the
//! listing of heads does not match belongs to a head that is lost.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future, stream};

use super::entry::Entry;
use super::read::content_lost;
use super::{Engine, advised, at, head, layout};
use crate::record::{PARALLEL_REQUESTS, PageRequest};
use crate::{Error, ErrorKind, ListOptions, ListStream, Listed, Result, Revision, Version};

/// The key of each name record whose head has not been listed yet, by the key of that head.
#[derive(Clone)]
struct Unmatched(Arc<Mutex<HashMap<String, String>>>);

impl Unmatched {
    fn names(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Candidate {
    head_key: String,
    value: Option<Bytes>,
    name_key: Option<String>,
}

impl Engine {
    /// Lists the heads that match `options` and whose record key `is_wanted`, and then an error for
    /// each such head that is lost.
    pub(super) fn list_heads(
        &self,
        options: ListOptions,
        is_wanted: impl Fn(&str) -> bool + Send + 'static,
    ) -> ListStream<'_> {
        let prefix = match options.tenant().filter(|_| !options.includes_every_kind()) {
            Some(tenant) => layout::heads_of(options.kind(), tenant),
            None => layout::HEADS.to_owned(),
        };
        let project = options.project().map(layout::project_digest);
        let may_match = move |candidate: &Candidate| {
            let digests = candidate.name_key.as_ref().zip(project.as_ref());
            is_wanted(&candidate.head_key)
                && !digests
                    .is_some_and(|(name, project)| layout::is_of_other_project(name, project))
        };
        let options = Arc::new(options);
        let listed = (stream::once(self.candidates(prefix)).try_flatten())
            .try_filter(move |candidate| future::ready(may_match(candidate)))
            .map(move |candidate| self.list_head(candidate, options.clone()))
            .buffered(PARALLEL_REQUESTS)
            .try_filter_map(future::ok);
        listed.boxed()
    }

    /// An error for each document that has bodies, but neither a head nor a name record.
    pub(super) fn list_nameless(&self) -> ListStream<'_> {
        let search = async move {
            let mut nameless = BTreeMap::new();
            // Bodies come first, since a head is created before them.
            for prefix in [layout::BODIES, layout::HEADS, layout::NAMES] {
                let mut record_keys = self.records.keys(prefix);
                while let Some(record_key) = record_keys.try_next().await? {
                    let Some(owner) = layout::owner(&record_key) else { continue };
                    match prefix {
                        layout::BODIES => nameless.insert(owner, record_key),
                        _ => nameless.remove(&owner),
                    };
                }
            }
            let report = |record_key: String| {
                let advice = "give its project and stack to `infrastate repair`";
                Err::<Listed, _>(head::nameless(&record_key).with_advice(advice))
            };
            Ok::<_, Error>(stream::iter(nameless.into_values().map(report).collect::<Vec<_>>()))
        };
        stream::once(search).try_flatten().boxed()
    }

    /// Every head under `prefix`, and then those that only a name record tells of.
    async fn candidates(&self, prefix: String) -> Result<stream::BoxStream<'_, Result<Candidate>>> {
        let names = self.records.names(layout::names_of(&prefix));
        let (names, ()) = future::try_join(names, self.records.check_layout()).await?;
        let unmatched = Unmatched(Arc::new(Mutex::new(names)));
        let lost = unmatched.clone();
        let found =
            self.records.list(PageRequest::new(prefix).with_values(true)).map(move |entry| {
                // A listing that breaks off proves nothing about the other heads.
                let (head_key, value) = entry.inspect_err(|_| unmatched.names().clear())?;
                Ok(Candidate { name_key: unmatched.names().remove(&head_key), head_key, value })
            });
        let lost = stream::once(async move {
            let candidate = |(head_key, name_key)| {
                Ok(Candidate { head_key, value: None, name_key: Some(name_key) })
            };
            stream::iter(std::mem::take(&mut *lost.names()).into_iter().map(candidate))
        });
        Ok(found.chain(lost.flatten()).boxed())
    }

    async fn list_head(
        &self,
        candidate: Result<Candidate>,
        options: Arc<ListOptions>,
    ) -> Result<Option<Listed>> {
        let Candidate { head_key, mut value, name_key } = candidate?;
        if value.is_none() {
            value = self.records.get(&head_key).await?.map(|record| record.value().clone());
        }
        let (key, head) = match value.map(|value| self.open_head(&head_key, &value)) {
            Some(Ok(opened)) => opened,
            Some(Err(error)) => return self.report(error, name_key, &options).await,
            None if name_key.is_none() => return Ok(None),
            None => return self.report(head::lost(&head_key), name_key, &options).await,
        };
        if options.matches(&key) && head.newest().is_some_and(|newest| newest.is_loss(&key)) {
            return Err(content_lost(&key));
        }
        let newest = head.newest().filter(|newest| {
            options.matches(&key) && (options.includes_removed() || newest.content.is_some())
        });
        let is_unwritten = options.includes_unwritten() && head.newest().is_none();
        let unwritten = (is_unwritten && head.holder.is_some() && options.matches(&key))
            .then(|| Revision::removal(Version::new("")));
        Ok(newest.map(Entry::to_revision).or(unwritten).map(|revision| {
            head.holder().into_iter().fold(Listed::new(key, revision), Listed::with_holder)
        }))
    }

    /// Says whose head the `error` is about, or drops it if the listing is not about that document.
    async fn report(
        &self,
        error: Error,
        name_key: Option<String>,
        options: &ListOptions,
    ) -> Result<Option<Listed>> {
        let Some(name_key) = name_key else { return Err(advised(error)) };
        match self.records.read_name(&name_key).await {
            Ok(Some(key)) if options.matches(&key) => Err(at(&key)(error)),
            Ok(Some(_)) if error.kind() == ErrorKind::Damaged => Ok(None),
            _ => Err(advised(error)),
        }
    }
}
