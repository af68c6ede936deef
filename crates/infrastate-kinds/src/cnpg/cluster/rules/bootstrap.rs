//! Bootstrap methods, recovery targets and external clusters.

use crate::define::{Node, Report, choice_hint, quoted};

use super::{count, recovery_time, repeated};
use crate::cnpg::webhook::is_blank;

const LONGEST_RESTORE_POINT: usize = 63;

pub(super) fn check(spec: &Node<'_>, report: &mut Report) {
    let bootstrap = spec.get("bootstrap");
    let [initdb, recovery, copy] =
        ["initdb", "recovery", "pg_basebackup"].map(|m| bootstrap.get(m));
    if count([initdb.is_set(), recovery.is_set(), copy.is_set()]) > 1 {
        let hint = "keep one of `initdb`, `recovery` and `pg_basebackup`; `{}` counts too";
        report.error(&bootstrap, "has more than one method", hint);
    }
    let segment = initdb.get("walSegmentSize");
    if segment.as_i64().is_some_and(|size| size > 0 && size.count_ones() != 1) {
        report.error(
            &segment,
            "is not a power of two",
            "use a number of megabytes such as 16 or 32",
        );
    }
    check_import(&initdb.get("import"), report);
    check_source(spec, &recovery.get("source"), report);
    check_source(spec, &copy.get("source"), report);
    check_snapshots(spec, &recovery, report);
    check_target(&recovery, report);
    check_external_clusters(&spec.get("externalClusters"), report);
}

/// Checks that `source` names an external cluster.
pub(super) fn check_source(spec: &Node<'_>, source: &Node<'_>, report: &mut Report) {
    let Some(name) = source.text() else { return };
    let clusters = spec.get("externalClusters").items();
    let names: Vec<_> = clusters.filter_map(|cluster| cluster.get("name").as_str()).collect();
    if !names.contains(&name) {
        let hint = match names[..] {
            [] => "describe it in `spec.externalClusters`".to_owned(),
            _ => choice_hint(name, &names),
        };
        report.error(source, format!("no external cluster is named {}", quoted(name)), hint);
    }
}

fn check_import(import: &Node<'_>, report: &mut Report) {
    let [databases, roles, sql] =
        ["databases", "roles", "postImportApplicationSQL"].map(|name| import.get(name));
    let names = |list: &Node<'_>| -> Vec<String> {
        list.items().filter_map(|item| item.as_str().map(str::to_owned)).collect()
    };
    match import.get("type").as_str() {
        Some("microservice") => {
            if databases.is_set() && !matches!(&names(&databases)[..], [one] if !one.contains('*'))
            {
                let hint = "name one, or use `type: monolith`";
                report.error(&databases, "a microservice import takes exactly one database", hint);
            }
            if roles.is_filled() {
                let hint = "remove it, or use `type: monolith`";
                report.error(&roles, "a microservice import takes no roles", hint);
            }
        }
        Some("monolith") => {
            if databases.is_set() && !databases.is_filled() {
                report.error(&databases, "is empty", "name the databases, or \"*\" for all");
            }
            for list in [&databases, &roles] {
                if matches!(&names(list)[..], all @ [_, _, ..] if all.iter().any(|n| n == "*")) {
                    report.error(list, "has \"*\" beside other names", "keep one or the other");
                }
            }
            if sql.is_filled() {
                let hint = "remove it, or use `type: microservice`";
                report.error(&sql, "is not run after a monolith import", hint);
            }
        }
        _ => {}
    }
}

fn check_snapshots(spec: &Node<'_>, recovery: &Node<'_>, report: &mut Report) {
    let snapshots = recovery.get("volumeSnapshots");
    if !snapshots.is_object() {
        return;
    }
    for other in [recovery.get("backup"), recovery.at("recoveryTarget.backupID")] {
        if !is_blank(&other) {
            report.error(&other, "cannot be set with `volumeSnapshots`", "keep one of them");
        }
    }
    let wal = snapshots.get("walStorage");
    if wal.is_set() && !spec.get("walStorage").is_set() {
        report.error(&wal, "has no volume to be restored to", "add `spec.walStorage`");
    }
    for source in [snapshots.get("storage"), wal] {
        match (source.get("apiGroup").text(), source.get("kind").as_str()) {
            (Some("snapshot.storage.k8s.io"), Some("VolumeSnapshot"))
            | (None, Some("PersistentVolumeClaim"))
            | (_, None) => {}
            _ => report.error(
                &source,
                "is neither a VolumeSnapshot nor a PersistentVolumeClaim",
                "use `kind: VolumeSnapshot` with `apiGroup: snapshot.storage.k8s.io`",
            ),
        }
    }
}

fn check_target(recovery: &Node<'_>, report: &mut Report) {
    let target = recovery.get("recoveryTarget");
    let [time, lsn, name, xid, immediate, timeline] =
        ["Time", "LSN", "Name", "XID", "Immediate", "TLI"]
            .map(|n| target.get(&format!("target{n}")));

    // Even `targetImmediate: false` counts as a target.
    let unordered = count([name.is_filled(), xid.is_filled(), immediate.is_set()]);
    if unordered + count([time.is_filled(), lsn.is_filled()]) > 1 {
        let hint = "keep one of `targetTime`, `targetLSN`, `targetName`, `targetXID` and \
                    `targetImmediate`";
        report.error(&target, "has more than one target", hint);
    }
    if unordered > 0
        && is_blank(&target.get("backupID"))
        && !recovery.get("volumeSnapshots").is_set()
    {
        let hint = "add `backupID`: only a time or an LSN lets the operator choose the backup";
        report.error(&target, "does not say which backup to start from", hint);
    }

    recovery_time::check(&time, report);
    if lsn.text().is_some_and(|text| is_lsn(text) && text.split('/').any(|half| half.len() > 8)) {
        let message = "is too long, so PostgreSQL will not start";
        report.warning(&lsn, message, "use at most 8 digits on each side of the slash");
    }
    let mut check_form = |node: &Node<'_>, is_valid: fn(&str) -> bool, what: &str, hint: &str| {
        if let Some(text) = node.text().filter(|text| !is_valid(text)) {
            report.error(node, format!("{} is not {what}", quoted(text)), hint);
        }
    };
    check_form(&lsn, is_lsn, "an LSN", "write two hexadecimal numbers, such as 0/3000060");
    check_form(
        &name,
        |text| {
            text.len() <= LONGEST_RESTORE_POINT && !text.contains(|c: char| c.is_ascii_control())
        },
        "a restore point's name",
        "use at most 63 bytes, and no control characters",
    );
    check_form(
        &xid,
        |text| !text.starts_with('+') && text.parse::<u32>().is_ok(),
        "a transaction ID",
        "use a number below 4294967296",
    );
    check_form(
        &timeline,
        |text| text == "latest" || text.parse::<i64>().is_ok_and(|number| number > 0),
        "a timeline",
        "use latest or a number from 1",
    );
}

fn is_lsn(text: &str) -> bool {
    let is_half = |half: &str| !half.starts_with('+') && u64::from_str_radix(half, 16).is_ok();
    text.split_once('/').is_some_and(|(high, low)| is_half(high) && is_half(low))
}

fn check_external_clusters(clusters: &Node<'_>, report: &mut Report) {
    for name in repeated(clusters.items().map(|cluster| cluster.get("name"))) {
        report.error(
            clusters,
            format!("{} is listed twice", quoted(name)),
            "give each its own name",
        );
    }
    for cluster in clusters.items().filter(Node::is_object) {
        let ways = ["connectionParameters", "barmanObjectStore", "plugin"];
        if !ways.iter().any(|way| cluster.get(way).is_set()) {
            let hint = "add `connectionParameters`, `barmanObjectStore` or `plugin`";
            report.error(&cluster, "does not say how it is reached", hint);
        }
        let secrets = ["sslCert", "sslKey", "sslRootCert"].map(|name| cluster.get(name));
        let parts = secrets.iter().flat_map(|secret| [secret.get("name"), secret.get("key")]);
        for part in parts.chain([cluster.get("name")]) {
            let is_path = |text: &&str| matches!(*text, "." | "..") || text.contains(['/', '\\']);
            if let Some(text) = part.text().filter(is_path) {
                let hint = "it becomes a file's name, so use no slash, and not `.` or `..`";
                report.error(&part, format!("{} looks like a path", quoted(text)), hint);
            }
        }
    }
}
