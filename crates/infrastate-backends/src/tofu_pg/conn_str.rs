//! The `conn_str` of a backend block: a URL, or libpq's `name=value` pairs.

use std::iter::Peekable;
use std::str::Chars;

use infrastate_storage::Result;
use infrastate_storage::internal::config_from_url;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::remote::pg::PgConfig;
use crate::remote::sql::ServerConfig;
use crate::remote::timeouts::Timeouts;
use crate::remote::{config_error, pg};

/// `given`, with what it leaves out taken from `text`, the environment, and the clients' defaults.
pub(super) fn complete(given: PgConfig, text: &str) -> Result<PgConfig> {
    let read =
        parse(text).map_err(|cause| config_error("cannot use conn_str").with_source(cause))?;
    let application_name = given.application_name.or(read.application_name);
    let (given, read) = (given.server, read.server);
    let server = ServerConfig {
        host: given.host.or(read.host),
        port: given.port.or(read.port),
        user: given.user.or(read.user),
        password: given.password.or(read.password),
        dbname: given.dbname.or(read.dbname),
        sslmode: given.sslmode.or(read.sslmode),
        sslrootcert: given.sslrootcert.or(read.sslrootcert),
        sslcert: given.sslcert.or(read.sslcert),
        sslkey: given.sslkey.or(read.sslkey),
        max_connections: given.max_connections,
        timeouts: Timeouts {
            connect_timeout: given.timeouts.connect_timeout.or(read.timeouts.connect_timeout),
            ..given.timeouts
        },
    };
    let mut config = pg::with_environment(PgConfig { application_name, server })?;
    config.server.host.get_or_insert_with(|| "localhost".to_owned());
    config.server.sslmode.get_or_insert_with(|| "require".to_owned());
    Ok(config)
}

fn parse(text: &str) -> Result<PgConfig> {
    if ["postgres://", "postgresql://"].iter().any(|scheme| text.starts_with(scheme)) {
        return config_from_url(text, ServerConfig::url_attributes);
    }
    let mut url = "postgres:?".to_owned();
    let mut rest = text.chars().peekable();
    while skip_spaces(&mut rest).peek().is_some() {
        // The text is not repeated, since it may be the middle of a password.
        let (name, value) = pair(&mut rest).ok_or_else(|| {
            config_error("it is neither a postgres:// URL nor a list of name=value")
        })?;
        if !value.is_empty() {
            url.push_str(&format!("{name}={}&", utf8_percent_encode(&value, NON_ALPHANUMERIC)));
        }
    }
    config_from_url(&url, ServerConfig::url_attributes)
}

fn pair(rest: &mut Peekable<Chars<'_>>) -> Option<(String, String)> {
    let is_name = |each: &char| each.is_ascii_alphabetic() || *each == '_';
    let name: String = std::iter::from_fn(|| rest.next_if(is_name)).collect();
    skip_spaces(rest).next_if_eq(&'=').filter(|_| !name.is_empty())?;
    let is_quoted = skip_spaces(rest).next_if_eq(&'\'').is_some();
    let mut value = String::new();
    loop {
        match rest.next() {
            Some('\\') => value.push(rest.next()?),
            Some('\'') if is_quoted => break,
            Some(each) if is_quoted || !each.is_whitespace() => value.push(each),
            _ if is_quoted => return None,
            _ => break,
        }
    }
    Some((name, value))
}

fn skip_spaces<'a, 'b>(rest: &'a mut Peekable<Chars<'b>>) -> &'a mut Peekable<Chars<'b>> {
    while rest.next_if(|each| each.is_whitespace()).is_some() {}
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_read_as_libpq_reads_them() -> Result<()> {
        let server =
            parse(r"host = db port=6432 password='a \'b\' &c=%41' user=x\ y dbname=''")?.server;
        assert_eq!((server.host.as_deref(), server.port), (Some("db"), Some(6432)));
        assert_eq!(server.password.as_ref().map(|it| it.expose()), Some("a 'b' &c=%41"));
        assert_eq!((server.user.as_deref(), server.dbname), (Some("x y"), None));
        Ok(())
    }

    #[test]
    fn a_refusal_names_the_setting_and_never_the_password() {
        for (text, expected) in [
            ("password='hunter2", "neither"),
            ("password=a hunter2", "neither"),
            ("password=hunter2 krbsrvname=pg", "krbsrvname"),
            ("postgres://me:hunter2@db/x?service=y", "service"),
        ] {
            let error = parse(text).err().map(|error| error.to_string()).unwrap_or_default();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{text}: {error}");
        }
    }
}
