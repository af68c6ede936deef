use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CheckedInput, Declared, Graph, Link, Node, Signature, position};
use crate::{Port, Source};

/// One unit of a [`Graph`].
#[derive(Clone, Copy)]
pub struct Unit<'g> {
    pub(super) graph: &'g Graph,
    pub(super) index: usize,
}

/// A checked edge into a unit, in a form that can be stored and compared with a later graph's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Edge {
    input: Arc<str>,
    source: Source,
}

impl Edge {
    /// The input that it feeds.
    pub fn input(&self) -> &str {
        &self.input
    }

    /// The unit and output that it comes from. The path has every field that is taken, also those
    /// that a composite or an implicit inclusion added.
    pub fn source(&self) -> &Source {
        &self.source
    }
}

impl<'g> Unit<'g> {
    pub(super) fn new(graph: &'g Graph, index: usize) -> Self {
        Self { graph, index }
    }

    /// Its ID.
    pub fn id(&self) -> &'g str {
        &self.node().id
    }

    /// The name of its component, if it has one.
    pub fn component(&self) -> Option<&'g str> {
        self.signature().component.as_deref()
    }

    /// The ID of the composite that it is a child of.
    pub fn parent(&self) -> Option<&'g str> {
        self.node().parent.map(|parent| &*self.graph.layout.nodes[parent].id)
    }

    /// The units that must be deployed directly before it, each once.
    pub fn dependencies(&self) -> impl ExactSizeIterator<Item = Self> + use<'g> {
        let graph = self.graph;
        graph.dependencies.targets(self.index).iter().map(move |&node| Self::new(graph, node))
    }

    /// The units that have it among their [`dependencies`](Self::dependencies).
    pub fn dependents(&self) -> impl ExactSizeIterator<Item = Self> + use<'g> {
        let graph = self.graph;
        graph.dependents.targets(self.index).iter().map(move |&node| Self::new(graph, node))
    }

    /// The edges that feed it: by the name of the input, then in the order of their values.
    pub fn edges(&self) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (declared, _, links) in self.checked_inputs() {
            let edge = |link| Edge { input: declared.name.clone(), source: self.source(link) };
            edges.extend(links.iter().map(edge));
        }
        edges
    }

    /// Its inputs, by name. One that was not declared has the type and flags of what feeds it.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (&'g str, &'g Port)> + use<'g> {
        self.checked_inputs().map(|(declared, port, _)| (&*declared.name, port))
    }

    /// One of its [`inputs`](Self::inputs).
    pub fn input(&self, name: &str) -> Option<&'g Port> {
        let place = position(&self.signature().inputs, name)?;
        self.inputs().nth(place).map(|(_, port)| port)
    }

    /// Its outputs, by name. One that forwards an input has the type of what feeds that.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (&'g str, &'g Port)> + use<'g> {
        let first = self.node().first_derived;
        let forwarded = first.map_or(&[][..], |first| &self.graph.forwarded[first..]);
        self.signature().outputs.iter().enumerate().map(move |(place, declared)| {
            let forwarded = forwarded.get(place).and_then(Option::as_deref);
            (&*declared.name, forwarded.unwrap_or(&declared.port))
        })
    }

    /// One of its [`outputs`](Self::outputs).
    pub fn output(&self, name: &str) -> Option<&'g Port> {
        let place = position(&self.signature().outputs, name)?;
        self.outputs().nth(place).map(|(_, port)| port)
    }

    pub(super) fn checked_inputs(
        &self,
    ) -> impl ExactSizeIterator<Item = (&'g Declared, &'g Port, &'g [Link])> + use<'g> {
        let graph = self.graph;
        let checked = &graph.inputs[self.node().first_input..];
        self.signature().inputs.iter().zip(checked).map(move |(declared, checked)| {
            let CheckedInput { links, inferred } = checked;
            (declared, inferred.as_deref().unwrap_or(&declared.port), &graph.links[links.clone()])
        })
    }

    pub(super) fn source(&self, link: &Link) -> Source {
        link.source(&self.graph.layout, &self.graph.routes)
    }

    pub(super) fn node(&self) -> &'g Node {
        &self.graph.layout.nodes[self.index]
    }

    fn signature(&self) -> &'g Signature {
        self.graph.layout.signature(self.index)
    }
}

impl Link {
    pub(super) fn source(&self, layout: &super::Layout, routes: &[super::Route]) -> Source {
        let output = &layout.signature(self.producer).outputs[self.output];
        let source = Source::new(layout.nodes[self.producer].id.clone(), output.name.clone());
        match routes[self.route].path() {
            Some(path) => source.with_path(path),
            None => source,
        }
    }
}

impl fmt::Debug for Unit<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Unit").field(&self.id()).finish()
    }
}
