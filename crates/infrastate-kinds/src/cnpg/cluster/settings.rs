//! The parts of a cluster's spec that set up its instances.

use crate::define::{model, open_enum};
use crate::manifest::{KeySelector, ResourceRequirements};

use crate::cnpg::{BackupTarget, BarmanObjectStore, OnlineConfiguration};

model! {
    /// A volume of each instance. A size such as `"20Gi"` converts into one.
    #[derive(Default)]
    pub struct Storage {
        optional {
            /// The size, as a quantity. Needed unless `pvc_template` requests storage.
            size / with_size: String,
            /// The storage class. The default is the Kubernetes cluster's.
            storage_class / with_storage_class: String,
            /// Whether existing volumes grow when `size` does. The default is that they do.
            resize_in_use_volumes / with_resize_in_use_volumes: bool,
            /// The claim's other settings.
            pvc_template / with_pvc_template: PvcTemplate,
        }
    }
}

impl From<&str> for Storage {
    fn from(size: &str) -> Self {
        Self::new().with_size(size)
    }
}

impl From<String> for Storage {
    fn from(size: String) -> Self {
        Self::new().with_size(size)
    }
}

model! {
    /// The spec of a PersistentVolumeClaim.
    #[derive(Default)]
    pub struct PvcTemplate {
        optional {
            /// `Filesystem` or `Block`.
            volume_mode / with_volume_mode: String,
            /// The storage class, if [`Storage`] names none.
            storage_class_name / with_storage_class_name: String,
            /// The `storage` request, if [`Storage`] has no size.
            resources / with_resources: ResourceRequirements,
        }
        lists {
            /// Access modes such as `ReadWriteOnce`.
            access_modes / with_access_modes: String,
        }
    }
}

open_enum! {
    /// When a node pulls an image.
    pub enum PullPolicy {
        /// Whenever a container starts.
        Always = "Always",
        /// When the node lacks it.
        IfNotPresent = "IfNotPresent",
        /// Never.
        Never = "Never",
    }
}

model! {
    /// A major version in a catalog of images.
    pub struct ImageCatalogRef {
        required {
            /// `ImageCatalog` or `ClusterImageCatalog`.
            kind: String,
            /// The catalog's name.
            name: String,
            /// PostgreSQL's major version.
            major: i64,
        }
        optional {
            /// The catalog's API group, which must be `postgresql.cnpg.io`.
            api_group / with_api_group: String,
        }
    }
}

impl ImageCatalogRef {
    /// Version `major` in the ImageCatalog `name` of the cluster's namespace.
    pub fn namespaced(name: impl Into<String>, major: i64) -> Self {
        Self::new("ImageCatalog", name, major).with_api_group(crate::cnpg::API_GROUP)
    }

    /// Version `major` in the ClusterImageCatalog `name`.
    pub fn cluster_wide(name: impl Into<String>, major: i64) -> Self {
        Self::new("ClusterImageCatalog", name, major).with_api_group(crate::cnpg::API_GROUP)
    }
}

model! {
    /// PostgreSQL's own settings.
    #[derive(Default)]
    pub struct Postgresql {
        lists {
            /// Lines for `pg_hba.conf`.
            #[serde(rename = "pg_hba")]
            pg_hba / with_pg_hba: String,
            /// Libraries to load at start. They cannot be set in `parameters`.
            #[serde(rename = "shared_preload_libraries")]
            shared_preload_libraries / with_shared_preload_libraries: String,
        }
        maps {
            /// Parameters for `postgresql.conf`. Numbers and booleans are strings here too.
            parameters / with_parameter: String,
        }
    }
}

model! {
    /// Where a cluster's backups go and how long they stay.
    #[derive(Default)]
    pub struct BackupConfiguration {
        optional {
            /// The store for base backups and WAL. Deprecated in favour of a [`Plugin`].
            barman_object_store / with_barman_object_store: BarmanObjectStore,
            /// How far back that store can restore, such as `30d`, `4w` or `3m`.
            retention_policy / with_retention_policy: String,
            /// Which instance takes backups. The default is a standby, if there is one.
            target / with_target: BackupTarget,
            /// How volume snapshots are taken.
            volume_snapshot / with_volume_snapshot: VolumeSnapshotConfiguration,
        }
    }
}

impl From<BarmanObjectStore> for BackupConfiguration {
    fn from(store: BarmanObjectStore) -> Self {
        Self::new().with_barman_object_store(store)
    }
}

model! {
    /// How volume snapshots are taken.
    #[derive(Default)]
    pub struct VolumeSnapshotConfiguration {
        optional {
            /// The VolumeSnapshotClass.
            class_name / with_class_name: String,
            /// Whether PostgreSQL keeps running meanwhile. The default is that it does.
            online / with_online: bool,
            /// How a snapshot of a running server starts and ends.
            online_configuration / with_online_configuration: OnlineConfiguration,
        }
    }
}

model! {
    /// A plugin that the operator loads for a cluster.
    pub struct Plugin {
        required {
            /// The plugin's name, such as `barman-cloud.cloudnative-pg.io`.
            name: String,
        }
        optional {
            /// Whether it is used. The default is that it is.
            enabled / with_enabled: bool,
            /// Whether it archives WAL, which at most one plugin may.
            #[serde(rename = "isWALArchiver")]
            is_wal_archiver / with_wal_archiver: bool,
        }
        maps {
            /// The plugin's own settings.
            parameters / with_parameter: String,
        }
    }
}

model! {
    /// A cluster's metrics. They are always served.
    #[derive(Default)]
    pub struct Monitoring {
        optional {
            /// Whether the operator makes a PodMonitor. Deprecated in CloudNativePG 1.30.
            enable_pod_monitor / with_enable_pod_monitor: bool,
            /// Whether the operator's own queries are left out.
            disable_default_queries / with_disable_default_queries: bool,
        }
        lists {
            /// ConfigMap keys that hold more queries.
            custom_queries_config_map / with_custom_queries_config_map: KeySelector,
            /// Secret keys that hold more queries.
            custom_queries_secret / with_custom_queries_secret: KeySelector,
        }
    }
}

model! {
    /// The names of Secrets that hold certificates of your own.
    #[derive(Default)]
    pub struct Certificates {
        optional {
            /// The authority behind the server's certificate.
            #[serde(rename = "serverCASecret")]
            server_ca_secret / with_server_ca_secret: String,
            /// The server's certificate and key. Needs `server_ca_secret`.
            #[serde(rename = "serverTLSSecret")]
            server_tls_secret / with_server_tls_secret: String,
            /// The authority behind clients' certificates.
            #[serde(rename = "clientCASecret")]
            client_ca_secret / with_client_ca_secret: String,
            /// The replicas' client certificate and key. Needs `client_ca_secret`.
            #[serde(rename = "replicationTLSSecret")]
            replication_tls_secret / with_replication_tls_secret: String,
        }
        lists {
            /// More host names for a server certificate that the operator makes.
            #[serde(rename = "serverAltDNSNames")]
            server_alt_dns_names / with_server_alt_dns_names: String,
        }
    }
}
