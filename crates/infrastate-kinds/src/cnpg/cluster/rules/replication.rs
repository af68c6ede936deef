//! Synchronous replicas, updates of the primary, and replica clusters.

use crate::define::{Node, Report};

use super::Facts;
use super::bootstrap::check_source;

/// Whether the cluster follows another.
pub(super) fn is_replica(root: &Node<'_>) -> bool {
    let replica = root.at("spec.replica");
    let own_name = replica.get("self").text().or(root.at("metadata.name").text());
    let follows = || replica.get("primary").text().is_none_or(|primary| Some(primary) != own_name);
    replica.is_object() && replica.get("enabled").as_bool().unwrap_or_else(follows)
}

/// The CEL rules on `postgresql.synchronous`.
pub(super) fn check_synchronous_schema(synchronous: &Node<'_>, report: &mut Report) {
    let number = synchronous.get("number");
    if number.as_i64().is_some_and(|number| number < 1) {
        report.error(&number, "is too small", "use at least 1, or remove `synchronous`");
    }
    if synchronous.get("dataDurability").as_str() == Some("preferred") && outsiders(synchronous) > 0
    {
        let hint = "remove `standbyNamesPre` and `standbyNamesPost`, or require durability";
        report.error(synchronous, "preferred durability allows no outside standbys", hint);
    }
}

pub(super) fn check(facts: &Facts<'_>, report: &mut Report) {
    check_replica_cluster(facts, report);
    let Some(instances) = facts.instances else { return };
    check_synchronous(&facts.spec, instances, report);

    let strategy = facts.spec.get("primaryUpdateStrategy");
    if strategy.as_str() == Some("supervised") && instances == 1 {
        let hint = "add an instance, or use unsupervised";
        report.error(&strategy, "supervised needs a replica to switch over to", hint);
    }
    let constraint = facts.spec.at("postgresql.syncReplicaElectionConstraint");
    let labels = constraint.get("nodeLabelsAntiAffinity");
    if constraint.get("enabled").is_filled() && !labels.is_filled() {
        let hint = "list the node labels in which a synchronous replica must differ";
        report.error(&labels, "is required when the constraint is enabled", hint);
    }
}

fn check_synchronous(spec: &Node<'_>, instances: i64, report: &mut Report) {
    let (least, most) = (spec.get("minSyncReplicas"), spec.get("maxSyncReplicas"));
    let [least_count, most_count] = [&least, &most].map(|count| count.as_i64().unwrap_or(0).max(0));
    if most_count >= instances {
        let hint = format!("use at most {}, or add instances", instances - 1);
        report.error(&most, "is not below the number of instances", hint);
    }
    if least_count > most_count {
        report.error(&least, "is above `maxSyncReplicas`", "raise that, whose default is 0");
    }

    let synchronous = spec.at("postgresql.synchronous");
    let Some(number) = synchronous.get("number").as_i64().filter(|number| *number > 0) else {
        return;
    };
    if least_count > 0 || most_count > 0 {
        let message = "cannot be set with `minSyncReplicas` or `maxSyncReplicas`";
        report.error(&synchronous, message, "remove those two");
    }
    let outsiders = outsiders(&synchronous);
    if number >= instances.saturating_add(outsiders) {
        let hint = "lower `number`, or add instances";
        report.error(&synchronous, "waits for more standbys than there are", hint);
    }
    if synchronous.get("failoverQuorum").is_filled() && number <= outsiders {
        let hint = "make `number` greater than the count of outside standbys";
        report.error(&synchronous, "the failover quorum could never be reached", hint);
    }
}

/// How many standbys outside the cluster are named.
fn outsiders(synchronous: &Node<'_>) -> i64 {
    let lists = ["standbyNamesPre", "standbyNamesPost"].map(|name| synchronous.get(name));
    lists.iter().flat_map(Node::items).map(|_| 1).sum()
}

fn check_replica_cluster(facts: &Facts<'_>, report: &mut Report) {
    let replica = facts.spec.get("replica");
    for name in ["source", "self", "primary"] {
        check_source(&facts.spec, &replica.get(name), report);
    }
    let enabled = replica.get("enabled");
    if enabled.is_set() && replica.get("primary").is_filled() {
        report.error(&enabled, "cannot be set with `primary`", "keep one of them");
    }
    let token = replica.get("promotionToken");
    if token.is_filled() && (facts.is_replica || replica.get("minApplyDelay").is_set()) {
        let hint = "make this cluster the primary and remove `minApplyDelay`, or remove the token";
        report.error(&token, "cannot be used by a cluster that stays behind", hint);
    }

    let bootstrap = facts.spec.get("bootstrap");
    let copies = bootstrap.get("recovery").is_set() || bootstrap.get("pg_basebackup").is_set();
    // A stored primary may be demoted, however it began.
    let is_new = !facts.root.at("metadata.resourceVersion").is_filled();
    if facts.is_replica && is_new && !copies {
        let hint = "bootstrap with `recovery` or `pg_basebackup`";
        report.error(&replica, "a new replica cluster must start from its source's data", hint);
    }
}
