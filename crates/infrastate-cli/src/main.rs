//! The `infrastate` command: a thin shell over the library.

mod bar;
mod failure;
mod files;
mod globals;
mod identity;
mod instances;
mod output;
mod passphrase;
mod progress;
mod project;
mod signals;
mod source;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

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

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { verb, globals } = Cli::parse();
    infrastate::backends::mysql::install_tls_provider();
    match verb.run(&globals).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

#[cfg(test)]
mod tests {
    use clap::{Arg, Command, CommandFactory};

    #[test]
    fn verbs_and_options_are_as_listed() {
        let mut lines = Vec::new();
        list("infrastate", &super::Cli::command(), &mut lines);
        infrastate_test_support::listing::hold("command-line", lines);
    }

    fn list(words: &str, command: &Command, lines: &mut Vec<String>) {
        let positionals = command.get_positionals().map(|arg| format!(" <{}>", arg.get_id()));
        lines.push(format!("{words}{}", positionals.collect::<String>()));
        for arg in command.get_arguments().filter(|arg| !arg.is_positional()) {
            lines.extend(spellings(arg).map(|spelling| format!("{words} {spelling}")));
        }
        for verb in command.get_subcommands() {
            list(&format!("{words} {}", verb.get_name()), verb, lines);
        }
    }

    fn spellings(arg: &Arg) -> impl Iterator<Item = String> {
        let value = if arg.get_action().takes_values() { " VALUE" } else { "" };
        let long = arg.get_long().map(|name| format!("--{name}{value}"));
        let short = arg.get_short().map(|letter| format!("-{letter}{value}"));
        let variable = arg.get_env().map(|name| format!("${}", name.display()));
        [long, short, variable].into_iter().flatten()
    }
}
