//! The webhook rules for a Backup.

use crate::define::{Node, Report, quoted};

use crate::cnpg::derived_names;
use crate::cnpg::webhook::{self, annotation};

const PLUGIN_HINT: &str = "name the plugin in `pluginConfiguration.name`";

pub(super) fn check(root: &Node<'_>, report: &mut Report) {
    if !webhook::applies(root, report) {
        return;
    }
    derived_names::check_backup(root, report);
    let spec = root.get("spec");
    check_what_and_how(&spec, report);
    if let Some(plugin) = missing_plugin(&spec) {
        report.error(&plugin, "is required with the method plugin", PLUGIN_HINT);
    }
    let deadline = annotation(root, "cnpg.io/volumeSnapshotDeadline");
    if let Some(text) = deadline.text().filter(|text| text.parse::<i64>().is_err()) {
        let message = format!("{} is not an integer", quoted(text));
        report.error(&deadline, message, "give a number of minutes, in quotes");
    }
}

/// The rules on the backups that a ScheduledBackup's spec describes.
pub(crate) fn check_scheduled(spec: &Node<'_>, report: &mut Report) {
    check_what_and_how(spec, report);
    if let Some(plugin) = missing_plugin(spec) {
        report.warning(&plugin, "is missing, so every Backup made will be refused", PLUGIN_HINT);
    }
}

fn check_what_and_how(spec: &Node<'_>, report: &mut Report) {
    let cluster = spec.at("cluster.name");
    if cluster.as_str() == Some("") {
        report.warning(&cluster, "is empty, so nothing will be backed up", "name a Cluster");
    }
    let method = spec.get("method");
    if method.is_set() && method.as_str() != Some("barmanObjectStore") {
        return;
    }
    for setting in [spec.get("online"), spec.get("onlineConfiguration")] {
        if setting.is_set() {
            let hint = "remove it, or set `method: volumeSnapshot`";
            report.error(&setting, "does not apply to the method barmanObjectStore", hint);
        }
    }
}

fn missing_plugin<'a>(spec: &Node<'a>) -> Option<Node<'a>> {
    let plugin = spec.get("pluginConfiguration");
    let is_missing = !plugin.is_set() || plugin.get("name").as_str() == Some("");
    (spec.get("method").as_str() == Some("plugin") && is_missing).then_some(plugin)
}
