//! libpq's password file, `~/.pgpass`.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use infrastate_storage::backend::Secret;

use crate::remote::pg::USUAL_PORT;
use crate::remote::sql::ServerConfig;
use crate::remote::variable;

/// The password for `server` in the file at `path`, at `$PGPASSFILE` or in the home directory.
///
/// Like the clients, it passes over a file that is missing or that other users can open. It blocks.
pub(super) fn password(path: Option<PathBuf>, server: &ServerConfig) -> Option<Secret> {
    let path = (path.or_else(|| variable("PGPASSFILE").map(Into::into)))
        .or_else(|| Some(std::env::home_dir()?.join(".pgpass")))?;
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 != 0 {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(metadata.len()).read_to_end(&mut bytes).ok()?;
    find(&String::from_utf8_lossy(&bytes), server).map(Secret::new)
}

/// Each line is `HOST:PORT:DATABASE:USER:PASSWORD`, and the first that fits wins.
fn find(text: &str, server: &ServerConfig) -> Option<String> {
    let user = server.user.clone().or_else(|| variable("USER")).unwrap_or_default();
    let (port, database) = (server.port.unwrap_or(USUAL_PORT), server.dbname.as_ref());
    let fits = |field: &str, wanted: &str| field == "*" || field == wanted;
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines.filter(|line| !line.starts_with('#')).find_map(|line| {
        let [host, its_port, its_database, its_user, password] = fields(line).try_into().ok()?;
        let is_host = fits(&host, server.host.as_deref().unwrap_or_default())
            || (server.is_socket() && host == "localhost");
        let is_login = fits(&its_database, database.unwrap_or(&user)) && fits(&its_user, &user);
        (is_host && fits(&its_port, &port.to_string()) && is_login).then_some(password)
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut rest) = (Vec::new(), String::new(), line.chars());
    while let Some(each) = rest.next() {
        match each {
            '\\' => field.extend(rest.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(each),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(host: &str, user: &str) -> ServerConfig {
        let [host, user, dbname] = [host, user, "states"].map(|text| Some(text.to_owned()));
        ServerConfig { host, user, dbname, ..ServerConfig::default() }
    }

    #[test]
    fn the_first_line_that_fits_wins() {
        let text = "\u{feff}db:5432:states:ann:a\\:b\\\\\r\n#*:*:*:*:no\nshort\n\
                    db:6432:*:bob:no\nlocalhost:*:*:bob:local\n*:*:states:bob:any";
        for (host, user, expected) in [
            ("db", "ann", Some(r"a:b\")),
            ("db", "bob", Some("any")),
            ("/run/postgresql", "bob", Some("local")),
            ("other", "ann", None),
        ] {
            assert_eq!(find(text, &server(host, user)).as_deref(), expected, "{user}@{host}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_file_that_others_can_read_is_passed_over() -> std::io::Result<()> {
        use std::os::unix::fs::PermissionsExt;
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, "*:*:*:*:word")?;
        let is_read = || password(Some(file.path().into()), &server("db", "ann")).is_some();
        assert!(is_read());
        file.as_file().set_permissions(PermissionsExt::from_mode(0o640))?;
        assert!(!is_read());
        Ok(())
    }
}
