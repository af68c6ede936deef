//! Listing documents.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future, stream};

use super::names::Names;
use super::{Engine, envelope, head, layout};
use crate::record::{PARALLEL_REQUESTS, PageRequest};
use crate::{Error, ListOptions, ListStream, Listed, Result};

/// The keys of the heads that the store has listed. `None` once its listing has broken off.
#[derive(Clone)]
struct Seen(Arc<Mutex<Option<HashSet<String>>>>);

impl Seen {
    fn keys(&self) -> MutexGuard<'_, Option<HashSet<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, entry: &Result<(String, Option<Bytes>)>) {
        match (&mut *self.keys(), entry) {
            (Some(keys), Ok((record_key, _))) => drop(keys.insert(record_key.clone())),
            (keys, _) => *keys = None,
        }
    }
}

impl Engine {
    /// Lists the heads that match `options` and whose record key `is_wanted`, and then an error for
    /// each such head that is lost.
    pub(super) fn list_heads(
        &self,
        options: ListOptions,
        is_wanted: impl Fn(&str) -> bool + Copy + Send + 'static,
    ) -> ListStream<'_> {
        let prefix = match options.tenant().filter(|_| !options.includes_every_kind()) {
            Some(tenant) => layout::heads_of(options.kind(), tenant),
            None => layout::HEADS.to_owned(),
        };
        let seen = Seen(Arc::new(Mutex::new(Some(HashSet::new()))));
        let lost = self.lost_heads(&prefix, seen.clone(), options.clone(), is_wanted);
        let found = (self.records.list(PageRequest::new(prefix).with_values(true)))
            .inspect(move |entry| seen.note(entry))
            .try_filter(move |(record_key, _)| future::ready(is_wanted(record_key)))
            .map(move |entry| self.list_head(entry))
            .buffered(PARALLEL_REQUESTS)
            .try_filter_map(move |listed| {
                future::ok(listed.filter(|listed| {
                    options.matches(listed.key())
                        && (options.includes_removed() || !listed.revision().is_removal())
                }))
            });
        found.chain(lost).boxed()
    }

    /// Errors only. It is polled once `seen` is complete.
    fn lost_heads(
        &self,
        prefix: &str,
        seen: Seen,
        options: ListOptions,
        is_wanted: impl Fn(&str) -> bool + Send + 'static,
    ) -> ListStream<'_> {
        let (names, options) = (layout::names_of(prefix), Arc::new(options));
        let checks = async move {
            let Some(seen) = seen.keys().take() else { return Ok(stream::empty().boxed()) };
            self.records.check_layout().await?;
            let unseen = self.records.keys(names).try_filter(move |name_key| {
                let head_key = layout::head_of_name(name_key);
                future::ready(!seen.contains(&head_key) && is_wanted(&head_key))
            });
            let checks =
                unseen.and_then(move |name_key| self.check_head(name_key, options.clone()));
            Ok::<_, Error>(checks.boxed())
        };
        let faults = stream::once(checks).try_flatten();
        faults.filter_map(|checked| future::ready(checked.err().map(Err))).boxed()
    }

    /// Looks again, since the document may have been created after the heads were listed.
    async fn check_head(&self, name_key: String, options: Arc<ListOptions>) -> Result<()> {
        if self.records.get(&layout::head_of_name(&name_key)).await?.is_some() {
            return Ok(());
        }
        let Some(record) = self.records.get(&name_key).await? else { return Ok(()) };
        let names: Names = self.records.open_json(&name_key, record.value())?;
        let key =
            names.to_key().ok_or_else(|| envelope::damaged(&name_key, "names no document"))?;
        if options.matches(&key) { Err(head::lost(&key)) } else { Ok(()) }
    }

    async fn list_head(&self, entry: Result<(String, Option<Bytes>)>) -> Result<Option<Listed>> {
        let (record_key, mut value) = entry?;
        if value.is_none() {
            value = self.records.get(&record_key).await?.map(|record| record.value().clone());
        }
        let Some(value) = value else { return Ok(None) };
        let (key, head) = self.open_head(&record_key, &value)?;
        Ok(head.newest().map(|newest| {
            let listed = Listed::new(key, newest.to_revision());
            match head.holder() {
                Some(holder) => listed.with_holder(holder),
                None => listed,
            }
        }))
    }
}
