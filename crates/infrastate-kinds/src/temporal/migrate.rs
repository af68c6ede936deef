//! From the kinds of controller 1.6 and earlier to their successors.

use crate::define::{Node, Report};
use crate::manifest::ObjectMeta;

use crate::temporal::{Connection, TemporalConnection, TemporalWorkerDeployment, WorkerDeployment};

/// The manifest to apply in place of the old object.
///
/// The name stays, which is how the controller hands the running versions over. The spec, labels
/// and annotations stay too. The status and what tied the metadata to the stored object are left
/// behind, so this works on `kubectl get` output.
impl From<TemporalWorkerDeployment> for WorkerDeployment {
    fn from(old: TemporalWorkerDeployment) -> Self {
        let mut new = Self::new(for_a_new_object(old.metadata));
        new.spec = old.spec;
        new.unmodelled = old.unmodelled;
        new
    }
}

/// The manifest to apply in place of the old object, made as for a [`WorkerDeployment`].
impl From<TemporalConnection> for Connection {
    fn from(old: TemporalConnection) -> Self {
        let mut new = Self::new(for_a_new_object(old.metadata));
        new.spec = old.spec;
        new.unmodelled = old.unmodelled;
        new
    }
}

fn for_a_new_object(old: ObjectMeta) -> ObjectMeta {
    let mut new = ObjectMeta::new(old.name);
    new.generate_name = old.generate_name;
    new.namespace = old.namespace;
    new.unmodelled = old.unmodelled;
    for name in ["managedFields", "selfLink", "deletionGracePeriodSeconds"] {
        new.unmodelled.remove(name);
    }
    for (key, value) in old.labels.into_iter().flatten() {
        if key != "temporal.io/migrated-to-wd" {
            new = new.with_label(key, value);
        }
    }
    for (key, value) in old.annotations.into_iter().flatten() {
        if key != "kubectl.kubernetes.io/last-applied-configuration" {
            new = new.with_annotation(key, value);
        }
    }
    // The controller adds those that it needs. It would never take the old kind's off the new one.
    for finalizer in old.finalizers.into_iter().flatten() {
        if !finalizer.starts_with("temporal.io/") {
            new.finalizers.get_or_insert_default().push(finalizer);
        }
    }
    new
}

pub(crate) fn warn_of_old_kind(root: &Node<'_>, successor: &str, report: &mut Report) {
    report.warning(
        &root.get("kind"),
        "cannot be created with controller 1.7 or later",
        format!("for those, write `kind: {successor}` and keep the name"),
    );
}
