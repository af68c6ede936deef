use clap::Args;
use futures_util::StreamExt;
use infrastate::server::StateRow;
use infrastate::storage::{ErrorKind, ListOptions, Listed};

use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::output::{self, cell};

/// List the states, with serial, size, age and lock holder
#[derive(Args)]
pub(crate) struct List {
    /// Only this project
    project: Option<String>,
    /// Also list removed states whose history is kept
    #[arg(long)]
    removed: bool,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

impl List {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let (mut states, mut is_complete) = (Vec::new(), true);
        match globals.open_read_only().await {
            Ok(storage) => {
                let mut entries: Vec<_> = storage.list(self.options(globals)).collect().await;
                // The search is too slow for every listing, but a store must not pass for empty.
                if entries.is_empty() && self.project.is_none() {
                    entries =
                        storage.list(self.options(globals).with_nameless(true)).collect().await;
                }
                for entry in entries {
                    match entry {
                        Ok(listed) => states.push(listed),
                        Err(error) => {
                            output::error(error);
                            is_complete = false;
                        }
                    }
                }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => output::note(error),
            Err(error) => return Err(error.into()),
        }
        states.sort_by(|a, b| a.key().cmp(b.key()));
        if self.json {
            output::json(&states.iter().map(StateRow::new).collect::<Vec<_>>())?;
        } else {
            let titles =
                ["TENANT", "PROJECT", "STACK", "CLUSTER", "SERIAL", "SIZE", "AGE", "LOCKED BY"];
            output::table(titles, &states.iter().map(to_row).collect::<Vec<_>>())?;
        }
        if is_complete { Ok(()) } else { Err(Failure::silent(1)) }
    }

    fn options(&self, globals: &Globals) -> ListOptions {
        let options = globals.list_options().with_removed(self.removed);
        self.project.iter().fold(options, ListOptions::with_project)
    }
}

fn to_row(listed: &Listed) -> [String; 8] {
    let (query, revision) = (listed.key().query(), listed.revision());
    [
        cell(query.tenant()),
        query.project().to_owned(),
        query.stack().to_owned(),
        cell(query.cluster()),
        cell(revision.serial()),
        super::history::size_cell(revision),
        cell(revision.time().map(output::age)),
        cell(listed.holder()),
    ]
}
