//! What a document is called. Its JSON is part of the stored format.
//!
//! The names are in the head, and again in a *name record* that is created with the first body. A
//! listing holds the two against each other, so it can tell whose head is lost.

use infrastate_model::StateQuery;
use serde::{Deserialize, Serialize};

use crate::{Key, Kind};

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
