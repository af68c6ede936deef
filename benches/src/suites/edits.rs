//! One move on 10 MB beside `tofu state mv`, and a thousand moves beside one.

use std::fmt::Write;
use std::fs::{self, File};

use infrastate::TofuState;
use infrastate_test_support::tofu::{Client, Module};

use crate::measure::{self, SAMPLES};
use crate::states::{self, Database, PROJECT, STACK};
use crate::table::Table;

const STATE_FILE: &str = "terraform.tfstate";
const MANY: usize = 1_000;

pub(crate) fn run() -> Vec<Table> {
    let state = states::generate(10.0, 0);
    let all = addresses(&state);
    let moves: Vec<_> = all
        .iter()
        .step_by(all.len() / MANY)
        .take(MANY)
        .map(|it| (it, format!("{it}_new")))
        .collect();
    let (from, to) = (moves[0].0.as_str(), moves[0].1.as_str());

    let (module, database) = (Module::new(Client::Tofu), Database::new());
    let path = module.path().join(STATE_FILE);
    let (file, migration) = (path.to_str().unwrap(), module.path().join("moves.yaml"));
    let steps = moves.iter().fold(String::new(), |mut steps, (from, to)| {
        writeln!(steps, "  - {{mv: {from}, to: {to}}}").unwrap();
        steps
    });
    fs::write(&migration, format!("states:\n  app: {{file: {STATE_FILE}}}\nsteps:\n{steps}"))
        .unwrap();

    let rivals = [
        database.command(&["state", "mv", PROJECT, STACK, from, to]),
        database.command(&["state", "mv", "--file", file, from, to]),
        database.command(&["state", "migrate", migration.to_str().unwrap()]),
        module.command(&["state", "mv", from, to]),
    ];
    let mut results = [const { Vec::new() }; 4];
    let [stored, one, many, tofu] = measure::in_turns(SAMPLES, |rival| {
        if rival == 0 {
            measure::once(database.push(&state).arg("--force"));
        }
        // Otherwise a write that is timed might wait for this one too.
        fs::write(&path, &state).and_then(|()| File::open(&path)?.sync_all()).unwrap();
        let run = measure::once(&rivals[rival]);
        results[rival] = addresses(&match rival {
            0 => measure::once(&database.pull()).stdout,
            _ => fs::read_to_string(&path).unwrap(),
        });
        run
    });
    assert!(results[0] == results[3] && results[1] == results[3], "the move is not tofu's");
    assert_eq!(results[2].iter().filter(|address| address.ends_with("_new")).count(), MANY);

    let mut single = Table::faster("One move", "`tofu state mv`");
    single.row("`state mv`", stored.time(), tofu.time(), Some(25.0));
    single.row("`state mv --file`", one.time(), tofu.time(), Some(25.0));
    let mut batch = Table::cost(["Many moves", "1,000 moves", "One move"]);
    batch.row("`state migrate` on a file", many.time(), one.time(), Some(2.0));
    vec![single, batch]
}

fn addresses(state: &str) -> Vec<String> {
    TofuState::from_bytes(state.to_owned()).unwrap().addresses().map(ToString::to_string).collect()
}
