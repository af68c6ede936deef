use clap::Args;

use crate::consent::Consent;
use crate::failure::Result;
use crate::globals::Globals;
use crate::opening::IfMissing;
use crate::project::Operation;

/// Read a project's resources back into its states, and say what has drifted
#[derive(Args)]
pub(crate) struct Refresh {
    #[command(flatten)]
    operation: Operation,
}

impl Refresh {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        self.operation
            .run(globals, IfMissing::Fail, Consent::default(), async |on, options| {
                on.refresh(options).await
            })
            .await
            .map(drop)
    }
}
