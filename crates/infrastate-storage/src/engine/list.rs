//! Listing documents.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future};

use super::{Engine, layout};
use crate::record::{PARALLEL_REQUESTS, PageRequest};
use crate::{ListOptions, ListStream, Listed, Result};

impl Engine {
    /// Lists the heads that match `options` and whose record key `is_wanted`.
    pub(super) fn list_heads(
        &self,
        options: ListOptions,
        is_wanted: impl Fn(&str) -> bool + Send + 'static,
    ) -> ListStream<'_> {
        let prefix = match options.tenant() {
            Some(tenant) => layout::heads_of(options.kind(), tenant),
            None => layout::HEADS.to_owned(),
        };
        self.records
            .list(PageRequest::new(prefix).with_values(true))
            .try_filter(move |(record_key, _)| future::ready(is_wanted(record_key)))
            .map(move |entry| self.list_head(entry))
            .buffered(PARALLEL_REQUESTS)
            .try_filter_map(move |listed| {
                future::ok(listed.filter(|listed| {
                    options.matches(listed.key())
                        && (options.includes_removed() || !listed.revision().is_removal())
                }))
            })
            .boxed()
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
