//! The annotations that say whose an object is, and the store's identity that they name.

use std::sync::OnceLock;

use infrastate_model::StateQuery;
use infrastate_run::{Error, ErrorKind, Request, Result};
use infrastate_storage::{Key, Kind, Precondition, StateStorageExt, WriteOptions};
use serde_json::{Value as Json, json};

use crate::api::{encoded, set, unset};

pub(super) const OWNER: &str = "infrastate/owner";
const STORE: &str = "infrastate/store";
/// What the name of each of the runner's field managers starts with.
pub(super) const MANAGER_PREFIX: &str = "infrastate/";

/// The kind and the stack of the document that holds a project's identity in a store.
const KIND: &str = "infrastate-kubernetes";
const STACK: &str = "identity";

/// A unit of one store. A part that an object lacks is empty.
#[derive(Clone, Eq, PartialEq)]
pub(super) struct Stamp {
    /// `PROJECT/UNIT`, with the tenant and the cluster of the state's key if it has them.
    pub(super) owner: String,
    pub(super) store: String,
}

impl Stamp {
    pub(super) fn of(object: &Json) -> Self {
        let read = |key| object["metadata"]["annotations"][key].as_str().unwrap_or_default().into();
        Self { owner: read(OWNER), store: read(STORE) }
    }

    /// Release 0.1 named no store, and anyone can take an annotation off.
    pub(super) fn is_whole(&self) -> bool {
        !self.owner.is_empty() && !self.store.is_empty()
    }

    pub(super) fn is_of_same_project(&self, other: &Self) -> bool {
        self.store == other.store && self.owner.split('/').next() == other.owner.split('/').next()
    }

    pub(super) fn write(&self, object: &mut Json) {
        set(object, &["metadata", "annotations", OWNER], &*self.owner);
        set(object, &["metadata", "annotations", STORE], &*self.store);
    }

    pub(super) fn erase(object: &mut Json) {
        unset(object, "/metadata/annotations", OWNER);
        unset(object, "/metadata/annotations", STORE);
        if object["metadata"]["annotations"] == json!({}) {
            unset(object, "/metadata", "annotations");
        }
    }

    /// The field manager of a new object, within the 128 characters that the server allows.
    pub(super) fn manager(&self) -> String {
        format!("{MANAGER_PREFIX}{:.100}@{:.16}", self.owner, self.store)
    }
}

/// What tells a project in one store from a project of the same name in another.
pub(super) struct Identity<'a> {
    request: &'a Request,
    /// Unset until some unit of the project has been updated.
    store: OnceLock<String>,
}

impl<'a> Identity<'a> {
    pub(super) async fn read(request: &'a Request) -> Result<Self> {
        let identity = Self { request, store: OnceLock::new() };
        identity.catch_up().await?;
        Ok(identity)
    }

    /// Reads it if there was none, since another unit may have stored it meanwhile.
    pub(super) async fn catch_up(&self) -> Result<()> {
        if self.store.get().is_some() {
            return Ok(());
        }
        let key = self.key()?;
        let Some(document) = self.request.storage().get(&key).await? else { return Ok(()) };
        let content: Json = serde_json::from_slice(document.bytes()).unwrap_or_default();
        let id = content["id"].as_str().filter(|id| !id.is_empty());
        let id = id.ok_or_else(|| Error::new(ErrorKind::Storage, format!("{key} has no id")))?;
        self.store.get_or_init(|| id.to_owned());
        Ok(())
    }

    /// Stores a new one, unless there is one.
    pub(super) async fn establish(&self) -> Result<()> {
        if self.store.get().is_some() {
            return Ok(());
        }
        let content = json!({"id": uuid::Uuid::new_v4().simple().to_string()}).to_string();
        let options = WriteOptions::new()
            .with_precondition(Precondition::unchanged(None))
            .with_operator(self.request.operator());
        let written = self.request.storage().write(&self.key()?, content.into(), options).await;
        // Of several units that start together, all but one lose this race.
        self.catch_up().await?;
        match self.store.get() {
            Some(_) => Ok(()),
            None => Err(written.err().map_or_else(
                || Error::new(ErrorKind::Storage, "the project's identity was removed at once"),
                Error::from,
            )),
        }
    }

    /// The stamp of `unit` of this project. Before there is an identity it fits no object.
    pub(super) fn stamp(&self, unit: &str) -> Stamp {
        let store = self.store.get().map_or("none", String::as_str).to_owned();
        Stamp { owner: owner(self.request.state_key().query(), unit), store }
    }

    fn key(&self) -> Result<Key> {
        let own = self.request.state_key().query();
        let query = StateQuery::new(own.project(), STACK)?;
        let query = own.tenant().into_iter().try_fold(query, StateQuery::with_tenant)?;
        let query = own.cluster().into_iter().try_fold(query, StateQuery::with_cluster)?;
        Ok(Key::new(query, Kind::new(KIND)?))
    }
}

/// The [`Stamp::owner`] of `unit` in the project of `query`.
pub(super) fn owner(query: &StateQuery, unit: &str) -> String {
    let scopes = [("tenant", query.tenant()), ("cluster", query.cluster())].into_iter();
    let scopes = scopes.filter_map(|(key, name)| Some(format!(";{key}={}", encoded(name?))));
    format!("{}/{}{}", encoded(query.project()), encoded(unit), scopes.collect::<String>())
}
