//! The Cluster kind.

pub(crate) mod bootstrap;
mod rules;
pub(crate) mod scheduling;
pub(crate) mod settings;
pub(crate) mod status;

use crate::define::{kind, model};
use crate::manifest::{LocalObjectReference, ResourceRequirements};

use crate::cnpg::{
    API_VERSION, Affinity, BackupConfiguration, Bootstrap, Certificates, ClusterStatus,
    ExternalCluster, ImageCatalogRef, Monitoring, Plugin, Postgresql, PullPolicy, SCHEMA, Storage,
};

const DEFAULT_INSTANCES: i64 = 1;
const HIBERNATION: &str = "cnpg.io/hibernation";

kind! {
    /// A PostgreSQL primary and its replicas.
    ///
    /// It is ready when the operator calls it healthy, with the instances and the image that the
    /// spec asks for. A hibernated cluster is suspended, and one that the operator cannot go on
    /// with has failed.
    ///
    /// The status need not say which spec it is about. So just after any other change, such as
    /// of a parameter, a cluster still counts as ready.
    pub struct Cluster {
        required {
            /// What is asked for.
            spec: ClusterSpec,
        }
        optional {
            /// What the operator has observed.
            status / with_status: ClusterStatus,
        }
    }
    api_version: API_VERSION,
    schema: &SCHEMA,
    rules: rules::check,
    readiness: status::readiness,
}

model! {
    /// What a [`Cluster`] asks for. Only a storage size is needed.
    #[derive(Default)]
    pub struct ClusterSpec {
        optional {
            /// How many PostgreSQL servers run, the primary included.
            instances / with_instances: i64,
            /// The image, whose tag must start with the PostgreSQL version.
            image_name / with_image_name: String,
            /// A catalog to take the image from, in place of `image_name`.
            image_catalog_ref / with_image_catalog_ref: ImageCatalogRef,
            /// When the image is pulled.
            image_pull_policy / with_image_pull_policy: PullPolicy,
            /// Each instance's data volume.
            storage / with_storage: Storage,
            /// A second volume for each instance's WAL.
            wal_storage / with_wal_storage: Storage,
            /// PostgreSQL's own settings.
            postgresql / with_postgresql: Postgresql,
            /// Where the first data comes from. The default is an empty database named `app`.
            bootstrap / with_bootstrap: Bootstrap,
            /// Where backups go and how long they stay.
            backup / with_backup: BackupConfiguration,
            /// Each instance's requests and limits.
            resources / with_resources: ResourceRequirements,
            /// Which nodes the instances run on.
            affinity / with_affinity: Affinity,
            /// Metrics.
            monitoring / with_monitoring: Monitoring,
            /// Certificates of your own, in place of those the operator makes.
            certificates / with_certificates: Certificates,
        }
        lists {
            /// Secrets that give access to the image.
            image_pull_secrets / with_image_pull_secrets: LocalObjectReference,
            /// Other servers and archives, which `bootstrap` refers to by name.
            external_clusters / with_external_clusters: ExternalCluster,
            /// Operator plugins, such as the one that archives to an object store.
            plugins / with_plugins: Plugin,
        }
    }
}

impl ClusterSpec {
    /// The number of instances, which is 1 unless set.
    pub fn instances_or_default(&self) -> i64 {
        self.instances.unwrap_or(DEFAULT_INSTANCES)
    }

    /// Sets one parameter of `postgresql.conf`.
    #[must_use]
    pub fn with_parameter(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.postgresql = Some(self.postgresql.unwrap_or_default().with_parameter(name, value));
        self
    }
}
