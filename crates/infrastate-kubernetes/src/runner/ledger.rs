//! The unit's `State`: every object that it has applied, or is about to.

use std::time::Duration;

use infrastate_cty::Value;
use infrastate_model::{Lock, Resource, State, StateQuery};
use infrastate_run::{Error, ErrorKind, Request, Result};
use infrastate_storage::{Capability, GuardOptions, Key, LockGuard, StateStorageExt};

use super::manifest::Address;
use super::program::Slot;
use super::stamp::{Stamp, owner};

const RESOURCE_TYPE: &str = "Kubernetes";
const LEASE: Duration = Duration::from_secs(30);

/// One object of the unit.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) address: Address,
    pub(super) slot: Slot,
    /// With its namespace and its marks.
    pub(super) manifest: Value,
    pub(super) server: String,
    /// Whether it is in the unit's namespace because its manifest names none.
    pub(super) has_usual_namespace: bool,
    /// What it was applied with. Release 0.1 recorded none.
    pub(super) stamp: Option<Stamp>,
    /// `None` until the server has confirmed the object.
    pub(super) uid: Option<String>,
}

pub(super) struct Ledger<'a> {
    /// In the order in which they were applied.
    pub(super) entries: Vec<Entry>,
    request: &'a Request,
    stored: State,
    guard: Option<LockGuard>,
}

impl<'a> Ledger<'a> {
    /// The entries as they are stored. Changes to them are never saved.
    pub(super) async fn read(request: &'a Request) -> Result<Self> {
        let query = request.state_key().query();
        let stored = request.storage().get_latest_state(query).await?;
        let stored = stored.unwrap_or_else(|| State::new(query));
        let mut entries: Vec<_> =
            stored.resources.iter().map(Entry::read).collect::<Result<_>>()?;
        recall_former_name(request, query, &mut entries).await?;
        Ok(Self { entries, request, stored, guard: None })
    }

    /// Takes the state's lock until [`close`](Self::close).
    pub(super) async fn lock(request: &'a Request, operation: &str) -> Result<Self> {
        let lock =
            Lock::new(operation).with_who(request.operator()).with_info(request.operation_id());
        let options = match request.storage().capabilities().has(Capability::Leases) {
            true => GuardOptions::new().with_lease(LEASE),
            false => GuardOptions::new(),
        };
        let guard = request.storage().acquire(request.state_key(), lock, options).await?;
        match Self::read(request).await {
            Ok(ledger) => Ok(Self { guard: Some(guard), ..ledger }),
            Err(error) => {
                let _ = guard.release().await;
                Err(error)
            }
        }
    }

    pub(super) fn get(&self, address: &Address) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.address == *address)
    }

    /// Puts `entry` last, in the place of any for the same object.
    pub(super) fn put(&mut self, entry: Entry) {
        self.forget(&entry.address);
        self.entries.push(entry);
    }

    pub(super) fn forget(&mut self, address: &Address) {
        self.entries.retain(|entry| entry.address != *address);
    }

    /// Fails if someone else may be working on the unit by now.
    pub(super) fn check_lock(&self) -> Result<()> {
        match self.guard.as_ref().is_some_and(LockGuard::is_lost) {
            true => Err(Error::new(ErrorKind::LockLost, "the lock on the unit's state was lost")),
            false => Ok(()),
        }
    }

    /// Writes the state, if it has changed.
    pub(super) async fn save(&mut self) -> Result<()> {
        let resources = self.entries.iter().enumerate().map(|(nth, entry)| entry.to_resource(nth));
        let mut state = self.stored.clone();
        state.resources = resources.collect();
        let Some(guard) = self.guard.as_ref().filter(|_| state != self.stored) else {
            return Ok(());
        };
        let operator = self.request.operator();
        state.operator = Some(operator.to_owned()).filter(|name| !name.is_empty());
        let options = guard.write_options().with_operator(operator);
        state.serial = self.request.storage().apply_with(&state, options).await?.serial;
        self.stored = state;
        Ok(())
    }

    /// Saves and unlocks, however the run ended. The first failure is the result.
    pub(super) async fn close<T>(mut self, result: Result<T>) -> Result<T> {
        let saved = self.save().await;
        let released = match self.guard {
            Some(guard) => guard.release().await,
            None => Ok(()),
        };
        let value = result?;
        saved?;
        Ok(released.map(|()| value)?)
    }
}

/// The entries of the state at `query`. That of another runner has none.
pub(super) async fn entries_at(request: &Request, query: &StateQuery) -> Result<Vec<Entry>> {
    let state = match request.storage().get_latest_state(query).await {
        Err(error) if error.kind() == infrastate_storage::ErrorKind::InvalidState => None,
        state => state?,
    };
    let resources = state.iter().flat_map(|state| &state.resources);
    let mut entries: Vec<_> = resources.filter_map(|resource| Entry::read(resource).ok()).collect();
    recall_former_name(request, query, &mut entries).await?;
    Ok(entries)
}

/// Release 0.1 stamped objects with the names of their state, and did not record that. A rename or
/// a copy moves the state's bytes, which still have those names.
async fn recall_former_name(
    request: &Request,
    query: &StateQuery,
    entries: &mut [Entry],
) -> Result<()> {
    if entries.iter().all(|entry| entry.stamp.is_some()) {
        return Ok(());
    }
    let document = request.storage().get(&Key::from(query)).await?;
    let written =
        document.and_then(|found| State::from_bytes(found.into_bytes()).ok()?.query().ok());
    if let Some(former) = written.filter(|written| written != query) {
        let stamp = Stamp { owner: owner(&former, former.stack()), store: String::new() };
        for entry in entries {
            entry.stamp.get_or_insert_with(|| stamp.clone());
        }
    }
    Ok(())
}

impl Entry {
    /// Whether release 0.1 was the last to apply the object.
    pub(super) fn is_from_first_release(&self) -> bool {
        self.stamp.as_ref().is_none_or(|stamp| stamp.store.is_empty())
    }

    /// Whether this release has applied the object, and so is the only manager of its fields.
    pub(super) fn is_settled(&self) -> bool {
        !self.is_from_first_release() && self.uid.is_some()
    }

    fn read(resource: &Resource) -> Result<Self> {
        let extension = |name: &str| resource.extensions.get(name);
        let text = |name| extension(name).and_then(Value::as_str).map(str::to_owned);
        let manifest = Value::object(resource.attributes.clone());
        let (RESOURCE_TYPE, Some(name), Some(server)) =
            (resource.resource_type.as_str(), text("manifest"), text("server"))
        else {
            let id = &resource.id;
            return Err(Error::failed(format_args!(
                "the unit's state holds {id:?}, which this runner did not apply"
            )));
        };
        let index = extension("index").and_then(Value::as_u64).and_then(|n| n.try_into().ok());
        let slot = Slot { name, index };
        Ok(Self {
            address: Address::of(&manifest),
            slot,
            manifest,
            server,
            has_usual_namespace: extension("usual_namespace").is_some(),
            stamp: text("owner").zip(text("store")).map(|(owner, store)| Stamp { owner, store }),
            uid: text("uid"),
        })
    }

    fn to_resource(&self, position: usize) -> Resource {
        let Address { api_version, kind, namespace, name } = &self.address;
        let is_sensitive = |key| {
            let part = self.manifest.get("metadata").and_then(|metadata| metadata.get(key));
            part.is_some_and(Value::is_sensitive)
        };
        // An ID cannot be marked, and is printed.
        let id = match namespace.as_str() {
            _ if is_sensitive("name") || is_sensitive("namespace") => {
                format!("{api_version}:{kind}:(sensitive):{position}")
            }
            "" => format!("{api_version}:{kind}:{name}"),
            _ => format!("{api_version}:{kind}:{namespace}:{name}"),
        };
        let mut resource = Resource::new(id, RESOURCE_TYPE)
            .with_extension("manifest", self.slot.name.as_str())
            .with_extension("server", self.server.as_str());
        resource.attributes.extend(self.manifest.entries().map(|(key, v)| (key.into(), v.clone())));
        resource.extensions.extend(self.slot.index.map(|index| ("index".into(), index.into())));
        resource.extensions.extend(self.uid.as_deref().map(|uid| ("uid".into(), uid.into())));
        if let Some(Stamp { owner, store }) = &self.stamp {
            resource = resource.with_extension("owner", &**owner).with_extension("store", &**store);
        }
        if self.has_usual_namespace {
            resource = resource.with_extension("usual_namespace", true);
        }
        resource
    }
}
