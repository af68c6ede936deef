//! The CEL and webhook rules for a Database.

use std::collections::HashSet;

use crate::cnpg::{sql_object, webhook};
use crate::define::{Node, Report, choice_hint, quoted};

pub(super) fn check(root: &Node<'_>, report: &mut Report) {
    let spec = root.get("spec");
    sql_object::check_names(&spec, &["name"], report);
    webhook::check_locale(&spec, report);
    let name = spec.get("name");
    if let Some(text @ ("postgres" | "template0" | "template1")) = name.as_str() {
        let hint = "avoid postgres, template0 and template1";
        report.error(&name, format!("{} is reserved", quoted(text)), hint);
    }

    let (wrappers, servers) = (spec.get("fdws"), spec.get("servers"));
    let foreign = || wrappers.items().chain(servers.items());
    let users = foreign().flat_map(|each| each.get("usage").items()).map(|usage| usage.get("name"));
    for name in users.chain(servers.items().map(|server| server.get("fdw"))) {
        if name.as_str() == Some("") {
            report.error(&name, "must not be empty", "give it a value");
        }
    }
    if !webhook::applies(root, report) {
        return;
    }

    for list in ["extensions", "schemas", "fdws", "servers"] {
        check_distinct(&spec.get(list), report);
    }
    for each in foreign() {
        check_distinct(&each.get("options"), report);
        check_distinct(&each.get("usage"), report);
    }
    let declared: Vec<_> = wrappers.items().filter_map(|each| each.get("name").as_str()).collect();
    for server in servers.items().filter(|server| server.get("ensure").as_str() != Some("absent")) {
        let wrapper = server.get("fdw");
        if let Some(name) = wrapper.text().filter(|name| !declared.contains(name)) {
            let hint = match declared[..] {
                [] => "declare it in `spec.fdws`, even if an extension creates it".to_owned(),
                _ => choice_hint(name, &declared),
            };
            report.error(&wrapper, format!("no wrapper is named {}", quoted(name)), hint);
        }
    }
}

fn check_distinct(list: &Node<'_>, report: &mut Report) {
    let mut seen = HashSet::new();
    for name in list.items().map(|item| item.get("name")) {
        if let Some(text) = name.as_str().filter(|text| !seen.insert(*text)) {
            report.error(&name, format!("{} is listed twice", quoted(text)), "keep one of them");
        }
    }
}
