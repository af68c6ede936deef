//! Objects that move from one unit of a project to another.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use infrastate_cty::Value;
use infrastate_run::{ErrorKind, Result};
use infrastate_storage::{ListOptions, StateStorageExt};
use serde_json::{Value as Json, json};

use super::ledger::{Entry, entries_at};
use super::manifest::{Address, all_hold, uid};
use super::program::{Objects, Program};
use super::session::Session;
use super::succession::keeps_alive;

/// What is known of the project's other units. Few runs need it, so it is read on first use.
#[derive(Default)]
pub(super) struct Neighbours {
    peers: OnceLock<Vec<Peer>>,
    ledgers: OnceLock<BTreeMap<String, Vec<Entry>>>,
    pub(super) other_projects: OnceLock<Vec<(String, Entry)>>,
}

/// Another unit of the project file.
pub(super) struct Peer {
    pub(super) unit: String,
    pub(super) is_being_destroyed: bool,
    config: Value,
    variables: BTreeMap<String, Value>,
    sketch: Objects,
}

/// Whether a unit declares an object.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Interest {
    None,
    /// It depends on a value that is not known yet, or on a cluster that is out of reach.
    Possible,
    Certain,
}

/// What a unit may declare of an object.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    Object,
    /// What it manages in PostgreSQL, through an object of another name.
    Managed,
}

impl Subject {
    /// Whether `manifest` declares it. `None` if that depends on something unknown.
    fn is_in(
        self,
        manifest: &Value,
        usual: Option<&str>,
        address: &Address,
        live: &Json,
    ) -> Option<bool> {
        match self {
            Self::Object => address.is_subject_of(manifest, usual),
            Self::Managed => keeps_alive(manifest, usual, address, live),
        }
    }
}

/// What is known of the manifests of one unit.
pub(super) struct Declarer<'a> {
    pub(super) sketch: &'a Objects,
    pub(super) entries: &'a [Entry],
    pub(super) namespace: Option<String>,
    /// Whether its cluster is the one that has the object in question.
    pub(super) sees_it: Option<bool>,
}

impl Declarer<'_> {
    pub(super) fn interest_in(&self, subject: Subject, address: &Address, live: &Json) -> Interest {
        let was_declared = |entry: &Entry| {
            let recorded = entry.uid.as_deref()?;
            match subject {
                Subject::Object => Some(recorded == uid(live)),
                Subject::Managed if recorded == uid(live) => None,
                Subject::Managed => subject.is_in(&entry.manifest, None, address, live),
            }
        };
        let interests = self.sketch.iter().map(|(slot, manifest)| {
            let is_declared = subject.is_in(manifest, self.namespace.as_deref(), address, live);
            // What the manifest stood for last time is the best that is known.
            let recorded = || self.entries.iter().rfind(|entry| entry.slot == *slot);
            match all_hold(&[is_declared, self.sees_it]).or_else(|| was_declared(recorded()?)) {
                Some(true) => Interest::Certain,
                Some(false) => Interest::None,
                None => Interest::Possible,
            }
        });
        interests.max().unwrap_or(Interest::None)
    }
}

/// The unit that declares an object which has left its own.
pub(super) enum Heir {
    Certain(String),
    Possible(String),
}

impl Session<'_> {
    pub(super) async fn heir(&self, address: &Address, live: &Json) -> Result<Option<Heir>> {
        let mut heir = None;
        for Peer { unit, .. } in self.peers()? {
            match self.interest_of(unit, address, live).await? {
                Interest::Certain => return Ok(Some(Heir::Certain(unit.clone()))),
                Interest::Possible => heir = Some(Heir::Possible(unit.clone())),
                Interest::None => {}
            }
        }
        Ok(heir)
    }

    /// Stamps `live` as that of `unit`, which finds it so whenever it runs. Returns false if the
    /// object has changed meanwhile.
    pub(super) async fn hand_over(
        &self,
        address: &Address,
        path: &str,
        live: &Json,
        unit: &str,
    ) -> Result<bool> {
        self.identity.establish().await?;
        let (mut patch, what) = (json!({}), address.to_string());
        self.identity.stamp(unit).write(&mut patch);
        let patched = self.ask(|| self.api.patch_metadata(path, live, &patch["metadata"], &what));
        Ok(patched.await?.is_some())
    }

    /// Whether a unit that is being destroyed has the object in the project file as it is now.
    pub(super) fn still_declares(&self, address: &Address) -> Result<bool> {
        let Some(config) = self.request.current_config() else { return Ok(false) };
        let sketch = Program::of(config, self.request.variables())?.sketch();
        Ok(sketch.values().any(|manifest| address.is_subject_of(manifest, None) != Some(false)))
    }

    pub(super) async fn interest_of(
        &self,
        unit: &str,
        address: &Address,
        live: &Json,
    ) -> Result<Interest> {
        self.interest_in(Subject::Object, unit, address, live).await
    }

    pub(super) async fn interest_in(
        &self,
        subject: Subject,
        unit: &str,
        address: &Address,
        live: &Json,
    ) -> Result<Interest> {
        let Some(peer) = self.peers()?.iter().find(|peer| peer.unit == unit) else {
            // Outside an operation there is no project file that the unit could have left.
            return Ok(if self.is_in_operation() { Interest::None } else { Interest::Certain });
        };
        if peer.sketch.values().all(|it| subject.is_in(it, None, address, live) == Some(false)) {
            return Ok(Interest::None);
        }
        let entries = self.other_ledgers().await?.get(unit).map_or(&[][..], Vec::as_slice);
        let (namespace, sees_it) = match self.view_of(peer, entries, address, live).await {
            Ok((namespace, sees_it)) => (namespace, Some(sees_it)),
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(_) => (None, None),
        };
        let declarer = Declarer { sketch: &peer.sketch, entries, namespace, sees_it };
        Ok(declarer.interest_in(subject, address, live))
    }

    /// The namespace of `peer`, and whether its cluster is the one that has `live`.
    async fn view_of(
        &self,
        peer: &Peer,
        entries: &[Entry],
        address: &Address,
        live: &Json,
    ) -> Result<(Option<String>, bool)> {
        let Peer { config, variables, sketch, .. } = peer;
        let mut session =
            Session::open(self.request, config, variables, self.surroundings, self.redactor)
                .await?;
        session.pin_namespace(sketch, entries);
        // One cluster can have several addresses.
        let sees_it = session.api.server() == self.api.server()
            || session.find(address).await?.is_some_and(|(_, found)| uid(&found) == uid(live));
        Ok((session.namespace.as_str().map(str::to_owned), sees_it))
    }

    pub(super) fn peers(&self) -> Result<&[Peer]> {
        if let Some(peers) = self.neighbours.peers.get() {
            return Ok(peers);
        }
        let peers = self.request.peers().into_iter().map(|peer| {
            let (config, mut variables) = (peer.config().clone(), peer.variables().clone());
            // A null may stand for a secret.
            variables.retain(|_, value| !value.is_null());
            let sketch = Program::of(&config, variables.clone())?.sketch();
            let is_being_destroyed = peer.is_being_destroyed();
            Ok(Peer { unit: peer.unit().to_owned(), is_being_destroyed, config, variables, sketch })
        });
        let peers = peers.collect::<Result<_>>()?;
        Ok(self.neighbours.peers.get_or_init(|| peers))
    }

    /// The entries of the project's other units, those that have left the project file included.
    pub(super) async fn other_ledgers(&self) -> Result<&BTreeMap<String, Vec<Entry>>> {
        if let Some(ledgers) = self.neighbours.ledgers.get() {
            return Ok(ledgers);
        }
        let own = self.request.state_key().query();
        let listing = ListOptions::new().with_tenant(own.tenant()).with_project(own.project());
        let mut ledgers = BTreeMap::new();
        for listed in self.request.storage().list_all(listing).await? {
            let query = listed.key().query();
            if query.cluster() == own.cluster() && query.stack() != own.stack() {
                ledgers.insert(query.stack().to_owned(), entries_at(self.request, query).await?);
            }
        }
        Ok(self.neighbours.ledgers.get_or_init(|| ledgers))
    }
}
