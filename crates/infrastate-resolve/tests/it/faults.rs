use infrastate_resolve::{Error, ErrorKind, Graph, Hub, Instance, Library, Port, Source, Wiring};

use crate::support::{check, from, giver, library, many, taker, typed};

fn only_fault(outcome: Result<Graph, Error>) -> Error {
    let error = outcome.unwrap_err();
    let [fault] = error.faults() else { panic!("{error}") };
    fault.clone()
}

#[test]
fn one_check_reports_every_fault() {
    let wiring = Wiring::from_iter([
        giver("machine", Port::new("host")),
        giver("machine", Port::new("host")),
        giver("network", typed("object({cidr=string, zones=list(string)})")),
        giver("misspelt", Port::new("sever")),
        giver("forwards", Port::new("host").with_forwarded_input("nothing")),
        Instance::new("stranger").with_component("relais"),
        Instance::new("orphan").with_parent("nobody").with_dependency("netwrk"),
        Instance::new("child").with_parent("network").with_injection("common"),
        Instance::new("relay").with_component("relay").with_edge("hots", from("machine.oot")),
        taker("wrong-entity", Port::new("cert"), &["machine.out"]),
        taker("wrong-path-end", Port::new("addr"), &["machine.out.nics"]),
        taker("wrong-value", typed("bool"), &["network.out.zones"]),
        taker("crowded", typed("any"), &["machine.out", "network.out"]),
        Instance::new("paths")
            .with_edge("a", from("machin.out"))
            .with_edge("b", from("machine.out.nic"))
            .with_edge("c", from("network.out.cdir"))
            .with_edge("d", from("network.out.zones.first"))
            .with_edge("e", from("network.out.zones[0]")),
        Instance::composite("unevaluated").with_output("out", Port::new("host")),
        Instance::composite("group")
            .with_output("out", Port::new("cert"))
            .with_resolved_output("out", from("machine.out")),
        Instance::new("ping").with_dependency("pong"),
        Instance::new("pong").with_dependency("ping"),
    ])
    .with_hub(Hub::new("commons").with_edge(from("machine.host")).with_injection("commons"))
    .with_hub(Hub::new("commons"));
    insta::assert_snapshot!(Graph::check(&library(), &wiring).unwrap_err());
}

#[test]
fn a_fault_carries_its_place_and_the_nearest_name_with_no_library() {
    let wiring = Wiring::from_iter([
        Instance::new("network").with_output("net", typed("object({cidr=string})")),
        Instance::new("firewall").with_edge("range", from("network.net.cdir")),
    ]);
    let fault = only_fault(Graph::check(&Library::new(), &wiring));
    assert_eq!((fault.instance(), fault.input()), (Some("firewall"), Some("range")));
    assert_eq!(fault.edge(), Some(&from("network.net.cdir")));
    let ErrorKind::UnknownAttribute { attribute, nearest, .. } = fault.kind() else { panic!() };
    assert_eq!((attribute.as_str(), nearest.as_deref()), ("cdir", Some("cidr")));
}

#[test]
fn one_mistake_is_one_fault() {
    let relay = |source| Instance::new("a").with_component("relay").with_edge("host", from(source));
    for broken in [
        Instance::new("a").with_component("gone"),
        Instance::new("a").with_output("host", Port::new("gone")),
        Instance::composite("a").with_output("host", Port::new("server")),
        Instance::composite("a").with_resolved_output("host", from("gone.out")),
        Instance::composite("a").with_resolved_output("host", from("a.host")),
        Instance::new("a").with_component("relay").with_hub("host", "gone"),
        Instance::new("a").with_component("relay").with_injection("gone"),
        Instance::new("a").with_component("relay"),
        Instance::new("a").with_component("relay").with_edge("hots", from("given.out")),
        relay("gone.out"),
        relay("a.host"),
    ] {
        let wiring = Wiring::from_iter([
            broken,
            giver("given", Port::new("host")),
            taker("direct", Port::new("nic"), &["a.host.nics"]),
            taker("injected", Port::new("host"), &[]).with_injection("h"),
        ]);
        let wiring = wiring.with_hub(Hub::new("h").with_edge(from("a.host")));
        assert_eq!(only_fault(Graph::check(&library(), &wiring)).instance(), Some("a"));
    }
}

#[test]
fn a_cycle_shows_even_through_a_faulty_edge() {
    let unit = |id, source| giver(id, typed("string")).with_edge("in", from(source));
    let error = check([unit("a", "b.oot"), unit("b", "a.out")]).unwrap_err();
    let kinds: Vec<_> = error.faults().iter().map(Error::kind).collect();
    assert!(matches!(kinds[..], [ErrorKind::UnknownOutput { .. }, ErrorKind::Cycle { .. }]));
}

#[test]
fn a_cycle_through_a_hub_or_among_parents_is_found() {
    let looped =
        taker("a", many("key"), &[]).with_output("out", Port::new("key")).with_injection("h");
    let wiring = Wiring::from_iter([looped]).with_hub(Hub::new("h").with_edge(from("a.out")));
    let fault = only_fault(Graph::check(&library(), &wiring));
    assert_eq!(
        fault.to_string(),
        r#"instance "a", input "in", from a.out: a cycle: "a" needs "a""#
    );

    let nested =
        [Instance::composite("a").with_parent("b"), Instance::composite("b").with_parent("a")];
    assert!(matches!(only_fault(check(nested)).kind(), ErrorKind::Cycle { .. }));
}

#[test]
fn a_cycle_of_forwarded_types_through_composites_is_found_once_from_any_start() {
    let mut ring = [
        Instance::new("unit").with_component("relay").with_edge("host", from("outer.host")),
        Instance::composite("outer").with_resolved_output("host", from("inner.host")),
        Instance::composite("inner").with_resolved_output("host", from("unit.host")),
    ];
    for _ in 0..ring.len() {
        let fault = only_fault(check(ring.clone()));
        assert!(matches!(fault.kind(), ErrorKind::Cycle { members, .. } if members.len() == 3));
        ring.rotate_left(1);
    }
}

#[test]
fn paths_and_composites_cannot_grow_without_bound() {
    let far = Source::new("a", "out").with_path(["x"; 129].join("."));
    let fault =
        only_fault(check([giver("a", typed("any")), Instance::new("b").with_edge("in", far)]));
    assert!(matches!(fault.kind(), ErrorKind::PathTooLong { limit: 128, .. }));

    let doubling = (1..=40).map(|level| {
        let inner = |field| Source::new((level - 1).to_string(), "out").with_path(field);
        Instance::composite(level.to_string())
            .with_resolved_output("out", inner("left"))
            .with_resolved_output("out", inner("right"))
    });
    let fault = only_fault(check(doubling.chain([giver("0", typed("any"))])));
    assert!(matches!(fault.kind(), ErrorKind::TooManyEdges { .. }));
}
