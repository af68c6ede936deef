//! What the rules of the operator's webhooks share.

use crate::define::{Node, Report};

/// The object's annotation `key`.
pub(crate) fn annotation<'a>(root: &Node<'a>, key: &str) -> Node<'a> {
    root.at("metadata.annotations").get(key)
}

/// Whether the operator applies its rules to this object, which an annotation can prevent.
pub(crate) fn applies(root: &Node<'_>, report: &mut Report) -> bool {
    let switch = annotation(root, "cnpg.io/validation");
    if switch.as_str() == Some("disabled") {
        let message = "turns the operator's checks off, so only the schema was checked";
        report.warning(&switch, message, "remove it once the manifest passes without it");
        return false;
    }
    if switch.is_filled() {
        report.one_of(&switch, &["enabled", "disabled"]);
    }
    true
}

/// Whether `node` is absent or `""`. A value of the wrong type is neither: the schema reports it.
pub(crate) fn is_blank(node: &Node<'_>) -> bool {
    !node.is_set() || node.as_str() == Some("")
}

/// Warns of the PodMonitor settings that a Cluster and a Pooler both still have.
pub(crate) fn check_pod_monitor(monitoring: &Node<'_>, report: &mut Report) {
    for name in ["enablePodMonitor", "podMonitorMetricRelabelings", "podMonitorRelabelings"] {
        let setting = monitoring.get(name);
        if setting.is_filled() {
            report.warning(&setting, "is deprecated", "write a PodMonitor of your own");
        }
    }
}

/// The CEL rules on a reference to an image catalog, and on the image that it replaces.
pub(crate) fn check_image_source(holder: &Node<'_>, image_field: &str, report: &mut Report) {
    let catalog = holder.get("imageCatalogRef");
    if catalog.is_set() && holder.get(image_field).is_set() {
        let message = format!("has both `{image_field}` and `imageCatalogRef`");
        report.error(holder, message, "keep one of them");
    }
    let kind = catalog.get("kind").as_str();
    if kind.is_some_and(|kind| !["ImageCatalog", "ClusterImageCatalog"].contains(&kind)) {
        let hint = "set `kind` to ImageCatalog or ClusterImageCatalog";
        report.error(&catalog, "does not refer to an image catalog", hint);
    }
    if catalog.is_object() && catalog.get("apiGroup").as_str() != Some(crate::cnpg::API_GROUP) {
        let hint = "set `apiGroup` to postgresql.cnpg.io";
        report.error(&catalog, "does not name CloudNativePG's API group", hint);
    }
}

/// The CEL rules on the locale of `initdb` or of a Database.
pub(crate) fn check_locale(holder: &Node<'_>, report: &mut Report) {
    for (field, provider) in
        [("icuLocale", "icu"), ("icuRules", "icu"), ("builtinLocale", "builtin")]
    {
        if holder.get(field).is_set() && holder.get("localeProvider").as_str() != Some(provider) {
            let message = format!("`{field}` needs the locale provider {provider}");
            report.error(holder, message, format!("set `localeProvider: {provider}`"));
        }
    }
}

pub(crate) const RESERVED_ROLES_HINT: &str = "avoid postgres, streaming_replica, pg_… and cnpg_…";

/// Whether PostgreSQL or the operator keeps this role for itself.
pub(crate) fn is_reserved_role(name: &str) -> bool {
    ["postgres", "streaming_replica"].contains(&name)
        || ["pg_", "cnpg_"].iter().any(|prefix| name.starts_with(prefix))
}

/// Whether an entry of a Cluster's `plugins` archives WAL.
pub(crate) fn is_wal_archiver(plugin: &Node<'_>) -> bool {
    plugin.get("isWALArchiver").is_filled() && plugin.get("enabled").as_bool() != Some(false)
}
