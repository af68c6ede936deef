//! The room that 101 revisions of a 10 MB state take in SQLite.

use std::{fs, thread};

use crate::programs::output;
use crate::states::{self, Database, PROJECT, STACK};
use crate::table::{Figure, Table};

const REVISIONS: usize = 101;
const MOST_ROOM: Figure = Figure::Bytes(2.5e6);

pub(crate) fn run() -> Vec<Table> {
    let database = Database::new();
    let mut pushed = Vec::new();
    // Generating takes far longer than pushing.
    let at_once = thread::available_parallelism().map_or(1, usize::from);
    for numbers in Vec::from_iter(0..REVISIONS).chunks(at_once) {
        let generate = |&number: &usize| thread::spawn(move || states::generate(10.0, number));
        for generating in Vec::from_iter(numbers.iter().map(generate)) {
            let state = generating.join().unwrap();
            output(&mut database.push(&state));
            pushed.push(state);
        }
    }
    for (state, revision) in pushed.iter().zip(1..) {
        let pull = ["pull", PROJECT, STACK, "--revision", &format!("{revision}")];
        assert!(output(&mut database.command(&pull)) == *state, "revision {revision} differs");
    }
    let stored = fs::metadata(database.path("infrastate.db")).unwrap().len() as f64;
    let whole = pushed.iter().map(String::len).sum::<usize>() as f64;
    let mut table = Table::gain(["History", "The database", "The states", "Times as small"]);
    table.row("101 revisions of 10 MB", Figure::Bytes(stored), Figure::Bytes(whole), None);
    let mut allowance = Table::cost(["History", "The database", "The allowance"]);
    allowance.row("101 revisions of 10 MB", Figure::Bytes(stored), MOST_ROOM, Some(1.0));
    vec![table, allowance]
}
