//! `query` beside `find` on many states, and `blame` beside pulling each revision.

use crate::measure::{self, SAMPLES};
use crate::programs::{self, output};
use crate::states::{self, Database, Evolving, PROJECT, STACK, own_value};
use crate::table::Table;

const STATES: usize = 1_000;
const REVISIONS: usize = 1_000;

pub(crate) fn run() -> Vec<Table> {
    vec![query(), blame()]
}

fn query() -> Table {
    let (database, state) = (Database::new(), states::generate(0.1, 0));
    let first = programs::json(&state)["resources"][0]["instances"][0]["attributes"]["id"].clone();
    let session = database.open();
    for index in 0..STATES {
        let state = state.replace(first.as_str().unwrap(), &own_value(index));
        session.write(&format!("stack-{index}"), &state);
    }
    drop(session);

    let (id, index) = (own_value(STATES / 2), database.path("index.db"));
    let sql = format!("SELECT project, stack, address FROM resources WHERE id = '{id}'");
    let query = || database.command(&["query", &sql, "--index", &index]);
    let cold = measure::once(&query());
    let [warm, find] = measure::commands(SAMPLES, [query(), database.command(&["find", &id])]);
    for run in [&cold, &warm, &find] {
        assert_eq!(run.stdout.lines().count(), 2, "{}", run.stdout);
        assert!(run.stdout.contains(&format!("stack-{}", STATES / 2)));
    }
    let mut table = Table::faster("Who manages an id, among 1,000 states of 100 KB", "`find`");
    table.row("`query`, with a warm index", warm.time(), find.time(), Some(10.0));
    table.row("`query`, making the index", cold.time(), find.time(), None);
    table
}

fn blame() -> Table {
    let (database, mut state) = (Database::new(), Evolving::new(1.0));
    let session = database.open();
    (0..REVISIONS).for_each(|_| session.write(STACK, state.advance()));
    drop(session);

    let addresses = output(&mut database.command(&["resources", PROJECT, STACK]));
    let address = addresses.lines().last().unwrap();
    let blame = database.command(&["blame", PROJECT, STACK, address, "--json"]);
    let [blame] = measure::commands(SAMPLES, [blame]);
    // The id never changes, so every revision had to be read.
    let attributes = programs::json(&blame.stdout);
    assert!(attributes.as_array().unwrap().iter().any(|it| it["revision"] == 1));

    // One shell starts them all, so that the peer pays for no timer of its own.
    let pull = database.command(&["pull", PROJECT, STACK, "--revision"]);
    let script = format!(r#"for n in $(seq {REVISIONS}); do "$@" "$n" >/dev/null || exit; done"#);
    let mut pulls = programs::command("sh");
    pulls.args(["-c", &script, "sh"]).arg(pull.get_program()).args(pull.get_args());
    let pulls = measure::once(&pulls).time();

    let mut table = Table::faster("One resource, over 1,000 revisions of 1 MB", "`pull` of each");
    table.row("`blame`", blame.time(), pulls, Some(5.0));
    table
}
