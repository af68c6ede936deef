//! Whether a live object of any kind does its job.

use infrastate_kinds::cnpg::{
    Backup, Cluster, Database, DatabaseRole, HelmRelease, HelmRepository, Pooler, Publication,
    ScheduledBackup, Subscription,
};
use infrastate_kinds::manifest::{Kind, Readiness};
use infrastate_kinds::temporal::{
    Connection, TemporalConnection, TemporalWorkerDeployment, WorkerDeployment,
    WorkerResourceTemplate,
};
use serde_json::Value as Json;

use super::manifest::{Address, is_terminating};
use crate::api::{items, text};

const MODELLED: [fn(&Json) -> Option<Readiness>; 15] = [
    modelled::<Cluster>,
    modelled::<Backup>,
    modelled::<ScheduledBackup>,
    modelled::<Pooler>,
    modelled::<Database>,
    modelled::<DatabaseRole>,
    modelled::<Publication>,
    modelled::<Subscription>,
    modelled::<HelmRelease>,
    modelled::<HelmRepository>,
    modelled::<Connection>,
    modelled::<TemporalConnection>,
    modelled::<WorkerDeployment>,
    modelled::<TemporalWorkerDeployment>,
    modelled::<WorkerResourceTemplate>,
];

pub(super) fn of(address: &Address, live: &Json) -> Readiness {
    if is_terminating(live) {
        return Readiness::progressing("it is being deleted");
    }
    if let Some(verdict) = MODELLED.iter().find_map(|rule| rule(live)) {
        return verdict;
    }
    // The workloads' controllers always say which generation they have seen.
    let seen = live["status"]["observedGeneration"].as_i64();
    let seen =
        seen.or((address.group() == "apps" && address.kind != "ControllerRevision").then_some(0));
    if seen.is_some_and(|seen| seen < count(live, "/metadata/generation")) {
        return Readiness::progressing("its controller has not seen the latest spec");
    }
    match (address.group(), address.kind.as_str()) {
        ("apps", "Deployment") => deployment(live),
        ("apps", "StatefulSet") => stateful_set(live),
        ("apps", "DaemonSet") => daemon_set(live),
        ("apps", "ReplicaSet") => {
            enough(live, "/status/availableReplicas", replicas(live), "available")
        }
        ("batch", "Job") => job(live),
        ("", "Pod") => pod(live),
        ("", "Service") if live["spec"]["type"] == "LoadBalancer" => {
            match items(live, "/status/loadBalancer/ingress") {
                [] => Readiness::progressing("its load balancer has no address"),
                _ => Readiness::ready("its load balancer has an address"),
            }
        }
        // A claim that is pending may be waiting for its first pod, which another unit may bring.
        ("", "PersistentVolumeClaim") if live["status"]["phase"] == "Lost" => {
            Readiness::failed("its volume is lost")
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            match condition(live, "NamesAccepted") {
                Some((false, reason)) => Readiness::failed(reason),
                _ => awaited(live, "Established"),
            }
        }
        ("apiregistration.k8s.io", "APIService") => awaited(live, "Available"),
        _ => by_convention(live),
    }
}

fn modelled<K: Kind>(live: &Json) -> Option<Readiness> {
    K::matches(live).then(|| match K::from_value(live.clone()) {
        Ok(object) => object.readiness(),
        // The error would quote the object.
        Err(_) => Readiness::progressing("it has a field of a type that this release cannot read"),
    })
}

fn deployment(live: &Json) -> Readiness {
    let (wanted, updated) = (replicas(live), count(live, "/status/updatedReplicas"));
    let old = count(live, "/status/replicas") - updated;
    match condition(live, "Progressing") {
        _ if live["spec"]["paused"] == true => Readiness::suspended("its rollout is paused"),
        Some((false, reason)) if reason.starts_with("ProgressDeadlineExceeded") => {
            Readiness::failed(reason)
        }
        _ if updated < wanted => enough(live, "/status/updatedReplicas", wanted, "updated"),
        _ if old > 0 => Readiness::progressing(format!("{old} old pods remain")),
        _ => enough(live, "/status/availableReplicas", wanted, "available"),
    }
}

fn stateful_set(live: &Json) -> Readiness {
    let held_back = count(live, "/spec/updateStrategy/rollingUpdate/partition");
    let due = if rolls(live) { replicas(live).saturating_sub(held_back) } else { 0 };
    match count(live, "/status/updatedReplicas") < due {
        true => enough(live, "/status/updatedReplicas", due, "updated"),
        false => enough(live, "/status/readyReplicas", replicas(live), "ready"),
    }
}

fn daemon_set(live: &Json) -> Readiness {
    let wanted = count(live, "/status/desiredNumberScheduled");
    match rolls(live) && count(live, "/status/updatedNumberScheduled") < wanted {
        true => enough(live, "/status/updatedNumberScheduled", wanted, "updated"),
        false => enough(live, "/status/numberAvailable", wanted, "available"),
    }
}

fn job(live: &Json) -> Readiness {
    match condition(live, "Failed") {
        Some((true, reason)) => Readiness::failed(reason),
        _ if live["spec"]["suspend"] == true => Readiness::suspended("it is suspended"),
        _ => awaited(live, "Complete"),
    }
}

fn pod(live: &Json) -> Readiness {
    match text(live, "/status/phase") {
        "Succeeded" => Readiness::ready("it has finished"),
        "Failed" => Readiness::failed("its containers have ended, and one with an error"),
        _ => awaited(live, "Ready"),
    }
}

/// The conditions that most operators use. An object that has none is ready.
fn by_convention(live: &Json) -> Readiness {
    match (condition(live, "Stalled"), condition(live, "Reconciling"), condition(live, "Ready")) {
        (Some((true, reason)), ..) => Readiness::failed(reason),
        (_, Some((true, reason)), _) | (.., Some((false, reason))) => {
            Readiness::progressing(reason)
        }
        _ => Readiness::ready("it is applied"),
    }
}

fn awaited(live: &Json, name: &str) -> Readiness {
    match condition(live, name) {
        Some((true, _)) => Readiness::ready(format!("it is {name}")),
        Some((false, reason)) => Readiness::progressing(reason),
        None => Readiness::progressing(format!("it is not {name} yet")),
    }
}

/// Whether the condition `name` is true of the latest spec, and why.
fn condition(live: &Json, name: &str) -> Option<(bool, String)> {
    let found = items(live, "/status/conditions").iter().find(|each| each["type"] == name)?;
    let seen = found["observedGeneration"].as_i64();
    if seen.is_some_and(|seen| seen < count(live, "/metadata/generation")) {
        return Some((false, "its controller has not seen the latest spec".to_owned()));
    }
    let said: Vec<_> = ["/reason", "/message"].iter().map(|field| text(found, field)).collect();
    let reason = match said[..] {
        ["", ""] => format!("{name} is {}", text(found, "/status")),
        [only, ""] | ["", only] => only.to_owned(),
        _ => said.join(": "),
    };
    Some((found["status"] == "True", reason))
}

fn enough(live: &Json, field: &str, wanted: i64, adjective: &str) -> Readiness {
    let present = count(live, field);
    let reason = format!("{present} of {wanted} pods are {adjective}");
    if present < wanted { Readiness::progressing(reason) } else { Readiness::ready(reason) }
}

fn rolls(live: &Json) -> bool {
    live["spec"]["updateStrategy"]["type"] != "OnDelete"
}

fn replicas(live: &Json) -> i64 {
    live["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(live: &Json, field: &str) -> i64 {
    live.pointer(field).and_then(Json::as_i64).unwrap_or(0).max(0)
}

#[cfg(test)]
mod tests {
    use infrastate_cty::Value;

    use super::*;

    #[test]
    fn built_in_kinds_and_conventions() -> Result<(), infrastate_cty::Error> {
        let cases = "
            apps/v1 Deployment | status: {} | progressing: its controller has not seen
            apps/v1 Deployment | status: {observedGeneration: 2} | progressing: 0 of 1 pods are updated
            apps/v1 Deployment | status: {observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 2} | progressing: 1 old
            apps/v1 Deployment | status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1} | ready
            apps/v1 Deployment | status: {observedGeneration: 2, conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]} | failed
            apps/v1 Deployment | spec: {paused: true}, status: {observedGeneration: 2} | suspended
            apps/v1 StatefulSet | spec: {replicas: 3}, status: {observedGeneration: 2, readyReplicas: 3, updatedReplicas: 1} | progressing: 1 of 3
            apps/v1 StatefulSet | spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {observedGeneration: 2, readyReplicas: 3, updatedReplicas: 1} | ready
            apps/v1 DaemonSet | status: {observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1} | progressing: 1 of 2 pods are available
            batch/v1 Job | status: {} | progressing
            batch/v1 Job | status: {conditions: [{type: Complete, status: 'True'}]} | ready
            batch/v1 Job | status: {conditions: [{type: Failed, status: 'True', reason: Backoff, message: thrice}]} | failed: Backoff: thrice
            v1 Pod | status: {phase: Running} | progressing
            v1 Service | spec: {type: LoadBalancer} | progressing
            v1 Service | spec: {type: ClusterIP} | ready
            v1 PersistentVolumeClaim | status: {phase: Pending} | ready
            a.io/v1 Deployment | spec: {} | ready
            a.io/v1 Thing | status: {conditions: [{type: Ready, status: Unknown}]} | progressing: Ready is Unknown
            a.io/v1 Thing | status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]} | progressing
            a.io/v1 Thing | status: {conditions: [{type: Stalled, status: 'True', observedGeneration: 1}]} | ready
            a.io/v1 Thing | status: {conditions: [{type: Stalled, status: 'True'}]} | failed
            postgresql.cnpg.io/v1 Cluster | spec: {instances: 1} | progressing";
        for case in cases.trim().lines() {
            let parts: Vec<_> = case.trim().split(" | ").collect();
            let kind = parts[0].replace(' ', ", kind: ");
            let text = format!(
                "{{apiVersion: {kind}, metadata: {{name: a, generation: 2}}, {}}}",
                parts[1]
            );
            let object = Value::from_yaml(&text)?;
            let verdict = of(&Address::of(&object), &Json::try_from(&object)?).to_string();
            assert!(verdict.starts_with(parts[2]), "{case}: {verdict}");
        }
        Ok(())
    }
}
