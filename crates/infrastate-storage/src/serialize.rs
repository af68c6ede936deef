//! How keys and revisions look to serde. None of it is part of the stored format.

use chrono::{DateTime, Utc};
use infrastate_model::{StateFormat, StateQuery};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Key, Kind, Result, Revision};

/// A misspelt `tenant` would name another document, so an unknown field is refused.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename = "Key")]
struct KeyFields {
    #[serde(default)]
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    project: String,
    stack: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
}

impl KeyFields {
    fn into_key(self) -> infrastate_model::Result<Key> {
        let query = StateQuery::new(self.project, self.stack)?;
        let query = self.tenant.into_iter().try_fold(query, StateQuery::with_tenant)?;
        let query = self.cluster.into_iter().try_fold(query, StateQuery::with_cluster)?;
        Ok(Key::new(query, self.kind))
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let query = self.query();
        let fields = KeyFields {
            kind: self.kind().clone(),
            tenant: query.tenant().map(str::to_owned),
            project: query.project().to_owned(),
            stack: query.stack().to_owned(),
            cluster: query.cluster().map(str::to_owned),
        };
        fields.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        KeyFields::deserialize(deserializer)?.into_key().map_err(de::Error::custom)
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[derive(Serialize)]
#[serde(rename = "Revision")]
struct RevisionFields<'a> {
    revision: Option<u64>,
    removed: bool,
    format: Option<StateFormat>,
    serial: Option<u64>,
    lineage: Option<&'a str>,
    size: u64,
    checksum: Option<&'a str>,
    time: Option<DateTime<Utc>>,
    operator: Option<&'a str>,
    lock_id: Option<&'a str>,
}

impl Serialize for Revision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = RevisionFields {
            revision: self.number(),
            removed: self.is_removal(),
            format: self.format(),
            serial: self.serial(),
            lineage: self.lineage(),
            size: self.size(),
            checksum: self.checksum(),
            time: self.time(),
            operator: self.operator(),
            lock_id: self.lock_id(),
        };
        fields.serialize(serializer)
    }
}
