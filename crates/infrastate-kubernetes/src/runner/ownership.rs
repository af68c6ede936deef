//! Whether a unit may change or delete an object.

use infrastate_run::{Error, Result};
use infrastate_storage::{Capability, HistoryOptions};
use serde_json::Value as Json;

use super::handover::Interest;
use super::ledger::{Entry, Ledger};
use super::manifest::{Address, uid};
use super::session::Session;
use super::stamp::Stamp;

impl Session<'_> {
    /// Whether `live`, which the unit's ledger records as `entry`, still is the unit's.
    pub(super) async fn owns(&self, entry: &Entry, live: &Json) -> Result<bool> {
        self.is_held_by(self.request.unit(), entry, live).await
    }

    /// Fails unless the unit may change `live`. Returns whether that brings it into the state.
    pub(super) async fn claim(
        &self,
        address: &Address,
        path: &str,
        live: Option<&Json>,
        ledger: &Ledger<'_>,
    ) -> Result<bool> {
        let Some(live) = live else { return Ok(false) };
        if let Some(entry) = ledger.get(address)
            && self.owns(entry, live).await?
        {
            return Ok(false);
        }
        if self.settings.adopt == Some(true) {
            return Ok(true);
        }
        // A unit that hands an object over stamps it before it forgets it. So the object is read
        // after the ledgers, and then one of the two shows whose it is.
        self.other_ledgers().await?;
        let live = &self.get(path, address).await?.unwrap_or_else(|| live.clone());
        self.identity.catch_up().await?;

        let (found, own) = (Stamp::of(live), self.stamp());
        let whose = match self.holder(address, live).await? {
            Some(unit) if self.interest_of(&unit, address, live).await? == Interest::Certain => {
                format!("belongs to the unit {}", self.identity.stamp(&unit).owner)
            }
            Some(_) => return Ok(true),
            None if found == own => return Ok(true),
            None if found.owner.is_empty() => "was not made by this unit".to_owned(),
            None if found.store == own.store => format!("belongs to the unit {}", found.owner),
            None => format!("belongs to the unit {} of another project or store", found.owner),
        };
        Err(Error::failed(format_args!(
            "{address} exists and {whose}; set kubernetes.adopt to take it over"
        )))
    }

    /// The other unit of the project whose ledger has `live`, or to which it has been handed.
    async fn holder(&self, address: &Address, live: &Json) -> Result<Option<String>> {
        for (unit, entries) in self.other_ledgers().await? {
            for entry in entries.iter().filter(|entry| entry.address == *address) {
                if self.is_held_by(unit, entry, live).await? {
                    return Ok(Some(unit.clone()));
                }
            }
        }
        let mut units = self.peers()?.iter().map(|peer| &peer.unit);
        Ok(units.find(|unit| self.identity.stamp(unit) == Stamp::of(live)).cloned())
    }

    /// An entry keeps the stamp that its object got, so no rename or copy of the ledger loses it.
    async fn is_held_by(&self, unit: &str, entry: &Entry, live: &Json) -> Result<bool> {
        let (found, current) = (Stamp::of(live), self.identity.stamp(unit));
        if !found.store.is_empty() && !found.owner.is_empty() {
            return Ok(found == current || entry.stamp.as_ref() == Some(&found));
        }
        // The object is from release 0.1, which named no store, or someone took an annotation off.
        let is_named = found.owner == current.owner
            || entry.stamp.as_ref().is_some_and(|stamp| stamp.owner == found.owner);
        match &entry.uid {
            None => Ok(is_named && entry.stamp.is_none()),
            Some(recorded) if recorded != uid(live) => Ok(false),
            Some(_) if is_named || found.owner.is_empty() => Ok(true),
            Some(_) => Ok(entry.stamp.is_none() && self.was_renamed(&found.owner, live).await?),
        }
    }

    /// Whether `owner` is a former name of the ledger that has `live`, and not a unit that adopted
    /// it. A rename removes the state under the old name, which the store's history shows.
    async fn was_renamed(&self, owner: &str, live: &Json) -> Result<bool> {
        let storage = self.request.storage();
        let has_history = storage.capabilities().has(Capability::History);
        let Some(key) = self.identity.state_key(owner).filter(|_| has_history) else {
            return Ok(false);
        };
        let history = storage.history(&key, HistoryOptions::new()).await?;
        let entries = self.entries_at(key.query()).await?;
        Ok(history.iter().any(|revision| revision.is_removal())
            && entries.iter().all(|entry| entry.uid.as_deref() != Some(uid(live))))
    }
}
