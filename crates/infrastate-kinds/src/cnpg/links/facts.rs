//! The few fields of an object that its links depend on. A large file has many objects, so nothing
//! else is kept.

use serde_json::Value;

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

fn fields_of(kind: &str) -> &'static [Field] {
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

pub(super) struct Object {
    pub(super) index: usize,
    pub(super) kind: &'static str,
    pub(super) namespace: Option<Box<str>>,
    /// The first is its name, even if it has none.
    facts: Box<[Fact]>,
}

/// A field that is set.
pub(super) struct Fact {
    field: Field,
    item: u32,
    pub(super) line: u32,
    /// Empty unless the field holds a string or an integer.
    pub(super) text: Box<str>,
}

impl Object {
    /// `None` for a manifest of another family.
    pub(super) fn of(
        manifest: &Value,
        index: usize,
        line: impl Fn(&FieldPath) -> usize,
    ) -> Option<Self> {
        let kind = crate::cnpg::modelled_kind(manifest)?;
        let fact = |field, item: usize, value: &Value| {
            let integer =
                || crate::define::Node::root(value).as_i64().map(|n| n.to_string().into());
            let text = value.as_str().map(Box::from).or_else(integer).unwrap_or_default();
            let mut fact = Fact { field, item: item as u32, line: 0, text };
            fact.line = line(&fact.path()) as u32;
            fact
        };
        let mut facts = vec![fact(NAME, 0, find(manifest, NAME))];
        for field in fields_of(kind) {
            let (items, within) = match field.split_once("[]") {
                Some((list, within)) => {
                    (find(manifest, list).as_array().map_or(&[][..], Vec::as_slice), within)
                }
                None => (std::slice::from_ref(manifest), *field),
            };
            let values = items.iter().map(|item| find(item, within)).enumerate();
            let set = values.filter(|(_, value)| !value.is_null());
            facts.extend(set.map(|(item, value)| fact(field, item, value)));
        }
        let namespace = manifest["metadata"]["namespace"].as_str();
        let namespace = namespace.filter(|it| !it.is_empty() && kind != ClusterImageCatalog::KIND);
        // A fresh allocation of the exact size leaves no gap behind it.
        let mut exact = Vec::with_capacity(facts.len());
        exact.append(&mut facts);
        Some(Self { index, kind, namespace: namespace.map(Box::from), facts: exact.into() })
    }

    pub(super) fn name(&self) -> &Fact {
        &self.facts[0]
    }

    pub(super) fn all(&self, field: Field) -> impl Iterator<Item = &Fact> {
        self.facts.iter().filter(move |fact| fact.field == field)
    }

    pub(super) fn texts(&self, field: Field) -> impl Iterator<Item = &str> {
        self.all(field).map(|fact| &*fact.text)
    }

    /// The field, unless it is absent or empty.
    pub(super) fn get(&self, field: Field) -> Option<&Fact> {
        self.all(field).find(|fact| !fact.text.is_empty())
    }

    pub(super) fn text(&self, field: Field) -> Option<&str> {
        self.get(field).map(|fact| &*fact.text)
    }
}

impl Fact {
    pub(super) fn path(&self) -> FieldPath {
        self.field.split('.').fold(FieldPath::root(), |path, step| match step.strip_suffix("[]") {
            Some(list) => path.key(list).index(self.item as usize),
            None => path.key(step),
        })
    }
}

fn find<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').filter(|step| !step.is_empty()).fold(value, |value, step| &value[step])
}
