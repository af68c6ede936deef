//! What each output gives, where that depends on other outputs.

use std::collections::HashSet;

use super::feeds::{Feed, Supply, deduplicate};
use super::{Checker, Feeds, Ty, cycle};
use crate::graph::digraph::Digraph;
use crate::graph::{Declared, names, position};
use crate::{Error, ErrorKind, Port, Source};

/// Composites within composites can double an output's edges at every level.
const MOST_COMPOSITE_EDGES: usize = 100_000;

impl<'a> Checker<'a> {
    /// Fills in `supplies`, and returns the port of each output that forwards a type.
    pub(super) fn type_outputs(&mut self) -> Vec<Option<Box<Port>>> {
        let layout = self.layout;
        let mut owners = Vec::with_capacity(layout.derived_count);
        let mut needs = Digraph::new();
        self.supplies.reserve_exact(layout.derived_count);
        for (index, node) in layout.nodes.iter().enumerate() {
            self.check_resolved_outputs(index);
            if node.first_derived.is_none() {
                continue;
            }
            for (place, declared) in layout.signature(index).outputs.iter().enumerate() {
                let sources = self.sources_behind(index, declared);
                needs.push(sources.iter().filter_map(|source| self.find_derived(source)));
                owners.push((index, place, declared));
                // Members of a cycle see each other in this state.
                self.supplies.push(match node.is_composite {
                    true => Supply::Composite(vec![Feed::faulty(None)]),
                    false if sources.is_empty() => {
                        Supply::Unit(Feed::whole(index, place, declared))
                    }
                    false => Supply::Unit(Feed { output: place, ..Feed::faulty(Some(index)) }),
                });
            }
        }

        let sorted = needs.sort();
        let mut in_cycle = HashSet::new();
        for outputs in &sorted.cycles {
            // A cycle of units alone is found again, and reported, when they are ordered.
            let nodes = outputs.iter().map(|&output| &layout.nodes[owners[output].0]);
            if let Some(&first) = outputs.first()
                && nodes.clone().any(|node| node.is_composite)
            {
                let (node, _, declared) = owners[first];
                let fault = cycle(nodes.map(|node| &*node.id)).in_instance(&layout.nodes[node].id);
                self.report.faults.push(fault.at_output(&declared.name));
                in_cycle.extend(outputs.iter().copied());
            }
        }

        let mut forwarded = vec![None; layout.derived_count];
        let mut feeds = Feeds::new();
        for output in sorted.order {
            let (node, place, declared) = owners[output];
            let sources = self.sources_behind(node, declared);
            if layout.nodes[node].is_composite {
                let feeds = self.pass_on(node, declared, sources);
                if !in_cycle.contains(&output) {
                    self.supplies[output] = Supply::Composite(feeds);
                }
            } else if !sources.is_empty() {
                let mut feed = Feed::whole(node, place, declared);
                if let Some(ty) = self.forwarded_type(node, declared, sources, &mut feeds) {
                    feed.ty = ty;
                    forwarded[output] = Some(Box::new(declared.port.retyped(ty.to_port_type())));
                }
                self.supplies[output] = Supply::Unit(feed);
            }
        }
        forwarded
    }

    /// The edges that decide what an output gives. A plain output has none.
    fn sources_behind(&self, node: usize, output: &Declared) -> &'a [Source] {
        let instance = &self.wiring.instances[node];
        let sources = if self.layout.nodes[node].is_composite {
            instance.resolved_outputs.get(&output.name)
        } else {
            // Which of a hub's edges reach an input depends on types, so hubs cannot decide one.
            self.forwarded_input(node, output)
                .filter(|input| instance.hub_inputs.get(&input.name).is_none_or(Vec::is_empty))
                .filter(|input| {
                    instance.injection_inputs.is_empty()
                        || input.is_inferred
                        || !input.port.is_multiple()
                })
                .and_then(|input| instance.inputs.get(&input.name))
        };
        sources.map_or(&[], Vec::as_slice)
    }

    fn forwarded_input(&self, node: usize, output: &Declared) -> Option<&'a Declared> {
        let name = output.port.forwarded_input()?;
        let inputs = &self.layout.signature(node).inputs;
        position(inputs, name).map(|place| &inputs[place])
    }

    /// The type that all the edges of the forwarded input agree on, if the output can have it.
    fn forwarded_type(
        &mut self,
        node: usize,
        output: &'a Declared,
        sources: &[Source],
        feeds: &mut Feeds<'a>,
    ) -> Option<Ty<'a>> {
        let wanted = Ty::of(self.forwarded_input(node, output)?);
        feeds.clear();
        for source in sources {
            // Its faults are reported when the input is connected.
            self.follow(source, Some(wanted), feeds);
        }
        let ty = Ty::common(feeds.iter().map(|feed| if feed.converts { wanted } else { feed.ty }))?;
        self.passes_whole(ty, Ty::of(output)).then_some(ty)
    }

    /// The feeds that a composite's output stands for.
    fn pass_on(&mut self, node: usize, output: &'a Declared, sources: &[Source]) -> Feeds<'a> {
        let id = &self.layout.nodes[node].id;
        let here = |fault: Error| fault.in_instance(id).at_output(&output.name);
        let mut feeds = Feeds::new();
        for source in sources {
            if let Some(fault) = self.follow(source, Some(Ty::of(output)), &mut feeds) {
                self.report.faults.push(here(fault));
            }
        }
        deduplicate(&mut feeds);
        // Each consumer converts to its own type.
        feeds.iter_mut().for_each(|feed| feed.converts = false);
        if let Some(fault) = count_fault(&output.port, &feeds, MOST_COMPOSITE_EDGES) {
            self.report.faults.push(here(fault));
            return vec![Feed::faulty(None)];
        }
        feeds
    }

    fn check_resolved_outputs(&mut self, node: usize) {
        let instance = &self.wiring.instances[node];
        let signature = self.layout.signature(node);
        for name in instance.resolved_outputs.keys().filter(|_| !signature.is_faulty) {
            let fault = if !self.layout.nodes[node].is_composite {
                ErrorKind::NotComposite { instance: instance.id.to_string() }
            } else if position(&signature.outputs, name).is_none() {
                let nearest = self.report.suggest(name, names(&signature.outputs));
                let (producer, output) = (instance.id.to_string(), name.to_string());
                ErrorKind::UnknownOutput { producer, output, nearest }
            } else {
                continue;
            };
            self.report.faults.push(Error::from(fault).in_instance(&instance.id).at_output(name));
        }
    }
}

/// Whether too few or too many edges feed a port that takes `most` if it is multiple.
#[inline]
pub(super) fn count_fault(port: &Port, feeds: &Feeds<'_>, most: usize) -> Option<Error> {
    let limit = if port.is_multiple() { most } else { 1 };
    if feeds.len() <= limit {
        return (feeds.is_empty() && port.is_required()).then(|| ErrorKind::NotConnected.into());
    }
    let count = feeds.iter().filter(|feed| !feed.is_faulty()).count();
    (count > limit).then(|| ErrorKind::TooManyEdges { count, limit }.into())
}
