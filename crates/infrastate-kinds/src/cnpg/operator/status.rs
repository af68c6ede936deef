//! How far the operator's installation is.

use crate::define::{model, open_enum};
use crate::manifest::{Kind, ReadinessState};

use crate::cnpg::HelmRelease;

open_enum! {
    /// How far the operator's installation is.
    pub enum OperatorPhase {
        /// Flux is working on it, or has not seen it yet.
        Installing = "Installing",
        /// The operator runs.
        Ready = "Ready",
        /// The release is suspended.
        Suspended = "Suspended",
        /// The install or an upgrade failed.
        Failed = "Failed",
    }
}

model! {
    /// The state of the operator's installation. Make it from the stored [`HelmRelease`].
    pub struct OperatorStatus {
        required {
            /// How far it is.
            phase: OperatorPhase,
            /// Whether the operator can manage clusters.
            ready: bool,
            /// Why, in Flux's words.
            reason: String,
        }
        optional {
            /// The chart version that is installed, once it is ready.
            version / with_version: String,
        }
    }
}

impl From<&HelmRelease> for OperatorStatus {
    fn from(release: &HelmRelease) -> Self {
        let readiness = release.readiness();
        let phase = match readiness.state() {
            ReadinessState::Ready => OperatorPhase::Ready,
            ReadinessState::Suspended => OperatorPhase::Suspended,
            ReadinessState::Failed => OperatorPhase::Failed,
            _ => OperatorPhase::Installing,
        };
        let attempted = release.status.as_ref().and_then(|s| s.last_attempted_revision.clone());
        let asked = || release.spec.chart.as_ref()?.spec.version.clone();
        let version = attempted.or_else(asked).filter(|_| readiness.is_ready());
        Self { version, ..Self::new(phase, readiness.is_ready(), readiness.reason()) }
    }
}
