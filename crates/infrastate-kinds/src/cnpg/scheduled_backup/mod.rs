//! The ScheduledBackup kind.

mod cron;
mod rules;

use crate::define::{kind, model, open_enum};
use crate::manifest::{LocalObjectReference, Readiness, Time};

use crate::cnpg::status::unseen;
use crate::cnpg::{
    API_VERSION, BackupMethod, BackupPlugin, BackupTarget, OnlineConfiguration, SCHEMA,
};

kind! {
    /// A schedule on which the operator creates [`Backup`](crate::cnpg::Backup)s.
    ///
    /// It is ready as soon as the operator has checked it without error, which does not wait for
    /// the first backup.
    pub struct ScheduledBackup {
        required {
            /// What is asked for.
            spec: ScheduledBackupSpec,
        }
        optional {
            /// What the operator has observed.
            status / with_status: ScheduledBackupStatus,
        }
    }
    api_version: API_VERSION,
    schema: &SCHEMA,
    rules: rules::check,
    readiness: readiness,
}

model! {
    /// What a [`ScheduledBackup`] asks for.
    pub struct ScheduledBackupSpec {
        required {
            /// The cluster to back up. It cannot change later.
            cluster: LocalObjectReference,
            /// Second, minute, hour, day, month and weekday: `0 0 2 * * *` is daily at 02:00.
            schedule: String,
        }
        optional {
            /// How the backups are taken.
            method / with_method: BackupMethod,
            /// Which instance takes them. The default is what the cluster says.
            target / with_target: BackupTarget,
            /// Whether one is also taken at once.
            immediate / with_immediate: bool,
            /// Whether the schedule is paused.
            suspend / with_suspend: bool,
            /// With what the Backup objects are deleted.
            backup_owner_reference / with_backup_owner_reference: BackupOwner,
            /// Whether PostgreSQL keeps running during a volume snapshot.
            online / with_online: bool,
            /// How a snapshot of a running server starts and ends.
            online_configuration / with_online_configuration: OnlineConfiguration,
            /// The plugin, which the method `plugin` needs.
            plugin_configuration / with_plugin_configuration: BackupPlugin,
        }
    }
}

impl ScheduledBackupSpec {
    /// The method, which is [`BackupMethod::BarmanObjectStore`] unless set.
    pub fn method_or_default(&self) -> BackupMethod {
        self.method.clone().unwrap_or(BackupMethod::BarmanObjectStore)
    }

    /// The backups' owner, which is [`BackupOwner::None`] unless set.
    pub fn backup_owner_reference_or_default(&self) -> BackupOwner {
        self.backup_owner_reference.clone().unwrap_or(BackupOwner::None)
    }
}

open_enum! {
    /// The object whose deletion also deletes a schedule's Backup objects.
    pub enum BackupOwner {
        /// None: they stay.
        None = "none",
        /// The ScheduledBackup.
        Schedule = "self",
        /// The Cluster.
        Cluster = "cluster",
    }
}

model! {
    /// What the operator has observed of a [`ScheduledBackup`]. Outcomes are in each Backup.
    #[derive(Default)]
    pub struct ScheduledBackupStatus {
        optional {
            /// When the operator last looked at the schedule.
            last_check_time / with_last_check_time: Time,
            /// When a backup was last due.
            last_schedule_time / with_last_schedule_time: Time,
            /// When the next is due.
            next_schedule_time / with_next_schedule_time: Time,
            /// Why the operator refuses the spec.
            error / with_error: String,
        }
    }
}

fn readiness(schedule: &ScheduledBackup) -> Readiness {
    let status = schedule.status.clone().unwrap_or_default();
    if let Some(error) = status.error.filter(|error| !error.is_empty()) {
        return Readiness::failed(error);
    }
    if schedule.spec.suspend == Some(true) {
        return Readiness::suspended("the schedule is suspended");
    }
    match (status.last_check_time, status.next_schedule_time) {
        (None, _) => unseen(),
        (_, Some(next)) => Readiness::ready(format!("the next backup is due at {next}")),
        (_, None) => Readiness::ready("the operator has accepted the schedule"),
    }
}
