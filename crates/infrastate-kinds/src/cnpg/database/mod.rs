//! The Database kind.

pub(crate) mod contents;
mod rules;

use super::status::unseen;
use super::{
    API_VERSION, ClusterRef, DatabaseExtension, DatabaseSchema, Ensure, ForeignDataWrapper,
    ForeignServer, ReclaimPolicy, SCHEMA, sql_object,
};
use crate::define::{kind, model};
use crate::manifest::Readiness;

kind! {
    /// One database in a [`Cluster`](super::Cluster), with its schemas, extensions and foreign
    /// servers.
    ///
    /// It is ready once the operator has applied its latest spec, and has failed if the last
    /// attempt did.
    ///
    /// ```
    /// use infrastate_kinds::cnpg::{Database, DatabaseSpec};
    /// use infrastate_kinds::manifest::Kind;
    ///
    /// // The Cluster, the database's name in PostgreSQL, and its owner.
    /// let spec = DatabaseSpec::new("orders", "shop", "app").with_extensions(["vector"]);
    /// assert!(Database::new("orders-shop", spec).validate().is_empty());
    /// ```
    pub struct Database {
        required {
            /// What is asked for.
            spec: DatabaseSpec,
        }
        optional {
            /// What the operator has observed.
            status / with_status: DatabaseStatus,
        }
    }
    api_version: API_VERSION,
    schema: &SCHEMA,
    rules: rules::check,
    readiness: readiness,
}

model! {
    /// What a [`Database`] asks for. The cluster, name, template, encoding and the settings of
    /// the locale cannot change later.
    pub struct DatabaseSpec {
        required {
            /// The Cluster that holds the database.
            cluster: ClusterRef,
            /// The name in PostgreSQL.
            name: String,
            /// The role that owns the database.
            owner: String,
        }
        optional {
            /// Whether the database should exist. `absent` drops it with its data.
            ensure / with_ensure: Ensure,
            /// Whether deleting this object drops the database with its data.
            database_reclaim_policy / with_database_reclaim_policy: ReclaimPolicy,
            /// The database that this one starts as a copy of.
            template / with_template: String,
            /// The character set, such as `UTF8`.
            encoding / with_encoding: String,
            /// The locale, both for sorting and for classifying characters.
            locale / with_locale: String,
            /// `libc`, `icu` or `builtin`.
            locale_provider / with_locale_provider: String,
            /// The locale for sorting.
            locale_collate / with_locale_collate: String,
            /// The locale for classifying characters.
            #[serde(rename = "localeCType")]
            locale_ctype / with_locale_ctype: String,
            /// The locale of the provider `icu`.
            icu_locale / with_icu_locale: String,
            /// Further sorting rules for the provider `icu`.
            icu_rules / with_icu_rules: String,
            /// The locale of the provider `builtin`.
            builtin_locale / with_builtin_locale: String,
            /// The version of the collation to record.
            collation_version / with_collation_version: String,
            /// Whether any role that can create databases may copy this one.
            is_template / with_is_template: bool,
            /// Whether clients may connect.
            allow_connections / with_allow_connections: bool,
            /// The most connections at once, or -1 for no limit.
            connection_limit / with_connection_limit: i64,
            /// The default tablespace.
            tablespace / with_tablespace: String,
        }
        lists {
            /// The schemas to create or drop.
            schemas / with_schemas: DatabaseSchema,
            /// The extensions to create or drop.
            extensions / with_extensions: DatabaseExtension,
            /// The foreign data wrappers to create or drop.
            fdws / with_fdws: ForeignDataWrapper,
            /// The foreign servers to create or drop.
            servers / with_servers: ForeignServer,
        }
    }
}

model! {
    /// What the operator has observed of a [`Database`].
    #[derive(Default)]
    pub struct DatabaseStatus {
        optional {
            /// Whether the last attempt succeeded. It is absent while the operator waits.
            applied / with_applied: bool,
            /// Why the attempt failed, or what the operator waits for.
            message / with_message: String,
            /// The last generation that was applied with success.
            observed_generation / with_observed_generation: i64,
        }
        lists {
            /// The outcome for each schema.
            schemas / with_schemas: DatabaseObjectStatus,
            /// The outcome for each extension.
            extensions / with_extensions: DatabaseObjectStatus,
            /// The outcome for each foreign data wrapper.
            fdws / with_fdws: DatabaseObjectStatus,
            /// The outcome for each foreign server.
            servers / with_servers: DatabaseObjectStatus,
        }
    }
}

model! {
    /// The outcome for one schema, extension, wrapper or server of a [`Database`].
    pub struct DatabaseObjectStatus {
        required {
            /// Its name.
            name: String,
            /// Whether the operator could apply it.
            applied: bool,
        }
        optional {
            /// Why it could not.
            message / with_message: String,
        }
    }
}

fn readiness(database: &Database) -> Readiness {
    let Some(status) = &database.status else { return unseen() };
    // The status's own message says only that some part failed.
    let parts = [
        ("schema", &status.schemas),
        ("extension", &status.extensions),
        ("wrapper", &status.fdws),
        ("server", &status.servers),
    ];
    let failures = parts.into_iter().flat_map(|(noun, list)| {
        let failed = list.iter().flatten().filter(|part| !part.applied);
        failed.map(move |part| {
            super::status::with_detail(format!("{noun} {}", part.name), part.message.as_deref())
        })
    });
    let causes: Vec<_> = status.message.iter().cloned().chain(failures).collect();
    let message = causes.join("; ");
    sql_object::readiness(
        status.applied,
        Some(&message),
        status.observed_generation,
        &database.metadata,
    )
}
