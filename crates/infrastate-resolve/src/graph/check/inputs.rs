//! Connecting every input.

use std::collections::HashMap;
use std::mem::replace;

use super::feeds::{Feed, deduplicate};
use super::outputs::count_fault;
use super::{Checker, Feeds, Ty};
use crate::graph::digraph::Digraph;
use crate::graph::wiring::HubId;
use crate::graph::{CheckedInput, Declared, Instance, names, position};
use crate::{Error, ErrorKind, Port, Source};

/// What one instance is wired to.
#[derive(Default)]
struct Wires<'a> {
    by_input: Vec<Wired<'a>>,
    /// The injected hubs. An unknown one is absent.
    injected: Vec<Option<usize>>,
}

#[derive(Clone, Copy, Default)]
struct Wired<'a> {
    edges: &'a [Source],
    hubs: &'a [HubId],
    /// An input that does not exist is fed, and is probably a slip for this one.
    was_meant: bool,
}

impl<'a> Checker<'a> {
    /// Fills in `inputs` and `links`, and returns each unit's dependencies.
    pub(super) fn connect_instances(&mut self, children: &Digraph) -> Digraph {
        let mut without_edges = self.dependencies_without_edges(children);
        let mut dependencies = Digraph::new();
        let mut last_consumer = vec![usize::MAX; self.layout.nodes.len()];
        let (mut feeds, mut producers) = (Feeds::new(), Vec::new());
        let mut wires = Wires::default();

        for (node, instance) in self.wiring.instances.iter().enumerate() {
            let inputs = &self.layout.signature(node).inputs;
            self.sort_wires(instance, inputs, &mut wires);
            for (input, wired) in inputs.iter().zip(&wires.by_input) {
                self.connect(instance, input, wired, &wires.injected, &mut feeds);
                let first = self.links.len();
                for feed in &feeds {
                    let is_new = |&each: &usize| replace(&mut last_consumer[each], node) != node;
                    producers.extend(feed.producer.filter(is_new));
                    self.links.extend(feed.link());
                }
                let has_hub = !wired.hubs.is_empty();
                let inferred = input.is_inferred.then(|| Box::new(infer(&feeds, has_hub)));
                self.inputs.push(CheckedInput { links: first..self.links.len(), inferred });
            }
            if self.layout.nodes[node].is_composite {
                // Its children's edges say what they need.
                producers.clear();
            } else if !without_edges.is_empty() {
                let earlier = without_edges.remove(&node).into_iter().flatten();
                producers.extend(
                    earlier.filter(|&each| replace(&mut last_consumer[each], node) != node),
                );
            }
            dependencies.push(producers.drain(..));
        }
        dependencies
    }

    /// Leaves in `feeds` what feeds one input: its edges, then injections, then its hubs.
    fn connect(
        &mut self,
        instance: &Instance,
        input: &'a Declared,
        wired: &Wired<'_>,
        injected: &[Option<usize>],
        feeds: &mut Feeds<'a>,
    ) {
        let here = |fault: Error| fault.in_instance(&instance.id).at_input(&input.name);
        let wanted = Ty::of(input);
        feeds.clear();
        for source in wired.edges {
            if let Some(fault) = self.follow(source, Some(wanted), feeds) {
                self.report.faults.push(here(fault));
            }
        }
        if input.is_faulty {
            return;
        }
        let direct = feeds.len();

        for id in wired.hubs {
            match self.find_hub(id).map(|hub| self.offer(hub, wanted)) {
                Ok(offer) if offer.is_empty() => {
                    let warning = ErrorKind::HubGivesNothing { hub: id.hub_id.to_string() };
                    self.report.warnings.push(here(warning.into()));
                }
                Ok(offer) => feeds.extend_from_slice(&offer),
                Err(fault) => {
                    self.report.faults.push(here(fault));
                    feeds.push(Feed::faulty(None));
                }
            }
        }
        let from_hubs = feeds.len() - direct;

        if !injected.is_empty()
            && !input.is_inferred
            && (input.port.is_multiple() || feeds.is_empty())
        {
            for hub in injected {
                match *hub {
                    Some(hub) => feeds.extend_from_slice(&self.offer(hub, wanted)),
                    None => feeds.push(Feed::faulty(None)),
                }
            }
            feeds[direct..].rotate_left(from_hubs);
        }
        deduplicate(feeds);

        if !(wired.was_meant && feeds.is_empty())
            && let Some(fault) = count_fault(&input.port, feeds, usize::MAX)
        {
            self.report.faults.push(here(fault));
        }
    }

    /// Lines up an instance's edges and hubs with its inputs.
    fn sort_wires(&mut self, instance: &'a Instance, inputs: &[Declared], wires: &mut Wires<'a>) {
        let Wires { by_input, injected } = wires;
        by_input.clear();
        by_input.resize(inputs.len(), Wired::default());
        for (name, edges) in &instance.inputs {
            match position(inputs, name) {
                Some(place) => by_input[place].edges = edges,
                None => self.unknown_input(instance, name, inputs, by_input),
            }
        }
        for (name, hubs) in &instance.hub_inputs {
            match position(inputs, name) {
                Some(place) => by_input[place].hubs = hubs,
                None if instance.inputs.contains_key(name) => {}
                None => self.unknown_input(instance, name, inputs, by_input),
            }
        }
        injected.clear();
        for id in &instance.injection_inputs {
            let hub = self.find_hub(id);
            injected.push(hub.as_ref().ok().copied());
            self.report.faults.extend(hub.err().map(|fault| fault.in_instance(&instance.id)));
        }
    }

    #[cold]
    fn unknown_input(
        &mut self,
        instance: &Instance,
        name: &str,
        inputs: &[Declared],
        by_input: &mut [Wired<'_>],
    ) {
        let here = |fault: Error| fault.in_instance(&instance.id).at_input(name);
        let nearest = self.report.suggest(name, names(inputs));
        if let Some(place) = nearest.as_deref().and_then(|nearest| position(inputs, nearest)) {
            by_input[place].was_meant = true;
        }
        let fault = ErrorKind::UnknownInput { input: name.to_owned(), nearest };
        self.report.faults.push(here(fault.into()));
        for source in instance.inputs.get(name).into_iter().flatten() {
            let fault = self.follow(source, None, &mut Feeds::new());
            self.report.faults.extend(fault.map(here));
        }
    }

    /// For each unit, the units that it is put after. A composite stands for those within it.
    fn dependencies_without_edges(&mut self, children: &Digraph) -> HashMap<usize, Vec<usize>> {
        let layout = self.layout;
        let units = |nodes: &[usize]| {
            let mut units = children.reach(nodes);
            units.retain(|&node| !layout.nodes[node].is_composite);
            units
        };
        let mut dependencies = HashMap::<usize, Vec<usize>>::new();
        let instances = self.wiring.instances.iter().enumerate();
        for (node, instance) in instances.filter(|(_, instance)| !instance.depends_on.is_empty()) {
            let mut named = Vec::new();
            for id in &instance.depends_on {
                match layout.index.get(id) {
                    Some(&other) => named.push(other),
                    None => {
                        let fault = Error::from(self.report.unknown_instance(id, layout));
                        self.report.faults.push(fault.in_instance(&instance.id));
                    }
                }
            }
            let earlier = units(&named);
            for unit in units(&[node]) {
                dependencies.entry(unit).or_default().extend(&earlier);
            }
        }
        dependencies
    }
}

/// The port that an undeclared input has, given what feeds it.
fn infer(feeds: &Feeds<'_>, has_hub: bool) -> Port {
    let ty = Ty::common(feeds.iter().map(|feed| feed.ty)).unwrap_or(Ty::Faulty);
    Port::from(ty.to_port_type())
        .with_required(feeds.iter().any(|feed| !feed.may_be_none))
        .with_multiple(has_hub || feeds.len() > 1 || feeds.iter().any(|feed| feed.may_be_many))
}
