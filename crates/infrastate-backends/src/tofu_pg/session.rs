//! A connection that holds a state's lock, and makes every change under it.
//!
//! The lock ends with the connection, so a write that gets through was made under the lock.

use std::time::Duration;

use futures_util::future::BoxFuture;
use infrastate_model::Lock;
use infrastate_storage::in_place::{BRIEF_OPERATION, Stored};
use infrastate_storage::{Error, ErrorKind, Holder, Limits, Result};
use tokio_postgres::Client;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::{FromSqlOwned, Type};

use super::table::{Answer, LOCKS, Parameters, Rival, Row, SEQUENCE, TableConfig};
use crate::remote::pg::{Connection, Connector, MAKE_DURABLE};
use crate::remote::pool::Connect;
use crate::remote::sql::timed_out;

/// A client takes the creation key for a moment whenever it locks, so that is waited out.
const PAUSES: [u64; 5] = [1, 5, 10, 20, 40];

/// A server may end idle sessions, and a lock's session is idle for as long as an apply runs.
const STAY_CONNECTED: &str = "SELECT CASE WHEN current_setting('idle_session_timeout', true) \
    IS NOT NULL THEN set_config('idle_session_timeout', '0', false) END";

pub(super) struct Session {
    connector: Connector,
    request_timeout: Duration,
    /// `None` once it has been lost, and the lock with it.
    connection: Option<Connection>,
    row: Row,
    locked_id: Option<i64>,
    holds_creation_keys: bool,
}

impl Session {
    pub(super) async fn open(
        connector: &Connector,
        request_timeout: Duration,
        row: Row,
    ) -> Result<Self> {
        Ok(Self {
            connection: Some(connector.connect().await?),
            connector: connector.clone(),
            request_timeout,
            row,
            locked_id: None,
            holds_creation_keys: false,
        })
    }

    pub(super) async fn lock(&mut self, is_brief: bool) -> Result<()> {
        if is_brief {
            self.call("pg_try_advisory_lock_shared", self.row.brief_key()).await?;
        } else {
            self.execute(STAY_CONNECTED).await?;
        }
        let mut rival = None;
        for pause in PAUSES {
            let id = self.id().await?;
            let is_locked = self.try_keys(id).await?;
            rival = self.run(&id, |client, row, id| Box::pin(row.rival(client, *id))).await?;
            match &rival {
                // A row that came or went meanwhile is guarded by other keys than were taken.
                None if is_locked && self.id().await? == id => return Ok(()),
                Some(rival) if !rival.is_creating => break,
                _ => {}
            }
            self.unlock_keys().await?;
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        Err(self.refusal(rival))
    }

    async fn try_keys(&mut self, id: Option<i64>) -> Result<bool> {
        if !self.call("pg_try_advisory_lock", self.row.own_key).await? {
            return Ok(false);
        }
        let Some(id) = id else { return self.try_creation_keys().await };
        self.locked_id = self.call("pg_try_advisory_lock", id).await?.then_some(id);
        Ok(self.locked_id.is_some())
    }

    /// Shared, which keeps the clients out but lets others like us create other states.
    async fn try_creation_keys(&mut self) -> Result<bool> {
        let [first, second] = self.row.creation_keys;
        if self.call("pg_try_advisory_lock_shared", first).await? {
            self.holds_creation_keys = self.call("pg_try_advisory_lock_shared", second).await?;
            if !self.holds_creation_keys {
                self.call("pg_advisory_unlock_shared", first).await?;
            }
        }
        Ok(self.holds_creation_keys)
    }

    async fn unlock_creation_keys(&mut self) -> Result<()> {
        if std::mem::take(&mut self.holds_creation_keys) {
            for key in self.row.creation_keys {
                self.call("pg_advisory_unlock_shared", key).await?;
            }
        }
        Ok(())
    }

    /// Returns whether our own key was held.
    async fn unlock_keys(&mut self) -> Result<bool> {
        self.unlock_creation_keys().await?;
        if let Some(id) = self.locked_id.take() {
            self.call("pg_advisory_unlock", id).await?;
        }
        let sql = format!("SELECT pg_advisory_unlock(key) FROM ({}) own", self.own_lock());
        Ok(self.value(&sql, &[]).await?.unwrap_or(false))
    }

    /// Returns whether the lock was still held. Closing alone would free it only a moment later.
    pub(super) async fn release(mut self) -> bool {
        self.unlock_keys().await.unwrap_or(false)
    }

    /// False also if the row was replaced by one that the locked keys do not guard.
    pub(super) async fn is_held(&mut self) -> Result<bool> {
        let result = async {
            let sql = format!("SELECT true FROM ({}) own", self.own_lock());
            Ok(self.value(&sql, &[]).await?.unwrap_or(false)
                && (self.holds_creation_keys || self.id().await? == self.locked_id))
        }
        .await;
        if self.connection.is_none() { Ok(false) } else { result }
    }

    fn own_lock(&self) -> String {
        format!(
            "SELECT key FROM ({LOCKS} AND pid = pg_backend_pid()) locks WHERE key = {}",
            self.row.own_key
        )
    }

    pub(super) async fn load(&mut self, limits: Limits) -> Result<Option<Stored>> {
        self.run(&limits, |client, row, limits| Box::pin(row.load(client, *limits))).await?
    }

    /// Locks the new row before anyone can see it, and then frees the creation keys.
    pub(super) async fn insert(&mut self, text: &str, config: &TableConfig) -> Result<bool> {
        self.create_table(config).await?;
        let sql = format!(
            "INSERT INTO {} (name, data) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING \
             RETURNING CASE WHEN pg_try_advisory_lock(id::int8) THEN id::int8 END, {MAKE_DURABLE}",
            self.row.table
        );
        let Some(locked_id) = self.change::<Option<i64>>(&sql, &[text]).await? else {
            return Ok(false);
        };
        if locked_id.is_some() {
            let old_id = std::mem::replace(&mut self.locked_id, locked_id);
            // The state is stored. A connection that fails now has let go of these anyway.
            let _ = self.unlock_creation_keys().await;
            if let Some(old_id) = old_id {
                let _ = self.call("pg_advisory_unlock", old_id).await;
            }
        }
        Ok(true)
    }

    pub(super) async fn update(&mut self, tag: &str, text: &str) -> Result<bool> {
        let sql = format!(
            "UPDATE {} SET data = $3 WHERE name = $1 AND xmin::text = $2 \
             RETURNING true, {MAKE_DURABLE}",
            self.row.table
        );
        Ok(self.change::<bool>(&sql, &[tag, text]).await?.is_some())
    }

    pub(super) async fn delete(&mut self, tag: &str) -> Result<bool> {
        // Once the row is gone, its id keeps no client out.
        if !self.holds_creation_keys && !self.try_creation_keys().await? {
            return Err(Error::new(
                ErrorKind::Unavailable,
                "a client is creating a state; try again",
            ));
        }
        let sql = format!(
            "DELETE FROM {} WHERE name = $1 AND xmin::text = $2 RETURNING true, {MAKE_DURABLE}",
            self.row.table
        );
        Ok(self.change::<bool>(&sql, &[tag]).await?.is_some())
    }

    /// Creating needs privileges even with IF NOT EXISTS, so this looks first.
    async fn create_table(&mut self, config: &TableConfig) -> Result<()> {
        let sql = format!(
            "SELECT ARRAY[to_regclass($1) IS NOT NULL, to_regnamespace($2) IS NOT NULL, \
             to_regclass('public.{SEQUENCE}') IS NOT NULL]"
        );
        let (table, schema) = (self.row.table.clone(), self.row.schema.clone());
        let found: Option<Vec<bool>> =
            self.value(&sql, &[(&table, Type::TEXT), (&schema, Type::TEXT)]).await?;
        let Some(&[false, has_schema, has_sequence]) = found.as_deref() else { return Ok(()) };
        let script = config.creation(&self.row, has_schema, has_sequence)?;
        let is_created = self.run(&script, |client, _, script| {
            Box::pin(async move {
                match client.batch_execute(script).await {
                    Err(cause) if cause.code().is_some_and(means_exists) => Ok(false),
                    result => result.map(|()| true),
                }
            })
        });
        let lost_race =
            || format!("another session is creating {table}, or has taken a name of it");
        is_created
            .await?
            .then_some(())
            .ok_or_else(|| Error::new(ErrorKind::Unavailable, lost_race()))
    }

    fn refusal(&self, rival: Option<Rival>) -> Error {
        let key = &self.row.key;
        match rival {
            None => Error::new(ErrorKind::Unavailable, "the lock keeps changing hands"),
            Some(Rival { pid, is_brief: true, .. }) => {
                let lock = Lock::new(BRIEF_OPERATION).with_id(format!("session-{pid}"));
                Error::locked(key, Holder::new(lock))
            }
            Some(Rival { pid, is_creating, .. }) => {
                let what = if is_creating {
                    "a creation key, which blocks other states too until a client's first run ends"
                } else {
                    "the lock"
                };
                Error::locked(key, Holder::unknown())
                    .with_source(format!("the PostgreSQL session {pid} holds {what}"))
            }
        }
    }

    async fn id(&mut self) -> Result<Option<i64>> {
        self.run(&(), |client, row, ()| Box::pin(row.id(client))).await
    }

    async fn call(&mut self, function: &str, key: i64) -> Result<bool> {
        let sql = format!("SELECT {function}($1)");
        Ok(self.value(&sql, &[(&key, Type::INT8)]).await?.unwrap_or(false))
    }

    async fn execute(&mut self, sql: &str) -> Result<()> {
        self.run(sql, |client, _, sql| Box::pin(client.batch_execute(sql))).await
    }

    /// Runs `sql` on the row's name and `texts`.
    async fn change<T: FromSqlOwned>(&mut self, sql: &str, texts: &[&str]) -> Result<Option<T>> {
        let name = self.row.name().to_owned();
        let mut parameters: Vec<_> = [(&name as _, Type::TEXT)].into();
        parameters.extend(texts.iter().map(|text| (text as _, Type::TEXT)));
        let was_connected = self.connection.is_some();
        match self.value(sql, &parameters).await {
            Err(cause) if was_connected && self.connection.is_none() => {
                let message = "the lock's connection was lost, and the change may be stored";
                Err(Error::new(ErrorKind::OutcomeUnknown, message).with_source(cause))
            }
            result => result,
        }
    }

    /// The first column of the one row that `sql` may give.
    async fn value<T: FromSqlOwned>(
        &mut self,
        sql: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Option<T>> {
        let input = (sql, parameters);
        let rows = self.run(&input, |client, _, (sql, parameters)| {
            Box::pin(client.query_typed(sql, parameters))
        });
        let value = rows.await?.first().map(|row| row.try_get(0)).transpose();
        value.map_err(|cause| self.connector.failure(cause))
    }

    /// Runs `request`, and gives the connection up unless the server answers.
    async fn run<I: Sync + ?Sized, T>(
        &mut self,
        input: &I,
        request: impl for<'a> FnOnce(&'a Client, &'a Row, &'a I) -> BoxFuture<'a, Answer<T>>,
    ) -> Result<T> {
        let (server, limit) = (self.connector.server(), self.request_timeout);
        let Some(connection) = self.connection.take() else {
            return Err(Error::new(ErrorKind::LockNotHeld, "the lock's connection was lost"));
        };
        match tokio::time::timeout(limit, request(&connection, &self.row, input)).await {
            Ok(answer) => {
                let is_lost = answer.as_ref().is_err_and(|cause| {
                    cause
                        .as_db_error()
                        .is_none_or(|refusal| refusal.parsed_severity() != Some(Severity::Error))
                });
                self.connection = (!is_lost).then_some(connection);
                answer.map_err(|cause| self.connector.failure(cause))
            }
            Err(_) => {
                self.connector.abandon(connection);
                Err(timed_out(server, "answer", limit))
            }
        }
    }
}

fn means_exists(code: &SqlState) -> bool {
    use SqlState as Code;
    [Code::UNIQUE_VIOLATION, Code::DUPLICATE_OBJECT, Code::DUPLICATE_SCHEMA, Code::DUPLICATE_TABLE]
        .contains(code)
}
