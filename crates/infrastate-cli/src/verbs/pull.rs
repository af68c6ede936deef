use clap::Args;

use crate::failure::Result;
use crate::globals::{Globals, Names};
use crate::output;
use crate::passphrase::Passphrase;
use crate::source::Loaded;

/// Print a state's stored bytes, secrets included
#[derive(Args)]
pub(crate) struct Pull {
    #[command(flatten)]
    names: Names,
    /// Print this revision instead of the latest. Revisions count from 1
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
        let key = self.names.key(globals)?;
        let storage = globals.open_read_only().await?;
        let state = Loaded::from_storage(&storage, &key, self.revision).await?;
        output::raw(if self.decrypt { self.passphrase.clear(state)? } else { state }.bytes)
    }
}
