//! The Publication kind.

use super::{API_VERSION, AppliedStatus, ClusterRef, ReclaimPolicy, SCHEMA, sql_object};
use crate::define::{Node, Report, kind, model};

kind! {
    /// The sending side of logical replication: a set of tables whose changes others may follow.
    ///
    /// It is ready once the operator has applied its latest spec, and has failed if the last
    /// attempt did.
    pub struct Publication {
        required {
            /// What is asked for.
            spec: PublicationSpec,
        }
        optional {
            /// What the operator has observed.
            status / with_status: AppliedStatus,
        }
    }
    api_version: API_VERSION,
    schema: &SCHEMA,
    rules: check,
    readiness: |it| AppliedStatus::readiness(it.status.as_ref(), &it.metadata),
}

model! {
    /// What a [`Publication`] asks for. The cluster, name and database cannot change later.
    pub struct PublicationSpec {
        required {
            /// The Cluster that holds the database.
            cluster: ClusterRef,
            /// The name in PostgreSQL.
            name: String,
            /// The database that holds the tables.
            dbname: String,
            /// Which tables are published.
            target: PublicationTarget,
        }
        optional {
            /// Whether deleting this object drops the publication. The tables always stay.
            publication_reclaim_policy / with_publication_reclaim_policy: ReclaimPolicy,
        }
        maps {
            /// The `WITH` parameters of `CREATE PUBLICATION`.
            parameters / with_parameter: String,
        }
    }
}

model! {
    /// The tables of a [`Publication`]. Exactly one of the two fields must be set.
    #[derive(Default)]
    pub struct PublicationTarget {
        optional {
            /// Whether every table is published, future ones too. It cannot change later.
            all_tables / with_all_tables: bool,
        }
        lists {
            /// The tables and schemas that are published.
            objects / with_objects: PublicationObject,
        }
    }
}

model! {
    /// One table, or all tables of one schema. A [`PublicationTable`] converts into one.
    #[derive(Default)]
    pub struct PublicationObject {
        optional {
            /// The table.
            table / with_table: PublicationTable,
            /// The schema.
            tables_in_schema / with_tables_in_schema: String,
        }
    }
}

impl From<PublicationTable> for PublicationObject {
    fn from(table: PublicationTable) -> Self {
        Self::new().with_table(table)
    }
}

model! {
    /// A table that is published.
    pub struct PublicationTable {
        required {
            /// The table's name.
            name: String,
        }
        optional {
            /// The schema that holds it.
            schema / with_schema: String,
            /// Whether the tables that inherit from it are left out.
            only / with_only: bool,
        }
        lists {
            /// The columns that are published. The default is all.
            columns / with_columns: String,
        }
    }
}

fn check(root: &Node<'_>, report: &mut Report) {
    let spec = root.get("spec");
    sql_object::check_names(&spec, &["name", "dbname"], report);
    let target = spec.get("target");
    check_one_of(&target, ["allTables", "objects"], report);
    let objects = target.get("objects");
    for object in objects.items() {
        check_one_of(&object, ["table", "tablesInSchema"], report);
    }
    let has = |field| objects.items().any(|object| object.at(field).is_set());
    if has("table.columns") && has("tablesInSchema") {
        let hint = "remove `columns`, or list the schema's tables one by one";
        report.error(&objects, "has both a list of columns and a whole schema", hint);
    }
}

fn check_one_of(holder: &Node<'_>, [first, second]: [&str; 2], report: &mut Report) {
    let message = match (holder.get(first).is_set(), holder.get(second).is_set()) {
        (true, true) => format!("has both `{first}` and `{second}`"),
        (false, false) if holder.is_object() => format!("has neither `{first}` nor `{second}`"),
        _ => return,
    };
    report.error(holder, message, "set exactly one of them");
}
