use clap::Args;
use infrastate::prelude::*;
use infrastate::storage::{HistoryOptions, Revision};

use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::output::{self, cell};
use crate::state_name::{Access, StateName};

/// List a state's revisions, oldest first
#[derive(Args)]
pub(crate) struct History {
    #[command(flatten)]
    state: StateName,
    /// Only the newest N
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// Print one JSON array, with an element for each revision
    #[arg(long)]
    json: bool,
}

impl History {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let state = self.state.open(globals, Access::Read).await?;
        let options =
            self.limit.into_iter().fold(HistoryOptions::new(), HistoryOptions::with_limit);
        let history = state.storage.readable_history(&state.key, options).await?;
        let revisions = history.revisions();
        if revisions.is_empty() {
            return Err(state.missing());
        }
        if self.json {
            output::json(&revisions)?;
        } else {
            let titles = ["REVISION", "TIME", "SERIAL", "SIZE", "OPERATOR", "LINEAGE"];
            output::table(titles, &revisions.iter().map(to_row).collect::<Vec<_>>())?;
        }
        match history.damage().filter(|_| !history.lost().is_empty()) {
            Some(damage) => Err(Failure::new(format!(
                "cannot list revisions {}: {damage}",
                output::ranges(history.lost())
            ))),
            None => Ok(()),
        }
    }
}

fn to_row(revision: &Revision) -> [String; 6] {
    [
        cell(revision.number()),
        cell(revision.time().map(output::time)),
        cell(revision.serial()),
        size_cell(revision),
        cell(revision.operator()),
        cell(revision.lineage()),
    ]
}

pub(super) fn size_cell(revision: &Revision) -> String {
    if revision.is_removal() { "removed".to_owned() } else { output::size(revision.size()) }
}
