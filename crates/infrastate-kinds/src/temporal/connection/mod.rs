//! How to reach a Temporal server, under the kind's present and earlier names.

mod rules;

use crate::define::{kind, model};
use crate::manifest::{Condition, KeySelector, List, LocalObjectReference, Readiness};

pub(crate) use self::rules::warn_if_unnamed;
use crate::temporal::{API_VERSION, fields};

const NOTHING_TO_AWAIT: &str = "a connection is only read, and has no state of its own";

kind! {
    /// The address of a Temporal server, and the Secret to sign in with. Needs controller 1.7 or
    /// later.
    pub struct Connection {
        required {}
        optional {
            /// The address and the Secret.
            spec / with_spec: ConnectionSpec,
            /// Empty.
            status / with_status: ConnectionStatus,
        }
    }
    api_version: API_VERSION,
    schema: &fields::CURRENT,
    rules: rules::check,
    readiness: |_| Readiness::ready(NOTHING_TO_AWAIT),
}

kind! {
    /// What [`Connection`] was called up to controller 1.6.
    pub struct TemporalConnection {
        required {}
        optional {
            /// The address and the Secret.
            spec / with_spec: TemporalConnectionSpec,
            /// What a newer controller says about migrating it.
            status / with_status: TemporalConnectionStatus,
        }
    }
    api_version: API_VERSION,
    schema: &fields::OLD,
    rules: rules::check_old,
    readiness: old_readiness,
}

fn old_readiness(connection: &TemporalConnection) -> Readiness {
    let conditions = connection.status.as_ref().and_then(|status| status.conditions.as_deref());
    match Condition::find(conditions, "Ready") {
        Some(ready) if !ready.is_true() => Readiness::failed(ready.explanation()),
        _ => Readiness::ready(NOTHING_TO_AWAIT),
    }
}

/// [`Connection`]s, as the API server lists them.
pub type ConnectionList = List<Connection>;
/// [`TemporalConnection`]s, as the API server lists them.
pub type TemporalConnectionList = List<TemporalConnection>;

/// The spec of a [`TemporalConnection`]. Validation refuses `tls` there.
pub type TemporalConnectionSpec = ConnectionSpec;

/// A Secret in the connection's namespace. Its name may have no dots.
pub type SecretReference = LocalObjectReference;

model! {
    /// An address, and at most one way to sign in.
    pub struct ConnectionSpec {
        required {
            /// The server, such as `temporal.example:7233`.
            host_port: String,
        }
        optional {
            /// A Secret of the type `kubernetes.io/tls` with the client's certificate.
            #[serde(rename = "mutualTLSSecretRef")]
            mutual_tls_secret_ref / with_mutual_tls_secret_ref: SecretReference,
            /// The key of a Secret that holds an API key.
            api_key_secret_ref / with_api_key_secret_ref: KeySelector,
            /// How to check the server's certificate. Needs controller 1.8.
            tls / with_tls: ConnectionTls,
        }
    }
}

model! {
    /// How to check the server's certificate.
    #[derive(Default)]
    pub struct ConnectionTls {
        optional {
            /// The name to expect in it, where that is not the address's host.
            server_name / with_server_name: String,
        }
    }
}

model! {
    /// The status of a [`Connection`], which has no fields.
    #[derive(Default)]
    pub struct ConnectionStatus {}
}

model! {
    /// The status of a [`TemporalConnection`].
    #[derive(Default)]
    pub struct TemporalConnectionStatus {
        lists {
            /// From controller 1.7, a `Ready` that says how far its migration is.
            conditions / with_conditions: Condition,
        }
    }
}
