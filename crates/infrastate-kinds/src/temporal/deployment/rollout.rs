//! How new workflows move to a new version.

use crate::define::{model, open_enum};
use crate::manifest::{GoDuration, KeySelector};
use serde_json::Value;

open_enum! {
    /// Who makes a new version current, and how fast.
    pub enum DefaultVersionUpdateStrategy {
        /// A person does. The controller only runs the pods and the gate.
        Manual = "Manual",
        /// The controller does, as soon as the version is healthy and past the gate.
        AllAtOnce = "AllAtOnce",
        /// The controller does, after ramping through the steps.
        Progressive = "Progressive",
    }
}

model! {
    /// A strategy, with its steps and its gate.
    pub struct RolloutStrategy {
        required {
            /// Who makes a new version current, and how fast.
            strategy: DefaultVersionUpdateStrategy,
        }
        optional {
            /// A workflow that a new version must complete before it is sent any other.
            gate / with_gate: GateWorkflowConfig,
        }
        lists {
            /// The steps of a `Progressive` rollout, with rising percentages.
            steps / with_steps: RolloutStep,
        }
    }
}

impl RolloutStrategy {
    /// Leaves the routing to a person.
    pub fn manual() -> Self {
        Self::new(DefaultVersionUpdateStrategy::Manual)
    }

    /// Makes a new version current in one step.
    pub fn all_at_once() -> Self {
        Self::new(DefaultVersionUpdateStrategy::AllAtOnce)
    }

    /// Ramps a new version through `steps`, which may be pairs of percentage and pause.
    pub fn progressive(steps: impl IntoIterator<Item = impl Into<RolloutStep>>) -> Self {
        Self::new(DefaultVersionUpdateStrategy::Progressive).with_steps(steps)
    }
}

/// The `Manual` strategy, which has no settings. It converts to a [`RolloutStrategy`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ManualRolloutStrategy {}

impl From<ManualRolloutStrategy> for RolloutStrategy {
    fn from(_: ManualRolloutStrategy) -> Self {
        Self::manual()
    }
}

/// The `AllAtOnce` strategy, which has no settings. It converts to a [`RolloutStrategy`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct AllAtOnceRolloutStrategy {}

impl From<AllAtOnceRolloutStrategy> for RolloutStrategy {
    fn from(_: AllAtOnceRolloutStrategy) -> Self {
        Self::all_at_once()
    }
}

model! {
    /// One step of a `Progressive` rollout.
    pub struct RolloutStep {
        required {
            /// The share of new workflows that go to the new version, from 1 to 99.
            ramp_percentage: i32,
            /// How long to stay at that share: 30 seconds or more.
            pause_duration: GoDuration,
        }
    }
}

impl<D: Into<GoDuration>> From<(i32, D)> for RolloutStep {
    fn from((percentage, pause): (i32, D)) -> Self {
        Self::new(percentage, pause)
    }
}

model! {
    /// A workflow that runs once on each task queue of a new version.
    pub struct GateWorkflowConfig {
        required {
            /// The workflow's name.
            workflow_type: String,
        }
        optional {
            /// Its argument. Anyone who can read the manifest sees it, so secrets go in `input_from`.
            input / with_input: Value,
            /// Where its argument is kept, as JSON. Not together with `input`.
            input_from / with_input_from: GateInputSource,
        }
    }
}

impl From<&str> for GateWorkflowConfig {
    fn from(workflow_type: &str) -> Self {
        Self::new(workflow_type)
    }
}

model! {
    /// A key of either a ConfigMap or a Secret.
    #[derive(Default)]
    pub struct GateInputSource {
        optional {
            /// The ConfigMap's key.
            config_map_key_ref / with_config_map_key_ref: KeySelector,
            /// The Secret's key.
            secret_key_ref / with_secret_key_ref: KeySelector,
        }
    }
}
