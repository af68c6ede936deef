//! Cases that Highstate 0.20 gets wrong or cannot do.

use infrastate_cty::{Type, Value};
use infrastate_resolve::{Edge, ErrorKind, Graph, Hub, Instance, Port, Source, Wiring};

use crate::support::{check, edges, from, giver, ids, library, many, outputs, taker, typed};

#[test]
fn an_edge_of_an_unrelated_type_is_refused() {
    let error = check([giver("p", Port::new("key")), taker("c", Port::new("host"), &["p.out"])]);
    let error = error.unwrap_err();
    let ErrorKind::TypeMismatch { found, wanted, .. } = error.faults()[0].kind() else { panic!() };
    assert_eq!([found.to_string(), wanted.to_string()], ["key", "host"]);
}

#[test]
fn each_cycle_is_reported_with_its_members_alone() {
    let relay = |id, of| {
        Instance::new(id).with_component("relay").with_edge("host", Source::new(of, "host"))
    };
    let ring = [("tail", "a"), ("a", "b"), ("b", "c"), ("c", "a"), ("x", "y"), ("y", "x")];
    let error = check(ring.map(|(id, of)| relay(id, of))).unwrap_err();
    let cycles = error.faults().iter().map(|fault| match fault.kind() {
        ErrorKind::Cycle { members, .. } => members.join(" "),
        other => panic!("{other}"),
    });
    assert_eq!(cycles.collect::<Vec<_>>(), ["a b c", "x y"]);
}

#[test]
fn every_rewiring_changes_the_stored_edges() {
    let stored = |wires: [(&str, &str); 2]| {
        let producer = giver("p", typed("any")).with_output("other", typed("any"));
        let wire = |unit: Instance, (input, source)| unit.with_edge(input, from(source));
        let graph = check([producer, wires.into_iter().fold(Instance::new("c"), wire)]).unwrap();
        let text = serde_json::to_string(&graph.unit("c").unwrap().edges()).unwrap();
        serde_json::from_str::<Vec<Edge>>(&text).unwrap()
    };
    let before = stored([("in", "p.out.a"), ("in", "p.out.b")]);
    assert_ne!(before, stored([("in", "p.other.a"), ("in", "p.out.b")]), "output");
    assert_ne!(before, stored([("in", "p.out.c"), ("in", "p.out.b")]), "path");
    assert_ne!(before, stored([("in", "p.out.b"), ("in", "p.out.a")]), "order");
    assert_ne!(before, stored([("in", "p.out.a"), ("on", "p.out.b")]), "port");
    let (first, second) = (("in", "p.out"), ("on", "p.other"));
    assert_eq!(stored([first, second]), stored([second, first]), "the order of ports is noise");
}

#[test]
fn a_changed_output_reaches_only_the_inputs_that_read_it() {
    let graph =
        check([giver("p", typed("any")), Instance::new("c").with_edge("in", from("p.out.a"))]);
    let graph = graph.unwrap();
    let inputs = |text| {
        let produced = outputs(text);
        graph.unit("c").unwrap().resolve_inputs(|_| Some(&produced)).unwrap()
    };
    let before = inputs(r#"{"out": {"a": {"x": 1, "y": 2}, "b": 1}}"#);
    assert_eq!(before, inputs(r#"{"out": {"b": 2, "a": {"y": 2, "x": 1}}}"#));
    assert_ne!(before, inputs(r#"{"out": {"a": {"x": 2, "y": 2}, "b": 1}}"#));
}

#[test]
fn depth_costs_no_stack() {
    const DEPTH: usize = 10_000;
    let id = |kind: &str, level: usize| format!("{kind}{level}");
    let mut wiring = Wiring::new();
    for level in (1..=DEPTH).rev() {
        let below = |kind| Source::new(id(kind, level - 1), "host");
        let relay = Instance::new(id("relay", level)).with_component("relay");
        let group = Instance::composite(id("group", level)).with_parent(id("group", level - 1));
        wiring = wiring
            .with_instance(relay.with_edge("host", below("relay")))
            .with_instance(group.with_resolved_output("host", below("group")))
            .with_hub(Hub::new(id("hub", level)).with_injection(id("hub", level - 1)));
    }
    let top = |kind| Source::new(id(kind, DEPTH), "host");
    let wiring = wiring
        .with_instance(Instance::new("relay0").with_output("host", Port::new("server")))
        .with_instance(Instance::composite("group0").with_resolved_output("host", top("relay")))
        .with_hub(Hub::new("hub0").with_edge(top("group").with_path("cert")))
        .with_instance(taker("last", Port::new("cert"), &[]).with_injection(id("hub", DEPTH)));

    let check = move || {
        let graph = Graph::check(&library(), &wiring).unwrap();
        assert_eq!(edges(&graph, "last"), ["in <- relay10000.host.cert"]);
        assert_eq!(graph.downstream(["relay0"]).unwrap().len(), DEPTH + 2);
        assert_eq!(ids(graph.upstream(["last"]).unwrap())[..2], ["relay0", "relay1"]);
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(check).unwrap().join().unwrap();
}

#[test]
fn an_undeployed_producer_is_unknown_and_an_empty_one_is_empty() {
    let graph = check([
        giver("p", many("key")).with_output("name", typed("string")),
        taker("c", many("key"), &["p.out"]).with_edge("name", from("p.name")),
    ])
    .unwrap();
    let consumer = graph.unit("c").unwrap();

    let undeployed = consumer.resolve_inputs(|_| None).unwrap();
    assert_eq!(undeployed.unknown(), ["in", "name"]);
    assert!(undeployed.to_map()["in"].is_unknown());
    assert_eq!(undeployed.to_map()["name"], Value::unknown(Type::String));

    let produced = outputs(r#"{"out": [], "name": "a"}"#);
    let empty = consumer.resolve_inputs(|_| Some(&produced)).unwrap();
    assert_eq!(empty.to_map(), outputs(r#"{"in": [], "name": "a"}"#));

    let stale = outputs(r#"{"out": []}"#);
    let error = consumer.resolve_inputs(|_| Some(&stale)).unwrap_err();
    assert!(matches!(error.faults()[0].kind(), ErrorKind::MissingOutput { .. }));
}

#[test]
fn a_bad_path_is_refused_before_there_are_values() {
    let error = check([giver("p", Port::new("host")), taker("c", many("nic"), &["p.out.nic"])]);
    assert!(matches!(error.unwrap_err().faults()[0].kind(), ErrorKind::UnknownInclusion { .. }));
}

#[test]
fn stored_edges_give_the_destroy_order_however_they_are_loaded() {
    let stored = [("net", None), ("db", Some("net")), ("app", Some("db"))];
    for listing in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let load = |(id, needs): (&str, Option<&str>)| {
            needs.into_iter().fold(Instance::new(id), Instance::with_dependency)
        };
        let graph = check(listing.map(|index| load(stored[index]))).unwrap();
        assert_eq!(ids(graph.units().rev()), ["app", "db", "net"]);
    }
}
