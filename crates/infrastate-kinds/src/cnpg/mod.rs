//! [CloudNativePG](https://cloudnative-pg.io)'s kinds as Rust types: build them, read them,
//! validate them with no cluster at hand, and tell when they are ready.
//!
//! [`Cluster`], [`Backup`], [`ScheduledBackup`] and [`Pooler`] implement [`Kind`], which parses,
//! renders, validates and reads readiness. The rules are those of CloudNativePG 1.30.
//!
//! # Write and check a manifest
//!
//! ```
//! use infrastate_kinds::cnpg::{Cluster, ClusterSpec, ScheduledBackup, ScheduledBackupSpec};
//! use infrastate_kinds::manifest::Kind;
//!
//! let spec = ClusterSpec::new().with_instances(3).with_storage("20Gi");
//! let cluster = Cluster::new("orders", spec).with_namespace("databases");
//! assert!(cluster.validate().is_empty());
//! assert!(cluster.to_yaml().contains("size: 20Gi"));
//!
//! // The first field of a schedule is the second, so this one is not nightly.
//! let nightly = ScheduledBackup::new("nightly", ScheduledBackupSpec::new("orders", "0 2 * * *"));
//! let diagnostics = nightly.validate();
//! assert!(diagnostics[0].message().contains("24 times a day"));
//! assert!(diagnostics[0].hint().contains("0 0 2 * * *"));
//! ```
//!
//! [`validate`] checks a raw manifest, even one that does not parse.
//!
//! # Read a live object
//!
//! A real field that has no Rust field is kept in `unmodelled`, and is validated all the same.
//!
//! ```
//! use infrastate_kinds::cnpg::Cluster;
//! use infrastate_kinds::manifest::Kind;
//!
//! let cluster = Cluster::from_yaml("
//! apiVersion: postgresql.cnpg.io/v1
//! kind: Cluster
//! metadata: {name: orders}
//! spec: {instances: 3, storage: {size: 20Gi}, logLevel: debug}
//! status: {phase: Cluster in healthy state, readyInstances: 2}
//! ")?;
//! assert_eq!(cluster.readiness().to_string(), "progressing: 2 of 3 instances are ready");
//! assert_eq!(cluster.unmodelled_fields(), ["spec.logLevel"]);
//! # Ok::<(), infrastate_kinds::manifest::Error>(())
//! ```
//!
//! # The rest
//!
//! [`OperatorBootstrap`] installs the operator through Flux, and [`FromConfig`] reads the flat
//! configs of the TypeScript library typekro.

mod backup;
mod cluster;
mod config;
mod object_store;
mod operator;
mod pooler;
mod scheduled_backup;
mod status;
mod webhook;

use crate::define::{Schema, check_kind};
use crate::manifest::{Diagnostics, Kind, ValidationOptions};
use serde_json::Value;

pub use backup::{
    Backup, BackupMethod, BackupPhase, BackupPlugin, BackupSpec, BackupStatus, BackupTarget,
    OnlineConfiguration,
};
pub use cluster::bootstrap::{
    Bootstrap, ConnectionParameters, ExternalCluster, InitDb, PgBaseBackup, Recovery,
    RecoveryTarget,
};
pub use cluster::scheduling::{
    Affinity, PodAntiAffinityType, TaintEffect, Toleration, TolerationOperator,
};
pub use cluster::settings::{
    BackupConfiguration, Certificates, ImageCatalogRef, Monitoring, Plugin, Postgresql, PullPolicy,
    PvcTemplate, Storage, VolumeSnapshotConfiguration,
};
pub use cluster::status::{CertificatesStatus, ClusterPhase, ClusterStatus};
pub use cluster::{Cluster, ClusterSpec};
pub use config::{Converted, FromConfig};
pub use object_store::{
    AzureCredentials, BarmanObjectStore, Compression, DataBackup, Encryption, GoogleCredentials,
    S3Credentials, WalBackup,
};
pub use operator::flux::{
    ChartSpec, ChartTemplate, FluxStatus, HelmAction, HelmRelease, HelmReleaseSpec, HelmRepository,
    HelmRepositorySpec, Remediation, SourceRef,
};
pub use operator::status::{OperatorPhase, OperatorStatus};
pub use operator::values::HelmValues;
pub use operator::{OperatorBootstrap, OperatorMonitoring};
pub use pooler::{
    DeploymentStrategy, PgBouncer, PoolMode, Pooler, PoolerPhase, PoolerSpec, PoolerStatus,
    PoolerType, RollingUpdate,
};
pub use scheduled_backup::{
    BackupOwner, ScheduledBackup, ScheduledBackupSpec, ScheduledBackupStatus,
};

const API_GROUP: &str = "postgresql.cnpg.io";
const API_VERSION: &str = "postgresql.cnpg.io/v1";

/// Every kind of the API group, modelled or not.
const KINDS: [&str; 11] = [
    "Cluster",
    "Backup",
    "ScheduledBackup",
    "Pooler",
    "Database",
    "DatabaseRole",
    "Publication",
    "Subscription",
    "ImageCatalog",
    "ClusterImageCatalog",
    "FailoverQuorum",
];

static SCHEMA: Schema = Schema::new(&[
    include_str!("fields/cluster.fields"),
    include_str!("fields/backup.fields"),
    include_str!("fields/pooler.fields"),
    include_str!("fields/flux.fields"),
]);

/// Validates a raw Cluster, Backup, ScheduledBackup or Pooler. `None` for any other kind.
///
/// A manifest in CloudNativePG's API group with a wrong version or a kind that does not exist gets
/// an error.
///
/// ```
/// use infrastate_kinds::manifest::ValidationOptions;
/// use serde_json::json;
///
/// let manifest = json!({
///     "apiVersion": "postgresql.cnpg.io/v1",
///     "kind": "Cluster",
///     "metadata": { "name": "orders" },
///     "spec": { "instances": "three", "storage": { "size": "10GB" } },
/// });
/// let diagnostics = infrastate_kinds::cnpg::validate(&manifest, &ValidationOptions::new()).unwrap();
/// let paths: Vec<_> = diagnostics.errors().map(|error| error.path().to_string()).collect();
/// assert_eq!(paths, ["spec.instances", "spec.storage.size"]);
/// ```
pub fn validate(manifest: &Value, options: &ValidationOptions) -> Option<Diagnostics> {
    if manifest["apiVersion"].as_str()?.split('/').next() != Some(API_GROUP) {
        return None;
    }
    let validate = match manifest["kind"].as_str() {
        Some(Cluster::KIND) => Cluster::validate_value,
        Some(Backup::KIND) => Backup::validate_value,
        Some(ScheduledBackup::KIND) => ScheduledBackup::validate_value,
        Some(Pooler::KIND) => Pooler::validate_value,
        _ => return check_kind(manifest, &KINDS, options),
    };
    Some(validate(manifest, options))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_are_well_formed() {
        assert_eq!(SCHEMA.faults(), [""; 0]);
    }

    #[test]
    #[ignore = "needs CloudNativePG's CRDs"]
    fn the_tables_match_the_upstream_crds() {
        for kind in [Cluster::KIND, Backup::KIND, ScheduledBackup::KIND, Pooler::KIND] {
            let file = format!("cnpg/crds/postgresql.cnpg.io_{}s.yaml", kind.to_lowercase());
            assert_eq!(SCHEMA.differences_from_upstream(kind, &file), [""; 0]);
        }
    }
}
