use std::collections::BTreeSet;
use std::sync::Arc;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use futures_util::StreamExt;
use infrastate::Key;
use infrastate::storage::upkeep::{CheckOptions, Health};

use crate::bar::Bar;
use crate::failure::{Failure, Result};
use crate::globals::Globals;
use crate::health::{self, HealthJson};
use crate::output::{self, counted};

/// Read and verify every revision and record, and report damage. It changes nothing
#[derive(Args)]
pub(crate) struct Check {
    /// Only this project
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    project: Option<String>,
    /// Only this stack
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    stack: Option<String>,
    /// Print one JSON array, with an element for each document
    #[arg(long)]
    json: bool,
}

impl Check {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let (storage, bar) = (globals.open_read_only().await?, Arc::new(Bar::new()));
        let shown = bar.clone();
        let options = self.options(globals).with_progress(move |done, total| {
            shown.show(done as f64 / total as f64, || format!("{done}/{total} documents"));
        });
        let (mut found, mut unchecked, mut checks) = (Vec::new(), 0, storage.check(options));
        while let Some(checked) = checks.next().await {
            match checked {
                Ok(health) => found.push(health),
                Err(error) => {
                    bar.hide();
                    output::error(error);
                    unchecked += 1;
                }
            }
        }
        bar.hide();
        if self.project.is_some() && found.is_empty() && unchecked == 0 {
            return Err(Failure::new(
                "nothing has that name; `infrastate list` shows what is stored",
            ));
        }

        found.sort_by(|a, b| a.key().cmp(&b.key()));
        let damaged: Vec<&Health> = found.iter().filter(|health| health.is_damaged()).collect();
        // The exit code tells of damage even to a reader that has gone, as with `| head`.
        let printed = match self.json {
            true => output::json(&found.iter().map(HealthJson::new).collect::<Vec<_>>()),
            false => output::lines(damaged.iter().flat_map(|it| health::lines(it))),
        };
        found.iter().filter_map(health::caution).for_each(output::note);
        let documents = found.iter().filter(|health| health.key().is_some()).count();
        let revisions =
            found.iter().map(|it| it.whole_revisions().len() + it.lost_revisions().len());
        let mut summary = format!("checked {}", counted(documents as u64, "document"));
        if let revisions @ 1.. = revisions.sum::<usize>() {
            summary += &format!(" with {}", counted(revisions as u64, "revision"));
        }
        summary += &match damaged.len() {
            0 => ", and found no damage".to_owned(),
            count => format!(": {count} damaged; {} what can be done", remedies(&damaged, &found)),
        };
        if unchecked > 0 {
            summary += "; others could not be checked";
        }
        output::note(summary);
        if damaged.is_empty() && unchecked == 0 { printed } else { Err(Failure::silent(1)) }
    }

    fn options(&self, globals: &Globals) -> CheckOptions {
        let options = self.project.iter().fold(CheckOptions::new(), CheckOptions::with_project);
        let options = self.stack.iter().fold(options, CheckOptions::with_stack);
        let options = globals.cluster.iter().fold(options, CheckOptions::with_cluster);
        globals.tenant.iter().fold(options, |options, tenant| options.with_tenant(Some(tenant)))
    }
}

/// The commands that show the repairs, and a verb to go with them.
fn remedies(damaged: &[&Health], all: &[Health]) -> String {
    let mut keys: Vec<_> = damaged.iter().filter_map(|health| health.key()).collect();
    let is_marker =
        |health: &&Health| health.faults().iter().all(|it| it.record() == Some("v/layout"));
    // The repair of any name mends the marker.
    if damaged.iter().all(is_marker) {
        keys.extend(all.iter().find_map(Health::key));
    }
    let command = |key: &Key| format!("`infrastate repair {}`", key.to_arguments());
    let commands = Vec::from_iter(keys.into_iter().map(command).collect::<BTreeSet<_>>());
    match commands.as_slice() {
        [] => "`infrastate repair PROJECT STACK` shows".to_owned(),
        [command] => format!("{command} shows"),
        commands => format!("{} show", commands.join(", ")),
    }
}
