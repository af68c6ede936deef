//! Wirings to check. Every name is a string of its own, as after reading a file.

use infrastate::resolve::{Component, Entity, Hub, Instance, Library, Port, Source, Wiring};

/// The type that goes down a [`chain`].
pub(super) const FORWARDED: &str = "bench.special.v1";

pub(super) fn library() -> Library {
    let [link, peer, shared] = ["bench.link.v1", "bench.peer.v1", "bench.shared.v1"];
    let optional = |entity| Port::new(entity).with_required(false);
    let unit = Component::new("bench.unit.v1")
        .with_input("previous", optional(link))
        .with_input("peers", optional(peer).with_multiple(true))
        .with_input("shared", optional(shared).with_multiple(true))
        .with_output("link", Port::new(link))
        .with_output("peer", Port::new(peer))
        .with_output("shared", Port::new(shared));
    let relay = Component::new("bench.relay.v1")
        .with_input("in", Port::new(link))
        .with_output("out", Port::new(link).with_forwarded_input("in"));
    let entities = [link, peer, shared].map(Entity::new);
    let library = Library::new().with_entity(Entity::new(FORWARDED).with_parent(&entities[0]));
    entities
        .into_iter()
        .fold(library, Library::with_entity)
        .with_component(unit)
        .with_component(relay)
}

/// Unit i reads i-1 on one input, and i/2 and i/3 on another. With hubs, the first 10 of every 100
/// units feed a hub that is injected into the other 90.
pub(super) fn mesh(units: usize, has_hubs: bool) -> Wiring {
    let id = |index: usize| format!("bench.unit.v1:u{index}");
    let hub_id = |index: usize| format!("hub{}", index / 100);
    let instance = |index| {
        let mut unit = Instance::new(id(index)).with_component("bench.unit.v1");
        if index > 0 {
            unit = unit
                .with_edge("previous", Source::new(id(index - 1), "link"))
                .with_edge("peers", Source::new(id(index / 2), "peer"))
                .with_edge("peers", Source::new(id(index / 3), "peer"));
        }
        if has_hubs && index % 100 >= 10 { unit.with_injection(hub_id(index)) } else { unit }
    };
    let hub = |first| {
        let edges = (first..first + 10).map(|index| Source::new(id(index), "shared"));
        edges.fold(Hub::new(hub_id(first)), Hub::with_edge)
    };
    let hubs = (0..units).step_by(100).filter(|_| has_hubs).map(hub);
    hubs.fold((0..units).map(instance).collect(), Wiring::with_hub)
}

/// Each unit forwards the type of the one before. They are listed last first, the deepest way.
pub(super) fn chain(units: usize) -> Wiring {
    let id = |index: usize| format!("bench.relay.v1:u{index}");
    let relay = |index| {
        let unit = Instance::new(id(index)).with_component("bench.relay.v1");
        unit.with_edge("in", Source::new(id(index - 1), "out"))
    };
    let first = Instance::new(id(0)).with_output("out", Port::new(FORWARDED));
    (1..units).rev().map(relay).chain([first]).collect()
}
