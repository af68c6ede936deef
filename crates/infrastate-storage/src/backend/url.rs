//! Backend URLs.
//!
//! These are looser than web URLs: `sqlite://My Project/state.db` is a relative path and not a host,
//! and `#` and `+` stand for themselves.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use infrastate_cty::Value;
use percent_encoding::percent_decode_str;

use super::{ConfigAttribute, ConfigSchema, Secret, config_error, hint};
use crate::{Error, Result};

/// `SCHEME://LOCATION?NAME=VALUE&…`, where all but `SCHEME:` is optional.
///
/// A URL can hold credentials, so neither its `Debug` nor its errors repeat more than the scheme.
#[derive(Clone)]
pub struct BackendUrl {
    scheme: String,
    location: String,
    attributes: Vec<(String, String)>,
}

/// A location of the form `USER:PASSWORD@HOST:PORT/PATH`, decoded. Every part is optional.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerAddress {
    /// The user.
    pub user: Option<String>,
    /// The password.
    pub password: Option<Secret>,
    /// The host, without the brackets of an IPv6 address.
    pub host: Option<String>,
    /// The port.
    pub port: Option<u16>,
    /// The path, without its first slash.
    pub path: Option<String>,
}

impl BackendUrl {
    /// The scheme, in lower case.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// All between `://` and the query, as it was written.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// The location as a file path, or `None` if it is empty. Fails if it does not decode to UTF-8.
    pub fn path(&self) -> Result<Option<String>> {
        // In file:///C:/state, the drive starts the path.
        let is_drive = cfg!(windows) && matches!(self.location.as_bytes(), [b'/', _, b':', ..]);
        decode_part(&self.location[usize::from(is_drive)..])
    }

    /// The location as a server's address. Fails if the port is no number, or if a `/` comes before an
    /// `@`, as in a password that was not percent-encoded.
    pub fn server(&self) -> Result<ServerAddress> {
        let (authority, path) = self.location.split_once('/').unwrap_or((&self.location, ""));
        if path.contains('@') {
            return Err(misplaced_at_sign());
        }
        let (credentials, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (host, port) = match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((host, rest)) => (host, rest.strip_prefix(':').unwrap_or(rest)),
            None => address.split_once(':').unwrap_or((address, "")),
        };
        let port = (!port.is_empty()).then(|| port.parse()).transpose();
        Ok(ServerAddress {
            user: decode_part(user)?,
            password: decode_part(password)?.map(Secret::new),
            host: decode_part(host)?,
            port: port.map_err(|_| config_error("the URL's port is not a number up to 65535"))?,
            path: decode_part(path)?,
        })
    }

    /// An unknown name is repeated in its error, so it must not be the tail of a secret with an `&`.
    pub(super) fn check_secrets_are_whole(&self, schema: &ConfigSchema) -> Result<()> {
        for ((name, _), (next, _)) in self.attributes.iter().zip(self.attributes.iter().skip(1)) {
            if schema.attribute(name).is_some_and(ConfigAttribute::is_secret)
                && schema.attribute(next).is_none()
                && next != "read_only"
            {
                let hint = hint(next, schema.attributes().map(ConfigAttribute::name));
                return Err(config_error(format!(
                    "unknown config attribute after {name:?}, or an & in that secret which is not \
                     written %26; {hint}"
                )));
            }
        }
        Ok(())
    }
}

impl BackendUrl {
    /// The attributes in the query, together with those in `location`, which a backend found before
    /// the query.
    ///
    /// # Errors
    ///
    /// Fails if an attribute is given twice.
    pub fn config(&self, location: &[(String, String)]) -> Result<BTreeMap<String, Value>> {
        let mut config = BTreeMap::new();
        for (name, value) in location.iter().chain(&self.attributes) {
            if config.insert(name.clone(), value.as_str().into()).is_some() {
                return Err(config_error(format!("the URL gives the attribute {name:?} twice")));
            }
        }
        Ok(config)
    }
}

impl FromStr for BackendUrl {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        let is_scheme = |scheme: &str| {
            scheme.starts_with(|first: char| first.is_ascii_alphabetic())
                && scheme.chars().all(|each| each.is_ascii_alphanumeric() || "+-.".contains(each))
        };
        let Some((scheme, rest)) = url.split_once(':').filter(|(scheme, _)| is_scheme(scheme))
        else {
            return Err(config_error(
                "a backend URL starts with a scheme, as in sqlite://state.db",
            ));
        };
        let rest = rest.strip_prefix("//").unwrap_or(rest);
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let attributes = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
            // A name is repeated in errors, so it must not be the tail of a password.
            let (name, value) = pair.split_once('=').unwrap_or((pair, "true"));
            if name.contains('@') {
                return Err(misplaced_at_sign());
            }
            Ok((decode(name)?, decode(value)?))
        });
        Ok(Self {
            scheme: scheme.to_ascii_lowercase(),
            location: location.to_owned(),
            attributes: attributes.collect::<Result<_>>()?,
        })
    }
}

impl fmt::Debug for BackendUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("BackendUrl").field("scheme", &self.scheme).finish_non_exhaustive()
    }
}

fn misplaced_at_sign() -> Error {
    config_error("the URL has an @ after a / or a ?; in a password, write those as %2F and %3F")
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| config_error("a percent escape in the URL is not UTF-8"))
}

fn decode_part(text: &str) -> Result<Option<String>> {
    (!text.is_empty()).then(|| decode(text)).transpose()
}
