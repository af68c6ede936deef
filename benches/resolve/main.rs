//! Times the resolver and the graph check on the workloads that Highstate 0.20 was timed on.
//!
//! `cargo bench -p infrastate-benches --bench resolve [-- PART-OF-A-NAME]`
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod graphs;
mod values;

use std::hint::black_box;
use std::time::{Duration, Instant};

use infrastate_resolve::{Captured, Connection, Graph, Wiring, resolve_unit_input_values};

const SAMPLES: usize = 21;
const SHORTEST_SAMPLE: Duration = Duration::from_millis(2);
const MILLISECOND: f64 = 1e6;

/// Nanoseconds for one run.
#[derive(Clone, Copy)]
struct Timing {
    median: f64,
    best: f64,
}

/// Highstate's time, and how many times faster we mean to be.
#[derive(Clone, Copy)]
struct Peer {
    timing: Timing,
    target: Option<f64>,
}

fn main() {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let is_wanted = |name: &str| filter.as_ref().is_none_or(|filter| name.contains(filter));
    println!("Highstate's figures are from another run: node 20.20.2 on 2 shared AMD EPYC cores.");
    println!("Each time is the median / the best of {SAMPLES} samples; the ratio is of medians.\n");
    println!("{:<30}{:>24}{:>24}{:>8}  target", "workload", "infrastate", "Highstate", "ratio");

    for (workload, median, best, target) in [
        (values::direct(), 39.0, 35.0, 1.0),
        (values::fan_out(), 29_600.0, 24_300.0, 5.0),
        (values::implicit(), 2_800.0, 2_200.0, 1.0),
    ] {
        if is_wanted(workload.name) {
            time_resolver(
                &workload,
                Peer { timing: Timing { median, best }, target: Some(target) },
            );
        }
    }

    for (name, units, has_hubs, edges, median, best) in [
        ("graph_1000", 1_000, false, 2_995, 14.0, 7.0),
        ("graph_10000", 10_000, false, 29_995, 209.0, 152.0),
        ("graph_hubs_1000", 1_000, true, 11_995, 53.0, 38.0),
        ("graph_hubs_10000", 10_000, true, 119_995, 459.0, 322.0),
    ] {
        if is_wanted(name) {
            let timing = Timing { median: median * MILLISECOND, best: best * MILLISECOND };
            let (ours, _) = time_check(&graphs::mesh(units, has_hubs), edges);
            report(name, ours, Some(Peer { timing, target: Some(20.0) }));
        }
    }

    // Highstate overflows its stack on the longer two.
    let timing = Timing { median: 247.0 * MILLISECOND, best: 229.0 * MILLISECOND };
    for (units, peer) in
        [(1_000, Some(Peer { timing, target: None })), (10_000, None), (100_000, None)]
    {
        let name = format!("chain_{units}");
        if is_wanted(&name) {
            let (ours, graph) = time_check(&graphs::chain(units), units - 1);
            let last = graph.units().next_back().unwrap().output("out").unwrap();
            assert_eq!(last.ty().to_string(), graphs::FORWARDED);
            report(&name, ours, peer);
            report("  per unit", ours.divided_by(units as f64), None);
        }
    }
}

fn time_resolver(workload: &values::Workload, peer: Peer) {
    let values::Workload { name, library, request, outputs, results } = workload;
    let connection = Connection::new(library, request).unwrap();
    let applied = time(|| {
        let resolved = black_box(&connection).apply(black_box(outputs)).unwrap();
        assert_eq!(black_box(resolved.values()).len(), *results);
    });
    report(name, applied, Some(peer));

    let captured: Vec<Captured> = outputs.iter().cloned().map(Captured::from).collect();
    let at_once = time(|| {
        let values = resolve_unit_input_values(black_box(library), request, &captured).unwrap();
        assert_eq!(black_box(&values).len(), *results);
    });
    report("  checked anew, results owned", at_once, Some(Peer { target: None, ..peer }));
}

/// Times checking `wiring`, ordering it and freeing the result.
fn time_check(wiring: &Wiring, edges: usize) -> (Timing, Graph) {
    let library = graphs::library();
    let check = || Graph::check(&library, black_box(wiring)).unwrap();
    let timing = time(|| drop(black_box(check())));
    let graph = check();
    assert_eq!(graph.units().map(|unit| unit.edges().len()).sum::<usize>(), edges);
    (timing, graph)
}

fn time(run: impl Fn()) -> Timing {
    let sample = |runs: u32| {
        let start = Instant::now();
        (0..runs).for_each(|_| run());
        start.elapsed()
    };
    let mut runs = 1;
    while sample(runs).min(sample(runs)) < SHORTEST_SAMPLE {
        runs *= 2;
    }
    let mut samples = [(); SAMPLES].map(|()| sample(runs).as_secs_f64() * 1e9);
    samples.sort_by(f64::total_cmp);
    Timing { median: samples[SAMPLES / 2], best: samples[0] }.divided_by(runs.into())
}

fn report(name: &str, ours: Timing, peer: Option<Peer>) {
    let comparison = peer.map(|Peer { timing, target }| {
        let ratio = timing.median / ours.median;
        let verdict =
            |target| format!("  {target}x {}", if ratio >= target { "met" } else { "MISSED" });
        format!("{:>24}{ratio:>7.1}x{}", timing.text(), target.map(verdict).unwrap_or_default())
    });
    println!("{name:<30}{:>24}{}", ours.text(), comparison.unwrap_or_default());
}

impl Timing {
    fn divided_by(self, count: f64) -> Self {
        Self { median: self.median / count, best: self.best / count }
    }

    fn text(self) -> String {
        match self.median < 100_000.0 {
            true => format!("{:.0} / {:.0} ns", self.median, self.best),
            false => {
                format!("{:.2} / {:.2} ms", self.median / MILLISECOND, self.best / MILLISECOND)
            }
        }
    }
}
