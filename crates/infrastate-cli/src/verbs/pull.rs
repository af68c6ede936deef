use clap::Args;

use crate::failure::Result;
use crate::globals::Globals;
use crate::output;
use crate::passphrase::Passphrase;
use crate::source::Loaded;
use crate::state_name::{Access, StateName};

/// Print a state's stored bytes, secrets included
#[derive(Args)]
pub(crate) struct Pull {
    #[command(flatten)]
    state: StateName,
    /// Print this revision instead of the latest. `history` shows the numbers
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    /// Print the state inside one that OpenTofu encrypted
    #[arg(long)]
    decrypt: bool,
    #[command(flatten)]
    passphrase: Passphrase,
}

impl Pull {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let state = self.state.open(globals, Access::Read).await?;
        let state = Loaded::from_state(&state, self.revision).await?;
        output::raw(if self.decrypt { self.passphrase.clear(state).await? } else { state }.bytes)
    }
}
