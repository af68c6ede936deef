//! One database, role, publication or subscription that passes from one object to another.

use infrastate_cty::Value;
use infrastate_kinds::cnpg::Dropped;
use infrastate_run::{Error, Result};
use serde_json::Value as Json;

use super::databases::known_parts;
use super::handover::{Declarer, Interest, Subject};
use super::ledger::{Entry, Ledger};
use super::manifest::{Address, all_hold, part_at};
use super::program::{Objects, Program};
use super::removal::Occasion;
use super::session::Session;

/// The kinds whose objects each manage one thing in PostgreSQL, and their reclaim policies.
const POLICIES: [(&str, &str); 4] = [
    ("Database", "databaseReclaimPolicy"),
    ("DatabaseRole", "databaseRoleReclaimPolicy"),
    ("Publication", "publicationReclaimPolicy"),
    ("Subscription", "subscriptionReclaimPolicy"),
];

/// The fields that say which thing that is.
const IDENTITY: [&[&str]; 3] =
    [&["spec", "cluster", "name"], &["spec", "dbname"], &["spec", "name"]];

impl Session<'_> {
    /// The objects that have left the unit and manage the same thing as one of `successors`. The
    /// operator applies no successor while they exist.
    pub(super) fn predecessors(
        &self,
        successors: &[&Entry],
        sketch: &Objects,
        ledger: &Ledger<'_>,
    ) -> Vec<Entry> {
        let usual = self.namespace.as_str();
        let is_succeeded = |old: &&Entry| {
            let (address, Some(object)) = (&old.address, known_parts(&old.manifest)) else {
                return false;
            };
            successors.iter().any(|it| succeeds(&it.manifest, None, address, &object) == Some(true))
                && sketch.values().all(|it| address.is_subject_of(it, usual) == Some(false))
        };
        ledger.entries.iter().filter(is_succeeded).cloned().collect()
    }

    /// Whether deleting `live` would drop something from under `unit`, which declares it too.
    pub(super) fn would_deprive(&self, unit: &str, live: &Json) -> Result<bool> {
        let stays = self.peers()?.iter().any(|it| it.unit == unit && !it.is_being_destroyed);
        Ok(stays && Dropped::by_deleting(live).is_some())
    }

    /// Fails if deleting `live` would drop something that the project still declares. Returns a
    /// reason to wait if that is not known yet.
    pub(super) async fn check_drop(
        &self,
        entry: &Entry,
        live: &Json,
        occasion: Occasion<'_>,
        ledger: &Ledger<'_>,
    ) -> Result<Option<String>> {
        let (address, is_destroy) = (&entry.address, matches!(occasion, Occasion::Destroy));
        let (Some(dropped), Some(policy)) = (Dropped::by_deleting(live), policy_field(address))
        else {
            return Ok(None);
        };
        let mut interests = Vec::new();
        if !is_destroy {
            let own = Declarer {
                sketch: &Program::new(self.request)?.sketch(),
                entries: &ledger.entries,
                namespace: self.namespace.as_str().map(str::to_owned),
                sees_it: Some(true),
            };
            interests.push((own.interest_in(Subject::Managed, address, live), self.request.unit()));
        }
        for peer in self.peers()?.iter().filter(|peer| !peer.is_being_destroyed) {
            let interest = self.interest_in(Subject::Managed, &peer.unit, address, live).await?;
            interests.push((interest, &peer.unit));
        }
        let thing = self.name_of(&dropped, entry);
        let (unit, declares) = match interests.into_iter().max() {
            Some((Interest::Certain, unit)) => (unit, "declares"),
            Some((Interest::Possible, unit)) if is_destroy => (unit, "may declare"),
            Some((Interest::Possible, unit)) => {
                let reason =
                    format!("it is not known yet whether the unit {unit} declares {thing}");
                return Ok(Some(reason));
            }
            _ => return Ok(None),
        };
        let Address { kind, namespace, name, .. } = address;
        Err(Error::failed(format_args!(
            "deleting {address} would drop the {thing}, which the unit {unit} {declares} under \
             another object name. To keep it, give that object the name {name}, or first run: \
             kubectl -n {namespace} patch {kind}.{} {name} --type=merge \
             -p '{{\"spec\":{{\"{policy}\":\"retain\"}}}}'. To drop it, take the other object \
             out of the project for one run",
            address.group()
        )))
    }
}

/// The field of `spec` that holds the reclaim policy, if the kind at `address` has one.
pub(super) fn policy_field(address: &Address) -> Option<&'static str> {
    let found = POLICIES.iter().find(|(kind, _)| address.is("postgresql.cnpg.io", kind));
    found.map(|(_, field)| *field)
}

/// Whether `manifest` [succeeds] the `object` at `address`, and wants the thing to exist.
pub(super) fn keeps_alive(
    manifest: &Value,
    usual: Option<&str>,
    address: &Address,
    object: &Json,
) -> Option<bool> {
    let ensure = part_at(manifest, &["spec", "ensure"]).and_then(Value::as_str);
    all_hold(&[succeeds(manifest, usual, address, object), Some(ensure != Some("absent"))])
}

/// Whether `manifest` is another object that manages the same thing as the `object` at `address`.
/// `None` if that depends on something unknown.
fn succeeds(
    manifest: &Value,
    usual: Option<&str>,
    address: &Address,
    object: &Json,
) -> Option<bool> {
    if policy_field(address).is_none() {
        return Some(false);
    }
    let name = Address::of(manifest).name;
    let mut conditions = vec![
        (!name.is_empty()).then(|| name != address.name),
        Address { name, ..address.clone() }.is_subject_of(manifest, usual),
    ];
    conditions.extend(IDENTITY.map(|keys| {
        let ours = keys.iter().fold(object, |part, key| &part[*key]).as_str();
        match part_at(manifest, keys) {
            Some(part) if part.is_unknown() => None,
            part => Some(part.and_then(Value::as_str) == ours),
        }
    }));
    all_hold(&conditions)
}
