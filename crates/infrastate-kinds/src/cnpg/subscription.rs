//! The Subscription kind.

use super::{API_VERSION, AppliedStatus, ClusterRef, ReclaimPolicy, SCHEMA, sql_object};
use crate::define::{Node, Report, kind, model};

kind! {
    /// The receiving side of logical replication, which follows a publication on another server.
    ///
    /// It is ready once the operator has applied its latest spec, and has failed if the last
    /// attempt did. The status does not say whether the copy has caught up.
    pub struct Subscription {
        required {
            /// What is asked for.
            spec: SubscriptionSpec,
        }
        optional {
            /// What the operator has observed.
            status / with_status: AppliedStatus,
        }
    }
    api_version: API_VERSION,
    schema: &SCHEMA,
    rules: check,
    readiness: |it| AppliedStatus::readiness(it.status.as_ref(), &it.metadata),
}

model! {
    /// What a [`Subscription`] asks for. The cluster, name and database cannot change later.
    pub struct SubscriptionSpec {
        required {
            /// The Cluster that receives the changes.
            cluster: ClusterRef,
            /// The name in PostgreSQL.
            name: String,
            /// The database that receives the changes.
            dbname: String,
            /// The entry of that Cluster's `externalClusters` that sends them.
            external_cluster_name: String,
            /// The publication's name on the sender.
            publication_name: String,
        }
        optional {
            /// The sender's database. The default is the one that the external cluster names.
            #[serde(rename = "publicationDBName")]
            publication_db_name / with_publication_db_name: String,
            /// Whether deleting this object drops the subscription. Copied rows always stay.
            subscription_reclaim_policy / with_subscription_reclaim_policy: ReclaimPolicy,
        }
        maps {
            /// The `WITH` parameters of `CREATE SUBSCRIPTION`.
            parameters / with_parameter: String,
        }
    }
}

fn check(root: &Node<'_>, report: &mut Report) {
    let names = ["name", "dbname", "externalClusterName", "publicationName"];
    sql_object::check_names(&root.get("spec"), &names, report);
}
