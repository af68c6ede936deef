//! What the operator reports about a cluster.

use crate::define::{is_outdated, model, open_enum};
use crate::manifest::{Condition, Readiness};

use super::HIBERNATION;
use crate::cnpg::Cluster;
use crate::cnpg::status::{unseen, with_detail};

model! {
    /// What the operator has observed of a [`Cluster`].
    #[derive(Default)]
    pub struct ClusterStatus {
        optional {
            /// What the cluster is doing.
            phase / with_phase: ClusterPhase,
            /// Detail on the phase.
            phase_reason / with_phase_reason: String,
            /// How many instances have volumes.
            instances / with_instances: i64,
            /// How many instances are ready.
            ready_instances / with_ready_instances: i64,
            /// The primary's pod.
            current_primary / with_current_primary: String,
            /// The Service that reaches the primary.
            write_service / with_write_service: String,
            /// The Service that reaches any instance.
            read_service / with_read_service: String,
            /// When a backup last succeeded.
            last_successful_backup / with_last_successful_backup: String,
            /// The certificates in use.
            certificates / with_certificates: CertificatesStatus,
        }
        lists {
            /// Observations such as `Ready` and `ContinuousArchiving`.
            conditions / with_conditions: Condition,
        }
    }
}

model! {
    /// The certificates that a cluster uses.
    #[derive(Default)]
    pub struct CertificatesStatus {
        optional {
            /// The Secret with the authority that clients should trust.
            #[serde(rename = "serverCASecret")]
            server_ca_secret / with_server_ca_secret: String,
        }
        maps {
            /// When each Secret's certificate expires.
            expirations / with_expiration: String,
        }
    }
}

open_enum! {
    /// What a cluster is doing.
    pub enum ClusterPhase {
        /// Nothing is left to do. A hibernated cluster keeps this phase.
        Healthy = "Cluster in healthy state",
        /// The first instance is being made.
        SettingUpPrimary = "Setting up primary",
        /// A replica is being made.
        CreatingReplica = "Creating a new replica",
        /// Instances are starting.
        WaitingForInstances = "Waiting for the instances to become active",
        /// Changed settings are being applied.
        ApplyingConfiguration = "Applying configuration",
        /// Instances are being replaced in turn.
        Upgrading = "Upgrading cluster",
        /// The primary is handing over to a replica.
        Switchover = "Switchover in progress",
        /// A replica is taking over from a lost primary.
        FailingOver = "Failing over",
        /// A supervised update waits for someone to switch over.
        WaitingForUser = "Waiting for user action",
        /// The spec breaks one of the operator's rules.
        InvalidDefinition = "Invalid cluster definition",
        /// Kubernetes refused an object that the cluster needs.
        CannotCreateObjects = "Unable to create required cluster objects",
        /// The operator has given up.
        Unrecoverable = "Cluster is unrecoverable and needs manual intervention",
        /// The image catalog gives no image.
        InvalidImageCatalog = "Cluster has incomplete or invalid image catalog",
        /// A plugin is not installed.
        UnknownPlugin = "Cluster cannot proceed to reconciliation due to an unknown plugin being required",
        /// A plugin reported an error.
        PluginError = "Cluster cannot proceed to reconciliation due to an error while interacting with plugins",
        /// The operator has no instance manager for a node's architecture.
        MissingBinary = "Cluster cannot execute instance online upgrade due to missing architecture binary",
    }
}

impl ClusterPhase {
    /// Whether the operator cannot go on until something is repaired.
    pub fn is_blocked(&self) -> bool {
        matches!(
            self,
            Self::InvalidDefinition
                | Self::CannotCreateObjects
                | Self::Unrecoverable
                | Self::InvalidImageCatalog
                | Self::UnknownPlugin
                | Self::PluginError
                | Self::MissingBinary
        )
    }
}

pub(super) fn readiness(cluster: &Cluster) -> Readiness {
    let Some(status) = &cluster.status else { return unseen() };
    let condition = |name| Condition::find(status.conditions.as_deref(), name);
    let phase = status.phase.as_ref().filter(|phase| !phase.as_str().is_empty());
    let described = |phase| with_detail(phase, status.phase_reason.as_deref());

    let should_hibernate = cluster.metadata.annotation(HIBERNATION) == Some("on");
    if condition(HIBERNATION).is_some_and(Condition::is_true) {
        return match should_hibernate {
            true => Readiness::suspended("the cluster is hibernated"),
            false => Readiness::progressing("the cluster has not left hibernation yet"),
        };
    }
    let observed = condition("Ready").and_then(|ready| ready.observed_generation);
    if is_outdated(observed, &cluster.metadata) {
        return Readiness::progressing("the operator has not seen the latest spec");
    }
    match (phase, condition("Ready")) {
        (Some(phase), _) if phase.is_blocked() => return Readiness::failed(described(phase)),
        (Some(ClusterPhase::Healthy), _) => {}
        (Some(phase), _) => return Readiness::progressing(described(phase)),
        (None, Some(ready)) if ready.is_true() => {}
        (None, Some(ready)) => return Readiness::progressing(ready.explanation()),
        (None, None) => return unseen(),
    }
    let (ready, wanted) =
        (status.ready_instances.unwrap_or(0), cluster.spec.instances_or_default());
    let count = format!("{ready} of {wanted} instances are ready");
    // The operator need not name a generation, but it does repeat the image that it has seen.
    let seen_image = status.unmodelled.get("image").and_then(|image| image.as_str());
    let images = seen_image.zip(cluster.spec.image_name.as_deref());
    if should_hibernate {
        Readiness::progressing(format!("going into hibernation: {count}"))
    } else if images.is_some_and(|(seen, asked)| !asked.is_empty() && seen != asked) {
        Readiness::progressing("the operator has not taken up the new image yet")
    } else if ready != wanted {
        Readiness::progressing(count)
    } else {
        Readiness::ready(count)
    }
}
