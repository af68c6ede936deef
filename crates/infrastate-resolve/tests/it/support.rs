//! A small library, and short ways to write and read graphs.

use infrastate_cty::Value;
use infrastate_resolve::{
    Component, Entity, Error, Graph, Inclusion, Instance, Library, Outputs, Port, Source, Unit,
    Wiring,
};

/// A `host` has `nics` and perhaps a `key`; a `nic` has `addrs`; a `server` is a host with a `cert`.
pub(crate) fn library() -> Library {
    let host = Entity::new("host")
        .with_inclusion(Inclusion::many("nics", "nic"))
        .with_inclusion(Inclusion::one("key", "key").with_required(false));
    let server =
        Entity::new("server").with_parent(&host).with_inclusion(Inclusion::one("cert", "cert"));
    let relay = Component::new("relay")
        .with_input("host", Port::new("host"))
        .with_output("host", Port::new("host").with_forwarded_input("host"));
    Library::new()
        .with_entity(Entity::new("addr"))
        .with_entity(Entity::new("key"))
        .with_entity(Entity::new("cert"))
        .with_entity(Entity::new("nic").with_inclusion(Inclusion::many("addrs", "addr")))
        .with_entity(host)
        .with_entity(server)
        .with_component(Component::new("machine").with_output("host", Port::new("host")))
        .with_component(relay)
}

pub(crate) fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

pub(crate) fn outputs(text: &str) -> Outputs {
    json(text).entries().map(|(name, value)| (name.to_owned(), value.clone())).collect()
}

pub(crate) fn from(text: &str) -> Source {
    text.parse().unwrap()
}

pub(crate) fn typed(expression: &str) -> Port {
    Port::of_type(expression.parse().unwrap())
}

pub(crate) fn many(entity: &str) -> Port {
    Port::new(entity).with_required(false).with_multiple(true)
}

/// A unit with the one output `out`.
pub(crate) fn giver(id: &str, port: Port) -> Instance {
    Instance::new(id).with_output("out", port)
}

/// A unit with the one input `in`, fed by `sources`.
pub(crate) fn taker(id: &str, port: Port, sources: &[&str]) -> Instance {
    let instance = Instance::new(id).with_input("in", port);
    sources.iter().fold(instance, |instance, source| instance.with_edge("in", from(source)))
}

pub(crate) fn check(instances: impl IntoIterator<Item = Instance>) -> Result<Graph, Error> {
    Graph::check(&library(), &Wiring::from_iter(instances))
}

pub(crate) fn ids<'g>(units: impl IntoIterator<Item = Unit<'g>>) -> Vec<&'g str> {
    units.into_iter().map(|unit| unit.id()).collect()
}

/// A unit's edges, each as `input <- source`.
pub(crate) fn edges(graph: &Graph, id: &str) -> Vec<String> {
    let edges = graph.unit(id).unwrap().edges();
    edges.iter().map(|edge| format!("{} <- {}", edge.input(), edge.source())).collect()
}
