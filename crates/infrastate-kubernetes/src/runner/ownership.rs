//! Whether a unit may change or delete an object.

use infrastate_model::StateFormat;
use infrastate_run::{Error, Result};
use infrastate_storage::{ListOptions, StateStorageExt};
use serde_json::Value as Json;

use super::handover::{Heir, Interest};
use super::ledger::{Entry, Ledger, entries_at};
use super::manifest::{Address, uid};
use super::session::Session;
use super::stamp::{Stamp, owner};

impl Session<'_> {
    /// Whether `live`, which the unit's ledger records as `entry`, still is the unit's.
    pub(super) fn owns(&self, entry: &Entry, live: &Json) -> bool {
        self.is_held_by(self.unit(), entry, live)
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
        if ledger.get(address).is_some_and(|entry| self.owns(entry, live)) {
            return Ok(false);
        }
        if self.settings.adopt == Some(true) {
            return match self.heir(address, live).await? {
                Some(Heir::Certain(unit)) => Err(self.declared_twice(address, live, &unit)),
                _ => Ok(true),
            };
        }
        // A unit that hands an object over stamps it before it forgets it. So the object is read
        // after the ledgers, and then one of the two shows whose it is.
        self.other_ledgers().await?;
        let live = &self.get(path, address).await?.unwrap_or_else(|| live.clone());
        self.identity.catch_up().await?;

        let (found, own) = (Stamp::of(live), self.stamp());
        let successor = match found.store == own.store {
            true => self.successor(live).await?,
            false => None,
        };
        let whose = match (successor, self.holder(address, live).await?) {
            (Some(owner), _) => format!("belongs to the unit {owner}"),
            (_, Some(unit))
                if self.interest_of(&unit, address, live).await? == Interest::Certain =>
            {
                if self.is_in_operation() {
                    return Err(self.declared_twice(address, live, &unit));
                }
                format!("belongs to the unit {}", self.identity.stamp(&unit).owner)
            }
            (_, Some(_)) => return Ok(true),
            _ if found == own => return Ok(true),
            // It was handed to a unit that left the project before it had recorded the object.
            _ if self.is_in_operation() && found.is_of_same_project(&own) => return Ok(true),
            _ if found.owner.is_empty() => "was not made by this unit".to_owned(),
            _ if found.store == own.store => format!("belongs to the unit {}", found.owner),
            _ => format!("belongs to the unit {} of another project or store", found.owner),
        };
        Err(Error::failed(format_args!(
            "{address} exists and {whose}; set kubernetes.adopt to take it over"
        )))
    }

    fn declared_twice(&self, address: &Address, live: &Json, unit: &str) -> Error {
        let other = self.identity.stamp(unit).owner;
        let conflict = match Stamp::of(live).owner == other {
            true => format!("exists and belongs to the unit {other}; that unit still declares it"),
            false => format!("is also declared by the unit {other}"),
        };
        Error::failed(format_args!("{address} {conflict}, so remove it from one of the two units"))
    }

    /// The other unit of the project whose ledger has `live`, or to which it has been handed.
    async fn holder(&self, address: &Address, live: &Json) -> Result<Option<String>> {
        for (unit, entries) in self.other_ledgers().await? {
            let mut recorded = entries.iter().filter(|entry| entry.address == *address);
            if recorded.any(|entry| self.is_held_by(unit, entry, live)) {
                return Ok(Some(unit.clone()));
            }
        }
        let mut units = self.peers()?.iter().map(|peer| &peer.unit);
        Ok(units.find(|unit| self.identity.stamp(unit) == Stamp::of(live)).cloned())
    }

    /// An entry keeps the stamp that its object got, so no rename or copy of the ledger loses it.
    fn is_held_by(&self, unit: &str, entry: &Entry, live: &Json) -> bool {
        let (found, current) = (Stamp::of(live), self.identity.stamp(unit));
        if found.is_whole() {
            return found == current || entry.stamp.as_ref() == Some(&found);
        }
        // The object is from release 0.1, which named no store, or someone took an annotation off.
        let is_named = found.owner == current.owner
            || entry.stamp.as_ref().is_some_and(|stamp| stamp.owner == found.owner);
        match &entry.uid {
            Some(recorded) => recorded == uid(live) && (is_named || found.owner.is_empty()),
            None => is_named && entry.is_from_first_release(),
        }
    }

    /// The unit of another project whose ledger has `live`. A renamed project's objects keep the
    /// old stamp until they are next applied, and a new project may have taken the old name.
    async fn successor(&self, live: &Json) -> Result<Option<String>> {
        let (storage, own) = (self.request.storage(), self.request.state_key().query());
        let cache = &self.neighbours.other_projects;
        if cache.get().is_none() {
            let mut found = Vec::new();
            for listed in storage.list_all(ListOptions::new().with_tenant(own.tenant())).await? {
                let query = listed.key().query();
                let is_typed =
                    listed.revision().format().is_none_or(|it| it == StateFormat::Kusion);
                if is_typed && query.project() != own.project() {
                    let entries = entries_at(self.request, query).await?.into_iter();
                    found.extend(entries.map(|entry| (owner(query, query.stack()), entry)));
                }
            }
            cache.get_or_init(|| found);
        }
        let has_it = |(_, entry): &&(String, Entry)| {
            entry.uid.as_deref() == Some(uid(live)) && entry.stamp == Some(Stamp::of(live))
        };
        Ok(cache.get().into_iter().flatten().find(has_it).map(|(unit, _)| unit.clone()))
    }
}
