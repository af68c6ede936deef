//! A resource template's CEL rules, and the webhook's rules that need no cluster.

use crate::define::{Node, Report, quoted};

const SET_PER_VERSION: &str = "is set by the controller for each version";

pub(super) fn check(root: &Node<'_>, report: &mut Report) {
    let spec = root.get("spec");
    if !spec.is_set() {
        report.error(&spec.get("template"), "is required", "add `spec`, with `template`");
    }
    let (new, old) = (spec.get("workerDeploymentRef"), spec.get("temporalWorkerDeploymentRef"));
    match (new.is_set(), old.is_set()) {
        (true, true) => {
            report.error(&spec, "names its worker deployment twice", "keep workerDeploymentRef");
        }
        (false, false) if spec.is_object() => {
            report.error(&spec, "names no worker deployment", "add workerDeploymentRef");
        }
        (false, true) => {
            report.warning(&old, "is deprecated", "from controller 1.7, write workerDeploymentRef");
        }
        _ => {}
    }

    let template = spec.get("template");
    if template.is_object() {
        check_identity(&template, report);
        check_spec(&template.get("spec"), report);
    }
}

fn check_identity(template: &Node<'_>, report: &mut Report) {
    for field in ["apiVersion", "kind"].map(|name| template.get(name)) {
        if field.text().is_none() {
            report.error(&field, "is required", "write the object as a manifest of its own");
        }
    }
    for field in ["metadata.name", "metadata.namespace"].map(|name| template.at(name)) {
        if field.text().is_some() {
            report.error(&field, SET_PER_VERSION, "remove it");
        }
    }

    let kind = template.get("kind");
    let Some(name) = kind.text() else { return };
    let message =
        format!("{} is not among the kinds that the controller allows by default", quoted(name));
    let hint = "list it under workerResourceTemplate.allowedResources in the controller's chart";
    match &*name.to_ascii_lowercase() {
        "horizontalpodautoscaler" => {}
        // The controller has code for these two, so a cluster that uses them has allowed them.
        "poddisruptionbudget" | "scaledobject" => report.warning(&kind, message, hint),
        _ => report.unknown(&kind, message, hint),
    }
}

fn check_spec(spec: &Node<'_>, report: &mut Report) {
    let min_replicas = spec.get("minReplicas");
    if min_replicas.as_i64() == Some(0) {
        let hint = "use 1 or more: with no workers there is no backlog metric to scale up on";
        report.error(&min_replicas, "must not be 0", hint);
    }
    check_scale_targets(spec, report);
    check_left_empty(&spec.at("selector.matchLabels"), report);

    for metric in spec.get("metrics").items() {
        for (key, label) in metric.at("external.metric.selector.matchLabels").entries() {
            if matches!(
                key,
                "temporal_worker_deployment_name"
                    | "temporal_worker_build_id"
                    | "temporal_namespace"
            ) {
                report.error(&label, SET_PER_VERSION, "remove it");
            }
        }
    }
    for trigger in spec.get("triggers").items() {
        let is_temporal = trigger.get("type").as_str() == Some("temporal");
        for (key, field) in trigger.get("metadata").entries().filter(|_| is_temporal) {
            let is_owned =
                matches!(key, "workerDeploymentName" | "workerDeploymentBuildId" | "namespace");
            if is_owned && field.as_str() != Some("") {
                report.error(&field, SET_PER_VERSION, "write \"\" to have it filled in");
            }
        }
    }
}

/// The controller fills in a `scaleTargetRef` at any depth of objects.
fn check_scale_targets(spec: &Node<'_>, report: &mut Report) {
    let mut objects = vec![spec.clone()];
    while let Some(object) = objects.pop() {
        for (name, field) in object.entries() {
            match name {
                "scaleTargetRef" => check_left_empty(&field, report),
                _ => objects.push(field),
            }
        }
    }
}

fn check_left_empty(field: &Node<'_>, report: &mut Report) {
    if field.is_set() && (field.is_filled() || !field.is_object()) {
        report.error(field, SET_PER_VERSION, "write {} to have it filled in");
    }
}
