//! What applying or deleting a manifest does to what exists already.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    Cluster, Database, DatabaseRole, Pooler, Publication, ScheduledBackup, Subscription,
    modelled_kind,
};
use crate::define::Node;
use crate::manifest::{FieldPath, Kind};

/// The fields of a manifest's kind that cannot change once the object exists.
///
/// The API server refuses to replace one value with another. It does let an optional field be
/// added or removed. A Backup has no entry here, as its whole spec is fixed.
pub fn immutable_fields(manifest: &Value) -> Vec<FieldPath> {
    let fields = match modelled_kind(manifest).unwrap_or_default() {
        Cluster::KIND => "serviceAccountName",
        Pooler::KIND => "cluster.name serviceAccountName",
        ScheduledBackup::KIND => "cluster.name",
        Database::KIND => {
            "cluster.name name template encoding locale localeProvider localeCollate localeCType \
             icuLocale icuRules builtinLocale collationVersion"
        }
        DatabaseRole::KIND => "cluster.name name",
        Publication::KIND => "cluster.name name dbname target.allTables",
        Subscription::KIND => "cluster.name name dbname",
        _ => "",
    };
    let spec = Node::root(manifest).get("spec");
    fields.split_whitespace().map(|field| spec.at(field).path().clone()).collect()
}

/// Something that the operator drops from PostgreSQL.
///
/// ```
/// use infrastate_kinds::cnpg::{Database, DatabaseSpec, Dropped, Ensure};
/// use infrastate_kinds::manifest::Kind;
///
/// let spec = DatabaseSpec::new("orders", "shop", "app").with_ensure(Ensure::Absent);
/// let manifest = Database::new("orders-shop", spec).to_value();
/// let dropped = Dropped::by_applying(&manifest, None);
/// assert_eq!((dropped[0].noun(), dropped[0].name()), ("database", "shop"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dropped {
    noun: &'static str,
    name: String,
    path: FieldPath,
}

impl Dropped {
    /// What `manifest` marks `ensure: absent`, apart from what the `live` object marks so already.
    pub fn by_applying(manifest: &Value, live: Option<&Value>) -> Vec<Self> {
        let before = live.map(Self::marked_absent).unwrap_or_default();
        let before: HashSet<_> = before.iter().map(|each| (each.noun, &each.name)).collect();
        let mut dropped = Self::marked_absent(manifest);
        dropped.retain(|each| !before.contains(&(each.noun, &each.name)));
        dropped
    }

    /// What deleting the `live` object drops, because its reclaim policy is `delete`.
    pub fn by_deleting(live: &Value) -> Option<Self> {
        let (noun, policy) = match modelled_kind(live)? {
            Database::KIND => ("database", "databaseReclaimPolicy"),
            DatabaseRole::KIND => ("role", "databaseRoleReclaimPolicy"),
            Publication::KIND => ("publication", "publicationReclaimPolicy"),
            Subscription::KIND => ("subscription", "subscriptionReclaimPolicy"),
            _ => return None,
        };
        let spec = Node::root(live).get("spec");
        (spec.get(policy).as_str() == Some("delete")).then(|| Self::new(noun, &spec))
    }

    /// What sort of thing it is, such as `database` or `schema`.
    pub fn noun(&self) -> &str {
        self.noun
    }

    /// Its name in PostgreSQL.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The field that holds the name.
    pub fn path(&self) -> &FieldPath {
        &self.path
    }

    fn new(noun: &'static str, holder: &Node<'_>) -> Self {
        let name = holder.get("name");
        Self { noun, name: name.as_str().unwrap_or_default().to_owned(), path: name.path().clone() }
    }

    fn marked_absent(manifest: &Value) -> Vec<Self> {
        let spec = Node::root(manifest).get("spec");
        let is_absent = |holder: &Node<'_>| holder.get("ensure").as_str() == Some("absent");
        let lists: &[_] = match modelled_kind(manifest).unwrap_or_default() {
            Database::KIND if is_absent(&spec) => return vec![Self::new("database", &spec)],
            Database::KIND => &[
                ("schema", "schemas"),
                ("extension", "extensions"),
                ("foreign data wrapper", "fdws"),
                ("foreign server", "servers"),
            ],
            Cluster::KIND => &[("role", "managed.roles")],
            _ => &[],
        };
        let absent_in = |&(noun, list): &(&'static str, &str)| {
            spec.at(list).items().filter(is_absent).map(move |item| Self::new(noun, &item))
        };
        lists.iter().flat_map(absent_in).collect()
    }
}

/// Whether the operator can apply `object` only after `other`: a Database after the DatabaseRole
/// that owns it, or a Publication or Subscription after its Database. Until then `object` is
/// reported as failed, and the operator tries it again every 30 seconds.
pub fn depends_on(object: &Value, other: &Value) -> bool {
    let field = match (object["kind"].as_str(), other["kind"].as_str()) {
        (Some(Database::KIND), Some(DatabaseRole::KIND)) => "owner",
        (Some(Publication::KIND | Subscription::KIND), Some(Database::KIND)) => "dbname",
        _ => return false,
    };
    [object, other].into_iter().all(|each| modelled_kind(each).is_some())
        && object["spec"][field] == other["spec"]["name"]
        && object["spec"]["cluster"] == other["spec"]["cluster"]
        && object["metadata"]["namespace"] == other["metadata"]["namespace"]
}
