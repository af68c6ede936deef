//! One connection, on the workloads that Highstate 0.20 was timed on in another run.

mod workloads;

use std::hint::black_box;

use infrastate::resolve::{Captured, Connection, resolve_unit_input_values};

use self::workloads::Workload;
use crate::measure;
use crate::table::{Figure, Table};

pub(super) const HIGHSTATE: &str = "Highstate, from another run";

pub(crate) fn run() -> Vec<Table> {
    let mut checked = Table::faster("`Connection::apply`", HIGHSTATE);
    let mut one_shot = Table::faster("`resolve_unit_input_values`", HIGHSTATE);
    for (workload, highstate, target) in [
        (workloads::direct(), 39e-9, 1.0),
        (workloads::fan_out(), 29.6e-6, 5.0),
        (workloads::implicit(), 2.8e-6, 1.0),
    ] {
        let Workload { name, library, request, outputs, results } = &workload;
        let connection = Connection::new(library, request).unwrap();
        assert_eq!(connection.apply(outputs).unwrap().len(), *results);
        let applied = measure::calls(|| {
            black_box(black_box(&connection).apply(black_box(outputs)).unwrap().values());
        });
        checked.row(name, applied, Figure::Seconds(highstate), Some(target));

        let captured: Vec<Captured> = outputs.iter().cloned().map(Captured::from).collect();
        let resolve = || resolve_unit_input_values(black_box(library), request, &captured).unwrap();
        assert_eq!(resolve().len(), *results);
        let resolved = measure::calls(|| drop(black_box(resolve())));
        one_shot.row(name, resolved, Figure::Seconds(highstate), None);
    }
    vec![checked, one_shot]
}
