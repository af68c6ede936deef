//! Manifests that the API server and the webhooks accept, and that then never work.

use std::process::Command;

use crate::cnpg::fixtures::{brief, validate};

fn warned_paths(object: &str) -> Vec<String> {
    let diagnostics = validate(&brief(object));
    assert!(!diagnostics.has_errors(), "{object}\n{diagnostics}");
    diagnostics.warnings().map(|warning| warning.path().to_string()).collect()
}

/// The limits are model-labelled from the source of CloudNativePG 1.30.0.
#[test]
fn a_name_must_leave_room_for_what_the_operator_adds() {
    let cases = "
43 Cluster NAME {storage: {size: 1Gi}, bootstrap: {recovery: {volumeSnapshots: {storage: {kind: PersistentVolumeClaim, name: s}}}}}
47 Cluster NAME {storage: {size: 1Gi}, bootstrap: {recovery: {backup: {name: b}}}}
48 Cluster NAME {storage: {size: 1Gi}, bootstrap: {pg_basebackup: {source: s}}, externalClusters: [{name: s, connectionParameters: {}}]}
42 Cluster NAME {storage: {size: 1Gi}, instances: 10, backup: {volumeSnapshot: {}}, plugins: [{name: p, isWALArchiver: true}]}
48 ScheduledBackup NAME {cluster: {name: c}, schedule: '@daily', method: volumeSnapshot}
63 ScheduledBackup NAME {cluster: {name: c}, schedule: '@daily'}
63 Backup NAME {cluster: {name: c}, method: volumeSnapshot}
63 Pooler NAME {cluster: {name: c}, pgbouncer: {}}
241 DatabaseRole NAME {cluster: {name: c}, name: r, login: true, clientCertificate: {}}
59 Cluster c {storage: {size: 1Gi}, tablespaces: [{name: NAME, storage: {size: 1Gi}}]}
60 Cluster c {storage: {size: 1Gi}, instances: 2, replicationSlots: {highAvailability: {slotPrefix: NAME}}}
63 Cluster c {storage: {size: 1Gi}, managed: {services: {additional: [{selectorType: r, serviceTemplate: {metadata: {name: NAME}}}]}}}";
    for (most, object) in cases.trim().lines().map(|case| case.split_once(' ').unwrap()) {
        let most: usize = most.parse().unwrap();
        let warnings = |length| warned_paths(&object.replace("NAME", &"a".repeat(length))).len();
        assert_eq!([warnings(most), warnings(most + 1)], [0, 1], "{object}");
    }
    let longest = format!("Cluster {} {{storage: {{size: 1Gi}}, instances: 3}}", "a".repeat(50));
    assert_eq!(warned_paths(&longest), [""; 0]);
}

#[test]
fn a_name_must_suit_what_is_named_for_it() {
    let pooler =
        |name| warned_paths(&format!("Pooler {name} {{cluster: {{name: c}}, pgbouncer: {{}}}}"));
    for name in ["c-rw", "c-ro", "c-r", "c-any", "c.pooler", "1st"] {
        assert_eq!(pooler(name), ["metadata.name"], "{name}");
    }
    assert_eq!(pooler("c-pooler-rw"), [""; 0]);
    for (name, count) in [("Fast_1", 0), ("_fast", 1), ("fast_", 1), ("a$b", 1)] {
        let tablespace = format!("{{name: {name}, storage: {{size: 1Gi}}}}");
        let cluster = format!("Cluster c {{storage: {{size: 1Gi}}, tablespaces: [{tablespace}]}}");
        assert_eq!(warned_paths(&cluster).len(), count, "{name}");
    }
    assert_eq!(warned_paths("Database d {cluster: {}, name: d, owner: o}"), ["spec.cluster"]);
}

/// Times that the operator passes on as they are.
const USABLE_TIMES: &str = "2026-02-14|2026-02-14 09:30:00|2026-02-14 09:30:00.5+00|\
    2026-02-14 24:00:00|2026-02-14 23:59:60|2026-02-14 09:30:60.5|2024-02-29 00:00:00-15:59:59|\
    0001-02-14 09:30:00+00 BC|12026-02-14";
const UNUSABLE_TIMES: &str = "2026-02-14 09:30:00Z|2026-02-14 09:30:00.5Z|2026-02-14 24:00:00.1|\
    2026-02-14 23:59:60.5|2026-02-14 09:30:61|2026-02-14 09:60:00|2026-02-29|2026-14-02|\
    2026-02-14 09:30:00+16|2026-02-14 09:30:00+01:60|2026-02-14 09:30:00+01:00:60|0000-02-14|\
    26-02-14 09:30:00|4715-02-14 BC|294277-02-14";

fn is_warned_of(field: &str, text: &str) -> bool {
    let recovery = format!("{{backup: {{name: b}}, recoveryTarget: {{{field}: '{text}'}}}}");
    let cluster =
        format!("Cluster c {{storage: {{size: 1Gi}}, bootstrap: {{recovery: {recovery}}}}}");
    warned_paths(&cluster) == [format!("spec.bootstrap.recovery.recoveryTarget.{field}")]
}

#[test]
fn a_recovery_target_must_suit_postgres() {
    let rewritten = ["2026-02-14T09:30:00Z", "2026-02-14T09:30:00", "2026-02-14T09:30:00.1+15:00"];
    for time in USABLE_TIMES.split('|').chain(rewritten) {
        assert!(!is_warned_of("targetTime", time), "{time}");
    }
    for time in UNUSABLE_TIMES.split('|').chain(["2026-02-14T09:30:00+16:00"]) {
        assert!(is_warned_of("targetTime", time), "{time}");
    }
    assert!(is_warned_of("targetLSN", "1FFFFFFFF/0") && !is_warned_of("targetLSN", "FFFFFFFF/0"));
}

#[test]
#[ignore = "needs the postgres program"]
fn postgres_agrees_on_recovery_times() {
    let folder = tempfile::tempdir().unwrap();
    for time in USABLE_TIMES.split('|').chain(UNUSABLE_TIMES.split('|')) {
        let setting = format!("recovery_target_time = '{time}'");
        std::fs::write(folder.path().join("postgresql.conf"), setting).unwrap();
        // With -C it reads its settings as it does at a start, and exits.
        let output =
            Command::new("postgres").args(["-C", "port", "-D"]).arg(folder.path()).output();
        assert_eq!(output.unwrap().status.success(), !is_warned_of("targetTime", time), "{time}");
    }
}
