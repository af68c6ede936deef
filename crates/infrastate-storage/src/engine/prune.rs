//! Deleting old revisions, with no lock, clock or grace period.

use std::collections::HashSet;

use futures_util::{TryStreamExt, future};

use super::commit::Step;
use super::head::Head;
use super::{Engine, layout};
use crate::record::PARALLEL_REQUESTS;
use crate::{HistoryOptions, Key, PruneOptions, Result};

impl Engine {
    pub(super) async fn prune_history(&self, key: &Key, options: &PruneOptions) -> Result<u64> {
        // If the latest revision is damaged, the older ones are all that is left.
        self.read_document(key, None).await?;
        let floor = self.wanted_floor(key, options).await?;

        let mut pruned = 0;
        let raise_floor = |mut head: Head| {
            if floor <= head.floor {
                return Ok(Step::Done(head));
            }
            pruned = floor - head.floor;
            head.floor = floor;
            Ok(Step::put(head.clone(), head))
        };
        let head = self.commit(key, raise_floor).await?;
        self.sweep(key, head).await?;
        Ok(pruned)
    }

    /// Never past the newest revision.
    async fn wanted_floor(&self, key: &Key, options: &PruneOptions) -> Result<u64> {
        let head = self.load_head(key).await?.head;
        let by_count = head.newest_number().saturating_sub(options.keep()) + 1;
        let Some(since) = options.keep_since() else { return Ok(by_count) };
        let (_, entries) = self.kept_entries(key, head, &HistoryOptions::new()).await?;
        let first_recent = entries.iter().find(|entry| entry.time >= since);
        Ok(first_recent.map_or(by_count, |entry| entry.revision.min(by_count)))
    }

    /// Deletes what no kept revision needs, the leavings of failed writes included.
    async fn sweep(&self, key: &Key, head: Head) -> Result<()> {
        let (head, entries) = self.kept_entries(key, head, &HistoryOptions::new()).await?;
        let kept: HashSet<(u64, &str)> = (entries.iter().flat_map(|entry| &entry.chain))
            .map(|body| (body.revision, body.nonce.as_str()))
            .collect();
        // A body above the newest revision may belong to a write that is about to commit.
        self.delete_where(layout::bodies_of(key), |record_key| {
            layout::body_of_part(record_key)
                .is_some_and(|body| body.0 <= head.newest_number() && !kept.contains(&body))
        })
        .await?;
        self.delete_where(layout::pages_of(key), |record_key| {
            layout::index_of_page(record_key).is_some_and(|page| page < head.page_of(head.floor))
        })
        .await
    }

    /// Lists before it deletes, since a store's cursor may be a position.
    async fn delete_where(
        &self,
        prefix: String,
        is_garbage: impl Fn(&str) -> bool + Send + Sync,
    ) -> Result<()> {
        let garbage: Vec<String> = (self.records.keys(prefix))
            .try_filter(|record_key| future::ready(is_garbage(record_key)))
            .try_collect()
            .await?;
        futures_util::stream::iter(garbage.into_iter().map(Ok))
            .try_for_each_concurrent(PARALLEL_REQUESTS, |record_key| {
                self.records.delete(record_key)
            })
            .await
    }
}
