use clap::Args;

use infrastate::storage::ResealOptions;

use crate::failure::Result;
use crate::globals::Globals;
use crate::output;

/// Seal the whole storage with the keyring's first key, so that the others can be dropped
#[derive(Args)]
pub(crate) struct Reseal {}

impl Reseal {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let rewritten = globals.open_existing().await?.reseal(ResealOptions::new()).await?;
        output::note(format!("resealed {}", output::counted(rewritten, "record")));
        Ok(())
    }
}
