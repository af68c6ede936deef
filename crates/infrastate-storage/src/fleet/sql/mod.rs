//! Read-only SQL over many states, in SQLite's dialect.
//!
//! The tables are `states`, `resources`, `outputs` and `dependencies`. `docs/reference/tables.md` has
//! their columns.
//!
//! ```
//! use futures_util::TryStreamExt;
//! use infrastate_model::StateQuery;
//! use infrastate_storage::fleet::sql::{Cell, TableOptions, Tables};
//! use infrastate_storage::{Engine, Key, MemoryStore, StateStorage, WriteOptions};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let storage = Engine::new(MemoryStore::new());
//! let state = r#"{"version": 4, "serial": 1, "resources": [{"mode": "managed", "type": "aws_vpc",
//!     "name": "main", "instances": [{"attributes": {"tags": {"Team": "core"}}}]}]}"#;
//! let key = Key::state(StateQuery::new("network", "prod")?);
//! storage.write(&key, state.into(), WriteOptions::new()).await?;
//!
//! let mut tables = Tables::load(&storage, TableOptions::new()).await?;
//! assert!(tables.failures().is_empty());
//! let rows = tables.query("SELECT attributes ->> '$.tags.Team' FROM resources").await?;
//! assert_eq!(rows.try_collect::<Vec<_>>().await?, [[Cell::Text("core".into())]]);
//! # Ok(()) }
//! ```

mod database;
mod index_file;
mod query;
mod state_rows;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::StreamExt;
use infrastate_model::StateFormat;

use self::database::{Database, Lifetime};
pub use self::query::{Cell, Rows};
use self::state_rows::StateRows;
use super::scan;
use crate::document::checksum;
use crate::encryption::{Encryption, Unsealed};
use crate::revisions::in_clear;
use crate::task::blocking;
use crate::{Document, Error, Key, ListOptions, Listed, Result, Revision, StateStorage};

/// How to [load](Tables::load) the tables.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    listing: ListOptions,
    index: Option<PathBuf>,
    shows_sensitive: bool,
    encryption: Encryption,
}

impl TableOptions {
    /// Every state, without its sensitive values, in tables that are kept nowhere.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only the states that `listing` matches.
    #[must_use]
    pub fn with_listing(self, listing: ListOptions) -> Self {
        Self { listing, ..self }
    }

    /// Keeps the tables in the file at `path`, so that the next load reads only the states that
    /// changed. Only the file's owner can read it, and a file that is no index is refused.
    ///
    /// The file holds no sensitive value and nothing of an encrypted state: states whose rows would
    /// have either are read each time. One [`Tables`] at a time has the file, and another waits for
    /// up to a minute.
    #[must_use]
    pub fn with_index(self, path: impl Into<PathBuf>) -> Self {
        Self { index: Some(path.into()), ..self }
    }

    /// Puts sensitive values in the tables. Otherwise no query can see or compare them.
    #[must_use]
    pub fn with_sensitive_values(self, shows_sensitive: bool) -> Self {
        Self { shows_sensitive, ..self }
    }

    /// Opens encrypted states with `encryption`.
    #[must_use]
    pub fn with_encryption(self, encryption: Encryption) -> Self {
        Self { encryption, ..self }
    }
}

/// The states of a storage as they were when they were loaded, ready for queries.
///
/// What does not fit in SQLite's cache goes to the index or to a private temporary file.
#[derive(Debug)]
pub struct Tables {
    database: Arc<Mutex<Database>>,
    failures: Vec<Error>,
    read: u64,
}

impl Tables {
    /// Lists the states of `storage` and reads them, within the bounds of a [`scan`].
    ///
    /// A state that cannot be read has no rows, and is among the [failures](Self::failures). This
    /// fails only if the tables cannot be made.
    pub async fn load<S: StateStorage + Clone + 'static>(
        storage: &S,
        options: TableOptions,
    ) -> Result<Self> {
        let TableOptions { listing, index, shows_sensitive, encryption } = options;
        let (database, unlisted) = blocking(move || {
            let database = Database::open(index.as_deref())?;
            let indexed = database.indexed()?;
            Ok((Arc::new(Mutex::new(database)), Arc::new(Mutex::new(indexed))))
        })
        .await?;

        let indexed = unlisted.clone();
        let select = move |listed: &Listed| {
            let (mut indexed, revision) = (locked(&indexed), listed.revision());
            let current = fingerprint(listed.key(), revision).filter(|fingerprint| {
                indexed.get(fingerprint).is_some_and(|it| !(it.has_secrets && shows_sensitive))
            });
            current.and_then(|it| indexed.remove(&it)).is_none().then(|| revision.clone())
        };
        let target = database.clone();
        let examine = move |key, document, listed| {
            add(target.clone(), encryption.clone(), shows_sensitive, (key, document, listed))
        };
        let mut added = scan::visit(storage, listing, select, examine);
        let (mut failures, mut read) = (Vec::new(), 0);
        while let Some(result) = added.next().await {
            match result {
                Ok(stored) => read += stored.map(|()| 1)?,
                Err(error) => failures.push(error),
            }
        }
        failures.sort_by(|a, b| a.key().cmp(&b.key()));

        let target = database.clone();
        blocking(move || locked(&target).finish(locked(&unlisted).values().map(|it| it.id)))
            .await?;
        Ok(Self { database, failures, read })
    }

    /// Why states are missing from the tables. If there is any, an answer may be incomplete.
    pub fn failures(&self) -> &[Error] {
        &self.failures
    }

    /// How many states were read, as opposed to found in the index.
    pub fn states_read(&self) -> u64 {
        self.read
    }

    /// Fails as [`query`](Self::query) would for `sql`, before any state is read.
    pub fn check(sql: &str) -> Result<()> {
        let mut database = Database::open(None)?;
        database.finish([])?;
        query::prepare(database.connection(), sql).map(drop)
    }

    /// Runs `sql`, and yields the rows as SQLite finds them. Dropping them stops the query.
    ///
    /// Fails with [`InvalidInput`](crate::ErrorKind::InvalidInput) unless `sql` is one `SELECT`. It
    /// cannot write, attach a file, load an extension or run a pragma.
    pub async fn query(&mut self, sql: &str) -> Result<Rows<'_>> {
        query::start(self.database.clone(), sql.to_owned()).await
    }
}

/// The outer error is the state's, and the inner one the database's.
async fn add(
    database: Arc<Mutex<Database>>,
    encryption: Encryption,
    shows_sensitive: bool,
    (key, document, listed): (Key, Document, Revision),
) -> Result<Result<()>> {
    let (stored, read) = (document.bytes().clone(), document.revision().clone());
    let clear = in_clear(&encryption, document, true).await?;
    let is_encrypted = read.format() == Some(StateFormat::Encrypted) || clear != stored;
    let clear = match shows_sensitive && read.format() == Some(StateFormat::Pulumi) {
        true => match encryption.unseal(clear).await? {
            Unsealed { why_not: Some(cause), .. } => return Err(state_rows::unreadable(cause)),
            Unsealed { bytes, .. } => bytes,
        },
        false => clear,
    };
    blocking(move || {
        // The next run compares with the listing, which may tell more of a revision than a read.
        let sum = read.checksum().map_or_else(|| checksum(&stored), str::to_owned);
        let revision = if listed.checksum() == Some(&sum) { listed } else { read };
        let rows = StateRows::new(&key, &revision, clear, is_encrypted, shows_sensitive)?;
        let lifetime = match fingerprint(&key, &revision) {
            Some(_) if is_encrypted || (rows.has_secrets && shows_sensitive) => Lifetime::ThisRun,
            Some(fingerprint) => Lifetime::Indexed(fingerprint),
            None => Lifetime::ThisRun,
        };
        Ok(locked(&database).insert(&rows, lifetime))
    })
    .await
}

/// A hash of all that a state's rows depend on. With the checksum of its bytes in it, rows that
/// match are right whichever store they came from.
fn fingerprint(key: &Key, revision: &Revision) -> Option<String> {
    revision.checksum()?;
    let facts = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), key, revision)).ok()?;
    Some(checksum(&facts))
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
