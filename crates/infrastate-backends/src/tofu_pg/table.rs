//! The clients' table, and the advisory lock keys that go with a row of it.

use infrastate_storage::in_place::Stored;
use infrastate_storage::{Error, ErrorKind, Key, Limits, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

use crate::remote::sql::quoted;

pub(super) type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];
pub(super) type Answer<T> = Result<T, tokio_postgres::Error>;

/// All schemas draw their ids from it, since an id is also a lock key for the whole database.
pub(super) const SEQUENCE: &str = "global_states_id_seq";

/// What Terraform locks when there is no row, whatever the schema.
const TERRAFORM_CREATION_KEY: i64 = -1;

/// The advisory locks with one `bigint` key in this database.
pub(super) const LOCKS: &str = "SELECT pid, (classid::int8 << 32) | objid::int8 AS key \
    FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND granted \
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct TableConfig {
    /// The table in each schema. `states` by default.
    table_name: Option<String>,
    /// The index of a table that is created. `states_by_name` by default.
    index_name: Option<String>,
    /// Never create a schema.
    #[serde(default)]
    skip_schema_creation: bool,
    /// Never create a table.
    #[serde(default)]
    skip_table_creation: bool,
    /// Never create an index.
    #[serde(default)]
    skip_index_creation: bool,
}

impl TableConfig {
    pub(super) fn name(&self) -> &str {
        self.table_name.as_deref().unwrap_or("states")
    }

    fn index(&self) -> Result<String> {
        quoted(self.index_name.as_deref().unwrap_or("states_by_name"), '"')
    }

    pub(super) fn check(&self) -> Result<()> {
        quoted(self.name(), '"').and(self.index()).map(drop)
    }

    /// The statements that give `row` the table that a client would have made.
    pub(super) fn creation(
        &self,
        row: &Row,
        has_schema: bool,
        has_sequence: bool,
    ) -> Result<String> {
        let Row { schema, table, .. } = row;
        let forbidden = [
            ("skip_table_creation", self.skip_table_creation),
            ("skip_schema_creation", self.skip_schema_creation && !has_schema),
        ];
        if let Some((attribute, _)) = forbidden.iter().find(|(_, applies)| *applies) {
            let message = format!("there is no table {table}, and {attribute} is set");
            return Err(Error::new(ErrorKind::Config, message));
        }
        let statements = [
            (!has_schema, format!("CREATE SCHEMA {schema};")),
            (!has_sequence, format!("CREATE SEQUENCE public.{SEQUENCE} AS bigint;")),
            (
                true,
                format!(
                    "CREATE TABLE {table} (id bigint PRIMARY KEY DEFAULT \
                     nextval('public.{SEQUENCE}'), name text UNIQUE, data text);"
                ),
            ),
            (
                !self.skip_index_creation,
                format!("CREATE UNIQUE INDEX IF NOT EXISTS {} ON {table} (name);", self.index()?),
            ),
        ];
        Ok(statements.into_iter().filter_map(|(is_needed, sql)| is_needed.then_some(sql)).collect())
    }
}

/// The place of one state, whether or not a row is there.
pub(super) struct Row {
    pub(super) key: Key,
    /// Quoted.
    pub(super) schema: String,
    /// Quoted, with its schema.
    pub(super) table: String,
    /// What the clients lock while there is no row. Each ignores the other's key.
    pub(super) creation_keys: [i64; 2],
    /// Keeps out others like us, with whom the creation keys are shared. No id gets this high.
    pub(super) own_key: i64,
}

/// A session that holds a lock which stands for this row.
pub(super) struct Rival {
    pub(super) pid: i32,
    pub(super) is_brief: bool,
    /// Whether it holds only a creation key, and so may be at work on another state.
    pub(super) is_creating: bool,
}

impl Row {
    pub(super) fn new(config: &TableConfig, key: &Key) -> Result<Self> {
        let (project, stack) = (key.query().project(), key.query().stack());
        if stack.contains('\0') || project.starts_with("pg_") {
            let rule = "the stack cannot hold a NUL, and the project cannot start with pg_";
            return Err(Error::new(ErrorKind::InvalidInput, rule));
        }
        let schema = quoted(project, '"').map_err(|cause| {
            Error::new(ErrorKind::InvalidInput, "the project is a schema").with_source(cause)
        })?;
        let hash = i64::from(fnv1(format!("{project}\0{}", config.name()).as_bytes()));
        Ok(Self {
            key: key.clone(),
            table: format!("{schema}.{}", quoted(config.name(), '"')?),
            schema,
            creation_keys: [TERRAFORM_CREATION_KEY, -hash],
            own_key: 1 << 62 | (key.id().get() ^ hash) << 1,
        })
    }

    pub(super) fn name(&self) -> &str {
        self.key.query().stack()
    }

    /// Held, shared, from before a brief lock until after it, so that others know to wait.
    pub(super) fn brief_key(&self) -> i64 {
        self.own_key | 1
    }

    pub(super) async fn id(&self, client: &Client) -> Answer<Option<i64>> {
        self.select(client, "id::int8").await?.map(|row| row.try_get(0)).transpose()
    }

    /// The state, tagged with the transaction that wrote it.
    pub(super) async fn load(
        &self,
        client: &Client,
        limits: Limits,
    ) -> Answer<Result<Option<Stored>>> {
        let columns = format!(
            "xmin::text, coalesce(octet_length(data), 0)::int8, \
             CASE WHEN octet_length(data) <= {} THEN data END",
            limits.document_size()
        );
        let Some(row) = self.select(client, &columns).await? else { return Ok(Ok(None)) };
        let text: Option<String> = row.try_get(2)?;
        let mut stored = Stored::new(text.unwrap_or_default().into());
        stored = stored.with_tag(row.try_get::<_, String>(0)?);
        let size = row.try_get::<_, i64>(1)?.unsigned_abs();
        Ok(limits.check_document_size(size).map(|()| Some(stored)))
    }

    /// Another session that holds the row's `id`, our own key, or a creation key as a client does.
    pub(super) async fn rival(&self, client: &Client, id: Option<i64>) -> Answer<Option<Rival>> {
        let sql = format!(
            "SELECT pid, bool_or(key = $3), NOT bool_or(key = ANY ($1)) AS is_creating \
             FROM ({LOCKS} AND pid <> pg_backend_pid() \
                   AND (mode = 'ExclusiveLock' OR (classid::int8 << 32) > 0)) locks \
             GROUP BY pid HAVING bool_or(key = ANY ($1 || $2)) ORDER BY is_creating, 2 LIMIT 1"
        );
        let keys: Vec<i64> = id.into_iter().chain([self.own_key]).collect();
        let parameters: &Parameters<'_> = &[
            (&keys, Type::INT8_ARRAY),
            (&self.creation_keys.as_slice(), Type::INT8_ARRAY),
            (&self.brief_key(), Type::INT8),
        ];
        let Some(row) = client.query_typed(&sql, parameters).await?.pop() else { return Ok(None) };
        Ok(Some(Rival {
            pid: row.try_get(0)?,
            is_brief: row.try_get(1)?,
            is_creating: row.try_get(2)?,
        }))
    }

    async fn select(&self, client: &Client, columns: &str) -> Answer<Option<tokio_postgres::Row>> {
        let sql = format!("SELECT {columns} FROM {} WHERE name = $1", self.table);
        match client.query_typed(&sql, &[(&self.name(), Type::TEXT)]).await {
            Err(cause) if cause.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(None),
            rows => Ok(rows?.pop()),
        }
    }
}

fn fnv1(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(*byte))
}
