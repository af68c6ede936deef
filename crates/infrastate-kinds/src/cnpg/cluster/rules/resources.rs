//! Requests, limits and the memory that `shared_buffers` needs.

use crate::define::{Node, Report, requests_above_limits};

use super::parameters::size_in;

pub(super) fn check(spec: &Node<'_>, report: &mut Report) {
    let resources = spec.get("resources");
    let (requests, limits) = (resources.get("requests"), resources.get("limits"));
    let is_nonzero = |amount: &Node<'_>| amount.as_nanos().is_some_and(|nanos| nanos != 0);

    let compared = ["cpu", "memory", "ephemeral-storage"].map(|name| requests.path().key(name));
    for (request, limit) in requests_above_limits(&resources) {
        if compared.contains(request.path()) && is_nonzero(&limit) {
            let hint = format!("lower it, or raise {}", limit.path());
            report.error(&request, "is above its limit", hint);
        }
    }

    let mut huge_pages = Vec::new();
    for (name, amount) in limits.entries().chain(requests.entries()) {
        let Some(nanos) = amount.as_nanos().filter(|_| name.starts_with("hugepages-")) else {
            continue;
        };
        if limits.get(name).as_nanos().is_some_and(|limit| limit != nanos) {
            report.error(&amount, "differs from its limit", "huge pages need both to be the same");
        }
        huge_pages.push(nanos);
    }
    let mut basics = [&requests, &limits].into_iter().flat_map(|m| [m.get("cpu"), m.get("memory")]);
    if !huge_pages.is_empty() && !basics.any(|amount| is_nonzero(&amount)) {
        report.error(&resources, "has huge pages alone", "also request cpu or memory");
    }

    let buffers = spec.at("postgresql.parameters.shared_buffers").text().and_then(size_in);
    let memory = requests.get("memory").as_nanos().filter(|memory| *memory != 0);
    if let Some((buffers, memory)) = buffers.zip(memory)
        && huge_pages.iter().chain([&memory]).all(|room| buffers > *room)
    {
        report.error(
            &requests,
            "the memory request is below `shared_buffers`",
            "request more memory or enough huge pages, or lower `shared_buffers`",
        );
    }
}
