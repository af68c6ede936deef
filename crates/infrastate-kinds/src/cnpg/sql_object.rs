//! What the kinds that stand for something inside PostgreSQL share: Database, DatabaseRole,
//! Publication and Subscription.

use super::status::{unseen, with_detail};
use crate::define::{Node, Report, model, open_enum};
use crate::manifest::{ObjectMeta, Readiness};

model! {
    /// The [`Cluster`](super::Cluster) that an object belongs to, in the object's own namespace.
    /// A name converts into one.
    #[derive(Default)]
    pub struct ClusterRef {
        optional {
            /// The Cluster's name. The API server accepts an object without it, which then does
            /// nothing.
            name / with_name: String,
        }
    }
}

impl From<&str> for ClusterRef {
    fn from(name: &str) -> Self {
        Self::new().with_name(name)
    }
}

impl From<String> for ClusterRef {
    fn from(name: String) -> Self {
        Self::new().with_name(name)
    }
}

open_enum! {
    /// Whether something should exist in PostgreSQL.
    pub enum Ensure {
        /// The operator creates it. This is the default.
        Present = "present",
        /// The operator drops it, whatever the [`ReclaimPolicy`] says.
        Absent = "absent",
    }
}

open_enum! {
    /// What happens in PostgreSQL when the Kubernetes object is deleted.
    pub enum ReclaimPolicy {
        /// Nothing is dropped. This is the default.
        Retain = "retain",
        /// The operator drops what the object stands for.
        Delete = "delete",
    }
}

model! {
    /// Whether the operator has applied a Publication or a Subscription to PostgreSQL.
    #[derive(Default)]
    pub struct AppliedStatus {
        optional {
            /// Whether the last attempt succeeded. It is absent while the operator waits.
            applied / with_applied: bool,
            /// Why the attempt failed, or what the operator waits for.
            message / with_message: String,
            /// The last generation that was applied with success.
            observed_generation / with_observed_generation: i64,
        }
    }
}

impl AppliedStatus {
    pub(super) fn readiness(status: Option<&Self>, metadata: &ObjectMeta) -> Readiness {
        status.map_or_else(unseen, |status| {
            readiness(
                status.applied,
                status.message.as_deref(),
                status.observed_generation,
                metadata,
            )
        })
    }
}

pub(super) fn readiness(
    applied: Option<bool>,
    message: Option<&str>,
    observed_generation: Option<i64>,
    metadata: &ObjectMeta,
) -> Readiness {
    match applied {
        // Only success advances the observed generation, so a failure cannot wait for it.
        Some(false) => Readiness::failed(with_detail("the operator could not apply it", message)),
        Some(true) if observed_generation < metadata.generation => {
            Readiness::progressing("the operator has not applied the latest spec")
        }
        Some(true) => Readiness::ready("the operator has applied it"),
        None if message.is_none_or(str::is_empty) => unseen(),
        None => Readiness::progressing(with_detail("the operator is waiting", message)),
    }
}

/// Warns of names that the CRDs let be empty, though nothing can be done without them.
pub(super) fn check_names(spec: &Node<'_>, fields: &[&str], report: &mut Report) {
    let cluster = spec.get("cluster");
    if cluster.is_object() && super::webhook::is_blank(&cluster.get("name")) {
        report.warning(&cluster, "names no Cluster, so nothing will happen", "set `cluster.name`");
    }
    for name in fields.iter().map(|field| spec.get(field)) {
        if name.as_str() == Some("") {
            report.warning(&name, "is empty, so it cannot be applied", "give it a value");
        }
    }
}
