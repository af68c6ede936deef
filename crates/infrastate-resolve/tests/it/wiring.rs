//! What edges, hubs, composites and forwarded types come to.

use infrastate_resolve::{ErrorKind, Graph, Hub, Instance, Port, PortType, Wiring};
use serde_json::json;

use crate::support::{check, edges, from, giver, ids, library, many, taker, typed};

fn hub(id: &str, sources: &[&str]) -> Hub {
    sources.iter().fold(Hub::new(id), |hub, source| hub.with_edge(from(source)))
}

fn with_hubs(instances: impl IntoIterator<Item = Instance>, hubs: Vec<Hub>) -> Graph {
    let wiring = hubs.into_iter().fold(Wiring::from_iter(instances), Wiring::with_hub);
    Graph::check(&library(), &wiring).unwrap()
}

fn relay(id: &str) -> Instance {
    Instance::new(id).with_component("relay")
}

fn output_type(graph: &Graph, id: &str) -> String {
    graph.unit(id).unwrap().output("host").unwrap().ty().to_string()
}

#[test]
fn order_and_reach() {
    let unit =
        |id, needs: &[&str]| taker(id, many("key"), needs).with_output("out", Port::new("key"));
    let graph = check([
        unit("app", &["db.out", "net.out"]),
        unit("dns", &[]),
        unit("db", &["net.out"]),
        unit("net", &[]),
        unit("probe", &[]).with_dependency("app"),
    ])
    .unwrap();
    assert_eq!(ids(graph.units()), ["net", "db", "app", "dns", "probe"]);
    assert_eq!(ids(graph.downstream(["db"]).unwrap()), ["db", "app", "probe"]);
    assert_eq!(ids(graph.upstream(["db", "dns"]).unwrap()), ["net", "db", "dns"]);
    assert_eq!(ids(graph.unit("app").unwrap().dependencies()), ["db", "net"]);
    assert_eq!(ids(graph.unit("net").unwrap().dependents()), ["app", "db"]);
    let error = graph.select(["prob"]).unwrap_err();
    assert_eq!(error.to_string(), r#"there is no instance "prob"; did you mean "probe"?"#);
}

#[test]
fn an_implicit_inclusion_shows_in_the_edge_and_equals_the_explicit_one() {
    let graph = check([
        giver("m", Port::new("host")),
        taker("t", Port::new("key"), &["m.out", "m.out.key"]),
    ]);
    assert_eq!(edges(&graph.unwrap(), "t"), ["in <- m.out.key"]);
}

#[test]
fn an_undeclared_input_takes_the_type_and_flags_of_what_feeds_it() {
    let graph = check([
        giver("net", typed("object({cidr=string, tags=map(number), more=any})")),
        giver("m", Port::new("host")),
        Instance::new("t")
            .with_edge("cidr", from("net.out.cidr"))
            .with_edge("tag", from("net.out.tags.cost"))
            .with_edge("deep", from("net.out.more.a.b"))
            .with_edge("key", from("m.out.key"))
            .with_edge("nics", from("m.out.nics"))
            .with_edge("both", from("net.out.cidr"))
            .with_edge("both", from("m.out")),
    ])
    .unwrap();
    let inputs: Vec<_> = graph.unit("t").unwrap().inputs().collect();
    let expected = [
        ("both", &typed("any").with_multiple(true)),
        ("cidr", &typed("string")),
        ("deep", &typed("any")),
        ("key", &Port::new("key").with_required(false)),
        ("nics", &many("nic")),
        ("tag", &typed("number")),
    ];
    assert_eq!(inputs, expected);
}

#[test]
fn edges_come_first_then_injections_then_hubs_each_once() {
    let keys = ["a", "b", "c", "d"].map(|id| giver(id, Port::new("key")));
    let consumer = taker("t", many("key"), &["d.out"]).with_hub("in", "own").with_injection("all");
    let hubs = vec![
        hub("own", &["a.out", "b.out"]),
        hub("all", &["c.out"]).with_injection("inner"),
        hub("inner", &["b.out", "d.out"]),
    ];
    let graph = with_hubs(keys.into_iter().chain([consumer]), hubs);
    assert_eq!(edges(&graph, "t"), ["in <- d.out", "in <- c.out", "in <- b.out", "in <- a.out"]);
}

#[test]
fn a_hub_gives_an_input_only_its_type_and_subtypes() {
    let instances = [
        giver("s", Port::new("server")),
        giver("c", Port::new("cert")),
        taker("hosts", many("host"), &[]).with_injection("h"),
        taker("keys", many("key"), &[]).with_hub("in", "h"),
        taker("nics", many("nic"), &[]).with_hub("in", "h"),
    ];
    let graph = with_hubs(instances, vec![hub("h", &["s.out", "c.out", "s.out.key"])]);
    assert_eq!(edges(&graph, "hosts"), ["in <- s.out"]);
    assert_eq!(ids(graph.unit("hosts").unwrap().dependencies()), ["s"]);
    assert_eq!(edges(&graph, "keys"), ["in <- s.out.key"]);
    let [warning] = graph.warnings() else { panic!("{:?}", graph.warnings()) };
    assert!(matches!(warning.kind(), ErrorKind::HubGivesNothing { hub, .. } if hub == "h"));
    assert_eq!(warning.instance(), Some("nics"));
}

#[test]
fn an_injection_leaves_wired_single_inputs_and_undeclared_ones_alone() {
    let instances = [
        giver("a", Port::new("key")),
        giver("b", Port::new("key")),
        taker("t", Port::new("key"), &["a.out"])
            .with_input("free", Port::new("key"))
            .with_edge("plain", from("a.out"))
            .with_injection("h"),
    ];
    let graph = with_hubs(instances, vec![hub("h", &["b.out"])]);
    assert_eq!(edges(&graph, "t"), ["free <- b.out", "in <- a.out", "plain <- a.out"]);
}

#[test]
fn an_output_forwards_the_type_that_feeds_its_input() {
    let instances = [
        taker("t", Port::new("cert"), &["second.host.cert"]),
        relay("second").with_edge("host", from("first.host")),
        relay("first").with_edge("host", from("s.out")).with_injection("h"),
        relay("through-hub").with_hub("host", "h"),
        giver("s", Port::new("server")),
    ];
    let graph = with_hubs(instances, vec![hub("h", &["s.out"])]);
    assert_eq!(output_type(&graph, "second"), "server");
    assert_eq!(output_type(&graph, "through-hub"), "host");
}

#[test]
fn an_output_keeps_its_own_type_when_its_edges_disagree() {
    let pool = |id, sources: &[&str]| {
        taker(id, many("host"), sources)
            .with_output("host", many("host").with_forwarded_input("in"))
    };
    let graph = check([
        giver("s", Port::new("server")),
        giver("t", Port::new("server")),
        giver("h", Port::new("host")),
        pool("same", &["s.out", "t.out"]),
        pool("mixed", &["s.out", "h.out"]),
    ])
    .unwrap();
    assert_eq!([output_type(&graph, "same"), output_type(&graph, "mixed")], ["server", "host"]);
}

#[test]
fn a_composite_stands_for_its_children() {
    let graph = check([
        taker("t", many("addr"), &["outer.nic.addrs"]),
        Instance::new("after").with_dependency("outer"),
        Instance::composite("outer")
            .with_output("nic", many("nic"))
            .with_resolved_output("nic", from("inner.all")),
        Instance::composite("inner")
            .with_parent("outer")
            .with_resolved_output("all", from("a.out"))
            .with_resolved_output("all", from("b.out")),
        giver("a", Port::new("host")).with_parent("inner"),
        giver("b", Port::new("nic")).with_parent("inner"),
        Instance::new("c").with_parent("outer"),
    ])
    .unwrap();
    assert_eq!(edges(&graph, "t"), ["in <- a.out.nics.addrs", "in <- b.out.addrs"]);
    assert_eq!(ids(graph.units()), ["a", "b", "t", "c", "after"]);
    assert_eq!(ids(graph.select(["outer"]).unwrap()), ["a", "b", "c"]);
    assert_eq!(graph.unit("a").unwrap().parent(), Some("inner"));
    assert!(graph.unit("outer").is_err());
}

#[test]
fn reads_highstates_instances_and_hubs() {
    let edge = |id: &str| json!([{"instanceId": id, "output": "host"}]);
    let wiring: Wiring = serde_json::from_value(json!({
        "instances": [
            {"id": "machine:m", "kind": "unit", "type": "machine", "name": "m", "args": {"size": 2}},
            {"id": "group:g", "kind": "composite", "resolvedOutputs": {"host": edge("relay:child")}},
            {"id": "relay:child", "kind": "unit", "type": "relay", "parentId": "group:g",
             "inputs": {"host": edge("group:g")}, "resolvedInputs": {"host": edge("machine:m")}},
            {"id": "relay:r", "kind": "unit", "type": "relay", "hubInputs": {"host": [{"hubId": "h"}]}},
        ],
        "hubs": [{"id": "h", "inputs": edge("group:g"), "position": {"x": 0, "y": 0}}],
    }))
    .unwrap();
    let graph = Graph::check(&library(), &wiring).unwrap();
    assert_eq!(edges(&graph, "relay:child"), ["host <- machine:m.host"]);
    assert_eq!(edges(&graph, "relay:r"), ["host <- relay:child.host"]);
    let port = graph.unit("relay:r").unwrap().input("host").unwrap();
    assert_eq!(port.ty(), &PortType::Entity("host".into()));
    let text = serde_json::to_string(&wiring).unwrap();
    assert_eq!(serde_json::from_str::<Wiring>(&text).unwrap(), wiring);
}
