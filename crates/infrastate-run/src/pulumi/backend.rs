//! The backend in which Pulumi keeps a stack.

use std::path::{Path, PathBuf};

use infrastate_cty::Value;

use crate::program::Variables;
use crate::program::files::read;
use crate::program::tree::tidy;
use crate::{Error, Result};

const CREDENTIAL_SIGNS: [&str; 5] = ["key", "pass", "secret", "sig", "token"];

#[derive(Clone)]
pub(super) struct Backend {
    /// It means the same in any directory, and may hold a credential.
    pub(super) url: String,
    /// It holds no credential, and is the same in every checkout of the project.
    pub(super) name: String,
}

impl Backend {
    /// A relative path in `url` starts from `base`.
    pub(super) fn new(url: &str, base: &Path, project_directory: &Path) -> Result<Self> {
        let (place, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let Some(path) = place.strip_prefix("file://").filter(|it| !it.starts_with('~')) else {
            let name = split_credentials(&format!("{}{query}", place.trim_end_matches('/'))).0;
            return Ok(Self { url: url.to_owned(), name });
        };
        let whole = |path: PathBuf| path.canonicalize().or_else(|_| std::path::absolute(&path));
        let path = whole(base.join(path))?;
        let name = match path.strip_prefix(whole(project_directory.join("."))?) {
            Ok(within) => tidy(&Path::new(".").join(within)),
            Err(_) => path.clone(),
        };
        let url = format!("file://{}{query}", path.display());
        Ok(Self { url, name: format!("file://{}", name.display()) })
    }

    /// Whether it is Pulumi Cloud or its like, and no bucket, directory or database.
    pub(super) fn is_service(&self) -> bool {
        self.url.starts_with("https://") || self.url.starts_with("http://")
    }

    /// What two URLs of one backend have in common.
    pub(super) fn address(&self) -> String {
        let (url, _) = split_credentials(&self.url);
        url.split('?').next().unwrap_or_default().trim_end_matches('/').to_owned()
    }
}

/// The URL of the last `pulumi login`.
pub(super) fn login(variables: &Variables, directory: &Path) -> Result<Option<String>> {
    let path = |name| variables.get(name).map(|path| directory.join(path));
    let home = path("PULUMI_CREDENTIALS_PATH").or_else(|| path("PULUMI_HOME"));
    let home = home.or_else(|| Some(path("HOME").or_else(|| path("USERPROFILE"))?.join(".pulumi")));
    let Some(file) = home.map(|home| home.join("credentials.json")) else { return Ok(None) };
    let Some(bytes) = read(&file)? else { return Ok(None) };
    // The reader's message is left out, since it may quote a token.
    let logins = Value::from_json(bytes)
        .map_err(|_| Error::failed(format_args!("{} is not valid JSON", file.display())))?;
    let current = logins.get("current").and_then(Value::as_str);
    Ok(current.filter(|url| !url.is_empty()).map(str::to_owned))
}

/// `url` without its credentials, and those.
pub(super) fn split_credentials(url: &str) -> (String, Vec<String>) {
    let (place, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut clean, mut credentials) = (place.to_owned(), Vec::new());
    if let Some((scheme, rest)) = place.split_once("://").filter(|(scheme, _)| *scheme != "file")
        && let Some((user, host)) = rest.rsplit_once('@')
        && let Some((user, password)) = user.split_once(':')
    {
        clean = format!("{scheme}://{user}@{host}");
        credentials.push(password.to_owned());
    }
    for parameter in query.split('&').filter(|it| !it.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let name = name.to_lowercase();
        if name != "sslkey" && CREDENTIAL_SIGNS.iter().any(|sign| name.ends_with(sign))
            || name.contains("password")
        {
            credentials.push(value.to_owned());
        } else {
            clean.push(if clean.contains('?') { '&' } else { '?' });
            clean.push_str(parameter);
        }
    }
    (clean, credentials)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_no_credential_and_no_path_of_the_checkout() {
        for (url, name, address) in [
            ("file://state", "file://./app/state", "file:///no/site/app/state"),
            ("file:///no/site/?no_tmp_dir=false", "file://.", "file:///no/site"),
            ("file:///no/other", "file:///no/other", "file:///no/other"),
            ("file://~", "file://~", "file://~"),
            ("s3://b/p/?region=r&token=t", "s3://b/p?region=r", "s3://b/p"),
            ("postgres://u:p@ss@h/d?password=x", "postgres://u@h/d", "postgres://u@h/d"),
        ] {
            let backend = Backend::new(url, "/no/site/app".as_ref(), "/no/site".as_ref()).unwrap();
            assert_eq!((&*backend.name, &*backend.address()), (name, address));
        }
    }
}
