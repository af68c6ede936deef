use std::path::PathBuf;

use clap::Args;
use infrastate::run::{OperationOptions, ProjectPlan};

use crate::consent::Consent;
use crate::failure::{At, Result};
use crate::globals::Globals;
use crate::opening::IfMissing;
use crate::project::Operation;
use crate::{output, report};

/// Plan each unit of a project and apply that plan. Deleting or replacing anything needs consent
#[derive(Args)]
pub(crate) struct Up {
    #[command(flatten)]
    operation: Operation,
    #[command(flatten)]
    consent: Consent,
    /// Plan only the units whose files or values changed. This does not see drift
    #[arg(long)]
    changed: bool,
    /// Apply exactly the plans that `preview --out` saved in this file
    #[arg(long, value_name = "PLAN", conflicts_with_all = ["changed", "force", "only", "destroy_removed"])]
    plan: Option<PathBuf>,
    /// Run units even if nothing changed, and replace a record that cannot be read
    #[arg(long)]
    force: bool,
    /// Then destroy the units that have left the file. It asks only on a terminal
    #[arg(long)]
    destroy_removed: bool,
}

impl Up {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let Self { operation, consent, changed, plan, force, destroy_removed } = self;
        let read = |path: PathBuf| {
            ProjectPlan::from_bytes(std::fs::read(&path).at(path.display())?).at(path.display())
        };
        let plan = plan.map(read).transpose()?;
        let running = operation.run(globals, IfMissing::Create, consent, async |on, options| {
            let options = options.with_changed_only(changed).with_force(force);
            let options = plan.into_iter().fold(options, OperationOptions::with_plan);
            on.up(options.with_destroy_removed(destroy_removed)).await
        });
        if let Some(units) = report::units_that_are(&running.await?, "deferred") {
            output::note(format!(
                "these units were deferred, and need another preview and up: {units}"
            ));
        }
        Ok(())
    }
}
