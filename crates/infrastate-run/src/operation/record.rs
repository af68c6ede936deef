//! What is kept about each unit between operations. These types are a stored format.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, TryStreamExt, stream};
use infrastate_model::StateQuery;
use infrastate_storage::{
    Capability, HistoryOptions, Key, Kind, ListOptions, Precondition, Revision, StateStorage,
    StateStorageExt, Version, WriteOptions,
};
use serde::{Deserialize, Serialize};

use super::environment::SecretsHash;
use super::identity::Other;
use super::origin::Origin;
use super::stored::{Stored, StoredMap, StoredPath};
use crate::{Error, ErrorKind, Place, Result};

/// A kind of their own keeps records apart from states and from the lock, whatever a unit is called.
pub(crate) const KIND: &str = "infrastate-unit";
const FORMAT: u32 = 1;
const PARALLEL_READS: usize = 16;

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Record {
    pub(super) format: u32,
    /// The units that it may still be using, which are destroyed after it.
    pub(super) dependencies: BTreeSet<String>,
    /// What the last update that its runner completed was given, or else the last attempt.
    pub(super) deployment: Deployment,
    pub(super) has_completed: bool,
    pub(super) has_resource_hooks: bool,
    /// Taken away before a runner starts, so that a run which never ends is no success.
    pub(super) success: Option<Success>,
    pub(super) outputs: StoredMap,
    /// Where its runner says that it is deployed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) place: Option<Place>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) origin: Option<Origin>,
    /// The old state's key, until a rename is complete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) moved_from: Option<String>,
    /// The fields that a later release added, which are written back as they were read.
    #[serde(flatten)]
    pub(super) later: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Deployment {
    pub(super) runner: String,
    pub(super) config: Stored,
    /// With a null for each secret from the environment.
    pub(super) args: StoredMap,
    /// Where each of those goes, and its variable.
    pub(super) secrets: Vec<(StoredPath, String)>,
    pub(super) inputs: StoredMap,
    /// A hash of the runner's fingerprint.
    pub(super) source: String,
    /// The type of each declared output.
    pub(super) declared: BTreeMap<String, String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Success {
    pub(super) operation_id: String,
    /// The version of the state when the update ended. A refresh never moves it.
    pub(super) state: Option<String>,
    pub(super) secrets: Option<SecretsHash>,
    pub(super) has_drifted: bool,
}

impl Record {
    pub(super) fn new(deployment: Deployment) -> Self {
        Self {
            format: FORMAT,
            dependencies: BTreeSet::new(),
            deployment,
            has_completed: false,
            has_resource_hooks: false,
            success: None,
            outputs: StoredMap::new(),
            place: None,
            origin: None,
            moved_from: None,
            later: BTreeMap::new(),
        }
    }

    /// `None` if it is damaged. serde's message is left out, since it may quote a secret.
    fn from_slice(bytes: &[u8]) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        match serde_json::from_slice(bytes) {
            Ok(Header { format }) if format > FORMAT => Err(Error::new(
                ErrorKind::Storage,
                format_args!("it has format {format}, which only a later release reads"),
            )),
            _ => match serde_json::from_slice(bytes) {
                Err(error) if error.to_string().starts_with("unknown field") => Err(Error::new(
                    ErrorKind::Storage,
                    "it has a field that only a later release reads",
                )),
                read => Ok(read.ok()),
            },
        }
    }
}

/// By unit. A record is `None` if it is damaged and is to be replaced.
type Known = BTreeMap<String, (Option<Arc<Record>>, Version)>;

/// One project's records, as read under its lock and written since.
pub(super) struct Records {
    storage: Arc<dyn StateStorage>,
    /// Has the project's tenant, name and cluster.
    scope: StateQuery,
    operator: String,
    known: Mutex<Known>,
    /// In a preview, where the units are that an update would move to a new name.
    old_places: Mutex<BTreeMap<String, StateQuery>>,
}

impl Records {
    pub(super) async fn load(
        storage: Arc<dyn StateStorage>,
        scope: StateQuery,
        operator: String,
        may_replace: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let listing = ListOptions::new().with_kind(Kind::new(KIND)?);
        let listing = listing.with_tenant(scope.tenant()).with_project(scope.project());
        let listing = scope.cluster().into_iter().fold(listing, ListOptions::with_cluster);
        let keys = storage.list_all(listing).await?.into_iter().map(|entry| entry.key().clone());
        let keys: Vec<Key> = keys.filter(|key| key.query().cluster() == scope.cluster()).collect();
        let reads = stream::iter(keys).map(|key| {
            let storage = Arc::clone(&storage);
            async move { storage.get(&key).await.map(|document| Some((key, document?))) }
        });
        let documents: Vec<_> = reads.buffered(PARALLEL_READS).try_collect().await?;

        let mut known = BTreeMap::new();
        for (key, document) in documents.into_iter().flatten() {
            let unit = key.query().stack();
            let record =
                Record::from_slice(document.bytes()).map_err(|error| error.with_context(&key))?;
            if record.is_none() && !may_replace(unit) {
                let advice = "it cannot be read; a forced update of that unit replaces it";
                return Err(Error::new(ErrorKind::Storage, advice).with_context(&key));
            }
            known.insert(unit.to_owned(), (record.map(Arc::new), document.version().clone()));
        }
        Ok(Self {
            storage,
            scope,
            operator,
            known: Mutex::new(known),
            old_places: Mutex::default(),
        })
    }

    pub(super) fn scope(&self) -> &StateQuery {
        &self.scope
    }

    /// Makes `unit` read as the unit `old` of `from`, and stores nothing.
    pub(super) fn look_at(&self, unit: &str, from: &Self, old: &str) -> Result<()> {
        let (query, entry) = (from.query(old)?, from.known().remove(old));
        self.known().extend(entry.map(|entry| (unit.to_owned(), entry)));
        self.old_places().insert(unit.to_owned(), query);
        Ok(())
    }

    /// The tenant's records in other projects and clusters, as far as they can be read.
    pub(super) async fn of_other_projects(&self) -> Result<Vec<Other>> {
        let own = &self.scope;
        let listing = ListOptions::new().with_kind(Kind::new(KIND)?).with_tenant(own.tenant());
        let taken_over: Vec<StateQuery> = self.old_places().values().cloned().collect();
        let (mut keys, mut listed) = (Vec::new(), self.storage.list(listing));
        while let Some(entry) = listed.next().await {
            keys.extend(unless_unreadable(entry)?.map(|entry| entry.key().clone()));
        }
        keys.retain(|key| {
            let query = key.query();
            (query.project(), query.cluster()) != (own.project(), own.cluster())
                && !taken_over.contains(query)
        });
        let reads = stream::iter(keys).map(|key| {
            let storage = Arc::clone(&self.storage);
            async move {
                let document = unless_unreadable(storage.get(&key).await)?.flatten();
                let record = document.and_then(|it| Record::from_slice(it.bytes()).ok().flatten());
                Result::<_>::Ok(record.map(|record| (key.query().clone(), Arc::new(record))))
            }
        });
        let records: Vec<_> = reads.buffered(PARALLEL_READS).try_collect().await?;
        Ok(records.into_iter().flatten().collect())
    }

    /// Where the state and the record of `unit` are.
    pub(super) fn query(&self, unit: &str) -> Result<StateQuery> {
        if let Some(old) = self.old_places().get(unit) {
            return Ok(old.clone());
        }
        scoped(self.scope.project(), unit, self.scope.tenant(), self.scope.cluster())
    }

    pub(super) fn get(&self, unit: &str) -> Option<Arc<Record>> {
        self.known().get(unit)?.0.clone()
    }

    /// The units that have one, by name.
    pub(super) fn units(&self) -> Vec<String> {
        self.known().keys().cloned().collect()
    }

    pub(super) async fn write(&self, unit: &str, record: &Record) -> Result<()> {
        let bytes = serde_json::to_vec(record).map_err(Error::failed)?;
        let (key, options) = self.change(unit)?;
        let version = self.storage.write(&key, bytes.into(), options).await?.version().clone();
        self.known().insert(unit.to_owned(), (Some(Arc::new(record.clone())), version));
        Ok(())
    }

    pub(super) async fn remove(&self, unit: &str) -> Result<()> {
        let (key, options) = self.change(unit)?;
        self.storage.remove(&key, options).await?;
        self.known().remove(unit);
        Ok(())
    }

    /// What tells one content of the state of `unit` from another. `None` if it has no state.
    pub(super) async fn state_version(&self, unit: &str) -> Result<Option<String>> {
        // A checksum still holds after the project is copied to another backend.
        let revision = self.state(&self.query(unit)?).await?;
        Ok(revision.map(|each| each.checksum().unwrap_or(each.version().as_str()).to_owned()))
    }

    /// Fails if the state of `unit` reads as an old revision, which a run would build on.
    pub(super) async fn check_state_is_current(&self, unit: &str) -> Result<()> {
        Ok(self.storage.check_current(&Key::state(self.query(unit)?)).await?)
    }

    /// The current revision of the state at `query`.
    pub(super) async fn state(&self, query: &StateQuery) -> Result<Option<Revision>> {
        let key = Key::state(query.clone());
        let revision = if self.storage.capabilities().has(Capability::History) {
            self.storage.history(&key, HistoryOptions::new().with_limit(1)).await?.pop()
        } else {
            self.storage.get(&key).await?.map(|document| document.revision().clone())
        };
        Ok(revision.filter(|revision| !revision.is_removal()))
    }

    /// The precondition keeps an operation that lost its lock from overwriting its successor's work.
    fn change(&self, unit: &str) -> Result<(Key, WriteOptions)> {
        let unchanged = Precondition::unchanged(self.known().get(unit).map(|(_, version)| version));
        let options = WriteOptions::new().with_precondition(unchanged);
        Ok((Key::new(self.query(unit)?, Kind::new(KIND)?), options.with_operator(&self.operator)))
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn old_places(&self) -> MutexGuard<'_, BTreeMap<String, StateQuery>> {
        self.old_places.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Another project's damage, or its key that we lack, is no reason to stop. An outage is.
pub(super) fn unless_unreadable<T>(read: infrastate_storage::Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.is_retryable() => Err(error.into()),
        read => Ok(read.ok()),
    }
}

pub(crate) fn scoped(
    project: &str,
    stack: &str,
    tenant: Option<&str>,
    cluster: Option<&str>,
) -> Result<StateQuery> {
    let query = StateQuery::new(project, stack)?;
    let query = tenant.into_iter().try_fold(query, StateQuery::with_tenant)?;
    Ok(cluster.into_iter().try_fold(query, StateQuery::with_cluster)?)
}
