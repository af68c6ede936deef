//! From a recorded backend block to one of our backends.
//!
//! A setting is passed on under its own name, translated, or dropped because it cannot change which
//! state is reached, as whom, or what a write stores. The backend refuses whatever else is left.

use std::collections::BTreeMap;
use std::path::Path;

use infrastate_cty::Value;
use infrastate_storage::Result;

use super::record::Record;
use super::{Environment, refusal, unsupported};
use crate::names::DEFAULT_WORKSPACE;

/// Checks that we never make, services that we never call, and how the clients retry.
const S3_WITHOUT_EFFECT: [&str; 10] = [
    "dynamodb_endpoint",
    "iam_endpoint",
    "max_retries",
    "retry_mode",
    "skip_credentials_validation",
    "skip_metadata_api_check",
    "skip_region_validation",
    "skip_requesting_account_id",
    "sts_endpoint",
    "sts_region",
];

/// What we do not support, but need not when it is off.
const S3_SWITCHES: [&str; 4] =
    ["insecure", "use_dualstack_endpoint", "use_fips_endpoint", "use_legacy_workflow"];

const S3_VARIABLES: [(&str, &str); 7] = [
    ("region", "AWS_REGION"),
    ("region", "AWS_DEFAULT_REGION"),
    ("endpoint", "AWS_ENDPOINT_URL_S3"),
    ("endpoint", "AWS_S3_ENDPOINT"),
    ("endpoint", "AWS_ENDPOINT_URL"),
    ("custom_ca_bundle", "AWS_CA_BUNDLE"),
    ("sse_customer_key", "AWS_SSE_CUSTOMER_KEY"),
];

const S3_KEY_VARIABLES: [(&str, &str); 3] = [
    ("access_key", "AWS_ACCESS_KEY_ID"),
    ("secret_key", "AWS_SECRET_ACCESS_KEY"),
    ("token", "AWS_SESSION_TOKEN"),
];

/// Each has the variable `PG_` and its name.
const PG_SETTINGS: [&str; 7] = [
    "conn_str",
    "index_name",
    "schema_name",
    "skip_index_creation",
    "skip_schema_creation",
    "skip_table_creation",
    "table_name",
];

/// Each has the variable `TF_HTTP_` and its name.
const HTTP_SETTINGS: [&str; 14] = [
    "address",
    "client_ca_certificate_pem",
    "client_certificate_pem",
    "client_private_key_pem",
    "lock_address",
    "lock_method",
    "password",
    "retry_max",
    "retry_wait_max",
    "retry_wait_min",
    "unlock_address",
    "unlock_method",
    "update_method",
    "username",
];

const KUBERNETES_VARIABLES: [(&str, &str); 14] = [
    ("client_certificate", "KUBE_CLIENT_CERT_DATA"),
    ("client_key", "KUBE_CLIENT_KEY_DATA"),
    ("cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA"),
    ("config_context", "KUBE_CTX"),
    ("config_context_auth_info", "KUBE_CTX_AUTH_INFO"),
    ("config_context_cluster", "KUBE_CTX_CLUSTER"),
    ("config_path", "KUBE_CONFIG_PATH"),
    ("host", "KUBE_HOST"),
    ("in_cluster_config", "KUBE_IN_CLUSTER_CONFIG"),
    ("insecure", "KUBE_INSECURE"),
    ("namespace", "KUBE_NAMESPACE"),
    ("password", "KUBE_PASSWORD"),
    ("token", "KUBE_TOKEN"),
    ("username", "KUBE_USER"),
];

/// What to open, and the project in it.
pub(super) struct Target {
    pub(super) backend_type: String,
    pub(super) scheme: &'static str,
    pub(super) project: String,
    pub(super) settings: BTreeMap<String, Value>,
}

impl Target {
    pub(super) fn new(
        record: Record,
        workspace: &str,
        directory: &Path,
        environment: &Environment,
    ) -> Result<Self> {
        let Record { backend_type, settings, .. } = record;
        let mut block = Block { settings, directory, environment };
        block
            .settings
            .retain(|name, value| name == "workspace_key_prefix" || says_something(value));
        let (scheme, project) = match backend_type.as_str() {
            "local" => block.local(),
            "s3" => block.s3(),
            "pg" => block.pg(),
            "http" => block.http(workspace),
            "kubernetes" => block.kubernetes(),
            other => Err(refusal(format!(
                "its backend type {other:?} is not supported; the choices are local, s3, pg, http \
                 and kubernetes"
            ))),
        }?;
        Ok(Self { backend_type, scheme, project, settings: block.settings })
    }
}

/// An empty setting means what an absent one does. `false` is judged backend by backend.
fn says_something(value: &Value) -> bool {
    match (value.as_str(), value.as_slice(), value.as_entries()) {
        (Some(text), ..) => !text.is_empty(),
        (_, Some(items), _) => !items.is_empty(),
        (.., Some(entries)) => entries.iter().any(|(_, each)| !each.is_null()),
        _ => true,
    }
}

struct Block<'a> {
    settings: BTreeMap<String, Value>,
    directory: &'a Path,
    environment: &'a Environment,
}

type SchemeAndProject = Result<(&'static str, String)>;

impl Block<'_> {
    fn local(&mut self) -> SchemeAndProject {
        self.settings.insert("root".to_owned(), path_value(self.directory)?);
        Ok(("tofu+local", ".".to_owned()))
    }

    fn s3(&mut self) -> SchemeAndProject {
        let endpoint = self.settings.remove("endpoints").and_then(|all| all.get("s3").cloned());
        if let Some(endpoint) = endpoint.filter(|it| !it.is_null() && says_something(it)) {
            self.settings.insert("endpoint".to_owned(), endpoint);
        }
        if let Some(style) = self.settings.remove("force_path_style") {
            self.settings.entry("use_path_style".to_owned()).or_insert(style);
        }
        self.settings.retain(|name, _| !S3_WITHOUT_EFFECT.contains(&name.as_str()));
        self.settings.retain(|name, value| {
            !S3_SWITCHES.contains(&name.as_str()) || value.as_bool() != Some(false)
        });
        // The clients take no notice of a key unless they are told to encrypt.
        if self.settings.get("encrypt").and_then(Value::as_bool) != Some(true) {
            self.settings.remove("kms_key_id");
        }
        // Unlike a URL, a block that names no lock has none.
        self.settings.entry("use_lockfile".to_owned()).or_insert(false.into());
        self.fill(&S3_VARIABLES);
        if self.text("access_key").is_none() {
            self.fill(&S3_KEY_VARIABLES);
        }
        if self.text("access_key").is_none() && self.environment.get("AWS_PROFILE").is_some() {
            return Err(unsupported("s3", "the profile in AWS_PROFILE"));
        }
        if let Some(endpoint) = self.text("endpoint").filter(|it| !it.contains("://")) {
            self.settings.insert("endpoint".to_owned(), format!("https://{endpoint}").into());
        }
        self.anchor("custom_ca_bundle")?;
        Ok(("tofu+s3", self.required("key")?))
    }

    fn pg(&mut self) -> SchemeAndProject {
        self.fill_by_prefix("PG_", &PG_SETTINGS);
        let schema = self.text("schema_name").unwrap_or("terraform_remote_state".to_owned());
        self.settings.remove("schema_name");
        if self.text("conn_str").is_none() && self.environment.get("PGHOST").is_none() {
            return Err(refusal("its pg backend has no conn_str; set PG_CONN_STR or PGHOST"));
        }
        self.settings.entry("conn_str".to_owned()).or_insert("".into());
        Ok(("tofu+pg", schema))
    }

    fn http(&mut self, workspace: &str) -> SchemeAndProject {
        if workspace != DEFAULT_WORKSPACE {
            return Err(refusal(format!("its http backend has no workspace {workspace:?}")));
        }
        self.fill_by_prefix("TF_HTTP_", &HTTP_SETTINGS);
        let is_plain = self.required("address")?.to_ascii_lowercase().starts_with("http:");
        Ok((if is_plain { "http" } else { "https" }, DEFAULT_WORKSPACE.to_owned()))
    }

    fn kubernetes(&mut self) -> SchemeAndProject {
        self.fill(&KUBERNETES_VARIABLES);
        if let Some(list) = self.environment.get("KUBE_CONFIG_PATHS")
            && !self.settings.contains_key("config_path")
        {
            let paths = std::env::split_paths(&list).map(|it| it.to_string_lossy().into_owned());
            self.settings.entry("config_paths".to_owned()).or_insert(Value::tuple(paths));
        }
        self.keep_to_named_cluster()?;
        self.settings.entry("namespace".to_owned()).or_insert("default".into());
        self.anchor("config_path")?;
        self.anchor("config_paths")?;
        let suffix = self.required("secret_suffix")?;
        self.settings.remove("secret_suffix");
        Ok(("tofu+kubernetes", suffix))
    }

    /// The clients read neither `$KUBECONFIG` nor `~/.kube/config`, which our backend falls back on.
    fn keep_to_named_cluster(&mut self) -> Result<()> {
        self.settings.remove("load_config_file");
        if self.settings.contains_key("config_path") {
            self.settings.remove("config_paths");
        } else if !self.settings.contains_key("config_paths") {
            self.settings.retain(|name, _| !name.starts_with("config_context"));
            let is_off = |value: &Value| {
                value.as_bool() == Some(false) || matches!(value.as_str(), Some("false" | "0"))
            };
            if self.text("host").is_none()
                && self.settings.get("in_cluster_config").is_none_or(is_off)
            {
                return Err(refusal(
                    "its kubernetes backend names no cluster; set KUBE_CONFIG_PATH, KUBE_HOST or \
                     KUBE_IN_CLUSTER_CONFIG, since the clients do not read KUBECONFIG",
                ));
            }
        }
        Ok(())
    }

    fn text(&self, name: &str) -> Option<String> {
        self.settings.get(name)?.as_str().map(str::to_owned)
    }

    fn required(&self, name: &str) -> Result<String> {
        self.text(name).ok_or_else(|| refusal(format!("its backend has no {name}")))
    }

    /// Gives each setting that is missing the value of its variable.
    fn fill(&mut self, variables: &[(&str, &str)]) {
        for (name, variable) in variables {
            if let Some(value) = self.environment.get(variable) {
                self.settings.entry((*name).to_owned()).or_insert(value.into());
            }
        }
    }

    fn fill_by_prefix(&mut self, prefix: &str, names: &[&str]) {
        for name in names {
            self.fill(&[(name, &format!("{prefix}{}", name.to_ascii_uppercase()))]);
        }
    }

    /// Makes the path or paths in the setting `name` start where the client would start them.
    fn anchor(&mut self, name: &str) -> Result<()> {
        let (directory, home) = (self.directory, self.environment.get("HOME"));
        let anchored = |value: &Value| {
            let Some(path) = value.as_str() else { return Ok(value.clone()) };
            path_value(&match path.strip_prefix("~/").zip(home.as_ref()) {
                Some((rest, home)) => Path::new(home).join(rest),
                None => directory.join(path),
            })
        };
        if let Some(value) = self.settings.get_mut(name) {
            *value = match value.as_slice() {
                Some(paths) => {
                    Value::tuple(paths.iter().map(anchored).collect::<Result<Vec<_>>>()?)
                }
                None => anchored(value)?,
            };
        }
        Ok(())
    }
}

fn path_value(path: &Path) -> Result<Value> {
    path.to_str().map(Value::from).ok_or_else(|| refusal("its path is not UTF-8"))
}
