//! The `conn_str` of a backend block: a URL, or libpq's `name=value` pairs.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::path::PathBuf;
use std::str::Chars;

use infrastate_storage::Result;
use infrastate_storage::backend::Secret;
use infrastate_storage::backend::config_from_url;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::password_file;
use crate::remote::pg::PgConfig;
use crate::remote::sql::ServerConfig;
use crate::remote::timeouts::Timeouts;
use crate::remote::{config_error, pg, variable};

/// The settings that are attributes of ours too.
const ATTRIBUTES: [&str; 11] = [
    "application_name",
    "connect_timeout",
    "dbname",
    "host",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

/// How the clients' driver encodes its requests, and Kerberos, which they are built without.
const WITHOUT_EFFECT: [&str; 7] = [
    "binary_parameters",
    "client_encoding",
    "datestyle",
    "disable_prepared_binary_result",
    "krbspn",
    "krbsrvname",
    "sslsni",
];

/// These decide which server is reached or trusted, so they cannot be passed over.
const UNSUPPORTED: [&str; 3] = ["hostaddr", "service", "sslinline"];

/// What a `conn_str` says.
struct Parsed {
    config: PgConfig,
    /// `-c name=value` for each setting that is the server's.
    parameters: Vec<String>,
    password_file: Option<PathBuf>,
}

/// `given`, with what it leaves out taken from `conn_str`, the environment, the clients' defaults
/// and the password file. It blocks.
pub(super) fn complete(given: PgConfig, conn_str: Option<&Secret>) -> Result<PgConfig> {
    let Parsed { config: read, parameters, password_file } =
        parse(conn_str.map_or("", Secret::expose))
            .map_err(|cause| config_error("cannot use conn_str").with_source(cause))?;
    let application_name = given.application_name.or(read.application_name);
    let options = given.options.or(read.options).or_else(|| variable("PGOPTIONS"));
    let options = options.into_iter().chain(parameters).reduce(|all, next| all + " " + &next);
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
    let mut config = pg::with_environment(PgConfig { application_name, options, server })?;
    let server = &mut config.server;
    if conn_str.is_some() {
        server.host.get_or_insert_with(|| "localhost".to_owned());
        server.sslmode.get_or_insert_with(|| "require".to_owned());
    }
    if server.password.is_none() {
        server.password = password_file::password(password_file, server);
    }
    Ok(config)
}

fn parse(text: &str) -> Result<Parsed> {
    let (location, mut settings) = split(text)?;
    settings.retain(|name, value| {
        let is_off = name == "sslinline" && value != "true";
        !value.is_empty() && !is_off && !WITHOUT_EFFECT.contains(&name.as_str())
    });
    if let Some(name) = UNSUPPORTED.iter().find(|name| settings.contains_key(**name)) {
        return Err(config_error(format!("the setting {name} is not supported")));
    }
    if let Some(name) = settings.remove("fallback_application_name") {
        settings.entry("application_name".to_owned()).or_insert(name);
    }
    // Zero means no limit.
    if let Some(seconds) = settings.get_mut("connect_timeout").filter(|it| *it == "0") {
        *seconds = u16::MAX.to_string();
    }
    let password_file = settings.remove("passfile").map(PathBuf::from);

    let (mut url, mut parameters) = (format!("{location}?"), Vec::new());
    for (name, value) in settings {
        if ATTRIBUTES.contains(&name.as_str()) || name == "options" {
            url.push_str(&format!("{name}={}&", utf8_percent_encode(&value, NON_ALPHANUMERIC)));
        } else {
            parameters.push(format!("-c {name}={}", as_one_word(&value)));
        }
    }
    let config = config_from_url(&url, ServerConfig::url_attributes)?;
    Ok(Parsed { config, parameters, password_file })
}

/// A URL without its query, and the settings.
fn split(text: &str) -> Result<(&str, BTreeMap<String, String>)> {
    // The text is not repeated, since it may be the middle of a password.
    let malformed = || config_error("it is neither a postgres:// URL nor a list of name=value");
    if ["postgres://", "postgresql://"].iter().any(|scheme| text.starts_with(scheme)) {
        let (location, query) = text.split_once('?').unwrap_or((text, ""));
        let settings = query.split('&').filter(|pair| !pair.is_empty()).map(query_pair);
        return Ok((location, settings.collect::<Option<_>>().ok_or_else(malformed)?));
    }
    let (mut settings, mut rest) = (BTreeMap::new(), text.chars().peekable());
    while skip_spaces(&mut rest).peek().is_some() {
        let (name, value) = pair(&mut rest).ok_or_else(malformed)?;
        settings.insert(name, value);
    }
    Ok(("postgres:", settings))
}

/// As Go reads a query, in which `+` is a space.
fn query_pair(text: &str) -> Option<(String, String)> {
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
    let value = percent_decode_str(&value.replace('+', " ")).decode_utf8().ok()?.into_owned();
    name.chars().all(|each| is_name(&each)).then(|| (name.to_owned(), value))
}

/// The server splits `options` at white space that has no backslash before it.
fn as_one_word(value: &str) -> String {
    let needs_escape = |each: char| each == '\\' || each.is_whitespace();
    let escaped = value.chars().flat_map(|each| [needs_escape(each).then_some('\\'), Some(each)]);
    escaped.flatten().collect()
}

fn is_name(each: &char) -> bool {
    each.is_ascii_alphanumeric() || matches!(each, '_' | '.')
}

fn pair(rest: &mut Peekable<Chars<'_>>) -> Option<(String, String)> {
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
        let server = parse(r"host = db port=6432 password='a \'b\' &c=%41' user=x\ y dbname=''")?
            .config
            .server;
        assert_eq!((server.host.as_deref(), server.port), (Some("db"), Some(6432)));
        assert_eq!(server.password.as_ref().map(|it| it.expose()), Some("a 'b' &c=%41"));
        assert_eq!((server.user.as_deref(), server.dbname), (Some("x y"), None));
        Ok(())
    }

    #[test]
    fn what_is_not_the_drivers_goes_to_the_server() -> Result<()> {
        for text in [
            "host=db options='-c geqo=off' search_path='a, b' binary_parameters=yes sslsni=0 \
             connect_timeout=5 connect_timeout=0",
            "postgres://db?options=-c+geqo%3Doff&search_path=a,%20b&binary_parameters=yes&\
             connect_timeout=0",
        ] {
            let Parsed { config, parameters, .. } = parse(text)?;
            assert_eq!(config.options.as_deref(), Some("-c geqo=off"));
            assert_eq!(parameters, [r"-c search_path=a,\ b"]);
            assert_eq!(config.server.timeouts.connect().as_secs(), u64::from(u16::MAX));
        }
        Ok(())
    }

    #[test]
    fn a_refusal_names_the_setting_and_never_the_password() {
        for (text, expected) in [
            ("password='hunter2", "neither"),
            ("password=a hunter2", "neither"),
            ("password=hunter2 hostaddr=::1", "hostaddr"),
            ("postgres://me:a?hunter2@db/x", "neither"),
            ("postgres://me:hunter2@db/x?service=y", "service"),
        ] {
            let error = parse(text).err().map(|error| error.to_string()).unwrap_or_default();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{text}: {error}");
        }
    }
}
