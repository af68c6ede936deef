//! Volumes and tablespaces.

use std::collections::HashSet;

use crate::define::{Node, Report, quantity_hint, quoted};

use super::parameters::is_identifier;
use crate::cnpg::webhook::is_blank;

const LONGEST_IDENTIFIER: usize = 63;
const REQUEST: &str = "pvcTemplate.resources.requests.storage";

pub(super) fn check(spec: &Node<'_>, report: &mut Report) {
    let storage = spec.get("storage");
    if storage.is_object() || !storage.is_set() {
        check_volume(&storage, report);
    }
    let of_tablespaces = spec.get("tablespaces").items().map(|item| item.get("storage"));
    for volume in of_tablespaces.chain([spec.get("walStorage")]).filter(Node::is_object) {
        check_volume(&volume, report);
    }
    check_tablespaces(spec, report);

    let source = spec.get("ephemeralVolumeSource");
    if source.is_set() && spec.at("ephemeralVolumesSizeLimit.temporaryData").is_set() {
        let message = "cannot be set with `ephemeralVolumesSizeLimit.temporaryData`";
        report.error(&source, message, "keep one of them");
    }
}

/// A volume's size in billionths of a byte.
pub(super) fn size(volume: &Node<'_>) -> Option<i128> {
    volume.get("size").as_nanos().or_else(|| volume.at(REQUEST).as_nanos())
}

fn check_volume(volume: &Node<'_>, report: &mut Report) {
    let (size, request) = (volume.get("size"), volume.at(REQUEST));
    let has_request = request.is_set() && request.as_nanos() != Some(0);
    if is_blank(&size) && !has_request {
        let hint = "give a size such as 10Gi, or request storage in `pvcTemplate`";
        report.error(&size, "is required", hint);
    }
    if let Some(text) = size.text() {
        if size.as_nanos().is_none() {
            report.error(&size, format!("{} is not a quantity", quoted(text)), quantity_hint(text));
        } else if has_request {
            report.warning(&request, "is ignored, because `size` is set", "keep one of them");
        }
    }
    let class = volume.at("pvcTemplate.storageClassName");
    if class.is_set() && volume.get("storageClass").is_set() {
        report.warning(&class, "is ignored, because `storageClass` is set", "keep one of them");
    }
}

fn check_tablespaces(spec: &Node<'_>, report: &mut Report) {
    let (mut names, mut volumes) = (HashSet::new(), HashSet::new());
    for tablespace in spec.get("tablespaces").items() {
        let Some(name) = tablespace.get("name").as_str() else { continue };
        names.insert(name);
        let volume = name.strip_prefix('_').map_or(name.to_owned(), |rest| format!("1{rest}"));
        if !is_identifier(name) || name.len() > LONGEST_IDENTIFIER || name.starts_with("pg_") {
            report.error(
                &tablespace,
                format!("{} cannot name a tablespace", quoted(name)),
                "use up to 63 letters, digits, `_` and `$`, starting with neither a digit nor pg_",
            );
        } else if !volumes.insert(volume.replace('$', "_").to_lowercase()) {
            let message = format!("{} would share a volume with another tablespace", quoted(name));
            report.error(
                &tablespace,
                message,
                "make the names differ in more than case, `_` and `$`",
            );
        }
    }
    let classes = spec.at("backup.volumeSnapshot.tablespaceClassName");
    for (name, _) in classes.entries().filter(|(name, _)| !names.contains(name)) {
        let message = format!("no tablespace is named {}", quoted(name));
        report.error(&classes, message, "add it to `spec.tablespaces`, or remove it here");
    }
}
