//! Keeping a unit in the cluster and the namespace that it was deployed to.

use infrastate_run::{Change, ChangeKind, Error, ErrorKind, Place, Result};

use super::ledger::{Entry, Ledger};
use super::manifest::{Address, named_namespace, uid};
use super::program::Objects;
use super::session::Session;

impl Session<'_> {
    /// Where this run makes its changes. A place is stored in clear, so a secret namespace is left out.
    pub(super) fn place(&self) -> Place {
        let place = Place::new().with_detail("server", self.api.server());
        match self.namespace.as_str().filter(|_| !self.namespace.is_sensitive()) {
            Some(namespace) => place.with_detail("namespace", namespace),
            None => place,
        }
    }

    /// Fails if the kubeconfig has changed since the request's plan was made.
    pub(super) fn check_planned_place(&self) -> Result<()> {
        let planned = self.request.plan().and_then(|plan| plan.place());
        if planned.is_none_or(|planned| *planned == self.place()) {
            return Ok(());
        }
        let message = "its plan was made for another API server or namespace";
        Err(Error::new(ErrorKind::StalePlan, message))
    }

    /// Fails if the unit's objects are in another cluster, where they would be lost sight of.
    pub(super) async fn check_cluster(&self, ledger: &mut Ledger<'_>) -> Result<Vec<Change>> {
        let server = self.api.server();
        ledger.entries.iter().for_each(|entry| self.redactor.add_recorded(&entry.manifest));
        let Some(old) = ledger.entries.iter().find(|entry| entry.server != server) else {
            return Ok(Vec::new());
        };
        // One cluster can have several addresses.
        let mut is_same = false;
        for entry in &ledger.entries {
            let found = self.find(&entry.address).await?;
            is_same |= found.is_some_and(|(_, live)| entry.uid.as_deref() == Some(uid(&live)));
        }
        if is_same {
            ledger.entries.iter_mut().for_each(|entry| server.clone_into(&mut entry.server));
            return Ok(Vec::new());
        }
        let moved_from = self.settings.moved_from.as_deref().map(|url| url.trim_end_matches('/'));
        if moved_from == Some(&old.server) || self.request.options().deletes_unreachable() {
            let lost = ledger.entries.drain(..);
            return Ok(lost.map(|entry| self.change(ChangeKind::Forget, &entry.address)).collect());
        }
        Err(Error::failed(format_args!(
            "the unit was deployed to {0}, and {server} has none of its objects; point it at its \
             cluster, or set kubernetes.moved_from to {0} to forget those objects and deploy it anew",
            old.server
        )))
    }

    /// Makes the namespace that `entries` were deployed to the unit's, unless its settings name
    /// one. The context's is whatever its owner last worked in.
    pub(super) fn pin_namespace(&mut self, sketch: &Objects, entries: &[Entry]) {
        if self.settings.namespace.is_some() {
            return;
        }
        let recorded = entries.iter().rfind(|entry| entry.has_usual_namespace);
        let pinned = recorded.or_else(|| self.inferred_pin(sketch, entries));
        if let Some(namespace) = pinned.and_then(|entry| named_namespace(&entry.manifest)) {
            self.namespace = namespace.clone();
        }
    }

    /// Release 0.1 did not record which objects took the unit's namespace. They are those whose
    /// manifests name none, found by their kind and name, or else by their place under `manifests`.
    fn inferred_pin<'e>(&self, sketch: &Objects, entries: &'e [Entry]) -> Option<&'e Entry> {
        let (named, unnamed): (Vec<_>, Vec<_>) =
            sketch.iter().partition(|(_, manifest)| named_namespace(manifest).is_some());
        let open = entries.iter().filter(|entry| {
            let address = &entry.address;
            let is_named = named.iter().any(|(_, manifest)| Address::of(manifest) == *address);
            entry.is_from_first_release() && !address.namespace.is_empty() && !is_named
        });
        let ranked = open.filter_map(|entry| {
            let Entry { address, slot, .. } = entry;
            let usual = Some(&*address.namespace);
            let by_name =
                unnamed.iter().any(|(_, m)| address.is_subject_of(m, usual) == Some(true));
            let by_slot = unnamed.iter().any(|(each, _)| *each == slot);
            (by_name || by_slot).then(|| ((by_name, usual == self.namespace.as_str()), entry))
        });
        ranked.max_by_key(|(rank, _)| *rank).map(|(_, entry)| entry)
    }
}
