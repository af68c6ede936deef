//! Names that the operator builds from a manifest. Its webhooks do not check them, so the object
//! is accepted, and what the operator then tries to create is refused for ever.

use crate::define::{
    Node, Report, is_dns_1035_label, is_dns_label, is_dns_subdomain, is_label_value, quoted,
};

/// The limit on a label's value, a host name, a Service's name and a name in PostgreSQL.
const LONGEST_LABEL: usize = 63;
const LONGEST_NAME: usize = 253;
const SERVICE_HINT: &str = "use up to 63 lower-case letters, digits and `-`, with a letter first";

/// What follows a Cluster's name in the names of its Services.
pub(super) const SERVICE_SUFFIXES: [&str; 4] = ["-rw", "-ro", "-r", "-any"];
/// What follows it in the name of the Job that restores its first instance from snapshots.
pub(super) const SNAPSHOT_JOB_SUFFIX: &str = "-1-snapshot-recovery";

/// Whether `name` is that of a Service that the operator keeps for `cluster`.
pub(super) fn is_service_of(name: &str, cluster: &str) -> bool {
    name.strip_prefix(cluster).is_some_and(|suffix| SERVICE_SUFFIXES.contains(&suffix))
}

/// The message and the hint, if a Job of `cluster` would have too long a name.
pub(super) fn overlong_job(cluster: &str, suffix: &str) -> Option<(String, String)> {
    let effect = format!("the operator cannot create the Job whose name ends in {suffix}");
    overlong(cluster, LONGEST_LABEL - suffix.len(), &effect)
}

fn overlong(name: &str, most: usize, effect: &str) -> Option<(String, String)> {
    let message = || format!("has {} characters, so {effect}", name.len());
    (name.len() > most).then(|| (message(), format!("use at most {most}")))
}

/// Warns of the object's name. One that no object can have has been reported already.
fn check_name(
    root: &Node<'_>,
    report: &mut Report,
    fault: impl FnOnce(&str) -> Option<(String, String)>,
) {
    let node = root.at("metadata.name");
    if let Some((message, hint)) = node.text().filter(|name| is_dns_subdomain(name)).and_then(fault)
    {
        report.warning(&node, message, hint);
    }
}

pub(super) fn check_cluster(root: &Node<'_>, instances: i64, report: &mut Report) {
    let spec = root.get("spec");
    if let Some(suffix) = longest_job_suffix(&spec, instances) {
        check_name(root, report, |name| overlong_job(name, &suffix));
    }
    check_slots(root, instances, report);
    for name in spec.get("tablespaces").items().map(|tablespace| tablespace.get("name")) {
        // The name is a label of its volume claim, and follows `tbs-` in the name of its volume.
        let is_unusable = |text: &&str| {
            !is_label_value(text)
                || !is_dns_label(&format!("tbs-{}", text.to_lowercase().replace('_', "-")))
        };
        if let Some(text) = name.text().filter(is_unusable) {
            let hint = "use up to 59 letters, digits and `_`, with no `_` at either end";
            report.warning(&name, format!("{} cannot name a volume", quoted(text)), hint);
        }
    }
    for service in spec.at("managed.services.additional").items() {
        let name = service.at("serviceTemplate.metadata.name");
        if let Some(text) = name.text().filter(|text| !is_dns_1035_label(text)) {
            report.warning(&name, format!("{} cannot name a Service", quoted(text)), SERVICE_HINT);
        }
    }
}

/// The Jobs of `initdb`, of an import and of a plain replica fit any name that the webhook allows.
fn longest_job_suffix(spec: &Node<'_>, instances: i64) -> Option<String> {
    let recovery = spec.at("bootstrap.recovery");
    let archives_wal = spec.at("backup.barmanObjectStore").is_set()
        || spec.get("plugins").items().any(|plugin| super::webhook::is_wal_archiver(&plugin));
    // With a WAL archive, new replicas start from a snapshot if there is one.
    if instances > 1 && archives_wal && spec.at("backup.volumeSnapshot").is_set() {
        Some(format!("-{instances}-snapshot-recovery"))
    } else if recovery.get("volumeSnapshots").is_set() {
        Some(SNAPSHOT_JOB_SUFFIX.to_owned())
    } else if recovery.is_set() {
        Some("-1-full-recovery".to_owned())
    } else {
        spec.at("bootstrap.pg_basebackup").is_set().then(|| "-1-pgbasebackup".to_owned())
    }
}

/// Each replica streams through a slot that is named for it. The default prefix always fits.
fn check_slots(root: &Node<'_>, instances: i64, report: &mut Report) {
    let slots = root.at("spec.replicationSlots.highAvailability");
    let prefix = slots.get("slotPrefix");
    let (Some(text), Some(cluster)) = (prefix.text(), root.at("metadata.name").text()) else {
        return;
    };
    let most = LONGEST_LABEL.saturating_sub(format!("{cluster}-{instances}").len());
    if instances > 1
        && slots.get("enabled").as_bool() != Some(false)
        && let Some((message, hint)) = overlong(text, most, "PostgreSQL refuses the slots' names")
    {
        report.warning(&prefix, message, hint);
    }
}

/// A Pooler's name is also that of its Service.
pub(super) fn check_pooler(root: &Node<'_>, report: &mut Report) {
    let cluster = root.at("spec.cluster.name").text();
    check_name(root, report, |name| {
        let (problem, hint) = if cluster.is_some_and(|cluster| is_service_of(name, cluster)) {
            ("is the name of one of its cluster's Services", "put -pooler before the suffix")
        } else if !is_dns_1035_label(name) {
            ("cannot name the pooler's Service", SERVICE_HINT)
        } else {
            return None;
        };
        Some((format!("{} {problem}", quoted(name)), hint.to_owned()))
    });
}

fn takes_snapshots(root: &Node<'_>) -> bool {
    root.at("spec.method").as_str() == Some("volumeSnapshot")
}

pub(super) fn check_backup(root: &Node<'_>, report: &mut Report) {
    if takes_snapshots(root) {
        let effect = "it does not fit the label of a snapshot, and none is taken";
        check_name(root, report, |name| overlong(name, LONGEST_LABEL, effect));
    }
}

pub(super) fn check_scheduled_backup(root: &Node<'_>, report: &mut Report) {
    let (most, effect) = if takes_snapshots(root) {
        let effect =
            "with the time added it does not fit the label of a snapshot, and none is taken";
        (LONGEST_LABEL - "-YYYYMMDDhhmmss".len(), effect)
    } else {
        (LONGEST_LABEL, "it does not fit the label of a Backup, and none is made")
    };
    check_name(root, report, |name| overlong(name, most, effect));
}

pub(super) fn check_role_with_certificate(root: &Node<'_>, report: &mut Report) {
    let effect = "the operator cannot create the Secret for its certificate";
    check_name(root, report, |name| overlong(name, LONGEST_NAME - "-client-cert".len(), effect));
}
