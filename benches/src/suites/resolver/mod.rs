//! One connection, beside the resolver of an earlier commit.

mod earlier;
mod workloads;

use std::hint::black_box;

use infrastate::resolve::Connection;

use self::workloads::Workload;
use crate::measure::{self, SAMPLES};
use crate::programs;
use crate::table::{Figure, Table};

const TARGETS: [f64; 3] = [2.4, 1.1, 1.3];

pub(crate) fn run() -> Vec<Table> {
    let peer = earlier::build();
    let mut one_shot = Table::faster("`resolve_unit_input_values`", "Commit 287f627");
    let titles = ["Work", "`Connection::apply`", "`resolve_unit_input_values`", "Times as fast"];
    let mut checked = Table::gain(titles);
    for (index, (workload, target)) in workloads::all().iter().zip(TARGETS).enumerate() {
        let sample = |_| {
            let theirs = programs::output(programs::command(&peer).arg(index.to_string()));
            (workload.seconds_to_resolve(), theirs.trim().parse::<f64>().unwrap())
        };
        let samples: (Vec<_>, Vec<_>) = (0..SAMPLES).map(sample).unzip();
        let [ours, theirs] = [samples.0, samples.1].map(measure::median).map(Figure::Seconds);
        let Workload { name, library, request, outputs, results } = workload;
        one_shot.row(name, ours, theirs, Some(target));

        let connection = Connection::new(library, request).unwrap();
        assert_eq!(connection.apply(outputs).unwrap().len(), *results);
        let applied = measure::calls(|| {
            black_box(black_box(&connection).apply(black_box(outputs)).unwrap().values());
        });
        checked.row(name, applied, ours, None);
    }
    vec![one_shot, checked]
}
