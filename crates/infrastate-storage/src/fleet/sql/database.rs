//! The SQLite database that holds the tables.
//!
//! Rows that must not reach the index go to temporary tables, and temporary views join the two kinds.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::Value as Sql;
use rusqlite::{Connection, ErrorCode, params_from_iter};

use super::state_rows::{KEY_COLUMNS, StateRows, TABLES};
use super::{index_file, query};
use crate::{Error, ErrorKind, Result};

/// Raise it when a column changes. An index of another layout is emptied.
const LAYOUT: i64 = 1;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Database {
    connection: Connection,
    /// The index's path, for messages.
    index: Option<String>,
    next_id: i64,
    has_temporary_rows: bool,
}

/// A state that has rows in the index.
pub(super) struct Indexed {
    pub(super) id: i64,
    pub(super) has_secrets: bool,
}

/// How long a state's rows are kept.
pub(super) enum Lifetime {
    /// While a listing gives this fingerprint.
    Indexed(String),
    ThisRun,
}

impl Database {
    /// Opens the index, or else a temporary database, and begins to load it.
    pub(super) fn open(index: Option<&Path>) -> Result<Self> {
        let path = index.map(index_file::claim).transpose()?.unwrap_or_default();
        let index = index.map(|path| path.display().to_string());
        let open = || {
            let connection = Connection::open(path)?;
            let next_id = begin(&connection)?;
            Ok((connection, next_id))
        };
        let (connection, next_id) = open().map_err(|cause| failure(index.as_deref(), cause))?;
        Ok(Self { connection, index, next_id, has_temporary_rows: false })
    }

    pub(super) fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }

    /// The states that have rows already, by fingerprint.
    pub(super) fn indexed(&self) -> Result<HashMap<String, Indexed>> {
        let read = || {
            let sql = "SELECT fingerprint, state_id, has_secrets FROM indexed_states";
            let mut statement = self.connection.prepare(sql)?;
            let rows = statement.query_map([], |row| {
                Ok((row.get(0)?, Indexed { id: row.get(1)?, has_secrets: row.get(2)? }))
            })?;
            rows.collect::<rusqlite::Result<_>>()
        };
        read().map_err(|cause| self.failure(cause))
    }

    pub(super) fn insert(&mut self, rows: &StateRows, lifetime: Lifetime) -> Result<()> {
        self.try_insert(rows, lifetime).map_err(|cause| self.failure(cause))
    }

    /// Deletes the rows of the `outdated` states, and from then on allows nothing but queries.
    pub(super) fn finish(&mut self, outdated: impl IntoIterator<Item = i64>) -> Result<()> {
        self.try_finish(outdated).map_err(|cause| self.failure(cause))
    }

    pub(super) fn failure(&self, cause: rusqlite::Error) -> Error {
        failure(self.index.as_deref(), cause)
    }

    fn try_insert(&mut self, rows: &StateRows, lifetime: Lifetime) -> rusqlite::Result<()> {
        let id = Sql::Integer(self.next_id);
        self.next_id += 1;
        let prefix = match lifetime {
            _ if self.index.is_none() => "main.",
            Lifetime::Indexed(fingerprint) => {
                let sql = "INSERT INTO indexed_states VALUES (?, ?, ?)";
                self.connection.execute(sql, (&id, fingerprint, rows.has_secrets))?;
                "main."
            }
            Lifetime::ThisRun => {
                if !std::mem::replace(&mut self.has_temporary_rows, true) {
                    self.connection.execute_batch(&create_tables("temp.unindexed_"))?;
                }
                "temp.unindexed_"
            }
        };
        for ((table, _), table_rows) in TABLES.iter().zip(&rows.tables) {
            let Some(first) = table_rows.first() else { continue };
            let others = ", ?".repeat(rows.key.len() + first.len());
            let sql = format!("INSERT INTO {prefix}{table} VALUES (?{others})");
            let mut statement = self.connection.prepare(&sql)?;
            for row in table_rows {
                statement.execute(params_from_iter(rows.key.iter().chain(row).chain([&id])))?;
            }
        }
        Ok(())
    }

    fn try_finish(&mut self, outdated: impl IntoIterator<Item = i64>) -> rusqlite::Result<()> {
        let mut sql = String::new();
        // After the first load these are there, and making them last is faster.
        if self.index.is_some() {
            let by_state = TABLES.map(|(table, _)| (table, "state_id"));
            for (table, column) in
                [("resources", "type"), ("resources", "id")].iter().chain(&by_state)
            {
                sql +=
                    &format!("CREATE INDEX IF NOT EXISTS {table}_{column} ON {table} ({column});");
            }
        }
        let outdated: Vec<String> = outdated.into_iter().map(|id| id.to_string()).collect();
        if !outdated.is_empty() {
            for table in every_table() {
                sql += &format!("DELETE FROM {table} WHERE state_id IN ({});", outdated.join(","));
            }
        }
        for (table, _) in TABLES.iter().filter(|_| self.has_temporary_rows) {
            sql += &format!(
                "CREATE TEMP VIEW {table} AS \
                 SELECT * FROM main.{table} UNION ALL SELECT * FROM temp.unindexed_{table};"
            );
        }
        self.connection.execute_batch(&(sql + "COMMIT;"))?;
        query::restrict(&mut self.connection)
    }
}

/// Takes the file, lays it out if need be, and starts a transaction. Returns an unused state ID.
fn begin(connection: &Connection) -> rusqlite::Result<i64> {
    connection.busy_timeout(LONGEST_WAIT)?;
    // The lock outlasts each commit, or another run could put its own states under this one's query.
    connection.execute_batch("BEGIN EXCLUSIVE")?;
    for pragma in ["PRAGMA main.locking_mode = EXCLUSIVE", "PRAGMA main.secure_delete = ON"] {
        connection.query_row(pragma, [], |_| Ok(()))?;
    }
    if connection.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0))? != LAYOUT {
        let drops: String =
            every_table().map(|table| format!("DROP TABLE IF EXISTS {table};")).collect();
        // Committed at once, so that a run which is killed leaves a file that the next one knows.
        connection.execute_batch(&format!(
            "{drops} {} CREATE TABLE indexed_states \
             (state_id INTEGER PRIMARY KEY, fingerprint TEXT, has_secrets INTEGER); \
             PRAGMA application_id = {}; PRAGMA user_version = {LAYOUT}; COMMIT; BEGIN EXCLUSIVE;",
            create_tables("main."),
            i32::from_be_bytes(index_file::APPLICATION_ID),
        ))?;
    }
    let sql = "SELECT coalesce(max(state_id), 0) + 1 FROM indexed_states";
    connection.query_row(sql, [], |row| row.get(0))
}

fn every_table() -> impl Iterator<Item = &'static str> {
    TABLES.into_iter().map(|(table, _)| table).chain(["indexed_states"])
}

fn create_tables(prefix: &str) -> String {
    let create = |(table, columns)| {
        format!("CREATE TABLE {prefix}{table} ({KEY_COLUMNS}, {columns}, state_id INTEGER);")
    };
    TABLES.map(create).concat()
}

fn failure(index: Option<&str>, cause: rusqlite::Error) -> Error {
    let (kind, message) = match (index, cause.sqlite_error_code()) {
        (None, _) => (ErrorKind::Other, "cannot keep the tables in a temporary file".to_owned()),
        (Some(path), Some(ErrorCode::DatabaseBusy)) => {
            (ErrorKind::Unavailable, format!("another query is using the index {path}"))
        }
        (Some(path), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) => {
            (ErrorKind::Damaged, format!("delete the index {path}, which is damaged"))
        }
        (Some(path), _) => (ErrorKind::Other, format!("cannot use the index {path}")),
    };
    Error::new(kind, message).with_source(cause.to_string())
}
