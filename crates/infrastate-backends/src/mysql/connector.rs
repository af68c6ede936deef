//! Connections to MySQL, and what its errors mean.

use std::time::Duration;

use infrastate_storage::{Error, ErrorKind, Result};
use mysql_async::{ClientIdentity, Conn, DriverError, IoError, Opts, OptsBuilder, SslOpts};
use rustls::crypto::CryptoProvider;
use tokio::time::timeout;

use crate::remote::pool::{Connect, LONGEST_IDLE};
use crate::remote::sql::{Security, ServerConfig, timed_out};
use crate::remote::tls::{self, Trust};
use crate::remote::{config_error, find_cause, root_cause};

const USUAL_PORT: u16 = 3306;

pub(super) struct Connector {
    server: String,
    options: Opts,
    /// For a server that offers no TLS, if the mode allows one.
    fallback: Option<Opts>,
    connect_timeout: Duration,
}

impl Connector {
    /// Checks `server` and reads its certificates, without connecting.
    pub(super) async fn new(server: &ServerConfig) -> Result<Self> {
        let host = server.host()?;
        if server.dbname.is_none() {
            return Err(config_error(
                "the URL names no database: write mysql://USER@HOST/DATABASE",
            ));
        }
        let plain = OptsBuilder::default()
            .ip_or_hostname(host)
            .tcp_port(server.port.unwrap_or(USUAL_PORT))
            .socket(server.is_socket().then_some(host))
            // Or the driver moves to whatever local socket the server names, and drops TLS.
            .prefer_socket(false)
            .user(server.user.as_ref())
            .pass(server.password.as_ref().map(|password| password.expose()))
            .db_name(server.dbname.as_ref())
            .tcp_keepalive(Some(Duration::from_secs(30)))
            .init(session_settings(server.timeouts.request()));
        let security = server.security().await?;
        let is_optional = security.as_ref().is_some_and(|security| !security.is_required);
        Ok(Self {
            server: server.describe("MySQL", USUAL_PORT)?,
            options: plain.clone().ssl_opts(security.map(ssl_options).transpose()?).into(),
            fallback: is_optional.then(|| plain.into()),
            connect_timeout: server.timeouts.connect(),
        })
    }

    async fn log_in(&self) -> mysql_async::Result<Conn> {
        use mysql_async::Error::Driver;
        match (Conn::new(self.options.clone()).await, &self.fallback) {
            (Err(Driver(DriverError::NoClientSslFlagFromServer)), Some(plain)) => {
                Conn::new(plain.clone()).await
            }
            (result, _) => result,
        }
    }

    fn connect_failure(&self, cause: &mysql_async::Error) -> Error {
        use mysql_async::Error::{Driver, Io};
        let kind = match cause {
            Io(IoError::Io(cause)) if find_cause::<rustls::Error>(cause).is_none() => {
                ErrorKind::Unavailable
            }
            Driver(DriverError::ConnectionClosed) => ErrorKind::Unavailable,
            _ => ErrorKind::Config,
        };
        describe(format!("cannot connect to {}", self.server), cause, kind)
    }
}

impl Connect for Connector {
    type Connection = Conn;
    type Error = mysql_async::Error;

    fn server(&self) -> &str {
        &self.server
    }

    async fn connect(&self) -> Result<Conn> {
        timeout(self.connect_timeout, self.log_in())
            .await
            .map_err(|_| timed_out(&self.server, "accept a connection", self.connect_timeout))?
            .map_err(|cause| self.connect_failure(&cause))
    }

    fn is_closed(connection: &Conn) -> bool {
        connection.is_disconnected()
    }

    /// Unless the server said that a request failed, it may have been carried out.
    fn failure(&self, cause: mysql_async::Error) -> Error {
        describe(format!("cannot use {}", self.server), &cause, ErrorKind::Unavailable)
    }
}

/// What the store relies on, whatever the server's defaults are.
fn session_settings(request_timeout: Duration) -> Vec<String> {
    let lock_wait = request_timeout.as_secs();
    // This frees the row of a client that stalls in mid-transaction.
    let idle = (LONGEST_IDLE + request_timeout).as_secs();
    vec![
        format!(
            "SET SESSION autocommit = 1, completion_type = 0, sql_select_limit = 1000000,
             sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', wait_timeout = {idle},
             innodb_lock_wait_timeout = {lock_wait}, lock_wait_timeout = {lock_wait}"
        ),
        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ".to_owned(),
    ]
}

fn ssl_options(Security { trust, identity, .. }: Security) -> Result<SslOpts> {
    // The driver would find fault with the files only when it connects, and would quote them.
    tls::client_config(&trust, identity.as_ref())?;
    // The driver cannot be given a provider. With no default, rustls would install one or panic.
    if CryptoProvider::get_default().is_none() {
        return Err(config_error(
            "MySQL over TLS needs rustls's default crypto provider, and this program has installed \
             none; call mysql::install_tls_provider() or install your own first, or set \
             sslmode=disable",
        ));
    }
    let identity = identity.map(|it| ClientIdentity::new(it.chain.into(), it.key.into()));
    let options = SslOpts::default().with_client_identity(identity);
    Ok(match trust {
        Trust::Anyone => options.with_danger_accept_invalid_certs(true),
        // The driver's switch for leaving out the host name has no effect on today's rustls.
        Trust::SignedBy(authorities) | Trust::SignedForHostBy(authorities) => options
            .with_disable_built_in_roots(true)
            .with_root_certs(authorities.iter().map(|each| each.to_vec().into()).collect()),
    })
}

fn describe(message: String, cause: &mysql_async::Error, otherwise: ErrorKind) -> Error {
    match cause {
        mysql_async::Error::Server(refusal) => Error::new(kind_of(refusal.code), message)
            .with_source(format!("{} (error {})", refusal.message, refusal.code)),
        _ => Error::new(otherwise, message).with_source(root_cause(cause)),
    }
}

fn kind_of(code: u16) -> ErrorKind {
    match code {
        // Login and privileges.
        1044 | 1045 | 1130 | 1142 | 1143 | 1227 | 1698 | 1820 | 1862 | 3118 | 3159 => {
            ErrorKind::PermissionDenied
        }
        // A read-only server.
        1290 | 1792 | 1836 => ErrorKind::PermissionDenied,
        // No such database, and a name that it refuses.
        1049 | 1102 | 1103 | 1300 => ErrorKind::Config,
        // No such table or column, and a corrupt table.
        1054 | 1146 | 1712 | 1877 => ErrorKind::Damaged,
        1153 | 1406 => ErrorKind::TooLarge,
        // A full disk or table.
        1021 | 1114 => ErrorKind::Other,
        // Shutdowns, kills, lock waits, deadlocks, failed commits, and whatever a proxy or a cluster
        // adds. After some of these a commit has still happened.
        _ => ErrorKind::Unavailable,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No other unit test may install a provider.
    #[tokio::test]
    async fn tls_is_refused_until_the_program_installs_a_provider() {
        let connector = async |mode: &str| {
            let (host, dbname) = (Some("127.0.0.1".to_owned()), Some("db".to_owned()));
            let server =
                ServerConfig { host, dbname, sslmode: Some(mode.into()), ..Default::default() };
            Connector::new(&server).await.map(drop).map_err(|error| error.to_string())
        };
        assert_eq!(connector("disable").await, Ok(()));
        for mode in ["prefer", "require"] {
            assert!(connector(mode).await.is_err_and(|text| text.contains("install_tls_provider")));
        }
        assert!(CryptoProvider::get_default().is_none());

        crate::mysql::install_tls_provider();
        assert_eq!(connector("require").await, Ok(()));
    }
}
