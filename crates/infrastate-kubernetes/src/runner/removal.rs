//! Deleting a unit's objects, and only those.

use infrastate_run::{Change, ChangeKind, Error, ErrorKind, Result};
use serde_json::Value as Json;
use tokio::time::Instant;

use super::consent::Consent;
use super::databases::may_hold_data;
use super::handover::Heir;
use super::ledger::{Entry, Ledger};
use super::manifest::{is_terminating, uid};
use super::program::FOUNDATIONS;
use super::session::Session;
use super::succession::policy_field;
use crate::api::items;

/// Why objects are leaving a unit.
#[derive(Clone, Copy)]
pub(super) enum Occasion<'a> {
    Preview,
    Update(&'a Consent),
    Destroy,
}

/// What is to become of an object that has left its unit.
pub(super) enum Fate {
    Delete,
    /// It goes to this unit.
    HandOver(String),
    /// It stays in the cluster and leaves the ledger, for this reason.
    Leave(String),
    /// It stays the unit's until a later run, for this reason.
    Postpone(String),
}

enum Ending {
    /// With what the operator drops from PostgreSQL in consequence.
    Done(ChangeKind, Option<Change>),
    GoneAlready,
    Postponed,
}

impl Session<'_> {
    pub(super) async fn destroy(&self, ledger: &mut Ledger<'_>) -> Result<()> {
        self.check_cluster(ledger).await?;
        // A drop is refused before anything is deleted.
        for entry in ledger.entries.iter().filter(|it| policy_field(&it.address).is_some()) {
            if let Ok(Some((_, live))) = self.reach(entry).await?
                && !is_terminating(&live)
            {
                self.fate(entry, &live, Occasion::Destroy, ledger, &[]).await?;
            }
        }
        self.remove(ledger.entries.clone(), Occasion::Destroy, ledger).await.map(drop)
    }

    /// The data that [`destroy`](Self::destroy) would delete along with the objects.
    pub(super) async fn data_at_stake(&self, ledger: &mut Ledger<'_>) -> Result<Vec<Change>> {
        self.check_cluster(ledger).await?;
        let mut data = Vec::new();
        for entry in ledger.entries.iter().filter(|entry| may_hold_data(&entry.address)) {
            if let Ok(Some((_, live))) = self.reach(entry).await?
                && let Fate::Delete =
                    self.fate(entry, &live, Occasion::Destroy, ledger, &[]).await?
            {
                data.extend(self.drop_on_delete(entry, &live).or_else(|| self.volumes_of(entry)));
            }
        }
        Ok(data)
    }

    /// Deletes `entries`, one after the other. Each leaves the ledger once it is gone.
    pub(super) async fn remove(
        &self,
        entries: Vec<Entry>,
        occasion: Occasion<'_>,
        ledger: &mut Ledger<'_>,
    ) -> Result<Vec<Change>> {
        let (mut changes, is_all) = (Vec::new(), entries.len() == ledger.entries.len());
        for (done, entry) in in_order_of_removal(&entries).into_iter().enumerate() {
            ledger.check_lock()?;
            match self.delete(entry, occasion, ledger).await? {
                Ending::Done(kind, dropped) => {
                    changes.push(self.change(kind, &entry.address));
                    changes.extend(dropped);
                }
                Ending::GoneAlready => {}
                Ending::Postponed => continue,
            }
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

    /// What becomes of `live`, now that `entry` has left the unit. `leaving` has the UIDs of
    /// objects that count as deleted already.
    pub(super) async fn fate(
        &self,
        entry: &Entry,
        live: &Json,
        occasion: Occasion<'_>,
        ledger: &Ledger<'_>,
        leaving: &[String],
    ) -> Result<Fate> {
        // Some kinds are served under two groups, so a manifest can move and keep its object.
        let mut others = ledger.entries.iter().filter(|other| other.address != entry.address);
        if others.any(|other| other.uid.as_deref() == Some(uid(live))) {
            return Ok(Fate::Leave("another manifest stands for it".to_owned()));
        }
        if !self.owns(entry, live) {
            return Ok(Fate::Leave("it is no longer this unit's".to_owned()));
        }
        let heir = match (self.heir(&entry.address, live).await?, occasion) {
            (Some(Heir::Certain(unit)), Occasion::Destroy)
                if self.would_deprive(&unit, live)? =>
            {
                Some(Heir::Certain(unit))
            }
            (Some(_), Occasion::Destroy) if self.still_declares(&entry.address)? => None,
            (heir, _) => heir,
        };
        match (heir, occasion) {
            (Some(Heir::Certain(unit)), _) => return Ok(Fate::HandOver(unit)),
            // There is no later run that could decide.
            (Some(Heir::Possible(unit)), Occasion::Destroy) => {
                if self.request.current_config().is_none() {
                    return Ok(Fate::HandOver(unit));
                }
            }
            (Some(Heir::Possible(unit)), _) => {
                let reason = format!("it is not known yet whether the unit {unit} declares it");
                return Ok(Fate::Postpone(reason));
            }
            (None, _) => {}
        }
        if let Some(reason) = self.check_drop(entry, live, occasion, ledger).await? {
            return Ok(Fate::Postpone(reason));
        }
        Ok(match (self.would_take_along(&entry.address, live, leaving).await?, occasion) {
            (Some(reason), _) => Fate::Leave(reason),
            (None, Occasion::Update(consent)) if !consent.covers(&entry.address) => {
                Fate::Postpone("the preview did not list its deletion".to_owned())
            }
            (None, Occasion::Update(_))
                if self.check_planned(self.drop_on_delete(entry, live).as_slice()).is_err() =>
            {
                Fate::Postpone("the preview did not list what its deletion drops".to_owned())
            }
            (None, _) => Fate::Delete,
        })
    }

    async fn delete(
        &self,
        entry: &Entry,
        occasion: Occasion<'_>,
        ledger: &Ledger<'_>,
    ) -> Result<Ending> {
        let (address, start) = (&entry.address, Instant::now());
        let leave = |reason: &str| {
            self.say(format!("leave {address}: {reason}"));
            Ok(Ending::Done(ChangeKind::Forget, None))
        };
        let (path, mut live) = match self.reach(entry).await? {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(Ending::GoneAlready),
            Err(reason) => return leave(&reason),
        };
        let (mut is_first, what) = (true, address.to_string());
        loop {
            let mut was_sent = false;
            if !is_terminating(&live) {
                // Each request names the version that this was decided on.
                match self.fate(entry, &live, occasion, ledger, &[]).await? {
                    Fate::Delete => {
                        was_sent = self.ask(|| self.api.delete(&path, &live, &what)).await?;
                    }
                    Fate::HandOver(unit) => {
                        if self.hand_over(address, &path, &live, &unit).await? {
                            return leave(&format!("it has moved to the unit {unit}"));
                        }
                    }
                    Fate::Leave(reason) => return leave(&reason),
                    Fate::Postpone(reason) => {
                        self.say(format!("keep {address} for now: {reason}"));
                        return Ok(Ending::Postponed);
                    }
                }
            }
            if (was_sent || is_terminating(&live)) && std::mem::take(&mut is_first) {
                self.say(format!("delete {address}"));
                self.say_what_is_dropped(entry, &live);
            }
            // A namespace takes its time, cannot be called back, and holds nothing that we await.
            if address.is("", "Namespace") && !is_first {
                return Ok(Ending::Done(ChangeKind::Delete, None));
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
                    return Ok(Ending::Done(ChangeKind::Delete, self.drop_on_delete(entry, &live)));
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
