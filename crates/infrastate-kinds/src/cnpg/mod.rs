//! [CloudNativePG](https://cloudnative-pg.io)'s kinds as Rust types: build them, read them,
//! validate them with no cluster at hand, and tell when they are ready.
//!
//! These kinds implement [`Kind`], which parses, renders, validates and reads readiness. The
//! rules are those of CloudNativePG 1.30 and of its Barman Cloud plugin 0.14.
//!
//! | For | Kinds |
//! |---|---|
//! | Servers | [`Cluster`], [`Pooler`] |
//! | What is inside PostgreSQL | [`Database`], [`DatabaseRole`], [`Publication`], [`Subscription`] |
//! | Backups | [`Backup`], [`ScheduledBackup`], [`ObjectStore`] |
//! | Images | [`ImageCatalog`], [`ClusterImageCatalog`] |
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
//! [`validate`] checks a raw manifest, even one that does not parse, and [`Links`] checks
//! several against each other.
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
mod changes;
mod cluster;
mod config;
mod database;
mod database_role;
mod derived_names;
mod image_catalog;
mod links;
mod object_store;
mod operator;
mod pooler;
mod publication;
mod scheduled_backup;
mod sql_object;
mod status;
mod subscription;
mod webhook;

use crate::define::{Schema, check_kind};
use crate::manifest::{Diagnostics, Kind, ValidationOptions};
use serde_json::Value;

pub use backup::{
    Backup, BackupMethod, BackupPhase, BackupPlugin, BackupSpec, BackupStatus, BackupTarget,
    OnlineConfiguration,
};
pub use changes::{Dropped, depends_on, immutable_fields};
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
pub use database::contents::{
    DatabaseExtension, DatabaseSchema, ForeignDataWrapper, ForeignOption, ForeignServer,
    ForeignUsage, UsageType,
};
pub use database::{Database, DatabaseObjectStatus, DatabaseSpec, DatabaseStatus};
pub use database_role::{
    ClientCertificate, ClientCertificateStatus, DatabaseRole, DatabaseRoleSpec, DatabaseRoleStatus,
};
pub use image_catalog::{
    CatalogExtension, CatalogImage, ClusterImageCatalog, ComponentImage, ExtensionImage,
    ImageCatalog, ImageCatalogSpec,
};
pub use links::{LinkWarning, Links};
pub use object_store::barman::{
    AzureCredentials, BarmanObjectStore, Compression, DataBackup, Encryption, GoogleCredentials,
    S3Credentials, WalBackup,
};
pub use object_store::{ObjectStore, ObjectStoreSpec, ObjectStoreStatus, RecoveryWindow, Sidecar};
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
pub use publication::{
    Publication, PublicationObject, PublicationSpec, PublicationTable, PublicationTarget,
};
pub use scheduled_backup::{
    BackupOwner, ScheduledBackup, ScheduledBackupSpec, ScheduledBackupStatus,
};
pub use sql_object::{AppliedStatus, ClusterRef, Ensure, ReclaimPolicy};
pub use subscription::{Subscription, SubscriptionSpec};

const API_GROUP: &str = "postgresql.cnpg.io";
const API_VERSION: &str = "postgresql.cnpg.io/v1";
const BARMAN_API_VERSION: &str = "barmancloud.cnpg.io/v1";

/// The operator writes objects of this kind for itself, so it has no model.
const UNMODELLED_KIND: &str = "FailoverQuorum";

/// What can be done with a manifest before its Rust type is known.
struct Modelled {
    api_version: &'static str,
    kind: &'static str,
    validate: fn(&Value, &ValidationOptions) -> Diagnostics,
}

const fn modelled<K: Kind>() -> Modelled {
    Modelled { api_version: K::API_VERSION, kind: K::KIND, validate: K::validate_value }
}

static KINDS: [Modelled; 11] = [
    modelled::<Cluster>(),
    modelled::<Backup>(),
    modelled::<ScheduledBackup>(),
    modelled::<Pooler>(),
    modelled::<Database>(),
    modelled::<DatabaseRole>(),
    modelled::<Publication>(),
    modelled::<Subscription>(),
    modelled::<ImageCatalog>(),
    modelled::<ClusterImageCatalog>(),
    modelled::<ObjectStore>(),
];

static SCHEMA: Schema = Schema::new(&[
    include_str!("fields/cluster.fields"),
    include_str!("fields/backup.fields"),
    include_str!("fields/pooler.fields"),
    include_str!("fields/sql.fields"),
    include_str!("fields/catalog.fields"),
    include_str!("fields/object_store.fields"),
    include_str!("fields/flux.fields"),
]);

/// Validates a raw manifest of CloudNativePG or its Barman Cloud plugin. `None` for any other kind.
///
/// A manifest in one of their API groups with a wrong version or a kind that does not exist gets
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
    let group = group_of(manifest["apiVersion"].as_str()?);
    let of_group = || KINDS.iter().filter(|each| group_of(each.api_version) == group);
    if let Some(modelled) = of_group().find(|each| manifest["kind"] == each.kind) {
        return Some((modelled.validate)(manifest, options));
    }
    let unmodelled = (group == API_GROUP).then_some(UNMODELLED_KIND);
    let real: Vec<_> = of_group().map(|each| each.kind).chain(unmodelled).collect();
    let home = kinds().find(|(_, kind)| manifest["kind"] == *kind).map(|(version, _)| version);
    if real.is_empty() { None } else { check_kind(manifest, &real, home, options) }
}

/// The `apiVersion` and `kind` of everything that [`validate`] checks.
pub fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    KINDS.iter().map(|each| (each.api_version, each.kind))
}

fn modelled_kind(manifest: &Value) -> Option<&'static str> {
    let own = (manifest["apiVersion"].as_str()?, manifest["kind"].as_str()?);
    kinds().find(|each| *each == own).map(|(_, kind)| kind)
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or(api_version, |(group, _)| group)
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
        for (api_version, kind) in kinds() {
            let file = infrastate_test_support::manifests::cnpg_crd(api_version, kind);
            assert_eq!(SCHEMA.differences_from_upstream(kind, &file), [""; 0]);
        }
    }
}
