//! A graph as its author describes it, before any check.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{ComponentKind, Port, Source};

type ByPort<T> = BTreeMap<Arc<str>, T>;

/// Instances and hubs, in any order. [`Graph::check`](crate::Graph::check) makes a graph of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wiring {
    #[serde(default)]
    pub(super) instances: Vec<Instance>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) hubs: Vec<Hub>,
}

impl Wiring {
    /// No instances and no hubs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an instance.
    #[must_use]
    pub fn with_instance(mut self, instance: Instance) -> Self {
        self.instances.push(instance);
        self
    }

    /// Adds a hub.
    #[must_use]
    pub fn with_hub(mut self, hub: Hub) -> Self {
        self.hubs.push(hub);
        self
    }
}

impl FromIterator<Instance> for Wiring {
    fn from_iter<I: IntoIterator<Item = Instance>>(instances: I) -> Self {
        Self { instances: instances.into_iter().collect(), hubs: Vec::new() }
    }
}

/// A unit or a composite, with the edges that feed it.
///
/// An instance of a library's component has that component's ports. One without a component
/// declares its outputs itself, and each input takes the type of what feeds it.
///
/// It reads the JSON of a Highstate instance. Where that has `resolvedInputs`, as the child of a
/// composite does, they stand in for its edges, hubs and injections.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "InstanceDocument", rename_all = "camelCase")]
pub struct Instance {
    pub(super) id: Arc<str>,
    pub(super) kind: ComponentKind,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub(super) component: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) parent_id: Option<Arc<str>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) inputs: ByPort<Vec<Source>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) hub_inputs: ByPort<Vec<HubId>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) injection_inputs: Vec<HubId>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) resolved_outputs: ByPort<Vec<Source>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) input_ports: ByPort<Port>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) output_ports: ByPort<Port>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) depends_on: Vec<Arc<str>>,
}

impl Instance {
    /// A unit with no component and no ports.
    pub fn new(id: impl Into<Arc<str>>) -> Self {
        Self {
            id: id.into(),
            kind: ComponentKind::Unit,
            component: None,
            parent_id: None,
            inputs: ByPort::new(),
            hub_inputs: ByPort::new(),
            injection_inputs: Vec::new(),
            resolved_outputs: ByPort::new(),
            input_ports: ByPort::new(),
            output_ports: ByPort::new(),
            depends_on: Vec::new(),
        }
    }

    /// A composite with no component. An instance of a composite component is one already.
    pub fn composite(id: impl Into<Arc<str>>) -> Self {
        Self { kind: ComponentKind::Composite, ..Self::new(id) }
    }

    /// Makes it an instance of the library's component of this name.
    #[must_use]
    pub fn with_component(mut self, component: impl Into<Arc<str>>) -> Self {
        self.component = Some(component.into());
        self
    }

    /// Declares an output, in place of any of the same name.
    #[must_use]
    pub fn with_output(mut self, name: impl Into<Arc<str>>, port: Port) -> Self {
        self.output_ports.insert(name.into(), port);
        self
    }

    /// Declares an input, in place of any of the same name, for when its type should not be
    /// left to what feeds it.
    #[must_use]
    pub fn with_input(mut self, name: impl Into<Arc<str>>, port: Port) -> Self {
        self.input_ports.insert(name.into(), port);
        self
    }

    /// Feeds `input` from `source`, after its earlier edges.
    #[must_use]
    pub fn with_edge(mut self, input: impl Into<Arc<str>>, source: Source) -> Self {
        self.inputs.entry(input.into()).or_default().push(source);
        self
    }

    /// Feeds `input` with those of a hub's edges that have its type.
    #[must_use]
    pub fn with_hub(mut self, input: impl Into<Arc<str>>, hub: impl Into<Arc<str>>) -> Self {
        self.hub_inputs.entry(input.into()).or_default().push(HubId { hub_id: hub.into() });
        self
    }

    /// Offers a hub's edges to every input that declares a type.
    ///
    /// A single input that an edge or a hub of its own feeds takes nothing from injections.
    #[must_use]
    pub fn with_injection(mut self, hub: impl Into<Arc<str>>) -> Self {
        self.injection_inputs.push(HubId { hub_id: hub.into() });
        self
    }

    /// Puts it after another instance without taking any value from it.
    #[must_use]
    pub fn with_dependency(mut self, instance: impl Into<Arc<str>>) -> Self {
        self.depends_on.push(instance.into());
        self
    }

    /// Makes it a child of a composite.
    #[must_use]
    pub fn with_parent(mut self, composite: impl Into<Arc<str>>) -> Self {
        self.parent_id = Some(composite.into());
        self
    }

    /// Makes a composite's `output` stand for `source`, after its earlier ones.
    #[must_use]
    pub fn with_resolved_output(mut self, output: impl Into<Arc<str>>, source: Source) -> Self {
        self.resolved_outputs.entry(output.into()).or_default().push(source);
        self
    }

    /// Its ID.
    pub fn id(&self) -> &str {
        &self.id
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an instance")]
struct InstanceDocument {
    id: Arc<str>,
    #[serde(default)]
    kind: ComponentKind,
    #[serde(rename = "type")]
    component: Option<Arc<str>>,
    parent_id: Option<Arc<str>>,
    #[serde(default)]
    inputs: ByPort<Vec<Source>>,
    resolved_inputs: Option<ByPort<Vec<Source>>>,
    #[serde(default)]
    hub_inputs: ByPort<Vec<HubId>>,
    #[serde(default)]
    injection_inputs: Vec<HubId>,
    #[serde(default)]
    resolved_outputs: ByPort<Vec<Source>>,
    #[serde(default)]
    input_ports: ByPort<Port>,
    #[serde(default)]
    output_ports: ByPort<Port>,
    #[serde(default)]
    depends_on: Vec<Arc<str>>,
}

impl From<InstanceDocument> for Instance {
    fn from(document: InstanceDocument) -> Self {
        let (inputs, hub_inputs, injection_inputs) = match document.resolved_inputs {
            Some(resolved) => (resolved, ByPort::new(), Vec::new()),
            None => (document.inputs, document.hub_inputs, document.injection_inputs),
        };
        Self {
            id: document.id,
            kind: document.kind,
            component: document.component,
            parent_id: document.parent_id,
            inputs,
            hub_inputs,
            injection_inputs,
            resolved_outputs: document.resolved_outputs,
            input_ports: document.input_ports,
            output_ports: document.output_ports,
            depends_on: document.depends_on,
        }
    }
}

/// A named bundle of edges, to be given to many instances at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hub {
    pub(super) id: Arc<str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) inputs: Vec<Source>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) injection_inputs: Vec<HubId>,
}

impl Hub {
    /// A hub with no edges.
    pub fn new(id: impl Into<Arc<str>>) -> Self {
        Self { id: id.into(), inputs: Vec::new(), injection_inputs: Vec::new() }
    }

    /// Adds an edge.
    #[must_use]
    pub fn with_edge(mut self, source: Source) -> Self {
        self.inputs.push(source);
        self
    }

    /// Adds all the edges of another hub, after its own.
    #[must_use]
    pub fn with_injection(mut self, hub: impl Into<Arc<str>>) -> Self {
        self.injection_inputs.push(HubId { hub_id: hub.into() });
        self
    }

    /// Its ID.
    pub fn id(&self) -> &str {
        &self.id
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HubId {
    pub(super) hub_id: Arc<str>,
}
