//! Records in one table of a MySQL database: `mysql://user:password@host:3306/database`.
//!
//! Any number of processes may share the table.
//!
//! The driver can only use rustls's default crypto provider for the process, which is the program's
//! to choose. Until one is installed, as by [`install_tls_provider`], any `sslmode` but `disable` is
//! refused.

mod connector;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use infrastate_storage::backend::config_from_url;
use infrastate_storage::backend::{BackendConfig, BackendUrl, EngineConfig, OpenContext};
use infrastate_storage::record::{Committed, Page, PageRequest, Record, RecordStore};
use infrastate_storage::{Result, StateStorage, Version};
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Params, Row, Value};
use schemars::JsonSchema;
use serde::Deserialize;

use self::connector::Connector;
use crate::remote::pool::{Connect, Pool};
use crate::remote::sql::{ServerConfig, quoted};
use crate::remote::{config_error, retry_while_opening, tls};
use crate::table::{self, PAGE_LENGTH, Put, TableConfig};

/// The SQL that creates the table `infrastate_records` and the view `infrastate_states`, for a
/// migration that runs before the store is opened with `skip_table_creation`.
pub const SCHEMA: &str = include_str!("schema.sql");

/// Makes ring rustls's default crypto provider **for the whole process**, unless it has one already.
///
/// Call it at the start of a program that uses MySQL over TLS and chooses no provider of its own.
pub fn install_tls_provider() {
    // It fails only if there is one.
    let _ = tls::provider().install_default();
}

/// The largest record and its statement.
const SMALLEST_PACKET_LIMIT: u64 = 9 << 20;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    #[serde(flatten)]
    store: StoreConfig,
    #[serde(flatten)]
    engine: EngineConfig,
}

#[derive(Deserialize, JsonSchema)]
struct StoreConfig {
    /// Write even to a server whose `innodb_flush_log_at_trx_commit` is not 1, where a crash can
    /// undo acknowledged writes.
    #[serde(default)]
    accept_unflushed_commits: bool,
    #[serde(flatten)]
    table: TableConfig,
    #[serde(flatten)]
    server: ServerConfig,
}

#[async_trait]
impl BackendConfig for Config {
    fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        ServerConfig::url_attributes(url)
    }

    async fn open(self, context: &OpenContext) -> Result<Arc<dyn StateStorage>> {
        let store = MysqlStore::connect(self.store, context.is_read_only());
        self.engine.open(context, store).await
    }
}

/// A [`RecordStore`] in a MySQL table, over a pool of connections that its clones share.
///
/// ```no_run
/// use infrastate_backends::mysql::MysqlStore;
/// use infrastate_storage::Engine;
///
/// # async fn run() -> infrastate_storage::Result<()> {
/// let store = MysqlStore::open("mysql://deploy@db.internal/infra?sslmode=verify-full").await?;
/// let storage = Engine::new(store);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct MysqlStore {
    pool: Arc<Pool<Connector>>,
    /// Quoted.
    table: String,
}

impl MysqlStore {
    /// Connects to `url`, and creates the table if it is missing. The URL's query takes the
    /// backend's attributes, but not the engine's.
    ///
    /// Fails if the URL is wrong, the server cannot be reached or refuses, or its settings would lose
    /// writes.
    pub async fn open(url: &str) -> Result<Self> {
        Self::connect(config_from_url(url, ServerConfig::url_attributes)?, false).await
    }

    async fn connect(config: StoreConfig, read_only: bool) -> Result<Self> {
        let (table, view) = (config.table.table(), quoted(&config.table.view(), '`')?);
        // The driver takes a colon for the start of a parameter, even between quotes.
        if table.contains(':') {
            return Err(config_error("the table_prefix cannot hold a colon"));
        }
        let quoted_table = quoted(&table, '`')?;
        let pool = Arc::new(Pool::new(Connector::new(&config.server).await?, &config.server));
        let store = Self { pool, table: quoted_table };
        retry_while_opening(|| async {
            if !read_only {
                store.check_server(config.accept_unflushed_commits).await?;
            }
            // Creating needs privileges even with IF NOT EXISTS, so look first.
            let look = "SELECT engine FROM information_schema.tables
                        WHERE table_schema = DATABASE() AND table_name = ?";
            match store.query::<Option<String>>(look, vec![table.as_str().into()]).await?.pop() {
                Some(Some(engine)) if engine == "InnoDB" => {
                    if !read_only && let Err(error) = store.update_view(&config.table, &view).await
                    {
                        tracing::warn!("the view {view} shows only states of format 1: {error}");
                    }
                    return Ok(());
                }
                Some(_) => return Err(config_error(format!("{} is no InnoDB table", store.table))),
                None => config.table.check_may_create(read_only, &store.table, store.server())?,
            }
            let script = table::renamed(SCHEMA, &store.table, &view);
            store
                .pool
                .run(&script, |connection, script| connection.query_drop(script.as_str()))
                .await
        })
        .await?;
        Ok(store)
    }

    async fn update_view(&self, config: &TableConfig, view: &str) -> Result<()> {
        let look = "SELECT view_definition FROM information_schema.views
                    WHERE table_schema = DATABASE() AND table_name = ?";
        let definition = self.query::<Option<String>>(look, vec![config.view().into()]).await?;
        let definition = definition.into_iter().flatten().next().unwrap_or_default();
        let Some(update) = config.view_update(&definition, SCHEMA) else { return Ok(()) };
        let script = table::renamed(update, &self.table, view);
        self.pool.run(&script, |connection, script| connection.query_drop(script.as_str())).await
    }

    /// Neither setting can be changed for one session.
    async fn check_server(&self, accepts_unflushed: bool) -> Result<()> {
        let sql = "SELECT @@innodb_flush_log_at_trx_commit, @@max_allowed_packet";
        let fault = match self.query::<(u64, u64)>(sql, Vec::new()).await?.pop() {
            Some((0 | 2, _)) if !accepts_unflushed => {
                "acknowledges commits before they are on disk; set its \
                 innodb_flush_log_at_trx_commit to 1, or set accept_unflushed_commits"
            }
            Some((_, ..SMALLEST_PACKET_LIMIT)) => "needs a max_allowed_packet of at least 9 MiB",
            _ => return Ok(()),
        };
        Err(config_error(format!("{} {fault}", self.server())))
    }

    fn server(&self) -> &str {
        self.pool.connector().server()
    }

    async fn query<T: FromRow>(&self, sql: &str, values: Vec<Value>) -> Result<Vec<T>> {
        let parameters = if values.is_empty() { Params::Empty } else { Params::Positional(values) };
        let rows: Vec<Row> =
            self.pool.run(sql, |connection, sql| connection.exec(sql, parameters)).await?;
        let rows = rows.into_iter().map(T::from_row_opt);
        rows.collect::<Result<_, _>>().map_err(|_| table::foreign_row(&self.table))
    }
}

#[async_trait]
impl RecordStore for MysqlStore {
    async fn get(&self, key: &str) -> Result<Option<Record>> {
        let sql = format!("SELECT `value`, `version` FROM {} WHERE `key` = ?", self.table);
        let row = self.query::<(Vec<u8>, i64)>(&sql, vec![key.into()]).await?.pop();
        Ok(row.map(|(value, version)| Record::new(value, Version::new(version.to_string()))))
    }

    async fn put(&self, key: &str, value: Bytes, expected: Option<&Version>) -> Result<bool> {
        self.create_then_put(&[], key, value, expected).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let sql = format!("DELETE FROM {} WHERE `key` = ?", self.table);
        self.query::<Row>(&sql, vec![key.into()]).await.map(drop)
    }

    async fn list(&self, request: &PageRequest) -> Result<Page> {
        let value = if request.wants_values() { "`value`" } else { "NULL" };
        let sql = format!(
            "SELECT `key`, {value} FROM {} WHERE `key` > ? AND `key` < ?
             ORDER BY `key` LIMIT {PAGE_LENGTH}",
            self.table
        );
        let (after, end) = table::bounds(request);
        let rows = self.query::<(String, Option<Vec<u8>>)>(&sql, vec![after.into(), end.into()]);
        let entries = rows.await?.into_iter().map(|(key, value)| (key, value.map(Bytes::from)));
        Ok(Page::from_sorted(entries.collect(), PAGE_LENGTH))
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
        let request = (&self.table, Put::prepare(self, creates, key, value, expected).await?);
        let stored = self
            .pool
            .run(&request, |connection, (table, put)| commit(connection, table, put).boxed());
        Ok(request.1.outcome(stored.await?))
    }
}

impl fmt::Debug for MysqlStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("MysqlStore"))
            .field("server", &self.server())
            .field("table", &self.table)
            .finish()
    }
}

/// If this fails or is dropped, the pool closes the connection, which ends the transaction.
async fn commit(connection: &mut Conn, table: &str, put: &Put<'_>) -> mysql_async::Result<bool> {
    let insert = format!(
        "INSERT INTO {table} (`version`, `value`, `key`) VALUES (?, ?, ?)
         ON DUPLICATE KEY UPDATE `key` = `key`"
    );
    let is_batch = !put.creates.is_empty();
    if is_batch {
        connection.query_drop("START TRANSACTION").await?;
    }
    let (version, value, key) = (put.version, put.value.as_ref(), put.key);
    if let Some(expected) = put.expected {
        let update = format!(
            "UPDATE {table} SET `version` = ?, `value` = ? WHERE `key` = ? AND `version` = ?"
        );
        connection.exec_drop(update, (version, value, key, expected)).await?;
    } else {
        connection.exec_drop(&insert, (version, value, key)).await?;
    }
    // Only rows that changed are counted, and a new version always changes one.
    let is_stored = connection.affected_rows() == 1;
    if is_stored {
        for (key, value) in put.creates {
            connection.exec_drop(&insert, (version, value.as_ref(), key)).await?;
        }
    }
    if is_batch {
        connection.query_drop("COMMIT").await?;
    }
    Ok(is_stored)
}
