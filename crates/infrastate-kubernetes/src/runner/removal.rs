//! Deleting a unit's objects, and only those.

use infrastate_run::{Change, ChangeKind, Error, ErrorKind, Result};
use serde_json::Value as Json;
use tokio::time::Instant;

use super::ledger::{Entry, Ledger};
use super::manifest::{is_terminating, uid};
use super::program::FOUNDATIONS;
use super::session::Session;
use crate::api::items;

impl Session<'_> {
    pub(super) async fn destroy(&self, ledger: &mut Ledger<'_>) -> Result<()> {
        self.check_cluster(ledger).await?;
        self.remove(ledger.entries.clone(), ledger).await.map(drop)
    }

    /// Deletes `entries`, one after the other. Each leaves the ledger once it is gone.
    pub(super) async fn remove(
        &self,
        entries: Vec<Entry>,
        ledger: &mut Ledger<'_>,
    ) -> Result<Vec<Change>> {
        let (mut changes, is_all) = (Vec::new(), entries.len() == ledger.entries.len());
        for (done, entry) in in_order_of_removal(&entries).into_iter().enumerate() {
            ledger.check_lock()?;
            let kind = self.delete(entry, ledger).await?;
            changes.extend(kind.map(|kind| self.change(kind, &entry.address)));
            ledger.forget(&entry.address);
            if is_all {
                self.request.reporter().progress(done as u64 + 1, Some(entries.len() as u64));
            }
        }
        Ok(changes)
    }

    /// The object that `entry` records. The inner error says that it is not to be asked for again.
    pub(super) async fn reach(
        &self,
        entry: &Entry,
    ) -> Result<Result<Option<(String, Json)>, String>> {
        match self.find(&entry.address).await {
            Err(error)
                if error.kind() != ErrorKind::Cancelled
                    && self.request.options().deletes_unreachable() =>
            {
                Ok(Err(error.to_string()))
            }
            found => found.map(Ok),
        }
    }

    /// Why `live` must stay, although `entry` has left the unit. `leaving` has the UIDs of objects
    /// that count as deleted already.
    pub(super) async fn reason_to_keep(
        &self,
        entry: &Entry,
        live: &Json,
        ledger: &Ledger<'_>,
        leaving: &[String],
    ) -> Result<Option<String>> {
        // Some kinds are served under two groups, so a manifest can move and keep its object.
        let mut others = ledger.entries.iter().filter(|other| other.address != entry.address);
        if others.any(|other| other.uid.as_deref() == Some(uid(live))) {
            return Ok(Some("another manifest stands for it".to_owned()));
        }
        if !self.owns(live, Some(entry)) {
            return Ok(Some("it is no longer this unit's".to_owned()));
        }
        self.would_take_along(&entry.address, live, leaving).await
    }

    async fn delete(&self, entry: &Entry, ledger: &Ledger<'_>) -> Result<Option<ChangeKind>> {
        let (address, start) = (&entry.address, Instant::now());
        let leave = |reason: &str| {
            self.say(format!("leave {address}: {reason}"));
            Ok(Some(ChangeKind::Forget))
        };
        let (path, mut live) = match self.reach(entry).await? {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(None),
            Err(reason) => return leave(&reason),
        };
        let (mut is_first, what) = (true, address.to_string());
        loop {
            let mut was_sent = false;
            if !is_terminating(&live) {
                // The delete names the version that this was decided on.
                if let Some(reason) = self.reason_to_keep(entry, &live, ledger, &[]).await? {
                    return leave(&reason);
                }
                was_sent = self.ask(|| self.api.delete(&path, &live, &what)).await?;
            }
            if (was_sent || is_terminating(&live)) && std::mem::take(&mut is_first) {
                self.say(format!("delete {address}"));
            }
            // A namespace takes its time, cannot be called back, and holds nothing that we await.
            if address.is("", "Namespace") && !is_first {
                return Ok(Some(ChangeKind::Delete));
            }
            if !was_sent && !self.pause(start, ledger).await? {
                let finalizers =
                    items(&live, "/metadata/finalizers").iter().filter_map(Json::as_str);
                return Err(Error::failed(format_args!(
                    "{address} is still there after {}; its finalizers are [{}]",
                    self.timeout,
                    finalizers.collect::<Vec<_>>().join(", ")
                )));
            }
            match self.get(&path, address).await? {
                Some(now) if uid(&now) == uid(&live) => live = now,
                _ => {
                    self.publish_end(&live);
                    return Ok(Some(ChangeKind::Delete));
                }
            }
        }
    }
}

/// From the last applied to the first, and what holds other objects after those in any case.
pub(super) fn in_order_of_removal(entries: &[Entry]) -> Vec<&Entry> {
    let mut ordered: Vec<_> = entries.iter().rev().collect();
    ordered.sort_by_key(|entry| FOUNDATIONS.contains(&&*entry.address.kind));
    ordered
}
