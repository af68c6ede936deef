//! The backend type `kubernetes`.

use infrastate_cty::Value;
use infrastate_storage::Result;

use super::{Block, Place};
use crate::directory::refusal;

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

pub(super) fn map(block: &mut Block<'_>) -> Result<Place> {
    block.fill(&KUBERNETES_VARIABLES);
    if let Some(list) = block.environment.get("KUBE_CONFIG_PATHS")
        && !block.settings.contains_key("config_path")
    {
        let paths = std::env::split_paths(&list).map(|it| it.to_string_lossy().into_owned());
        block.settings.entry("config_paths".to_owned()).or_insert(Value::tuple(paths));
    }
    keep_to_named_cluster(block)?;
    block.settings.entry("namespace".to_owned()).or_insert("default".into());
    block.anchor("config_path")?;
    block.anchor("config_paths")?;
    let suffix = block.required("secret_suffix")?;
    block.settings.remove("secret_suffix");
    Ok(Place::new("tofu+kubernetes", suffix))
}

/// The clients read neither `$KUBECONFIG` nor `~/.kube/config`, which our backend falls back on.
fn keep_to_named_cluster(block: &mut Block<'_>) -> Result<()> {
    block.settings.remove("load_config_file");
    if block.settings.contains_key("config_path") {
        block.settings.remove("config_paths");
    } else if !block.settings.contains_key("config_paths") {
        block.settings.retain(|name, _| !name.starts_with("config_context"));
        let is_off = |value: &Value| {
            value.as_bool() == Some(false) || matches!(value.as_str(), Some("false" | "0"))
        };
        if block.text("host").is_none()
            && block.settings.get("in_cluster_config").is_none_or(is_off)
        {
            return Err(refusal(
                "its kubernetes backend names no cluster; set KUBE_CONFIG_PATH, KUBE_HOST or \
                 KUBE_IN_CLUSTER_CONFIG, since the clients do not read KUBECONFIG",
            ));
        }
    }
    Ok(())
}
