//! Checking a graph, beside one with a tenth of the units.

mod wirings;

use std::hint::black_box;

use infrastate::resolve::{Graph, Wiring};

use crate::measure;
use crate::table::{Figure, Table};

pub(crate) fn run() -> Vec<Table> {
    let mut table = Table::cost(["Graph", "Time", "A tenth of the units"]);
    for (name, has_hubs, edges) in [
        ("10,000 units and 29,995 edges", false, [29_995, 2_995]),
        ("10,000 units with hubs, 119,995 edges", true, [119_995, 11_995]),
    ] {
        let time = |units, edges| time_check(&wirings::mesh(units, has_hubs), edges).0;
        table.row(name, time(10_000, edges[0]), time(1_000, edges[1]), None);
    }

    let [short, long, longest] = [1_000, 10_000, 100_000].map(|units| {
        let (ours, graph) = time_check(&wirings::chain(units), units - 1);
        let last = graph.units().next_back().unwrap().output("out").unwrap();
        assert_eq!(last.ty().to_string(), wirings::FORWARDED);
        ours
    });
    table.row("A forwarding chain of 10,000 units", long, short, None);
    table.row("A forwarding chain of 100,000 units", longest, long, None);
    vec![table]
}

/// Times checking `wiring`, ordering it and freeing the result.
fn time_check(wiring: &Wiring, edges: usize) -> (Figure, Graph) {
    let library = wirings::library();
    let check = || Graph::check(&library, black_box(wiring)).unwrap();
    let time = measure::calls(|| drop(black_box(check())));
    let graph = check();
    assert_eq!(graph.units().map(|unit| unit.edges().len()).sum::<usize>(), edges);
    (time, graph)
}
