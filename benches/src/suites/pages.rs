//! Pages from `infrastate serve`, fetched with curl, beside the verbs that say the same, on SQLite.

use super::serve::Server;
use crate::measure::{self, SAMPLES};
use crate::programs::{self, output};
use crate::states::{self, Database, Evolving, FIRST_OUTPUT, PROJECT, STACK};
use crate::table::Table;

const STATES: usize = 10_000;
const MOST: Option<f64> = Some(2.0);

pub(crate) fn run() -> Vec<Table> {
    let mut table = Table::cost(["Page and verb", "The page", "The verb"]);
    large_state(&mut table);
    many_states(&mut table);
    vec![table]
}

fn large_state(table: &mut Table) {
    let database = Database::with_history(&mut Evolving::new(10.0));
    let addresses = output(&mut database.command(&["resources", PROJECT, STACK]));
    let (count, last) = (addresses.lines().count(), addresses.lines().last().unwrap());
    let (_server, url) = Server::start(&database.url());
    let (project, stack) = (format!("project={PROJECT}"), format!("stack={STACK}"));

    let page = curl(&format!("{url}/ui/state"), &[&project, &stack]);
    let verb = database.command(&["resources", PROJECT, STACK]);
    let [page, verb] = measure::commands(SAMPLES, [page, verb]);
    assert!(page.stdout.contains(&format!("1 to 100 of {count}")));
    table.row("The resources of 10 MB, `resources`", page.time(), verb.time(), MOST);

    let page = curl(&format!("{url}/ui/resource"), &[&project, &stack, &format!("address={last}")]);
    let verb = database.command(&["get", PROJECT, STACK, last]);
    let [page, verb] = measure::commands(SAMPLES, [page, verb]);
    assert!(page.stdout.contains(programs::json(&verb.stdout)["id"].as_str().unwrap()));
    table.row("One resource of 10 MB, `get`", page.time(), verb.time(), MOST);

    let page = curl(&format!("{url}/ui/diff"), &[&project, &stack]);
    let verb = database.command(&["diff", PROJECT, STACK]);
    let [page, verb] = measure::commands(SAMPLES, [page, verb]);
    assert!(page.stdout.contains("<td class=\"after\">") && !verb.stdout.is_empty());
    table.row("The last change to 10 MB, `diff`", page.time(), verb.time(), MOST);

    // The verb reads only the outputs. The page reads all, to hide those that repeat a secret.
    let page = curl(&format!("{url}/ui/outputs"), &[&project, &stack]);
    let verb = database.command(&["outputs", PROJECT, STACK]);
    let [page, verb] = measure::commands(SAMPLES, [page, verb]);
    assert!(page.stdout.contains(FIRST_OUTPUT) && verb.stdout.contains(FIRST_OUTPUT));
    table.row("The outputs of 10 MB, `outputs`", page.time(), verb.time(), None);
}

fn many_states(table: &mut Table) {
    let (database, state) = (Database::new(), states::generate(0.01, 0));
    let session = database.open();
    for index in 0..STATES {
        session.write(&index.to_string(), &state.replace(FIRST_OUTPUT, &states::own_value(index)));
    }
    drop(session);

    let (_server, url) = Server::start(&database.url());
    let rivals = [curl(&format!("{url}/ui/"), &[]), database.command(&["list"])];
    let [page, verb] = measure::commands(SAMPLES, rivals);
    assert!(page.stdout.contains(&format!("1 to 100 of {STATES}")));
    assert_eq!(verb.stdout.lines().count(), 1 + STATES);
    table.row("10,000 states, `list`", page.time(), verb.time(), MOST);
}

fn curl(url: &str, parameters: &[&str]) -> std::process::Command {
    let mut curl = programs::command("curl");
    curl.args(["--disable", "--silent", "--show-error", "--fail", "--get", url]);
    curl.args(parameters.iter().flat_map(|parameter| ["--data-urlencode", parameter]));
    curl
}
