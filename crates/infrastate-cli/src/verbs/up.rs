use clap::Args;

use crate::failure::Result;
use crate::globals::Globals;
use crate::opening::IfMissing;
use crate::project::Operation;

/// Deploy the units of a project that changed. It does not look for drift in the others
#[derive(Args)]
pub(crate) struct Up {
    #[command(flatten)]
    operation: Operation,
    /// Run units even if nothing changed
    #[arg(long)]
    force: bool,
    /// Then destroy the units that have left the file
    #[arg(long)]
    destroy_removed: bool,
}

impl Up {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let Self { operation, force, destroy_removed } = self;
        let running = operation.run(globals, IfMissing::Create, async |on, options| {
            on.up(options.with_force(force).with_destroy_removed(destroy_removed)).await
        });
        running.await
    }
}
