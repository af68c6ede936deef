//! How a SQL server is named and reached. The attributes have libpq's names.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use infrastate_storage::backend::{BackendUrl, Secret};
use infrastate_storage::{Error, ErrorKind, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::config_error;
use super::timeouts::Timeouts;
use super::tls::{self, Identity, Trust};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct ServerConfig {
    /// The server's name or address, or the absolute path of its Unix socket.
    pub(crate) host: Option<String>,
    /// The server's port, if it is not the usual one.
    pub(crate) port: Option<u16>,
    /// Who to log in as.
    pub(crate) user: Option<String>,
    /// The user's password.
    pub(crate) password: Option<Secret>,
    /// The database, which must exist.
    pub(crate) dbname: Option<String>,
    /// `disable`, `allow`, `prefer`, `require`, `verify-ca` or `verify-full`. By default
    /// `verify-full` if there is an `sslrootcert`, and otherwise `prefer`.
    pub(crate) sslmode: Option<String>,
    /// A PEM file of the authorities to trust, or `system`.
    pub(crate) sslrootcert: Option<PathBuf>,
    /// A PEM file with the client's certificate.
    pub(crate) sslcert: Option<PathBuf>,
    /// A PEM file with the client's private key.
    pub(crate) sslkey: Option<PathBuf>,
    /// The most connections to keep open. 10 by default.
    pub(crate) max_connections: Option<NonZeroU16>,
    #[serde(flatten)]
    pub(crate) timeouts: Timeouts,
}

/// How to secure a connection.
pub(crate) struct Security {
    /// Whether to refuse a server that offers no TLS.
    pub(crate) is_required: bool,
    pub(crate) trust: Trust,
    pub(crate) identity: Option<Identity>,
}

impl ServerConfig {
    /// The attributes in `USER:PASSWORD@HOST:PORT/DBNAME`.
    pub(crate) fn url_attributes(url: &BackendUrl) -> Result<Vec<(String, String)>> {
        let server = url.server()?;
        let parts = [
            ("user", server.user),
            ("password", server.password.map(|password| password.expose().to_owned())),
            ("host", server.host),
            ("port", server.port.map(|port| port.to_string())),
            ("dbname", server.path),
        ];
        Ok(parts.into_iter().filter_map(|(name, part)| Some((name.to_owned(), part?))).collect())
    }

    pub(crate) fn host(&self) -> Result<&str> {
        self.host.as_deref().ok_or_else(|| config_error("the URL names no host"))
    }

    pub(crate) fn is_socket(&self) -> bool {
        self.host.as_ref().is_some_and(|host| host.starts_with('/'))
    }

    /// What errors call the server. It holds no credential.
    pub(crate) fn describe(&self, product: &str, usual_port: u16) -> Result<String> {
        let (host, port) = (self.host()?, self.port.unwrap_or(usual_port));
        Ok(match host {
            _ if self.is_socket() => format!("{product} at {host}"),
            _ if host.contains(':') => format!("{product} at [{host}]:{port}"),
            _ => format!("{product} at {host}:{port}"),
        })
    }

    pub(crate) fn max_connections(&self) -> usize {
        self.max_connections.map_or(10, NonZeroU16::get).into()
    }

    /// Reads the certificates. `None` means no TLS.
    pub(crate) async fn security(&self) -> Result<Option<Security>> {
        let file = self.sslrootcert.as_deref().filter(|path| *path != Path::new("system"));
        let authorities = || tls::authorities("sslrootcert", file);
        let usual = if self.sslrootcert.is_some() { "verify-full" } else { "prefer" };
        let mode = self.sslmode.as_deref().unwrap_or(usual);
        let trust = match mode {
            "disable" => return Ok(None),
            "verify-full" => Trust::SignedForHostBy(authorities().await?),
            "allow" | "prefer" | "require" | "verify-ca" if file.is_some() => {
                Trust::SignedBy(authorities().await?)
            }
            "allow" | "prefer" | "require" if self.sslrootcert.is_none() => Trust::Anyone,
            // Anyone can get some certificate from a public authority.
            "allow" | "prefer" | "require" | "verify-ca" => {
                return Err(config_error(format!(
                    "sslmode={mode} checks no host name, so it cannot rely on the system's \
                     authorities; use verify-full, or give a file as sslrootcert"
                )));
            }
            _ => {
                return Err(config_error(format!(
                    "unknown sslmode {mode:?}; the choices are disable, allow, prefer, require, \
                     verify-ca and verify-full"
                )));
            }
        };
        let identity = match (&self.sslcert, &self.sslkey) {
            (None, None) => None,
            (Some(chain), Some(key)) => Some(Identity {
                chain: tls::read("sslcert", chain).await?,
                key: tls::read("sslkey", key).await?,
            }),
            _ => return Err(config_error("give both sslcert and sslkey, or neither")),
        };
        let is_required = !matches!(mode, "allow" | "prefer");
        Ok((!self.is_socket()).then_some(Security { is_required, trust, identity }))
    }
}

/// The error for a `server` that did not `action` in time. What was sent may still be carried out.
pub(crate) fn timed_out(server: &str, action: &str, limit: Duration) -> Error {
    let message = format!("{server} did not {action} within {} s", limit.as_secs());
    Error::new(ErrorKind::Unavailable, message)
}

/// `name` between `quote`s, as an identifier. Fails if a server would refuse it or cut it short.
pub(crate) fn quoted(name: &str, quote: char) -> Result<String> {
    const LONGEST: usize = 63;
    if name.is_empty() || name.len() > LONGEST || name.contains('\0') {
        let message = format!("the SQL name {name:?} is not 1 to {LONGEST} bytes without a NUL");
        return Err(config_error(message));
    }
    Ok(format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}"))))
}
