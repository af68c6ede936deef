use clap::Args;

use crate::failure::Result;
use crate::globals::Globals;
use crate::opening::IfMissing;
use crate::project::Operation;

/// Say what `up` would do to each unit of a project
#[derive(Args)]
pub(crate) struct Preview {
    #[command(flatten)]
    operation: Operation,
    /// Plan units even if nothing changed
    #[arg(long)]
    force: bool,
}

impl Preview {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let Self { operation, force } = self;
        operation
            .run(globals, IfMissing::Pretend, async |on, options| {
                on.preview(options.with_force(force)).await
            })
            .await
    }
}
