//! The Pooler kind.

mod rules;

use crate::define::{kind, model, open_enum};
use crate::manifest::{IntOrString, LocalObjectReference, PodTemplate, Readiness};

use crate::cnpg::status::{unseen, with_detail};
use crate::cnpg::{API_VERSION, SCHEMA};

kind! {
    /// PgBouncer pods in front of a [`Cluster`](crate::cnpg::Cluster).
    ///
    /// It is ready when it is active and has as many pods as were asked for. The operator counts
    /// pods whether or not they are ready: only the Deployment of the same name shows that.
    pub struct Pooler {
        required {
            /// What is asked for.
            spec: PoolerSpec,
        }
        optional {
            /// What the operator has observed.
            status / with_status: PoolerStatus,
        }
    }
    api_version: API_VERSION,
    schema: &SCHEMA,
    rules: rules::check,
    readiness: readiness,
}

impl Pooler {
    /// The host that clients connect to: the name of the pooler's Service, with its namespace if
    /// that is set.
    pub fn hostname(&self) -> String {
        match &self.metadata.namespace {
            Some(namespace) => format!("{}.{namespace}.svc", self.metadata.name),
            None => self.metadata.name.clone(),
        }
    }
}

model! {
    /// What a [`Pooler`] asks for.
    pub struct PoolerSpec {
        required {
            /// The cluster to pool connections to. It cannot change later.
            cluster: LocalObjectReference,
            /// PgBouncer's own settings.
            pgbouncer: PgBouncer,
        }
        optional {
            /// Which of the cluster's instances are reached.
            r#type / with_type: PoolerType,
            /// How many pods run.
            instances / with_instances: i32,
            /// Changes to the pods. A container named `pgbouncer` is merged with the operator's.
            template / with_template: PodTemplate,
            /// How the pods are replaced.
            deployment_strategy / with_deployment_strategy: DeploymentStrategy,
        }
    }
}

impl PoolerSpec {
    /// The number of pods, which is 1 unless set.
    pub fn instances_or_default(&self) -> i32 {
        self.instances.unwrap_or(1)
    }

    /// The type, which is [`PoolerType::ReadWrite`] unless set.
    pub fn type_or_default(&self) -> PoolerType {
        self.r#type.clone().unwrap_or(PoolerType::ReadWrite)
    }
}

open_enum! {
    /// Which of a cluster's instances a pooler reaches.
    pub enum PoolerType {
        /// The primary.
        ReadWrite = "rw",
        /// The replicas.
        ReadOnly = "ro",
        /// Any instance.
        Read = "r",
    }
}

model! {
    /// PgBouncer's own settings. A [`PoolMode`] converts into them.
    #[derive(Default)]
    pub struct PgBouncer {
        optional {
            /// When a server connection returns to the pool.
            pool_mode / with_pool_mode: PoolMode,
            /// Whether clients are held and server connections closed.
            paused / with_paused: bool,
            /// Your own query for a user's password hash. It needs one of the two Secrets below.
            auth_query / with_auth_query: String,
            /// The Secret with which that query signs in. Deprecated in CloudNativePG 1.30.
            auth_query_secret / with_auth_query_secret: LocalObjectReference,
            /// The Secret with the certificate that PgBouncer shows to PostgreSQL.
            #[serde(rename = "serverTLSSecret")]
            server_tls_secret / with_server_tls_secret: LocalObjectReference,
        }
        lists {
            /// Lines for PgBouncer's `pg_hba.conf`.
            #[serde(rename = "pg_hba")]
            pg_hba / with_pg_hba: String,
        }
        maps {
            /// Parameters for `pgbouncer.ini`, from among those that the operator allows.
            parameters / with_parameter: String,
        }
    }
}

impl PgBouncer {
    /// The pool mode, which is [`PoolMode::Session`] unless set.
    pub fn pool_mode_or_default(&self) -> PoolMode {
        self.pool_mode.clone().unwrap_or(PoolMode::Session)
    }
}

impl From<PoolMode> for PgBouncer {
    fn from(mode: PoolMode) -> Self {
        Self::new().with_pool_mode(mode)
    }
}

open_enum! {
    /// When a server connection returns to the pool.
    pub enum PoolMode {
        /// When the client disconnects.
        Session = "session",
        /// After each transaction.
        Transaction = "transaction",
    }
}

model! {
    /// How a Deployment replaces its pods.
    #[derive(Default)]
    pub struct DeploymentStrategy {
        optional {
            /// `RollingUpdate`, the default, or `Recreate`.
            r#type / with_type: String,
            /// The pace of a rolling update.
            rolling_update / with_rolling_update: RollingUpdate,
        }
    }
}

model! {
    /// The pace of a rolling update, in pods or as a percentage.
    #[derive(Default)]
    pub struct RollingUpdate {
        optional {
            /// How many pods may run beyond those asked for.
            max_surge / with_max_surge: IntOrString,
            /// How many of those asked for may be missing.
            max_unavailable / with_max_unavailable: IntOrString,
        }
    }
}

model! {
    /// What the operator has observed of a [`Pooler`].
    #[derive(Default)]
    pub struct PoolerStatus {
        optional {
            /// How many pods exist, ready or not.
            instances / with_instances: i32,
            /// What the pooler is doing. Operators before 1.30 do not report it.
            phase / with_phase: PoolerPhase,
            /// Detail on the phase.
            phase_reason / with_phase_reason: String,
            /// Why the operator refuses the spec.
            error / with_error: String,
        }
    }
}

open_enum! {
    /// What a pooler is doing.
    pub enum PoolerPhase {
        /// It passes connections on.
        Active = "active",
        /// It holds clients back, as its spec asks.
        Paused = "paused",
        /// It waits for something, such as its cluster or a Secret.
        Inactive = "inactive",
        /// The operator cannot run it as it is.
        Failed = "failed",
    }
}

fn readiness(pooler: &Pooler) -> Readiness {
    let Some(status) = &pooler.status else { return unseen() };
    if let Some(error) = status.error.as_ref().filter(|error| !error.is_empty()) {
        return Readiness::failed(error);
    }
    let described =
        |phase| with_detail(format_args!("the pooler is {phase}"), status.phase_reason.as_deref());
    let (present, wanted) = (status.instances.unwrap_or(0), pooler.spec.instances_or_default());
    let count = format!("{present} of {wanted} pods exist");
    let should_pause = pooler.spec.pgbouncer.paused == Some(true);
    match &status.phase {
        Some(PoolerPhase::Failed) => {
            Readiness::failed(with_detail("the pooler failed", status.phase_reason.as_deref()))
        }
        Some(PoolerPhase::Paused) | None if should_pause => {
            Readiness::suspended(described(&PoolerPhase::Paused))
        }
        Some(PoolerPhase::Active) if should_pause => {
            Readiness::progressing("the pooler has not paused yet")
        }
        Some(PoolerPhase::Active) | None if wanted == 0 => {
            Readiness::suspended("the pooler is scaled to zero")
        }
        Some(PoolerPhase::Active) | None if present == wanted => Readiness::ready(count),
        Some(PoolerPhase::Active) | None => Readiness::progressing(count),
        Some(phase) => Readiness::progressing(described(phase)),
    }
}
