//! The DatabaseRole kind.

use super::status::unseen;
use super::{API_VERSION, ClusterRef, ReclaimPolicy, SCHEMA, derived_names, sql_object, webhook};
use crate::define::{Node, Report, kind, model, quoted};
use crate::manifest::{Condition, LocalObjectReference, Readiness, Time};

kind! {
    /// One role in a [`Cluster`](super::Cluster), with its password or client certificate.
    ///
    /// It is ready once the operator has applied its latest spec, and has failed if the last
    /// attempt did.
    pub struct DatabaseRole {
        required {
            /// What is asked for.
            spec: DatabaseRoleSpec,
        }
        optional {
            /// What the operator has observed.
            status / with_status: DatabaseRoleStatus,
        }
    }
    api_version: API_VERSION,
    schema: &SCHEMA,
    rules: check,
    readiness: readiness,
}

model! {
    /// What a [`DatabaseRole`] asks for. The cluster and the name cannot change later.
    pub struct DatabaseRoleSpec {
        required {
            /// The Cluster that holds the role.
            cluster: ClusterRef,
            /// The name in PostgreSQL.
            name: String,
        }
        optional {
            /// Whether deleting this object drops the role. What the role owns is never dropped.
            database_role_reclaim_policy / with_database_role_reclaim_policy: ReclaimPolicy,
            /// A description of the role.
            comment / with_comment: String,
            /// Whether the role may log in.
            login / with_login: bool,
            /// The Secret that holds its password.
            password_secret / with_password_secret: LocalObjectReference,
            /// Whether to remove its password.
            disable_password / with_disable_password: bool,
            /// When its password expires.
            valid_until / with_valid_until: Time,
            /// A certificate to log in with, which needs `login`.
            client_certificate / with_client_certificate: ClientCertificate,
            /// The most connections at once, or -1 for no limit.
            connection_limit / with_connection_limit: i64,
            /// Whether it passes every check of permissions.
            superuser / with_superuser: bool,
            /// Whether it may create databases.
            createdb / with_createdb: bool,
            /// Whether it may create and change roles.
            createrole / with_createrole: bool,
            /// Whether it has the rights of the roles in `in_roles`. The default is that it has.
            inherit / with_inherit: bool,
            /// Whether it may stream changes.
            replication / with_replication: bool,
            /// Whether it ignores row-level security.
            bypassrls / with_bypassrls: bool,
        }
        lists {
            /// The roles that it is a member of.
            in_roles / with_in_roles: String,
        }
    }
}

model! {
    /// A certificate that the operator issues into the Secret `<object name>-client-cert`.
    #[derive(Default)]
    pub struct ClientCertificate {
        optional {
            /// Whether it is issued. The default is that it is.
            enabled / with_enabled: bool,
        }
    }
}

model! {
    /// What the operator has observed of a [`DatabaseRole`].
    #[derive(Default)]
    pub struct DatabaseRoleStatus {
        optional {
            /// Whether the last attempt succeeded. It is absent while the operator waits.
            applied / with_applied: bool,
            /// Why the attempt failed, or what the operator waits for.
            message / with_message: String,
            /// The last generation that was applied with success.
            observed_generation / with_observed_generation: i64,
            /// The state of the role's certificate.
            client_certificate / with_client_certificate: ClientCertificateStatus,
        }
        lists {
            /// Notes on the password's Secret. They say nothing of readiness.
            conditions / with_conditions: Condition,
        }
    }
}

model! {
    /// The state of a role's [`ClientCertificate`].
    #[derive(Default)]
    pub struct ClientCertificateStatus {
        optional {
            /// When the certificate expires.
            expiration / with_expiration: String,
            /// The operator's remark on it.
            message / with_message: String,
        }
    }
}

fn readiness(role: &DatabaseRole) -> Readiness {
    let Some(status) = &role.status else { return unseen() };
    let message = status.message.as_deref();
    sql_object::readiness(status.applied, message, status.observed_generation, &role.metadata)
}

/// The CRD's rules all sit on the spec, so that is the field that the API server names.
fn check(root: &Node<'_>, report: &mut Report) {
    let spec = root.get("spec");
    sql_object::check_names(&spec, &[], report);
    match spec.get("name").as_str() {
        Some("") => report.error(&spec, "the role's name is empty", "set `name`"),
        Some(name) if webhook::is_reserved_role(name) => {
            let message = format!("the role {} is reserved", quoted(name));
            report.error(&spec, message, webhook::RESERVED_ROLES_HINT);
        }
        _ => {}
    }
    if spec.get("ensure").as_str() == Some("absent") {
        let hint =
            "to drop the role, set `databaseRoleReclaimPolicy: delete` and delete the object";
        report.error(&spec, "a DatabaseRole cannot have `ensure: absent`", hint);
    }
    if spec.get("passwordSecret").is_set() && spec.get("disablePassword").is_filled() {
        report.error(&spec, "both sets and disables a password", "keep one of them");
    }
    let certificate = spec.get("clientCertificate");
    if certificate.is_object() && certificate.get("enabled").as_bool() != Some(false) {
        if !spec.get("login").is_filled() {
            let message = "has a client certificate but may not log in";
            report.error(&spec, message, "set `login: true`, or remove `clientCertificate`");
        }
        derived_names::check_role_with_certificate(root, report);
    }
    let limit = spec.get("connectionLimit");
    if limit.as_i64().is_some_and(|limit| limit < -1) {
        report.warning(&limit, "is negative, which PostgreSQL refuses", "use -1 for no limit");
    }
}
