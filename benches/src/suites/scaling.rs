//! How whole commands on SQLite grow with a state's size, the states and the revisions.

use crate::measure::{self, MANY_SAMPLES, Run, SAMPLES};
use crate::programs;
use crate::states::{self, Database, Evolving, FIRST_OUTPUT, PROJECT, STACK};
use crate::table::{Figure, Table};

/// How far two timings of the same work may differ.
const NOISE: f64 = 1.2;

pub(crate) fn size() -> Vec<Table> {
    let mut states = [100.0, 10.0].map(Evolving::new);
    let databases = states.each_mut().map(Database::with_history);
    let files = [0, 1].map(|rival| databases[rival].file(states[rival].text()));
    let size = Figure::Bytes(states[0].text().len() as f64);
    let mut memory = Table::cost(["Command", "Peak memory", "The state"]);
    let mut growth = Table::cost(["Command", "100 MB", "10 MB"]);
    let mut report = |name: &str, runs: &[Run; 2], most_memory| {
        memory.row(name, runs[0].memory(), size, Some(most_memory));
        add_growth(&mut growth, name, runs, 10.0);
    };

    for (verb, most_memory) in [("outputs", 1.5), ("resources", 4.0)] {
        let commands = databases.each_ref().map(|it| it.command(&[verb, PROJECT, STACK]));
        let stored = measure::commands(SAMPLES, commands);
        let commands = files.each_ref().map(|it| databases[0].command(&[verb, "--file", it]));
        let from_file = measure::commands(SAMPLES, commands);
        assert!(!stored[0].stdout.is_empty() && stored[0].stdout == from_file[0].stdout);
        report(&format!("`{verb}`"), &stored, most_memory);
        report(&format!("`{verb} --file`"), &from_file, most_memory);
    }
    report("`pull`", &measure::commands(SAMPLES, databases.each_ref().map(Database::pull)), 4.0);
    report("`push`", &pushes(SAMPLES, &databases, &mut states), 4.0);

    let small = Database::with_history(&mut Evolving::new(0.05));
    let outputs = [&databases[0], &small].map(|it| it.command(&["outputs", PROJECT, STACK]));
    let [large, small] = measure::commands(MANY_SAMPLES, outputs);
    assert!(!large.stdout.is_empty() && !small.stdout.is_empty());
    let mut constant = Table::cost(["Command", "100 MB", "50 kB"]);
    constant.row("`outputs`: time", large.time(), small.time(), Some(1.5));
    vec![memory, growth, constant]
}

pub(crate) fn states() -> Vec<Table> {
    const COUNTS: [usize; 2] = [10_000, 1_000];
    const CHOSEN: usize = 500;
    let state = states::generate(0.01, 0);
    let databases = COUNTS.map(|count| {
        let database = Database::new();
        let session = database.open();
        for index in 0..count {
            let state = state.replace(FIRST_OUTPUT, &states::own_value(index));
            session.write(&index.to_string(), &state);
        }
        database
    });
    let run = |samples, arguments: &[&str]| {
        measure::commands(samples, databases.each_ref().map(|it| it.command(arguments)))
    };
    let mut table = Table::cost(["Command", "10,000 states", "1,000 states"]);

    let listed = run(SAMPLES, &["list"]);
    assert_eq!(listed.each_ref().map(rows), COUNTS);
    add_growth(&mut table, "`list`", &listed, 10.0);

    let found = run(SAMPLES, &["find", &states::own_value(CHOSEN)]);
    assert_eq!(found.each_ref().map(rows), [1, 1]);
    add_growth(&mut table, "`find`", &found, 10.0);

    let pulled = run(MANY_SAMPLES, &["pull", PROJECT, &CHOSEN.to_string()]);
    assert!(pulled.iter().all(|run| run.stdout.contains(&states::own_value(CHOSEN))));
    add_growth(&mut table, "`pull`", &pulled, 1.0);
    vec![table]
}

pub(crate) fn revisions() -> Vec<Table> {
    const COUNTS: [usize; 2] = [10_000, 100];
    let first = Evolving::new(0.1);
    let mut states = [first.clone(), first];
    let databases = [0, 1].map(|rival| {
        let database = Database::new();
        let session = database.open();
        (0..COUNTS[rival]).for_each(|_| session.write(STACK, states[rival].advance()));
        database
    });
    let run = |arguments: &[&str]| {
        measure::commands(MANY_SAMPLES, databases.each_ref().map(|it| it.command(arguments)))
    };
    let mut table = Table::cost(["Command", "10,000 revisions", "100 revisions"]);

    let newest = run(&["pull", PROJECT, STACK]);
    assert!(newest.iter().zip(&states).all(|(run, state)| run.stdout == state.text()));
    add_growth(&mut table, "`pull`", &newest, 1.0);

    let old = run(&["pull", PROJECT, STACK, "--revision", "55"]);
    assert!(old[0].stdout == old[1].stdout && old[0].stdout != newest[0].stdout);
    add_growth(&mut table, "`pull --revision 55`", &old, 1.0);

    let history = run(&["history", PROJECT, STACK]);
    assert_eq!(history.each_ref().map(rows), COUNTS);
    add_growth(&mut table, "`history`", &history, 100.0);

    add_growth(&mut table, "`push`", &pushes(MANY_SAMPLES, &databases, &mut states), 100.0);
    vec![table]
}

fn pushes(samples: usize, databases: &[Database; 2], states: &mut [Evolving; 2]) -> [Run; 2] {
    let push = |rival: usize| measure::once(&databases[rival].push(states[rival].advance()));
    let runs = measure::in_turns(samples, push);
    for (database, state) in databases.iter().zip(states) {
        assert!(programs::output(&mut database.pull()) == state.text());
    }
    runs
}

fn add_growth(table: &mut Table, name: &str, [large, small]: &[Run; 2], expected: f64) {
    table.row(&format!("{name}: time"), large.time(), small.time(), Some(expected * NOISE));
    table.row(&format!("{name}: memory"), large.memory(), small.memory(), Some(expected * NOISE));
}

/// How many lines a command printed below its titles.
fn rows(run: &Run) -> usize {
    run.stdout.lines().count() - 1
}
