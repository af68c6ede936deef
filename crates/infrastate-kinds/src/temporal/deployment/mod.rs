//! Versioned workers, under the kind's present and earlier names.

mod readiness;
pub(crate) mod rollout;
mod rules;
pub(crate) mod spec;
pub(crate) mod status;
mod wire;

use crate::define::kind;
use crate::manifest::{Kind, List};

use self::sealed::Sealed;
use crate::temporal::{API_VERSION, WorkerDeploymentSpec, WorkerDeploymentStatus, fields};

kind! {
    /// Temporal workers that are rolled out version by version, with a Kubernetes Deployment for
    /// each. Needs controller 1.7 or later.
    pub struct WorkerDeployment {
        required {}
        optional {
            /// What to run, and how to roll it out.
            spec / with_spec: WorkerDeploymentSpec,
            /// The versions, as the controller last saw them.
            status / with_status: WorkerDeploymentStatus,
        }
    }
    api_version: API_VERSION,
    schema: &fields::CURRENT,
    rules: rules::check,
    readiness: readiness::of,
}

kind! {
    /// What [`WorkerDeployment`] was called up to controller 1.6.
    pub struct TemporalWorkerDeployment {
        required {}
        optional {
            /// What to run, and how to roll it out.
            spec / with_spec: WorkerDeploymentSpec,
            /// The versions, as the controller last saw them.
            status / with_status: WorkerDeploymentStatus,
        }
    }
    api_version: API_VERSION,
    schema: &fields::OLD,
    rules: rules::check_old,
    readiness: readiness::of,
}

/// [`WorkerDeployment`]s, as the API server lists them.
pub type WorkerDeploymentList = List<WorkerDeployment>;
/// [`TemporalWorkerDeployment`]s, as the API server lists them.
pub type TemporalWorkerDeploymentList = List<TemporalWorkerDeployment>;

/// A [`WorkerDeployment`] or a [`TemporalWorkerDeployment`].
pub trait AnyWorkerDeployment: Kind + Sealed {
    /// The spec, which the API server does not insist on.
    fn spec(&self) -> Option<&WorkerDeploymentSpec>;

    /// The status, once a controller has written one.
    fn status(&self) -> Option<&WorkerDeploymentStatus>;

    /// What Temporal calls it: `<namespace>/<name>`, with `default` for an unset namespace.
    fn temporal_name(&self) -> String {
        let metadata = self.metadata();
        let namespace = metadata.namespace.as_deref().filter(|name| !name.is_empty());
        format!("{}/{}", namespace.unwrap_or("default"), metadata.name)
    }
}

mod sealed {
    pub trait Sealed {
        const IS_OLD_KIND: bool;
    }
}

impl Sealed for WorkerDeployment {
    const IS_OLD_KIND: bool = false;
}

impl AnyWorkerDeployment for WorkerDeployment {
    fn spec(&self) -> Option<&WorkerDeploymentSpec> {
        self.spec.as_ref()
    }

    fn status(&self) -> Option<&WorkerDeploymentStatus> {
        self.status.as_ref()
    }
}

impl Sealed for TemporalWorkerDeployment {
    const IS_OLD_KIND: bool = true;
}

impl AnyWorkerDeployment for TemporalWorkerDeployment {
    fn spec(&self) -> Option<&WorkerDeploymentSpec> {
        self.spec.as_ref()
    }

    fn status(&self) -> Option<&WorkerDeploymentStatus> {
        self.status.as_ref()
    }
}
