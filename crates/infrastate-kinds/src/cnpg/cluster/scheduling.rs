//! Which nodes a cluster's instances run on.

use crate::define::{model, open_enum};

model! {
    /// Which nodes a cluster's instances run on.
    #[derive(Default)]
    pub struct Affinity {
        optional {
            /// Whether instances are kept apart. The default is that they are.
            enable_pod_anti_affinity / with_enable_pod_anti_affinity: bool,
            /// How firmly they are kept apart.
            pod_anti_affinity_type / with_pod_anti_affinity_type: PodAntiAffinityType,
            /// The node label in which they differ, such as `topology.kubernetes.io/zone`.
            topology_key / with_topology_key: String,
        }
        lists {
            /// The taints that they put up with.
            tolerations / with_tolerations: Toleration,
        }
        maps {
            /// Labels that a node must have.
            node_selector / with_node_selector: String,
        }
    }
}

open_enum! {
    /// How firmly instances are kept apart.
    pub enum PodAntiAffinityType {
        /// Where possible. The default.
        Preferred = "preferred",
        /// Even if an instance then cannot be scheduled.
        Required = "required",
    }
}

model! {
    /// Taints that a pod puts up with.
    #[derive(Default)]
    pub struct Toleration {
        optional {
            /// The taint's key. Without one, the operator must be `Exists` and all keys match.
            key / with_key: String,
            /// How the taint's value is matched.
            operator / with_operator: TolerationOperator,
            /// The value that `Equal` matches.
            value / with_value: String,
            /// The taint's effect. Without one, all effects match.
            effect / with_effect: TaintEffect,
            /// How long the pod stays under a `NoExecute` taint.
            toleration_seconds / with_toleration_seconds: i64,
        }
    }
}

open_enum! {
    /// How a [`Toleration`] matches a taint's value.
    pub enum TolerationOperator {
        /// The values are the same. The default.
        Equal = "Equal",
        /// Any value will do.
        Exists = "Exists",
    }
}

open_enum! {
    /// What a taint does to pods that do not tolerate it.
    pub enum TaintEffect {
        /// Keeps new pods off the node.
        NoSchedule = "NoSchedule",
        /// Keeps new pods off the node where possible.
        PreferNoSchedule = "PreferNoSchedule",
        /// Also evicts running pods.
        NoExecute = "NoExecute",
    }
}
