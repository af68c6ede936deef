use std::collections::{BTreeMap, BTreeSet};

use infrastate_resolve::{
    ErrorKind, Graph, Hub, Instance, Library, Port, Source, Wiring, strategies,
};
use infrastate_test_support::seeded;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{check, ids, library, many, typed};

const UNITS: usize = 8;

/// Whether each unit needs each other, directly or not.
fn closure(arrows: &[(usize, usize)]) -> [[bool; UNITS]; UNITS] {
    let mut needs = [[false; UNITS]; UNITS];
    arrows.iter().for_each(|&(from, to)| needs[from][to] = true);
    for via in 0..UNITS {
        for from in 0..UNITS {
            for to in 0..UNITS {
                needs[from][to] |= needs[from][via] && needs[via][to];
            }
        }
    }
    needs
}

fn source() -> impl Strategy<Value = Source> {
    let paths = select(vec!["", "", "", "", "key", "nics.addrs", "cert", "x", "."]);
    (0..4, paths).prop_map(|(id, path)| Source::new(format!("{id}"), "host").with_path(path))
}

/// Any change to an instance, sensible or not.
fn change() -> impl Strategy<Value = (usize, u8, Source, Port, String)> {
    let port = select(vec![Port::new("server"), many("host"), many("key"), typed("any")]);
    (0..4usize, 0..9u8, source(), port, (0..4).prop_map(|id| format!("{id}")))
}

/// A checked graph, with outputs for each of its units in their order.
fn deployed() -> impl Strategy<Value = (Graph, Vec<infrastate_resolve::Outputs>)> {
    strategies::wiring().prop_flat_map(|wiring| {
        let graph = Graph::check(&Library::new(), &wiring).unwrap();
        let outputs: Vec<_> = graph.units().map(strategies::outputs_of).collect();
        (Just(graph), outputs)
    })
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn every_input_is_the_output_behind_its_edge((graph, outputs) in deployed()) {
        let by_id: BTreeMap<_, _> = graph.units().map(|unit| unit.id()).zip(&outputs).collect();
        for unit in graph.units() {
            prop_assert_eq!(&unit.check_outputs(by_id[unit.id()])?, by_id[unit.id()]);
            let inputs = unit.resolve_inputs(|id| by_id.get(id).copied())?.to_map();
            for edge in unit.edges() {
                prop_assert_eq!(&inputs[edge.input()], &by_id[edge.source().instance()]["out"]);
            }
        }
    }

    #[test]
    fn a_generated_library_has_no_oddity_and_reads_back(library in strategies::library()) {
        prop_assert_eq!(library.warnings(), []);
        prop_assert_eq!(serde_json::from_value::<Library>(serde_json::json!(library))?, library);
    }
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn order_cycles_and_reach_agree_with_brute_force(arrows in vec((0..UNITS, 0..UNITS), 0..12)) {
        let needs = closure(&arrows);
        let outcome = check((0..UNITS).map(|id| {
            let unit = Instance::new(id.to_string()).with_output("out", typed("any"));
            let producers = arrows.iter().filter(|(from, _)| *from == id);
            producers.fold(unit, |unit, (_, to)| unit.with_edge("in", Source::new(to.to_string(), "out")))
        }));
        let number = |id: &str| id.parse::<usize>().unwrap();
        let knots: BTreeSet<usize> = (0..UNITS)
            .filter_map(|unit| (0..UNITS).find(|&other| needs[unit][other] && needs[other][unit]))
            .collect();
        match outcome {
            Ok(graph) => {
                prop_assert!(knots.is_empty());
                let order: Vec<usize> = graph.units().map(|unit| number(unit.id())).collect();
                prop_assert_eq!(order.len(), UNITS);
                for (place, &unit) in order.iter().enumerate() {
                    prop_assert!(order[place..].iter().all(|&later| !needs[unit][later]));
                    let reached = ids(graph.downstream([unit.to_string()]).unwrap());
                    let expected = order.iter().copied().filter(|&each| each == unit || needs[each][unit]);
                    prop_assert!(reached.into_iter().map(number).eq(expected));
                }
            }
            Err(error) => {
                let mut firsts = BTreeSet::new();
                for fault in error.faults() {
                    let ErrorKind::Cycle { members, .. } = fault.kind() else { panic!("{fault}") };
                    let ring = members.iter().map(|id| number(id));
                    prop_assert!(ring.clone().zip(ring.cycle().skip(1)).all(|arrow| arrows.contains(&arrow)));
                    prop_assert!(firsts.insert(number(&members[0])));
                }
                prop_assert_eq!(firsts, knots);
            }
        }
    }

    #[test]
    fn any_wiring_gives_placed_faults_or_a_graph_that_works(
        composites in 0..3usize,
        changes in vec(change(), 0..6),
        hub_edges in vec(source(), 0..2),
    ) {
        let mut instances: Vec<Instance> = (0..4)
            .map(|id| if id < composites { Instance::composite(format!("{id}")) } else { Instance::new(format!("{id}")) })
            .map(|instance| instance.with_output("host", many("host")))
            .collect();
        for (index, kind, source, port, other) in changes {
            let instance = instances[index].clone();
            instances[index] = match kind {
                0 | 1 => instance.with_edge("in", source),
                2 => instance.with_input("in", port),
                3 => instance.with_output("host", port.with_forwarded_input("in")).with_edge("in", source),
                4 => instance.with_resolved_output("host", source),
                5 => instance.with_parent(other),
                6 => instance.with_dependency(other),
                7 => instance.with_hub("in", "h"),
                _ => instance.with_injection("h"),
            };
        }
        let hub = hub_edges.into_iter().fold(Hub::new("h"), Hub::with_edge);
        match Graph::check(&library(), &Wiring::from_iter(instances).with_hub(hub)) {
            Err(error) => {
                prop_assert!(error.faults().iter().all(|fault| fault.instance().or(fault.hub()).is_some()));
            }
            Ok(graph) => {
                let mut earlier = Vec::new();
                for unit in graph.units() {
                    let edges = unit.edges();
                    prop_assert!(edges.iter().all(|edge| earlier.contains(&edge.source().instance())));
                    let mut fed: Vec<&str> = edges.iter().map(|edge| edge.input()).collect();
                    fed.dedup();
                    let inputs = unit.resolve_inputs(|_| None).unwrap();
                    prop_assert_eq!(inputs.unknown(), fed);
                    earlier.push(unit.id());
                }
            }
        }
    }

    #[test]
    fn no_name_breaks_out_of_its_label(name in r#"[a-c"\\\n\x1b<>&#;|\]\[ `%]{0,12}"#) {
        let graph = check([Instance::new(name)]).unwrap();
        let mermaid = graph.to_mermaid();
        let label = mermaid.strip_prefix("flowchart LR\n  n0[\"").unwrap().strip_suffix("\"]\n").unwrap();
        prop_assert!(label.chars().all(|each| each.is_alphanumeric() || "#;".contains(each)));
        let dot = graph.to_dot().replace(r"\\", "").replace(r#"\""#, "");
        prop_assert_eq!((dot.matches('"').count(), dot.lines().count()), (2, 5));
        prop_assert!(!dot.contains(['\\', '\x1b']));
    }
}
