//! The `infrastate` command: a thin shell over the library.

mod bar;
mod consent;
mod failure;
mod files;
mod globals;
mod health;
mod identity;
mod instances;
mod opening;
mod output;
mod own_token;
mod passphrase;
mod progress;
mod project;
mod project_store;
mod quantities;
mod report;
mod signals;
mod source;
mod state_name;
mod tofu_flags;
mod verbs;
mod writer;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::globals::Globals;
use crate::verbs::Verb;

/// Inspect, lock and keep the history of OpenTofu, Terraform and Kusion state.
#[derive(Parser)]
#[command(name = "infrastate", version)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    globals: Globals,
}

fn parse() -> Cli {
    let command = Cli::command();
    let words = tofu_flags::respell(&command, std::env::args_os().collect());
    let matches = state_name::fit(command, &words).get_matches_from(&words);
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { verb, globals } = parse();
    infrastate::backends::mysql::install_tls_provider();
    match async { verb.run(&globals.settle().await?).await }.await {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
