//! The few fields of an object that its links depend on. A large file has many objects, so nothing
//! else is kept.

use crate::cnpg::{
    Backup, Cluster, ClusterImageCatalog, Database, DatabaseRole, ImageCatalog, Pooler,
    Publication, ScheduledBackup, Subscription,
};
use crate::manifest::{FieldPath, Kind};

/// A dotted path, in which one `[]` may stand for each item of a list.
pub(super) type Field = &'static str;

pub(super) const NAME: Field = "metadata.name";
pub(super) const CLUSTER: Field = "spec.cluster.name";
pub(super) const SQL_NAME: Field = "spec.name";
pub(super) const SOURCE: Field = "spec.externalClusterName";
pub(super) const METHOD: Field = "spec.method";
pub(super) const POOLER_TYPE: Field = "spec.type";
pub(super) const INSTANCES: Field = "spec.instances";
pub(super) const EXTERNAL_CLUSTERS: Field = "spec.externalClusters[].name";
pub(super) const MANAGED_ROLES: Field = "spec.managed.roles[].name";
pub(super) const DISABLED_SERVICES: Field = "spec.managed.services.disabledDefaultServices[]";
pub(super) const ADDED_SERVICES: Field =
    "spec.managed.services.additional[].serviceTemplate.metadata.name";
pub(super) const PLUGINS: Field = "spec.plugins[].name";
pub(super) const BARMAN_SECTION: Field = "spec.backup.barmanObjectStore";
pub(super) const SNAPSHOT_SECTION: Field = "spec.backup.volumeSnapshot";
pub(super) const RESTORED_BACKUP: Field = "spec.bootstrap.recovery.backup.name";
pub(super) const STORES: [Field; 2] = [
    "spec.plugins[].parameters.barmanObjectName",
    "spec.externalClusters[].plugin.parameters.barmanObjectName",
];

/// The fields of a reference to a catalog, and the field of the catalog that has the entry.
pub(super) struct CatalogFields {
    pub(super) kind: Field,
    pub(super) name: Field,
    pub(super) entry: Field,
    pub(super) offered: Field,
}

pub(super) const POSTGRES_IMAGE: CatalogFields = CatalogFields {
    kind: "spec.imageCatalogRef.kind",
    name: "spec.imageCatalogRef.name",
    entry: "spec.imageCatalogRef.major",
    offered: "spec.images[].major",
};
pub(super) const POOLER_IMAGE: CatalogFields = CatalogFields {
    kind: "spec.pgbouncer.imageCatalogRef.kind",
    name: "spec.pgbouncer.imageCatalogRef.name",
    entry: "spec.pgbouncer.imageCatalogRef.key",
    offered: "spec.componentImages[].key",
};

/// Beside [`NAME`].
pub(super) fn fields_of(kind: &str) -> &'static [Field] {
    match kind {
        Cluster::KIND => &[
            INSTANCES,
            EXTERNAL_CLUSTERS,
            MANAGED_ROLES,
            DISABLED_SERVICES,
            ADDED_SERVICES,
            PLUGINS,
            BARMAN_SECTION,
            SNAPSHOT_SECTION,
            RESTORED_BACKUP,
            STORES[0],
            STORES[1],
            POSTGRES_IMAGE.kind,
            POSTGRES_IMAGE.name,
            POSTGRES_IMAGE.entry,
        ],
        Pooler::KIND => {
            &[CLUSTER, POOLER_TYPE, POOLER_IMAGE.kind, POOLER_IMAGE.name, POOLER_IMAGE.entry]
        }
        Backup::KIND | ScheduledBackup::KIND => &[CLUSTER, METHOD],
        Database::KIND | DatabaseRole::KIND | Publication::KIND => &[CLUSTER, SQL_NAME],
        Subscription::KIND => &[CLUSTER, SQL_NAME, SOURCE],
        ImageCatalog::KIND | ClusterImageCatalog::KIND => {
            &[POSTGRES_IMAGE.offered, POOLER_IMAGE.offered]
        }
        _ => &[],
    }
}

pub(super) struct Object<'a> {
    pub(super) index: usize,
    pub(super) kind: &'static str,
    pub(super) namespace: Option<&'a str>,
    /// The first is its name, even if it has none.
    pub(super) facts: &'a [Fact<'a>],
}

/// A field that is set.
pub(super) struct Fact<'a> {
    pub(super) field: Field,
    pub(super) item: u32,
    pub(super) line: u32,
    /// Empty unless the field holds a string or an integer.
    pub(super) text: &'a str,
}

impl<'a> Object<'a> {
    pub(super) fn name(&self) -> &'a Fact<'a> {
        &self.facts[0]
    }

    pub(super) fn all(&self, field: Field) -> impl Iterator<Item = &'a Fact<'a>> + use<'a> {
        self.facts.iter().filter(move |fact| fact.field == field)
    }

    pub(super) fn texts(&self, field: Field) -> impl Iterator<Item = &'a str> + use<'a> {
        self.all(field).map(|fact| fact.text)
    }

    /// The field, unless it is absent or empty.
    pub(super) fn get(&self, field: Field) -> Option<&'a Fact<'a>> {
        self.all(field).find(|fact| !fact.text.is_empty())
    }

    pub(super) fn text(&self, field: Field) -> Option<&'a str> {
        self.get(field).map(|fact| fact.text)
    }
}

pub(super) fn field_path(field: Field, item: u32) -> FieldPath {
    field.split('.').fold(FieldPath::root(), |path, step| match step.strip_suffix("[]") {
        Some(list) => path.key(list).index(item as usize),
        None => path.key(step),
    })
}
