//! `outputs`, `resources`, `pull` and `push` on 10 MB, beside tofu on a local state file.

use std::fs;

use infrastate_test_support::tofu::{Client, Module};

use crate::measure::{self, SAMPLES};
use crate::programs;
use crate::states::{self, Database, Evolving, PROJECT, STACK};
use crate::table::Table;

const TARGET: Option<f64> = Some(20.0);
const STATE_FILE: &str = "terraform.tfstate";

pub(crate) fn run() -> Vec<Table> {
    let mut state = Evolving::new(10.0);
    let database = Database::with_history(&mut state);
    let module = Module::new(Client::Tofu).with_file(STATE_FILE, state.text());
    let file = database.file(state.text());
    let mut table = Table::faster("Command", "tofu");

    for (verb, options, peer, from_store) in [
        ("outputs", &["--json"][..], ["output", "-json"], Some(70.0)),
        ("resources", &[], ["state", "list"], Some(30.0)),
    ] {
        let ours = |source: [&str; 2]| database.command(&[&[verb], &source[..], options].concat());
        let rivals = [ours([PROJECT, STACK]), ours(["--file", &file]), module.command(&peer)];
        let [stored, from_file, tofu] = measure::commands(2 * SAMPLES + 1, rivals);
        for (name, ours, target) in [
            (format!("`{verb}`"), stored, from_store),
            (format!("`{verb} --file`"), from_file, TARGET),
        ] {
            assert!(ours.stdout == tofu.stdout, "{name} does not print what tofu does");
            table.row(&name, ours.time(), tofu.time(), target);
        }
    }

    let rivals = [database.pull(), module.command(&["state", "pull"])];
    let [ours, tofu] = measure::commands(2 * SAMPLES + 1, rivals);
    assert!(ours.stdout == state.text());
    assert!(states::resources(&tofu.stdout) == states::resources(state.text()));
    table.row("`pull`", ours.time(), tofu.time(), TARGET);

    let [ours, tofu] = measure::in_turns(SAMPLES, |rival| {
        if rival == 1 {
            return measure::once(&module.command(&["state", "push", &file]));
        }
        // tofu rewrites its file on one line. Both must replace the same bytes.
        module.write(STATE_FILE, state.text());
        measure::once(&database.push(state.advance()))
    });
    assert!(programs::output(&mut database.pull()) == state.text());
    let pushed = fs::read_to_string(module.path().join(STATE_FILE)).unwrap();
    assert!(states::resources(&pushed) == states::resources(state.text()));
    table.row("`push`", ours.time(), tofu.time(), TARGET);
    vec![table]
}
