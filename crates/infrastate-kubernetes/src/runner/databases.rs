//! What CloudNativePG's kinds do beyond their own objects: they drop things from PostgreSQL, have
//! fields that cannot change, and name each other.

use infrastate_cty::Value;
use infrastate_kinds::cnpg::{Dropped, Links, immutable_fields};
use infrastate_kinds::manifest::FieldPath;
use infrastate_run::{Change, ChangeKind, Error, ErrorKind, Result};
use serde_json::Value as Json;

use super::ledger::Entry;
use super::manifest::Address;
use super::program::Slot;
use super::session::Session;
use super::succession::policy_field;
use super::validation::{locate, standing_in};

/// The manifest with a null for each part that is unknown, if it is one of CloudNativePG's.
pub(super) fn known_parts(manifest: &Value) -> Option<Json> {
    let is_ours = Address::of(manifest).group().ends_with(".cnpg.io");
    is_ours.then(|| standing_in(manifest, &Json::Null, FieldPath::root(), &mut Vec::new()))
}

/// Whether applying `manifest` could drop anything.
pub(super) fn may_drop(manifest: &Value) -> bool {
    known_parts(manifest).is_some_and(|json| !Dropped::by_applying(&json, None).is_empty())
}

/// Whether data can go when the object at `address` does.
pub(super) fn may_hold_data(address: &Address) -> bool {
    policy_field(address).is_some() || is_cluster(address)
}

fn is_cluster(address: &Address) -> bool {
    address.is("postgresql.cnpg.io", "Cluster")
}

impl Session<'_> {
    /// A deletion for each thing that applying `entry` drops from PostgreSQL.
    pub(super) fn drops_on_apply(&self, entry: &Entry, live: Option<&Json>) -> Vec<Change> {
        let Some(manifest) = known_parts(&entry.manifest) else { return Vec::new() };
        Dropped::by_applying(&manifest, live).iter().map(|it| self.deletion(it, entry)).collect()
    }

    /// The deletion in PostgreSQL that follows that of `live`.
    pub(super) fn drop_on_delete(&self, entry: &Entry, live: &Json) -> Option<Change> {
        Dropped::by_deleting(live).map(|dropped| self.deletion(&dropped, entry))
    }

    /// The deletion of a Cluster's data, if `entry` is one.
    pub(super) fn volumes_of(&self, entry: &Entry) -> Option<Change> {
        let resource = format!("every database of {}, with its volume claims", entry.address);
        let change = Change::new(ChangeKind::Delete, self.redactor.hide(&resource));
        is_cluster(&entry.address).then_some(change)
    }

    /// Says what data goes with `live`, which is being deleted.
    pub(super) fn say_what_is_dropped(&self, entry: &Entry, live: &Json) {
        if let Some(dropped) = self.drop_on_delete(entry, live) {
            self.say(format!("{dropped}, as its reclaim policy is delete"));
        } else if is_cluster(&entry.address) {
            self.say(format!("delete the volume claims of {}, with its data", entry.address));
        }
    }

    fn deletion(&self, dropped: &Dropped, entry: &Entry) -> Change {
        let resource = format!("{} of {}", self.name_of(dropped, entry), entry.address);
        Change::new(ChangeKind::Delete, self.redactor.hide(&resource))
    }

    /// Such as `database "shop"`.
    pub(super) fn name_of(&self, dropped: &Dropped, entry: &Entry) -> String {
        let (_, written, _) = locate(&entry.manifest, dropped.path());
        let name = match written.is_sensitive() || written.is_unknown() {
            true => written.to_string(),
            false => format!("{:?}", self.redactor.hide(dropped.name())),
        };
        format!("{} {name}", dropped.noun())
    }

    /// Fails if `entry` gives a field that cannot change another value than `live` has. Returns a
    /// warning for each such field that it adds or removes.
    pub(super) fn check_immutable(
        &self,
        entry: &Entry,
        recorded: Option<&Entry>,
        live: &Json,
    ) -> Result<Vec<String>> {
        let (address, mut warnings, mut changed) = (&entry.address, Vec::new(), Vec::new());
        // Without validation, the operator may be one with other rules.
        let Some(wanted) = known_parts(&entry.manifest).filter(|_| self.validates()) else {
            return Ok(warnings);
        };
        let before = recorded.and_then(|old| known_parts(&old.manifest)).unwrap_or_default();
        for field in immutable_fields(&wanted) {
            let [old, new, applied] =
                [live, &wanted, &before].map(|it| field.find(it).filter(|part| !part.is_null()));
            let how = match (old, new) {
                (Some(old), Some(new)) if old != new => {
                    changed.push(field.to_string());
                    continue;
                }
                (None, Some(_)) => "adding",
                (Some(_), None) if locate(&entry.manifest, &field).1.is_unknown() => continue,
                (Some(_), None) if applied.is_some() => "removing",
                _ => continue,
            };
            warnings
                .push(format!("{address}: {field} is immutable, so {how} it may have no effect"));
        }
        if changed.is_empty() {
            return Ok(warnings);
        }
        // A new object takes over what PostgreSQL has under the same name, as it is.
        let is_same_thing =
            policy_field(address).is_some() && changed.iter().all(|field| !field.ends_with("name"));
        let names = if is_same_thing { "metadata.name and spec.name" } else { "metadata.name" };
        let message = format!(
            "{address}: {} cannot change once the object exists (immutable); keep the old value, \
             or declare a new object with another {names}, to which no data is copied",
            changed.join(" and ")
        );
        Err(Error::new(ErrorKind::InvalidValue, message))
    }

    /// Says what is wrong between the manifests. A warning quotes names, and takes a missing field
    /// for a fault, so manifests with a secret or unknown part are left out.
    pub(super) fn warn_of_links(&self, slots: &[&Slot], manifests: &[Value]) {
        let mut links = Links::new();
        for manifest in manifests {
            let is_plain = !manifest.contains_unknown() && !manifest.contains_sensitive();
            links.add(&known_parts(manifest).filter(|_| is_plain).unwrap_or_default());
        }
        for warning in links.warnings() {
            let (slot, found) = (slots[warning.index()], warning.diagnostic());
            let (path, message, hint) = (found.path(), found.message(), found.hint());
            self.say(format!("warning: {slot}.{path}: {message}; {hint}"));
        }
    }
}
