//! `check` on 1,000 states of 100 KB in SQLite, beside a `find` that reads the same states.

use crate::measure::{self, SAMPLES};
use crate::programs;
use crate::states::{self, Database, FIRST_OUTPUT, own_value};
use crate::table::Table;

const STATES: usize = 1_000;

pub(crate) fn run() -> Vec<Table> {
    let (database, state) = (Database::new(), states::generate(0.1, 0));
    let session = database.open();
    for index in 0..STATES {
        session.write(&index.to_string(), &state.replace(FIRST_OUTPUT, &own_value(index)));
    }
    drop(session);

    let rivals = [&["check", "--json"][..], &["find", &own_value(STATES / 2)]];
    let [check, find] = measure::commands(SAMPLES, rivals.map(|it| database.command(it)));
    assert_eq!(programs::json(&check.stdout).as_array().map(Vec::len), Some(STATES));
    assert_eq!(find.stdout.lines().count(), 2);
    let mut table = Table::cost(["States", "`check`", "`find`"]);
    table.row("1,000 of 100 KB", check.time(), find.time(), Some(2.0));
    vec![table]
}
