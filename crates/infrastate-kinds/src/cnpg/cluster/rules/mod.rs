//! The CEL and webhook rules for a new Cluster.

mod backup;
mod bootstrap;
mod image;
mod managed;
mod parameters;
mod recovery_time;
mod replication;
mod resources;
mod scheduling;
mod storage;

use std::collections::HashSet;

use crate::define::{Node, Report, is_dns_1035_label, is_dns_subdomain, quoted};

use super::{DEFAULT_INSTANCES, HIBERNATION};
use crate::cnpg::derived_names;
use crate::cnpg::webhook::{self, annotation, is_blank};

/// The operator appends to a cluster's name to name its Services and Jobs.
const LONGEST_NAME: usize = 50;

/// What several rules need to know about a cluster.
struct Facts<'a> {
    root: Node<'a>,
    spec: Node<'a>,
    /// `None` if the value is invalid, which the schema reports.
    instances: Option<i64>,
    is_replica: bool,
}

pub(super) fn check(root: &Node<'_>, report: &mut Report) {
    let spec = root.get("spec");
    if !spec.is_object() {
        return;
    }
    webhook::check_image_source(&spec, "imageName", report);
    webhook::check_locale(&spec.at("bootstrap.initdb"), report);
    replication::check_synchronous_schema(&spec.at("postgresql.synchronous"), report);
    let instances = spec.get("instances");
    if instances.as_i64().is_some_and(|count| count > i32::MAX.into()) {
        report.error(&instances, "is out of range", format!("use 1 to {}", i32::MAX));
    }
    if !webhook::applies(root, report) {
        return;
    }

    let facts = Facts {
        instances: if instances.is_set() { instances.as_i64() } else { Some(DEFAULT_INSTANCES) }
            .filter(|count| *count >= 1),
        is_replica: replication::is_replica(root),
        root: root.clone(),
        spec: spec.clone(),
    };
    check_name(&root.at("metadata.name"), report);
    derived_names::check_cluster(root, facts.instances.unwrap_or(DEFAULT_INSTANCES), report);
    check_certificates(&spec.get("certificates"), report);
    report.one_of(&annotation(root, HIBERNATION), &["on", "off"]);
    webhook::check_pod_monitor(&spec.get("monitoring"), report);
    backup::check(&spec, report);
    bootstrap::check(&spec, report);
    image::check(&spec, report);
    managed::check(&facts, report);
    parameters::check(&facts, report);
    replication::check(&facts, report);
    resources::check(&spec, report);
    scheduling::check(&spec.get("affinity"), report);
    storage::check(&spec, report);
}

fn check_name(node: &Node<'_>, report: &mut Report) {
    // A name that no object can have has been reported already.
    let Some(name) = node.text().filter(|name| is_dns_subdomain(name)) else { return };
    if name.len() > LONGEST_NAME {
        let message = format!("has {} characters", name.len());
        report.error(node, message, format!("a cluster's name has at most {LONGEST_NAME}"));
    } else if !is_dns_1035_label(name) {
        let message = format!("{} cannot name the cluster's Services", quoted(name));
        report.error(node, message, "start with a letter, and use no dots");
    }
}

fn check_certificates(certificates: &Node<'_>, report: &mut Report) {
    for (given, authority) in
        [("serverTLSSecret", "serverCASecret"), ("replicationTLSSecret", "clientCASecret")]
    {
        if certificates.get(given).is_filled() && is_blank(&certificates.get(authority)) {
            let hint = "name the Secret whose `ca.crt` signed that certificate";
            report.error(&certificates.get(authority), format!("is required with `{given}`"), hint);
        }
    }
    let names = certificates.get("serverAltDNSNames");
    if names.is_filled() && certificates.get("serverTLSSecret").is_filled() {
        let hint = "put the names in your own certificate";
        report.error(&names, "cannot be set with `serverTLSSecret`", hint);
    }
}

/// Each of `names` that is the same as an earlier one.
fn repeated<'a>(names: impl Iterator<Item = Node<'a>>) -> impl Iterator<Item = &'a str> {
    let mut seen = HashSet::new();
    names.filter_map(|name| name.as_str()).filter(move |name| !seen.insert(*name))
}

/// How many of `conditions` hold.
fn count<const N: usize>(conditions: [bool; N]) -> usize {
    conditions.into_iter().filter(|holds| *holds).count()
}
