use clap::Args;

use crate::failure::Result;
use crate::globals::Globals;
use crate::opening::IfMissing;
use crate::project::Operation;

/// Read a project's resources back into its states. What drifted runs at the next `up`
#[derive(Args)]
pub(crate) struct Refresh {
    #[command(flatten)]
    operation: Operation,
}

impl Refresh {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        self.operation
            .run(globals, IfMissing::Fail, async |on, options| on.refresh(options).await)
            .await
    }
}
