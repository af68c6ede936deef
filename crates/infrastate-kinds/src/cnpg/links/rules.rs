//! What must hold between objects.

use super::LinkWarning;
use super::directory::Directory;
use super::facts::*;
use crate::cnpg::derived_names::{self, SERVICE_SUFFIXES, SNAPSHOT_JOB_SUFFIX};
use crate::cnpg::{
    Backup, Cluster, ClusterImageCatalog, DatabaseRole, ImageCatalog, ObjectStore, Pooler,
    ScheduledBackup, Subscription,
};
use crate::define::{choice_hint, quoted};
use crate::manifest::Kind;

pub(super) fn check(objects: &[Object<'_>]) -> Vec<LinkWarning> {
    let mut checker = Checker { directory: Directory::new(objects), found: Vec::new() };
    for object in objects {
        checker.cluster(object);
        checker.catalog(object, &POSTGRES_IMAGE);
        checker.catalog(object, &POOLER_IMAGE);
        checker.restored_backup(object);
        checker.taken_names(object);
        for store in STORES.iter().flat_map(|field| object.all(field)) {
            checker.follow(object, store, ObjectStore::KIND);
        }
    }
    checker.shared_services(objects);
    checker.shared_sql_objects(objects);
    checker.found.sort_by_key(|warning| (warning.index, warning.line));
    checker.found
}

struct Checker<'a> {
    directory: Directory<'a>,
    found: Vec<LinkWarning>,
}

/// The names that an object gives its own Services, beside a Cluster's usual ones.
fn chosen_services<'a>(object: &Object<'a>) -> impl Iterator<Item = &'a Fact<'a>> + use<'a> {
    let of_pooler = object.get(NAME).filter(|_| object.kind == Pooler::KIND);
    of_pooler.into_iter().chain(object.all(ADDED_SERVICES))
}

fn title(object: &Object<'_>) -> String {
    format!("the {} {}", object.kind, quoted(object.name().text))
}

impl<'a> Checker<'a> {
    fn warn(&mut self, object: &Object<'_>, at: &Fact<'_>, message: String, hint: impl AsRef<str>) {
        self.found.push(LinkWarning::new(object, at, &message, hint.as_ref()));
    }

    /// The one object of `kind` that `name` refers to. An object that is not among ours may
    /// exist elsewhere, so that is a fault only if one of ours seems to be meant.
    fn follow(
        &mut self,
        from: &'a Object<'a>,
        name: &'a Fact<'a>,
        kind: &'a str,
    ) -> Option<&'a Object<'a>> {
        let text = Some(name.text).filter(|text| !text.is_empty())?;
        let address = (kind, text, from.namespace);
        match self.directory.candidates(address) {
            [] => {}
            [only] => return Some(only),
            _ => return None,
        }
        let elsewhere = self.directory.named(kind, text).first().copied();
        if let Some(meant) = self.directory.meant(address) {
            let message = format!("no {kind} here is named {}", quoted(text));
            self.warn(from, name, message, format!("did you mean {}?", quoted(meant)));
        } else if let Some(other) = elsewhere {
            let namespace = quoted(other.namespace.unwrap_or_default());
            let message = format!("{} is in another namespace, {namespace}", title(other));
            self.warn(from, name, message, "put both objects in one namespace");
        }
        None
    }

    fn cluster(&mut self, object: &'a Object<'a>) {
        let Some(name) = object.get(CLUSTER) else { return };
        let Some(cluster) = self.follow(object, name, Cluster::KIND) else { return };
        match object.kind {
            Pooler::KIND => self.pooled_service(object, cluster),
            Backup::KIND | ScheduledBackup::KIND => self.backup_method(object, name, cluster),
            Subscription::KIND => self.source(object, cluster),
            DatabaseRole::KIND => self.role(object, cluster),
            _ => {}
        }
    }

    /// A Pooler connects to the Service that is named for its cluster and its type.
    fn pooled_service(&mut self, pooler: &Object<'_>, cluster: &Object<'_>) {
        let Some(service) = pooler.get(POOLER_TYPE) else { return };
        if cluster.texts(DISABLED_SERVICES).any(|disabled| disabled == service.text) {
            let message =
                format!("{} disables this Service, so no connection works", title(cluster));
            let hint = "choose another type, or take it out of `disabledDefaultServices`";
            self.warn(pooler, service, message, hint);
        } else if service.text == "ro" && cluster.text(INSTANCES).is_none_or(|it| it == "1") {
            let message = format!("{} has no replica, so no connection works", title(cluster));
            self.warn(pooler, service, message, "use the type r, or add an instance");
        }
    }

    fn backup_method(&mut self, backup: &Object<'_>, link: &Fact<'_>, cluster: &Object<'_>) {
        let method = backup.text(METHOD).unwrap_or("barmanObjectStore");
        let (needed, section) = match method {
            "barmanObjectStore" => (BARMAN_SECTION, BARMAN_SECTION),
            "volumeSnapshot" => (SNAPSHOT_SECTION, SNAPSHOT_SECTION),
            "plugin" => (PLUGINS, "spec.plugins"),
            _ => return,
        };
        if cluster.all(needed).next().is_none() {
            let message = format!("{} is not set up for the method {method}", title(cluster));
            let hint = format!("add `{section}` to the Cluster, or choose another `method`");
            self.warn(backup, backup.get(METHOD).unwrap_or(link), message, hint);
        }
    }

    fn source(&mut self, subscription: &Object<'_>, cluster: &Object<'_>) {
        let Some(source) = subscription.get(SOURCE) else { return };
        let known: Vec<_> = cluster.texts(EXTERNAL_CLUSTERS).collect();
        if !known.contains(&source.text) {
            let name = quoted(source.text);
            let message = format!("{} has no external cluster {name}", title(cluster));
            let hint = match known[..] {
                [] => "describe it in the Cluster's `spec.externalClusters`".to_owned(),
                _ => choice_hint(source.text, &known),
            };
            self.warn(subscription, source, message, hint);
        }
    }

    fn role(&mut self, role: &Object<'_>, cluster: &Object<'_>) {
        let Some(name) = role.get(SQL_NAME) else { return };
        if cluster.texts(MANAGED_ROLES).any(|managed| managed == name.text) {
            let message = format!("{} manages this role, so this object fails", title(cluster));
            self.warn(role, name, message, "take the role out of the Cluster's `managed.roles`");
        }
    }

    fn catalog(&mut self, user: &'a Object<'a>, fields: &CatalogFields) {
        let Some(name) = user.get(fields.name) else { return };
        let Some(kind) = user.get(fields.kind) else { return };
        let other = match kind.text {
            ImageCatalog::KIND => ClusterImageCatalog::KIND,
            ClusterImageCatalog::KIND => ImageCatalog::KIND,
            _ => return,
        };
        let is_given =
            |kind| !self.directory.candidates((kind, name.text, user.namespace)).is_empty();
        if !is_given(kind.text) && is_given(other) {
            let message = format!("the catalog {} here is of the other kind", quoted(name.text));
            return self.warn(user, kind, message, format!("did you mean `{other}`?"));
        }
        let Some(catalog) = self.follow(user, name, kind.text) else { return };
        let Some(entry) = user.get(fields.entry) else { return };
        let offered: Vec<_> = catalog.texts(fields.offered).collect();
        if !offered.contains(&entry.text) {
            let message = format!("{} has no image for {}", title(catalog), quoted(entry.text));
            let hint = match offered[..] {
                [] => "add the image to the catalog".to_owned(),
                _ => format!("add the image, or use one of: {}", offered.join(", ")),
            };
            self.warn(user, entry, message, hint);
        }
    }

    /// Only the Backup says that a restore starts from snapshots, whose Job has a longer name.
    fn restored_backup(&mut self, cluster: &Object<'_>) {
        let Some(name) = cluster.text(RESTORED_BACKUP) else { return };
        if let [backup] = self.directory.candidates((Backup::KIND, name, cluster.namespace))
            && backup.text(METHOD) == Some("volumeSnapshot")
            && let Some((message, hint)) =
                derived_names::overlong_job(cluster.name().text, SNAPSHOT_JOB_SUFFIX)
        {
            self.warn(cluster, cluster.name(), message, hint);
        }
    }

    /// Names that another Cluster needs. An object's own rules cover those of its own Cluster.
    fn taken_names(&mut self, object: &Object<'_>) {
        let own = object.text(if object.kind == Pooler::KIND { CLUSTER } else { NAME });
        for service in chosen_services(object) {
            let of_service = SERVICE_SUFFIXES.iter().filter_map(|it| service.text.strip_suffix(it));
            // A Pooler and a Cluster each get a Role of their own name.
            let of_role = (object.kind == Pooler::KIND).then_some(service.text);
            let owners = of_service.map(|name| (name, "Service"));
            for (name, thing) in owners.chain(of_role.map(|name| (name, "Role"))) {
                let address = (Cluster::KIND, name, object.namespace);
                if let Some(owner) =
                    self.directory.at(address).first().filter(|_| own != Some(name))
                {
                    let message = format!("{} has a {thing} of this name", title(owner));
                    self.warn(object, service, message, "choose another name");
                }
            }
        }
    }

    fn shared_services(&mut self, objects: &'a [Object<'a>]) {
        let claims = objects.iter().flat_map(|it| chosen_services(it).map(move |name| (it, name)));
        for (object, name, first) in rivals(claims, |_| ()) {
            let message = format!("{} has a Service of this name", title(first));
            self.warn(object, name, message, "choose another name");
        }
    }

    /// The operator compares the name and the Cluster alone, even for objects of two databases.
    fn shared_sql_objects(&mut self, objects: &'a [Object<'a>]) {
        let claims = objects.iter().filter_map(|object| Some((object, object.get(SQL_NAME)?)));
        for (object, name, first) in rivals(claims, |object| (object.kind, object.text(CLUSTER))) {
            let message = format!(
                "{} also manages {} in this Cluster, so one of the two fails",
                title(first),
                quoted(name.text)
            );
            self.warn(object, name, message, "keep one object, or change `spec.name`");
        }
    }
}

/// Each claim to a name that an earlier object of the same namespace and scope made, with that
/// object. An object that is given twice is no rival of itself.
fn rivals<'a, S: Ord>(
    claims: impl Iterator<Item = (&'a Object<'a>, &'a Fact<'a>)>,
    scope: impl Fn(&'a Object<'a>) -> S,
) -> Vec<(&'a Object<'a>, &'a Fact<'a>, &'a Object<'a>)> {
    let key = |(object, name): &(&'a Object<'a>, &'a Fact<'a>)| {
        (name.text, object.namespace, scope(object))
    };
    let mut claims: Vec<_> = claims.collect();
    claims.sort_by_key(key);
    let contests = claims.chunk_by(|a, b| key(a) == key(b));
    contests
        .flat_map(|contest| {
            let (first, _) = contest[0];
            let others = contest.iter().filter(move |(object, _)| {
                (object.kind, object.name().text) != (first.kind, first.name().text)
            });
            others.map(move |(object, name)| (*object, *name, first))
        })
        .collect()
}
