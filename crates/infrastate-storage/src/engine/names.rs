//! What a document is called. Its JSON is part of the stored format.
//!
//! The names are in the head, and again in a *name record*. A listing holds the two against each
//! other, so it can tell whose head is damaged or lost.

use std::collections::HashMap;

use bytes::Bytes;
use futures_util::TryStreamExt;
use infrastate_model::StateQuery;
use serde::{Deserialize, Serialize};

use super::records::{Records, to_json};
use super::{envelope, layout};
use crate::{Key, Kind, Result};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Names {
    kind: String,
    project: String,
    stack: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
}

impl Names {
    pub(super) fn of(key: &Key) -> Self {
        let query = key.query();
        Self {
            kind: key.kind().as_str().to_owned(),
            project: query.project().to_owned(),
            stack: query.stack().to_owned(),
            tenant: query.tenant().map(str::to_owned),
            cluster: query.cluster().map(str::to_owned),
        }
    }

    /// `None` if no key has these names.
    pub(super) fn to_key(&self) -> Option<Key> {
        let mut query = StateQuery::new(&self.project, &self.stack).ok()?;
        if let Some(tenant) = &self.tenant {
            query = query.with_tenant(tenant).ok()?;
        }
        if let Some(cluster) = &self.cluster {
            query = query.with_cluster(cluster).ok()?;
        }
        Some(Key::new(query, Kind::new(&self.kind).ok()?))
    }
}

/// What the name record of `key` holds.
pub(super) fn payload(key: &Key) -> Result<Bytes> {
    to_json(&Names::of(key)).map(Bytes::from)
}

impl Records {
    pub(super) fn name_record(&self, key: &Key) -> Result<(String, Bytes)> {
        let record_key = layout::name(key);
        let record = self.wrap(&record_key, &payload(key)?)?;
        Ok((record_key, record))
    }

    /// The document that the name record at `name_key` names, if there is such a record.
    pub(super) async fn read_name(&self, name_key: &str) -> Result<Option<Key>> {
        let Some(record) = self.get(name_key).await? else { return Ok(None) };
        let key = self.open_json::<Names>(name_key, record.value())?.to_key();
        key.map(Some).ok_or_else(|| envelope::damaged(name_key, "names no document"))
    }

    /// The keys of the name records under `prefix`, by the keys of their heads.
    pub(super) async fn names(&self, prefix: String) -> Result<HashMap<String, String>> {
        let (mut names, mut keys) = (HashMap::<String, String>::new(), self.keys(prefix));
        while let Some(name_key) = keys.try_next().await? {
            // A document of format 1 that was changed since has two. The longer tells its project.
            let longest = names.entry(layout::head_of_name(&name_key)).or_default();
            if name_key.len() > longest.len() {
                *longest = name_key;
            }
        }
        Ok(names)
    }

    /// The document that a record belongs to, if that can be told. It lists every name.
    pub(super) async fn owner_of(&self, record_key: &str) -> Option<Key> {
        let owner = Some(layout::owner(record_key)?);
        let names = self.names(layout::NAMES.to_owned()).await.ok()?;
        let name_key = names.into_values().find(|name_key| layout::owner(name_key) == owner)?;
        self.read_name(&name_key).await.ok()?
    }
}
