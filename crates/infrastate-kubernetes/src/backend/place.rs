//! The names and labels of one state's objects.

use infrastate_kinds::manifest::is_dns_subdomain;
use infrastate_model::StateQuery;
use infrastate_storage::{Error, ErrorKind, Key, Result};
use serde_json::{Value, json};

use super::Namespace;
use crate::api::{set, text};

const MARK: &str = "tfstate";
const SUFFIX: &str = "tfstateSecretSuffix";
const WORKSPACE: &str = "tfstateWorkspace";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub(super) const OWN_LABELS: [&str; 3] = [MARK, SUFFIX, WORKSPACE];

/// Where one state is kept.
pub(super) struct Place<'a> {
    pub(super) namespace: &'a Namespace,
    pub(super) key: &'a Key,
    /// The name of its first Secret.
    pub(super) name: String,
}

impl<'a> Place<'a> {
    pub(super) fn new(namespace: &'a Namespace, key: &'a Key) -> Self {
        Self { namespace, key, name: secret_name(key.query()) }
    }

    pub(super) fn check_names(&self) -> Result<()> {
        let query = self.key.query();
        let refuse = |message| Err(Error::new(ErrorKind::InvalidInput, message));
        for (noun, name) in [("secret suffix", query.project()), ("workspace", query.stack())] {
            if !fits_label(name) {
                return refuse(format!(
                    "the {noun} {name:?} cannot name a Secret: use at most 63 lower-case letters, \
                     digits, dashes and dots, with a letter or digit at each end and beside each dot"
                ));
            }
        }
        if self.name.rsplit_once("-part-").is_some_and(|(_, end)| end.parse::<u64>().is_ok()) {
            return refuse(format!(
                "Terraform would take {} for a part of another state",
                self.name
            ));
        }
        Ok(())
    }

    /// Fails if `secret` is another state's. Workspace `a-b` with suffix `c` has the name of
    /// workspace `a` with suffix `b-c`.
    pub(super) fn check_owner(&self, secret: &Value) -> Result<()> {
        let (query, labels) = (self.key.query(), &secret["metadata"]["labels"]);
        let suffix = labels[SUFFIX].as_str().unwrap_or(query.project());
        let workspace = labels[WORKSPACE].as_str().unwrap_or(query.stack());
        if (suffix, workspace) == (query.project(), query.stack()) {
            return Ok(());
        }
        let name = text(secret, "/metadata/name");
        let message =
            format!("the Secret {name} belongs to suffix {suffix:?} and workspace {workspace:?}");
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    /// Selects all of this state's objects, also those that the clients do not see.
    pub(super) fn selector(&self) -> String {
        format!("{SUFFIX}={},{WORKSPACE}={}", self.key.query().project(), self.key.query().stack())
    }

    /// A new object that [`selector`](Self::selector) finds, and the clients do not.
    pub(super) fn hidden_object(&self, api_version: &str, kind: &str, name: &str) -> Value {
        let labels =
            json!({SUFFIX: self.key.query().project(), WORKSPACE: self.key.query().stack()});
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": labels}})
    }

    /// Gives `object` the labels that the clients look for.
    pub(super) fn reveal(&self, object: &mut Value) {
        let query = self.key.query();
        let own = [(MARK, "true"), (SUFFIX, query.project()), (WORKSPACE, query.stack())];
        if object["metadata"]["labels"][MANAGED_BY].is_null() {
            set(object, &["metadata", "labels", MANAGED_BY], "terraform");
        }
        let configured = self.namespace.labels.iter().map(|(name, value)| (&**name, &**value));
        for (name, value) in own.into_iter().chain(configured) {
            set(object, &["metadata", "labels", name], value);
        }
    }
}

/// Selects the Secrets of all states, or those of one suffix.
pub(super) fn selector(suffix: Option<&str>) -> String {
    match suffix.filter(|suffix| fits_label(suffix)) {
        Some(suffix) => format!("{MARK}=true,{SUFFIX}={suffix}"),
        None => format!("{MARK}=true"),
    }
}

/// The state whose first Secret is `secret`.
pub(super) fn key_of(secret: &Value) -> Option<Key> {
    let labels = &secret["metadata"]["labels"];
    let query = StateQuery::new(labels[SUFFIX].as_str()?, labels[WORKSPACE].as_str()?).ok()?;
    (text(secret, "/metadata/name") == secret_name(&query)).then(|| Key::state(query))
}

fn secret_name(query: &StateQuery) -> String {
    format!("tfstate-{}-{}", query.stack(), query.project())
}

/// Whether `name` can be both a label's value and a part of an object's name.
fn fits_label(name: &str) -> bool {
    name.len() <= 63 && is_dns_subdomain(name)
}
