//! Ordering the units, and finding what keeps them from having an order.

use super::{Checker, cycle};
use crate::Error;
use crate::graph::digraph::Digraph;

impl Checker<'_> {
    pub(super) fn order_units(&mut self, dependencies: &Digraph, children: &Digraph) -> Vec<usize> {
        let nodes = &self.layout.nodes;
        let mut sorted = dependencies.sort();
        if nodes.iter().any(|node| node.parent.is_some()) {
            sorted.cycles.extend(children.sort().cycles);
        }
        for members in &sorted.cycles {
            let Some(&first) = members.first() else { continue };
            let fault = cycle(members.iter().map(|&node| &*nodes[node].id));
            let next = members.get(1).copied().unwrap_or(first);
            let fault = self.at_edge(fault.in_instance(&nodes[first].id), first, next);
            self.report.faults.push(fault);
        }
        sorted.order.retain(|&node| !nodes[node].is_composite);
        sorted.order
    }

    /// Places `fault` on an edge from `producer` to `consumer`: as written, if it was.
    fn at_edge(&self, fault: Error, consumer: usize, producer: usize) -> Error {
        let producer_id = &*self.layout.nodes[producer].id;
        for (name, sources) in &self.wiring.instances[consumer].inputs {
            if let Some(source) = sources.iter().find(|source| source.instance() == producer_id) {
                return fault.at_input(name).on_edge(source);
            }
        }
        let checked = &self.inputs[self.layout.nodes[consumer].first_input..];
        for (input, checked) in self.layout.signature(consumer).inputs.iter().zip(checked) {
            let links = &self.links[checked.links.clone()];
            if let Some(link) = links.iter().find(|link| link.producer == producer) {
                let source = link.source(self.layout, self.routes.as_slice());
                return fault.at_input(&input.name).on_edge(&source);
            }
        }
        fault
    }
}
