//! Where a cluster's first data comes from.

use std::collections::BTreeMap;
use std::fmt;

use crate::define::model;
use crate::manifest::{KeySelector, LocalObjectReference};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cnpg::{BarmanObjectStore, Plugin};

model! {
    /// Where a cluster's first data comes from. One method may be set, and each converts into this.
    #[derive(Default)]
    pub struct Bootstrap {
        optional {
            /// Start empty.
            initdb / with_initdb: InitDb,
            /// Restore a backup.
            recovery / with_recovery: Recovery,
            /// Copy a running server.
            #[serde(rename = "pg_basebackup")]
            pg_basebackup / with_pg_basebackup: PgBaseBackup,
        }
    }
}

impl From<InitDb> for Bootstrap {
    fn from(method: InitDb) -> Self {
        Self::new().with_initdb(method)
    }
}

impl From<Recovery> for Bootstrap {
    fn from(method: Recovery) -> Self {
        Self::new().with_recovery(method)
    }
}

impl From<PgBaseBackup> for Bootstrap {
    fn from(method: PgBaseBackup) -> Self {
        Self::new().with_pg_basebackup(method)
    }
}

model! {
    /// A new, empty database.
    #[derive(Default)]
    pub struct InitDb {
        optional {
            /// The application's database. The default is `app`.
            database / with_database: String,
            /// Its owner. The default is the database's name.
            owner / with_owner: String,
            /// A Secret with the owner's name and password. The operator makes one by default.
            secret / with_secret: LocalObjectReference,
            /// The encoding. The default is `UTF8`.
            encoding / with_encoding: String,
            /// Whether pages carry checksums.
            data_checksums / with_data_checksums: bool,
            /// `libc`, `icu` or `builtin`.
            locale_provider / with_locale_provider: String,
            /// The ICU locale, which needs the provider `icu`.
            icu_locale / with_icu_locale: String,
        }
    }
}

model! {
    /// A restore from a backup.
    #[derive(Default)]
    pub struct Recovery {
        optional {
            /// The [`ExternalCluster`] whose archive is read.
            source / with_source: String,
            /// A [`Backup`](crate::cnpg::Backup) in the same namespace, in place of `source`.
            backup / with_backup: LocalObjectReference,
            /// Where replay stops. The default is the end of the archive.
            recovery_target / with_recovery_target: RecoveryTarget,
        }
    }
}

model! {
    /// Where a recovery stops. At most one `target_` field may be set.
    #[derive(Default)]
    pub struct RecoveryTarget {
        optional {
            /// The base backup to start from. Every target but a time or an LSN needs it.
            #[serde(rename = "backupID")]
            backup_id / with_backup_id: String,
            /// An instant, in RFC 3339 or as PostgreSQL prints it.
            target_time / with_target_time: String,
            /// A position in the WAL, such as `0/3000060`.
            #[serde(rename = "targetLSN")]
            target_lsn / with_target_lsn: String,
            /// A restore point made by `pg_create_restore_point`.
            target_name / with_target_name: String,
            /// A transaction ID.
            #[serde(rename = "targetXID")]
            target_xid / with_target_xid: String,
            /// Whether to stop as soon as the data is consistent.
            target_immediate / with_target_immediate: bool,
            /// Whether to stop just before the target, and not just after.
            exclusive / with_exclusive: bool,
        }
    }
}

model! {
    /// A copy of a running server.
    pub struct PgBaseBackup {
        required {
            /// The [`ExternalCluster`] to copy.
            source: String,
        }
    }
}

model! {
    /// A server or archive outside the cluster. It needs connection parameters, a store or a plugin.
    pub struct ExternalCluster {
        required {
            /// The name that [`Bootstrap`] refers to.
            name: String,
        }
        optional {
            /// How to connect to the server.
            connection_parameters / with_connection_parameters: ConnectionParameters,
            /// The Secret key that holds the connection's password.
            password / with_password: KeySelector,
            /// The server's archive.
            barman_object_store / with_barman_object_store: BarmanObjectStore,
            /// The plugin that reads the server's archive.
            plugin / with_plugin: Plugin,
        }
    }
}

/// libpq's parameters, such as `host` and `user`. `Debug` hides passwords.
///
/// ```
/// use infrastate_kinds::cnpg::ExternalCluster;
///
/// let live = ExternalCluster::new("live").with_connection_parameters([("host", "pg.example.com")]);
/// assert_eq!(live.connection_parameters.unwrap().get("host"), Some("pg.example.com"));
/// ```
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(description = "libpq's parameters, such as `host` and `user`.")]
pub struct ConnectionParameters(BTreeMap<String, String>);

impl ConnectionParameters {
    /// The value of the parameter `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Names and values, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for ConnectionParameters {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl<K: Into<String>, V: Into<String>, const N: usize> From<[(K, V); N]> for ConnectionParameters {
    fn from(entries: [(K, V); N]) -> Self {
        entries.into_iter().collect()
    }
}

impl From<BTreeMap<String, String>> for ConnectionParameters {
    fn from(entries: BTreeMap<String, String>) -> Self {
        Self(entries)
    }
}

impl fmt::Debug for ConnectionParameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `dbname` is not among them, because it may be a whole connection string.
        const SAFE: [&str; 4] = ["host", "port", "user", "sslmode"];
        let shown = self.0.iter().map(|(name, value)| {
            (name, if SAFE.contains(&name.as_str()) { value } else { "(hidden)" })
        });
        f.debug_map().entries(shown).finish()
    }
}
