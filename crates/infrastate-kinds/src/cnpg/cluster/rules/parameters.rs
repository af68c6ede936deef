//! Parameters of `postgresql.conf`.

use crate::define::{Node, Report, quoted};
use crate::manifest::Quantity;

use super::{Facts, image, storage};
use crate::cnpg::webhook::annotation;

/// The parameters that the operator keeps for itself.
const FIXED: &str = "\
    allow_system_table_mods archive_cleanup_command archive_command archive_mode bonjour \
    bonjour_name cluster_name config_file data_directory data_sync_retry event_source \
    external_pid_file hba_file hot_standby ident_file jit_provider listen_addresses \
    log_destination log_directory log_file_mode log_filename log_rotation_age log_rotation_size \
    log_truncate_on_rotation logging_collector pg_failover_slots.primary_dsn \
    pg_failover_slots.standby_slot_names port primary_conninfo primary_slot_name \
    promote_trigger_file recovery_end_command recovery_min_apply_delay recovery_target \
    recovery_target_action recovery_target_inclusive recovery_target_lsn recovery_target_name \
    recovery_target_time recovery_target_timeline recovery_target_xid restart_after_crash \
    restore_command shared_preload_libraries ssl ssl_ca_file ssl_cert_file ssl_crl_file \
    ssl_dh_params_file ssl_ecdh_curve ssl_key_file ssl_passphrase_command \
    ssl_passphrase_command_supports_reload ssl_prefer_server_ciphers stats_temp_directory \
    synchronized_standby_slots synchronous_standby_names syslog_facility syslog_ident \
    syslog_sequence_numbers syslog_split_messages temp_tablespaces unix_socket_directories \
    unix_socket_group unix_socket_permissions";

/// The fixed parameters that the operator writes into a stored cluster, and so lets through.
const OPERATORS_OWN: [(&str, &str); 8] = [
    ("log_destination", "csvlog"),
    ("log_directory", "/controller/log"),
    ("log_filename", "postgres"),
    ("log_rotation_age", "0"),
    ("log_rotation_size", "0"),
    ("log_truncate_on_rotation", "false"),
    ("logging_collector", "on"),
    ("shared_preload_libraries", ""),
];

const SIZE_HINT: &str = "use PostgreSQL's units, which are kB, MB, GB and TB: 256MB, not 256Mi";

pub(super) fn check(facts: &Facts<'_>, report: &mut Report) {
    let parameters = facts.spec.at("postgresql.parameters");
    let archive_mode = match annotation(&facts.root, "cnpg.io/skipWalArchiving").as_str() {
        Some("enabled") => "off",
        _ if facts.is_replica => "always",
        _ => "on",
    };
    for (name, parameter) in parameters.entries().filter(|(_, parameter)| parameter.is_set()) {
        check_name(name, &parameter, archive_mode, report);
    }
    check_wal_level(facts, &parameters, archive_mode, report);
    check_booleans(facts, &parameters, report);
    check_wal_sizes(&parameters, storage::size(&facts.spec.get("walStorage")), report);
    check_logical_slots(&facts.spec, &parameters, report);

    let buffers = parameters.get("shared_buffers");
    if checked_size(&buffers, report).is_some() && buffers.text().is_some_and(is_integer) {
        let message = "has no unit: PostgreSQL counts 8kB pages, and the operator megabytes";
        report.warning(&buffers, message, "add a unit such as MB");
    }
}

fn check_name(name: &str, parameter: &Node<'_>, archive_mode: &str, report: &mut Report) {
    if name.matches('.').count() > 1 || !name.split('.').all(is_identifier) {
        let hint = "use letters, digits and `_`, with at most one dot";
        return report.error(parameter, "is not a parameter's name", hint);
    }
    let value = parameter.as_str().unwrap_or_default();
    let is_own =
        OPERATORS_OWN.contains(&(name, value)) || (name, value) == ("archive_mode", archive_mode);
    if is_own || !FIXED.split(' ').any(|fixed| fixed == name) {
        return;
    }
    let hint = match name {
        "shared_preload_libraries" => "use the list `spec.postgresql.shared_preload_libraries`",
        "archive_mode" => {
            "remove it; the annotation `cnpg.io/skipWalArchiving: enabled` turns archiving off"
        }
        "synchronous_standby_names" => "use `spec.postgresql.synchronous`",
        "temp_tablespaces" => "set `temporary` in `spec.tablespaces`",
        _ if name.starts_with("recovery_target") => "use `spec.bootstrap.recovery.recoveryTarget`",
        _ => "remove it",
    };
    report.error(parameter, "is managed by the operator", hint);
}

fn check_wal_level(
    facts: &Facts<'_>,
    parameters: &Node<'_>,
    archive_mode: &str,
    report: &mut Report,
) {
    let level = parameters.get("wal_level");
    report.one_of(&level, &["minimal", "replica", "logical"]);
    if level.as_str() != Some("minimal") {
        return;
    }
    if archive_mode != "off" || facts.is_replica || facts.instances > Some(1) {
        report.error(
            &level,
            "minimal allows neither archiving nor replicas",
            "use replica or logical, or run one instance with `cnpg.io/skipWalArchiving: enabled`",
        );
    }
    let senders = parameters.get("max_wal_senders");
    if senders.as_str() != Some("0") {
        report.error(&senders, "must be 0 when `wal_level` is minimal", "set it to \"0\"");
    }
}

fn check_booleans(facts: &Facts<'_>, parameters: &Node<'_>, report: &mut Report) {
    for name in ["hot_standby_feedback", "sync_replication_slots", "wal_log_hints"] {
        let parameter = parameters.get(name);
        if let Some(text) = parameter.as_str().filter(|_| boolean(&parameter).is_none()) {
            let message = format!("{} is not a PostgreSQL boolean", quoted(text));
            report.error(&parameter, message, "use \"on\" or \"off\"");
        }
    }
    let hints = parameters.get("wal_log_hints");
    if boolean(&hints) == Some(false) && facts.instances > Some(1) {
        let hint = "remove it: a former primary needs it to rejoin";
        report.error(&hints, "must be on when there are several instances", hint);
    }
}

fn check_wal_sizes(parameters: &Node<'_>, volume: Option<i128>, report: &mut Report) {
    let (least, most) = (parameters.get("min_wal_size"), parameters.get("max_wal_size"));
    let mut sizes = Vec::new();
    for (parameter, default) in [(&least, "80MB"), (&most, "1GB")] {
        let size = checked_size(parameter, report).filter(|size| *size != 0);
        if size.zip(volume).is_some_and(|(size, volume)| size >= volume) {
            let hint = "lower it, or enlarge `spec.walStorage`";
            report.error(parameter, "is not below the size of the WAL volume", hint);
        }
        sizes.extend(if parameter.is_filled() { size } else { size_in(default) });
    }
    if matches!(sizes[..], [least, most] if least >= most) {
        let hint = "set both: the defaults are 80MB and 1GB";
        report.error(&least, "is not below `max_wal_size`", hint);
    }
}

/// Logical slots survive a failover through an extension or, from version 17, PostgreSQL itself.
fn check_logical_slots(spec: &Node<'_>, parameters: &Node<'_>, report: &mut Report) {
    let slots = spec.at("replicationSlots.highAvailability");
    let decoding = slots.get("synchronizeLogicalDecoding");
    let has_extension =
        parameters.entries().any(|(name, _)| name.starts_with("pg_failover_slots."));
    let (needed, purpose): (&[&str], _) = if has_extension {
        if slots.get("enabled").as_bool() == Some(false) {
            report.error(
                &slots,
                "must be enabled for pg_failover_slots",
                "remove `enabled: false`",
            );
        }
        (&["hot_standby_feedback"], "pg_failover_slots")
    } else if !decoding.is_filled() {
        return;
    } else if image::major(spec).is_some_and(|major| major < 17) {
        let hint = "use version 17, or set a `pg_failover_slots.` parameter";
        return report.error(&decoding, "needs PostgreSQL 17 or pg_failover_slots", hint);
    } else {
        (&["hot_standby_feedback", "sync_replication_slots"], "`synchronizeLogicalDecoding`")
    };
    for parameter in needed.iter().map(|name| parameters.get(name)) {
        if boolean(&parameter) != Some(true) {
            report.error(&parameter, format!("must be on for {purpose}"), "set it to \"on\"");
        }
    }
}

/// Whether `text` is a name that PostgreSQL takes without quotes.
pub(super) fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c))
}

/// PostgreSQL takes any prefix of its words that is not ambiguous.
fn boolean(parameter: &Node<'_>) -> Option<bool> {
    let text = parameter.text()?.to_ascii_lowercase();
    let abbreviates = |words: [&str; 4]| words.iter().any(|word| word.starts_with(&text));
    let is_true = abbreviates(["on", "yes", "true", "1"]);
    (is_true != abbreviates(["off", "no", "false", "0"])).then_some(is_true)
}

fn checked_size(parameter: &Node<'_>, report: &mut Report) -> Option<i128> {
    let text = parameter.text()?;
    let size = size_in(text);
    if size.is_none() {
        report.error(parameter, format!("{} is not a size", quoted(text)), SIZE_HINT);
    }
    size
}

/// A size in PostgreSQL's units as the operator reads it, in billionths of a byte.
pub(super) fn size_in(text: &str) -> Option<i128> {
    let quantity = if is_integer(text) {
        format!("{text}Mi")
    } else {
        match text.strip_suffix('B')?.replace(' ', "") {
            bytes if is_integer(&bytes) => bytes,
            multiple => format!("{}i", multiple.replace('k', "K")),
        }
    };
    Quantity::from(quantity).to_nanos().ok()
}

fn is_integer(text: &str) -> bool {
    text.parse::<i64>().is_ok()
}
