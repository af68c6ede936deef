//! The suites, in the order of `docs/benchmarks.md`.

mod check;
mod clouds;
mod commands;
mod commits;
mod crowd;
mod distant;
mod edits;
mod fleet;
mod graph;
mod history;
mod pages;
mod pulumi;
mod questions;
mod resolver;
mod scaling;
mod serve;
mod units;
mod validate;

use crate::table::Table;

pub(crate) struct Suite {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    pub(crate) run: fn() -> Vec<Table>,
}

pub(crate) const SUITES: [Suite; 20] = [
    Suite { name: "commands", title: "Commands on 10 MB", run: commands::run },
    Suite { name: "pulumi", title: "A Pulumi checkpoint of 10 MB", run: pulumi::run },
    Suite { name: "edits", title: "Edits on 10 MB", run: edits::run },
    Suite { name: "size", title: "A state of 100 MB", run: scaling::size },
    Suite { name: "states", title: "Many states", run: scaling::states },
    Suite { name: "revisions", title: "Many revisions", run: scaling::revisions },
    Suite { name: "questions", title: "Questions", run: questions::run },
    Suite { name: "history", title: "The size of a history", run: history::run },
    Suite { name: "check", title: "Checking a store", run: check::run },
    Suite { name: "commits", title: "Lock, write and unlock", run: commits::run },
    Suite { name: "distant", title: "A distant store", run: distant::run },
    Suite { name: "serve", title: "A push through the server", run: serve::run },
    Suite { name: "crowd", title: "Many clients of the server", run: crowd::run },
    Suite { name: "pages", title: "The server's pages", run: pages::run },
    Suite { name: "fleet", title: "A fleet", run: fleet::run },
    Suite { name: "clouds", title: "The cloud backends", run: clouds::run },
    Suite { name: "units", title: "Twenty tofu units", run: units::run },
    Suite { name: "validate", title: "Validating manifests", run: validate::run },
    Suite { name: "resolver", title: "The resolver", run: resolver::run },
    Suite { name: "graph", title: "The graph", run: graph::run },
];
