//! Roles, Services, credentials and environment variables that the operator manages.

use crate::define::{Node, Report, quoted};

use super::{Facts, repeated};
use crate::cnpg::derived_names::is_service_of;
use crate::cnpg::webhook::{RESERVED_ROLES_HINT, is_blank, is_reserved_role};

pub(super) fn check(facts: &Facts<'_>, report: &mut Report) {
    let spec = &facts.spec;
    check_roles(&spec.at("managed.roles"), report);
    check_services(facts, &spec.at("managed.services"), report);
    check_ldap(&spec.at("postgresql.ldap"), report);

    for name in spec.get("env").items().map(|variable| variable.get("name")) {
        let upper = name.as_str().unwrap_or_default().to_uppercase();
        if ["PG", "CNPG_"].iter().any(|prefix| upper.starts_with(prefix))
            || ["POD_NAME", "NAMESPACE", "CLUSTER_NAME"].contains(&upper.as_str())
        {
            let hint = "avoid PG…, CNPG_…, POD_NAME, NAMESPACE and CLUSTER_NAME";
            report.error(&name, "is reserved for the operator", hint);
        }
    }
    let superuser = spec.at("superuserSecret.name");
    if superuser.as_str() == Some("") {
        report.error(&superuser, "must not be empty", "name a Secret, or remove `superuserSecret`");
    }
    let account = spec.get("serviceAccountName");
    if account.is_filled() && spec.get("serviceAccountTemplate").is_set() {
        report.error(&account, "cannot be set with `serviceAccountTemplate`", "keep one of them");
    }
}

fn check_roles(roles: &Node<'_>, report: &mut Report) {
    for name in repeated(roles.items().map(|role| role.get("name"))) {
        report.error(roles, format!("{} is listed twice", quoted(name)), "describe each role once");
    }
    for role in roles.items() {
        let name = role.get("name").as_str().unwrap_or_default();
        let mut refuse = |problem: &str, hint: &str| {
            report.error(roles, format!("the role {} {problem}", quoted(name)), hint);
        };
        if is_reserved_role(name) {
            refuse("is reserved", RESERVED_ROLES_HINT);
        }
        if role.get("connectionLimit").as_i64().is_some_and(|limit| limit < -1) {
            refuse("has a negative connection limit", "use -1 for no limit");
        }
        if role.get("disablePassword").is_filled() && role.get("passwordSecret").is_set() {
            refuse("both sets and disables a password", "keep one of them");
        }
    }
}

fn check_services(facts: &Facts<'_>, services: &Node<'_>, report: &mut Report) {
    const NAME: &str = "serviceTemplate.metadata.name";
    let disabled = services.get("disabledDefaultServices");
    if disabled.items().any(|service| service.as_str() == Some("rw")) {
        report.error(
            &disabled,
            "the rw Service cannot be disabled",
            "replicas need it, so keep it",
        );
    }
    let cluster = facts.root.at("metadata.name").as_str().unwrap_or_default();
    let additional = services.get("additional");
    for service in additional.items().filter(|service| service.get("serviceTemplate").is_object()) {
        let name = service.at(NAME).as_str().unwrap_or_default();
        if name.is_empty() {
            report.error(&service, "has no name", "set `serviceTemplate.metadata.name`");
        } else if is_service_of(name, cluster) {
            let message = format!("{} is one of the operator's own Services", quoted(name));
            report.error(&service, message, "choose another name");
        }
        if service.at("serviceTemplate.spec.selector").is_filled() {
            report.error(
                &service,
                "has a selector of its own",
                "remove it: `selectorType` sets it",
            );
        }
    }
    for name in repeated(additional.items().map(|s| s.at(NAME))) {
        let message = format!("{} is listed twice", quoted(name));
        report.error(&additional, message, "give each its own name");
    }
}

fn check_ldap(ldap: &Node<'_>, report: &mut Report) {
    if ldap.is_object() && is_blank(&ldap.get("server")) {
        report.error(ldap, "names no server", "add `server`");
    }
    if ldap.get("bindAsAuth").is_set() && ldap.get("bindSearchAuth").is_set() {
        report.error(ldap, "has both `bindAsAuth` and `bindSearchAuth`", "keep one of them");
    }
}
