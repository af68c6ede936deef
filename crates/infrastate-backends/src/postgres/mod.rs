//! Records in one table of a PostgreSQL database: `postgres://user:password@host:5432/database`.
//!
//! Any number of processes may share the table. What the URL leaves out is taken from libpq's
//! environment variables, such as `PGPASSWORD` and `PGSSLMODE`.

mod listen;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use infrastate_storage::backend::config_from_url;
use infrastate_storage::backend::{BackendConfig, BackendUrl, EngineConfig, OpenContext};
use infrastate_storage::record::{Committed, Page, PageRequest, Record, RecordStore};
use infrastate_storage::watch::Notifications;
use infrastate_storage::{Error, ErrorKind, Result, StateStorage, Version};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, ToSql, Type};

use crate::remote::pg::{self, Connector, MAKE_DURABLE, PgConfig};
use crate::remote::pool::{Connect, Pool};
use crate::remote::retry_while_opening;
use crate::remote::sql::{ServerConfig, quoted};
use crate::table::{self, PAGE_LENGTH, Put, TableConfig};

/// The SQL that creates the table `infrastate_records` and the view `infrastate_states`, for a
/// migration that runs before the store is opened with `skip_table_creation`.
pub const SCHEMA: &str = include_str!("schema.sql");

type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    #[serde(flatten)]
    store: StoreConfig,
    #[serde(flatten)]
    engine: EngineConfig,
}

#[derive(Deserialize, JsonSchema)]
struct StoreConfig {
    /// The schema of the table, which is created if it is missing. By default the user's search
    /// path decides.
    schema: Option<String>,
    #[serde(flatten)]
    table: TableConfig,
    #[serde(flatten)]
    connection: PgConfig,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        ServerConfig::url_attributes(url)
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let store = PostgresStore::connect(self.store, context.is_read_only());
        self.engine.open(context, store).await
    }
}

/// A [`RecordStore`] in a PostgreSQL table, over a pool of connections that its clones share.
///
/// ```no_run
/// use infrastate_backends::postgres::PostgresStore;
/// use infrastate_storage::Engine;
///
/// # async fn run() -> infrastate_storage::Result<()> {
/// let store = PostgresStore::open("postgres://deploy@db.internal/infra?sslmode=verify-full").await?;
/// let storage = Engine::new(store);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct PostgresStore {
    pool: Arc<Pool<Connector>>,
    /// Quoted.
    table: String,
    /// Whether the server has `pg_notify`, and lets this user call it.
    may_notify: bool,
}

impl PostgresStore {
    /// Connects to `url`, and creates the table if it is missing. The URL's query takes the
    /// backend's attributes, but not the engine's. This reads libpq's environment variables.
    ///
    /// Fails if the URL is wrong, or the server cannot be reached or refuses.
    pub async fn open(url: &str) -> Result<Self> {
        Self::connect(config_from_url(url, ServerConfig::url_attributes)?, false).await
    }

    async fn connect(config: StoreConfig, read_only: bool) -> Result<Self> {
        let schema = config.schema.map(|schema| quoted(&schema, '"')).transpose()?;
        let qualifier = schema.as_ref().map(|schema| format!("{schema}.")).unwrap_or_default();
        let table = format!("{qualifier}{}", quoted(&config.table.table(), '"')?);
        let view = format!("{qualifier}{}", quoted(&config.table.view(), '"')?);
        let connection = pg::with_environment(config.connection)?;
        let pool = Arc::new(Pool::new(Connector::new(&connection).await?, &connection.server));
        let store = Self { pool, table, may_notify: false };
        let may_notify = retry_while_opening(|| async {
            // Creating needs privileges even with IF NOT EXISTS, so look first.
            let look = "SELECT to_regclass($1) IS NOT NULL, to_regnamespace($2) IS NOT NULL,
                               pg_get_viewdef(to_regclass($3)::oid),
                               has_function_privilege(
                                   to_regprocedure('pg_catalog.pg_notify(text,text)')::oid, 'execute')";
            let names: &Parameters<'_> =
                &[(&store.table, Type::TEXT), (&schema, Type::TEXT), (&view, Type::TEXT)];
            let rows = store.query(look, names).await?;
            let has = |index| rows.iter().any(|row| row.try_get(index).unwrap_or(false));
            if has(0) {
                let definition = rows.first().and_then(|row| row.try_get(2).ok());
                let update = definition.and_then(|it| config.table.view_update(it, SCHEMA));
                if let Some(update) = update.filter(|_| !read_only)
                    && let Err(error) =
                        store.create(&table::renamed(update, &store.table, &view)).await
                {
                    tracing::warn!("the view {view} shows only states of format 1: {error}");
                }
                return Ok(has(3));
            }
            config.table.check_may_create(read_only, &store.table, store.server())?;
            let mut script = table::renamed(SCHEMA, &store.table, &view);
            if let Some(schema) = schema.as_ref().filter(|_| !has(1)) {
                script = format!("CREATE SCHEMA {schema}; {script}");
            }
            store.create(&script).await.map(|()| has(3))
        })
        .await?;
        Ok(Self { may_notify, ..store })
    }

    /// The script is one transaction, so of several processes one creates everything, and the others
    /// find it when they look again.
    async fn create(&self, script: &str) -> Result<()> {
        const ALREADY_EXISTS: [&str; 4] = ["23505", "42710", "42P06", "42P07"];
        let lost_race = self.pool.run(script, |client, script| {
            Box::pin(client.batch_execute(script).map(|result| match result {
                Err(cause)
                    if cause.code().is_some_and(|it| ALREADY_EXISTS.contains(&it.code())) =>
                {
                    Ok(Some(cause))
                }
                result => result.map(|()| None),
            }))
        });
        let Some(cause) = lost_race.await? else { return Ok(()) };
        let message = format!("cannot create the table {}", self.table);
        let cause = self.pool.connector().failure(cause);
        Err(Error::new(ErrorKind::Unavailable, message).with_source(cause))
    }

    fn server(&self) -> &str {
        self.pool.connector().server()
    }

    /// One round trip, and its own transaction. It leaves nothing behind in the session.
    async fn query(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>> {
        let request = (sql, parameters);
        self.pool
            .run(&request, |client, (sql, values)| client.query_typed(sql, values).boxed())
            .await
    }

    fn column<'a, T: FromSql<'a>>(&self, row: &'a Row, index: usize) -> Result<T> {
        row.try_get(index).map_err(|_| table::foreign_row(&self.table))
    }
}

#[async_trait]
impl RecordStore for PostgresStore {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        let sql = format!("SELECT value, version FROM {} WHERE key = $1", self.table);
        let Some(row) = self.query(&sql, &[(&key, Type::TEXT)]).await?.pop() else {
            return Ok(None);
        };
        let version = Version::new(self.column::<i64>(&row, 1)?.to_string());
        Ok(Some(Record::new(self.column::<Vec<u8>>(&row, 0)?, version)))
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        self.create_then_put(&[], key, value, expected).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let sql = format!("DELETE FROM {} WHERE key = $1 RETURNING {MAKE_DURABLE}", self.table);
        self.query(&sql, &[(&key, Type::TEXT)]).await.map(drop)
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        let value = match request.records_up_to() {
            _ if request.wants_values() => "value".to_owned(),
            Some(size) => format!("CASE WHEN length(value) <= {size} THEN value END"),
            None => "NULL::bytea".to_owned(),
        };
        let sql = format!(
            "SELECT key, {value}, version FROM {} WHERE key COLLATE \"C\" > $1 AND key COLLATE \"C\" < $2
             ORDER BY key COLLATE \"C\" LIMIT {PAGE_LENGTH}",
            self.table
        );
        let (after, end) = table::bounds(request);
        let rows = self.query(&sql, &[(&after, Type::TEXT), (&end, Type::TEXT)]).await?;
        let (mut entries, mut records) = (Vec::new(), Vec::new());
        for row in &rows {
            let key: String = self.column(row, 0)?;
            let value = self.column::<Option<Vec<u8>>>(row, 1)?.map(Bytes::from);
            if let Some(value) = value.clone().filter(|_| request.records_up_to().is_some()) {
                let version = Version::new(self.column::<i64>(row, 2)?.to_string());
                records.push((key.clone(), Record::new(value, version)));
            }
            entries.push((key, value));
        }
        Ok(Page::from_sorted(entries, PAGE_LENGTH).with_records(records))
    }

    async fn create_then_put(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<bool> {
        Ok(self.commit(creates, key, value, expected).await?.is_stored())
    }

    async fn commit(
        &self,
        creates: &[(String, Bytes)],
        key: &str,
        value: Bytes,
        expected: Option<&Version>,
    ) -> Result<Committed> {
        let put = Put::prepare(self, creates, key, value, expected).await?;
        let table = &self.table;
        let change = match put.expected {
            Some(_) => {
                format!(
                    "UPDATE {table} SET version = $2, value = $3 WHERE key = $1 AND version = $4"
                )
            }
            None => format!(
                "INSERT INTO {table} (key, version, value) VALUES ($1, $2, $3)
                 ON CONFLICT (key) DO NOTHING"
            ),
        };
        let notify = match self.may_notify && key.starts_with("h/") {
            true => listen::NOTIFY,
            false => "1",
        };
        // One statement, so that a client which stalls never holds a row.
        let sql = format!(
            "WITH stored AS ({change} RETURNING tableoid AS relation), created AS (
                 INSERT INTO {table} (key, version, value)
                 SELECT key, $2, value FROM stored, unnest($5, $6) AS records (key, value)
                 ON CONFLICT (key) DO NOTHING
             )
             SELECT {MAKE_DURABLE}, {notify} FROM stored"
        );
        let (keys, values): (Vec<&str>, Vec<&[u8]>) =
            put.creates.iter().map(|(key, value)| (key.as_str(), value.as_ref())).unzip();
        let parameters: &Parameters<'_> = &[
            (&put.key, Type::TEXT),
            (&put.version, Type::INT8),
            (&put.value.as_ref(), Type::BYTEA),
            (&put.expected, Type::INT8),
            (&keys, Type::TEXT_ARRAY),
            (&values, Type::BYTEA_ARRAY),
        ];
        Ok(put.outcome(!self.query(&sql, parameters).await?.is_empty()))
    }

    fn max_transaction_size(&self) -> usize {
        table::LARGEST_BATCH
    }

    fn notifications(&self) -> Option<Notifications> {
        Some(listen::start(self.pool.connector().clone(), self.table.clone()))
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("PostgresStore"))
            .field("server", &self.server())
            .field("table", &self.table)
            .finish()
    }
}
