//! `outputs --dir` beside `tofu output`, and the memory of a search, on each cloud backend.

use std::process::Command;

use infrastate_test_support::clouds::{self, AZURE_ACCOUNT, DYNAMODB_TABLE, TOKEN, Variables};
use infrastate_test_support::server::PrivateServer;
use infrastate_test_support::tofu::{Client, Module};

use super::fleet::{MOST_MEMORY, SHARED_OUTPUT, STATES, write_states};
use crate::measure::{self, SAMPLES};
use crate::programs::{self, infrastate};
use crate::states;
use crate::table::Table;

const FLEET: &str = "fleet";

/// How to reach one server.
struct Site {
    /// Each backend's name and its block, for a state outside the fleet.
    blocks: Vec<(&'static str, String)>,
    url: String,
    variables: Variables,
}

type Locate = fn(&PrivateServer) -> Site;

pub(crate) fn run() -> Vec<Table> {
    let checkouts = tempfile::tempdir().unwrap();
    write_states(checkouts.path(), |index| format!("{FLEET}/terraform.tfstate.d/w{index}"));
    let local = format!("tofu+local://{}", checkouts.path().display());
    let state = states::generate(0.1, 0);

    let mut time = Table::faster("`outputs --dir` on", "`tofu output`");
    let mut memory = Table::cost(["Command", "Peak memory", "The allowance"]);
    let sites: [(_, Locate); 5] =
        [("moto", s3), ("azurite", azurerm), ("gcs", gcs), ("consul", consul), ("tfe", tfe)];
    for (program, locate) in sites {
        let server = PrivateServer::new(program);
        server.start();
        let site = locate(&server);
        for (name, block) in &site.blocks {
            let [ours, theirs] = outputs(block, &site.variables, &state);
            time.row(&format!("`{name}`"), ours.time(), theirs.time(), Some(1.0));
        }

        let copy = ["copy", "--to", &site.url];
        programs::output(infrastate(&local, &copy).envs(site.variables.clone()));
        for arguments in [&["list", FLEET][..], &["find", SHARED_OUTPUT, "--project", FLEET]] {
            let run = measure::once(infrastate(&site.url, arguments).envs(site.variables.clone()));
            let work = format!("`{}` on `{}`", arguments[0], site.blocks[0].0);
            assert_eq!(run.stdout.lines().count(), 1 + STATES, "{work}");
            memory.row(&work, run.memory(), MOST_MEMORY, Some(1.0));
        }
    }
    vec![time, memory]
}

/// Ours and tofu's, on `state` in the backend `block`.
fn outputs(block: &str, variables: &Variables, state: &str) -> [measure::Run; 2] {
    let add = |module: Module, (name, value): &(&str, String)| module.with_env(name, value);
    let module = variables.iter().fold(Module::new(Client::Tofu), add).with_backend(block);
    // With the state there, `init` would want the providers that it names.
    module.init();
    module.write("state.json", state);
    let ours = |arguments: &[&str]| -> Command {
        let mut command = programs::command(programs::binary());
        command.args(arguments).args(["--dir", "."]).current_dir(module.path());
        command.envs(variables.clone());
        command
    };
    programs::output(&mut ours(&["push", "state.json", "--force"]));
    let rivals = [ours(&["outputs", "--json"]), module.command(&["output", "-json"])];
    let runs = measure::commands(SAMPLES, rivals);
    assert_eq!(programs::json(&runs[0].stdout), programs::json(&runs[1].stdout), "{block}");
    runs
}

fn s3(moto: &PrivateServer) -> Site {
    let block = format!(
        "backend \"s3\" {{\nbucket = \"states\"\nkey = \"one\"\nuse_path_style = true\n\
         dynamodb_table = {DYNAMODB_TABLE:?}\n}}"
    );
    Site {
        blocks: vec![("s3", block)],
        url: "tofu+s3://states?use_path_style=true&use_lockfile=false".to_owned(),
        variables: clouds::aws_env(&format!("http://{}", moto.address(0))),
    }
}

fn azurerm(azurite: &PrivateServer) -> Site {
    let host = azurite.address(1);
    let block = format!(
        "backend \"azurerm\" {{\nmetadata_host = {host:?}\nstorage_account_name = {AZURE_ACCOUNT:?}\n\
         container_name = \"states\"\nkey = \"one\"\n}}"
    );
    let mut variables = clouds::proxy_env(&azurite.address(2), &azurite.ca_file());
    variables.push(("ARM_ACCESS_KEY", clouds::AZURE_KEY.into()));
    let url = format!("tofu+azurerm://{AZURE_ACCOUNT}/states?metadata_host={host}");
    Site { blocks: vec![("azurerm", block)], url, variables }
}

fn gcs(stand_in: &PrivateServer) -> Site {
    let endpoint = format!("http://{}/storage/v1/", stand_in.address(0));
    let block = format!(
        "backend \"gcs\" {{\nbucket = \"states\"\nprefix = \"one\"\n\
         storage_custom_endpoint = {endpoint:?}\n}}"
    );
    Site {
        blocks: vec![("gcs", block)],
        url: format!("tofu+gcs://states?storage_custom_endpoint={endpoint}"),
        variables: clouds::google_env(&stand_in.address(0)),
    }
}

fn consul(agent: &PrivateServer) -> Site {
    Site {
        blocks: vec![("consul", "backend \"consul\" { path = \"one\" }".to_owned())],
        url: format!("tofu+consul://{}", agent.address(0)),
        variables: vec![("CONSUL_HTTP_ADDR", agent.address(0))],
    }
}

fn tfe(stand_in: &PrivateServer) -> Site {
    let host = stand_in.address(0);
    let block = |kind: &str, name: &'static str| {
        let place = format!("hostname = {host:?}\norganization = \"one\"\ntoken = {TOKEN:?}");
        (name, format!("{kind} {{\n{place}\nworkspaces {{ name = {name:?} }}\n}}"))
    };
    Site {
        blocks: vec![block("backend \"remote\"", "remote"), block("cloud", "cloud")],
        url: format!("tofu+tfe://{host}?token={TOKEN}"),
        variables: vec![("SSL_CERT_FILE", stand_in.ca_file().display().to_string())],
    }
}
