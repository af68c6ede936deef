//! Faults in a pod template that its CRD lets through.

use std::collections::HashSet;

use super::{Node, Report, is_dns_label, quoted};

/// Warns of what the API server accepts in a custom resource but refuses in the pods made from
/// it. Field names, types, quantities and repeats within one list are the schema's job.
pub(crate) fn check_pod_template(template: &Node<'_>, report: &mut Report) {
    let spec = template.get("spec");
    let mut names = HashSet::new();
    for list in ["containers", "initContainers"] {
        let earlier = names.clone();
        for container in spec.get(list).items() {
            let name = container.get("name");
            if let Some(text) = name.as_str() {
                if !is_dns_label(text) {
                    let message = format!("no pod can have a container named {}", quoted(text));
                    report.warning(
                        &name,
                        message,
                        "use up to 63 lower-case letters, digits and `-`",
                    );
                } else if earlier.contains(text) {
                    let message = format!("a container is also named {}", quoted(text));
                    report.warning(&name, message, "give init containers names of their own");
                }
                names.insert(text);
            }
            check_requests(&container.get("resources"), report);
        }
    }
}

/// Warns of each request of a container that is above its limit.
pub(crate) fn check_requests(resources: &Node<'_>, report: &mut Report) {
    for (request, limit) in requests_above_limits(resources) {
        let message = "is above its limit, so no pod can be created";
        report.warning(&request, message, format!("lower it, or raise {}", limit.path()));
    }
}

/// Each request that is above its limit, with that limit.
pub(crate) fn requests_above_limits<'a>(resources: &Node<'a>) -> Vec<(Node<'a>, Node<'a>)> {
    let limits = resources.get("limits");
    resources
        .get("requests")
        .entries()
        .map(|(name, request)| (request, limits.get(name)))
        .filter(|(request, limit)| {
            request.as_nanos().zip(limit.as_nanos()).is_some_and(|(asked, most)| asked > most)
        })
        .collect()
}
