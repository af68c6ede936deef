//! The rows of the `pg` backend, in place: `tofu+pg://user@host/db`.
//!
//! A project is the `schema_name` of a backend block.

mod conn_str;
mod discover;
mod password_file;
mod session;
mod table;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use infrastate_model::Lock;
use infrastate_storage::backend::{BackendConfig, BackendUrl, OpenContext, Secret};
use infrastate_storage::in_place::{BRIEF_OPERATION, Candidates, Claim, InPlace, Layout, Stored};
use infrastate_storage::task::blocking;
use infrastate_storage::{
    Capabilities, Capability, Error, ErrorKind, Holder, Key, Limits, ListOptions, Result,
    StateStorage,
};
use schemars::JsonSchema;
use serde::Deserialize;

use self::session::Session;
use self::table::{Row, TableConfig};
use crate::remote::pg::{Connector, PgConfig};
use crate::remote::pool::{Connect, Pool};
use crate::remote::retry_while_opening;
use crate::remote::sql::ServerConfig;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// A URL or `name=value` pairs, as in the backend block. It fills in what the other attributes
    /// leave out.
    conn_str: Option<Secret>,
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
        self.table.check()?;
        let connection =
            blocking(move || conn_str::complete(self.connection, self.conn_str.as_ref())).await?;
        let layout = TofuPg {
            pool: Pool::new(Connector::new(&connection).await?, &connection.server),
            request_timeout: connection.server.timeouts.request(),
            table: self.table,
            limits: context.limits(),
        };
        retry_while_opening(|| {
            layout.pool.run(&(), |client, ()| Box::pin(client.batch_execute("")))
        })
        .await?;
        Ok(Arc::new(InPlace::new(layout, context.limits())))
    }
}

struct TofuPg {
    /// For reading. Each lock has a connection of its own.
    pool: Pool<Connector>,
    request_timeout: Duration,
    table: TableConfig,
    limits: Limits,
}

impl fmt::Debug for TofuPg {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = self.pool.connector().server();
        formatter.debug_struct("TofuPg").field("server", &server).finish_non_exhaustive()
    }
}

fn session(claim: Option<Claim<'_, Session>>) -> Result<&mut Session> {
    let session = claim.and_then(|claim| claim.handle());
    session.ok_or_else(|| Error::new(ErrorKind::LockNotHeld, "the row is not locked"))
}

#[async_trait]
impl Layout for TofuPg {
    type LockHandle = Session;

    fn capabilities(&self) -> Capabilities {
        use Capability::{AtomicPreconditions, Fencing, List, Locks, Write};
        [Write, List, Locks, Fencing, AtomicPreconditions].into_iter().collect()
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        Row::new(&self.table, key).map(drop)
    }

    async fn load(&self, key: &Key, claim: Option<Claim<'_, Session>>) -> Result<Option<Stored>> {
        let input = (Row::new(&self.table, key)?, self.limits);
        match claim.and_then(|claim| claim.handle()) {
            Some(session) => session.load(self.limits).await,
            None => {
                self.pool
                    .run(&input, |client, (row, limits)| Box::pin(row.load(client, *limits)))
                    .await?
            }
        }
    }

    async fn replace(
        &self,
        _: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        claim: Option<Claim<'_, Session>>,
    ) -> Result<bool> {
        let session = session(claim)?;
        let text = bytes.as_deref().map(str::from_utf8).transpose().map_err(|cause| {
            Error::new(ErrorKind::InvalidState, "the state is not text").with_source(cause)
        })?;
        match (old.and_then(|old| old.tag()), text) {
            (None, None) => Ok(true),
            (None, Some(text)) => session.insert(text, &self.table).await,
            (Some(tag), Some(text)) => session.update(tag, text).await,
            (Some(tag), None) => session.delete(tag).await,
        }
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<Session> {
        let row = Row::new(&self.table, key)?;
        let mut session = Session::open(self.pool.connector(), self.request_timeout, row).await?;
        match session.lock(lock.operation() == BRIEF_OPERATION).await {
            Ok(()) => Ok(session),
            Err(error) => {
                session.release().await;
                Err(error)
            }
        }
    }

    async fn release(&self, _: &Key, _: &str, handle: Option<Session>) -> Result<bool> {
        match handle {
            Some(session) => Ok(session.release().await),
            None => Ok(false),
        }
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        let row = Row::new(&self.table, key)?;
        let look = || {
            self.pool.run(&row, |client, row| {
                Box::pin(async move { row.rival(client, row.id(client).await?).await })
            })
        };
        Ok(retry_while_opening(look).await?.map(|_| Holder::unknown()))
    }

    async fn confirm(&self, _: &Key, claim: Claim<'_, Session>) -> Result<bool> {
        session(Some(claim))?.is_held().await
    }

    fn discover(&self, options: &ListOptions) -> Candidates<'_> {
        self.search(options.project().map(str::to_owned))
    }
}
