//! The Backup kind.

pub(crate) mod rules;

use crate::define::{kind, model, open_enum};
use crate::manifest::{LocalObjectReference, Readiness, Time};

use crate::cnpg::status::{unseen, with_detail};
use crate::cnpg::{API_VERSION, SCHEMA};

kind! {
    /// One backup of a [`Cluster`](crate::cnpg::Cluster), taken when the object is created.
    ///
    /// It is ready once completed. It has failed if the operator says so, if its definition is
    /// invalid, or if WAL archiving is failing.
    pub struct Backup {
        required {
            /// What is asked for. It cannot change later.
            spec: BackupSpec,
        }
        optional {
            /// What the operator has observed.
            status / with_status: BackupStatus,
        }
    }
    api_version: API_VERSION,
    schema: &SCHEMA,
    rules: rules::check,
    readiness: readiness,
}

model! {
    /// What a [`Backup`] asks for.
    pub struct BackupSpec {
        required {
            /// The cluster to back up.
            cluster: LocalObjectReference,
        }
        optional {
            /// How the backup is taken.
            method / with_method: BackupMethod,
            /// Which instance takes it. The default is what the cluster says.
            target / with_target: BackupTarget,
            /// Whether PostgreSQL keeps running during a volume snapshot.
            online / with_online: bool,
            /// How a snapshot of a running server starts and ends.
            online_configuration / with_online_configuration: OnlineConfiguration,
            /// The plugin, which the method `plugin` needs.
            plugin_configuration / with_plugin_configuration: BackupPlugin,
        }
    }
}

impl BackupSpec {
    /// The method, which is [`BackupMethod::BarmanObjectStore`] unless set.
    pub fn method_or_default(&self) -> BackupMethod {
        self.method.clone().unwrap_or(BackupMethod::BarmanObjectStore)
    }
}

open_enum! {
    /// How a backup is taken.
    pub enum BackupMethod {
        /// Into the cluster's object store.
        BarmanObjectStore = "barmanObjectStore",
        /// As snapshots of an instance's volumes.
        VolumeSnapshot = "volumeSnapshot",
        /// By a plugin.
        Plugin = "plugin",
    }
}

open_enum! {
    /// Which instance takes a backup.
    pub enum BackupTarget {
        /// The primary.
        Primary = "primary",
        /// The most recent standby, or the primary if there is none.
        PreferStandby = "prefer-standby",
    }
}

model! {
    /// How a snapshot of a running server starts and ends.
    #[derive(Default)]
    pub struct OnlineConfiguration {
        optional {
            /// Whether to checkpoint at full speed, so that the backup starts sooner.
            immediate_checkpoint / with_immediate_checkpoint: bool,
            /// Whether the backup waits until its WAL is archived. The default is that it does.
            wait_for_archive / with_wait_for_archive: bool,
        }
    }
}

model! {
    /// The plugin that takes a backup.
    pub struct BackupPlugin {
        required {
            /// The plugin's name.
            name: String,
        }
        maps {
            /// The plugin's own settings.
            parameters / with_parameter: String,
        }
    }
}

model! {
    /// What the operator has observed of a [`Backup`].
    #[derive(Default)]
    pub struct BackupStatus {
        optional {
            /// How far the backup is.
            phase / with_phase: BackupPhase,
            /// The ID that a [`RecoveryTarget`](crate::cnpg::RecoveryTarget) can name.
            backup_id / with_backup_id: String,
            /// The backup's name in the store.
            backup_name / with_backup_name: String,
            /// When it started.
            started_at / with_started_at: Time,
            /// When it ended.
            stopped_at / with_stopped_at: Time,
            /// What went wrong.
            error / with_error: String,
            /// The bucket and folder that hold it.
            destination_path / with_destination_path: String,
        }
    }
}

open_enum! {
    /// How far a backup is.
    pub enum BackupPhase {
        /// It waits for its turn or its cluster.
        Pending = "pending",
        /// An instance has been told to take it.
        Started = "started",
        /// Data is being copied.
        Running = "running",
        /// The data is taken, and its snapshots are not yet usable.
        Finalizing = "finalizing",
        /// It can be restored.
        Completed = "completed",
        /// It will not complete.
        Failed = "failed",
        /// It cannot start, because WAL is not being archived.
        WalArchivingFailing = "walArchivingFailing",
        /// The spec breaks one of the operator's rules.
        InvalidDefinition = "invalid backup definition",
    }
}

fn readiness(backup: &Backup) -> Readiness {
    let Some(status) = &backup.status else { return unseen() };
    let Some(phase) = status.phase.as_ref().filter(|phase| !phase.as_str().is_empty()) else {
        return unseen();
    };
    let failed = |what| Readiness::failed(with_detail(what, status.error.as_deref()));
    match phase {
        BackupPhase::Completed => Readiness::ready("the backup is complete"),
        BackupPhase::Failed => failed("the backup failed"),
        BackupPhase::WalArchivingFailing => failed("WAL archiving is failing"),
        BackupPhase::InvalidDefinition => failed("the backup's definition is invalid"),
        _ => Readiness::progressing(format!("the backup's phase is {phase}")),
    }
}
