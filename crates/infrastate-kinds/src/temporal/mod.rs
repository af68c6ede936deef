//! The Kubernetes kinds of Temporal's worker controller, with offline validation and a planner for
//! versioned rollouts.
//!
//! # Write a manifest
//!
//! ```
//! use std::time::Duration;
//!
//! use infrastate_kinds::manifest::{Container, Kind};
//! use infrastate_kinds::temporal::{
//!     RolloutStrategy, SunsetStrategy, WorkerDeployment, WorkerDeploymentSpec, WorkerOptions,
//! };
//!
//! let pause = Duration::from_secs(300);
//! let orders = WorkerDeployment::new("orders").with_spec(WorkerDeploymentSpec::new(
//!     Container::new("worker").with_image("registry.example/orders:v2"),
//!     WorkerOptions::new("main", "shop"),
//!     RolloutStrategy::progressive([(10, pause), (50, pause)]).with_gate("Smoke"),
//!     SunsetStrategy::new(),
//! ));
//! assert!(orders.validate().is_empty());
//! assert_eq!(orders.to_value()["spec"]["rollout"]["steps"][0]["pauseDuration"], "5m0s");
//! ```
//!
//! # Check one
//!
//! ```
//! use infrastate_kinds::manifest::ValidationOptions;
//!
//! let manifest = serde_json::json!({
//!     "apiVersion": "temporal.io/v1alpha1",
//!     "kind": "Connection",
//!     "metadata": { "name": "main" },
//!     "spec": { "hostPort": "https://temporal.example" },
//! });
//! let diagnostics = infrastate_kinds::temporal::validate(&manifest, &ValidationOptions::new()).unwrap();
//! assert_eq!(diagnostics[0].path(), "spec.hostPort");
//! ```
//!
//! # Plan a rollout
//!
//! [`Planner`] says what to do next, why the rest waits, and when to look again.
//!
//! # Old and new kinds
//!
//! Controller 1.7 renamed [`TemporalWorkerDeployment`] to [`WorkerDeployment`] and
//! [`TemporalConnection`] to [`Connection`]. `From` turns each old kind into its successor.

mod connection;
mod deployment;
mod fields;
mod migrate;
mod planner;
mod resource_template;

use crate::manifest::{Diagnostics, Kind, ValidationOptions};
use serde_json::Value;

pub use crate::temporal::connection::{
    Connection, ConnectionList, ConnectionSpec, ConnectionStatus, ConnectionTls, SecretReference,
    TemporalConnection, TemporalConnectionList, TemporalConnectionSpec, TemporalConnectionStatus,
};
pub use crate::temporal::deployment::rollout::{
    AllAtOnceRolloutStrategy, DefaultVersionUpdateStrategy, GateInputSource, GateWorkflowConfig,
    ManualRolloutStrategy, RolloutStep, RolloutStrategy,
};
pub use crate::temporal::deployment::spec::{
    SunsetStrategy, TemporalConnectionReference, TemporalWorkerDeploymentSpec,
    WorkerDeploymentSpec, WorkerOptions,
};
pub use crate::temporal::deployment::status::{
    BaseWorkerDeploymentVersion, CurrentWorkerDeploymentVersion, DeprecatedWorkerDeploymentVersion,
    ObjectReference, TargetWorkerDeploymentVersion, TaskQueue, TemporalWorkerDeploymentStatus,
    VersionStatus, WorkerDeploymentStatus, WorkflowExecution, WorkflowExecutionStatus,
};
pub use crate::temporal::deployment::{
    AnyWorkerDeployment, TemporalWorkerDeployment, TemporalWorkerDeploymentList, WorkerDeployment,
    WorkerDeploymentList,
};
pub use crate::temporal::planner::{Action, Observed, Plan, Planner, Wait};
pub use crate::temporal::resource_template::{
    AppliedResource, WorkerResourceTemplate, WorkerResourceTemplateList,
    WorkerResourceTemplateSpec, WorkerResourceTemplateStatus,
};

const API_VERSION: &str = "temporal.io/v1alpha1";

/// Validates a manifest of any kind in this module. Gives `None` for every other kind.
///
/// One of these kinds under another version of the `temporal.io` group gets an error.
pub fn validate(manifest: &Value, options: &ValidationOptions) -> Option<Diagnostics> {
    let api_version = manifest["apiVersion"].as_str()?;
    if api_version.split('/').next() != Some("temporal.io") {
        return None;
    }
    let validate = match manifest["kind"].as_str()? {
        Connection::KIND => Connection::validate_value,
        TemporalConnection::KIND => TemporalConnection::validate_value,
        TemporalWorkerDeployment::KIND => TemporalWorkerDeployment::validate_value,
        WorkerDeployment::KIND => WorkerDeployment::validate_value,
        WorkerResourceTemplate::KIND => WorkerResourceTemplate::validate_value,
        _ => return None,
    };
    Some(validate(manifest, options))
}
