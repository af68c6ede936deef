//! Checking a graph, on the workloads that Highstate 0.20 was timed on in another run.

mod wirings;

use std::hint::black_box;

use infrastate::resolve::{Graph, Wiring};

use super::resolver::HIGHSTATE;
use crate::measure;
use crate::table::{Figure, Table};

pub(crate) fn run() -> Vec<Table> {
    let mut table = Table::faster("Graph", HIGHSTATE);
    for (name, units, has_hubs, edges, highstate) in [
        ("1,000 units and 2,995 edges", 1_000, false, 2_995, 0.014),
        ("10,000 units and 29,995 edges", 10_000, false, 29_995, 0.209),
        ("1,000 units with hubs, 11,995 edges", 1_000, true, 11_995, 0.053),
        ("10,000 units with hubs, 119,995 edges", 10_000, true, 119_995, 0.459),
    ] {
        let (ours, _) = time_check(&wirings::mesh(units, has_hubs), edges);
        table.row(name, ours, Figure::Seconds(highstate), Some(20.0));
    }

    let [short, long, longest] = [1_000, 10_000, 100_000].map(|units| {
        let (ours, graph) = time_check(&wirings::chain(units), units - 1);
        let last = graph.units().next_back().unwrap().output("out").unwrap();
        assert_eq!(last.ty().to_string(), wirings::FORWARDED);
        ours
    });
    table.row("A forwarding chain of 1,000 units", short, Figure::Seconds(0.247), None);
    let mut growth = Table::cost(["Forwarding chain", "Time", "A tenth of the units"]);
    growth.row("10,000 units", long, short, None);
    growth.row("100,000 units", longest, long, None);
    vec![table, growth]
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
