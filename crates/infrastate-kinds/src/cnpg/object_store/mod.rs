//! The ObjectStore kind of the Barman Cloud plugin.

pub(crate) mod barman;

use super::{BARMAN_API_VERSION, BarmanObjectStore, SCHEMA};
use crate::define::{Node, Report, check_requests, kind, model};
use crate::manifest::{Readiness, ResourceRequirements, Time};

kind! {
    /// Where the Barman Cloud plugin keeps backups and WAL files. A Cluster names it in the
    /// plugin's parameter `barmanObjectName`.
    ///
    /// Its status does not say whether the store can be reached, so it is ready as soon as it
    /// exists.
    pub struct ObjectStore {
        required {
            /// What is asked for.
            spec: ObjectStoreSpec,
        }
        optional {
            /// What the plugin has observed.
            status / with_status: ObjectStoreStatus,
        }
    }
    api_version: BARMAN_API_VERSION,
    schema: &SCHEMA,
    rules: check,
    readiness: |_| Readiness::ready("an object store is in use as soon as it exists"),
}

model! {
    /// What an [`ObjectStore`] asks for.
    pub struct ObjectStoreSpec {
        required {
            /// The bucket and its credentials. `server_name` must not be set here.
            configuration: BarmanObjectStore,
        }
        optional {
            /// How long backups are kept, such as `30d`, `4w` or `3m`.
            retention_policy / with_retention_policy: String,
            /// The plugin's container in each instance's pod.
            instance_sidecar_configuration / with_instance_sidecar_configuration: Sidecar,
        }
    }
}

model! {
    /// The plugin's container in each instance's pod. Its `env` is unmodelled.
    #[derive(Default)]
    pub struct Sidecar {
        optional {
            /// Its requests and limits.
            resources / with_resources: ResourceRequirements,
            /// `error`, `warning`, `info`, `debug` or `trace`.
            log_level / with_log_level: String,
            /// How often old backups are pruned. The default is 1800.
            retention_policy_interval_seconds / with_retention_policy_interval_seconds: i64,
        }
        lists {
            /// Further arguments. None may start with `--log-level`.
            additional_container_args / with_additional_container_args: String,
        }
    }
}

model! {
    /// What the plugin has observed of an [`ObjectStore`].
    #[derive(Default)]
    pub struct ObjectStoreStatus {
        maps {
            /// The backups of each server, whose name is by default that of its Cluster.
            server_recovery_window / with_server_recovery_window: RecoveryWindow,
        }
    }
}

model! {
    /// The span of time that one server's backups cover.
    #[derive(Default)]
    pub struct RecoveryWindow {
        optional {
            /// The earliest time that can be restored.
            first_recoverability_point / with_first_recoverability_point: Time,
            /// When a backup last succeeded.
            last_successful_backup_time / with_last_successful_backup_time: Time,
            /// When a backup last failed.
            last_failed_backup_time / with_last_failed_backup_time: Time,
        }
    }
}

fn check(root: &Node<'_>, report: &mut Report) {
    let server = root.at("spec.configuration.serverName");
    if server.is_set() {
        let hint = "set `serverName` among the plugin's parameters in the Cluster";
        report.error(&server, "cannot be set in an ObjectStore", hint);
    }
    let sidecar = root.at("spec.instanceSidecarConfiguration");
    let arguments = sidecar.get("additionalContainerArgs");
    if arguments.items().filter_map(|it| it.as_str()).any(|it| it.starts_with("--log-level")) {
        report.error(&arguments, "must not set --log-level", "use `logLevel`");
    }
    check_requests(&sidecar.get("resources"), report);
}
