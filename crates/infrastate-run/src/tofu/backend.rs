//! Where a module keeps its own state.

use std::path::{Path, PathBuf};

use infrastate_cty::Value;

use super::job::DEFAULT_WORKSPACE;
use super::sources::LOCAL_STATE;
use crate::Result;
use crate::program::Variables;
use crate::program::files::{list, read};

const WORKSPACES: &str = "terraform.tfstate.d";

/// The attributes that say which state a backend has. The others say how to reach it, or are secret.
const LOCATING: &str = "address bucket conn_str container_name hostname key name namespace \
    organization path prefix schema_name secret_suffix storage_account_name table_name \
    workspace_dir workspace_key_prefix workspaces";
/// A backend's type, an attribute, and the variable that stands in for it.
const FROM_ENVIRONMENT: [(&str, &str, &str); 5] = [
    ("cloud", "organization", "TF_CLOUD_ORGANIZATION"),
    ("http", "address", "TF_HTTP_ADDRESS"),
    ("kubernetes", "namespace", "KUBE_NAMESPACE"),
    ("pg", "conn_str", "PG_CONN_STR"),
    ("pg", "schema_name", "PG_SCHEMA_NAME"),
];

/// The backend that `init` recorded.
pub(super) struct Recorded {
    pub(super) kind: String,
    config: Value,
}

impl Recorded {
    /// `None` if `init` recorded none in the data directory `data`.
    pub(super) fn read(data: &Path) -> Result<Option<Self>> {
        let path = data.join(LOCAL_STATE);
        let Some(bytes) = read(&path)? else { return Ok(None) };
        let record = Value::from_json(bytes).map_err(crate::Error::from);
        let record = record.map_err(|error| error.with_context(path.display()))?;
        Ok(record.get("backend").and_then(|backend| {
            let config = backend.get("config").cloned().unwrap_or_else(Value::null);
            Some(Self { kind: backend.get("type")?.as_str()?.to_owned(), config })
        }))
    }

    /// Such as `the s3 backend (bucket states, key net)`. It holds no credential.
    pub(super) fn describe(&self, environment: &Variables) -> String {
        let attributes = LOCATING.split_whitespace().filter_map(|name| {
            let written = self.config.get(name).filter(|value| !value.is_null());
            let written = written.map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
            let variable = FROM_ENVIRONMENT.iter().find(|it| (it.0, it.1) == (&self.kind, name));
            let text = written.or_else(|| environment.text(variable?.2))?;
            let is_address = matches!(name, "address" | "conn_str");
            Some(format!("{name} {}", if is_address { without_login(&text) } else { text }))
        });
        match attributes.collect::<Vec<_>>().join(", ") {
            all if all.is_empty() => format!("the {} backend", self.kind),
            all => format!("the {} backend ({all})", self.kind),
        }
    }
}

/// Of a URL, the host and the path. Of `key=value` words, those that name a server or a database.
fn without_login(address: &str) -> String {
    let Some((_, rest)) = address.split_once("://") else {
        let is_place = |word: &&str| {
            !word.contains('=') && !address.contains('=')
                || ["host=", "port=", "dbname="].iter().any(|key| word.starts_with(key))
        };
        return address.split_whitespace().filter(is_place).collect::<Vec<_>>().join(" ");
    };
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    rest.rsplit('@').next().unwrap_or_default().to_owned()
}

/// Where the plain client keeps its working files for `module`.
pub(super) fn user_data_directory(module: &Path, environment: &Variables) -> PathBuf {
    module.join(environment.get("TF_DATA_DIR").unwrap_or(".terraform".as_ref()))
}

/// The workspace that is selected in the data directory `data`, if any.
pub(super) fn selected_workspace(data: &Path) -> Result<Option<String>> {
    let name = read(&data.join("environment"))?.unwrap_or_default();
    Ok(Some(String::from_utf8_lossy(&name).trim().to_owned()).filter(|name| !name.is_empty()))
}

/// The state of a module that declares no backend, from its directory.
pub(super) fn local_state(workspace: &str) -> PathBuf {
    match workspace {
        DEFAULT_WORKSPACE => LOCAL_STATE.into(),
        named => Path::new(WORKSPACES).join(named).join(LOCAL_STATE),
    }
}

/// The named workspaces that have a state file in `module`.
pub(super) fn local_workspaces(module: &Path) -> Vec<String> {
    let all = list(&module.join(WORKSPACES)).unwrap_or_default().into_keys();
    all.filter(|name| has_local_state(module, name)).collect()
}

pub(super) fn has_local_state(module: &Path, workspace: &str) -> bool {
    module.join(local_state(workspace)).metadata().is_ok_and(|file| file.len() > 0)
}

/// The clients take only a name that needs no escaping in a URL's path.
pub(super) fn is_workspace_name(name: &str) -> bool {
    let is_allowed = |each: char| each.is_ascii_alphanumeric() || "-_.~$&+:=@".contains(each);
    !matches!(name, "" | "." | "..") && name.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::super::Client;
    use super::*;

    #[test]
    fn a_description_has_the_place_and_no_credential() {
        let environment = Client::new([("PG_CONN_STR", "host=db password=hunter2 dbname=states")]);
        let describe = |kind: &str, config: &str| {
            let config = Value::from_json(config).unwrap();
            Recorded { kind: kind.to_owned(), config }.describe(&environment.variables())
        };
        assert_eq!(
            describe("s3", r#"{"bucket": "b", "key": "k", "secret_key": "hunter2", "path": null}"#),
            "the s3 backend (bucket b, key k)"
        );
        assert_eq!(
            describe("http", r#"{"address": "https://me:hunter2@host/a?token=hunter2"}"#),
            "the http backend (address host/a)"
        );
        assert_eq!(describe("pg", "{}"), "the pg backend (conn_str host=db dbname=states)");
    }
}
