//! A whole graph of units, checked before anything runs.

mod check;
mod digraph;
mod draw;
mod inputs;
mod outputs;
mod unit;
mod wiring;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use digraph::Digraph;
use foldhash::HashMap;
pub use inputs::{Input, Inputs};
pub use outputs::Outputs;
pub use unit::{Edge, Unit};
pub use wiring::{Hub, Instance, Wiring};

use crate::error::suggest;
use crate::extract::Route;
use crate::search::find_sorted;
use crate::{Error, ErrorKind, Library, Port, Result};

/// Units whose every connection is known to fit, and which have no cycle.
///
/// Hubs, injections and composites are gone from its edges: each goes from one unit to another.
///
/// ```
/// use infrastate_cty::Type;
/// use infrastate_resolve::{Graph, Instance, Library, Port, Wiring};
///
/// let net: Type = "object({cidr=string})".parse()?;
/// let wiring = Wiring::from_iter([
///     Instance::new("firewall").with_edge("cidr", "network.net.cidr".parse()?),
///     Instance::new("network").with_output("net", Port::of_type(net)),
/// ]);
/// let graph = Graph::check(&Library::new(), &wiring)?;
///
/// let order: Vec<&str> = graph.units().map(|unit| unit.id()).collect();
/// assert_eq!(order, ["network", "firewall"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Graph {
    library: Library,
    layout: Layout,
    /// The units' nodes, dependencies first.
    order: Vec<usize>,
    inputs: Vec<CheckedInput>,
    /// For each numbered output that forwards a type, its port with that type.
    forwarded: Vec<Option<Box<Port>>>,
    links: Vec<Link>,
    routes: Vec<Route>,
    dependencies: Digraph,
    dependents: Digraph,
    children: Digraph,
    warnings: Vec<Error>,
}

/// The instances, numbered as they were listed, and their ports, numbered across all instances.
#[derive(Clone)]
struct Layout {
    nodes: Vec<Node>,
    index: HashMap<Arc<str>, usize>,
    signatures: Vec<Signature>,
    input_count: usize,
    derived_count: usize,
}

#[derive(Clone)]
struct Node {
    id: Arc<str>,
    parent: Option<usize>,
    is_composite: bool,
    signature: usize,
    first_input: usize,
    /// Outputs are numbered only where some depend on others: a composite's, and those of a unit
    /// that forwards a type.
    first_derived: Option<usize>,
}

/// An instance's ports, sorted by name. The plain instances of one component share theirs.
#[derive(Clone)]
struct Signature {
    component: Option<Arc<str>>,
    /// Its component is unknown, so nothing can be said against its ports.
    is_faulty: bool,
    inputs: Vec<Declared>,
    outputs: Vec<Declared>,
}

#[derive(Clone)]
struct Declared {
    name: Arc<str>,
    port: Port,
    /// Nobody gave it a type, so it takes whatever feeds it.
    is_inferred: bool,
    /// Its entity is unknown.
    is_faulty: bool,
}

#[derive(Clone)]
struct CheckedInput {
    links: Range<usize>,
    inferred: Option<Box<Port>>,
}

/// A checked edge, as seen from the input that it feeds.
#[derive(Clone, Copy)]
struct Link {
    producer: usize,
    /// Its place among the producer's outputs.
    output: usize,
    route: usize,
    /// Its values must be converted to the input's type.
    converts: bool,
}

impl Graph {
    /// Checks all of `wiring`. Without a library, pass an empty one.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Faults`], with every fault and none that only follows from another.
    pub fn check(library: &Library, wiring: &Wiring) -> Result<Self> {
        check::run(library, wiring)
    }

    /// The units, each after all that it depends on. Reverse it to destroy them.
    ///
    /// The order depends on nothing but the wiring, and is the order of listing if that is valid.
    pub fn units(&self) -> impl DoubleEndedIterator<Item = Unit<'_>> + ExactSizeIterator {
        self.order.iter().map(|&node| Unit::new(self, node))
    }

    /// The unit with this ID.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownInstance`] if no unit has it.
    pub fn unit(&self, id: &str) -> Result<Unit<'_>> {
        match self.layout.index.get(id) {
            Some(&node) if !self.layout.nodes[node].is_composite => Ok(Unit::new(self, node)),
            _ => Err(unknown_instance(id, self.units().map(|unit| unit.id()))),
        }
    }

    /// The units that these IDs name, in order. A composite stands for all the units within it.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownInstance`] for an ID that no instance has.
    pub fn select(&self, ids: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<Unit<'_>>> {
        Ok(self.in_order(&self.named(ids)?))
    }

    /// What a change reaches: the [selected](Self::select) units and all that depend on them,
    /// directly or not, in order.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownInstance`] for an ID that no instance has.
    pub fn downstream(&self, ids: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<Unit<'_>>> {
        Ok(self.in_order(&self.dependents.reach(&self.named(ids)?)))
    }

    /// What it takes to deploy the [selected](Self::select) units: they and all that they depend
    /// on, directly or not, in order.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownInstance`] for an ID that no instance has.
    pub fn upstream(&self, ids: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<Unit<'_>>> {
        Ok(self.in_order(&self.dependencies.reach(&self.named(ids)?)))
    }

    /// Wiring that does no harm but has no effect, such as a hub that gives its input nothing.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// The library that it was checked against.
    pub fn library(&self) -> &Library {
        &self.library
    }

    fn named(&self, ids: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<usize>> {
        let find = |id: &str| {
            let node = self.layout.index.get(id).copied();
            node.ok_or_else(|| unknown_instance(id, self.layout.ids()))
        };
        let nodes = ids.into_iter().map(|id| find(id.as_ref())).collect::<Result<Vec<_>>>()?;
        Ok(self.children.reach(&nodes))
    }

    fn in_order(&self, nodes: &[usize]) -> Vec<Unit<'_>> {
        let mut is_chosen = vec![false; self.layout.nodes.len()];
        nodes.iter().for_each(|&node| is_chosen[node] = true);
        let chosen = self.order.iter().filter(|&&node| is_chosen[node]);
        chosen.map(|&node| Unit::new(self, node)).collect()
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Graph ")?;
        formatter.debug_list().entries(self.units()).finish()
    }
}

impl Layout {
    fn signature(&self, node: usize) -> &Signature {
        &self.signatures[self.nodes[node].signature]
    }

    fn ids(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|node| &*node.id)
    }
}

fn position(ports: &[Declared], name: &str) -> Option<usize> {
    find_sorted(ports, name, |port| &port.name)
}

fn names(ports: &[Declared]) -> impl Iterator<Item = &str> {
    ports.iter().map(|port| &*port.name)
}

fn unknown_instance<'a>(id: &str, ids: impl Iterator<Item = &'a str>) -> Error {
    ErrorKind::UnknownInstance { instance: id.to_owned(), nearest: suggest(id, ids) }.into()
}
