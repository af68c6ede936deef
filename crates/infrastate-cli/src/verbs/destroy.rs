use clap::Args;
use infrastate::run::RunOptions;

use crate::consent::Consent;
use crate::failure::Result;
use crate::globals::Globals;
use crate::opening::IfMissing;
use crate::project::Operation;

/// Destroy the units of a project, dependents first. It asks only on a terminal
#[derive(Args)]
pub(crate) struct Destroy {
    #[command(flatten)]
    operation: Operation,
    #[command(flatten)]
    consent: Consent,
    /// Destroy units even if others that stay still use them
    #[arg(long)]
    force: bool,
    /// Also destroy the units that have left the file
    #[arg(long)]
    destroy_removed: bool,
    /// Delete a unit's state even if destroying it fails. Its resources may be left
    #[arg(long)]
    force_delete_state: bool,
    /// Destroy nothing, and only make the project forget the units that --only names
    #[arg(long, requires = "only", conflicts_with = "force_delete_state")]
    forget: bool,
}

impl Destroy {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let Self { operation, consent, force, destroy_removed, force_delete_state, forget } = self;
        let run_options = RunOptions::new().with_forced_state_deletion(force_delete_state);
        let running = operation.run(globals, IfMissing::Fail, consent, async |on, options| {
            let options = options.with_force(force).with_destroy_removed(destroy_removed);
            on.destroy(options.with_forget(forget).with_run_options(run_options)).await
        });
        running.await.map(drop)
    }
}
