//! The CEL and webhook rules for a Pooler.

use crate::define::{Node, Report, check_pod_template};
use infrastate_cty::text::nearest;

use crate::cnpg::derived_names;
use crate::cnpg::webhook::{self, is_blank};

/// The parameters of PgBouncer that the operator lets a pooler set.
const ALLOWED: &str = "\
    application_name_add_host auth_type autodb_idle_timeout cancel_wait_timeout \
    client_idle_timeout client_login_timeout client_tls13_ciphers client_tls_ciphers \
    client_tls_sslmode default_pool_size disable_pqexec dns_max_ttl dns_nxdomain_ttl \
    idle_transaction_timeout ignore_startup_parameters listen_backlog log_connections \
    log_disconnections log_pooler_errors log_stats max_client_conn max_db_connections \
    max_packet_size max_prepared_statements max_user_connections min_pool_size pkt_buf \
    query_timeout query_wait_timeout reserve_pool_size reserve_pool_timeout sbuf_loopcnt \
    server_check_delay server_check_query server_connect_timeout server_fast_close \
    server_idle_timeout server_lifetime server_login_retry server_reset_query \
    server_reset_query_always server_round_robin server_tls13_ciphers server_tls_ciphers \
    server_tls_protocols server_tls_sslmode stats_period suspend_timeout tcp_defer_accept \
    tcp_keepalive tcp_keepcnt tcp_keepidle tcp_keepintvl tcp_socket_buffer tcp_user_timeout \
    track_extra_parameters verbose";

pub(super) fn check(root: &Node<'_>, report: &mut Report) {
    let spec = root.get("spec");
    let pgbouncer = spec.get("pgbouncer");
    webhook::check_image_source(&pgbouncer, "image", report);
    check_pod_template(&spec.get("template"), report);
    // The scale subresource sets this bound, and the schema does not show it.
    let instances = spec.get("instances");
    if instances.as_i64().is_some_and(|count| count < 0) {
        report.error(&instances, "is negative", "use at least 0");
    }
    if !webhook::applies(root, report) {
        return;
    }

    let (name, cluster) = (root.at("metadata.name"), spec.at("cluster.name"));
    if cluster.as_str() == Some("") {
        report.error(&cluster, "must not be empty", "name the Cluster to pool connections to");
    } else if cluster.text().is_some() && cluster.text() == name.text() {
        report.error(&name, "is the name of its cluster", "add a suffix such as -pooler");
    }
    derived_names::check_pooler(root, report);
    check_authentication(&pgbouncer, report);
    check_parameters(&pgbouncer.get("parameters"), report);

    let monitoring = spec.get("monitoring");
    webhook::check_pod_monitor(&monitoring, report);
    let certificate = pgbouncer.get("clientTLSSecret");
    if monitoring.at("tls.enabled").is_filled()
        && monitoring.get("enablePodMonitor").is_filled()
        && is_blank(&certificate.get("name"))
    {
        let message = "is required when the operator's PodMonitor scrapes over TLS";
        report.error(&certificate, message, "name a Secret with a certificate for the pooler");
    }
}

fn check_authentication(pgbouncer: &Node<'_>, report: &mut Report) {
    let (query, secret) = (pgbouncer.get("authQuery"), pgbouncer.get("authQuerySecret"));
    let has_secret = secret.get("name").is_filled();
    let can_sign_in = has_secret || pgbouncer.at("serverTLSSecret.name").is_filled();
    if can_sign_in && is_blank(&query) {
        let message = "is required with `authQuerySecret` or `serverTLSSecret`";
        report.error(&query, message, "add the query, or remove the Secret to use the operator's");
    } else if !can_sign_in && query.is_filled() && (secret.is_object() || !secret.is_set()) {
        let hint = "name a Secret here or in `serverTLSSecret`, or remove `authQuery`";
        report.error(&secret, "is required with `authQuery`", hint);
    }
    if has_secret {
        report.warning(&secret, "is deprecated", "use `serverTLSSecret`");
    }
}

fn check_parameters(parameters: &Node<'_>, report: &mut Report) {
    for (name, parameter) in parameters.entries().filter(|(_, parameter)| parameter.is_set()) {
        if ALLOWED.split(' ').any(|allowed| allowed == name) {
            continue;
        }
        let hint = match (name, nearest(name, ALLOWED.split(' '))) {
            ("pool_mode", _) => "use `spec.pgbouncer.poolMode`".to_owned(),
            ("auth_query", _) => "use `spec.pgbouncer.authQuery`".to_owned(),
            (_, Some(meant)) => format!("did you mean `{meant}`?"),
            (_, None) => "remove it: the operator sets or forbids it".to_owned(),
        };
        // The list grows with each operator, as the fields do.
        report.unknown(&parameter, "is not a parameter that a pooler may set", hint);
    }
}
