//! Connections to PostgreSQL, and what its errors mean.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use infrastate_storage::backend::Secret;
use infrastate_storage::{Error, ErrorKind, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::{DbError, Severity};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::pool::Connect;
use super::sql::{ServerConfig, timed_out};
use super::tls::{self, Trust};
use super::{config_error, find_cause, root_cause, variable};

type Driver =
    tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

pub(crate) const USUAL_PORT: u16 = 5432;

/// An expression that makes its transaction's commit wait for the disk, even where the server, the
/// database or the role says not to. It leaves a setting that waits for standbys alone.
pub(crate) const MAKE_DURABLE: &str = "CASE current_setting('synchronous_commit') \
    WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END";

#[derive(Deserialize, JsonSchema)]
pub(crate) struct PgConfig {
    /// What the server calls these connections in its log and in `pg_stat_activity`. `infrastate` by
    /// default.
    pub(crate) application_name: Option<String>,
    /// Settings for each session, as in `-c search_path=infra`.
    pub(crate) options: Option<String>,
    #[serde(flatten)]
    pub(crate) server: ServerConfig,
}

/// `config`, with libpq's environment variables for what it leaves out.
pub(crate) fn with_environment(config: PgConfig) -> Result<PgConfig> {
    let application_name = config.application_name.or_else(|| variable("PGAPPNAME"));
    let (options, config) = (config.options, config.server);
    let port = || {
        let port = variable("PGPORT").map(|port| port.parse()).transpose();
        port.map_err(|_| config_error("PGPORT is not a number up to 65535"))
    };
    let server = ServerConfig {
        host: config.host.or_else(|| variable("PGHOST")),
        port: if config.port.is_some() { config.port } else { port()? },
        user: config.user.or_else(|| variable("PGUSER")),
        password: config.password.or_else(|| variable("PGPASSWORD").map(Secret::new)),
        dbname: config.dbname.or_else(|| variable("PGDATABASE")),
        sslmode: config.sslmode.or_else(|| variable("PGSSLMODE")),
        sslrootcert: config.sslrootcert.or_else(|| variable("PGSSLROOTCERT").map(Into::into)),
        sslcert: config.sslcert.or_else(|| variable("PGSSLCERT").map(Into::into)),
        sslkey: config.sslkey.or_else(|| variable("PGSSLKEY").map(Into::into)),
        ..config
    };
    Ok(PgConfig { application_name, options, server })
}

#[derive(Clone)]
pub(crate) struct Connector {
    server: String,
    config: tokio_postgres::Config,
    tls: MakeRustlsConnect,
    connect_timeout: Duration,
}

/// A client whose socket closes when it is dropped, even in the middle of a request.
pub(crate) struct Connection {
    client: Client,
    task: AbortHandle,
}

impl Connector {
    /// Checks `server` and reads its certificates, without connecting.
    pub(crate) async fn new(given: &PgConfig) -> Result<Self> {
        let PgConfig { application_name, options, server } = given;
        let mut config = tokio_postgres::Config::new();
        config
            .host(server.host()?)
            .port(server.port.unwrap_or(USUAL_PORT))
            .application_name(application_name.as_deref().unwrap_or("infrastate"))
            .keepalives_idle(Duration::from_secs(30));
        if let Some(options) = options {
            config.options(options);
        }
        if let Some(user) = &server.user {
            config.user(user);
        }
        if let Some(password) = &server.password {
            config.password(password.expose());
        }
        if let Some(dbname) = &server.dbname {
            config.dbname(dbname);
        }
        let (mode, trust, identity) = match server.security().await? {
            None => (SslMode::Disable, Trust::Anyone, None),
            Some(tls) if tls.is_required => (SslMode::Require, tls.trust, tls.identity),
            Some(tls) => (SslMode::Prefer, tls.trust, tls.identity),
        };
        config.ssl_mode(mode);
        Ok(Self {
            server: server.describe("PostgreSQL", USUAL_PORT)?,
            config,
            tls: MakeRustlsConnect::new(tls::client_config(&trust, identity.as_ref())?),
            connect_timeout: server.timeouts.connect(),
        })
    }

    /// Logs in within the connect timeout. The client works only while the driver is polled.
    pub(crate) async fn log_in(&self) -> Result<(Client, Driver)> {
        // The driver's own timeout ends with the TCP handshake.
        timeout(self.connect_timeout, self.config.connect(self.tls.clone()))
            .await
            .map_err(|_| timed_out(&self.server, "accept a connection", self.connect_timeout))?
            .map_err(|cause| self.connect_failure(&cause))
    }

    fn connect_failure(&self, cause: &tokio_postgres::Error) -> Error {
        let is_outage = find_cause::<rustls::Error>(cause).is_none()
            && (cause.is_closed() || find_cause::<std::io::Error>(cause).is_some());
        let kind = if is_outage { ErrorKind::Unavailable } else { ErrorKind::Config };
        describe(format!("cannot connect to {}", self.server), cause, kind)
    }
}

impl Connect for Connector {
    type Connection = Connection;
    type Error = tokio_postgres::Error;

    fn server(&self) -> &str {
        &self.server
    }

    async fn connect(&self) -> Result<Connection> {
        let (client, driver) = self.log_in().await?;
        Ok(Connection { client, task: tokio::spawn(driver).abort_handle() })
    }

    fn is_closed(connection: &Connection) -> bool {
        connection.client.is_closed()
    }

    /// Unless the server said that a request failed, it may have been carried out.
    fn failure(&self, cause: tokio_postgres::Error) -> Error {
        describe(format!("cannot use {}", self.server), &cause, ErrorKind::Unavailable)
    }

    /// A server process that waits for a lock does not notice that its client has gone.
    fn abandon(&self, connection: Connection) {
        let (token, tls) = (connection.cancel_token(), self.tls.clone());
        tokio::spawn(timeout(self.connect_timeout, async move { token.cancel_query(tls).await }));
    }
}

impl Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}

impl Drop for Connection {
    /// An idle connection says goodbye and ends by itself, which keeps the server's log clean.
    fn drop(&mut self) {
        let task = self.task.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                tokio::time::sleep(Duration::from_millis(100)).await;
                task.abort();
            });
        } else {
            task.abort();
        }
    }
}

fn describe(message: String, cause: &tokio_postgres::Error, otherwise: ErrorKind) -> Error {
    match cause.as_db_error() {
        // Its detail is left out, since that can quote a row.
        Some(refusal) => Error::new(kind_of(refusal), message).with_source(format!(
            "{} (SQLSTATE {})",
            refusal.message(),
            refusal.code().code()
        )),
        None => Error::new(otherwise, message).with_source(root_cause(cause)),
    }
}

fn kind_of(refusal: &DbError) -> ErrorKind {
    let code = refusal.code().code();
    let ends_session = matches!(refusal.parsed_severity(), Some(Severity::Fatal | Severity::Panic));
    match (code.get(..2).unwrap_or_default(), code) {
        // Login, privileges, and a read-only server.
        ("28", _) | (_, "42501" | "25006") => ErrorKind::PermissionDenied,
        // No such database or schema.
        ("3D" | "3F", _) => ErrorKind::Config,
        // A setting of the session that the server does not know, or cannot take.
        (_, "42704" | "22023" | "42601" | "55P02") if ends_session => ErrorKind::Config,
        // No such table or column, and corrupt data.
        (_, "42P01" | "42703" | "XX001" | "XX002") => ErrorKind::Damaged,
        // Connections, rollbacks, shutdowns, a lack of memory or connections, and a busy lock.
        ("08" | "40" | "57", _) | (_, "53200" | "53300" | "55P03") => ErrorKind::Unavailable,
        _ if ends_session => ErrorKind::Unavailable,
        _ => ErrorKind::Other,
    }
}
